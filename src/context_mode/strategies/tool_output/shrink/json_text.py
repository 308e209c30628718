"""Reads JSON as tools write it, and writes it back without spare white space."""

import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from context_mode.strategies.tool_output.shrink import tuning

_BYTE_ORDER_MARK = "\ufeff"
_SURROGATE = re.compile("[\ud800-\udfff]")
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_VALUE_START = re.compile(
    r'\{\s*+"'  # an object
    r'|\[\s*+[\[{"\d-]'  # an array, unlike [INFO]
    r'|\A\s*+[\[{"]'  # at the very start, a string or any bracket
)


class Number(str):
    """A number with a fraction, as it was written: 19.90 stays 19.90."""

    __slots__ = ()


# It accepts NaN, which it reads as a string, and raw line breaks in strings.
DECODER = json.JSONDecoder(parse_float=Number, parse_constant=str, strict=False)
_ENCODER = json.JSONEncoder(ensure_ascii=False)


class WrappedValue(NamedTuple):
    """A JSON value, with the tags or status lines that stand around it."""

    before: str
    value: Any
    after: str


def decoded(text: str) -> Any:
    """Return the value of a text that is JSON, and any other text as it is."""
    try:
        return DECODER.decode(text)
    except (ValueError, RecursionError):
        return text


def find_value(text: str) -> WrappedValue | None:
    """Find the JSON value that makes up nearly all of a text, if there is one."""
    text = text.strip().removeprefix(_BYTE_ORDER_MARK)
    position = 0
    while True:
        opening = _VALUE_START.search(text, position, tuning.MAX_WRAPPER)
        if opening is None:
            return None
        start = opening.start()
        try:
            value, end = DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            position = max(error.pos, start + 1)
            continue
        except (ValueError, RecursionError):
            return None  # an integer of thousands of digits, or nesting as deep

        before = text[:start]
        after = text[end:]
        is_most_of_text = len(before) + len(after) < len(text) // 2
        if is_most_of_text and len(after) <= tuning.MAX_WRAPPER:
            return WrappedValue(before, value, after)
        position = end


def is_strict(text: str) -> bool:
    """Tell whether a text is standard JSON. A provider may refuse more than we do."""
    constants: list[str] = []
    try:
        json.loads(text, parse_constant=constants.append)
    except (ValueError, RecursionError):
        return False
    return not constants


def long_strings(text: str) -> list[str]:
    """Return the long strings of a JSON text, as they are written in it."""
    return list(filter(_is_long, _STRING.findall(text)))


def replace_long_strings(text: str, change: Callable[[str], str]) -> str:
    def replacement(string: re.Match[str]) -> str:
        return change(string[0]) if _is_long(string[0]) else string[0]

    return _STRING.sub(replacement, text)


def quoted(text: str) -> str:
    """Write a JSON string. A lone surrogate is escaped, so it can travel as UTF-8."""
    written = _ENCODER.encode(text)
    if written.isascii():
        return written
    return _SURROGATE.sub(_escape, written)


def literal(value: int | bool | None) -> str:
    """Write an integer, true, false or null."""
    if type(value) is int:
        return str(value)  # several times quicker than the encoder
    return _ENCODER.encode(value)


def compact(value: Any, room: int, depth: int = 0) -> str | None:
    """Write all of a value, or return None if that takes over about `room` characters.

    It reads no more of the value than that, so it is quick on a huge one.
    """
    if isinstance(value, str):
        if len(value) > room:
            return None
        if isinstance(value, Number):
            return value
        return quoted(value)

    if not isinstance(value, dict | list):
        written = literal(value)
        if len(written) > room:
            return None
        return written

    shortest = 2 * len(value)  # a character and a comma for each member
    if shortest > room or depth > tuning.MAX_DEPTH:
        return None
    if isinstance(value, dict):
        return _compact_object(value, room, depth + 1)
    return _compact_array(value, room, depth + 1)


def _compact_object(value: dict[str, Any], room: int, depth: int) -> str | None:
    members = []
    for key, item in value.items():
        label = quoted(key) + ":"
        room -= len(label) + len(",")
        written = compact(item, room, depth)
        if written is None:
            return None
        members.append(label + written)
        room -= len(written)
    return "{" + ",".join(members) + "}"


def _compact_array(value: list[Any], room: int, depth: int) -> str | None:
    items = []
    for item in value:
        room -= len(",")
        written = compact(item, room, depth)
        if written is None:
            return None
        items.append(written)
        room -= len(written)
    return "[" + ",".join(items) + "]"


def _is_long(string: str) -> bool:
    return len(string) > tuning.LONG_STRING


def _escape(surrogate: re.Match[str]) -> str:
    return f"\\u{ord(surrogate[0]):04x}"
