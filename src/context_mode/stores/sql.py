"""The store in SQL tables. SQLite and Postgres have the same ones, and share this.

"user" is in quotes since Postgres reserves the word.
"""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from operator import index
from typing import NamedTuple

from context_mode.errors import StoreError
from context_mode.stores.base import MAX_RECORDS, Event, Handle, Listing, Note
from context_mode.stores.common import (
    NO_NOTES,
    check_seconds,
    check_start,
    decode,
    deleted_error,
    dump,
    dump_note,
    encode,
    load_all,
    load_notes,
    new_token,
)
from context_mode.stores.database import Connection, Database

# In seconds. Both databases take it as milliseconds, in a 32-bit integer.
_LONGEST_TIMEOUT = 1e6


class _ConversationRow(NamedTuple):
    number: int  # by which the other tables refer to the conversation
    length: int  # of its log


def check_timeout(timeout: object) -> float:
    return check_seconds("timeout", timeout, _LONGEST_TIMEOUT)


class SQLStore:
    """A store with every optional protocol.

    Values are decoded while the connection is lent, so that the database can report
    one that is damaged.
    """

    def __init__(self, database: Database) -> None:
        self._database = database

    def open(self, id: str, user: str | None) -> Handle:
        handle = self.find(id)
        if handle is not None:
            return handle
        # It is empty, and reaches the disk with its first append at the latest.
        with self._database.writing(owner_of(id, user), durable=False) as db:
            return _create(db, id, user)

    def find(self, id: str) -> Handle | None:
        with self._database.reading() as db:
            return _find(db, id)

    def conversations(self, user: str | None = None) -> list[Listing]:
        query = 'SELECT id, "user", updated, events FROM conversations'
        parameters = []
        if user is not None:
            query += ' WHERE "user" = ?'
            parameters.append(encode(user))
        query += " ORDER BY updated DESC, number DESC"
        with self._database.reading() as db:
            rows = db.execute(query, parameters).fetchall()
            return [_read_listing(*row) for row in rows]

    def conversations_version(self, user: str, without: str) -> str:
        with self._database.reading() as db:
            (states,) = db.execute(
                f"SELECT {self._database.states_aggregate} FROM conversations "
                'WHERE "user" = ? AND id != ?',
                (encode(user), encode(without)),
            ).fetchone()
        return hashlib.sha256(encode(states or "")).hexdigest()

    def read(self, handle: Handle, start: int) -> list[Event]:
        # Most reads find nothing new, and one query can tell that.
        with self._database.reading() as db:
            length = _require(db, handle).length
        check_start(handle, start, length)
        if start == length:
            return []
        return self._read_range(handle, start, None)

    def read_event(self, handle: Handle, position: int) -> Event:
        return self._read_range(handle, position, position + 1)[0]

    def append(
        self,
        handle: Handle,
        start: int,
        events: Sequence[Event],
        notes: Sequence[Note] = (),
        drop: Sequence[str] = (),
    ) -> bool:
        bodies = [dump(event) for event in events]
        erased = False
        with self._writing(handle) as db:
            conversation = _require(db, handle)
            if conversation.length != start:
                return False
            _add_events(db, conversation, bodies)
            if handle.user is not None:
                erased = _change_notes(db, handle.user, notes, drop)
        if erased:
            # The append stands, so it must not be reported as failed.
            self._database.scrub(must_succeed=False)
        return True

    def rewrite(
        self,
        handle: Handle,
        start: int,
        replaced: Mapping[int, Event],
        events: Sequence[Event],
        notes: Sequence[Note] = (),
        drop: Sequence[str] = (),
    ) -> bool:
        with self._writing(handle) as db:
            conversation = _require(db, handle)
            if conversation.length != start:
                return False
            number = conversation.number
            _replace_events(db, number, replaced)
            _add_events(db, conversation, [dump(event) for event in events])
            db.execute("DELETE FROM snapshots WHERE conversation = ?", (number,))
            _delete_derived_snapshots(db, number)
            if handle.user is not None:
                _change_notes(db, handle.user, notes, drop)
        self._database.scrub(must_succeed=False)
        return True

    def notes(self, user: str, known: str = "") -> tuple[str, list[Note] | None]:
        with self._database.reading() as db:
            if _notes_version(db, user) == known:
                return known, None
        with self._database.read_transaction() as db:
            return _notes_version(db, user), _notes_from(db, user, 0)

    def notes_since(self, user: str, known: str) -> tuple[str, list[Note]] | None:
        with self._database.reading() as db:
            if _notes_version(db, user) == known:
                return known, []
        with self._database.read_transaction() as db:
            version = _notes_version(db, user)
            era, _, rest = known.partition(":")
            last_text, _, _ = rest.partition(":")
            if not (last_text and version.startswith(f"{era}:")):
                return None
            return version, _notes_from(db, user, int(last_text))

    def put_notes(
        self, user: str, notes: Sequence[Note], drop: Sequence[str] = ()
    ) -> None:
        with self._database.writing(user) as db:
            erased = _change_notes(db, user, notes, drop)
        # A drop that erased nothing may be a second try, after a scrub that failed.
        if erased or drop:
            self._database.scrub()

    def add_record(self, handle: Handle, record: Event) -> None:
        with self._writing(handle, durable=False) as db:
            number = _require(db, handle).number
            (last_position,) = db.execute(
                "SELECT max(position) FROM records WHERE conversation = ?", (number,)
            ).fetchone()
            position = (last_position or 0) + 1
            db.execute(
                "INSERT INTO records VALUES (?, ?, ?)", (number, position, dump(record))
            )
            db.execute(
                "DELETE FROM records WHERE conversation = ? AND position <= ?",
                (number, position - MAX_RECORDS),
            )

    def records(self, handle: Handle) -> list[Event]:
        with self._database.read_transaction() as db:
            number = _require(db, handle).number
            bodies = _select_bodies(
                db,
                "SELECT body FROM records WHERE conversation = ? ORDER BY position",
                (number,),
            )
            return load_all(bodies)

    def snapshots(self, handle: Handle, kind: str) -> list[bytes]:
        with self._database.read_transaction() as db:
            number = _require(db, handle).number
            return _select_bodies(
                db,
                "SELECT body FROM snapshots JOIN texts ON number = text "
                "WHERE conversation = ? AND kind = ? ORDER BY start",
                (number, encode(kind)),
            )

    def put_snapshot(
        self, handle: Handle, kind: str, start: int, end: int, data: bytes
    ) -> None:
        with self._writing(handle, durable=False) as db:
            number = _require(db, handle).number
            db.execute(
                "DELETE FROM snapshots "
                "WHERE conversation = ? AND kind = ? AND start >= ? AND start < ?",
                (number, encode(kind), start, end),
            )
            (text_number,) = db.add_texts([data])
            db.execute(
                "INSERT INTO snapshots VALUES (?, ?, ?, ?)",
                (number, encode(kind), start, text_number),
            )

    def user_snapshots(self, user: str, kind: str) -> list[bytes]:
        with self._database.reading() as db:
            return _select_bodies(
                db,
                "SELECT body FROM user_snapshots JOIN texts ON number = text "
                'WHERE "user" = ? AND kind = ? ORDER BY position',
                (encode(user), encode(kind)),
            )

    def put_user_snapshot(
        self,
        user: str,
        kind: str,
        number: int,
        data: bytes,
        sources: Mapping[Handle, int],
        known: int,
    ) -> bool:
        owner = (encode(user), encode(kind))
        with self._database.writing(user, durable=False) as db:
            (count,) = db.execute(
                'SELECT count(*) FROM user_snapshots WHERE "user" = ? AND kind = ?',
                owner,
            ).fetchone()
            if count != known:
                return False
            conversations = []
            for handle, length in sources.items():
                conversation = _look_up(db, handle)
                if conversation is None or conversation.length != length:
                    return False
                conversations.append(conversation.number)

            _delete_user_snapshots(db, *owner, number)
            (text_number,) = db.add_texts([data])
            db.execute(
                "INSERT INTO user_snapshots VALUES (?, ?, ?, ?)",
                (text_number, *owner, number),
            )
            db.executemany(
                "INSERT INTO snapshot_sources VALUES (?, ?)",
                [(conversation, text_number) for conversation in conversations],
            )
        return True

    def lease(self, handle: Handle, name: str, owner: str, seconds: float) -> bool:
        # It need not be durable: a lost lease costs some work, and never a message.
        with self._writing(handle, durable=False) as db:
            number = _require(db, handle).number
            now = db.now()
            cursor = db.execute(
                "INSERT INTO leases VALUES (?, ?, ?, ?) "
                "ON CONFLICT (conversation, name) DO UPDATE "
                "SET owner = excluded.owner, expires = excluded.expires "
                "WHERE leases.owner = excluded.owner OR leases.expires <= ?",
                (number, encode(name), encode(owner), now + seconds, now),
            )
            return cursor.rowcount == 1

    def release(self, handle: Handle, name: str, owner: str) -> None:
        with self._writing(handle, durable=False) as db:
            conversation = _look_up(db, handle)
            if conversation is None:
                return
            db.execute(
                "DELETE FROM leases WHERE conversation = ? AND name = ? AND owner = ?",
                (conversation.number, encode(name), encode(owner)),
            )

    def delete(self, handle: Handle) -> None:
        with self._writing(handle) as db:
            conversation = _look_up(db, handle)
            if conversation is not None:
                _delete_conversation(db, handle, conversation.number)
        self._database.scrub()

    def delete_user(self, user: str) -> None:
        with self._database.writing(user) as db:
            for table in ("conversations", "notes", "note_versions", "user_snapshots"):
                db.execute(f'DELETE FROM {table} WHERE "user" = ?', (encode(user),))
        self._database.scrub()

    def close(self) -> None:
        self._database.close()

    def _writing(
        self, handle: Handle, *, durable: bool = True
    ) -> AbstractContextManager[Connection]:
        owner = owner_of(handle.id, handle.user)
        return self._database.writing(owner, durable=durable)

    def _read_range(self, handle: Handle, start: int, end: int | None) -> list[Event]:
        with self._database.read_transaction() as db:
            conversation = _require(db, handle)
            if end is None:
                end = conversation.length
            bodies = _select_bodies(
                db,
                "SELECT body FROM events JOIN texts ON number = text "
                "WHERE conversation = ? AND position >= ? AND position < ? "
                "ORDER BY position",
                (conversation.number, start, end),
            )
            events = load_all(bodies)
            # With one missing, the caller would try to append for ever.
            if len(events) != end - start:
                raise StoreError(
                    f"{self!r} is damaged: events of {handle.id!r} are missing. "
                    "Restore a backup, or delete that conversation."
                )
            return events


