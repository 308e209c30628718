"""Replies in OpenAI's chat format, from a whole completion or from its stream."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from context_mode.formats.streams import (
    EventParser,
    objects_at,
    parse_json,
    reports_error,
)
from context_mode.messages.values import Payload, well_formed

END_OF_STREAM = "[DONE]"

_REASONING_FIELDS = ("reasoning_content", "reasoning")
# Strings that a stream sends in pieces.
_TEXT_FIELDS = frozenset(
    ("content", "refusal", "arguments", "input", "text", "summary", *_REASONING_FIELDS)
)
# Objects that it sends in parts.
_OBJECT_FIELDS = ("function", "custom")
# Lists whose items it sends in parts, each under an index.
_LIST_FIELDS = ("tool_calls", "reasoning_details")


@dataclass(frozen=True, slots=True)
class Delta:
    """The next piece of a streamed reply."""

    text: str = ""
    reasoning: str = ""


@dataclass(frozen=True, slots=True)
class Reply:
    """A model's answer. `message` has its reasoning and calls, ready for a log."""

    message: Payload
    usage: dict[str, Any] | None = None
    finish_reason: str | None = None

    @property
    def text(self) -> str:
        return _text_of(self.message)

    @property
    def reasoning(self) -> str:
        return _reasoning_of(self.message)


def read_completion(content: object) -> Reply | None:
    """Return the first choice of a parsed completion, or None if it isn't one."""
    if not isinstance(content, dict) or not isinstance(content.get("choices"), list):
        return None
    choices = objects_at(content, "choices") or [{}]
    choice = choices[0]
    return make_reply(
        choice.get("message"), content.get("usage"), choice.get("finish_reason")
    )


class ReplyStream(ABC):
    """Builds a reply from a stream: give `feed` each chunk, then call `finish`."""

    def __init__(self) -> None:
        self.done = False  # the server has sent its last event, or an error
        self.is_in_preamble = False  # the events so far could precede any error
        self.first_event: str | None = None
        self.error_event: str | None = None
        self._events = EventParser()

    @property
    @abstractmethod
    def is_cut_short(self) -> bool:
        """Whether an answer has begun, and nothing has said that it is over."""

    def feed(self, chunk: bytes) -> list[Delta]:
        """Return what the chunk adds to the text and the reasoning."""
        deltas = []
        for data in map(str.strip, self._events.feed(chunk)):
            if data and not self.done:
                deltas += self._read_data(data, parse_json(data))
        return [delta for delta in deltas if delta.text or delta.reasoning]

    def finish(self) -> Reply:
        """Return all that came. `error_event` and `is_cut_short` say if it is whole."""
        for data in map(str.strip, self._events.finish()):
            event = parse_json(data)
            is_whole = data == END_OF_STREAM or event is not None
            if is_whole and not self.done:
                self._read_data(data, event)
        return self._reply()

    def _read_data(self, data: str, event: object) -> list[Delta]:
        if self.first_event is None:
            self.first_event = data
        if isinstance(event, dict) and not reports_error(event):
            return self._read_event(event)
        self.done = True
        if data != END_OF_STREAM:
            self.error_event = data
        return []

    @abstractmethod
    def _read_event(self, event: Payload) -> list[Delta]:
        """Take in an event that is not an error, and return the text that it adds."""

    @abstractmethod
    def _reply(self) -> Reply:
        """Return the reply that the events so far make."""


