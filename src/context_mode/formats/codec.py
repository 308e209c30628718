"""What the planner needs of a format, be it a provider's or a framework's."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

from context_mode.messages.editing import Parts
from context_mode.messages.message import (
    Call,
    Message,
    Opaque,
    Origin,
    Part,
    Result,
    Role,
    Text,
)
from context_mode.messages.pairing import ShapeRules
from context_mode.messages.values import Payload


class Codec(ABC):
    """Reads a format's messages into typed ones, one for one, and writes them back.

    A subclass gives the abstract methods, and overrides the others only where its
    format differs.
    """

    name: str
    shape = ShapeRules()
    system_apart = False  # the system prompt is sent outside the list
    # The cache markers that it can carry. The first is for a model that we don't know.
    marker_fields: tuple[str, ...] = ()
    converts_markers = False  # what carries them turns each into the model's own kind
    most_added_markers = 3  # this leaves one for what the caller sends beside the list

    @abstractmethod
    def accept(self, given: object, number: int) -> Any:
        """Return a checked, private copy, or raise InputError for message `number`."""

    @abstractmethod
    def read(self, payload: Any) -> Message:
        """Return the typed message of a payload that was accepted or written."""

    @abstractmethod
    def write(self, message: Message) -> Any:
        """Return a new payload with the message's parts, and its payload's fields."""

    @abstractmethod
    def copy(self, payload: Any) -> Any:
        """Return a payload in a form that may be handed to the caller."""

    @abstractmethod
    def size_of(self, payload: Any) -> int:
        """Return about how many characters a payload holds, for bounding caches."""

    # Edits. Each is written and read again, so a message always matches its payload.

    def rewrite(self, message: Message) -> Message:
        return self.read(self.write(message))

    def with_parts(self, message: Message, parts: Parts) -> Message:
        return self.rewrite(replace(message, parts=parts))

    def new_message(self, role: Role, text: str) -> Message:
        return self.rewrite(Message(role, (Text(text, Origin.HARNESS),)))

    def new_result(self, call: Call, text: str) -> Message:
        """Return a message that answers a call which has no result of its own."""
        result = Result(call.id, (Text(text, Origin.HARNESS),), name=call.name)
        return self.rewrite(Message("tool", (result,)))

    def merge(self, messages: Sequence[Message], parts: Parts) -> Message:
        """Return one message in place of several. It has a name if they all agree."""
        names = {message.name for message in messages}
        name = names.pop() if len(names) == 1 else None
        payload = self.merge_fields([message.payload for message in messages])
        return self.rewrite(Message(messages[-1].role, parts, payload, name))

    def merge_fields(self, payloads: Sequence[Any]) -> Any:
        """Return the payload that the content of all these is written over."""
        return payloads[-1]

    def without_signed_thinking(self, message: Message) -> Message | None:
        """Return the message less its signed parts, or None if it should then go."""
        parts = tuple(part for part in message.parts if not is_signed(part))
        return self.with_parts(message, parts or (Text("…", Origin.HARNESS),))

    # Cache markers

    def markers_in(self, message: Message, field: str) -> list[Payload]:
        """Return the values of a message's markers, in their order."""
        return []

    def with_marker(
        self, message: Message, field: str, marker: Payload
    ) -> Message | None:
        """Return the message with a marker at its end, or None if it can't hold one."""
        return None

    def without_markers(self, message: Message, field: str, count: int) -> Message:
        """Return the message less its first markers."""
        return message

    # Shape rules

    def joins_replies(self, first: Message, second: Message) -> bool:
        """Tell whether two assistant messages in a row must be sent as one."""
        return False

    def stands(self, message: Message, is_first: bool) -> bool:
        """Tell whether a message is sent even when its turn is cut.

        `is_first` says that only system messages come before it. A system message that
        stands keeps its place, and any other joins the system prompt.
        """
        return False

    def carry_over(self, message: Message) -> Message:
        """Return what is sent of a standing message once its turn is cut."""
        return message

    def is_summary(self, part: Part) -> bool:
        """Tell whether the server reads this part in place of all that is before it."""
        return False

    def goes_last(self, message: Message) -> bool:
        """Tell whether a history's last message must also be the prompt's last."""
        return False

    def system_prompt(self, message: Message) -> Any:
        """Return a system message as the value of its field, if it is sent apart."""
        return message.text

    # Recognising a history that was seen before

    def views(self, history: list[Any]) -> list[Any]:
        """Return, for each message, all that it is read from, quick to compare."""
        return history

    def remember(self, view: Any, payload: Any) -> Any:
        """Return a copy of a view, since callers change their messages in place."""
        try:
            return deepcopy(view)
        except Exception:  # a tool may return any object
            return object()  # it equals nothing, so the message is read every time


def is_signed(part: object) -> bool:
    return isinstance(part, Opaque) and part.signed
