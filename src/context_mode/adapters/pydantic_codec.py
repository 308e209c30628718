"""Pydantic AI's message parts, each of which is planned as one message.

A request may hold the system prompt, several results and the user's words, which are
kept or cut apart.
"""

from dataclasses import dataclass
from typing import Any

from pydantic_ai import messages as pai

from context_mode.adapters.object_codec import ObjectCodec, with_fields
from context_mode.formats import blocks
from context_mode.messages.message import (
    Call,
    Content,
    Media,
    Message,
    Opaque,
    Origin,
    Part,
    Result,
    Role,
    Text,
)
from context_mode.messages.models import CLAUDE_MARKER, OPENAI_MARKER
from context_mode.messages.origins import origin_of
from context_mode.messages.pairing import ShapeRules
from context_mode.messages.values import Payload

# These tell the framework what is in force, wherever in the history they were recorded.
_STANDING_PARTS = (
    pai.SystemPromptPart,
    pai.InstructionCapabilityPart,
    pai.InstructionBaselinePart,
    pai.InstructionDeltaPart,
    pai.ToolAvailabilityDeltaPart,
    pai.CapabilityLoadDeltaPart,
    pai.ModelSettingsDeltaPart,
    pai.CompactionPart,
)
# The other parts of a reply. One that has no parts stands for itself.
_OPAQUE_REPLY_PARTS = (
    pai.ThinkingPart,
    pai.NativeToolCallPart,
    pai.NativeToolReturnPart,
    pai.CompactionPart,
    pai.ModelResponse,
)


@dataclass
class SignedThinking:
    """Claude's thinking. The part alone may not tell it from other signed reasoning."""

    part: pai.ThinkingPart


class PydanticCodec(ObjectCodec):
    name = "pydantic-ai"
    shape = ShapeRules(reply_spans_messages=True)
    unread = ("timestamp", "metadata")
    # The framework writes a CachePoint as either, and keeps to the provider's limit.
    marker_fields = (CLAUDE_MARKER, OPENAI_MARKER)
    most_added_markers = 1

    def read(self, payload: Any) -> Message:
        if isinstance(payload, pai.UserPromptPart):
            return Message("user", _read_prompt(payload), payload)
        if _is_result(payload):
            return Message("tool", (_read_result(payload),), payload)
        if part := _read_reply_part(payload):
            return Message("assistant", (part,), payload)
        if isinstance(payload, pai.SystemPromptPart) and is_standing(payload):
            return Message("system", (Text(payload.content, Origin.HARNESS),), payload)
        # The rest, such as a validator's feedback, is not the user speaking. It opens
        # no turn and sets no rule.
        return Message("other", (_read_opaque(payload),), payload)

    def write(self, message: Message) -> Any:
        if message.payload is None:
            return _new_part(message)
        if calls := message.calls:
            arguments = blocks.arguments_like(message.payload.args, calls[0].arguments)
            return with_fields(message.payload, args=arguments)
        if message.role == "user":
            return with_fields(message.payload, content=_write_prompt(message.parts))
        return with_fields(message.payload, content=message.text)

    def without_signed_thinking(self, message: Message) -> None:
        return None  # the thinking is all that the message holds

    def markers_in(self, message: Message, field: str) -> list[Payload]:
        items = [part.payload for part in message.parts]
        return [vars(item) for item in items if isinstance(item, pai.CachePoint)]

    def with_marker(
        self, message: Message, field: str, marker: Payload
    ) -> Message | None:
        if message.role != "user" or not message.text.strip():
            return None
        return self.with_parts(message, (*message.parts, Opaque("", pai.CachePoint())))

    def stands(self, message: Message, is_first: bool) -> bool:
        return message.role != "assistant" and is_standing(message.payload)


PYDANTIC = PydanticCodec()


def is_standing(part: object) -> bool:
    """Tell whether a part stays in force after the request that it is in."""
    return isinstance(part, _STANDING_PARTS) and getattr(part, "scope", "") != "request"


