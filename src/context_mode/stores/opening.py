"""Turns what a user writes for `store=` into a store, one object for each place."""

import os
import re
import threading
from collections.abc import Callable
from pathlib import Path

from context_mode.errors import SettingsError
from context_mode.lru import LRUCache
from context_mode.stores.base import Store
from context_mode.stores.common import POSTGRES_SCHEMES, REDIS_SCHEMES
from context_mode.stores.postgres import PostgresStore
from context_mode.stores.redis import RedisStore
from context_mode.stores.sqlite import SQLiteStore, real_path

# More would save reconnecting, and hold more file descriptors.
MAX_OPEN_STORES = 32

_VARIABLE = "CONTEXT_MODE_STORE"
_URL = re.compile(r"\s*[A-Za-z][A-Za-z0-9+.-]+://")

# By path or URL. A store that is evicted is not closed, since it may be in use. It
# closes itself once nothing refers to it.
_stores: LRUCache[str, Store] = LRUCache(MAX_OPEN_STORES)
_lock = threading.Lock()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire,
        after_in_parent=_lock.release,
        after_in_child=_lock.release,
    )


def default_path() -> Path:
    """Return the file that CONTEXT_MODE_STORE names, or one in the data folder."""
    named = os.environ.get(_VARIABLE)
    if named and not _URL.match(named):
        return Path(os.path.expanduser(named))

    import platformdirs

    folder = platformdirs.user_data_path("context-mode", appauthor=False)
    return folder / "conversations.db"


def open_store(where: str | os.PathLike[str] | Store | None = None) -> Store:
    """Return the store at a file path or a URL, or the default store.

    A store object is returned as it is.
    """
    if where is None:
        where = os.environ.get(_VARIABLE) or default_path()
    if isinstance(where, str) and _URL.match(where):
        return _shared_store(where, _store_at_url)
    if isinstance(where, str | os.PathLike):
        return _shared_store(real_path(where), SQLiteStore)
    if isinstance(where, Store) and not isinstance(where, type):
        return where
    raise SettingsError(
        "store must be a file path, a URL or a store object, "
        f"not {type(where).__name__}"
    )


def _store_at_url(url: str) -> Store:
    if url.startswith(POSTGRES_SCHEMES):
        return PostgresStore(url)
    if url.startswith(REDIS_SCHEMES):
        return RedisStore(url)
    raise SettingsError(
        "a store's URL must start with postgresql://, redis://, rediss:// or unix://. "
        "For SQLite, give a path."
    )


def _shared_store(place: str, kind: Callable[[str], Store]) -> Store:
    """Return this process's store for a path or URL, which is opened if need be."""
    with _lock:
        known = _stores.get(place)
    if isinstance(known, SQLiteStore) and known.replaced():
        # It gets a new object, so that nothing which callers derived from the old file
        # is taken for the new one's.
        known.close()
    elif known is not None:
        return known

    # Opening and closing a file may wait for the disk, so neither is done in the lock.
    store = kind(place)
    with _lock:
        rival = _stores.get(place)
        if rival is not None and rival is not known:
            return rival
        kept_alive = _stores.values()  # one of them may be about to be evicted
        _stores.put(place, store)
    del kept_alive
    return store
