"""The connection to a store's file: opening, transactions, scrubbing and forks.

To scrub is to remove erased text from the write-ahead log (WAL), which holds old copies
of the file's pages.
"""

import errno
import logging
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import cast

from context_mode.errors import ContextModeError, StoreError, StoreUnavailableError
from context_mode.stores.forks import pause_around_forks
from context_mode.stores.sqlite_format import is_current, migrate, read_version
from context_mode.stores.wal_lock import WALLock

logger = logging.getLogger("context_mode.stores")

# Between tries for a lock. Less would notice a free lock sooner, and spin more.
_POLL_SECONDS = 0.002
# For one try at emptying the WAL. More would keep other writers out for longer.
_CHECKPOINT_SECONDS = 0.1
# For a scrub after an append. More would put off fewer scrubs, but a turn is waiting.
_QUICK_SCRUB_SECONDS = 1.0
# The share of a file that must be erased text before it is rewritten. Less would keep
# the file smaller, and make more deletes slow.
_VACUUM_SHARE = 0.5

_PRAGMAS = (
    "PRAGMA synchronous = FULL",
    "PRAGMA fullfsync = ON",  # on macOS, a plain fsync stops at the drive's cache
    "PRAGMA secure_delete = ON",
    "PRAGMA foreign_keys = ON",
)

_BUSY_CODES = {sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL}
_NO_SPACE_CODES = {sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR}
_NO_SPACE_ERRNOS = {errno.ENOSPC, errno.EDQUOT}
# Our queries are sound, so they can fail in these ways only in a damaged file. The
# code is 0 if the sqlite3 module could not read a value.
_DAMAGE_CODES = {
    0,
    sqlite3.SQLITE_CONSTRAINT,
    sqlite3.SQLITE_CORRUPT,
    sqlite3.SQLITE_ERROR,
    sqlite3.SQLITE_MISMATCH,
    sqlite3.SQLITE_TOOBIG,
}
# What a damaged value gives when it is decoded. SQLite may also try to allocate a size
# that is nonsense.
_DECODING_ERRORS = (ValueError, TypeError, OverflowError, MemoryError)

# Closing any descriptor of a file drops all of this process's locks on it. So while
# one thread creates a file, no other may go on to lock it.
_creation_lock = threading.Lock()


class _Connection(sqlite3.Connection):
    wal_lock: WALLock

    def add_texts(self, bodies: Sequence[bytes]) -> list[int]:
        query = "INSERT INTO texts (body) VALUES (?)"
        return [cast(int, self.execute(query, (body,)).lastrowid) for body in bodies]

    def now(self) -> float:
        return time.time()


