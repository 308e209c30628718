"""OpenAI's chat completions, which most other servers also speak."""

from typing import Any

from context_mode.formats import blocks
from context_mode.formats.provider import (
    Body,
    ProviderCodec,
    RequestFields,
    ShapeError,
    TokenCounts,
    count_at,
    list_field,
)
from context_mode.messages.message import (
    Call,
    Content,
    Message,
    Opaque,
    Part,
    Result,
    Role,
    Text,
)
from context_mode.messages.models import CLAUDE_MARKER, OPENAI_MARKER
from context_mode.messages.origins import origin_of
from context_mode.messages.values import Payload, is_objects, listed

_ROLES: dict[str, Role] = {**blocks.OPENAI_ROLES, "tool": "tool", "function": "tool"}
# Fields beside the content that the model reads too.
_COUNTED_FIELDS = (
    "reasoning_content",
    "reasoning",
    "reasoning_details",
    "thinking",
    "thinking_blocks",
    "refusal",
    "parts",
)
_FIELDS_WITHOUT_CONTENT = {
    "role",
    "name",
    "tool_call_id",
    "audio",
    "annotations",
    *_COUNTED_FIELDS,
}
# Where other libraries keep a message's content, its calls, or the id of its call.
_FOREIGN_FIELDS = ("parts", "toolCalls", "toolInvocations")
_FOREIGN_CALL_IDS = ("tool_call_ids", "toolCallId", "call_id", "tool_use_id")
# Gateways to Claude agree only on text.
_MARKED_BLOCKS = {
    CLAUDE_MARKER: ("text",),
    OPENAI_MARKER: ("text", "image_url", "input_audio", "file"),
}


class _Field(Opaque):
    """Reasoning that is in a field of the message, and so not in its content."""

    __slots__ = ()


class ChatCodec(ProviderCodec):
    name = "chat"
    title = "OpenAI's chat format"
    expected = (
        'an object with a "role" and a "content" (a string, or parts that each have '
        'a "type"), where a call is in "tool_calls" and its result has a "tool_call_id"'
    )
    marker_fields = (CLAUDE_MARKER, OPENAI_MARKER)

    def check(self, payload: Payload) -> Payload:
        blocks.check_role(payload.get("role"), _ROLES)
        blocks.check_content(payload.get("content"))
        for key in ("name", "tool_call_id"):
            if not isinstance(payload.get(key), str | None):
                raise ShapeError(f'"{key}" must be a string')
        if calls := _written_calls(payload):
            _check_calls(calls, payload["role"])
        return payload

    def check_understood(self, payload: Payload) -> None:
        foreign = list(_FOREIGN_FIELDS)
        if payload["role"] == "tool" and not payload.get("tool_call_id"):
            foreign += _FOREIGN_CALL_IDS
        for name in foreign:
            if payload.get(name):
                raise ShapeError(f'it has "{name}", which is another library\'s')
        if "content" not in payload and not _may_lack_content(payload):
            raise ShapeError('it has no "content"')
        blocks.check_blocks(payload.get("content"))

    def read(self, payload: Payload) -> Message:
        role = _ROLES[payload["role"]]
        content = payload.get("content")
        if len(payload) == 2 and type(content) is str and role != "tool":
            return Message(role, (Text(content, origin_of(content, role)),), payload)

        read = blocks.read_content(content, role)
        parts: list[Part] = list(read)
        if role == "tool":
            parts = [Result(payload.get("tool_call_id") or "", read)]
        parts += read_reasoning_fields(payload)
        parts += map(_read_call, _written_calls(payload))
        return Message(role, tuple(parts), payload, payload.get("name"))

    def write(self, message: Message) -> Payload:
        payload = self.fields_of(message, message.role)
        if not message.name:
            payload.pop("name", None)
        if message.role == "tool":
            result = message.results[0]
            if message.payload is None:
                payload["tool_call_id"] = result.call_id
            payload["content"] = blocks.write_content(result.content)
            return payload

        content = [part for part in message.parts if _is_content(part)]
        calls = [_write_call(call) for call in message.calls]
        if content or not calls:
            payload["content"] = blocks.write_content(content)
        elif payload.get("content"):
            payload["content"] = None
        if payload.get("tool_calls"):
            payload["tool_calls"] = calls
        elif calls:
            payload["function_call"] = calls[0]["function"]
        return payload

    def new_result(self, call: Call, text: str) -> Message:
        if isinstance(call.payload, _FunctionCall):
            return self.read({"role": "function", "name": call.name, "content": text})
        return super().new_result(call, text)

    def without_signed_thinking(self, message: Message) -> Message | None:
        payload = without_signed_fields(message.payload)
        if isinstance(content := payload.get("content"), list):
            unsigned = [part for part in content if not blocks.is_signed_thinking(part)]
            payload["content"] = unsigned
            if not unsigned:
                payload["content"] = None if message.calls else "…"
        return self.read(payload)

    def with_marker(
        self, message: Message, field: str, marker: Payload
    ) -> Message | None:
        if message.payload["role"] == "function":
            return None  # its content must be a string
        return self._marked(message, "content", {field: marker}, _MARKED_BLOCKS[field])

    def joins_replies(self, first: Message, second: Message) -> bool:
        """Strict chat templates refuse two plain replies in a row."""
        fields = {*first.payload, *second.payload}
        return fields <= {"role", "content", "name"}

    def read_request(self, body: Body) -> RequestFields:
        tools = [*list_field(body, "tools"), *list_field(body, "functions")]
        if reply_format := body.get("response_format"):
            tools.append(reply_format)
        return RequestFields(
            history=listed(body.get("messages"), '"messages"'),
            model=body.get("model"),
            tools=tools,
            max_tokens=body.get("max_completion_tokens") or body.get("max_tokens"),
        )

    def tool(self, name: str, description: str, parameters: Payload) -> Payload:
        function = {"name": name, "description": description, "parameters": parameters}
        return {"type": "function", "function": function}

    def read_usage(self, usage: Payload) -> TokenCounts | None:
        prompt = count_at(usage, "prompt_tokens")
        reply = count_at(usage, "completion_tokens")
        if prompt is None and reply is None:
            return None
        cached = count_at(usage, "prompt_tokens_details", "cached_tokens")
        if cached is None:
            cached = count_at(usage, "prompt_cache_hit_tokens")  # DeepSeek
        if cached is None:
            cached = count_at(usage, "cache_read_input_tokens")  # gateways to Claude
        written = count_at(usage, "prompt_tokens_details", "cache_write_tokens")
        if written is None:
            written = count_at(usage, "cache_creation_input_tokens")
        return TokenCounts(prompt, cached, reply, written)


