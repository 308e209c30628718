"""One user's long-term memories, as notes in a store.

Beside memories, the notes hold news of them and the marks of what was forgotten.
"""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from itertools import filterfalse
from typing import NamedTuple, cast

from context_mode.cache import cache
from context_mode.conversation.additions import Addition, notable_turns
from context_mode.conversation.audience import Audience
from context_mode.conversation.damage import reading_stored
from context_mode.conversation.mark_notes import (
    is_mark,
    mark_note,
    read_mark,
    request_notes,
)
from context_mode.conversation.memory_notes import (
    Kept,
    edited_note,
    memory_note,
    news_note,
    read_kept,
)
from context_mode.stores.base import Handle, Note, NoteTailStore, Store
from context_mode.strategies.statements import Stage
from context_mode.strategies.user_facts import Memories, Memory, extract, wording
from context_mode.strategies.user_facts.forgetting import Mark, marks_for
from context_mode.strategies.user_facts.news import News
from context_mode.strategies.user_facts.withholding import Forgotten

_CHARACTERS_PER_MEMORY = 200  # about what its objects take, beside its text


class _Reader(NamedTuple):
    """Who is given memories: an audience, in one conversation."""

    audience: Audience | None = None
    conversation: str | None = None

    def hears(self, kept: Kept) -> bool:
        if self.audience is None or self.audience.hears(kept.audience):
            return True
        is_by_hand = kept.memory.message is None
        return is_by_hand or kept.memory.conversation == self.conversation


class _Notes:
    """One version of a user's notes."""

    def __init__(self, version: str, notes: list[Note]) -> None:
        self.version = version
        self.notes = notes
        self.kept = [read_kept(note) for note in notes if not is_mark(note)]
        self.forgotten = Forgotten(map(read_mark, filter(is_mark, notes)))
        self.characters = _weight_of(notes)
        self._sources = _sources_of(self.kept)
        self._by_reader: dict[_Reader, Memories] = {}

    def replaced_by(self, version: str, notes: list[Note]) -> "_Notes":
        """Return the next version, given all of its notes."""
        if notes[: len(self.notes)] == self.notes:
            return self.extended(version, notes[len(self.notes) :])
        return _Notes(version, notes)

    def extended(self, version: str, added: list[Note]) -> "_Notes":
        """Return the next version. Unless one is a mark, only these notes are read."""
        if any(map(is_mark, added)):
            return _Notes(version, self.notes + added)
        kept = list(map(read_kept, added))
        more = copy(self)
        more.version = version
        more.notes = self.notes + added
        more.kept = self.kept + kept
        more.characters += _weight_of(added)
        more._sources = self._sources | _sources_of(kept)
        # It is copied first, since another thread may add a reader.
        more._by_reader = {
            reader: _with_kept(memories, kept, reader)
            for reader, memories in self._by_reader.copy().items()
        }
        return more

    def memories(self, audience: Audience | None, conversation: str | None) -> Memories:
        reader = self._reader(audience, conversation)
        if reader not in self._by_reader:
            empty = Memories((), forgotten=self.forgotten)
            self._by_reader[reader] = _with_kept(empty, self.kept, reader)
        return self._by_reader[reader]

    def _reader(self, audience: Audience | None, conversation: str | None) -> _Reader:
        """Leave out what makes no difference, so that most readers share an index."""
        if audience is None or audience.hears_all:
            return _Reader()
        for source, said_to in self._sources:
            if source == conversation and not audience.hears(said_to):
                return _Reader(audience, conversation)
        return _Reader(audience)