class SQLiteFile:
    """One connection to a file, which threads take in turn.

    It is opened again after a close, a fork or the loss of the file.
    """

    states_aggregate = "group_concat(generation || events)"

    def __init__(self, path: Path, timeout: float) -> None:
        self.path = path
        self._timeout = timeout
        self._lock = threading.Lock()
        self._db: _Connection | None = None
        self._identity: tuple[int, int] | None = None
        self._scrub_pending = False
        pause_around_forks(self)
        # Connect now, so that a bad file is named at once.
        with self.reading():
            pass

    def __del__(self) -> None:
        self._disconnect()

    def close(self) -> None:
        with self._lock:
            self._disconnect()

    def acquire(self) -> None:
        """Close the connection for a fork, and keep every thread out until `release`.

        A child would inherit SQLite's belief that it holds the file's locks, but not
        the locks themselves.
        """
        self._lock.acquire()
        self._disconnect()

    def release(self) -> None:
        self._lock.release()

    def replaced(self) -> bool:
        """Tell whether the path no longer leads to the file that was opened."""
        return _identify(self.path) != self._identity

    # Transactions

    @contextmanager
    def reading(self) -> Iterator[_Connection]:
        if not self._lock.acquire(timeout=self._timeout):
            raise self._busy_error()
        try:
            if self._db is None or self.replaced():
                self._disconnect()
                self._db = self._connect()
            yield self._db
        except ContextModeError:
            raise
        except (sqlite3.Error, OSError, *_DECODING_ERRORS) as error:
            raise self._explain(error) from error
        finally:
            self._lock.release()

    @contextmanager
    def read_transaction(self) -> Iterator[_Connection]:
        with self.reading() as db, db:
            db.execute("BEGIN")
            yield db

    @contextmanager
    def writing(self, owner: str, *, durable: bool = True) -> Iterator[_Connection]:
        """Lend the connection to the file's one writer, whoever the owner is."""
        with self.reading() as db:
            if durable:
                db.execute("PRAGMA synchronous = FULL")
            else:
                db.execute("PRAGMA synchronous = NORMAL")
            with self._wal_locked(db, self._timeout), db:
                db.execute("BEGIN IMMEDIATE")
                yield db
            if self._scrub_pending:
                # If this fails, the write still stands, and the next one tries again.
                with suppress(sqlite3.Error):
                    self._finish_scrub(db, wait=0)

    @contextmanager
    def _wal_locked(self, db: _Connection, wait: float) -> Iterator[None]:
        """Hold the lock that every write needs, since any commit may checkpoint."""
        if not _poll(db.wal_lock.try_to_acquire, wait):
            raise self._busy_error()
        try:
            yield
        finally:
            db.wal_lock.release()

    # Scrubbing

    def scrub(self, *, must_succeed: bool = True) -> None:
        """Remove erased text from the WAL. If that fails, later writes try again."""
        if must_succeed:
            self._scrub(wait=self._timeout)
            return
        try:
            self._scrub(wait=min(_QUICK_SCRUB_SECONDS, self._timeout))
        except StoreError as error:
            logger.warning("%s", error)

    def _scrub(self, wait: float) -> None:
        with self.reading() as db:
            self._scrub_pending = True
            # With no space or time to shrink the file, the next delete tries again.
            with suppress(sqlite3.OperationalError, StoreUnavailableError):
                if _is_mostly_erased(db):
                    with self._wal_locked(db, wait):
                        _vacuum(db)
            self._finish_scrub(db, wait)
            if self._scrub_pending:
                raise StoreUnavailableError(
                    "the data is deleted, but its text is still on disk: another "
                    f"program has been reading {self.path} for over {wait:g} seconds. "
                    "Try again when it has finished."
                )

    def _finish_scrub(self, db: _Connection, wait: float) -> None:
        if self._empty_wal(db, wait):
            self._scrub_pending = False

    def _empty_wal(self, db: _Connection, wait: float) -> bool:
        """Try for `wait` seconds to empty the WAL, and tell whether that worked."""
        # We poll because SQLite's own waiting would keep every writer out meanwhile.
        _set_busy_timeout(db, min(wait, _CHECKPOINT_SECONDS))
        try:
            return _poll(lambda: self._try_to_checkpoint(db), wait)
        finally:
            _set_busy_timeout(db, self._timeout)

    def _try_to_checkpoint(self, db: _Connection) -> bool:
        with suppress(StoreUnavailableError), self._wal_locked(db, wait=0):
            blocked, _, _ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            return not blocked
        return False

    # Connecting

    def _connect(self) -> _Connection:
        self._create_if_missing()
        self._check_is_ours()
        identity = _identify(self.path)
        with ExitStack() as on_failure:
            db = on_failure.enter_context(closing(self._open("rw")))
            self._enter_wal_mode(db)
            for pragma in _PRAGMAS:
                db.execute(pragma)
            needs_migrating = not is_current(db, self.path)  # a read makes the WAL
            db.wal_lock = on_failure.enter_context(closing(WALLock(self.path)))
            if needs_migrating:
                with self._wal_locked(db, self._timeout):
                    migrate(db, self.path)
            on_failure.pop_all()
        self._identity = identity
        return db

    def _create_if_missing(self) -> None:
        """Create an empty, private file. Its -wal and -shm will copy its mode."""
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with _creation_lock, suppress(FileExistsError):
            self.path.touch(mode=0o600, exist_ok=False)

    def _check_is_ours(self) -> None:
        """Refuse, without changing it, a file that is neither a store nor empty."""
        # SQLite would take a file of one byte for an empty database.
        if not self.path.is_file() or self.path.stat().st_size == 1:
            raise self._not_a_database_error()

        # On closing, a reader would leave a new WAL behind, and a writer would fold
        # another program's WAL into its file.
        mode = "rw"
        if os.path.exists(f"{self.path}-wal"):
            mode = "ro"
        with closing(self._open(mode)) as db:
            is_empty = read_version(db, self.path) == 0
            if is_empty:
                self.path.chmod(0o600)  # someone else may have created it for us

    def _open(self, mode: str) -> _Connection:
        return sqlite3.connect(
            f"{self.path.as_uri()}?mode={mode}",
            uri=True,
            timeout=self._timeout,
            isolation_level=None,
            check_same_thread=False,
            factory=_Connection,
        )

    def _enter_wal_mode(self, db: sqlite3.Connection) -> None:
        def has_entered() -> bool:
            try:
                db.execute("PRAGMA journal_mode = WAL")
            except sqlite3.OperationalError as error:
                if _result_code(error) not in _BUSY_CODES:
                    raise
                return False
            return True

        # SQLite does not wait for this lock by itself, which matters when many
        # processes create one file.
        if not _poll(has_entered, self._timeout):
            raise self._busy_error()

    def _disconnect(self) -> None:
        db = self._db
        if db is None:
            return
        self._db = None
        with closing(db), closing(db.wal_lock), suppress(sqlite3.Error):
            # The WAL of a file that is gone would be played into whichever file has
            # taken its name.
            if self._scrub_pending or self.replaced():
                self._empty_wal(db, wait=0)

    # Errors

    def _explain(self, error: Exception) -> StoreError:
        """Translate an error of SQLite or the system into one with the way out."""
        code = _result_code(error)
        if code in _BUSY_CODES:
            return self._busy_error()
        if code in _NO_SPACE_CODES or getattr(error, "errno", None) in _NO_SPACE_ERRNOS:
            return StoreUnavailableError(
                f"can't write to {self.path}: {error}. "
                "Free some disk space, and try again."
            )
        if code == sqlite3.SQLITE_NOTADB:
            return self._not_a_database_error()
        if code in _DAMAGE_CODES and not isinstance(error, OSError):
            return StoreError(
                f"{self.path} is damaged: {error}. "
                "Restore a backup, or choose another path."
            )
        return StoreError(
            f"can't use {self.path}: {error}. "
            "Check the path and its permissions, or choose another."
        )

    def _busy_error(self) -> StoreError:
        return StoreUnavailableError(
            f"{self.path} was locked by another writer "
            f"for over {self._timeout:g} seconds. Try again."
        )

    def _not_a_database_error(self) -> StoreError:
        return StoreError(
            f"{self.path} is not a database, so it was left as it is. "
            "Choose another path."
        )


