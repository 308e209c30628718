"""Parsing a file's text into JSON values, each with its place for errors to name."""

import json
import re
from typing import Any, NamedTuple

from context_mode.errors import InputError

# Files that were joined have a byte order mark at the start of each.
_NOT_SPACE = re.compile(r"[^\s\ufeff]")


class Record(NamedTuple):
    place: str  # such as "line 12"
    value: Any  # an InputError in place of a line that is not JSON
    line: int | None = None  # where a top-level value starts


def parse_records(text: str, first_line: int = 1) -> list[Record]:
    """Return the top-level values of a text: one for JSON, and many for JSON Lines."""
    decoder = json.JSONDecoder()
    records = []
    line = first_line
    start = 0
    end = 0
    while found := _NOT_SPACE.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            place = f"line {first_line + error.lineno - 1}, column {error.colno}"
            raise InputError(f"{place}: not valid JSON ({error.msg})") from None
        except RecursionError:
            raise InputError(f"line {line}: it is nested too deeply") from None
        except ValueError:
            raise InputError(f"line {line}: a number is too long") from None
        records.append(Record(f"line {line}", value, line))
    return records


def parse_each_line(text: str) -> list[Record]:
    """Return the values of JSON Lines, going on past lines that are broken."""
    records = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            records += parse_records(line, number)
        except InputError as error:
            records.append(Record(f"line {number}", error))
    return records


def items_of(array: list[Any]) -> list[Record]:
    return [Record(f"item {number}", item) for number, item in enumerate(array, 1)]
