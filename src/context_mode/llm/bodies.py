"""The bytes of HTTP bodies: writing a request's JSON, and undoing compression."""

import json
import zlib
from collections.abc import Mapping, Sequence

from context_mode.messages.values import Payload, plain, well_formed

CHAT_ROUTE = "/chat/completions"
MESSAGES_ROUTE = "/messages"
# Anthropic's API needs a limit. Every Claude since 3.5 can write this much.
ANTHROPIC_MAX_TOKENS = 8192
COMPRESSIONS = ("gzip", "x-gzip", "deflate")

# These go with the requests that we write ourselves, never with relayed ones.
COMMON_HEADERS = {
    "accept": "*/*",
    "accept-encoding": "gzip",
    "user-agent": "context-mode",
}
JSON_HEADERS = {**COMMON_HEADERS, "content-type": "application/json"}

_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


def encode(body: object) -> bytes:
    """Return a request's JSON.

    Servers refuse a lone surrogate even as an escape, so what is sent has none.
    """
    text = json.dumps(body, ensure_ascii=False, separators=(",", ":"), default=plain)
    return well_formed(text).encode()


def chat_body(
    messages: Sequence[Payload],
    model: str | None,
    fields: Mapping[str, object],
    *,
    stream: bool,
) -> bytes:
    """Return the JSON of a chat request, without the fields that are None."""
    body = {"model": model, "messages": list(messages), **fields, "stream": None}
    if stream:
        body["stream"] = True
        body.setdefault("stream_options", {"include_usage": True})
    return encode(_without_none(body))


def anthropic_body(
    messages: Sequence[Payload],
    model: str | None,
    fields: Mapping[str, object],
    *,
    stream: bool,
) -> bytes:
    """Return the JSON of a request to Anthropic's API.

    A system message that opens the list goes in the field that the API has for it.
    """
    body: dict[str, object] = {"model": model, "max_tokens": ANTHROPIC_MAX_TOKENS}
    if messages and messages[0]["role"] == "system":
        body["system"] = messages[0]["content"]
        messages = messages[1:]
    body |= _without_none(fields)
    body |= {"messages": list(messages), "stream": stream}
    return encode(_without_none(body))


def _without_none(fields: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}


class Inflater:
    """Undoes a Content-Encoding piece by piece, and stops one byte past `limit`."""

    def __init__(self, encoding: str, limit: int) -> None:
        self._room = limit
        self._decompressor = None
        if encoding.lower() in COMPRESSIONS:
            self._decompressor = zlib.decompressobj(_GZIP_OR_ZLIB)

    @property
    def is_over_limit(self) -> bool:
        return self._room < 0

    @property
    def is_complete(self) -> bool:
        """Whether the compressed stream has ended, with nothing after it."""
        if self._decompressor is None:
            return True
        return self._decompressor.eof and not self._decompressor.unused_data

    def feed(self, chunk: bytes) -> bytes:
        """Return the chunk's plain bytes. Damaged data raises zlib.error."""
        if self.is_over_limit:
            return b""
        if self._decompressor is not None:
            chunk = self._decompressor.decompress(chunk, self._room + 1)
        self._room -= len(chunk)
        return chunk