CHAT = ChatCodec()


def text_of(payload: Payload) -> str:
    """Return the text of a chat message, without its calls or reasoning."""
    return CHAT.read(payload).text


def read_reasoning_fields(payload: Payload) -> list[Content]:
    """Read what the model is sent from the fields beside a message's content."""
    parts: list[Content] = []
    for name in _COUNTED_FIELDS:
        value = payload.get(name)
        if not value:
            continue
        for item in value if isinstance(value, list) else [value]:
            thought = blocks.read_thought(item)
            signed = name == "thinking_blocks"
            if name == "reasoning_details":
                signed = thought.signed
            parts.append(_Field(thought.text, sealed=thought.sealed, signed=signed))
    return parts


def without_signed_fields(payload: Payload) -> Payload:
    """Return a copy without Claude's thinking. Other reasoning stays."""
    payload = dict(payload)
    if payload.get("thinking_blocks"):
        del payload["thinking_blocks"]
    if isinstance(details := payload.get("reasoning_details"), list):
        unsigned = [item for item in details if not blocks.is_signed_thinking(item)]
        payload["reasoning_details"] = unsigned
    return payload


class _FunctionCall(dict[str, Any]):
    """The one call of OpenAI's older format, in the newer shape but with no id."""


def _written_calls(payload: Payload) -> Any:
    if calls := payload.get("tool_calls"):
        return calls
    if older := payload.get("function_call"):
        return [_FunctionCall(function=older)]
    return []


def _check_calls(calls: Any, role: str) -> None:
    if role != "assistant" or not is_objects(calls):
        raise ShapeError(
            '"tool_calls" must be a list of objects, in a message of the assistant'
        )
    for call in calls:
        body = call.get("function") or call.get("custom")
        if not (isinstance(body, dict) and isinstance(body.get("name"), str)):
            raise ShapeError('each of "tool_calls" needs a "function" with a "name"')
        if not isinstance(call.get("id"), str | None):
            raise ShapeError('the "id" of a tool call must be a string')


def _may_lack_content(payload: Payload) -> bool:
    if _written_calls(payload):
        return True
    filled = {name for name, value in payload.items() if value}
    return filled <= _FIELDS_WITHOUT_CONTENT


def _is_content(part: Part) -> bool:
    return not isinstance(part, Call | _Field)


def _arguments_path(call: Payload) -> tuple[str, str]:
    kind = "function" if call.get("function") else "custom"
    if "arguments" not in call[kind] and "input" in call[kind]:
        return kind, "input"
    return kind, "arguments"


def _read_call(call: Payload) -> Call:
    kind, field = _arguments_path(call)
    arguments = blocks.arguments_text(call[kind].get(field) or "")
    name = call[kind]["name"]
    return Call(call.get("id") or "", name, arguments, call, free_text=kind == "custom")


def _write_call(call: Call) -> Payload:
    written: Payload = call.payload
    if call.arguments == _read_call(written).arguments:
        return written
    kind, field = _arguments_path(written)
    arguments = blocks.arguments_like(written[kind][field], call.arguments)
    return written | {kind: written[kind] | {field: arguments}}