class ChatStream(ReplyStream):
    def __init__(self) -> None:
        super().__init__()
        self._message = _PartialObject()
        self._text = _SurrogateBuffer()
        self._reasoning = _SurrogateBuffer()
        self._usage: object = None
        self._finish_reason: object = None
        self._has_choice = False

    @property
    def is_cut_short(self) -> bool:
        return self._has_choice and not (self.done or self._finish_reason)

    def _reply(self) -> Reply:
        return make_reply(self._message.assemble(), self._usage, self._finish_reason)

    def _read_event(self, event: Payload) -> list[Delta]:
        self._usage = event.get("usage") or self._usage
        deltas = []
        for choice in objects_at(event, "choices"):
            if choice.get("index"):
                # Of several choices, the first is the reply.
                continue
            deltas.append(self._read_choice(choice))
        return deltas

    def _read_choice(self, choice: dict[str, Any]) -> Delta:
        self._has_choice = True
        self._finish_reason = choice.get("finish_reason") or self._finish_reason
        part = choice.get("delta")
        if not isinstance(part, dict):
            return Delta()
        self._message.add(part)
        text = self._text.feed(_text_of(part))
        reasoning = self._reasoning.feed(_reasoning_of(part))
        return Delta(text, reasoning)


class _SurrogateBuffer:
    """Holds back the first half of an emoji that is split between two events."""

    def __init__(self) -> None:
        self._held = ""

    def feed(self, piece: str) -> str:
        text = self._held + piece
        if text.isascii():
            return text
        self._held = ""
        if "\ud800" <= text[-1] <= "\udbff":
            self._held = text[-1]
            text = text[:-1]
        return well_formed(text)


class _PartialObject:
    """An object that arrives in parts.

    Fields that we don't know are kept, since servers want them sent back.
    """

    def __init__(self) -> None:
        self._values: dict[str, Any] = {}
        self._texts: dict[str, list[str]] = {}
        self._objects: dict[str, _PartialObject] = {}
        self._lists: dict[str, list[_PartialObject]] = {}

    def add(self, part: dict[str, Any]) -> None:
        for key, value in part.items():
            if key in _TEXT_FIELDS and isinstance(value, str):
                self._texts.setdefault(key, []).append(value)
            elif key in _OBJECT_FIELDS and isinstance(value, dict):
                self._objects.setdefault(key, _PartialObject()).add(value)
            elif key in _LIST_FIELDS:
                for item in objects_at(value):
                    self._add_to_list(key, item)
            elif isinstance(value, list) and isinstance(self._values.get(key), list):
                self._values[key] += value
            elif value not in (None, ""):
                self._values[key] = value

    def assemble(self) -> dict[str, Any]:
        """Return the object that the parts add up to."""
        result = dict(self._values)
        for key, pieces in self._texts.items():
            result[key] = well_formed("".join(pieces))
        for key, child in self._objects.items():
            result[key] = child.assemble()
        for key, items in self._lists.items():
            result[key] = [item.assemble() for item in items]
        for call in result.get("tool_calls", ()):
            call.pop("index", None)
            call.setdefault("type", "function")
        return result

    def _add_to_list(self, key: str, part: dict[str, Any]) -> None:
        items = self._lists.setdefault(key, [])
        for item in reversed(items):
            if item._is_continued_by(part):
                item.add(part)
                return
        new_item = _PartialObject()
        new_item.add(part)
        items.append(new_item)

    def _is_continued_by(self, part: dict[str, Any]) -> bool:
        # Some servers give every call the index 0, or none, but a new id.
        for name in ("index", "id", "type"):
            theirs = part.get(name)
            if theirs in (None, "") or name not in self._values:
                continue
            if theirs != self._values[name]:
                return False
        return True


def _text_of(message: Payload) -> str:
    content = message.get("content") or message.get("refusal")
    if isinstance(content, str):
        return content
    texts = [part.get("text") for part in objects_at(content)]
    return "".join(text for text in texts if isinstance(text, str))


def _reasoning_of(message: Payload) -> str:
    for name in _REASONING_FIELDS:
        text = message.get(name)
        if text and isinstance(text, str):
            return text
    return ""


def make_reply(fields: object, usage: object, finish_reason: object) -> Reply:
    """Make a reply of those values that have the right type."""
    message: Payload = {"role": "assistant", "content": None}
    if isinstance(fields, dict):
        message.update(fields)
    if not isinstance(usage, dict):
        usage = None
    if not isinstance(finish_reason, str):
        finish_reason = None
    return Reply(message, usage, finish_reason)
