"""The connections to Postgres: their pool, transactions, and errors."""

import hashlib
import os
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import psycopg
from psycopg import errors
from psycopg.sql import SQL, Identifier
from psycopg_pool import ConnectionPool

from context_mode.errors import StoreError, StoreUnavailableError
from context_mode.stores.base import Handle
from context_mode.stores.common import encode, without_password
from context_mode.stores.postgres_files import remove_wal, rewrite_tables
from context_mode.stores.postgres_format import migrate
from context_mode.stores.postgres_url import Options
from context_mode.stores.sql import owner_of

# A client that has stopped in a transaction keeps its lock no longer than this. With
# less, one that is only slow would lose its write.
_LONGEST_PAUSE = "60s"

# A refusal to connect has no code, so those that won't pass are told by their words.
_LASTING_REFUSALS = (
    "authentication failed",
    "no password supplied",
    "pg_hba.conf",
    "does not exist",
    "permission denied",
    "must be owner",
)
_OUTAGES = (
    psycopg.OperationalError,
    errors.IdleInTransactionSessionTimeout,
    errors.ReadOnlySqlTransaction,
)

# If it had to wait for the lock, Postgres tests the conditions again on the latest row.
_APPEND = """
WITH grown AS (
    UPDATE conversations
    SET events = %(end)s, updated = date_part('epoch', clock_timestamp())
    WHERE (SELECT true FROM pg_advisory_xact_lock(%(lock)s))
    AND id = %(id)s AND generation = %(generation)s AND events = %(start)s
    RETURNING number
), added AS (
    INSERT INTO texts (body)
    SELECT body
    FROM grown, unnest(%(bodies)b::bytea[]) WITH ORDINALITY AS new (body, place)
    ORDER BY place RETURNING number
)
INSERT INTO events
SELECT grown.number, %(start)s + rank() OVER (ORDER BY added.number) - 1, added.number
FROM grown, added
"""


class _Pool(ConnectionPool[psycopg.Connection[Any]]):
    def __del__(self) -> None:
        """Do nothing, since the child of a fork can't stop its parent's threads."""


class _Connection:
    """Gives a connection of psycopg the interface that the SQL store uses."""

    def __init__(self, db: psycopg.Connection[Any]) -> None:
        self.db = db
        self.begun = 0.0

    def execute(self, query: str, parameters: Sequence[Any]) -> psycopg.Cursor[Any]:
        return self.db.execute(query.replace("?", "%s"), parameters, binary=True)

    def executemany(self, query: str, rows: Iterable[Sequence[Any]]) -> None:
        self.db.cursor().executemany(query.replace("?", "%s"), rows)

    def add_texts(self, bodies: Sequence[bytes]) -> list[int]:
        cursor = self.db.execute(
            "INSERT INTO texts (body) "
            "SELECT body FROM unnest(%b::bytea[]) WITH ORDINALITY AS new (body, place) "
            "ORDER BY place RETURNING number",
            [list(bodies)],
        )
        return sorted(number for (number,) in cursor)

    def now(self) -> float:
        return self.begun


