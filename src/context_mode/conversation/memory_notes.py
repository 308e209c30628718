"""Memories, and news of them, as notes in a store."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any, NamedTuple

from context_mode.conversation.damage import stored_time
from context_mode.conversation.mark_notes import is_mark
from context_mode.stores.base import Handle, Note
from context_mode.strategies.user_facts.extraction import Memory, Nature, nature_of_note
from context_mode.strategies.user_facts.forgetting import fingerprint
from context_mode.strategies.user_facts.matters import PartMatters, part_matters

_NEWS = "news:"  # the start of its key


class Kept(NamedTuple):
    """A memory, or news, as its note has it."""

    memory: Memory
    matters: tuple[str, ...]  # only news has any
    audience: str | None
    nature: Nature | None
    parts: PartMatters | None


def holds_memory(note: Note) -> bool:
    return not (is_mark(note) or note.key.startswith(_NEWS))


def read_kept(note: Note) -> Kept:
    fields = dict(note.value)
    fields["at"] = stored_time(fields["at"])
    matters = tuple(fields.pop("matters", ()))
    audience = fields.pop("audience", None)
    nature = fields.pop("nature", None)
    parts = fields.pop("parts", None)
    return Kept(
        memory=Memory(**fields),
        matters=matters,
        audience=audience,
        nature=nature and Nature(*nature),
        parts=parts and PartMatters(*map(tuple, parts)),
    )


def memory_note(
    handle: Handle, memory: Memory, audience: str | None, prefix: str = ""
) -> Note:
    """Return a memory's note.

    One from a message goes with its conversation. One added by hand stays.
    """
    key = fingerprint(memory.text)
    owner = None
    if memory.message is not None:
        key = f"{prefix}{handle.generation}:{memory.message}:{key}"
        owner = handle.id
    value = _fields(replace(memory, conversation=handle.id, key=key))
    value["nature"] = list(nature_of_note(memory.text))
    value["parts"] = list(map(list, part_matters(memory.text)))
    value["audience"] = audience
    return Note(key, value, owner)


def news_note(
    handle: Handle, news: Memory, audience: str | None, matters: set[str]
) -> Note:
    note = memory_note(handle, news, audience, _NEWS)
    return replace(note, value=note.value | {"matters": sorted(matters)})


def edited_note(note: Note, edit: Callable[[str], str]) -> Note | None:
    """Return a note with its words edited, or None if that changes nothing."""
    old = read_kept(note).memory
    keywords = tuple(map(edit, old.keywords))
    speaker = old.speaker and edit(old.speaker)
    new = replace(old, text=edit(old.text), keywords=keywords, speaker=speaker)
    if new == old:
        return None
    key = old.key.replace(fingerprint(old.text), fingerprint(new.text))
    return Note(key, note.value | _fields(replace(new, key=key)), note.conversation)


def _fields(memory: Memory) -> dict[str, Any]:
    return asdict(memory) | {"keywords": list(memory.keywords)}
