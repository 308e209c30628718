"""The in-memory store, which lasts as long as the object does."""

import threading
import time
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from context_mode.stores.base import MAX_RECORDS, Event, Handle, Listing, Note
from context_mode.stores.common import NO_NOTES, check_start, deleted_error, new_token
from context_mode.stores.forks import pause_around_forks


class _Lease(NamedTuple):
    owner: str
    expires: float  # on the monotonic clock


@dataclass(slots=True)
class _Conversation:
    handle: Handle
    updated: float
    log: list[Event] = field(default_factory=list)
    records: deque[Event] = field(default_factory=lambda: deque(maxlen=MAX_RECORDS))
    leases: dict[str, _Lease] = field(default_factory=dict)  # by name

    def listing(self) -> Listing:
        return Listing(self.handle.id, self.handle.user, self.updated, len(self.log))


class MemoryStore:
    """An in-memory store, which the threads of one process may share."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._conversations: dict[str, _Conversation] = {}  # the latest updated last
        self._notes: dict[str, dict[str, Note]] = {}  # by user and key; the newest last
        self._note_versions: dict[str, str] = {}  # by user
        pause_around_forks(self._lock)

    def __repr__(self) -> str:
        return "MemoryStore()"

    def open(self, id: str, user: str | None) -> Handle:
        with self._lock:
            if id not in self._conversations:
                handle = Handle(id, new_token(), user)
                self._conversations[id] = _Conversation(handle, time.time())
            return self._conversations[id].handle

    def find(self, id: str) -> Handle | None:
        with self._lock:
            if id not in self._conversations:
                return None
            return self._conversations[id].handle

    def conversations(self, user: str | None = None) -> list[Listing]:
        with self._lock:
            return [
                conversation.listing()
                for conversation in reversed(self._conversations.values())
                if user is None or conversation.handle.user == user
            ]

    def conversations_version(self, user: str, without: str) -> str:
        with self._lock:
            states = tuple(
                (conversation.handle.generation, len(conversation.log))
                for id, conversation in self._conversations.items()
                if conversation.handle.user == user and id != without
            )
        return str(hash(states))

    def read(self, handle: Handle, start: int) -> list[Event]:
        with self._lock:
            log = self._require(handle).log
            check_start(handle, start, len(log))
            return log[start:]

    def append(
        self,
        handle: Handle,
        start: int,
        events: Sequence[Event],
        notes: Sequence[Note] = (),
        drop: Sequence[str] = (),
    ) -> bool:
        return self.rewrite(handle, start, {}, events, notes, drop)

    def rewrite(
        self,
        handle: Handle,
        start: int,
        replaced: Mapping[int, Event],
        events: Sequence[Event],
        notes: Sequence[Note] = (),
        drop: Sequence[str] = (),
    ) -> bool:
        with self._lock:
            conversation = self._require(handle)
            if len(conversation.log) != start:
                return False
            for position, event in replaced.items():
                conversation.log[position] = event
            conversation.log.extend(events)
            conversation.updated = time.time()
            # Adding it afresh moves it to the end, as the latest updated.
            del self._conversations[handle.id]
            self._conversations[handle.id] = conversation
            if handle.user is not None:
                self._change_notes(handle.user, notes, drop)
            return True

    def notes(self, user: str, known: str = "") -> tuple[str, list[Note] | None]:
        with self._lock:
            version = self._note_versions.get(user, NO_NOTES)
            if version == known:
                return version, None
            return version, self._notes_of(user)

    def put_notes(
        self, user: str, notes: Sequence[Note], drop: Sequence[str] = ()
    ) -> None:
        with self._lock:
            self._change_notes(user, notes, drop)

    def add_record(self, handle: Handle, record: Event) -> None:
        with self._lock:
            self._require(handle).records.append(record)

    def records(self, handle: Handle) -> list[Event]:
        with self._lock:
            return list(self._require(handle).records)

    def lease(self, handle: Handle, name: str, owner: str, seconds: float) -> bool:
        with self._lock:
            leases = self._require(handle).leases
            held = leases.get(name)
            now = time.monotonic()
            if held is not None and held.owner != owner and held.expires > now:
                return False
            leases[name] = _Lease(owner, now + seconds)
            return True

    def release(self, handle: Handle, name: str, owner: str) -> None:
        with self._lock:
            conversation = self._look_up(handle)
            if conversation is None:
                return
            held = conversation.leases.get(name)
            if held is not None and held.owner == owner:
                del conversation.leases[name]

    def delete(self, handle: Handle) -> None:
        with self._lock:
            if self._look_up(handle) is None:
                return
            del self._conversations[handle.id]
            if handle.user is None:
                return
            notes = self._notes_of(handle.user)
            extracted = [note.key for note in notes if note.conversation == handle.id]
            self._change_notes(handle.user, notes=(), drop=extracted)

    def delete_user(self, user: str) -> None:
        with self._lock:
            self._conversations = {
                id: conversation
                for id, conversation in self._conversations.items()
                if conversation.handle.user != user
            }
            self._notes.pop(user, None)
            self._note_versions.pop(user, None)

    def close(self) -> None:
        """Do nothing, since this store holds no file or connection."""

    def _look_up(self, handle: Handle) -> _Conversation | None:
        """Return the handle's conversation, or None if it was deleted."""
        conversation = self._conversations.get(handle.id)
        if conversation is None or conversation.handle.generation != handle.generation:
            return None
        return conversation

    def _require(self, handle: Handle) -> _Conversation:
        conversation = self._look_up(handle)
        if conversation is None:
            raise deleted_error(handle)
        return conversation

    def _notes_of(self, user: str) -> list[Note]:
        return list(self._notes.get(user, {}).values())

    def _change_notes(
        self, user: str, notes: Sequence[Note], drop: Sequence[str]
    ) -> None:
        kept = self._notes.get(user, {})
        changed = False
        for key in drop:
            if key in kept:
                del kept[key]
                changed = True
        for note in notes:
            # A note that replaces another moves to the end, as the newest.
            kept.pop(note.key, None)
            kept[note.key] = note
            changed = True
        if changed:
            self._notes[user] = kept
            self._note_versions[user] = new_token()
