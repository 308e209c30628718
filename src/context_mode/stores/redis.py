"""A store in Redis, which many servers may share. The work is done in redis.lua."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

from context_mode.errors import SettingsError, StoreUnavailableError
from context_mode.stores.base import MAX_RECORDS, Event, Handle, Listing, Note
from context_mode.stores.common import (
    NO_NOTES,
    check_seconds,
    check_start,
    check_switch,
    decode,
    deleted_error,
    dump,
    dump_note,
    encode,
    load_all,
    load_notes,
    new_token,
)
from context_mode.stores.redis_files import check_is_durable, rewrite_files
from context_mode.stores.redis_link import Argument, RedisLink

DEFAULT_PREFIX = "context-mode:"

# Lua's numbers are doubles, and must hold a deadline in microseconds exactly.
_LONGEST_RETENTION = timedelta(days=36_500).total_seconds()


class RedisStore:
    """A store in Redis 7 or later, under keys that start with `prefix`.

    With `retention` (seconds, or a timedelta), a conversation expires that long after
    its last append, and a user's notes that long after the user's last write. The URL's
    query may give each setting; an argument wins.

    A Redis that may lose data is refused, unless `allow_volatile` is set. A redaction
    waits until Redis has rewritten its files. With `scrub=True` every call that erases
    text does, and with `scrub=False` none.
    """

    def __init__(
        self,
        url: str,
        *,
        prefix: str | None = None,
        retention: float | timedelta | None = None,
        allow_volatile: bool | None = None,
        scrub: bool | None = None,
    ) -> None:
        self._link = RedisLink(url)
        in_query = self._link.own_options

        if prefix is None:
            prefix = in_query.get("prefix") or DEFAULT_PREFIX
        if not isinstance(prefix, str):
            raise SettingsError(f"prefix must be a string, not {prefix!r}")
        self.prefix = prefix

        if retention is None:
            self.retention = _retention_seconds(in_query.get("retention"))
        else:
            self.retention = _retention_seconds(retention)

        self._allows_volatile = _switch("allow_volatile", allow_volatile, in_query)
        self._scrubs = _switch("scrub", scrub, in_query)
        self._is_checked = False

    def __repr__(self) -> str:
        return (
            f"RedisStore({self._link.place!r}, "
            f"prefix={self.prefix!r}, retention={self.retention!r})"
        )

    def open(self, id: str, user: str | None) -> Handle:
        answer = self._call("open", encode(id), new_token(), _encode_optional(user))
        return _read_handle(id, answer)

    def find(self, id: str) -> Handle | None:
        answer = self._call("find", encode(id))
        if not answer:
            return None
        return _read_handle(id, answer)

    def conversations(self, user: str | None = None) -> list[Listing]:
        rows = self._call("conversations", _encode_optional(user))
        return [_read_listing(row) for row in rows]

    def conversations_version(self, user: str, without: str) -> str:
        owner = _encode_optional(user)
        return decode(self._call("conversations_version", owner, encode(without)))

    def read(self, handle: Handle, start: int) -> list[Event]:
        length, bodies = self._call_on(handle, "read", start)
        check_start(handle, start, length)
        return load_all([bodies])

    def read_event(self, handle: Handle, position: int) -> Event:
        event: Event = load_all([self._call_on(handle, "read_event", position)])[0]
        return event

    def append(
        self,
        handle: Handle,
        start: int,
        events: Sequence[Event],
        notes: Sequence[Note] = (),
        drop: Sequence[str] = (),
    ) -> bool:
        additions = _additions(events, notes, drop)
        return bool(self._call_on(handle, "append", start, *additions))

    def rewrite(
        self,
        handle: Handle,
        start: int,
        replaced: Mapping[int, Event],
        events: Sequence[Event],
        notes: Sequence[Note] = (),
        drop: Sequence[str] = (),
    ) -> bool:
        replacements: list[Argument] = [len(replaced)]
        for position, event in replaced.items():
            replacements += [position, dump(event)]
        additions = _additions(events, notes, drop)
        if not self._call_on(handle, "rewrite", start, *replacements, *additions):
            return False
        self._scrub_if_asked()
        return True

    def notes(self, user: str, known: str = "") -> tuple[str, list[Note] | None]:
        answer = self._call("notes", _encode_optional(user), encode(known), NO_NOTES)
        encoded_version, bodies = answer
        version = decode(encoded_version)
        if version == known:
            return version, None
        return version, load_notes([bodies])

    def notes_since(self, user: str, known: str) -> tuple[str, list[Note]] | None:
        owner = _encode_optional(user)
        answer = self._call("notes_since", owner, encode(known), NO_NOTES)
        if answer is None:
            return None
        version, bodies = answer
        return decode(version), load_notes([bodies])

    def put_notes(
        self, user: str, notes: Sequence[Note], drop: Sequence[str] = ()
    ) -> None:
        self._call("put_notes", _encode_optional(user), *_note_changes(notes, drop))
        if drop:
            self._scrub_if_asked()

    def add_record(self, handle: Handle, record: Event) -> None:
        self._call_on(handle, "add_record", dump(record), MAX_RECORDS)

    def records(self, handle: Handle) -> list[Event]:
        bodies = self._call_on(handle, "records")
        return load_all([bodies])

    def snapshots(self, handle: Handle, kind: str) -> list[bytes]:
        return list(self._call_on(handle, "snapshots", encode(kind)))

    def put_snapshot(
        self, handle: Handle, kind: str, start: int, end: int, data: bytes
    ) -> None:
        self._call_on(handle, "put_snapshot", encode(kind), start, end, data)

    def user_snapshots(self, user: str, kind: str) -> list[bytes]:
        return list(self._call("user_snapshots", _encode_optional(user), encode(kind)))

    def put_user_snapshot(
        self,
        user: str,
        kind: str,
        number: int,
        data: bytes,
        sources: Mapping[Handle, int],
        known: int,
    ) -> bool:
        arguments: list[Argument] = [_encode_optional(user), encode(kind)]
        arguments += [number, data, known, len(sources)]
        for handle, length in sources.items():
            arguments += [encode(handle.id), handle.generation, length]
        return bool(self._call("put_user_snapshot", *arguments))

    def lease(self, handle: Handle, name: str, owner: str, seconds: float) -> bool:
        taken = self._call_on(handle, "lease", encode(name), encode(owner), seconds)
        return bool(taken)

    def release(self, handle: Handle, name: str, owner: str) -> None:
        id = encode(handle.id)
        self._call("release", id, handle.generation, encode(name), encode(owner))

    def delete(self, handle: Handle) -> None:
        notes_version = new_token()
        self._call("delete", encode(handle.id), handle.generation, notes_version)
        self._scrub_if_asked()

    def delete_user(self, user: str) -> None:
        self._call("delete_user", _encode_optional(user))
        self._scrub_if_asked()

    def scrub(self) -> None:
        if self._scrubs is not False:
            rewrite_files(self._link)

    def close(self) -> None:
        self._link.close()

    def _call(self, name: str, *arguments: Argument) -> Any:
        """Run one of the script's `calls`, and return its answer."""
        retention = self.retention or ""
        try:
            if not (self._is_checked or self._allows_volatile):
                check_is_durable(self._link, keys_expire=bool(retention))
                self._is_checked = True
            return self._link.run(name, encode(self.prefix), retention, *arguments)
        except StoreUnavailableError:
            self._is_checked = False  # it may come back with other settings
            raise

    def _call_on(self, handle: Handle, name: str, *arguments: Argument) -> Any:
        """Run a call on a conversation that must still exist."""
        answer = self._call(name, encode(handle.id), handle.generation, *arguments)
        if answer is None:
            raise deleted_error(handle)
        return answer

    def _scrub_if_asked(self) -> None:
        if self._scrubs:
            rewrite_files(self._link)


