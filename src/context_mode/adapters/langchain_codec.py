"""LangChain's messages, with the blocks of its standard format and of each provider."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

from context_mode.adapters.object_codec import ObjectCodec
from context_mode.formats import blocks, markers
from context_mode.formats.chat import read_reasoning_fields, without_signed_fields
from context_mode.formats.codec import is_signed
from context_mode.formats.provider import field_at
from context_mode.messages.editing import Parts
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
from context_mode.messages.values import Payload, as_json

_ROLES_BY_CLASS: dict[type, Role] = {
    HumanMessage: "user",
    AIMessage: "assistant",
    ToolMessage: "tool",
    SystemMessage: "system",
}
_MEDIA_BLOCKS = ("image", "audio", "video", "file", "media")
# Blocks that repeat one of `tool_calls`, and the field with its arguments.
_CALL_BLOCKS = {
    "tool_use": "input",
    "tool_call": "args",
    "function_call": "arguments",
    "invalid_tool_call": "args",
}
_THINKING_BLOCKS = ("thinking", "redacted_thinking", "reasoning", "reasoning_content")


class LangChainCodec(ObjectCodec):
    name = "langchain"
    unread = ("id", "artifact")
    marker_fields = (CLAUDE_MARKER, OPENAI_MARKER)
    most_added_markers = 1  # LangChain's caching middleware may add three after us

    def read(self, payload: Any) -> Message:
        role = _role_of(payload)
        if role == "other":
            counted = Opaque(f"{payload.name or ''} {payload.text}")
            return Message(role, (counted,), payload)
        if role == "assistant":
            return Message(role, _read_reply(payload), payload, payload.name)
        content = tuple(_read_block(block, role) for block in _blocks_of(payload))
        if role == "tool":
            return Message(role, (Result(payload.tool_call_id, content),), payload)
        return Message(role, content, payload, payload.name)

    def write(self, message: Message) -> Any:
        if message.role == "tool":
            return _write_result(message.results[0], message.payload)
        content = blocks.write_content(list(filter(_is_content, message.parts)))
        if message.payload is None:
            kind = SystemMessage if message.role == "system" else HumanMessage
            return kind(content)
        update = {"content": content, "name": message.name}
        payload = message.payload.model_copy(update=update)
        if calls := message.calls:
            return _with_arguments(payload, calls)
        return payload

    def merge(self, messages: Sequence[Message], parts: Parts) -> Message:
        if messages[0].role == "assistant":
            # Some integrations put nothing between the blocks of a reply.
            texts = [part.text for part in parts if isinstance(part, Text)]
            parts = (Text("\n\n".join(texts), Origin.ASSISTANT),)
        return super().merge(messages, parts)

    def merge_fields(self, payloads: Sequence[Any]) -> Any:
        extras: Payload = {}
        for payload in payloads:
            extras |= payload.additional_kwargs
        return payloads[-1].model_copy(update={"additional_kwargs": extras})

    def without_signed_thinking(self, message: Message) -> Message:
        extras = without_signed_fields(message.payload.additional_kwargs)
        payload = message.payload.model_copy(update={"additional_kwargs": extras})
        parts = tuple(part for part in message.parts if not is_signed(part))
        if not (message.calls or any(map(_is_content, parts))):
            parts = (Text("…", Origin.HARNESS),)  # providers refuse an empty reply
        return self.with_parts(replace(message, payload=payload), parts)

    def markers_in(self, message: Message, field: str) -> list[Payload]:
        content = message.payload.content
        return [holder[field] for holder in markers.holders(content, field)]

    def with_marker(
        self, message: Message, field: str, marker: Payload
    ) -> Message | None:
        if message.role in ("assistant", "other"):
            return None  # integrations rebuild a reply's blocks, and drop the marker
        given = message.payload.content
        content = markers.marked_content(given, {field: marker}, ("text",))
        if content is None:
            return None
        return self.read(message.payload.model_copy(update={"content": content}))

    def joins_replies(self, first: Message, second: Message) -> bool:
        """Strict chat templates refuse two plain replies in a row."""
        return all(isinstance(part, Text) for part in (*first.parts, *second.parts))


LANGCHAIN = LangChainCodec()


# Reading


def _role_of(payload: Any) -> Role:
    for kind, role in _ROLES_BY_CLASS.items():
        if isinstance(payload, kind):
            return role
    # A ChatMessage names its role.
    return blocks.OPENAI_ROLES.get(getattr(payload, "role", ""), "other")


def _blocks_of(payload: Any) -> list[Any]:
    """Return a message's content as a list of strings and blocks."""
    if isinstance(payload.content, list):
        return payload.content
    return [payload.content]


def _read_block(block: str | Payload, role: Role) -> Content:
    if isinstance(block, str):
        return Text(block, origin_of(block, role))
    if _is_standard_media(block):
        return _read_standard_media(block)
    if block.get("type") == "text-plain" and isinstance(block.get("text"), str):
        return Text(block["text"], Origin.QUOTED, block)  # it is an attached document
    return blocks.read_block(block, role)


def _is_standard_media(block: Payload) -> bool:
    """The providers' own blocks hold their data under `source` or their type's name."""
    kind = str(block.get("type"))
    if "source" in block or kind in block:
        return False
    return kind in _MEDIA_BLOCKS


