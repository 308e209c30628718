"""What the providers' formats share: messages and requests that are JSON."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from context_mode.errors import InputError
from context_mode.formats import markers
from context_mode.formats.codec import Codec
from context_mode.formats.detection import certain_format_of, is_plain_text
from context_mode.messages.message import Message
from context_mode.messages.values import (
    MAX_MESSAGE_CHARACTERS,
    Payload,
    characters_in,
    clone,
    listed,
    plain,
)

Body = Mapping[str, Any]


class RequestFields(NamedTuple):
    """What planning needs of a request body."""

    history: list[Any]
    model: object = None
    instructions: str | None = None  # a system prompt that is sent outside the history
    tools: Sequence[Any] = ()  # with the schema of a structured reply
    max_tokens: object = None


class TokenCounts(NamedTuple):
    """What a server says that it counted."""

    prompt: int | None = None  # cached ones included
    cached: int | None = None
    reply: int | None = None
    written: int | None = None  # to the cache


class ProviderCodec(Codec):
    title: str  # what people call the format
    expected: str  # the shape of a message, for errors
    history_field = "messages"
    takes_plain_text = True  # a role and a string of content make a message
    takes_bytes = False

    def accept(self, given: object, number: int, *, stored: bool = False) -> Payload:
        """Return a checked, private copy, or raise InputError for message `number`.

        One that was `stored` before must open again, even if it is not understood.
        """
        if self.takes_plain_text and is_plain_text(given):  # most are this simple
            return given.copy()
        try:
            payload = self._copy_object(given)
            if stored:
                return self.check(payload)
            self._refuse_other_format(payload)
            payload = self.check(payload)
            self.check_understood(payload)
        except ShapeError as error:
            raise InputError(
                f"message {number}: {self._advice(given, error)}"
            ) from None
        except InputError as error:
            raise InputError(f"message {number}: {error}") from None
        return payload

    @abstractmethod
    def check(self, payload: Payload) -> Payload:
        """Return the payload if `read` can take it, and else raise ShapeError."""

    def check_understood(self, payload: Payload) -> None:
        """Raise ShapeError if `read` would overlook some of what the payload says."""

    def compose(self, role: str, content: object, fields: Payload) -> Payload:
        """Return the message that `add_message(role, content, **fields)` means."""
        return {"role": role, "content": content, **fields}

    def copy(self, payload: Payload) -> Payload:
        copy: Payload = clone(payload)
        return copy

    def size_of(self, payload: Payload) -> int:
        return characters_in(payload)

    def merge_fields(self, payloads: Sequence[Payload]) -> Payload:
        merged: Payload = {}
        for payload in payloads:
            merged |= payload
        if "role" in payloads[0]:
            merged["role"] = payloads[0]["role"]
        return merged

    def remember(self, view: Any, payload: Payload) -> Any:
        if type(view) is dict and view == payload:
            return payload
        return super().remember(view, payload)  # it holds SDK objects

    def fields_of(self, message: Message, role: str) -> Payload:
        """Return a copy of the message's payload to write over, or a new one."""
        if message.payload is None:
            return {"role": role}
        return dict(message.payload)

    def markers_in(self, message: Message, field: str) -> list[Payload]:
        return [holder[field] for holder in markers.holders(message.payload, field)]

    def _marked(
        self, message: Message, name: str, mark: Payload, kinds: Sequence[str]
    ) -> Message | None:
        """Mark the last block of these kinds in one of the message's fields."""
        content = markers.marked_content(message.payload.get(name), mark, kinds)
        if content is None:
            return None
        return self.read(message.payload | {name: content})

    def without_markers(self, message: Message, field: str, count: int) -> Message:
        payload = self.copy(message.payload)
        for holder in list(markers.holders(payload, field))[:count]:
            del holder[field]
        return self.read(payload)

    # Requests and replies

    @abstractmethod
    def read_request(self, body: Body) -> RequestFields | None:
        """Return the fields of a request, or None if the provider holds its history."""

    def write_request(self, body: Body, history: list[Any], system: Any) -> Payload:
        """Return the body with this history, and with `system` after its own."""
        # A marker at the top of a body stands for one on its last block.
        at_end = {field: body.get(field) for field in markers.FIELDS}
        written = {**body, self.history_field: history}
        if self.marker_fields:
            if self.system_apart and system is None and body.get("system"):
                written["system"] = markers.marked_system(body["system"], history)
            own = written.get("system")
            markers.settle([body.get("tools"), own, system, history, at_end])
        return written

    @abstractmethod
    def tool(self, name: str, description: str, parameters: Payload) -> Payload:
        """Return the declaration of a function, for a request's `tools`."""

    @abstractmethod
    def read_usage(self, usage: Payload) -> TokenCounts | None:
        """Return the counts of a reply's usage, or None if it is in another format."""

    def _copy_object(self, given: object) -> Payload:
        payload = plain(given, encode_bytes=self.takes_bytes)
        characters = characters_in(payload)
        if characters > MAX_MESSAGE_CHARACTERS:
            raise InputError(
                f"it has {characters:,} characters, "
                f"over the limit of {MAX_MESSAGE_CHARACTERS:,}"
            )
        if not isinstance(payload, dict):
            raise ShapeError(f"expected an object, not {type(payload).__name__}")
        return payload

    def _advice(self, given: object, error: "ShapeError") -> str:
        advice = (
            f"{error}. In {self.title}, a message is expected to be {self.expected}"
        )
        other = certain_format_of(given)
        if other not in (None, self.name):
            advice += f'. If the whole history is like this one, pass format="{other}"'
        return advice

    def _refuse_other_format(self, payload: Payload) -> None:
        other = certain_format_of(payload)
        if other not in (None, self.name):
            raise ShapeError(f"it is in the {other} format, not in {self.name}")


class ShapeError(InputError):
    """A message is not in the shape that its format gives it."""


def list_field(body: Body, name: str) -> list[Any]:
    """Return a field of a request that may be missing, as a list."""
    return listed(body.get(name) or [], f'"{name}"')


def field_at(value: object, *path: str) -> Any:
    """Return the value at a path of keys, or None."""
    for key in path:
        if not isinstance(value, dict | Mapping):  # a dict is quicker to tell
            return None
        value = value.get(key)
    return value


def count_at(usage: object, *path: str) -> int | None:
    """Return the count at a path of keys, or None if it is missing or absurd."""
    value = field_at(usage, *path)
    if isinstance(value, int) and 0 <= value < 2**53:
        return value
    return None