class UserMemories:
    def __init__(self, store: Store, user: str) -> None:
        self._store = store
        self._user = user
        self._has_tails = isinstance(store, NoteTailStore)
        self._notes = _Notes("", [])

    @classmethod
    def shared(cls, store: Store, user: str) -> "UserMemories":
        key = "memories", id(store), user
        memories: UserMemories = cache.shared(key, lambda: cls(store, user))
        return memories

    def memories(
        self, audience: Audience | None = None, conversation: str | None = None
    ) -> Memories:
        """Return all that is known, or what an audience may hear in a conversation."""
        return self._current_notes().memories(audience, conversation)

    def held_back(
        self, audience: Audience | None, conversation: str | None, now: float
    ) -> list[Memory]:
        """Return the current memories that it may not hear there."""
        told = self.memories(audience, conversation).current(now)
        heard = {wording(memory.text) for memory in told}
        known = self.memories().current(now)
        return [memory for memory in known if wording(memory.text) not in heard]

    def entries(self) -> list[Memory]:
        """Return every memory that is not forgotten, expired and repeated ones too."""
        notes = self._current_notes()
        memories = [kept.memory for kept in notes.kept if not kept.matters]
        return [each for each in memories if not notes.forgotten.hides_memory(each)]

    def notes_for(self, addition: Addition, find_memories: bool) -> list[Note]:
        """Return notes for what the user states in new messages, or asks to forget."""
        notes: list[Note] = []
        found: list[Memory] = []
        handle = addition.handle
        for turn, stage in notable_turns(addition, find_memories):
            source = turn.source
            if turn.asks_to_forget and stage is not Stage.FEED:
                known = self.entries() + found
                marks = marks_for(source.text, source.at, turn.previous, known)
                notes += request_notes(marks, handle, source.message)
                continue
            if turn.states_facts:
                memories = [
                    replace(memory, message=source.message, speaker=source.speaker)
                    for memory in extract(source.text, source.at, stage)
                ]
                found += memories
                notes += self.notes(handle, memories, addition.audience)
            if stage is Stage.NONE:
                for words, matters in turn.news:
                    news = replace(source, text=words)
                    notes.append(news_note(handle, news, addition.audience, matters))
        return notes

    def notes(
        self, handle: Handle, memories: list[Memory], audience: str | None = None
    ) -> list[Note]:
        """Return their notes. What was forgotten stays so, unless it is said again."""
        if not memories:
            return []
        hides = self._current_notes().forgotten.hides_memory
        shown = filterfalse(hides, memories)
        return [memory_note(handle, memory, audience) for memory in shown]

    def keys_from(self, handle: Handle, length: int) -> list[str]:
        """Return the keys of the notes that the messages from `length` on gave."""
        keys = []
        for note in self._current_notes().notes:
            message = note.value.get("message")
            if note.value.get("conversation") != handle.id or message is None:
                continue
            # A mark outlives its conversation, whose id may have been used again.
            if message >= length and f"{handle.generation}:" in note.key:
                keys.append(note.key)
        return keys

    def texts(self) -> list[str]:
        """Return the words of all memories and news, hidden ones too."""
        return [kept.memory.text for kept in self._current_notes().kept]

    def marks(self) -> list[tuple[Note, Mark]]:
        notes = filter(is_mark, self._current_notes().notes)
        return [(note, read_mark(note)) for note in notes]

    def marks_from_elsewhere(self, handle: Handle) -> list[Mark]:
        """Return what was forgotten, less what this conversation's messages ask for."""
        source = f":{handle.generation}:"
        return [mark for note, mark in self.marks() if source not in note.key]

    def add(self, handle: Handle, memory: Memory) -> Memory:
        note = memory_note(handle, memory, None)
        self._store.put_notes(self._user, [note])
        return read_kept(note).memory

    def forget(self, text: str, now: float) -> bool:
        """Remove every copy of a memory, and tell whether there was one."""
        stored = [kept.memory for kept in self._current_notes().kept]
        if all(memory.text != text for memory in stored):
            return False
        gone = [memory for memory in stored if wording(memory.text) == wording(text)]
        marks = [Mark.of(memory.text, max(now, memory.at)) for memory in gone]
        notes = list(map(mark_note, marks))
        self._store.put_notes(self._user, notes, drop=[memory.key for memory in gone])
        return True

    def edits(self, edit: Callable[[str], str]) -> Iterator[tuple[Memory, Note]]:
        """Yield each memory that an edit changes, as it was and with its new note."""
        for note in self._current_notes().notes:
            if not is_mark(note) and (edited := edited_note(note, edit)):
                yield read_kept(note).memory, edited

    def replace(self, notes: Sequence[Note], drop: Sequence[str]) -> None:
        if notes or drop:
            self._store.put_notes(self._user, notes, drop)

    def _current_notes(self) -> _Notes:
        known = self._notes
        with reading_stored("the memories of", self._user):
            fresh = self._by_tail(known) or self._whole(known)
        if fresh is not known:
            self._notes = fresh
            cache.touch(self, fresh.characters)
        return fresh

    def _by_tail(self, known: _Notes) -> _Notes | None:
        """Catch up by fetching only the added notes, if the store can give those."""
        if not (self._has_tails and known.notes):
            return None
        store = cast(NoteTailStore, self._store)
        answer = store.notes_since(self._user, known.version)
        if answer is None:
            return None
        version, tail = answer
        if version == known.version:
            return known
        if tail[:1] != known.notes[-1:]:
            return None
        return known.extended(version, tail[1:])

    def _whole(self, known: _Notes) -> _Notes:
        version, notes = self._store.notes(self._user, known.version)
        if notes is None:
            return known
        return known.replaced_by(version, notes)


def _sources_of(kept: list[Kept]) -> set[tuple[str | None, str | None]]:
    """Return the conversations that they were found in, each with an audience."""
    found = (each for each in kept if each.memory.message is not None)
    return {(each.memory.conversation, each.audience) for each in found}


def _with_kept(memories: Memories, kept: list[Kept], reader: _Reader) -> Memories:
    """Return some memories, with those of `kept` that the reader may hear."""
    entries = []
    news = []
    natures = {}
    parts_by_text = {}
    for memory, matters, _, nature, parts in filter(reader.hears, kept):
        if nature:
            natures[memory.text] = nature
        if parts:
            parts_by_text[memory.text] = parts
        if matters:
            news.append(News(memory, matters))
        else:
            entries.append(memory)
    return memories.extended(entries, news, natures, parts_by_text)


def _weight_of(notes: list[Note]) -> int:
    """Return what notes weigh in the cache."""
    characters = sum(len(note.value.get("text", "")) for note in notes)
    return characters + _CHARACTERS_PER_MEMORY * len(notes)
