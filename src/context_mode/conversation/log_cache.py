"""This process's copy of one conversation's log, shared by all who open it."""

import threading
from array import array
from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

from context_mode.cache import cache
from context_mode.conversation.damage import reading_stored, stored_time
from context_mode.conversation.decisions import Decisions
from context_mode.conversation.forks import guard_from_forks
from context_mode.conversation.indexed_log import IndexedLog
from context_mode.conversation.outline import OUTLINE_FIELD, Outline
from context_mode.conversation.redaction import has_redaction
from context_mode.conversation.snapshots import Snapshots, completes_block
from context_mode.errors import ContextModeError, ConversationDeletedError, StoreError
from context_mode.formats import CHAT, ProviderCodec, codec_named
from context_mode.loading import new_index, snapshot_kind
from context_mode.messages.message import Message
from context_mode.planning.history_index import HistoryIndex
from context_mode.planning.settings import Settings
from context_mode.stores.base import (
    Event,
    Handle,
    Note,
    RedactingStore,
    SnapshotStore,
    Store,
)
from context_mode.strategies.statements import Stage, Stages, read


class Change(NamedTuple):
    """What one write adds to a log, and does to its user's notes."""

    events: Sequence[Event] = ()
    notes: Sequence[Note] = ()
    drop: Sequence[str] = ()