def _switch(name: str, argument: object, in_query: Mapping[str, str]) -> bool | None:
    """Return a setting, or None if neither an argument nor the URL gives it."""
    value = in_query.get(name) if argument is None else argument
    if value is None:
        return None
    return check_switch(name, value)


def _retention_seconds(retention: float | timedelta | str | None) -> float | None:
    if retention is None:
        return None
    if isinstance(retention, timedelta):
        retention = retention.total_seconds()
    elif isinstance(retention, str):
        with suppress(ValueError):  # the check below names it
            retention = float(retention)
    return check_seconds("retention", retention, _LONGEST_RETENTION)


def _encode_optional(text: str | None) -> bytes:
    """Encode a text so that it differs from None, though Redis has only strings."""
    if text is None:
        return b""
    return b"=" + encode(text)


def _decode_optional(data: bytes) -> str | None:
    if not data:
        return None
    return decode(data.removeprefix(b"="))


def _read_handle(id: str, answer: list[bytes]) -> Handle:
    generation, user = answer
    return Handle(id, decode(generation), _decode_optional(user))


def _read_listing(row: list[Any]) -> Listing:
    id, user, microseconds, events = row
    updated = float(microseconds) / 1e6
    return Listing(decode(id), _decode_optional(user), updated, events)


def _additions(
    events: Sequence[Event], notes: Sequence[Note], drop: Sequence[str]
) -> list[Argument]:
    """List the arguments that the script's `add` takes."""
    return [len(events), *map(dump, events), *_note_changes(notes, drop)]


def _note_changes(notes: Sequence[Note], drop: Sequence[str]) -> list[Argument]:
    """List the arguments that the script's `change_notes` takes."""
    arguments: list[Argument] = [new_token()]

    arguments.append(len(drop))
    for key in drop:
        arguments.append(encode(key))

    arguments.append(len(notes))
    for note in notes:
        arguments.append(encode(note.key))
        arguments.append(_encode_optional(note.conversation))
        arguments.append(dump_note(note))
    return arguments
