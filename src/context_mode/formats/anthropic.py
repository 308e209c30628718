"""Anthropic's Messages API."""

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
    Message,
    Opaque,
    Origin,
    Part,
    Result,
    Role,
    Text,
    join_texts,
)
from context_mode.messages.models import CLAUDE_MARKER
from context_mode.messages.origins import role_with_results
from context_mode.messages.pairing import ShapeRules
from context_mode.messages.values import Payload, is_objects, listed, plain

_ROLES = ("user", "assistant", "system")
_SERVER_CALLS = ("server_tool_use", "mcp_tool_use")
# Claude Code adds this after the result of a search for tools, with no tag around it.
_TOOL_LOADED = "Tool loaded."
_MARKED_BLOCKS = (
    "text",
    "image",
    "document",
    "search_result",
    "tool_use",
    "tool_result",
)


class AnthropicCodec(ProviderCodec):
    name = "anthropic"
    title = "Anthropic's format"
    expected = (
        'an object with a "role" (user or assistant) and a "content" (a string, or '
        'blocks that each have a "type", such as text, tool_use and tool_result)'
    )
    system_apart = True
    marker_fields = (CLAUDE_MARKER,)
    shape = ShapeRules(
        reply_spans_messages=True,
        results_together=True,
        text_after_results=True,
        system_after_user=True,
    )

    def check(self, payload: Payload) -> Payload:
        if payload.get("type") == "message" and "usage" in payload:
            # It is a whole reply. The API refuses the other fields when they come back.
            payload = {"role": payload.get("role"), "content": payload.get("content")}
        role = payload.get("role")
        if role not in _ROLES:
            raise ShapeError(f'"role" is {role!r:.60}')
        content = payload.get("content")
        if content is None and not (role == "system" and "output_config" in payload):
            raise ShapeError('it has no "content"')
        blocks.check_content(content)
        blocks.check_blocks(content)
        for block in _blocks_of(payload):
            if block["type"] == "tool_use":
                _check_call(block, role)
            elif block["type"] == "tool_result":
                _check_result(block, role)
        return payload

    def read(self, payload: Payload) -> Message:
        role: Role = payload["role"]
        content = payload.get("content")
        if payload.get("clear_at") == "next_user_message":
            # It holds for one turn, so it leaves with that turn and is never quoted.
            counted = Opaque(blocks.arguments_text(content))
            return Message("other", (counted,), payload)
        if not isinstance(content, list):
            return Message(role, blocks.read_content(content, role), payload)
        parts = tuple(_read_part(block, role) for block in content)
        if any(isinstance(part, Result) for part in parts):
            for part in parts:
                if isinstance(part, Text) and part.text == _TOOL_LOADED:
                    part.origin = Origin.HARNESS
            role = role_with_results(parts)
        return Message(role, parts, payload, bound=_continues_server_call(content))

    def write(self, message: Message) -> Payload:
        role = "user" if message.role == "tool" else message.role
        payload = self.fields_of(message, role)
        payload["content"] = _write_content(message.parts)
        return payload

    def with_marker(
        self, message: Message, field: str, marker: Payload
    ) -> Message | None:
        if message.role == "other":
            return None  # the server clears it after its turn
        return self._marked(message, "content", {field: marker}, _MARKED_BLOCKS)

    def joins_replies(self, first: Message, second: Message) -> bool:
        """The message right after a call must answer it."""
        return bool(first.calls)

    def stands(self, message: Message, is_first: bool) -> bool:
        if message.role == "system":
            return not is_first
        may_stand = is_first or message.role == "assistant"
        return may_stand and any(map(self.is_summary, message.parts))

    def carry_over(self, message: Message) -> Message:
        if message.role == "system":
            return message
        compaction = tuple(filter(self.is_summary, message.parts))
        if len(compaction) == len(message.parts):
            return message
        return self.with_parts(message, compaction)

    def is_summary(self, part: Part) -> bool:
        block = part.payload
        if field_at(block, "type") != "compaction":
            return False
        # One with neither has failed, and the server passes over it.
        return bool(block.get("content") or block.get("encrypted_content"))

    def system_prompt(self, message: Message) -> Any:
        return self.copy(message.payload).get("content")

    def read_request(self, body: Body) -> RequestFields | None:
        if field_at(body, "thread", "type") == "continue":
            return None
        tools = list_field(body, "tools")
        if reply_format := field_at(body, "output_config", "format"):
            tools.append(reply_format)
        return RequestFields(
            history=listed(body.get("messages"), '"messages"'),
            model=body.get("model"),
            instructions=_system_text(body.get("system")),
            tools=tools,
            max_tokens=body.get("max_tokens"),
        )

    def write_request(self, body: Body, history: list[Any], system: Any) -> Payload:
        written = super().write_request(body, history, system)
        if system is None:
            return written
        own = body.get("system")
        if not own:
            written["system"] = system
        elif isinstance(own, str) and isinstance(system, str):
            written["system"] = f"{own}\n\n{system}"
        else:
            written["system"] = [*_as_blocks(own), *_as_blocks(system)]
        return written

    def tool(self, name: str, description: str, parameters: Payload) -> Payload:
        return {"name": name, "description": description, "input_schema": parameters}

    def read_usage(self, usage: Payload) -> TokenCounts | None:
        uncached = count_at(usage, "input_tokens")
        reply = count_at(usage, "output_tokens")
        if uncached is None and reply is None:
            return None
        cached = count_at(usage, "cache_read_input_tokens")
        written = count_at(usage, "cache_creation_input_tokens")
        if uncached is None:
            return TokenCounts(None, cached, reply, written)
        prompt = uncached + (written or 0) + (cached or 0)
        return TokenCounts(prompt, cached, reply, written)


