"""Reads a to-do list out of a call, by its shape and whatever the tool is called."""

import re
from collections.abc import Iterator
from typing import Any

from context_mode.strategies.digest.plans import CHECKBOX
from context_mode.text.languages import word_set
from context_mode.text.terms import terms

_NOT_A_LETTER = re.compile(r"[\W_]")
_DEEPEST = 3
_LEAST_CHECKBOXES = 2


def plain_name(name: object) -> str:
    """Return a name in the one form that in_progress and inProgress share."""
    return _NOT_A_LETTER.sub("", str(name)).lower()


def list_in(value: Any, is_expected: bool) -> str | None:
    """Return the to-do list in a JSON value, with a line for each item.

    Where one `is_expected`, any array or text of several lines will do.
    """
    for part in _parts(value, _DEEPEST):
        if isinstance(part, str):
            if _is_checklist(part):
                return part.strip()
        elif part and (is_expected or all(map(_is_item, part))):
            return "\n".join(map(_item_line, part))
    if is_expected:
        texts = [part for part in _parts(value, _DEEPEST) if isinstance(part, str)]
        return next((text.strip() for text in texts if "\n" in text.strip()), None)
    return None


def _parts(value: Any, depth: int) -> Iterator[str | list[Any]]:
    if isinstance(value, str | list):
        yield value
    elif isinstance(value, dict) and depth:
        for item in value.values():
            yield from _parts(item, depth - 1)


def _is_checklist(text: str) -> bool:
    """Tell a to-do file from a document that has a few checkboxes."""
    checkboxes = len(CHECKBOX.findall(text))
    if checkboxes < _LEAST_CHECKBOXES:
        return False
    lines = [line for line in text.splitlines() if line.strip()]
    return 2 * checkboxes >= len(lines)


def _is_item(item: Any) -> bool:
    """Tell whether a value has a status and some words, as an order's row has not."""
    if not isinstance(item, dict):
        return False
    status = _status_field(item)
    if status is None or plain_name(item[status]) not in word_set("digest.statuses"):
        return False
    texts = [text for key, text in item.items() if key != status]
    return any(isinstance(text, str) and _is_wordy(text) for text in texts)


def _is_wordy(text: str) -> bool:
    return " " in text or not text.isascii()


def _status_field(item: dict[str, Any]) -> str | None:
    fields = word_set("digest.status_fields")
    return next((key for key in item if plain_name(key) in fields), None)


def _item_line(item: Any) -> str:
    if not isinstance(item, dict):
        return f"- {item}"
    status = _status_field(item)
    said: set[str] = set()
    values = []
    for key, value in item.items():
        words = set(terms(str(value)))
        # Some tools repeat an item in another tense, to show while it runs.
        is_repeat = _is_wordy(str(value)) and words and words <= said
        if key != status and not is_repeat:
            values.append(str(value))
            said |= words
    text = " | ".join(values)
    if status is None:
        return f"- {text}"
    if isinstance(item[status], bool):
        return f"- [{'x' if item[status] else ' '}] {text}"
    return f"- [{item[status]}] {text}"
