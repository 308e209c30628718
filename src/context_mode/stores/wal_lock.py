"""A lock that keeps a SQLite file's writes and checkpoints apart, across processes.

Before 3.51.3, SQLite can lose a commit that restarts the write-ahead log (WAL) just as
another connection begins a checkpoint. See https://sqlite.org/wal.html#walresetbug.
"""

import sys
from pathlib import Path

if sys.platform != "win32":
    import fcntl


class WALLock:
    """A lock on the WAL file itself, which lasts as long as any connection does.

    SQLite keeps its own locks on the other two files, where closing our descriptor
    would drop them. Windows has no such lock, so there it is always free.
    """

    def __init__(self, path: Path) -> None:
        self._file = Path(f"{path}-wal").open("rb")  # noqa: SIM115

    def try_to_acquire(self) -> bool:
        if sys.platform != "win32":
            try:
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
        return True

    def release(self) -> None:
        if sys.platform != "win32":
            fcntl.flock(self._file, fcntl.LOCK_UN)

    def close(self) -> None:
        self._file.close()