# Conversations


def owner_of(id: str, user: str | None) -> str:
    """Return whose lock a write to a conversation takes: its user's, if any."""
    if user is None:
        return id
    return user


def _find(db: Connection, id: str) -> Handle | None:
    row = db.execute(
        'SELECT generation, "user" FROM conversations WHERE id = ?', (encode(id),)
    ).fetchone()
    if row is None:
        return None
    generation, user = row
    return Handle(id, generation, _decode_optional(user))


def _create(db: Connection, id: str, user: str | None) -> Handle:
    """Create a conversation, or return the one that another writer has just created."""
    # Unlike DO NOTHING, the idle update locks that one's row against a delete.
    db.execute(
        'INSERT INTO conversations (id, generation, "user", updated, events) '
        "VALUES (?, ?, ?, ?, 0) "
        "ON CONFLICT (id) DO UPDATE SET events = conversations.events",
        (encode(id), new_token(), _encode_optional(user), db.now()),
    )
    handle = _find(db, id)
    if handle is None:
        raise ValueError(f"{id!r} is missing from the index")
    return handle


def _read_listing(
    id: bytes, user: bytes | None, updated: float, events: int
) -> Listing:
    return Listing(decode(id), _decode_optional(user), float(updated), int(events))


def _look_up(db: Connection, handle: Handle) -> _ConversationRow | None:
    """Return the row of the handle's conversation, or None if it was deleted."""
    row = db.execute(
        "SELECT number, events FROM conversations WHERE id = ? AND generation = ?",
        (encode(handle.id), handle.generation),
    ).fetchone()
    if row is None:
        return None
    # In a damaged file, they may not be integers.
    return _ConversationRow(*map(index, row))


