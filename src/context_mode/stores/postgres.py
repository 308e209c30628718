"""A store in Postgres, which many machines may share."""

from collections.abc import Sequence

from context_mode.errors import MissingExtraError
from context_mode.stores.base import Event, Handle, Note
from context_mode.stores.common import dump
from context_mode.stores.sql import SQLStore


class PostgresStore(SQLStore):
    """A store in the tables of one schema, which it creates at its first call.

    A call waits up to `timeout` seconds for another writer, or for one of the
    `pool_size` connections. The URL's query may give each setting; an argument wins.
    With `scrub=False`, a redaction leaves the server's files as they are.
    """

    def __init__(
        self,
        url: str,
        *,
        schema: str | None = None,
        timeout: float | None = None,
        pool_size: int | None = None,
        scrub: bool | None = None,
    ) -> None:
        try:
            from context_mode.stores.postgres_link import PostgresLink
            from context_mode.stores.postgres_url import read_url
        except ImportError as error:
            raise MissingExtraError("postgres") from error

        self._options = read_url(
            url, schema=schema, timeout=timeout, pool_size=pool_size, scrub=scrub
        )
        self.schema = self._options.schema
        self._link = PostgresLink(self._options)
        super().__init__(self._link)

    def __repr__(self) -> str:
        return f"PostgresStore({self._options.place!r}, schema={self.schema!r})"

    def append(
        self,
        handle: Handle,
        start: int,
        events: Sequence[Event],
        notes: Sequence[Note] = (),
        drop: Sequence[str] = (),
    ) -> bool:
        """Most appends change no note, and those take one round trip."""
        is_plain = bool(events) and not (notes or drop)
        if is_plain and self._link.append(handle, start, list(map(dump, events))):
            return True
        # This also tells a conversation that was deleted from one that has grown.
        return super().append(handle, start, events, notes, drop)

    def scrub(self) -> None:
        if self._options.scrub:
            self._link.rewrite_files()
