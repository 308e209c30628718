"""The tables of a store in Postgres, and how they are created and brought up to date.

They mirror those of a SQLite file, so that the same queries serve both.
"""

from typing import Any

from psycopg import Connection
from psycopg.sql import SQL, Identifier

from context_mode.errors import StoreError
from context_mode.stores.postgres_files import KEEP_NO_SAMPLES

_VERSION_TABLE = "context_mode_format"

# Ids, users, names and values are bytea, since text can hold no NUL or lone surrogate.
_CREATE_TABLES = f"""
CREATE TABLE {_VERSION_TABLE} (version integer NOT NULL);
INSERT INTO {_VERSION_TABLE} VALUES (0);

CREATE TABLE texts (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    body bytea NOT NULL
);
CREATE TABLE conversations (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id bytea NOT NULL UNIQUE,
    generation text NOT NULL,
    "user" bytea,
    updated double precision NOT NULL,
    events bigint NOT NULL
);
CREATE INDEX conversations_by_user ON conversations ("user");
CREATE TABLE events (
    conversation bigint REFERENCES conversations ON DELETE CASCADE,
    position bigint,
    text bigint NOT NULL,
    PRIMARY KEY (conversation, position)
);
CREATE TABLE records (
    conversation bigint REFERENCES conversations ON DELETE CASCADE,
    position bigint,
    body bytea NOT NULL,
    PRIMARY KEY (conversation, position)
);
CREATE TABLE leases (
    conversation bigint REFERENCES conversations ON DELETE CASCADE,
    name bytea,
    owner bytea NOT NULL,
    expires double precision NOT NULL,
    PRIMARY KEY (conversation, name)
);
CREATE TABLE notes (
    "user" bytea,
    key_hash bytea,
    conversation bytea,
    text bigint NOT NULL,
    PRIMARY KEY ("user", key_hash)
);
CREATE INDEX notes_in_order ON notes ("user", text);
CREATE TABLE note_versions (
    "user" bytea PRIMARY KEY,
    version text NOT NULL
);
CREATE TABLE snapshots (
    conversation bigint REFERENCES conversations ON DELETE CASCADE,
    kind bytea,
    start bigint,
    text bigint NOT NULL,
    PRIMARY KEY (conversation, kind, start)
);
CREATE TABLE user_snapshots (
    text bigint PRIMARY KEY,
    "user" bytea NOT NULL,
    kind bytea NOT NULL,
    position bigint NOT NULL,
    UNIQUE ("user", kind, position)
);
CREATE TABLE snapshot_sources (
    conversation bigint REFERENCES conversations ON DELETE CASCADE,
    snapshot bigint REFERENCES user_snapshots ON DELETE CASCADE,
    PRIMARY KEY (conversation, snapshot)
);
CREATE INDEX sources_by_snapshot ON snapshot_sources (snapshot);

CREATE FUNCTION erase_text() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    DELETE FROM texts WHERE number = old.text;
    RETURN NULL;
END $$;
""" + "".join(
    f"CREATE TRIGGER erase AFTER DELETE ON {table} "
    "FOR EACH ROW EXECUTE FUNCTION erase_text();"
    for table in ("events", "notes", "snapshots", "user_snapshots")
)

# A schema's format version is the number of these that it has had. Add to the end, and
# never change what a released one does.
MIGRATIONS = [_CREATE_TABLES]


def migrate(db: Connection[Any], schema: str, place: str) -> None:
    """Run the migrations that a schema lacks, in a transaction that has its lock."""
    version = _read_version(db, schema)
    if version > len(MIGRATIONS):
        raise StoreError(
            f"the schema {schema} of {place} has format {version}, but this "
            f"context-mode reads up to format {len(MIGRATIONS)}, so it was left as it "
            "is. Upgrade context-mode."
        )
    if version == len(MIGRATIONS):
        return
    # IF NOT EXISTS would need the right to create one, even if it does exist.
    found = db.execute("SELECT FROM pg_namespace WHERE nspname = %s", [schema])
    if found.rowcount == 0:
        db.execute(SQL("CREATE SCHEMA {}").format(Identifier(schema)))
    for statements in MIGRATIONS[version:]:
        db.execute(statements)
    db.execute(KEEP_NO_SAMPLES)
    db.execute(f"UPDATE {_VERSION_TABLE} SET version = %s", [len(MIGRATIONS)])


def _read_version(db: Connection[Any], schema: str) -> int:
    found = db.execute(
        "SELECT FROM pg_tables WHERE schemaname = %s AND tablename = %s",
        [schema, _VERSION_TABLE],
    )
    if found.rowcount == 0:
        return 0
    [(version,)] = db.execute(f"SELECT version FROM {_VERSION_TABLE}").fetchall()
    return int(version)