def _require(db: Connection, handle: Handle) -> _ConversationRow:
    conversation = _look_up(db, handle)
    if conversation is None:
        raise deleted_error(handle)
    return conversation


def _add_events(
    db: Connection, conversation: _ConversationRow, bodies: list[bytes]
) -> None:
    length = conversation.length + len(bodies)
    _insert_events(db, conversation.number, range(conversation.length, length), bodies)
    db.execute(
        "UPDATE conversations SET events = ?, updated = ? WHERE number = ?",
        (length, db.now(), conversation.number),
    )


def _replace_events(
    db: Connection, conversation: int, replaced: Mapping[int, Event]
) -> None:
    # Only a delete erases the old text.
    db.executemany(
        "DELETE FROM events WHERE conversation = ? AND position = ?",
        [(conversation, position) for position in replaced],
    )
    bodies = [dump(event) for event in replaced.values()]
    _insert_events(db, conversation, list(replaced), bodies)


def _insert_events(
    db: Connection, conversation: int, positions: Sequence[int], bodies: list[bytes]
) -> None:
    placed = zip(positions, db.add_texts(bodies), strict=True)
    rows = [(conversation, position, text_number) for position, text_number in placed]
    db.executemany("INSERT INTO events VALUES (?, ?, ?)", rows)


