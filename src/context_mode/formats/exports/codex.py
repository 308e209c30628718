"""Codex's rollouts: logs in which each `response_item` holds a Responses API item."""

from context_mode.errors import InputError
from context_mode.formats.blocks import OPENAI_ROLES
from context_mode.formats.exports.blocks import block_text, content_text
from context_mode.formats.exports.builder import (
    ChatBuilder,
    ExportedChat,
    attachment,
    harness_text,
    image_part,
)
from context_mode.formats.exports.fields import (
    as_object,
    blocks_field,
    label_field,
    located,
    object_field,
    require,
    role_field,
    text_field,
    time_field,
)
from context_mode.formats.exports.records import Record
from context_mode.formats.provider import field_at
from context_mode.messages.values import Payload, as_json

# The calls that Codex answers, and the field with their arguments.
_CALLS = {
    "function_call": "arguments",
    "custom_tool_call": "input",
    "local_shell_call": "action",
    "tool_search_call": "arguments",
}
_RESULTS = (*(f"{call}_output" for call in _CALLS), "tool_search_output")
# Items that are encrypted, or that only steer the application.
_LEFT_OUT = (
    "reasoning",
    "compaction",
    "compaction_summary",
    "context_compaction",
    "ghost_snapshot",
    "additional_tools",
    "configuration_update",
)
# Codex sends texts that start like this as the user.
_HARNESS_STARTS = (
    "<environment_context>",
    "<user_instructions>",
    "<user_shell_command>",
    "<user_action>",
    "<turn_aborted>",
    "<subagent_notification>",
    "<skill>",
    "# AGENTS.md instructions",
)


def matches(record: Payload) -> bool:
    is_wrapped = record.get("type") in ("session_meta", "response_item")
    return (is_wrapped and "payload" in record) or record.get("record_type") == "state"


def split(records: list[Record]) -> list[list[Record]]:
    """Return the records of each session. A file has several if logs were joined."""
    sessions: list[list[Record]] = [[]]
    session_id = None
    has_items = False
    for record in records:
        kind = field_at(record.value, "type")
        id = field_at(record.value, "payload", "id")
        # A fork's own header is followed at once by that of the session it came from.
        if kind == "session_meta" and has_items and id != session_id:
            sessions.append([])
            has_items = False
            session_id = id
        elif kind == "session_meta" and session_id is None:
            session_id = id
        elif kind == "response_item":
            has_items = True
        sessions[-1].append(record)
    return sessions


def read(records: list[Record]) -> ExportedChat:
    """Return the whole session, less the turns that the user rolled back."""
    items = _items_in_force(records)
    header = _header(records)
    builder = ChatBuilder(label_field(header, "id"))
    for record in items:
        with located(record.place):
            builder.at = time_field(record.value)
            item = _item_of(record.value)
            _add_item(builder, item, is_event=item is record.value)
    return builder.finish(time_field(header))


def _header(records: list[Record]) -> Payload:
    for record in records:
        if record.value.get("type") == "session_meta":
            with located(record.place):
                return object_field(record.value, "payload")
    first: Payload = records[0].value
    return {} if "type" in first else first  # as in the earliest rollouts


def _item_of(record: Payload) -> Payload:
    """Return a record's item. The earliest rollouts wrote items bare."""
    if record.get("type") != "response_item":
        return record
    item = object_field(record, "payload")
    require(item, "type", "role")
    return item


def _items_in_force(records: list[Record]) -> list[Record]:
    kept: list[Record] = []
    turn_starts: list[int] = []
    for record in records:
        with located(record.place):
            item = _item_of(as_object(record.value))
            if field_at(item, "payload", "type") == "thread_rolled_back":
                for _ in range(min(_turns_rolled_back(item), len(turn_starts))):
                    del kept[turn_starts.pop() :]
            elif _opens_turn(item):
                turn_starts.append(len(kept))
        kept.append(record)
    return kept


def _turns_rolled_back(event: Payload) -> int:
    turns = event["payload"].get("num_turns")
    if not isinstance(turns, int):
        raise InputError(f'"num_turns" must be a whole number, not {turns!r:.60}')
    return turns


def _opens_turn(item: Payload) -> bool:
    if item.get("role") != "user":
        return False
    return not all(map(_is_from_harness, blocks_field(item, "content")))


def _add_item(builder: ChatBuilder, item: Payload, is_event: bool) -> None:
    """Add an item. An event of a type that we don't know is only bookkeeping."""
    kind = text_field(item, "type")
    if kind in _LEFT_OUT:
        return
    call_id = label_field(item, "call_id", "id") or ""
    if kind == "message" or "role" in item:
        _add_message(builder, item)
    elif kind in _CALLS:
        name = text_field(item, "name") or kind.removesuffix("_call")
        builder.add_call(name, item.get(_CALLS[kind]), call_id)
    elif kind in _RESULTS:
        builder.add_result(_output_text(item), call_id)
    elif kind == "web_search_call":
        # The provider ran it, and the log has only how it ended.
        call_id = builder.add_call("web_search", item.get("action"), call_id)
        builder.add_result(text_field(item, "status"), call_id)
    elif kind == "image_generation_call":
        builder.extend_reply(attachment("image", text_field(item, "revised_prompt")))
    elif kind == "agent_message":
        builder.add_harness_text(content_text(item, "content"))
    elif kind == "compacted" and not builder.chat.messages:
        # Otherwise we have what it summarises.
        builder.add_harness_text(text_field(object_field(item, "payload"), "message"))
    elif not is_event:
        builder.add_harness_text(as_json(item))


def _add_message(builder: ChatBuilder, item: Payload) -> None:
    role = role_field(item, "role", OPENAI_ROLES)
    require(item, "content")
    if role == "user":
        builder.add_user(list(map(_user_piece, blocks_field(item, "content"))))
    elif role == "assistant":
        builder.extend_reply(content_text(item, "content"))
    else:
        builder.add_system(content_text(item, "content"))


def _user_piece(block: Payload) -> str | Payload:
    if _is_from_harness(block):
        return harness_text(block["text"])
    if url := text_field(block, "image_url"):
        return image_part(url)
    return block_text(block)


def _is_from_harness(block: Payload) -> bool:
    return text_field(block, "text").lstrip().startswith(_HARNESS_STARTS)


def _output_text(item: Payload) -> str:
    if "tools" in item:
        return as_json(item["tools"])
    output = item.get("output")
    if not isinstance(output, dict):
        return content_text(item, "output")
    if isinstance(output.get("content"), str):
        return text_field(output, "content")
    return as_json(output)
