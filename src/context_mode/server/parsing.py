"""Parses a request. A long one mostly repeats the last, so only the rest is read.

Whatever is unusual raises ValueError here, and is then left to the plain parser.
"""

import json
import re
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from context_mode.cache import BYTES_PER_CHARACTER, cache
from context_mode.server.bodies import parse_object

# A shorter body is parsed in less time than it takes to look up.
MIN_CACHED_BYTES = 32_000

# A prefix takes about this many bytes for each of its own, with the objects in it.
_MEMORY_FACTOR = 4
# Clients move cache markers among the last messages, so a prefix ends before them.
_UNSETTLED_MESSAGES = 4
_DECODER = json.JSONDecoder()
_PUNCTUATION = re.compile(r"[ \t\r\n]*([{:,\[\]])[ \t\r\n]*")
# NaN stands in for what has been parsed already. `json` always gives this one object.
_PLACEHOLDER = json.loads("NaN")


@dataclass(eq=False, slots=True)
class _Prefix:
    """A request up to the start of one of its messages, and what that parses to."""

    data: bytes | memoryview
    fields: dict[str, Any]  # those before the messages
    messages: list[Any]


def parse_request(body: bytes, history_field: str, scope: Hashable) -> dict[str, Any]:
    """Return what `json.loads` would.

    Its objects are shared with later requests of the same scope, so don't change them.
    """
    if len(body) >= MIN_CACHED_BYTES:
        with suppress(ValueError, RecursionError):
            return _parse_with_cache(body, history_field, scope)
    return parse_object(body)


def _parse_with_cache(
    body: bytes, history_field: str, scope: Hashable
) -> dict[str, Any]:
    def rate(prefix: _Prefix) -> int:
        return len(prefix.data) if body.startswith(prefix.data) else 0

    key = ("request", history_field, scope)
    known = cache.borrow(key, rate) or _parse_opening(body, history_field)
    text = body[len(known.data) :].decode()
    new_messages, starts, list_end = _parse_messages(text)
    later_fields = json.loads(f'{{"{history_field}":NaN{text[list_end:]}')
    if later_fields.pop(history_field) is not _PLACEHOLDER:
        raise ValueError("the messages are given twice")

    settled = max(0, len(new_messages) - _UNSETTLED_MESSAGES)
    unsettled_bytes = len(text[starts[settled] :].encode())
    data = memoryview(body)[: len(body) - unsettled_bytes]
    prefix = _Prefix(data, known.fields, known.messages + new_messages[:settled])
    if prefix.messages:
        cache.put(key, prefix, _MEMORY_FACTOR * len(body) // BYTES_PER_CHARACTER)
    messages = known.messages + new_messages
    return {**known.fields, history_field: messages, **later_fields}


def _parse_opening(body: bytes, history_field: str) -> _Prefix:
    """Return the prefix that ends where the first message starts."""
    text = body.decode()
    fields: dict[str, Any] = {}
    position = _skip("{", text, 0)
    while True:
        name, position = _DECODER.raw_decode(text, position)
        if not isinstance(name, str):
            raise ValueError("a key is not a string")
        position = _skip(":", text, position)
        if name == history_field:
            position = _skip("[", text, position)
            return _Prefix(text[:position].encode(), fields, [])
        fields[name], position = _DECODER.raw_decode(text, position)
        position = _skip(",", text, position)


def _parse_messages(text: str) -> tuple[list[Any], list[int], int]:
    """Return the rest of a list's items, where each starts, and where the list ends.

    One call of `json` for them all would stop the other threads until it was done.
    """
    messages = []
    starts = []
    position = 0
    while True:
        starts.append(position)
        message, position = _DECODER.raw_decode(text, position)
        messages.append(message)
        match = _PUNCTUATION.match(text, position)
        if match is None or match[1] != ",":
            return messages, starts, _skip("]", text, position)
        position = match.end()


def _skip(mark: str, text: str, position: int) -> int:
    """Return the position after a punctuation mark and the spaces around it."""
    match = _PUNCTUATION.match(text, position)
    if match is None or match[1] != mark:
        raise ValueError(f"{mark} is missing")
    return match.end()
