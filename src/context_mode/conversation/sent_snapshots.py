"""Text about a conversation's model calls that its log does not hold.

It is kept among the store's snapshots, since a redaction or a delete purges those.
"""

from typing import Literal, get_args

from context_mode.conversation.redaction import Redactor
from context_mode.stores.base import Event, Handle, RedactingStore, SnapshotStore, Store
from context_mode.stores.common import dump, load_all

Kind = Literal["sent prompt", "failed call"]

# A call's place is reused after so many messages. More places would show older
# prompts, and each takes at most about the size of one prompt.
PLACES = 500


def put(store: Store, handle: Handle, kind: Kind, length: int, value: Event) -> None:
    """Keep a value for the call that was made when the log had `length` messages."""
    if isinstance(store, SnapshotStore):
        place = length % PLACES
        store.put_snapshot(handle, kind, place, place + 1, dump(value))


def read(store: Store, handle: Handle, kind: Kind) -> list[Event]:
    if not isinstance(store, SnapshotStore):
        return []
    return load_all(store.snapshots(handle, kind))


def erase(store: Store, handle: Handle, text: str) -> None:
    """Purge them if one holds a text, as a document or a system prompt may."""
    redactor = Redactor(text)
    for kind in get_args(Kind):
        for value in read(store, handle, kind):
            _search(value, redactor)
    if redactor.count:
        purge(store, handle)


def purge(store: Store, handle: Handle) -> None:
    """Purge all of a conversation's snapshots, by a rewrite that replaces nothing."""
    while isinstance(store, RedactingStore):
        if store.rewrite(handle, len(store.read(handle, 0)), {}, ()):
            return


def _search(value: object, redactor: Redactor) -> None:
    if isinstance(value, str):
        redactor.text(value)
    elif isinstance(value, dict):
        _search(list(value.values()), redactor)
    elif isinstance(value, list):
        for item in value:
            _search(item, redactor)
