"""Telling a history's format from the signs in its messages.

A message may be a dict or an SDK object, and has not been checked yet.
"""

from collections.abc import Iterable, Mapping
from typing import Any, TypeGuard

from context_mode.messages.values import MAX_MESSAGE_CHARACTERS, Payload

# Blocks of content that only one format has.
_BLOCKS = {
    "image_url": "chat",
    "input_text": "responses",
    "output_text": "responses",
    "input_file": "responses",
    "tool_use": "anthropic",
    "tool_result": "anthropic",
    "server_tool_use": "anthropic",
    "mcp_tool_use": "anthropic",
    "search_result": "anthropic",
    "compaction": "anthropic",
    "tool_addition": "anthropic",
    "tool_removal": "anthropic",
}
# Blocks that gateways also take in chat messages, so a sign of chat outweighs them.
_BORROWED_BLOCKS = {
    "input_image": "responses",
    "thinking": "anthropic",
    "redacted_thinking": "anthropic",
    "image": "anthropic",
    "document": "anthropic",
}
_RESPONSES_ITEMS = {
    "reasoning",
    "compaction",
    "compaction_trigger",
    "additional_tools",
    "agent_message",
    "configuration_update",
    "item_reference",
    "mcp_list_tools",
    "mcp_approval_request",
    "mcp_approval_response",
    "tool_search_output",
}
_CHAT_FIELDS = ("name", "reasoning_content", "reasoning_details", "thinking_blocks")


class FormatSigns:
    """The signs in a growing history. A history with none is chat."""

    def __init__(self) -> None:
        # By format, the first message that shows it.
        self._certain: dict[str, int] = {}
        self._likely: dict[str, int] = {}

    def extend(self, messages: Iterable[object], start: int) -> None:
        """Forget the messages from `start` on, and take these in their place."""
        self._certain = {name: at for name, at in self._certain.items() if at < start}
        self._likely = {name: at for name, at in self._likely.items() if at < start}
        for index, message in enumerate(messages, start):
            if self._certain:
                return
            if is_plain_text(message):
                continue
            if name := certain_format_of(message):
                self._certain[name] = index
            elif name := _likely_format_of(message, index):
                self._likely.setdefault(name, index)

    @property
    def format(self) -> str:
        if self._certain:
            return next(iter(self._certain))
        for name in ("responses", "chat", "anthropic"):
            if name in self._likely:
                return name
        return "chat"


def format_of(history: Iterable[object]) -> str:
    signs = FormatSigns()
    signs.extend(history, 0)
    return signs.format


def format_of_request(body: Mapping[str, Any]) -> str | None:
    """Return the format that a body's own fields show. None leaves it to the list."""
    if "messages" not in body:
        if "contents" in body:
            return "gemini"
        if body.keys() & {"input", "previous_response_id", "conversation", "prompt"}:
            return "responses"
        return "chat"
    if body.keys() & {"system", "stop_sequences", "anthropic_version", "thread"}:
        return "anthropic"
    tools = body.get("tools")
    for tool in tools if isinstance(tools, list | tuple) else ():
        if _field(tool, "input_schema") is not None:
            return "anthropic"
        if _field(tool, "function") is not None:
            return "chat"
    return None


def is_plain_text(message: object) -> TypeGuard[Payload]:
    """Tell whether a message is only a speaker and a string, as three formats allow."""
    if type(message) is not dict or len(message) != 2:
        return False
    content = message.get("content")
    return (
        type(content) is str
        and len(content) < MAX_MESSAGE_CHARACTERS // 2
        and message.get("role") in ("user", "assistant")
    )


def certain_format_of(message: object) -> str | None:
    """Return the one format that can hold this message, if only one can."""
    kind = _kind(message)
    role = _field(message, "role")
    if _field(message, "content") is None and _has_gemini_parts(message):
        return "gemini"
    if role in ("tool", "function"):
        return "chat"
    if _field(message, "tool_calls") or _field(message, "function_call"):
        return "chat"
    if kind in _RESPONSES_ITEMS or kind.endswith(("_call", "_call_output")):
        return "responses"
    if kind == "message" and _field(message, "usage") is not None:
        return "anthropic"  # a whole reply
    for block in _block_kinds(message):
        if block in _BLOCKS:
            return _BLOCKS[block]
    return None


def _likely_format_of(message: object, index: int) -> str | None:
    if _kind(message) == "message" or _field(message, "phase"):
        return "responses"
    role = _field(message, "role")
    if role == "developer" or (role == "system" and index == 0):
        return "chat"
    if any(_field(message, name) for name in _CHAT_FIELDS):
        return "chat"
    for block in _block_kinds(message):
        if block in _BORROWED_BLOCKS:
            return _BORROWED_BLOCKS[block]
    return None


def _has_gemini_parts(message: object) -> bool:
    """Vercel's messages have `parts` too, but each of those has a `type`."""
    parts = _field(message, "parts")
    return isinstance(parts, list | tuple) and not any(map(_kind, parts))


def _block_kinds(message: object) -> list[str]:
    content = _field(message, "content")
    if not isinstance(content, list | tuple):
        return []
    return [_kind(block) for block in content]


def _kind(value: object) -> str:
    kind = _field(value, "type")
    return kind if isinstance(kind, str) else ""


def _field(value: object, name: str) -> Any:
    if isinstance(value, dict | Mapping):
        return value.get(name)
    return getattr(value, name, None)
