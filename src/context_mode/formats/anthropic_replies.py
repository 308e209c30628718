"""Replies in Anthropic's format, from a whole message or from its stream."""

from typing import Any

from context_mode.formats.provider import field_at
from context_mode.formats.replies import Delta, Reply, ReplyStream
from context_mode.formats.streams import objects_at, parse_json
from context_mode.messages.values import Payload, well_formed

# A Reply names these reasons as the chat format does.
_FINISH_REASONS = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content_filter",
}
# Strings that a stream sends in pieces.
_TEXT_FIELDS = ("text", "thinking", "signature", "partial_json")


class _AnthropicReply(Reply):
    __slots__ = ()

    @property
    def reasoning(self) -> str:
        blocks = objects_at(self.message, "content")
        return "".join(_string_at(block, "thinking") for block in blocks)


def read_message(content: object) -> Reply | None:
    """Return the reply in a parsed message, or None if it isn't one."""
    if not isinstance(field_at(content, "content"), list):
        return None
    blocks = objects_at(content, "content")
    usage = field_at(content, "usage")
    return _make_reply(blocks, usage, _string_at(content, "stop_reason"))


class AnthropicStream(ReplyStream):
    def __init__(self) -> None:
        super().__init__()
        self._blocks: dict[str, _PartialBlock] = {}  # by their index
        self._usage: dict[str, Any] = {}
        self._stop_reason = ""

    @property
    def is_cut_short(self) -> bool:
        return self.first_event is not None and not (self.done or self._stop_reason)

    def _reply(self) -> Reply:
        blocks = [block.assemble() for block in self._blocks.values()]
        return _make_reply(blocks, self._usage or None, self._stop_reason)

    def _read_event(self, event: Payload) -> list[Delta]:
        match event.get("type"):
            case "message_start":
                self._add_usage(field_at(event, "message", "usage"))
            case "content_block_start":
                return [self._block_of(event).open(event.get("content_block"))]
            case "content_block_delta":
                return [self._block_of(event).add(event.get("delta"))]
            case "message_delta":
                self._add_usage(event.get("usage"))
                self._stop_reason = _string_at(event.get("delta"), "stop_reason")
            case "message_stop":
                self.done = True
        return []

    def _block_of(self, event: Payload) -> "_PartialBlock":
        return self._blocks.setdefault(str(event.get("index")), _PartialBlock())

    def _add_usage(self, usage: object) -> None:
        """Later counts are totals. One that is null leaves the earlier in place."""
        if not isinstance(usage, dict):
            return
        for name, count in usage.items():
            if count is not None:
                self._usage[name] = count


class _PartialBlock:
    """A content block that arrives in parts."""

    def __init__(self) -> None:
        self._fields: Payload = {"type": "text"}
        self._pieces: dict[str, list[str]] = {}

    def open(self, block: object) -> Delta:
        if isinstance(block, dict):
            self._fields |= block
        return self.add(block)

    def add(self, delta: object) -> Delta:
        for name in _TEXT_FIELDS:
            if piece := _string_at(delta, name):
                self._pieces.setdefault(name, []).append(piece)
        if citation := field_at(delta, "citation"):
            earlier = objects_at(self._fields, "citations")
            self._fields["citations"] = [*earlier, citation]
        return Delta(_string_at(delta, "text"), _string_at(delta, "thinking"))

    def assemble(self) -> Payload:
        block = dict(self._fields)
        for name, pieces in self._pieces.items():
            block[name] = well_formed("".join(pieces))
        arguments = parse_json(block.pop("partial_json", None))
        if isinstance(arguments, dict):
            block["input"] = arguments
        return block


def _string_at(holder: object, name: str) -> str:
    value = field_at(holder, name)
    return value if isinstance(value, str) else ""


def _make_reply(blocks: list[Payload], usage: object, stop_reason: str) -> Reply:
    content = [block for block in blocks if _may_be_sent_back(block)]
    if not isinstance(usage, dict):
        usage = None
    finish_reason = _FINISH_REASONS.get(stop_reason, stop_reason) or None
    message = {"role": "assistant", "content": content}
    return _AnthropicReply(message, usage, finish_reason)


def _may_be_sent_back(block: Payload) -> bool:
    """Anthropic may write an empty text block, but refuses a request that has one."""
    return block.get("type") != "text" or bool(_string_at(block, "text"))
