"""Finding the conversations in a file's text, whatever wrote it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from context_mode.errors import InputError, SettingsError
from context_mode.formats import codec_named, exports
from context_mode.formats.detection import (
    certain_format_of,
    format_of,
    format_of_request,
)
from context_mode.formats.exports.fields import (
    TIME_FIELDS,
    label_field,
    located,
    time_field,
)
from context_mode.formats.exports.records import (
    Record,
    items_of,
    parse_each_line,
    parse_records,
)
from context_mode.formats.provider import RequestFields, field_at
from context_mode.messages.values import Payload
from context_mode.text.times import seconds

_SAVED_MARK = "context-mode"
_ROLE_NAMES = {"human": "user", "ai": "assistant"}
_HISTORY_FIELDS = ("messages", "contents", "input")
_OPENS_ARRAY = re.compile(r"\s*\[\s*\n")
_OBJECT_LINE = re.compile(r"^\{", re.MULTILINE)
_EXPECTED = (
    'a JSON array of messages, an object with "messages", JSON Lines or an export'
)


@dataclass(slots=True)
class Transcript:
    """One conversation of a file, with its messages checked."""

    name: str  # the file's, with the conversation's number if it has several
    format: str = "chat"
    messages: list[Payload] = field(default_factory=list)
    times: list[float | None] = field(default_factory=list)
    header: dict[str, Any] = field(default_factory=dict)  # an object's other fields
    id: str | None = None  # only if it is unique beyond its own file
    title: str | None = None
    # What a request body has beside its messages. They are checked when used.
    system: Any = None
    tools: Any = None
    # Set for a request in another format than chat. `header` is the rest of its body.
    request: RequestFields | None = None

    @property
    def saved(self) -> bool:
        """Whether `Conversation.save` wrote it."""
        return self.header.get("format") == _SAVED_MARK


class Source(NamedTuple):
    """A conversation that is yet to be read, so that a broken one spoils no other."""

    name: str
    reader: Callable[[str], Transcript]
    line: int | None = None  # where it starts, in JSON Lines of many

    @property
    def place(self) -> str:
        """Its name, with its line if it has one, for errors to begin with."""
        if self.line is None:
            return self.name
        return f"{self.name} (line {self.line})"

    def read(self) -> Transcript:
        with located(self.place):
            return self.reader(self.name)


def find_conversations(name: str, text: str, format: str | None = None) -> list[Source]:
    """Return a source for each conversation in the text of the file `name`."""
    with located(name):
        records = _parse(text)
        if not records:
            raise InputError(f"it is empty; expected {_EXPECTED}")
    records = _unwrap(records)
    values = [record.value for record in records]
    readers: list[Callable[[str], Transcript]]
    lines = {}  # by the conversation's number
    if sessions := exports.session_readers(records):
        readers = [partial(_read_export, session, format) for session in sessions]
    elif _are_conversations(values):
        readers = [partial(_read_conversation, value, format) for value in values]
        lines = {number: record.line for number, record in enumerate(records, 1)}
    else:
        readers = [partial(_read_conversation, values, format)]
    if len(readers) == 1:
        return [Source(name, readers[0])]
    return [
        Source(f"{name}, conversation {number}", reader, lines.get(number))
        for number, reader in enumerate(readers, 1)
    ]


# Telling what a file holds


def _parse(text: str) -> list[Record]:
    try:
        return parse_records(text)
    except InputError:
        # With a conversation on each line, a broken line costs only itself.
        if _OPENS_ARRAY.match(text):
            raise
        lines = parse_each_line(text)
        if not _has_conversation_lines(text, lines):
            raise
        return lines


def _has_conversation_lines(text: str, lines: list[Record]) -> bool:
    sound = sum(_is_conversation(line.value) for line in lines)
    broken = len(lines) - sound
    # One whole line is also what a single conversation with a stray line looks like.
    all_open_objects = len(_OBJECT_LINE.findall(text)) == len(lines)
    return sound > broken or (sound > 0 and all_open_objects)


def _unwrap(records: list[Record]) -> list[Record]:
    """Return the items of a file that is one array, or else its records."""
    if len(records) > 1:
        return records
    value = records[0].value
    listed = field_at(value, "conversations")
    if isinstance(listed, list) and _are_conversations(listed):
        return items_of(listed)
    if isinstance(value, list):
        return items_of(value)
    return records


def _are_conversations(values: list[Any]) -> bool:
    return any(map(_is_conversation, values)) and not any(map(_is_message, values))


def _is_message(value: object) -> bool:
    return isinstance(value, dict) and "role" in value and "messages" not in value


def _is_conversation(value: object) -> bool:
    if isinstance(value, list):
        return True
    if not isinstance(value, dict):
        return False
    return bool(_history_field(value) or exports.conversation_reader(value))


def _history_field(body: Payload) -> str | None:
    for name in _HISTORY_FIELDS:
        # Tool calls and data sets have an "input" too, but no model beside it.
        is_history = name != "input" or "model" in body or _has_input_items(body)
        if name in body and is_history:
            return name
    return None


def _has_input_items(body: Payload) -> bool:
    return isinstance(body.get("input"), list) and "type" not in body


def _read_conversation(value: object, format: str | None, name: str) -> Transcript:
    if isinstance(value, InputError):
        raise value
    body = _as_body(value)
    if body.get("format") == _SAVED_MARK:
        return _read_saved(body, format, name)
    if history_field := _history_field(body):
        return _read_body(body, history_field, format, name)
    if reader := exports.conversation_reader(body):
        return _read_export(reader, format, name)
    raise InputError(f"expected a conversation, not {value!r:.60}")


def _as_body(value: object) -> Payload:
    """Return a conversation as an object, with its list under the right name."""
    body = value if isinstance(value, dict) else {}
    messages = body.get("conversations", value)
    if not isinstance(messages, list) or _history_field(body):
        return body
    rest = {name: item for name, item in body.items() if name != "conversations"}
    first = messages[0] if messages else None
    if isinstance(first, dict) and "from" in first and "role" not in first:
        return rest | {"conversations": messages}  # ShareGPT's
    if body and not _is_message(first):
        return body
    return rest | {"messages": messages}


# Reading one conversation


def _read_export(reader: exports.Reader, format: str | None, name: str) -> Transcript:
    _check_format(format, "chat", "an export is read as")
    chat = reader()
    messages = _accept(chat.messages, "chat")
    return Transcript(
        name,
        messages=messages,
        times=chat.times,
        id=chat.id,
        title=chat.title,
        tools=chat.tools,
    )


def _read_saved(body: Payload, format: str | None, name: str) -> Transcript:
    header = dict(body)
    messages = _as_list(header.pop("messages", None), "messages")
    given_times = header.get("times")
    if not isinstance(given_times, list) or len(given_times) != len(messages):
        raise InputError('"times" must be a list with one time for each message')
    times: list[float | None] = []
    for number, at in enumerate(given_times, 1):
        times.append(None if at is None else seconds(at, f"message {number}: its time"))
    own_format = _saved_format(header.get("decisions"))
    _check_format(format, own_format, "it was saved in")
    messages = _accept(messages, own_format, stored=True)
    id = label_field(header, "id")
    return Transcript(name, own_format, messages, times, header, id)


def _saved_format(decisions: object) -> str:
    """Return the format that a saved conversation's settings give its messages."""
    name = None
    for decision in decisions if isinstance(decisions, list) else ():
        values = field_at(decision, "values")
        if isinstance(values, dict):
            name = values.get("format", name)
    try:
        return codec_named(name).name
    except SettingsError as error:
        raise InputError(str(error)) from None


