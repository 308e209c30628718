"""What the stores share: encoding as bytes, random tokens, and their errors."""

import json
import os
from collections.abc import Iterable
from typing import Any

from context_mode.errors import ConversationDeletedError, InputError, SettingsError
from context_mode.stores.base import Handle, Note

# The version of the notes of a user who has none on record. It is not "", which a
# caller passes when it knows no version.
NO_NOTES = "none"

POSTGRES_SCHEMES = ("postgresql://", "postgres://")
REDIS_SCHEMES = ("redis://", "rediss://", "unix://")

_TOKEN_BYTES = 12
_SWITCH_WORDS = {"true": True, "1": True, "false": False, "0": False}
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


def new_token() -> str:
    """Make a conversation's generation, or a version of a user's notes.

    It is random because a counter would repeat itself after a delete.
    """
    return os.urandom(_TOKEN_BYTES).hex()


def encode(text: str) -> bytes:
    """Encode any string as UTF-8, even one with lone surrogates."""
    return text.encode("utf-8", "surrogatepass")


def decode(data: bytes) -> str:
    return str(data, "utf-8", "surrogatepass")


def dump(value: object) -> bytes:
    """Encode a value as compact JSON."""
    try:
        return encode(_ENCODER.encode(value))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(
            f"a store keeps only JSON values, and this is not one: {error}"
        ) from error


def load_all(values: Iterable[bytes]) -> list[Any]:
    """Parse many JSON values as one array, which is much quicker than one by one."""
    array = b"[" + b",".join(values) + b"]"
    loaded: list[Any] = json.loads(decode(array))
    return loaded


def dump_note(note: Note) -> bytes:
    return dump([note.key, note.value, note.conversation])


def load_notes(values: Iterable[bytes]) -> list[Note]:
    return [Note(*fields) for fields in load_all(values)]


def without_password(message: str, password: str | None) -> str:
    """Make a client library's message fit to be quoted in a sentence of ours."""
    message = message.rstrip(".")
    if not password:
        return message
    return message.replace(password, "***")


def deleted_error(handle: Handle) -> ConversationDeletedError:
    return ConversationDeletedError(
        f"the conversation {handle.id!r} was deleted. "
        "Open its id again to start a new one."
    )


def check_start(handle: Handle, start: int, length: int) -> None:
    """Refuse to read from beyond the end of a log.

    A log never shrinks. A caller who knows more of it than the store does would try to
    append for ever.
    """
    if start > length:
        raise ConversationDeletedError(
            f"the conversation {handle.id!r} had {start} events, "
            f"but now has {length}: the store was put back to an older copy. "
            "Open the conversation again."
        )


def check_switch(name: str, value: object) -> bool:
    """Return a setting that is on or off. A URL's query gives it as a word."""
    if isinstance(value, str):
        value = _SWITCH_WORDS.get(value.lower(), value)
    if not isinstance(value, bool):
        raise SettingsError(f"{name} must be true or false, not {value!r:.60}")
    return value


def check_seconds(name: str, value: object, most: float) -> float:
    """Return a setting as a number of seconds, or refuse it by its name."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise _seconds_error(name, value, most)
    if not 0 < value <= most:
        raise _seconds_error(name, value, most)
    return float(value)


def _seconds_error(name: str, value: object, most: float) -> SettingsError:
    return SettingsError(
        f"{name} must be a number of seconds, above 0 and at most {most:,.0f}, "
        f"not {value!r}"
    )
