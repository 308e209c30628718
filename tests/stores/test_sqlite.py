import hashlib
import random
import re
import sqlite3
import sys
from contextlib import closing

import pytest
from support.store_workers import run_together, start_python

from context_mode.errors import SettingsError, StoreError, StoreUnavailableError
from context_mode.stores import Note, SQLiteStore, sqlite_format
from context_mode.stores.sqlite_format import MIGRATIONS, Migration

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")


def connect(path):
    return closing(sqlite3.connect(path, isolation_level=None))


def query(path, sql):
    with connect(path) as db:
        return db.execute(sql).fetchall()


def files(path):
    """Read the store's folder, except the -shm, which holds only locks and an index."""
    return {
        file.name: file.read_bytes()
        for file in path.parent.iterdir()
        if not file.name.endswith("-shm")
    }


def on_disk(path):
    return b"".join(files(path).values())


def assert_refused_untouched(path, message):
    before = files(path), path.stat().st_mode
    with pytest.raises(StoreError, match=message) as refusal:
        SQLiteStore(path)
    assert str(path) in str(refusal.value)
    assert not isinstance(refusal.value, StoreUnavailableError)
    assert (files(path), path.stat().st_mode) == before


def test_appends_wait_for_the_disk_even_after_a_record_that_did_not(path):
    store = SQLiteStore(path)
    handle = store.open("a", None)
    store.add_record(handle, {})
    store.append(handle, 0, [{}])
    with store._file.reading() as db:
        assert db.execute("PRAGMA synchronous").fetchone() == (2,)  # FULL
    assert query(path, "PRAGMA journal_mode") == [("wal",)]
    assert query(path, "PRAGMA user_version") == [(3,)]


def test_chinese_is_stored_as_utf8(path):
    store = SQLiteStore(path)
    store.append(store.open("a", None), 0, [{"content": "订单号"}])
    assert "订单号".encode() in on_disk(path)


@posix
@pytest.mark.parametrize("made_empty", [False, True])
def test_files_are_private(path, made_empty):
    if made_empty:
        path.touch(0o666)
    store = SQLiteStore(path)
    store.open("a", None)
    modes = {file.name: file.stat().st_mode & 0o777 for file in path.parent.iterdir()}
    assert modes == {"store.db": 0o600, "store.db-wal": 0o600, "store.db-shm": 0o600}


def test_migrations_run_once_and_in_order(path, monkeypatch):
    store = SQLiteStore(path)
    store.append(store.open("a", None), 0, [{"n": 1}])
    store.close()
    later = [
        Migration("add", ("CREATE TABLE t (x)",)),
        Migration("fill", ("INSERT INTO t VALUES (7)",)),
    ]
    monkeypatch.setattr(sqlite_format, "MIGRATIONS", [*MIGRATIONS, *later])
    for _ in range(2):
        store = SQLiteStore(path)
        assert store.read(store.find("a"), 0) == [{"n": 1}]
    assert query(path, "SELECT * FROM migrations") == [
        (1, "create the tables"),
        (2, "keep snapshots"),
        (3, "keep snapshots across conversations"),
        (4, "add"),
        (5, "fill"),
    ]
    assert query(path, "SELECT x, user_version FROM t, pragma_user_version") == [(7, 5)]


def test_a_failed_migration_leaves_the_old_format(path, monkeypatch):
    SQLiteStore(path).close()
    later = [
        Migration("add", ("CREATE TABLE t (x)",)),
        Migration("break", ("INSERT INTO nowhere VALUES (7)",)),
    ]
    monkeypatch.setattr(sqlite_format, "MIGRATIONS", [*MIGRATIONS, *later])
    assert_refused_untouched(path, "nowhere")


def test_a_newer_format_is_refused(path):
    SQLiteStore(path).close()
    query(path, "PRAGMA user_version = 99")
    assert_refused_untouched(path, "has format 99.*up to format 3.*Upgrade")


