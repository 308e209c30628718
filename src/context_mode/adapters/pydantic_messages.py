"""Pydantic AI's messages. One request may hold several results and a user's prompt, so each of its parts is a piece."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from operator import is_
from typing import Any

from pydantic_ai import messages as pai

from context_mode.adapters.dialect import (
    Content,
    ForeignDialect,
    Role,
    as_json,
    media,
    parsed,
    reply,
    sealed,
    text,
    with_rest,
)
from context_mode.core.messages import Message

# A part and the request that holds it, or a whole response twice. What we write has no request.
Held = tuple[Any, Any]

# These tell the framework what is in force, wherever in the history they were recorded.
_STANDING = (
    pai.SystemPromptPart,
    pai.InstructionCapabilityPart,
    pai.InstructionBaselinePart,
    pai.InstructionDeltaPart,
    pai.ToolAvailabilityDeltaPart,
    pai.CapabilityLoadDeltaPart,
    pai.ModelSettingsDeltaPart,
    pai.CompactionPart,
)


def pieces_of(messages: Sequence[pai.ModelMessage]) -> list[Held]:
    return [
        (part, message) for message in messages for part in (message.parts if message.kind == "request" else (message,))
    ]


def messages_of(pieces: Sequence[Held]) -> list[pai.ModelMessage]:
    messages: list[pai.ModelMessage] = []
    for _, group in groupby(pieces, key=lambda piece: id(piece[1])):
        parts, (holder, *_) = zip(*group, strict=True)
        if holder is None:
            messages.append(pai.ModelRequest(list(parts)))
        elif holder.kind == "response":
            messages += parts
        elif len(parts) == len(holder.parts) and all(map(is_, parts, holder.parts)):
            messages.append(holder)
        else:
            messages.append(replace(holder, parts=list(parts)))
    return messages


class PydanticAI(ForeignDialect[Held]):
    def views(self, pieces: Sequence[Held]) -> list[Any]:
        # Not a request part's every field: a result's metadata may be any object, of any size.
        return [
            [*map(vars, part.parts)]
            if part is holder
            else (part.part_kind, getattr(part, "content", part), getattr(part, "tool_call_id", None))
            for part, holder in pieces
        ]

    def role(self, piece: Held) -> Role:
        part = piece[0]
        if isinstance(part, pai.ModelResponse):
            return "assistant"
        if isinstance(part, pai.UserPromptPart):
            return "user"
        if isinstance(part, pai.ToolReturnPart) or (part.part_kind == "retry-prompt" and part.tool_name):
            return "tool"
        # The rest, such as a validator's feedback, is not the user speaking: it opens no turn and sets no rule.
        return "standing" if isinstance(part, _STANDING) and getattr(part, "scope", "") != "request" else "rider"

    def message(self, unit: list[Held]) -> Message:
        part, role, rest = unit[0][0], self.role(unit[0]), list(map(self.weight, unit[1:]))
        if role == "assistant":
            return self._reply(part, rest)
        message: Message = {"role": role, "content": self.read_content(unit[0])}
        if role == "tool":
            message["tool_call_id"] = part.tool_call_id
        return with_rest(message, rest)

    def _reply(self, response: pai.ModelResponse, rest: list[Any]) -> Message:
        texts, calls, signed = [], [], []
        for part in response.parts:
            if isinstance(part, pai.TextPart):
                texts.append(part.content)
            elif isinstance(part, pai.ToolCallPart):
                calls.append((part.tool_call_id, part.tool_name, part.args_as_json_str()))
            elif _is_signed(part, response):
                signed.append(_weight(part))
            else:
                rest.append(self.part(part.content) if isinstance(part, pai.FilePart) else _weight(part))
        # With a field of ours in it, the engine never joins it to a neighbouring response.
        return reply("\n\n".join(texts), calls, rest, signed) | {"response": True}

    def weight(self, piece: Held) -> str:
        return _weight(piece[0])

    def content(self, piece: Held) -> Content:
        part = piece[0]
        if isinstance(part, pai.UserPromptPart):
            return part.content if isinstance(part.content, str) else list(part.content)
        if not isinstance(part, pai.ToolReturnPart):
            return str(part.model_response())
        return [part.model_response_str(), *part.files] if part.files else part.model_response_str()

    def part(self, part: Any) -> dict[str, Any]:
        if isinstance(part, str | pai.TextContent):
            return text(part if isinstance(part, str) else part.content)
        if isinstance(part, pai.CachePoint):
            return text("")
        detail = (part.vendor_metadata or {}).get("detail")
        if isinstance(part, pai.BinaryContent):
            return media(part.media_type.partition("/")[0], part.base64, detail)
        return media("image" if isinstance(part, pai.ImageUrl) else "file", None, detail)

    def text_part(self, text: str) -> str:
        return text

    def written(self, message: Message, sent: list[Held]) -> Held:
        if message["role"] != "tool":
            return (pai.SystemPromptPart if message["role"] == "system" else pai.UserPromptPart)(
                message["content"]
            ), None
        id = message["tool_call_id"]
        response = next(part for part, _ in reversed(sent) if isinstance(part, pai.ModelResponse))
        name = next(call.tool_name for call in response.tool_calls if call.tool_call_id == id)
        return pai.ToolReturnPart(name, message["content"], id), None

    def with_content(self, unit: list[Held], content: Content) -> list[Held]:
        part, holder = unit[0]
        if not isinstance(part, pai.ModelResponse):
            return [(replace(part, content=content), holder), *unit[1:]]
        texts = iter([str(content)])  # the first text has all of it
        parts = [replace(p, content=next(texts, "…")) if isinstance(p, pai.TextPart) else p for p in part.parts]
        return _with_parts(unit, parts)

    def with_arguments(self, unit: list[Held], arguments: dict[str, str]) -> list[Held]:
        def shortened(part: Any) -> Any:
            if not (isinstance(part, pai.ToolCallPart) and part.tool_call_id in arguments):
                return part
            short = arguments[part.tool_call_id]
            return replace(part, args=short if isinstance(part.args, str) else parsed(short))

        return _with_parts(unit, list(map(shortened, unit[0][0].parts)))

    def unsigned(self, unit: list[Held]) -> list[Held]:
        response = unit[0][0]
        return _with_parts(unit, [p for p in response.parts if not _is_signed(p, response)] or [pai.TextPart("…")])


PYDANTIC = PydanticAI()


def _with_parts(unit: list[Held], parts: list[Any]) -> list[Held]:
    response = replace(unit[0][0], parts=parts)
    return [(response, response), *unit[1:]]


def _weight(part: Any) -> str:
    if isinstance(part, pai.BaseToolCallPart):
        return f"{part.tool_name} {part.args_as_json_str()}"
    if isinstance(part, pai.BaseToolReturnPart):
        return part.model_response_str()
    if isinstance(part, pai.ThinkingPart):
        return part.content or sealed(part.signature)
    if isinstance(part, pai.CompactionPart):
        return part.content or sealed(part.encrypted_content)
    if isinstance(part, pai.ToolAvailabilityDeltaPart):
        return repr(part)  # about as long as the note that the framework writes for it
    if hasattr(part, "model_response"):
        return str(part.model_response())
    content = getattr(part, "content", None) or getattr(part, "transcript", None) or ""
    return content if isinstance(content, str) else as_json(content)


def _is_signed(part: object, response: pai.ModelResponse) -> bool:
    """Claude's thinking. OpenAI and Gemini use the same field for signatures that must stay."""
    if not (isinstance(part, pai.ThinkingPart) and part.signature):
        return False
    return part.provider_name == "anthropic" or "claude" in (response.model_name or "").lower()
