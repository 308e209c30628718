"""Messages in OpenAI's chat format: checking them, reading them, and their place in a log."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from context_mode.errors import InputError

Message = dict[str, Any]

MAX_MESSAGE_CHARACTERS = 32_000_000
MAX_NESTING = 64
ROLES = {role: role for role in ("system", "user", "assistant", "tool")} | {"developer": "system", "function": "tool"}

_ENTRY_SIZE = 200


@dataclass(slots=True)
class Entry:
    """One message of a log, with what is derived from it once."""

    index: int
    message: Message
    role: str  # system (also for developer), user, assistant or tool (also for function)
    text: str  # the content's text, without tool calls or reasoning
    tokens: int  # the whole message, framing included
    at: float | None  # epoch seconds; a plain list has no times
    turn: int  # how many user messages there are up to and including this one
    name: str | None = field(init=False)

    def __post_init__(self) -> None:
        self.name = self.message.get("name")


@dataclass(frozen=True, slots=True)
class Call:
    id: str
    name: str
    arguments: str


def accept(given: object, number: int) -> Message:
    """A checked, private copy of a dict or an SDK object. `number` names the message in errors."""
    if type(given) is dict and len(given) == 2 and given.get("role") in ("user", "assistant"):  # most are this simple
        content = given.get("content")
        if type(content) is str and len(content) < MAX_MESSAGE_CHARACTERS // 2:
            return given.copy()
    try:
        message, characters = _copy(given, 0)
        if characters > MAX_MESSAGE_CHARACTERS:
            raise InputError(f"it has {characters:,} characters, over the limit of {MAX_MESSAGE_CHARACTERS:,}")
        return _checked(message)
    except InputError as error:
        raise InputError(f"message {number}: {error}") from None


def clone(message: Message) -> Message:
    """A copy of an accepted message that its receiver may change."""
    if len(message) == 2 and type(message.get("content")) is str:
        return message.copy()
    return {key: _copy(value, 0)[0] if type(value) in (dict, list) else value for key, value in message.items()}


def listed(given: object, name: str) -> list[Any]:
    if type(given) is list:
        return given.copy()
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable) or hasattr(given, "model_dump"):
        raise InputError(f"{name} must be a list, not {type(given).__name__}")
    return list(given)


def size_of(message: Message) -> int:
    """Roughly the memory that an accepted message takes, in characters."""
    content = message.get("content")
    return _ENTRY_SIZE + (len(content) if isinstance(content, str) and len(message) == 2 else _copy(message, 0)[1])


def plain(value: object) -> Any:
    """A copy made of JSON's types alone, for tool schemas and usage reports that may be SDK objects."""
    return _copy(value, 0)[0]


def text_of(message: Message) -> str:
    content = message.get("content")
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if isinstance(part.get("text"), str))
    return content or ""


def well_formed(text: str) -> str:
    """Tokenizers and servers refuse half of an emoji, so it becomes U+FFFD."""
    try:
        if not text.isascii():
            text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def calls_of(message: Message) -> list[Call]:
    """Its `tool_calls`, or else the one `function_call` of OpenAI's older format, which has no id."""
    calls = []
    for call in _written_calls(message):
        body = call.get("function") or call["custom"]
        arguments = body.get("arguments", body.get("input")) or ""
        if not isinstance(arguments, str):
            arguments = json.dumps(arguments, ensure_ascii=False)
        calls.append(Call(call.get("id") or "", body["name"], arguments))
    return calls


def _written_calls(message: Message) -> Any:
    return message.get("tool_calls") or ([{"function": older}] if (older := message.get("function_call")) else ())


def _copy(value: Any, depth: int) -> tuple[Any, int]:
    """The value in JSON's types, and its size in characters."""
    if isinstance(value, str):
        return value, len(value)
    if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value, 1
    if depth >= MAX_NESTING:
        raise InputError(f"it is nested more than {MAX_NESTING} levels deep")
    size = 1
    if isinstance(value, dict | Mapping):
        fields = {}
        for key, item in value.items():
            if not isinstance(key, str):
                raise InputError(f"the key {key!r} is not a string")
            fields[key], characters = _copy(item, depth + 1)
            size += characters + len(key)
        return fields, size
    if isinstance(value, list | tuple):
        copies = [_copy(item, depth + 1) for item in value]
        return [item for item, _ in copies], size + sum(characters for _, characters in copies)
    if hasattr(value, "model_dump"):
        return _copy(value.model_dump(mode="json", exclude_unset=True), depth)
    shown = value if isinstance(value, float) else f"a value of type {type(value).__name__}"
    raise InputError(f"it holds {shown}, which JSON can't carry")


def _checked(message: Any) -> Message:
    if not isinstance(message, dict):
        raise InputError(f'expected an object with "role" and "content", not {type(message).__name__}')
    role = message.get("role")
    if not isinstance(role, str) or role not in ROLES:
        raise InputError(f'"role" is {role!r:.60}; it must be one of {", ".join(ROLES)}')
    content = message.get("content")
    if not (content is None or isinstance(content, str) or _is_objects(content)):
        raise InputError('"content" must be a string, null or a list of parts (objects)')
    for key in ("name", "tool_call_id"):
        if not isinstance(message.get(key), str | None):
            raise InputError(f'"{key}" must be a string')
    if calls := _written_calls(message):
        if role != "assistant" or not _is_objects(calls):
            raise InputError('"tool_calls" must be a list of objects, in a message of the assistant')
        for call in calls:
            body = call.get("function") or call.get("custom")
            if not (isinstance(body, dict) and isinstance(body.get("name"), str)):
                raise InputError('each of "tool_calls" needs a "function" with a "name"')
            if not isinstance(call.get("id"), str | None):
                raise InputError('the "id" of a tool call must be a string')
    return message


def _is_objects(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)
