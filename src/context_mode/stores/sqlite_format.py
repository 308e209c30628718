"""The tables of a store's file, and how a file is recognised and brought up to date."""

import sqlite3
from dataclasses import dataclass
from pathlib import Path

from context_mode.errors import StoreError

APPLICATION_ID = int.from_bytes(b"CtxM")


@dataclass(frozen=True, slots=True)
class Migration:
    """The statements that take a file from one format version to the next."""

    name: str
    statements: tuple[str, ...]


def _erasing_trigger(table: str) -> str:
    """Write a trigger that overwrites a row's text with zeros when it is deleted."""
    return f"""CREATE TRIGGER erase_{table} AFTER DELETE ON {table} BEGIN
        UPDATE erased SET bytes = bytes + (
            SELECT length(body) FROM texts WHERE number = old.text
        );
        UPDATE texts SET body = zeroblob(length(body)) WHERE number = old.text;
    END"""


# Ids, users, names and values are BLOBs, since TEXT can't hold a lone surrogate.
#
# What people said is only ever in `texts`, whose rows are added at the end and erased
# where they lie. Deleting rows makes SQLite move their neighbours between pages, which
# leaves stray copies that even secure_delete does not clear.
_CREATE_TABLES = (
    "CREATE TABLE migrations (version INTEGER PRIMARY KEY, name TEXT NOT NULL)",
    "CREATE TABLE texts (number INTEGER PRIMARY KEY, body BLOB NOT NULL)",
    "CREATE TABLE erased (bytes INTEGER NOT NULL)",
    "INSERT INTO erased VALUES (0)",
    """CREATE TABLE conversations (
        number INTEGER PRIMARY KEY,
        id BLOB NOT NULL UNIQUE,
        generation TEXT NOT NULL,
        user BLOB,
        updated REAL NOT NULL,
        events INTEGER NOT NULL
    )""",
    "CREATE INDEX conversations_by_user ON conversations (user)",
    """CREATE TABLE events (
        conversation INTEGER REFERENCES conversations ON DELETE CASCADE,
        position INTEGER,
        text INTEGER NOT NULL,
        PRIMARY KEY (conversation, position)
    ) WITHOUT ROWID""",
    """CREATE TABLE records (
        conversation INTEGER REFERENCES conversations ON DELETE CASCADE,
        position INTEGER,
        body BLOB NOT NULL,
        PRIMARY KEY (conversation, position)
    ) WITHOUT ROWID""",
    """CREATE TABLE leases (
        conversation INTEGER REFERENCES conversations ON DELETE CASCADE,
        name BLOB,
        owner BLOB NOT NULL,
        expires REAL NOT NULL,
        PRIMARY KEY (conversation, name)
    ) WITHOUT ROWID""",
    """CREATE TABLE notes (
        user BLOB,
        key_hash BLOB,
        conversation BLOB,
        text INTEGER NOT NULL,
        PRIMARY KEY (user, key_hash)
    ) WITHOUT ROWID""",
    """CREATE TABLE note_versions (
        user BLOB PRIMARY KEY,
        version TEXT NOT NULL
    ) WITHOUT ROWID""",
    _erasing_trigger("events"),
    _erasing_trigger("notes"),
)

_KEEP_SNAPSHOTS = (
    """CREATE TABLE snapshots (
        conversation INTEGER REFERENCES conversations ON DELETE CASCADE,
        kind BLOB,
        start INTEGER,
        text INTEGER NOT NULL,
        PRIMARY KEY (conversation, kind, start)
    ) WITHOUT ROWID""",
    _erasing_trigger("snapshots"),
)

_KEEP_USER_SNAPSHOTS = (
    """CREATE TABLE user_snapshots (
        text INTEGER PRIMARY KEY,
        user BLOB NOT NULL,
        kind BLOB NOT NULL,
        position INTEGER NOT NULL,
        UNIQUE (user, kind, position)
    )""",
    """CREATE TABLE snapshot_sources (
        conversation INTEGER REFERENCES conversations ON DELETE CASCADE,
        snapshot INTEGER REFERENCES user_snapshots ON DELETE CASCADE,
        PRIMARY KEY (conversation, snapshot)
    ) WITHOUT ROWID""",
    "CREATE INDEX sources_by_snapshot ON snapshot_sources (snapshot)",
    _erasing_trigger("user_snapshots"),
)

# A file's format version is the number of these that it has had. Add to the end, and
# never change what a released one does.
MIGRATIONS = [
    Migration("create the tables", _CREATE_TABLES),
    Migration("keep snapshots", _KEEP_SNAPSHOTS),
    Migration("keep snapshots across conversations", _KEEP_USER_SNAPSHOTS),
]


def rebuild_notes(db: sqlite3.Connection) -> None:
    """Clear out stray copies of deleted keys, against which a guess could be tested."""
    rows = db.execute("SELECT * FROM notes").fetchall()
    db.execute("DROP TRIGGER erase_notes")
    db.execute("DELETE FROM notes")  # which now zeroes the table's pages whole
    db.executemany("INSERT INTO notes VALUES (?, ?, ?, ?)", rows)
    db.execute(_erasing_trigger("notes"))


def read_version(db: sqlite3.Connection, path: Path) -> int:
    """Return the file's format version, which is 0 if the file is empty.

    A file that we must not write to is refused.
    """
    # One query, so that another process can't create the tables between the three.
    row = db.execute(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) "
        "FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    application_id, version, table_count = row

    is_empty = application_id == 0 and version == 0 and table_count == 0
    if application_id != APPLICATION_ID and not is_empty:
        raise StoreError(
            f"{path} is another program's database, so it was left as it is. "
            "Choose another path."
        )
    if version > len(MIGRATIONS):
        raise StoreError(
            f"{path} has format {version}, but this context-mode reads up to format "
            f"{len(MIGRATIONS)}, so it was left as it is. Upgrade context-mode."
        )
    return int(version)


def is_current(db: sqlite3.Connection, path: Path) -> bool:
    return read_version(db, path) == len(MIGRATIONS)


def migrate(db: sqlite3.Connection, path: Path) -> None:
    """Run the migrations that the file lacks, in order: all of them or none."""
    with db:
        db.execute("BEGIN IMMEDIATE")
        # Another process may have got the lock first, and run some.
        version = read_version(db, path)
        for migration in MIGRATIONS[version:]:
            for statement in migration.statements:
                db.execute(statement)
            version += 1
            row = (version, migration.name)
            db.execute("INSERT INTO migrations VALUES (?, ?)", row)
        db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {version}")
