"""What the SQL store needs of a database. SQLite and Postgres each provide it."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol


class Cursor(Protocol):
    @property
    def rowcount(self) -> int: ...

    def fetchone(self) -> Any: ...

    def fetchall(self) -> list[Any]: ...


class Connection(Protocol):
    """A connection that takes queries with `?` for their parameters."""

    def execute(self, query: str, parameters: Sequence[Any], /) -> Cursor: ...

    def executemany(self, query: str, rows: Iterable[Sequence[Any]], /) -> object: ...

    def add_texts(self, bodies: Sequence[bytes]) -> list[int]:
        """Add rows to `texts`, and return their numbers, which rise."""

    def now(self) -> float:
        """Return the time of a write, by a clock that all writers share."""


class Database(Protocol):
    """A lender of connections. Whatever goes wrong with one is a StoreError."""

    # An aggregate over conversations that changes with any generation or length.
    states_aggregate: str

    def reading(self) -> AbstractContextManager[Connection]:
        """Lend a connection, outside any transaction."""

    def read_transaction(self) -> AbstractContextManager[Connection]:
        """Lend a connection for several queries that must see the same moment."""

    def writing(
        self, owner: str, *, durable: bool = True
    ) -> AbstractContextManager[Connection]:
        """Lend a connection for one transaction, while no other writes for `owner`.

        If it is not durable, it does not wait for the disk, so a power cut may undo it.
        """

    def scrub(self, *, must_succeed: bool = True) -> None:
        """Remove from the disk what is left of erased text, if that is quick."""

    def close(self) -> None: ...