@pytest.mark.parametrize("journal", ["delete", "wal"])
@pytest.mark.parametrize("ending", ["db.close()", "os._exit(0)"])
def test_another_programs_database_is_refused(path, journal, ending):
    code = f"""
import os, sqlite3
db = sqlite3.connect(args[0])
db.execute("PRAGMA journal_mode = {journal}")
db.executescript("CREATE TABLE conversations (x); PRAGMA user_version = 1")
{ending}
"""
    run_together(code, [[path]])
    assert_refused_untouched(path, "another program's database")


@pytest.mark.parametrize("content", [b"\n", b"[]", b"dear diary " * 1000], ids=len)
def test_a_file_that_is_no_database_is_refused(path, content):
    path.write_bytes(content)
    assert_refused_untouched(path, "not a database")


def test_a_damaged_file_is_named(path):
    SQLiteStore(path).close()
    path.write_bytes(path.read_bytes()[:5000])
    assert_refused_untouched(path, "damaged")


def test_paths_that_cant_hold_a_store(tmp_path):
    with pytest.raises(StoreError, match="not a database"):
        SQLiteStore(tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(StoreError, match="Check the path"):
        SQLiteStore(tmp_path / "file" / "store.db")
    with pytest.raises(SettingsError, match="timeout"):
        SQLiteStore(tmp_path / "store.db", timeout=-1)


def test_many_processes_create_the_same_files_at_once(tmp_path):
    code = """
for n in range(15):
    store = SQLiteStore(f"{args[0]}/new/{n}.db")
    print(store.open("a", None).generation)
"""
    assert len(set(run_together(code, [[tmp_path]] * 6))) == 1


@pytest.mark.parametrize(
    "erase",
    [
        lambda store, handle: store.delete(handle),
        lambda store, handle: store.delete_user("u"),
        lambda store, handle: store.put_notes("u", [], ["a SECRET key"]),
        lambda store, handle: store.append(handle, 0, [{}], drop=["a SECRET key"]),
    ],
)
def test_an_erased_note_leaves_no_text(path, erase):
    store = SQLiteStore(path)
    other = SQLiteStore(path)
    other.append(other.open("b", "v"), 0, [{"content": "kept " * 50_000}])
    handle = store.open("a", "u")
    store.put_notes("u", [Note("a SECRET key", {"text": "SECRET " * 2000}, "a")])
    assert b"SECRET" in on_disk(path)
    erase(store, handle)
    assert b"SECRET" not in on_disk(path)


def test_interleaved_conversations_leave_no_text_and_give_their_space_back(path):
    """Plain deletes fail this, even with secure_delete.

    SQLite leaves copies of the rows that it moved between pages.
    """
    store = SQLiteStore(path)
    other = SQLiteStore(path)
    chance = random.Random(1)
    handles = [store.open(str(n), str(n)) for n in range(40)]
    for turn in range(15):
        for handle in handles:
            events = [
                {"content": f"<{handle.id}>" * chance.choice([3, 20, 60, 150, 1500])}
                for _ in range(2)
            ]
            note = Note(f"<{handle.id}> {turn}", {}, handle.id)
            assert store.append(handle, 2 * turn, events, [note])
    chance.shuffle(handles)
    while handles:
        handle = handles.pop()
        if len(handles) % 2:
            store.delete(handle)
        else:
            store.delete_user(handle.user)
        kept_ids = {kept.id.encode() for kept in handles}
        data = on_disk(path)
        assert set(re.findall(rb"<(\d+)><\1>", data)) == kept_ids  # in events
        assert set(re.findall(rb"<(\d+)> \d", data)) == kept_ids  # in notes
        assert all(len(other.read(kept, 0)) == 30 for kept in handles[:2])
    assert len(on_disk(path)) < 200_000


def test_a_reader_that_blocks_the_purge_is_reported_and_the_purge_is_finished_later(
    path, caplog
):
    store = SQLiteStore(path, timeout=0.05)
    handle = store.open("a", "u")
    kept = store.open("b", "u")
    store.append(handle, 0, [{"content": "SECRET"}], [Note("k", {"text": "SECRET"})])
    with connect(path) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM texts").fetchall()
        with pytest.raises(StoreUnavailableError, match="still on disk"):
            store.delete(handle)
        assert store.append(kept, 0, [{}], drop=["k"])
        assert "still on disk" in caplog.text
        reader.execute("COMMIT")
        assert store.append(kept, 1, [{}])
        assert b"SECRET" not in on_disk(path)


def test_a_busy_file_is_unavailable_for_a_while(path):
    store = SQLiteStore(path, timeout=0.05)
    handle = store.open("a", None)
    with connect(path) as rival:
        rival.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreUnavailableError, match=r"locked.*0\.05 seconds"):
            store.append(handle, 0, [{}])
        assert SQLiteStore(path).read(store.open("a", None), 0) == []
    assert store.append(handle, 0, [{}])


