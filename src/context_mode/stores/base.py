"""What a store must do. It keeps JSON values and knows nothing of their meaning."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

Event = dict[str, Any]

# For each conversation. More would show older turns' figures, and take more space.
MAX_RECORDS = 1000


@dataclass(frozen=True, slots=True)
class Handle:
    """A reference to one conversation, good until that conversation is deleted.

    A call with the handle of a deleted one raises ConversationDeletedError.
    """

    id: str
    # Random, so that nothing of a deleted conversation returns when its id is reused.
    generation: str
    user: str | None


@dataclass(frozen=True, slots=True)
class Listing:
    """One row of a list of conversations."""

    id: str
    user: str | None
    updated: float  # epoch seconds of the last append, or of its creation
    events: int


@dataclass(frozen=True, slots=True)
class Note:
    """A value kept for a user across conversations.

    It holds a memory, news of one, or the fact that something was forgotten.
    """

    key: str  # unique for the user; writing it again replaces the note
    value: Event
    conversation: str | None = None  # deleting this conversation deletes the note


@runtime_checkable
class Store(Protocol):
    """A keeper of conversations' logs and users' notes.

    It is safe for many threads and, where it is shared, for many processes. A write of
    events or notes is durable when it returns.
    """

    def open(self, id: str, user: str | None) -> Handle:
        """Return the conversation with this id, created for this user if it is new."""

    def find(self, id: str) -> Handle | None:
        """Return the conversation with this id, or None if there is none."""

    def conversations(self, user: str | None = None) -> list[Listing]:
        """List everyone's conversations, or one user's, the latest updated first."""

    def read(self, handle: Handle, start: int) -> list[Event]:
        """Return the log from position `start` on. The caller must not change it."""

    def append(
        self,
        handle: Handle,
        start: int,
        events: Sequence[Event],
        notes: Sequence[Note] = (),
        drop: Sequence[str] = (),
    ) -> bool:
        """Add events to the log, and put and drop the user's notes, all or nothing.

        The log must hold exactly `start` events. False means that another writer came
        first: read, and try again. The events now belong to the store.
        """

    def notes(self, user: str, known: str = "") -> tuple[str, list[Note] | None]:
        """Return the version of a user's notes, and the notes, oldest first.

        The version changes whenever the notes do. If it is the `known` one, None
        stands in for the notes.
        """

    def put_notes(
        self, user: str, notes: Sequence[Note], drop: Sequence[str] = ()
    ) -> None:
        """Drop the notes whose keys are in `drop`, and then put `notes`.

        A dropped note leaves no trace of its text.
        """

    def add_record(self, handle: Handle, record: Event) -> None:
        """Keep the figures of one turn.

        Only the last MAX_RECORDS stay, and a crash may lose the latest.
        """

    def records(self, handle: Handle) -> list[Event]:
        """Return the figures of the conversation's turns, oldest first."""

    def lease(self, handle: Handle, name: str, owner: str, seconds: float) -> bool:
        """Take or extend the named lease.

        False means that another owner holds it, and that it has not expired.
        """

    def release(self, handle: Handle, name: str, owner: str) -> None:
        """Give up a lease.

        It is no error if it has passed to another owner, or the conversation is gone.
        """

    def delete(self, handle: Handle) -> None:
        """Purge the log, its records and leases, and the notes extracted from it.

        It is no error if the conversation is already gone.
        """

    def delete_user(self, user: str) -> None:
        """Purge all of a user's conversations and notes."""

    def close(self) -> None:
        """Let go of files and connections. A later call opens them again."""


@runtime_checkable
class SnapshotStore(Protocol):
    """A store that also keeps what was derived from a log, so that it opens quickly.

    Snapshots hold text of the log, so a delete must purge them too. Losing one costs
    only time.
    """

    def snapshots(self, handle: Handle, kind: str) -> list[bytes]:
        """Return the snapshots of one kind, in the order of their starts."""

    def put_snapshot(
        self, handle: Handle, kind: str, start: int, end: int, data: bytes
    ) -> None:
        """Keep a snapshot of the messages from `start` up to `end`.

        It replaces any of its kind that start within that range.
        """


@runtime_checkable
class RedactingStore(Protocol):
    """A store that can replace events of a log, which `redact` needs."""

    def rewrite(
        self,
        handle: Handle,
        start: int,
        replaced: Mapping[int, Event],
        events: Sequence[Event],
        notes: Sequence[Note] = (),
        drop: Sequence[str] = (),
    ) -> bool:
        """Do what `append` does, and with it replace the events at these positions.

        The old events leave no trace. Every snapshot that was derived from the
        conversation goes too.
        """


@runtime_checkable
class ScrubbingStore(Protocol):
    """A store whose files keep erased text until they are rewritten."""

    def scrub(self) -> None:
        """Remove all erased text from the disk, or raise StoreError to say it stays.

        It may be slow, so a redaction calls it once, at its end.
        """


@runtime_checkable
class VersionedStore(Protocol):
    """A store that can tell quickly whether a user's conversations have changed.

    With any other store, each prompt lists them all to find that out.
    """

    def conversations_version(self, user: str, without: str) -> str:
        """Return a text that changes when one of them is made, written or deleted.

        The conversation with the id `without` does not count.
        """


@runtime_checkable
class NoteTailStore(Protocol):
    """A store that can return only a user's latest notes.

    With any other store, all of them are read again whenever one is added.
    """

    def notes_since(self, user: str, known: str) -> tuple[str, list[Note]] | None:
        """Return the version, and the notes from the last of the `known` version on.

        That note comes again, so that the caller can notice a store that has lost
        writes. If the version is the known one, there are no notes. None means that
        the caller must read them all, as after one was dropped or replaced.
        """


@runtime_checkable
class SeekingStore(Protocol):
    """A store that can read one event of a log, without all that follow it."""

    def read_event(self, handle: Handle, position: int) -> Event:
        """Return the event at a position that the log has."""


@runtime_checkable
class UserSnapshotStore(Protocol):
    """A store that also keeps what was derived from several of a user's logs.

    The snapshots of one kind are a list. When a conversation is deleted or rewritten,
    the first snapshot that was derived from it goes, with all that follow.
    """

    def user_snapshots(self, user: str, kind: str) -> list[bytes]:
        """Return the snapshots of one kind, in order."""

    def put_user_snapshot(
        self,
        user: str,
        kind: str,
        number: int,
        data: bytes,
        sources: Mapping[Handle, int],
        known: int,
    ) -> bool:
        """Keep a snapshot in place of those from `number` on, which counts from 0.

        `sources` has the number of events of each log that it was derived from, and
        `known` is the length of the list. If any of these is out of date, nothing is
        kept and the answer is False. So erased text can't return in a late snapshot.
        """