ANTHROPIC = AnthropicCodec()


def _blocks_of(holder: Payload) -> list[Payload]:
    content = holder.get("content")
    return content if isinstance(content, list) else []


def _check_call(block: Payload, role: str) -> None:
    if role != "assistant":
        raise ShapeError("a tool_use block belongs in a message of the assistant")
    named = isinstance(block.get("id"), str) and isinstance(block.get("name"), str)
    if not (named and isinstance(block.get("input"), dict)):
        raise ShapeError(
            'a tool_use block needs an "id", a "name" and an "input" object'
        )


def _check_result(block: Payload, role: str) -> None:
    if role != "user":
        raise ShapeError("a tool_result block belongs in a message of the user")
    if not isinstance(block.get("tool_use_id"), str):
        raise ShapeError('a tool_result block needs a "tool_use_id"')
    blocks.check_content(block.get("content"))
    blocks.check_blocks(block.get("content"))


def _read_part(block: Payload, role: Role) -> Part:
    if block["type"] == "tool_use":
        arguments = blocks.arguments_text(block["input"])
        return Call(block["id"], block["name"], arguments, block)
    if block["type"] == "tool_result":
        return _read_result(block)
    return _read_block(block, role)


def _read_result(block: Payload) -> Result:
    if isinstance(block.get("content"), list):
        content = tuple(_read_block(inner, "tool") for inner in block["content"])
    else:
        content = blocks.read_content(block.get("content"), "tool")
    final = block.get("status") != "running"
    return Result(block["tool_use_id"], content, block, final=final)


def _read_block(block: Payload, role: Role) -> Content:
    quoted = _quoted_text(block)
    if quoted is not None:
        return Text(quoted, Origin.QUOTED, block)
    part = blocks.read_block(block, role)
    if isinstance(part, Opaque):
        part.required = True  # a server's call and its result must come back intact
    return part


def _quoted_text(block: Payload) -> str | None:
    """Return the text of what a search found, or of a document that is not a file."""
    if block["type"] == "tool_reference":
        return f"Found the tool {block.get('tool_name')}"
    if block["type"] == "search_result":
        source = block
    elif block["type"] == "document":
        source = field_at(block, "source")
    else:
        return None
    body = field_at(source, "content")
    if field_at(source, "type") == "text":
        body = source.get("data")
    if is_objects(body):
        texts = [inner.get("text") for inner in body]
    else:
        texts = [body]
    if not all(isinstance(text, str) for text in texts):
        return None
    labels = [block.get(name) for name in ("source", "title", "context")]
    return "\n".join(text for text in [*labels, *texts] if isinstance(text, str))


def _continues_server_call(content: list[Payload]) -> bool:
    """Tell whether a reply goes on with a server tool that an earlier one called."""
    started = [block.get("id") for block in content if block["type"] in _SERVER_CALLS]
    for block in content:
        if block["type"].endswith("_tool_result"):
            server_call = block.get("tool_use_id")
        else:
            server_call = field_at(block, "caller", "tool_id")
        if server_call is not None and server_call not in started:
            return True
    return False


def _write_content(parts: tuple[Part, ...]) -> str | list[Any]:
    if all(isinstance(part, Text) and part.payload is None for part in parts):
        return blocks.write_content(parts)
    return [_write_part(part) for part in parts]


def _write_part(part: Part) -> Any:
    if isinstance(part, Call):
        arguments = blocks.arguments_like(part.payload["input"], part.arguments)
        return part.payload | {"input": arguments}
    if isinstance(part, Result):
        return _write_result(part)
    if isinstance(part, Text) and part.origin is Origin.QUOTED and part.payload:
        if part.text == _quoted_text(part.payload):
            return part.payload
        return {"type": "text", "text": part.text}
    return blocks.write_block(part)


def _write_result(result: Result) -> Payload:
    block: Payload | None = result.payload
    if block is None:
        block = {"type": "tool_result", "tool_use_id": result.call_id, "is_error": True}
    if not result.content:
        return block
    return block | {"content": _write_content(result.content)}


def _system_text(system: object) -> str | None:
    if not system:
        return None
    system = plain(system)
    blocks.check_content(system, "system")
    return join_texts(blocks.read_content(system, "system"))


def _as_blocks(system: Any) -> list[Any]:
    if isinstance(system, str):
        return [{"type": "text", "text": system}]
    return list(system)
