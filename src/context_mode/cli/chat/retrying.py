"""The conversation from which a retry's prompt is built.

It is a copy, since the original keeps its reply until the new one is whole.
"""

from context_mode import Conversation, MemoryStore
from context_mode.cli.chat.conversation import Chat
from context_mode.conversation.audience import Audience
from context_mode.conversation.past_cache import PastCache
from context_mode.stores import Handle, SnapshotStore, Store


class _ScratchStore(MemoryStore):
    """Holds a copy of a conversation, which borrows the original's snapshots."""

    def __init__(self, original: Conversation) -> None:
        super().__init__()
        self._original = original

    def snapshots(self, handle: Handle, kind: str) -> list[bytes]:
        store = self._original.store
        if not isinstance(store, SnapshotStore):
            return []
        return store.snapshots(self._original.handle, kind)

    def put_snapshot(
        self, handle: Handle, kind: str, start: int, end: int, data: bytes
    ) -> None:
        """Keep nothing, since a copy is used once."""


class _Copy(Chat):
    """A copy of a conversation, which recalls the others from the original's store."""

    def __init__(
        self, original: Conversation, store: Store, audience: Audience
    ) -> None:
        self._original = original
        super().__init__(original.id, store=store, audience=audience)

    def _past(self) -> PastCache | None:
        return self._original._past()


def copy_without_reply(chat: Conversation, audience: Audience) -> Chat:
    """Return a copy in memory, as it was before the last reply."""
    events = chat.store.read(chat.handle, 0)
    notes = None
    if chat.user:
        _, notes = chat.store.notes(chat.user)
    store = _ScratchStore(chat)
    store.append(store.open(chat.id, chat.user), 0, events, notes or ())
    copy = _Copy(chat, store, audience)
    copy.retract_reply()
    return copy