def _read_opaque(part: Any) -> Opaque:
    """Read a part that is only counted."""
    if isinstance(part, pai.ThinkingPart) and not part.content:
        return Opaque("", sealed=len(part.signature or ""))
    if isinstance(part, pai.CompactionPart) and not part.content:
        return Opaque("", sealed=len(part.encrypted_content or ""))
    return Opaque(_counted_text(part))


def _counted_text(part: Any) -> str:
    if isinstance(part, pai.BaseToolCallPart):
        return f"{part.tool_name} {part.args_as_json_str()}"
    if isinstance(part, pai.BaseToolReturnPart):
        return part.model_response_str()
    if isinstance(part, pai.ToolAvailabilityDeltaPart):
        return repr(part)  # about as long as the note that the framework writes for it
    if hasattr(part, "model_response"):
        return str(part.model_response())
    content = getattr(part, "content", None) or getattr(part, "transcript", None)
    return blocks.arguments_text(content or "")


def _read_prompt(part: pai.UserPromptPart) -> tuple[Content, ...]:
    if isinstance(part.content, str):
        return blocks.read_content(part.content, "user")
    return tuple(_read_item(item, "user") for item in part.content)


def _read_item(item: Any, role: Role) -> Content:
    if isinstance(item, str):
        return Text(item, origin_of(item, role), item)
    if isinstance(item, pai.TextContent):
        return Text(item.content, origin_of(item.content, role), item)
    if isinstance(item, pai.CachePoint):
        return Opaque("", item)
    return _read_media(item)


def _read_media(item: Any) -> Media:
    detail = (item.vendor_metadata or {}).get("detail")
    if isinstance(item, pai.BinaryContent):
        return Media(blocks.media_kind(item.media_type), item.base64, detail, item)
    if isinstance(item, pai.ImageUrl):
        return Media("image", detail=detail, payload=item)
    return Media("file", payload=item)


def _is_result(part: object) -> bool:
    if isinstance(part, pai.RetryPromptPart):
        return bool(part.tool_name)
    return isinstance(part, pai.ToolReturnPart)


def _read_result(part: Any) -> Result:
    if isinstance(part, pai.RetryPromptPart):
        return Result(part.tool_call_id, (Text(part.model_response(), Origin.TOOL),))
    text = Text(part.model_response_str(), Origin.TOOL)
    return Result(part.tool_call_id, (text, *map(_read_media, part.files)))


def _read_reply_part(part: Any) -> Part | None:
    """Read a part of a model's response, or return None if it is a request's."""
    if isinstance(part, pai.TextPart):
        return Text(part.content, Origin.ASSISTANT)
    if isinstance(part, pai.ToolCallPart):
        return Call(part.tool_call_id, part.tool_name, part.args_as_json_str())
    if isinstance(part, SignedThinking):
        thought = _read_opaque(part.part)
        thought.signed = True
        return thought
    if isinstance(part, pai.FilePart):
        media = _read_media(part.content)
        media.required = True
        return media
    is_spoken = isinstance(part, pai.SpeechPart) and part.speaker != "user"
    if is_spoken or isinstance(part, _OPAQUE_REPLY_PARTS):
        return _read_opaque(part)
    return None


def _new_part(message: Message) -> Any:
    if results := message.results:
        result = results[0]
        return pai.ToolReturnPart(result.name or "", result.text, result.call_id)
    if message.role == "system":
        return pai.SystemPromptPart(message.text)
    return pai.UserPromptPart(message.text)


def _write_prompt(parts: tuple[Part, ...]) -> str | list[Any]:
    if not parts:
        return ""
    if len(parts) == 1 and isinstance(parts[0], Text) and parts[0].payload is None:
        return parts[0].text
    return [_write_item(part) for part in parts]


def _write_item(part: Part) -> Any:
    if not isinstance(part, Text):
        return part.payload
    if isinstance(part.payload, pai.TextContent):
        return with_fields(part.payload, content=part.text)
    return part.text
