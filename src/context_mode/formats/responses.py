"""The items of OpenAI's Responses API. A reply is a run of items, cut as one."""

import json
from collections.abc import Sequence
from typing import Any

from context_mode.formats import blocks
from context_mode.formats.provider import (
    Body,
    ProviderCodec,
    RequestFields,
    ShapeError,
    TokenCounts,
    count_at,
    field_at,
    list_field,
)
from context_mode.messages.message import (
    Call,
    Content,
    Media,
    Message,
    Opaque,
    Origin,
    Result,
    Text,
    join_texts,
)
from context_mode.messages.models import OPENAI_MARKER
from context_mode.messages.pairing import ShapeRules
from context_mode.messages.values import Payload, as_json, is_objects

# The calls that the client answers, and the field with their arguments.
_FUNCTION_CALLS = {"function_call": "arguments", "custom_tool_call": "input"}
_BUILT_IN_CALLS = (
    "shell_call",
    "local_shell_call",
    "apply_patch_call",
    "computer_call",
)
_RESULTS = {f"{call}_output" for call in (*_FUNCTION_CALLS, *_BUILT_IN_CALLS)}
_OTHER_REPLY_ITEMS = ("reasoning", "program", "mcp_approval_request")
# The items that can hold a cache marker, and the field with their blocks.
_MARKED_ITEMS = {
    "message": "content",
    "function_call_output": "output",
    "custom_tool_call_output": "output",
}
_MARKED_BLOCKS = ("input_text", "input_image", "input_file")
# These say what is in force from their place on. A tool search stays with its output.
_STANDING = (
    "compaction",
    "additional_tools",
    "mcp_list_tools",
    "configuration_update",
    "tool_search_call",
    "tool_search_output",
)
# Codex opens a message with this when one of its agents gives another a task.
_NEW_TASK = "Message Type: NEW_TASK"
# Codex sends this with a message. These keys in it list something for each part.
_CODEX_NOTES = "internal_chat_message_metadata_passthrough"
_NOTES_ON_PARTS = ("content_item_kinds", "content_item_metadata")


class ResponsesCodec(ProviderCodec):
    name = "responses"
    title = "OpenAI's Responses format"
    expected = (
        'an object with a "role" and a "content", or an item with a "type" such as '
        'function_call or function_call_output, and a "call_id"'
    )
    history_field = "input"
    shape = ShapeRules(reply_spans_messages=True)
    marker_fields = (OPENAI_MARKER,)

    def check(self, payload: Payload) -> Payload:
        if not isinstance(payload.get("type"), str | None):
            raise ShapeError('"type" must be a string')
        kind = _kind(payload)
        if kind == "message":
            _check_message(payload)
        elif kind == "item_reference":
            if "id" not in payload or payload.keys() - {"id", "type"}:
                raise ShapeError('it has neither a "role" nor a "type"')
        elif kind in _FUNCTION_CALLS:
            for name in ("call_id", "name", _FUNCTION_CALLS[kind]):
                if not isinstance(payload.get(name), str):
                    raise ShapeError(f'a {kind} needs a string "{name}"')
        elif kind in _RESULTS and kind != "computer_call_output":
            blocks.check_content(payload.get("output"), "output")
        return payload

    def read(self, payload: Payload) -> Message:
        kind = _kind(payload)
        if kind == "message":
            role = blocks.OPENAI_ROLES[payload["role"]]
            return Message(role, blocks.read_content(payload["content"], role), payload)
        if kind in _RESULTS:
            return Message("tool", (_read_result(payload),), payload)
        if kind in _FUNCTION_CALLS or kind in _BUILT_IN_CALLS:
            by_program = field_at(payload, "caller", "type") == "program"
            call = _read_call(payload)
            return Message("assistant", (call,), payload, bound=by_program)
        if _is_between_clients_agents(payload):
            return _read_agent_message(payload)
        if kind in _OTHER_REPLY_ITEMS or kind.endswith("_call"):
            return Message("assistant", (_read_other(payload),), payload)
        return Message("other", (_read_other(payload),), payload)

    def write(self, message: Message) -> Payload:
        if results := message.results:
            return _with_output(message.payload, results[0].content)
        payload = self.fields_of(message, message.role)
        kind = _kind(payload)
        if kind in _FUNCTION_CALLS:
            payload[_FUNCTION_CALLS[kind]] = message.calls[0].arguments
        elif kind in _BUILT_IN_CALLS and payload.get(field := _action_field(payload)):
            payload[field] = json.loads(message.calls[0].arguments)
        elif kind == "message" and message.role == "assistant":
            payload["content"] = _write_reply(message)
        elif kind == "message":
            payload["content"] = blocks.write_content(message.parts, "input_text")
            _drop_notes_on_parts(payload)
        elif _is_between_clients_agents(payload):
            payload["content"] = [
                blocks.write_block(part, "input_text") for part in message.parts
            ]
            _drop_notes_on_parts(payload)
        return payload

    def merge_fields(self, payloads: Sequence[Payload]) -> Payload:
        merged = super().merge_fields(payloads)
        merged.pop("id", None)  # the server would take it for the message that it holds
        return merged

    def new_result(self, call: Call, text: str) -> Message:
        kind = call.payload["type"]
        item: Payload = {"type": f"{kind}_output", "call_id": call.id}
        if kind == "apply_patch_call":
            item["status"] = "failed"
        elif kind == "computer_call":
            item["output"] = {"type": "computer_screenshot"}
        elif kind == "local_shell_call":
            item["id"] = call.id
        return self.read(_with_output(item, (Text(text, Origin.HARNESS),)))

    def without_signed_thinking(self, message: Message) -> Message | None:
        if _kind(message.payload) == "reasoning":
            return None
        return super().without_signed_thinking(message)

    def with_marker(
        self, message: Message, field: str, marker: Payload
    ) -> Message | None:
        name = _MARKED_ITEMS.get(_kind(message.payload))
        if name is None or message.role == "assistant":
            return None
        return self._marked(message, name, {field: marker}, _MARKED_BLOCKS)

    def stands(self, message: Message, is_first: bool) -> bool:
        if _kind(message.payload) == "agent_message":
            return message.role == "system"
        if message.role == "system":
            # Joined to the system prompt, it would lose its id and its place.
            return not is_first and bool(message.payload.get("id"))
        return message.payload.get("type") in _STANDING

    def goes_last(self, message: Message) -> bool:
        return _kind(message.payload) == "compaction_trigger"

    def read_request(self, body: Body) -> RequestFields | None:
        if body.get("previous_response_id") or body.get("conversation"):
            return None
        tools = list_field(body, "tools")
        if reply_format := field_at(body, "text", "format"):
            tools.append(reply_format)
        instructions = body.get("instructions") or None
        if not isinstance(instructions, str | None):
            raise ShapeError('"instructions" must be a string')
        return RequestFields(
            history=_history_of(body),
            model=body.get("model"),
            instructions=instructions,
            tools=tools,
            max_tokens=body.get("max_output_tokens"),
        )

    def write_request(self, body: Body, history: list[Any], system: Any) -> Payload:
        is_list = not isinstance(body.get("input"), str | None)
        if not is_list and history == _history_of(body):
            return dict(body)
        return super().write_request(body, history, system)

    def tool(self, name: str, description: str, parameters: Payload) -> Payload:
        return {
            "type": "function",
            "name": name,
            "description": description,
            "parameters": parameters,
            "strict": False,
        }

    def read_usage(self, usage: Payload) -> TokenCounts | None:
        if not usage.get("input_tokens_details"):
            return None
        return TokenCounts(
            prompt=count_at(usage, "input_tokens"),
            cached=count_at(usage, "input_tokens_details", "cached_tokens"),
            reply=count_at(usage, "output_tokens"),
            written=count_at(usage, "input_tokens_details", "cache_write_tokens"),
        )


RESPONSES = ResponsesCodec()


def _history_of(body: Body) -> list[Any]:
    given = body.get("input")
    if isinstance(given, str):
        return [{"role": "user", "content": given}]
    return list_field(body, "input")


def _kind(item: Payload) -> str:
    if kind := item.get("type"):
        return str(kind)
    return "message" if "role" in item else "item_reference"


def _check_message(item: Payload) -> None:
    blocks.check_role(item.get("role"), blocks.OPENAI_ROLES)
    if item.get("content") is None:
        raise ShapeError('it has no "content"')
    blocks.check_content(item["content"])
    blocks.check_blocks(item["content"])


def _call_id(item: Payload) -> str:
    return str(item.get("call_id") or item.get("id") or "")


def _action_field(call: Payload) -> str:
    """Return the field with the arguments of a built-in call."""
    return next(filter(call.get, ("action", "actions")), "operation")


def _read_call(item: Payload) -> Call:
    kind = item["type"]
    if kind in _BUILT_IN_CALLS:
        arguments = as_json(item.get(_action_field(item)) or {})
        name = kind.removesuffix("_call")
        return Call(_call_id(item), name, arguments, item, rigid=True)
    return Call(
        _call_id(item),
        item["name"],
        item[_FUNCTION_CALLS[kind]],
        item,
        free_text=kind == "custom_tool_call",
        deferred=bool(item.get("async")),
    )


def _read_result(item: Payload) -> Result:
    output = item.get("output")
    content: tuple[Content, ...]
    if item["type"] == "computer_call_output":
        image = str(field_at(output, "image_url") or "")
        content = (Media("image", image, payload=output, required=True),)
    elif item["type"] == "shell_call_output" and isinstance(output, list):
        content = tuple(map(_read_shell_output, output))
    else:
        content = blocks.read_content(output, "tool")
    return Result(_call_id(item), content, item)


def _read_shell_output(chunk: Payload) -> Text:
    lines = [str(chunk.get("stdout", "")), str(chunk.get("stderr", ""))]
    lines.append(as_json(chunk.get("outcome")))
    return Text("\n".join(lines), Origin.TOOL, chunk)


def _is_between_clients_agents(item: Payload) -> bool:
    # One that names its `agent` passed between the server's own agents.
    if _kind(item) != "agent_message" or item.get("agent"):
        return False
    return is_objects(item.get("content"))


def _read_agent_message(item: Payload) -> Message:
    """Read a task, which holds like a later system message, or else a report."""
    parts = tuple(map(_read_agent_block, item["content"]))
    if join_texts(parts).startswith(_NEW_TASK):
        return Message("system", parts, item)
    return Message("other", parts, item)


def _read_agent_block(block: Payload) -> Content:
    if encrypted := block.get("encrypted_content"):
        return Opaque("", block, sealed=len(str(encrypted)))
    return blocks.read_block(block, "other")


def _read_other(item: Payload) -> Content:
    kind = _kind(item)
    if kind == "image_generation_call":
        return Media("image", str(item.get("result") or ""), required=True)
    if kind not in ("reasoning", "compaction"):
        return Opaque(as_json(item))
    signed = _is_claudes_thinking(item)
    if whole := _reasoning_text(item.get("content")):
        return Opaque(whole, signed=signed)
    summary = _reasoning_text(item.get("summary"))
    sealed = len(str(item.get("encrypted_content") or ""))
    return Opaque(summary, sealed=sealed, signed=signed)


def _reasoning_text(content: Any) -> str:
    if is_objects(content) or isinstance(content, str):
        return join_texts(blocks.read_content(content, "assistant"))
    return as_json(content) if content else ""


def _is_claudes_thinking(item: Payload) -> bool:
    """The Agents SDK carries it so. OpenAI's own is not bound to the history."""
    if field_at(item, "provider_data", "thinking_blocks"):
        return True
    model = str(field_at(item, "provider_data", "model"))
    return "claude" in model.lower() and bool(item.get("encrypted_content"))


def _drop_notes_on_parts(item: Payload) -> None:
    """Remove Codex's notes on a message's parts, which an edit may have moved."""
    notes = item.get(_CODEX_NOTES)
    if isinstance(notes, dict):
        kept = (name for name in notes if name not in _NOTES_ON_PARTS)
        item[_CODEX_NOTES] = {name: notes[name] for name in kept}


def _write_reply(message: Message) -> str | list[Any]:
    content = blocks.write_content(message.parts, "output_text")
    if isinstance(content, str) and isinstance(message.payload["content"], list):
        return [{"type": "output_text", "text": content, "annotations": []}]
    return content


def _with_output(item: Payload, content: tuple[Content, ...]) -> Payload:
    if item["type"] == "computer_call_output":
        return item  # it is a screenshot, which can only stay whole
    if item["type"] != "shell_call_output":
        return item | {"output": blocks.write_content(content, "input_text")}
    last: Payload = {"outcome": {"type": "timeout"}}
    if content and content[-1].payload is not None:
        last = content[-1].payload
    return item | {"output": [last | {"stdout": join_texts(content), "stderr": ""}]}
