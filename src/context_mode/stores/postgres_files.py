"""Removes erased text from the files of a Postgres server, as far as a role may."""

import logging
import time
from typing import Any

from psycopg import Connection

from context_mode.errors import StoreError

logger = logging.getLogger("context_mode.stores")

_POLL_SECONDS = 0.02

# Otherwise ANALYZE would keep samples of what people said in the server's catalogue.
KEEP_NO_SAMPLES = "ALTER TABLE texts ALTER body SET STATISTICS 0"
# A change of type, even to the same one, drops the samples that were taken already.
_DROP_SAMPLES = f"{KEEP_NO_SAMPLES}, ALTER body TYPE bytea"
# The keys of `notes` are hashes of their texts.
_REWRITE_TABLES = "VACUUM FULL texts, notes"

_HAS_OLDER_READERS = """
SELECT pg_snapshot_xmin(pg_current_snapshot()) <= %(since)s::xid8 OR EXISTS (
    SELECT FROM (
        SELECT backend_xmin AS oldest FROM pg_stat_activity
        WHERE coalesce(datname, current_database()) = current_database()
        UNION ALL SELECT slots.xmin FROM pg_replication_slots AS slots
    ) AS readers WHERE age(oldest) >= age(%(since)s::xid8::xid)
)"""
_CAN_REMOVE_WAL = """
SELECT current_setting('wal_recycle') = 'off' AND current_setting('is_superuser') = 'on'
"""


def rewrite_tables(db: Connection[Any], timeout: float) -> None:
    """Write the tables anew, without their deleted rows.

    Other calls wait meanwhile, so this gives up well before their `timeout` is over.
    """
    _wait_for_older_readers(db, timeout)
    db.execute(f"SET statement_timeout = {max(1, round(timeout * 1000 / 2))}")
    try:
        db.execute(_DROP_SAMPLES)
        db.execute(_REWRITE_TABLES)
    finally:
        db.execute("RESET statement_timeout")


def remove_wal(db: Connection[Any], place: str) -> None:
    """Have the server remove its write-ahead log so far, or say that it stays."""
    [(can_remove,)] = db.execute(_CAN_REMOVE_WAL).fetchall()
    if not can_remove:
        logger.warning(
            "the redacted text stays in the write-ahead log of %s until the server "
            "overwrites that. To remove it at once, set wal_recycle = off there, and "
            "connect as a superuser.",
            place,
        )
        return
    db.execute("SELECT pg_switch_wal()")
    db.execute("CHECKPOINT")


def _wait_for_older_readers(db: Connection[Any], timeout: float) -> None:
    """VACUUM would copy the deleted rows that any of them can still see."""
    [(since,)] = db.execute("SELECT pg_current_xact_id()::text").fetchall()
    deadline = time.monotonic() + timeout
    while db.execute(_HAS_OLDER_READERS, {"since": since}).fetchall() == [(True,)]:
        if time.monotonic() > deadline:
            raise StoreError(
                f"an older transaction, or a replica, held on to it for over "
                f"{timeout:g} seconds."
            )
        time.sleep(_POLL_SECONDS)