@posix
def test_a_full_disk_loses_nothing_and_the_store_recovers(path):
    code = """
import itertools, resource
from context_mode.errors import StoreUnavailableError
store = SQLiteStore(args[0])
handle = store.open("a", "u")
limits = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, limits[1]))
try:
    for n in itertools.count():
        event = {"n": n, "content": "x" * 9000}
        store.append(handle, n, [event], [Note(str(n), {})])
except StoreUnavailableError as error:
    assert "disk space" in str(error)
assert len(store.read(handle, 0)) == len(store.notes("u")[1]) == n > 0
resource.setrlimit(resource.RLIMIT_FSIZE, limits)
assert store.append(handle, n, [{"n": n}])
print(n + 1)
"""
    (count,) = run_together(code, [[path]])
    store = SQLiteStore(path)
    log = store.read(store.find("a"), 0)
    assert [event["n"] for event in log] == list(range(int(count)))


def test_a_kill_during_writes_loses_nothing_acknowledged(path):
    code = """
store = SQLiteStore(args[0])
handle = store.open("a", "u")
n = len(store.read(handle, 0))
while True:
    events = [{"n": n, "content": "x" * 5000}, {"n": n + 1}]
    assert store.append(handle, n, events, [Note(str(n), {})])
    n += 2
    print(n, flush=True)
"""
    for appends in (1, 30, 150):
        with start_python(code, path) as writer:
            lines = [writer.stdout.readline() for _ in range(appends)]
            writer.kill()
            acknowledged = int("".join([*lines, writer.stdout.read()]).split()[-1])
        store = SQLiteStore(path)
        log = store.read(store.find("a"), 0)
        assert len(log) in (acknowledged, acknowledged + 2)
        assert [event["n"] for event in log] == list(range(len(log)))
        assert len(store.notes("u")[1]) == len(log) / 2
        store.close()
    assert query(path, "PRAGMA integrity_check") == [("ok",)]


@posix
def test_no_write_or_checkpoint_runs_beside_another_stores(path):
    """SQLite's own locks let the two overlap, which can damage the file."""
    store = SQLiteStore(path, timeout=0.05)
    handle = store.open("a", None)
    other = SQLiteStore(path)._file
    with other.reading() as db, other._wal_locked(db, wait=0):
        with pytest.raises(StoreUnavailableError, match="locked"):
            store.append(handle, 0, [{}])
        with pytest.raises(StoreUnavailableError, match="still on disk"):
            store._file.scrub()
        assert store.read(handle, 0) == []
    assert store.append(handle, 0, [{}])


def test_a_scrub_leaves_no_stray_copy_of_a_dropped_key(path):
    store = SQLiteStore(path)
    # With these keys, in this order, SQLite leaves one behind as it moves rows.
    keys = [f"1 {number}" for number in range(3000)]
    for start in range(0, len(keys), 10):
        notes = [Note(key, {}) for key in keys[start : start + 10]]
        store.put_notes(f"u{start % 7}", notes)
    for user in range(7):
        store.put_notes(f"u{user}", [], drop=keys[::4])
    store.scrub()
    data = on_disk(path)
    gone = [key for key in keys if hashlib.sha256(key.encode()).digest() not in data]
    assert gone == keys[::4]

    store.put_notes("u0", [Note("later", {"text": "SECRET"})])
    store.put_notes("u0", [], drop=["later"])
    assert b"SECRET" not in on_disk(path)