def _read_body(
    body: Payload, history_field: str, format: str | None, name: str
) -> Transcript:
    """Read an object with a list of messages, such as a request body."""
    header = dict(body)
    history = header.pop(history_field)
    times: list[float | None]
    if isinstance(history, str) and history_field != "messages":
        times = [None]  # the whole input is one message of the user
    else:
        times = _times_of(_as_list(history, history_field))
        history = list(map(_tidy, history))
    body = header | {history_field: history}
    codec = codec_named(format or _format_of(body, history_field))

    transcript = Transcript(name, codec.name, times=times, header=header)
    transcript.title = label_field(header, "title", "name", "id")
    transcript.system = header.get("system")
    transcript.tools = header.get("tools")
    is_bare_list = not header and history_field == "messages"
    is_native = codec.name != "chat" and codec.history_field == history_field
    if is_native and not is_bare_list:
        fields = codec.read_request(body)
        if fields is None:
            raise InputError(
                "the provider holds the history of this request, so it is not whole"
            )
        history = fields.history
        transcript.system = fields.instructions
        transcript.tools = fields.tools
        transcript.request = fields
    transcript.messages = _accept(_as_list(history, history_field), codec.name)
    return transcript


def _format_of(body: Payload, history_field: str) -> str:
    if history_field != "messages":
        return format_of_request(body) or "chat"
    messages = body["messages"]
    by_messages = format_of(messages)
    if by_messages != "chat" or any(map(_is_only_chat, messages)):
        return by_messages
    if isinstance(body.get("system"), list):
        return "anthropic"
    if format := format_of_request({"messages": messages, "tools": body.get("tools")}):
        return format
    # People also write a "system" or a "thread" beside chat messages. Those fields
    # show a request to Anthropic only with the output limit that it must have.
    filled = {name: value for name, value in body.items() if value is not None}
    if "max_tokens" in filled:
        return format_of_request(filled) or "chat"
    return "chat"


def _is_only_chat(message: object) -> bool:
    is_system = field_at(message, "role") in ("system", "developer")
    return is_system or certain_format_of(message) == "chat"


def _times_of(history: list[Any]) -> list[float | None]:
    times = []
    for number, message in enumerate(history, 1):
        with located(f"message {number}"):
            times.append(time_field(message) if isinstance(message, dict) else None)
    return times


def _tidy(message: Any) -> Any:
    """Return a message without its time, and with its role as providers spell it."""
    if not isinstance(message, dict):
        return message
    tidy = {name: value for name, value in message.items() if name not in TIME_FIELDS}
    if isinstance(tidy.get("role"), str):
        role = tidy["role"].strip().lower()
        tidy["role"] = _ROLE_NAMES.get(role, role)
    return tidy


def _accept(messages: list[Any], format: str, stored: bool = False) -> list[Payload]:
    codec = codec_named(format)
    numbered = enumerate(messages, 1)
    return [codec.accept(each, number, stored=stored) for number, each in numbered]


def _as_list(value: object, name: str) -> list[Any]:
    if not isinstance(value, list):
        raise InputError(f'"{name}" must be a list')
    return value


def _check_format(asked: str | None, actual: str, reason: str) -> None:
    if asked not in (None, actual):
        raise InputError(
            f"{reason} the {actual} format, and is not translated to {asked}"
        )
