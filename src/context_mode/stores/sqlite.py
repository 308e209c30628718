"""A store in one SQLite file, which the processes of one machine may share."""

import os
from pathlib import Path

from context_mode.errors import SettingsError
from context_mode.stores.sql import SQLStore, check_timeout
from context_mode.stores.sqlite_file import SQLiteFile
from context_mode.stores.sqlite_format import rebuild_notes


def real_path(path: str | os.PathLike[str]) -> str:
    """Return the one name of a file, which holds whatever the working folder is."""
    name = os.fsdecode(path)
    if name in ("", ":memory:"):
        raise SettingsError(
            f"store must name a file, not {name!r}. "
            "For an in-memory store, pass MemoryStore()."
        )
    try:
        return os.path.realpath(os.path.expanduser(name))
    except ValueError as error:
        raise SettingsError(
            f"store must name a file, and {name!r} can't: {error}"
        ) from error


class SQLiteStore(SQLStore):
    """A store in a file. A call waits up to `timeout` seconds for another writer."""

    def __init__(self, path: str | os.PathLike[str], *, timeout: float = 10.0) -> None:
        self.path = Path(real_path(path))
        self._file = SQLiteFile(self.path, check_timeout(timeout))
        super().__init__(self._file)

    def __repr__(self) -> str:
        return f"SQLiteStore({str(self.path)!r})"

    def scrub(self) -> None:
        with self._file.writing("") as db:
            rebuild_notes(db)
        self._file.scrub()

    def replaced(self) -> bool:
        """Tell whether the file was deleted or replaced since the last call."""
        return self._file.replaced()