class LogCache:
    """A conversation's log, kept in step with its store.

    Use it as a context manager, which takes its lock and reads the log's new tail.
    """

    def __init__(self, store: Store, handle: Handle) -> None:
        self.store = store
        self.handle = handle
        self.lock = threading.RLock()
        self._clear()
        guard_from_forks(self)

    @classmethod
    def shared(cls, store: Store, handle: Handle) -> "LogCache":
        key = "conversation", id(store), handle
        log: LogCache = cache.shared(key, lambda: cls(store, handle))
        return log

    def __enter__(self) -> "LogCache":
        self.lock.acquire()
        try:
            self._catch_up()
        except BaseException:
            self.lock.release()
            raise
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if error is not None and not isinstance(error, ContextModeError):
            # Ctrl-C, or a failing embedder, may have left one half updated.
            self._log.drop_indexes()
        self.lock.release()

    @property
    def messages(self) -> list[Message]:
        return self._log.messages

    @property
    def times(self) -> list[float]:
        return cast(list[float], self._log.times)  # every stored message has one

    def write(self, decide: Callable[[], Change]) -> bool:
        """Append what `decide` makes of the log, and tell whether that was anything.

        If another writer comes first, it decides again.
        """
        with self:
            while True:
                change = decide()
                if not change.events:
                    return False
                start = self._events_read
                events = self._outline.stamped(change.events, start)
                if self.store.append(
                    self.handle, start, events, change.notes, change.drop
                ):
                    self._apply(events)
                    return True
                self._catch_up()

    def rewrite(
        self, decide: Callable[[list[Event]], tuple[dict[int, Event], Change]]
    ) -> None:
        """Replace the events that `decide` chooses among all, and make its change."""
        store = self.store
        if not isinstance(store, RedactingStore):
            raise StoreError(
                f"{type(store).__name__} can't redact, since it has no `rewrite` "
                "method; nothing was changed. Add that, or delete the conversation"
            )
        with self:
            while True:
                events = store.read(self.handle, 0)
                replaced, change = decide(events)
                # It tells other processes that what they have read no longer holds.
                notice = self.decision("redact").events if replaced else ()
                if not (replaced or change.notes or change.drop):
                    return
                added = self._outline.stamped([*notice, *change.events], len(events))
                is_written = store.rewrite(
                    self.handle, len(events), replaced, added, change.notes, change.drop
                )
                self._catch_up()
                if is_written:
                    return

    def decision(self, kind: str, **fields: object) -> Change:
        """Return the change that records one decision."""
        return Change([{"kind": kind, "length": len(self.messages), **fields}])

    def index(self, settings: Settings) -> HistoryIndex:
        return self._log.index(settings, lambda: self._new_index(settings))

    def keep_snapshots(self, settings: Settings, since: int) -> None:
        """Store the blocks that the messages from `since` on complete.

        Only their writer calls this, so that each block is stored by one process.
        """
        snapshots = self._snapshots(settings)
        if snapshots is None:
            return
        is_new = not self._log.has_index(settings)
        index = self.index(settings)
        if not is_new:  # a new one has stored all that was missing
            self._write_snapshots(snapshots, index, since)

    def stage(self) -> Stage:
        """Return whether the user now plays a role, or sends lines to work on."""
        for index in self.users[self._turns_staged :]:
            self._stages.add(index, read(self.messages[index].stated_text))
            self._turns_staged += 1
        return self._stages.current

    def purge(self) -> None:
        with self.lock:
            self.store.delete(self.handle)
            self._forget()

    def restart(self) -> None:
        """Start afresh in the child of a fork, where the lock's holder is gone."""
        self.lock = threading.RLock()
        self._clear()

    def _clear(self) -> None:
        self.codec: ProviderCodec = CHAT
        self.users: list[int] = []
        self.ids: dict[str, int] = {}
        self.decisions = Decisions()
        self._log = IndexedLog(CHAT)
        self._positions = array("Q")  # of the messages among the events
        self._events_read = 0
        self._outline = Outline()
        self._stages = Stages()
        self._turns_staged = 0

    def _forget(self) -> None:
        cache.drop(self)
        self._clear()

    def _new_index(self, settings: Settings) -> HistoryIndex:
        def empty() -> HistoryIndex:
            return new_index(self.codec, settings)

        snapshots = self._snapshots(settings)
        if snapshots is None:
            return empty()
        index = snapshots.restore(empty, self.messages, self.times)
        restored = len(index)
        self._log.fill(index)
        self._write_snapshots(snapshots, index, restored)
        return index

    def _write_snapshots(
        self, snapshots: Snapshots, index: HistoryIndex, since: int
    ) -> None:
        """Store them, and take them back if another process has redacted meanwhile."""
        if not completes_block(since, len(index)):
            return
        snapshots.write(index, since)
        store = self.store
        while isinstance(store, RedactingStore):
            tail = store.read(self.handle, self._events_read)
            length = self._events_read + len(tail)
            if not has_redaction(tail) or store.rewrite(self.handle, length, {}, ()):
                return

    def _snapshots(self, settings: Settings) -> Snapshots | None:
        if not completes_block(0, len(self.messages)):
            return None
        if not isinstance(self.store, SnapshotStore):
            return None
        kind = snapshot_kind(settings)
        if kind is None:
            return None
        return Snapshots(self.store, self.handle, kind, self._positions)

    def _catch_up(self) -> None:
        try:
            events = self.store.read(self.handle, self._events_read)
            if events:
                self._take(events)
        except ConversationDeletedError:
            self._forget()
            raise

    def _take(self, events: Sequence[Event]) -> None:
        """Apply events that were read from the store."""
        with reading_stored("the conversation", self.handle.id):
            if self._events_read and has_redaction(events):
                self._clear()
                events = self.store.read(self.handle, 0)
            self._apply(events)

    def _apply(self, events: Sequence[Event]) -> None:
        try:
            self._outline = self._outline.after(events, self._events_read)
            self._apply_each(events)
        except BaseException:
            self._clear()  # it may be half updated
            raise
        cache.touch(self, self._log.characters)

    def _apply_each(self, events: Sequence[Event]) -> None:
        for event in events:
            if event["kind"] == "message":
                self._add(event)
            elif event["kind"] == "retract":
                self._retract(event["length"])
            elif event["kind"] != "redact":
                self._decide(event)
            self._events_read += 1

    def _add(self, event: Event) -> None:
        message = self.codec.read(event["message"])
        message.quoted = event.get("quoted", False)
        message.signed_over = event.get("signed_over")
        index = len(self._log)
        if "id" in event:
            self.ids[event["id"]] = index
        if message.role == "user":
            self.users.append(index)
        self._log.append(message, stored_time(event["at"]))
        self._positions.append(self._events_read)

    def _retract(self, length: int) -> None:
        self._log.truncate(length)
        del self._positions[length:]
        self.users = [index for index in self.users if index < length]
        self._stages.truncate(length)
        self._turns_staged = min(self._turns_staged, len(self.users))
        self.ids = {id: index for id, index in self.ids.items() if index < length}
        self.decisions = self.decisions.retracted(length)

    def _decide(self, event: Event) -> None:
        decision = {name: event[name] for name in event if name != OUTLINE_FIELD}
        self.decisions.apply(decision)
        codec = codec_named(self.decisions.settings.get("format"))
        if codec is not self.codec:  # it can change only while there are no messages
            self.codec = codec
            self._log = IndexedLog(codec)