def _delete_conversation(db: Connection, handle: Handle, number: int) -> None:
    _delete_derived_snapshots(db, number)
    # Its events, records, leases and own snapshots follow by ON DELETE CASCADE.
    db.execute("DELETE FROM conversations WHERE number = ?", (number,))
    if handle.user is not None:
        _delete_extracted_notes(db, handle.user, handle.id)


# Snapshots across conversations


def _delete_derived_snapshots(db: Connection, conversation: int) -> None:
    """Delete a user's snapshots from the first that holds this conversation."""
    firsts = db.execute(
        'SELECT "user", kind, min(position) FROM user_snapshots '
        "JOIN snapshot_sources ON snapshot = text "
        'WHERE conversation = ? GROUP BY "user", kind',
        (conversation,),
    ).fetchall()
    for user, kind, position in firsts:
        _delete_user_snapshots(db, user, kind, position)


def _delete_user_snapshots(
    db: Connection, user: bytes, kind: bytes, start: int
) -> None:
    db.execute(
        'DELETE FROM user_snapshots WHERE "user" = ? AND kind = ? AND position >= ?',
        (user, kind, start),
    )


# Notes
#
# A version starts with an era, a token that lasts until a note is erased. Once a note
# has been added in that era, ":", the number of the last one's text, ":" and another
# token follow.


def _notes_version(db: Connection, user: str) -> str:
    row = db.execute(
        'SELECT version FROM note_versions WHERE "user" = ?', (encode(user),)
    ).fetchone()
    if row is None:
        return NO_NOTES
    return str(row[0])


def _set_notes_version(db: Connection, user: str, version: str) -> None:
    db.execute(
        "INSERT INTO note_versions VALUES (?, ?) "
        'ON CONFLICT ("user") DO UPDATE SET version = excluded.version',
        (encode(user), version),
    )


def _notes_from(db: Connection, user: str, first_text: int) -> list[Note]:
    bodies = _select_bodies(
        db,
        "SELECT body FROM notes JOIN texts ON number = text "
        'WHERE "user" = ? AND text >= ? ORDER BY text',
        (encode(user), first_text),
    )
    return load_notes(bodies)


def _change_notes(
    db: Connection, user: str, notes: Sequence[Note], drop: Sequence[str]
) -> bool:
    """Drop and put a user's notes, and tell whether any text was erased."""
    erased = 0
    for key in drop:
        erased += _delete_note(db, user, key)
    last_text = None
    for note in notes:
        erased += _delete_note(db, user, note.key)
        last_text = _add_note(db, user, note)
    if not (erased or notes):
        return False

    version, _, _ = _notes_version(db, user).partition(":")
    if erased or version == NO_NOTES:
        version = new_token()
    if notes:
        version += f":{last_text}:{new_token()}"
    _set_notes_version(db, user, version)
    return erased > 0


def _add_note(db: Connection, user: str, note: Note) -> int:
    """Add a note, and return the number of its text."""
    conversation = _encode_optional(note.conversation)
    (text_number,) = db.add_texts([dump_note(note)])
    db.execute(
        "INSERT INTO notes VALUES (?, ?, ?, ?)",
        (encode(user), _hash_key(note.key), conversation, text_number),
    )
    return text_number


def _delete_note(db: Connection, user: str, key: str) -> int:
    """Delete the note with this key, and return the number of rows that went."""
    cursor = db.execute(
        'DELETE FROM notes WHERE "user" = ? AND key_hash = ?',
        (encode(user), _hash_key(key)),
    )
    return cursor.rowcount


def _delete_extracted_notes(db: Connection, user: str, id: str) -> None:
    """Delete the notes that were extracted from the conversation with this id."""
    cursor = db.execute(
        'DELETE FROM notes WHERE "user" = ? AND conversation = ?',
        (encode(user), encode(id)),
    )
    if cursor.rowcount > 0:
        _set_notes_version(db, user, new_token())


def _hash_key(key: str) -> bytes:
    """Hash a note's key, which may quote text that an index could never erase."""
    return hashlib.sha256(encode(key)).digest()


# Columns


def _select_bodies(
    db: Connection, query: str, parameters: tuple[int | bytes, ...]
) -> list[bytes]:
    rows = db.execute(query, parameters).fetchall()
    return [body for (body,) in rows]


def _encode_optional(text: str | None) -> bytes | None:
    if text is None:
        return None
    return encode(text)


def _decode_optional(data: bytes | None) -> str | None:
    if data is None:
        return None
    return decode(data)
