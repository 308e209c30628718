"""Where conversations are kept: one protocol, and the stores that implement it."""

from context_mode.stores.base import (
    Handle,
    Listing,
    Note,
    NoteTailStore,
    RedactingStore,
    ScrubbingStore,
    SeekingStore,
    SnapshotStore,
    Store,
    UserSnapshotStore,
    VersionedStore,
)
from context_mode.stores.memory import MemoryStore
from context_mode.stores.opening import default_path, open_store
from context_mode.stores.postgres import PostgresStore
from context_mode.stores.redis import RedisStore
from context_mode.stores.sqlite import SQLiteStore

__all__ = [
    "Handle",
    "Listing",
    "MemoryStore",
    "Note",
    "NoteTailStore",
    "PostgresStore",
    "RedactingStore",
    "RedisStore",
    "SQLiteStore",
    "ScrubbingStore",
    "SeekingStore",
    "SnapshotStore",
    "Store",
    "UserSnapshotStore",
    "VersionedStore",
    "default_path",
    "open_store",
]
