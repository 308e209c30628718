"""ShareGPT's format, in which each of `conversations` has a `from` and a `value`."""

import re
from typing import Any

from context_mode.errors import InputError
from context_mode.formats.exports.builder import ChatBuilder, ExportedChat
from context_mode.formats.exports.fields import (
    array_field,
    as_object,
    label_field,
    located,
    require,
    role_field,
    text_field,
    time_field,
)
from context_mode.formats.streams import parse_json
from context_mode.messages.values import Payload, as_json, is_objects

_ROLES = {
    "system": "system",
    "human": "user",
    "user": "user",
    "gpt": "assistant",
    "chatgpt": "assistant",
    "assistant": "assistant",
    "ai": "assistant",
    "model": "assistant",
    "bard": "assistant",
    "bing": "assistant",
    "function_call": "call",
    "observation": "result",
    "tool": "result",
    "function": "result",
    "function_response": "result",
}
# Some data sets write calls and results in tags, within the text.
_TAGGED_CALL = re.compile(r"<tool_call>((?:(?!<tool_call>).)*?)</tool_call>", re.DOTALL)
_RESULT_TAGS = re.compile(r"</?tool_response>")


def matches(conversation: Payload) -> bool:
    return "conversations" in conversation


def read(conversation: Payload) -> ExportedChat:
    # Ids such as "0" recur from file to file, so one serves only as a title.
    builder = ChatBuilder(title=label_field(conversation, "title", "id"))
    builder.add_system(text_field(conversation, "system"))
    for number, message in enumerate(array_field(conversation, "conversations"), 1):
        with located(f"message {number}"):
            _add_message(builder, as_object(message))
    builder.chat.tools = _tools(conversation)
    return builder.finish()


def _add_message(builder: ChatBuilder, message: Payload) -> None:
    role = role_field(message, "from", _ROLES)
    require(message, "value")
    builder.at = time_field(message)
    if role == "call":
        _add_calls(builder, _value_text(message["value"]))
    elif role == "result":
        _add_results(builder, _value_text(message["value"]))
    elif role == "assistant":
        _add_reply(builder, text_field(message, "value"))
    elif role == "user":
        builder.add_user([text_field(message, "value")])
    else:
        builder.add_system(text_field(message, "value"))


def _value_text(value: object) -> str:
    if isinstance(value, str | None):
        return value or ""
    return as_json(value)


def _parse_calls(text: str) -> list[Payload]:
    """Return the calls in a JSON text, or none if it holds anything else."""
    value = parse_json(text)
    calls = value if isinstance(value, list) else [value]
    if is_objects(calls) and all(isinstance(call.get("name"), str) for call in calls):
        return calls
    return []


def _add_calls(builder: ChatBuilder, text: str) -> None:
    calls = _parse_calls(text)
    if not calls:
        raise InputError(
            f'a function_call must be JSON with a "name", not {text!r:.60}'
        )
    for call in calls:
        builder.add_call(call["name"], call.get("arguments", call.get("parameters")))


def _add_reply(builder: ChatBuilder, text: str) -> None:
    tagged = _TAGGED_CALL.findall(text)
    if not (tagged and all(map(_parse_calls, tagged))):
        builder.add_reply(text)
        return
    builder.add_reply(_TAGGED_CALL.sub("", text).strip())
    for call in tagged:
        _add_calls(builder, call)


def _add_results(builder: ChatBuilder, text: str) -> None:
    """Add one result, or one for each open call if the text holds as many."""
    results = [text]
    listed = parse_json(text)
    open_calls = len(builder.unanswered)
    if text.lstrip().startswith("<tool_response>"):
        results = [piece.strip() for piece in _RESULT_TAGS.split(text) if piece.strip()]
    elif open_calls > 1 and isinstance(listed, list) and len(listed) == open_calls:
        results = list(map(_value_text, listed))
    for result in results:
        builder.add_result(result)


def _tools(conversation: Payload) -> list[Any]:
    """Return the declared tools. Data sets keep them as JSON within a string."""
    tools = parse_json(conversation.get("tools"))
    if not is_objects(tools):
        return []
    return [_as_chat_tool(tool) for tool in tools]


def _as_chat_tool(tool: Payload) -> Payload:
    if "function" in tool:
        return tool
    return {"type": "function", "function": tool}
