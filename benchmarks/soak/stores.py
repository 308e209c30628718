"""The soaks of the stores: killed writers, a full disk, and servers that crash.

Each returns a line that says what it did.
"""

import errno
import shutil
import sqlite3
import subprocess
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from random import Random

from support.postgres_server import PostgresServer, find_initdb
from support.redis_server import RedisServer

from benchmarks.soak.audit import Audit, expect, wait_until
from benchmarks.soak.writers import Aim, Crew
from context_mode.conversation.snapshots import BLOCK

_SETTINGS = {"budget": 1500, "summary_timeout": 1}
# For each phase, its latest entry and the longest delay at which a kill may come. A
# killed summary job keeps its lease for a while, so it comes first in a conversation.
_LATEST_AIMS = (
    Aim("summary", 1, 0.02),
    Aim("compaction", 4, 0.002),
    Aim("write", 20, 0.002),
)
_MAX_TURNS = 40


def kills(folder: Path, count: int, random: Random) -> str:
    store = str(folder / "chats.db")
    killed_during = Counter[str]()
    crews = []
    done = 0
    while done < count:
        number = len(crews)
        limits_turns = number % 3 != 2
        settings = dict(_SETTINGS)
        if limits_turns:
            settings["max_turns"] = 2
        audit = Audit(store, f"kills-{number}", user=f"user-{number}", **settings)
        with Crew(audit, size=2) as crew:
            crews.append(crew)
            if number % 4 == 0:
                _lengthen(crew, random)
            for latest in _LATEST_AIMS:
                if done >= count:
                    break
                if latest.phase == "compaction" and not limits_turns:
                    latest = latest._replace(phase="prompt")
                _kill_writers(crew, latest, random)
                done += len(crew.writers)
                for writer in crew.writers:
                    killed_during.update(writer.phases)
                crew.check()
        audit.disconnect()
    checked = _checked_again(crews)
    _check_file(store)
    phases = ", ".join(
        f"{phase} {killed_during[phase]}"
        for phase in ("write", "compaction", "prompt", "summary")
    )
    return f"{done} kills (under way at the time: {phases}); {checked}"


def _kill_writers(crew: Crew, latest: Aim, random: Random) -> None:
    """Start two writers, and kill each at a random moment no later than this one."""
    if random.random() < 0.5:
        crew.audit.disconnect()
    aims = []
    for _ in range(2):
        nth = random.randint(1, latest.nth)
        aims.append(Aim(latest.phase, nth, random.uniform(0, latest.delay)))
    crew.start(aims)
    wait_until(lambda: _spent(crew), "the writers to reach the moment of their kill")
    crew.kill()


def _spent(crew: Crew) -> bool:
    # A writer may never reach its aim, if the other holds the lease for summaries.
    return all(
        not writer.alive or writer.counts["write"] > _MAX_TURNS
        for writer in crew.writers
    )


def _lengthen(crew: Crew, random: Random) -> None:
    """Give a conversation one snapshot, and leave the next for its writers to make."""
    crew.fill(2 * BLOCK - random.randint(3, 20))


def _checked_again(crews: list[Crew]) -> str:
    messages = 0
    with_snapshots = 0
    for crew in crews:
        messages += crew.check()
        with_snapshots += crew.audit.check_snapshots()
        crew.audit.disconnect()
    return (
        f"{messages:,} acknowledged messages; "
        f"{with_snapshots} of {len(crews)} conversations with snapshots"
    )


def full_disk(folder: Path, count: int, random: Random, *, mount: bool) -> str:
    """Fill the disk twice a round: writers recover once, and are then killed."""
    refused = 0
    messages = 0
    with _small_disk(folder, mount) as real:
        store = str(folder / "chats.db")
        for number in range(count):
            audit = Audit(store, f"disk-{number}", user=f"user-{number}", **_SETTINGS)
            with closing(audit.warm.store), Crew(audit, size=2) as crew:
                crew.start()
                for last in (False, True):
                    crew.wait_for("acknowledged", random.randint(3, 15))
                    with _ballast(folder) if real else _size_limit(crew):
                        crew.wait_for("refused", 3)
                        if last:
                            crew.kill()
                            crew.check()  # a full disk can still be read
                refused += crew.total("refused")
                messages += crew.check()
        _check_file(store)
    how = "a real tmpfs" if real else "a limit on file size, in place of a real disk"
    return (
        f"{how}, filled {2 * count} times; {refused:,} writes refused; "
        f"{messages:,} acknowledged messages"
    )


@contextmanager
def _small_disk(folder: Path, wanted: bool) -> Iterator[bool]:
    """Mount a small tmpfs on the folder, and yield whether that worked."""
    command = ["mount", "-t", "tmpfs", "-o", "size=32m,mode=700", "tmpfs", str(folder)]
    mounted = bool(
        wanted
        and shutil.which("mount")
        and subprocess.run(command, capture_output=True).returncode == 0
    )
    try:
        yield mounted
    finally:
        if mounted:
            subprocess.run(["umount", "--lazy", str(folder)], check=True)


@contextmanager
def _ballast(folder: Path) -> Iterator[None]:
    try:
        (folder / "ballast").write_bytes(bytes(shutil.disk_usage(folder).total))
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
    yield
    (folder / "ballast").unlink()


@contextmanager
def _size_limit(crew: Crew) -> Iterator[None]:
    crew.size_limit.value = Path(f"{crew.audit.store}-wal").stat().st_size
    yield
    crew.size_limit.value = 0


def _check_file(store: str) -> None:
    with closing(sqlite3.connect(store)) as db:
        (verdict,) = db.execute("PRAGMA integrity_check").fetchone()
    expect(verdict == "ok", f"SQLite finds the file damaged: {verdict}")


def redis_crashes(folder: Path, count: int, random: Random) -> str:
    _require("redis-server", shutil.which("redis-server"))
    with RedisServer(folder, "--appendfsync", "always") as server:
        return _crashes(server, count, random)


def postgres_crashes(folder: Path, count: int, random: Random) -> str:
    _require("Postgres", find_initdb())
    with PostgresServer() as server:
        return _crashes(server, count, random)


def _require(name: str, path: str | None) -> None:
    expect(
        path is not None,
        f"{name} is not installed; install it, or leave this out with --only",
    )


def _crashes(server: RedisServer | PostgresServer, count: int, random: Random) -> str:
    refused = 0
    crews = []
    for number in range(count):
        audit = Audit(server.url, f"crash-{number}", user=f"user-{number}", **_SETTINGS)
        with Crew(audit, size=4) as crew:
            crews.append(crew)
            if number % 2 == 0:
                _lengthen(crew, random)
            crew.start()
            crew.wait_for("acknowledged", random.randint(3, 15))
            server.stop()
            crew.wait_for("refused", 1)
            server.start()
            crew.wait_for("acknowledged", 5)
            crew.kill()
            audit.disconnect()
            crew.check()
            audit.disconnect()
            refused += crew.total("refused")
    return (
        f"{count} crashes under 4 writers; {refused:,} writes refused; "
        f"{_checked_again(crews)}"
    )
