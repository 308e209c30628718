"""Replies in OpenAI's chat format, from a whole completion or from its stream."""

from typing import Any

from context_mode.formats.replies import (
    REASONING_FIELDS,
    Delta,
    Reply,
    ReplyStream,
    make_reply,
    reasoning_in,
    text_in,
)
from context_mode.formats.streams import objects_at
from context_mode.messages.values import Payload, well_formed

# Strings that a stream sends in pieces.
_TEXT_FIELDS = frozenset(
    ("content", "refusal", "arguments", "input", "text", "summary", *REASONING_FIELDS)
)
# Objects that it sends in parts.
_OBJECT_FIELDS = ("function", "custom")
# Lists whose items it sends in parts, each under an index.
_LIST_FIELDS = ("tool_calls", "reasoning_details")


def read_completion(content: object) -> Reply | None:
    """Return the first choice of a parsed completion, or None if it isn't one."""
    if not isinstance(content, dict) or not isinstance(content.get("choices"), list):
        return None
    choices = objects_at(content, "choices") or [{}]
    choice = choices[0]
    return make_reply(
        choice.get("message"), content.get("usage"), choice.get("finish_reason")
    )


class ChatStream(ReplyStream):
    def __init__(self) -> None:
        super().__init__()
        self._message = _PartialObject()
        self._blocks: list[Payload] = []  # of its content, other than text
        self._text = _SurrogateBuffer()
        self._reasoning = _SurrogateBuffer()
        self._usage: object = None
        self._finish_reason: object = None
        self._has_choice = False

    @property
    def is_cut_short(self) -> bool:
        return self._has_choice and not (self.done or self._finish_reason)

    def _reply(self) -> Reply:
        message = self._message.assemble()
        if self._blocks:
            message["content"] = _content_of(self._blocks, message["content"])
        return make_reply(message, self._usage, self._finish_reason)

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
        if blocks := objects_at(part, "content"):
            # Mistral sends blocks while the model thinks, and then goes on in strings.
            self._blocks += [block for block in blocks if "text" not in block]
            part = part | {"content": text_in(part)}
        self._message.add(part)
        text = self._text.feed(text_in(part))
        reasoning = self._reasoning.feed(reasoning_in(part))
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


def _content_of(blocks: list[Payload], text: str) -> list[Payload]:
    """Return streamed content as a whole reply has it: one thought, and one text."""
    content = [block for block in blocks if "thinking" not in block]
    pieces = [text_in({"content": block.get("thinking")}) for block in blocks]
    if thought := well_formed("".join(pieces)):
        thinking = [{"type": "text", "text": thought}]
        content.insert(0, {"type": "thinking", "thinking": thinking})
    if text:
        content.append({"type": "text", "text": text})
    return content