def _poll(succeeds: Callable[[], bool], seconds: float) -> bool:
    """Try something for so long, and tell whether it worked."""
    deadline = time.monotonic() + seconds
    while not succeeds():
        if time.monotonic() >= deadline:
            return False
        time.sleep(_POLL_SECONDS)
    return True


def _is_mostly_erased(db: sqlite3.Connection) -> bool:
    erased_bytes, file_bytes = db.execute(
        "SELECT bytes, page_count * page_size "
        "FROM erased, pragma_page_count, pragma_page_size"
    ).fetchone()
    return bool(erased_bytes > _VACUUM_SHARE * file_bytes)


def _vacuum(db: sqlite3.Connection) -> None:
    """Give back the space of erased texts."""
    db.execute(
        "DELETE FROM texts WHERE number NOT IN ("
        "SELECT text FROM events "
        "UNION SELECT text FROM notes "
        "UNION SELECT text FROM snapshots "
        "UNION SELECT text FROM user_snapshots)"
    )
    db.execute("VACUUM")
    db.execute("UPDATE erased SET bytes = 0")


def _set_busy_timeout(db: sqlite3.Connection, seconds: float) -> None:
    milliseconds = round(seconds * 1000)
    db.execute(f"PRAGMA busy_timeout = {milliseconds}")


def _result_code(error: Exception) -> int:
    """Return SQLite's primary result code, or 0 for an error from elsewhere."""
    extended_code: int = getattr(error, "sqlite_errorcode", 0)
    return extended_code & 0xFF


def _identify(path: Path) -> tuple[int, int] | None:
    """Return the device and inode of a file, or None if the path leads to none."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino
