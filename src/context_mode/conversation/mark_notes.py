"""The marks of what was forgotten, as notes in a store.

A mark's key is a prefix and its fingerprint, and then, if it has one, its source.
"""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from context_mode.stores.base import Handle, Note
from context_mode.stores.common import new_token
from context_mode.strategies.user_facts.forgetting import Mark

_PREFIX = "forgotten:"


def is_mark(note: Note) -> bool:
    return note.key.startswith(_PREFIX)


def read_mark(note: Note) -> Mark:
    """Read a mark. Only its time and its fingerprint are in every store."""
    value = note.value
    return Mark(
        at=value["at"],
        fingerprint=note.key.split(":")[1],
        terms=frozenset(value.get("terms", ())),
        kind=value.get("kind"),
        everything=value.get("everything", False),
        is_sure=value.get("is_sure", True),
    )


def mark_fields(mark: Mark) -> dict[str, Any]:
    return asdict(mark) | {"terms": sorted(mark.terms)}


def mark_note(mark: Mark) -> Note:
    """Return a mark's note, which stays until the user is deleted."""
    value = mark_fields(mark)
    del value["fingerprint"]
    return Note(_PREFIX + mark.fingerprint, value)


def request_notes(marks: list[Mark], handle: Handle, message: int | None) -> list[Note]:
    """Return the notes of a request in the chat. A rewind of its message drops them.

    A delete does not, or what was hidden in other conversations would come back.
    """
    origin = {"conversation": handle.id, "message": message}
    return [
        Note(f"{note.key}:{handle.generation}:{message}:{number}", note.value | origin)
        for number, note in enumerate(map(mark_note, marks))
    ]


def loaded_notes(marks: Sequence[Mark], handle: Handle) -> list[Note]:
    """Return the notes of a file's marks, with keys that replace no other mark."""
    return [
        Note(f"{note.key}:loaded-{handle.generation}-{number}", note.value)
        for number, note in enumerate(map(mark_note, marks))
    ]


def successor_note(old: Note, mark: Mark) -> Note:
    """Return the note of a mark that has the source of another, and replaces none."""
    new = mark_note(mark)
    source = old.key.split(":")[2:]
    return Note(":".join([new.key, *source, new_token()]), old.value | new.value)
