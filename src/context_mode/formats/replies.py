"""A model's reply in any format, and what the readers of its stream share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from context_mode.formats.streams import (
    EventParser,
    objects_at,
    parse_json,
    reports_error,
)
from context_mode.messages.values import Payload

END_OF_STREAM = "[DONE]"
REASONING_FIELDS = ("reasoning_content", "reasoning")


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
        return text_in(self.message)

    @property
    def reasoning(self) -> str:
        return reasoning_in(self.message)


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


def text_in(message: Payload) -> str:
    content = message.get("content") or message.get("refusal")
    if isinstance(content, str):
        return content
    texts = [part.get("text") for part in objects_at(content)]
    return "".join(text for text in texts if isinstance(text, str))


def reasoning_in(message: Payload) -> str:
    for name in REASONING_FIELDS:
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