def _read_standard_media(block: Payload) -> Media:
    kind = blocks.media_kind(block["type"])
    if block["type"] == "media":
        kind = blocks.media_kind(block.get("mime_type"))
    data = block.get("base64") or block.get("data")
    if not isinstance(data, str):
        data = ""
    return Media(kind, data, block.get("detail"), block)


def _read_reply(reply: Any) -> Parts:
    parts: list[Part] = []
    if reply.content:
        parts += [_read_reply_block(block, reply) for block in _blocks_of(reply)]
    parts += read_reasoning_fields(reply.additional_kwargs)
    calls = []
    if isinstance(reply, AIMessage):
        calls = [_read_call(call) for call in reply.tool_calls]
        calls += [_read_call(call) for call in reply.invalid_tool_calls]
    older_call = reply.additional_kwargs.get("function_call")
    if older_call and not calls:
        parts.append(Opaque(as_json(older_call)))
    return (*parts, *calls)


def _read_reply_block(block: str | Payload, reply: Any) -> Content:
    if isinstance(block, str):
        return Text(block, Origin.ASSISTANT)
    if block.get("type") in _CALL_BLOCKS:
        return Opaque("", block)  # it is counted as one of `tool_calls`
    inner = block
    if block.get("type") == "non_standard":
        inner = block.get("value") or {}
    if inner.get("type") in _THINKING_BLOCKS:
        thought = _read_thinking(inner)
        thought.payload = block
        thought.signed = _has_signature(inner) and not _is_from_gemini(reply)
        return thought
    part = _read_block(block, "assistant")
    if not isinstance(part, Text):
        part.required = True  # such as a server's call, which must come back intact
    return part


def _read_thinking(block: Payload) -> Opaque:
    for name in ("thinking", "reasoning", "reasoning_content"):
        if whole := block.get(name):
            return Opaque(blocks.arguments_text(whole))
    if encrypted := block.get("encrypted_content") or block.get("data"):
        return Opaque("", sealed=len(str(encrypted)))
    return Opaque(as_json(block))


def _has_signature(block: Payload) -> bool:
    """Look for it where Anthropic's, the standard and Bedrock's blocks have it."""
    return bool(
        block.get("signature")
        or block["type"] == "redacted_thinking"
        or field_at(block, "extras", "signature")
        or field_at(block, "reasoning_content", "signature")
    )


def _is_from_gemini(reply: Any) -> bool:
    """Its signatures look like Claude's, but they must stay after a cut."""
    provider = str(reply.response_metadata.get("model_provider"))
    model = str(reply.response_metadata.get("model_name"))
    return provider.startswith("google") and "claude" not in model


def _read_call(call: Mapping[str, Any]) -> Call:
    given = call["args"]
    return Call(
        call["id"] or "",
        call["name"] or "",
        blocks.arguments_text(given),
        call,
        free_text=not isinstance(given, dict),  # an invalid call's could not be parsed
    )


# Writing


def _is_content(part: Part) -> bool:
    """Reasoning without a payload is in `additional_kwargs`, and stays there."""
    if isinstance(part, Opaque):
        return part.payload is not None
    return not isinstance(part, Call)


def _write_result(result: Result, payload: Any) -> Any:
    content = blocks.write_content(result.content)
    if payload is None:
        return ToolMessage(content, tool_call_id=result.call_id, status="error")
    return payload.model_copy(update={"content": content})


def _with_arguments(reply: Any, calls: list[Call]) -> Any:
    """Return a reply with these arguments, in every place that repeats its calls."""
    written = [_replace_arguments(call.payload, "args", call) for call in calls]
    valid = len(reply.tool_calls)
    update: Payload = {
        "tool_calls": written[:valid],
        "invalid_tool_calls": written[valid:],
    }
    shrunk = {call.id: call for call in calls if _is_shrunk(call)}
    if isinstance(reply.content, list):
        update["content"] = [_write_block(block, shrunk) for block in reply.content]
    if raw_calls := reply.additional_kwargs.get("tool_calls"):
        raw_calls = [_write_raw_call(raw_call, shrunk) for raw_call in raw_calls]
        update["additional_kwargs"] = reply.additional_kwargs | {
            "tool_calls": raw_calls
        }
    return reply.model_copy(update=update)


def _is_shrunk(call: Call) -> bool:
    return call.arguments != blocks.arguments_text(call.payload["args"])


def _write_block(block: Payload, shrunk: Mapping[Any, Call]) -> Payload:
    field = _CALL_BLOCKS.get(str(block.get("type")))
    call = shrunk.get(block.get("call_id") or block.get("id"))
    if field is None or call is None:
        return block
    return _replace_arguments(block, field, call)


def _write_raw_call(raw_call: Payload, shrunk: Mapping[Any, Call]) -> Payload:
    call = shrunk.get(raw_call.get("id"))
    if call is None or "function" not in raw_call:
        return raw_call
    function = _replace_arguments(raw_call["function"], "arguments", call)
    return raw_call | {"function": function}


def _replace_arguments(holder: Payload, field: str, call: Call) -> Payload:
    return holder | {field: blocks.arguments_like(holder.get(field), call.arguments)}