class PostgresLink:
    """A pool of connections to one schema.

    It is opened at the first call, and again after a close, a failure or a fork.
    """

    states_aggregate = (
        "encode(sha256(string_agg(generation || events, '' ORDER BY number)::bytea), "
        "'hex')"
    )

    def __init__(self, options: Options) -> None:
        self._options = options
        self._lock = threading.Lock()
        self._pool: _Pool | None = None
        self._closer: weakref.finalize[Any, Any] | None = None
        _links.add(self)

    @contextmanager
    def reading(self) -> Iterator[_Connection]:
        pool = self._pool
        try:
            pool = pool or self._open()
            # On the way out, this commits a transaction, or rolls it back.
            with pool.connection() as db:
                yield _Connection(db)
        except psycopg.Error as error:
            if _is_disconnection(error):
                # The pool's other connections are likely to be dead too, and it would
                # wait ever longer between its attempts at new ones.
                self._close(pool)
            # Not chained, since psycopg's own error holds the connection's settings.
            raise self._explain(error) from None

    @contextmanager
    def read_transaction(self) -> Iterator[_Connection]:
        with self.reading() as connection:
            connection.db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield connection

    @contextmanager
    def writing(self, owner: str, *, durable: bool = True) -> Iterator[_Connection]:
        with self.reading() as connection:
            lock = self._lock_of(owner)
            connection.begun = _begin_write(connection.db, lock, durable=durable)
            yield connection

    def append(self, handle: Handle, start: int, bodies: list[bytes]) -> bool:
        """Add events in one statement, if the log is there and has this length."""
        values = {
            "lock": self._lock_of(owner_of(handle.id, handle.user)),
            "id": encode(handle.id),
            "generation": handle.generation,
            "start": start,
            "end": start + len(bodies),
            "bodies": bodies,
        }
        with self.reading() as connection:
            return connection.db.execute(_APPEND, values).rowcount > 0

    def scrub(self, *, must_succeed: bool = True) -> None:
        """Do nothing, since rewriting the files would block the whole store."""

    def rewrite_files(self) -> None:
        options = self._options
        try:
            with self.reading() as connection:
                rewrite_tables(connection.db, options.timeout)
                remove_wal(connection.db, options.place)
        except StoreError as error:
            raise StoreUnavailableError(
                f"the text is erased from every row, but is still in the files of "
                f"{options.place}. Redact again, or have the tables' owner run VACUUM "
                f"FULL on the schema {options.schema}. To leave that to a schedule, "
                f"add scrub=false to the URL's query. The cause: {error}"
            ) from None

    def close(self) -> None:
        self._close(self._pool)

    def abandon(self) -> None:
        """Forget the pool in the child of a fork, and leave its connections open."""
        if self._closer:
            self._closer.detach()
        self._lock = threading.Lock()
        self._pool = None

    def _lock_of(self, owner: str) -> int:
        return _lock_number(f"{self._options.schema}:{owner}")

    def _open(self) -> _Pool:
        options = self._options
        # A pool connects in the background, and would only log why it can't.
        with psycopg.connect(**options.libpq, autocommit=True) as db:
            _configure(options, db)
            _begin_write(db, _lock_number(options.schema), durable=True)
            migrate(db, options.schema, options.place)
        with self._lock:
            if self._pool is None:
                self._pool = _Pool(
                    kwargs=options.libpq | {"autocommit": True},
                    configure=partial(_configure, options),
                    min_size=1,
                    max_size=options.pool_size,
                    timeout=options.timeout,
                    num_workers=1,
                    open=True,
                )
                self._closer = weakref.finalize(self, self._pool.close)
            return self._pool

    def _close(self, pool: _Pool | None) -> None:
        """Close a pool, unless another thread has replaced it already."""
        with self._lock:
            if self._closer and pool is self._pool:
                self._pool = None
                self._closer()

    def _explain(self, error: psycopg.Error) -> StoreError:
        """Translate an error of psycopg into one with the way out."""
        place = self._options.place
        # The lines after the first may quote a row.
        first_line, _, _ = str(error).partition("\n")
        cause = without_password(first_line, self._options.libpq.get("password"))
        is_refusal = any(words in first_line for words in _LASTING_REFUSALS)
        if is_refusal and not isinstance(error, errors.UndefinedTable):
            return StoreError(
                f"Postgres at {place} refused access: {cause}. Check the URL's user, "
                "password and database, and that user's rights."
            )
        if isinstance(error, _OUTAGES):
            return StoreUnavailableError(
                f"Postgres at {place} is unavailable: {cause}. Try again later."
            )
        return StoreError(
            f"can't use the schema {self._options.schema} of {place}: {cause}. "
            "If another program has changed or made its tables, choose another schema."
        )


def _configure(options: Options, db: psycopg.Connection[Any]) -> None:
    db.execute(SQL("SET search_path = {}").format(Identifier(options.schema)))
    milliseconds = max(1, round(options.timeout * 1000))
    db.execute(
        f"SET lock_timeout = {milliseconds};"
        f"SET idle_in_transaction_session_timeout = '{_LONGEST_PAUSE}';"
        # At a stricter level, a writer would not see what its lock's last holder wrote.
        "SET default_transaction_isolation = 'read committed';"
        # Every other value waits for the disk, and some for replicas too.
        "SELECT set_config('synchronous_commit', 'on', false) "
        "WHERE current_setting('synchronous_commit') = 'off'"
    )


def _lock_number(name: str) -> int:
    digest = hashlib.sha256(encode(name)).digest()
    return int.from_bytes(digest[:8], signed=True)


def _begin_write(db: psycopg.Connection[Any], lock: int, *, durable: bool) -> float:
    """Begin a transaction, wait for its lock, and return the server's time.

    It takes one round trip.
    """
    statements = ["BEGIN"]
    if not durable:
        statements.append("SET LOCAL synchronous_commit = off")
    statements.append(
        "SELECT date_part('epoch', clock_timestamp()) "
        f"FROM pg_advisory_xact_lock({lock})"
    )
    cursor = db.execute(";".join(statements), prepare=False)
    while cursor.nextset():
        pass
    [(now,)] = cursor.fetchall()
    return float(now)


def _is_disconnection(error: psycopg.Error) -> bool:
    """Tell whether the server was lost, or has become a standby."""
    if isinstance(error, errors.ReadOnlySqlTransaction):
        return True
    # An error with no severity is the client's own, such as the pool's timeout.
    is_fatal = error.diag.severity_nonlocalized in (None, "FATAL", "PANIC")
    return isinstance(error, _OUTAGES) and is_fatal


def _abandon_all() -> None:
    for link in _links:
        link.abandon()


_links: weakref.WeakSet[PostgresLink] = weakref.WeakSet()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_all)
