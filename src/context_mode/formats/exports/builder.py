"""Putting together the chat messages of an export, one piece at a time."""

import re
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from context_mode.formats.streams import parse_json
from context_mode.messages.message import Origin
from context_mode.messages.origins import origin_of
from context_mode.messages.values import Payload, as_json
from context_mode.text.fences import fenced

_NOT_IN_TOOL_NAMES = re.compile(r"[^A-Za-z0-9_-]")  # providers refuse these
_HARNESS_TAG = "system-reminder"


@dataclass(slots=True)
class ExportedChat:
    """One conversation of an export, in the chat format."""

    id: str | None = None  # only if it is unique beyond its own file
    title: str | None = None
    messages: list[Payload] = field(default_factory=list)
    times: list[float | None] = field(default_factory=list)
    tools: list[Any] = field(default_factory=list)


class ChatBuilder:
    """Adds to an `ExportedChat`. A reader sets `at` before each piece that it adds."""

    def __init__(self, id: str | None = None, title: str | None = None) -> None:
        self.chat = ExportedChat(id, title)
        self.at: float | None = None
        # The ids of the latest reply's open calls, in order, and how often each came.
        self.unanswered: OrderedDict[str, int] = OrderedDict()
        self._calls = 0
        self._result_index = 0  # where the next result of the latest reply goes
        # Messages that grew, each with its new paragraphs. They are joined once.
        self._additions: list[tuple[Payload, list[str]]] = []

    def add_system(self, text: str) -> None:
        if text.strip():
            self._append({"role": "system", "content": text})

    def add_user(self, pieces: Sequence[str | Payload]) -> None:
        """Add a user message of texts and content parts, unless all are empty."""
        content: Any = [_as_part(piece) for piece in pieces if piece]
        if len(content) == 1 and content[0]["type"] == "text":
            content = content[0]["text"]
        if content:
            self._append({"role": "user", "content": content})

    def add_harness_text(self, text: str) -> None:
        """Add what an application told the model, which is not the user's own words."""
        if not text.strip():
            return
        if self._last_role == "tool":
            # A user message would open a turn in the middle of a tool loop.
            self._add_paragraph(text)
        else:
            self.add_user([harness_text(text)])

    def add_reply(self, text: str) -> None:
        if text:
            self._start_reply(text)

    def extend_reply(self, text: str) -> None:
        """Add text to the reply under way, or start one."""
        if self._last_role != "assistant":
            self.add_reply(text)
        elif text:
            self._add_paragraph(text)

    def add_call(self, name: str, arguments: object, id: str = "") -> str:
        """Add a call to the reply under way, and return its id, made if need be."""
        if self._last_role != "assistant":
            self._start_reply(None)
        self._calls += 1
        id = id or f"call_{self._calls}"
        function = {
            "name": _NOT_IN_TOOL_NAMES.sub("_", name) or "tool",
            "arguments": _arguments_json(arguments),
        }
        calls = self.chat.messages[-1].setdefault("tool_calls", [])
        calls.append({"id": id, "type": "function", "function": function})
        self.unanswered[id] = self.unanswered.get(id, 0) + 1
        return id

    def add_result(self, text: str, call_id: str = "") -> None:
        """Add a tool's output. Without an id, it answers the first open call."""
        is_awaited = self.unanswered and self._result_index == len(self.chat.messages)
        if not call_id and not is_awaited:
            self.add_harness_text(text)
            return
        call_id = call_id or next(iter(self.unanswered))
        result = {"role": "tool", "tool_call_id": call_id, "content": text}
        if call_id not in self.unanswered:
            self._append(result)
            return
        # It must follow its call, even if the user spoke while the tool ran.
        self.chat.messages.insert(self._result_index, result)
        self.chat.times.insert(self._result_index, self.at)
        self._result_index += 1
        self.unanswered[call_id] -= 1
        if not self.unanswered[call_id]:
            del self.unanswered[call_id]

    def finish(self, started: float | None = None) -> ExportedChat:
        """Return the conversation. If no message has a time, they get `started`."""
        for message, paragraphs in self._additions:
            if message["content"] is not None:
                paragraphs.insert(0, message["content"])
            message["content"] = "\n\n".join(paragraphs)
        times = self.chat.times
        if all(at is None for at in times):
            self.chat.times = [started] * len(times)
        return self.chat

    @property
    def _last_role(self) -> str | None:
        if not self.chat.messages:
            return None
        return str(self.chat.messages[-1]["role"])

    def _start_reply(self, text: str | None) -> None:
        self._append({"role": "assistant", "content": text})
        self.unanswered.clear()
        self._result_index = len(self.chat.messages)

    def _add_paragraph(self, text: str) -> None:
        last = self.chat.messages[-1]
        if not self._additions or self._additions[-1][0] is not last:
            self._additions.append((last, []))
        _, paragraphs = self._additions[-1]
        paragraphs.append(text)

    def _append(self, message: Payload) -> None:
        self.chat.messages.append(message)
        self.chat.times.append(self.at)


def harness_text(text: str) -> str:
    """Return a text in the tag that keeps it from counting as the user's words."""
    if origin_of(text, "user") is Origin.HARNESS:
        return text
    inside = text.replace(f"</{_HARNESS_TAG}>", f"<\\/{_HARNESS_TAG}>")
    return f"<{_HARNESS_TAG}>\n{inside}\n</{_HARNESS_TAG}>"


def attachment(kind: str, name: str = "", text: str = "") -> str:
    """Return a marker for an image or a file, with its text if the export has that."""
    marker = f"[{kind}: {name}]" if name else f"[{kind}]"
    if text:
        return f"{marker}\n{fenced(text)}"
    return marker


def image_part(url: str) -> Payload:
    return {"type": "image_url", "image_url": {"url": url}}


def join_paragraphs(texts: Sequence[str]) -> str:
    return "\n\n".join(text for text in texts if text)


def _as_part(piece: str | Payload) -> Payload:
    if isinstance(piece, str):
        return {"type": "text", "text": piece}
    return piece


def _arguments_json(arguments: object) -> str:
    """Return arguments as a JSON object. Free text, such as code, is its "input"."""
    if isinstance(arguments, str) and isinstance(parse_json(arguments), dict):
        return arguments
    if isinstance(arguments, dict):
        return as_json(arguments)
    if arguments in (None, ""):
        return "{}"
    return as_json({"input": arguments})
