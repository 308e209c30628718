"""Claude Code's session logs, where each record names its parent in `parentUuid`."""

from context_mode.formats.exports.blocks import (
    add_reply_blocks,
    add_result_block,
    content_text,
    user_piece,
)
from context_mode.formats.exports.builder import ChatBuilder, ExportedChat, harness_text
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
from context_mode.messages.values import Payload, is_objects

_SPEAKERS = ("user", "assistant")
# Claude Code sends texts that start like this as the user.
_HARNESS_STARTS = (
    "<command-",
    "<local-command-",
    "<bash-",
    "<ide_",
    "<task-notification>",
    "<user-prompt-submit-hook>",
    "<system-reminder>",
)
_INTERRUPTION = "[Request interrupted by user"


def matches(record: Payload) -> bool:
    if "role" in record or "type" not in record:
        return False
    has_marks = "parentUuid" in record or "leafUuid" in record
    return has_marks or (record["type"] in _SPEAKERS and "message" in record)


def split(records: list[Record]) -> list[list[Record]]:
    """Return the records of each session. A file has several if logs were joined."""
    sessions: list[list[Record]] = [[]]
    session_id = None
    for record in records:
        if field_at(record.value, "uuid"):
            # A resumed session has a new id too, but it goes on from a parent.
            is_new = session_id not in (None, record.value.get("sessionId"))
            if is_new and not _parent_of(record.value):
                sessions.append([])
            session_id = record.value.get("sessionId")
        sessions[-1].append(record)
    return sessions


def read(records: list[Record]) -> ExportedChat:
    """Return the session's latest branch, from before its first compaction on."""
    records = list(map(_checked, records))
    thread = _main_thread(records)
    kept = _with_parallel_steps(_latest_branch(thread), thread)
    builder = ChatBuilder(_session_id(kept), _title(records))
    for record in _replies_together(kept):
        with located(record.place):
            _add_record(builder, record.value)
    return builder.finish()


def _checked(record: Record) -> Record:
    """Refuse a message under an unknown type, which would be passed over unread."""
    with located(record.place):
        fields = as_object(record.value)
        if field_at(fields, "message", "role") in _SPEAKERS:
            speaker = role_field(fields, "type", {name: name for name in _SPEAKERS})
            return Record(record.place, fields | {"type": speaker})
    return record


def _parent_of(record: Payload) -> str | None:
    """A compaction starts a new chain, and names its logical parent apart."""
    return label_field(record, "parentUuid", "logicalParentUuid")


def _main_thread(records: list[Record]) -> list[Record]:
    """Return each linked record once, without those of subagents, which are sidechains.

    A subagent's own log has nothing else, so there they are the main thread.
    """
    linked: dict[str, Record] = {}
    for record in records:
        if "uuid" in record.value or record.value.get("type") in _SPEAKERS:
            id = label_field(record.value, "uuid") or record.place
            linked.setdefault(id, record)
    main = [each for each in linked.values() if not each.value.get("isSidechain")]
    return main or list(linked.values())


def _latest_branch(thread: list[Record]) -> set[int]:
    """Return the indexes of the last message and its ancestors.

    Claude Code sometimes names a parent that it never wrote. The record before then
    stands in for it, since stopping there would drop the start of the session.
    """
    indexes = {}
    index = -1
    for position, record in enumerate(thread):
        if id := label_field(record.value, "uuid"):
            indexes[id] = position
        if record.value.get("type") in _SPEAKERS or _is_queued_prompt(record.value):
            index = position
    branch = set()
    while index >= 0:
        branch.add(index)
        parent = indexes.get(_parent_of(thread[index].value) or "", index)
        index = min(parent, index - 1)
    return branch


def _with_parallel_steps(branch: set[int], thread: list[Record]) -> list[Record]:
    """Return a branch's records, with the parallel calls and results beside it."""
    replies = {_reply_id(thread[index].value) for index in branch} - {None}
    answered = set()
    for index in branch:
        answered |= _block_ids(thread[index].value, "tool_use_id")
    unanswered: set[str] = set()
    kept = []
    for index, record in enumerate(thread):
        results = _block_ids(record.value, "tool_use_id")
        is_part_of_reply = _reply_id(record.value) in replies
        if index in branch or is_part_of_reply or results & unanswered:
            kept.append(record)
            unanswered |= _block_ids(record.value, "id") - answered
            unanswered -= results
    return kept


def _replies_together(records: list[Record]) -> list[Record]:
    """Put the lines of one reply side by side. Its first results may come between."""
    groups: list[list[Record]] = []
    reply: list[Record] = []
    for record in records:
        reply_id = _reply_id(record.value)
        if reply and reply_id and reply_id == _reply_id(reply[0].value):
            reply.append(record)
            continue
        groups.append([record])
        if reply_id:
            reply = groups[-1]
        elif _is_prompt(record.value):
            reply = []
    return [record for group in groups for record in group]


def _reply_id(record: Payload) -> str | None:
    id = field_at(record, "message", "id")
    if record.get("type") == "assistant" and isinstance(id, str):
        return id
    return None


def _block_ids(record: Payload, name: str) -> set[str]:
    blocks = field_at(record, "message", "content")
    if not is_objects(blocks):
        return set()
    return {block[name] for block in blocks if isinstance(block.get(name), str)}


def _is_prompt(record: Payload) -> bool:
    return record.get("type") == "user" and not _block_ids(record, "tool_use_id")


def _is_queued_prompt(record: Payload) -> bool:
    """Tell whether a record holds what the user typed while the agent worked."""
    attached = record.get("attachment")
    return (
        field_at(attached, "type") == "queued_command"
        and field_at(attached, "commandMode") in (None, "prompt")
        and field_at(attached, "origin", "kind") in (None, "human")
    )


def _session_id(records: list[Record]) -> str | None:
    if not records:
        return None
    last = records[-1].value
    session = label_field(last, "sessionId")
    if not last.get("isSidechain"):
        return session
    agent = label_field(last, "agentId")
    return f"{session}-{agent}" if session and agent else None


def _title(records: list[Record]) -> str | None:
    for record in reversed(records):
        if title := label_field(record.value, "customTitle", "aiTitle", "summary"):
            return title
    return None


def _add_record(builder: ChatBuilder, record: Payload) -> None:
    if _is_queued_prompt(record):
        builder.at = time_field(record)
        _add_user_blocks(builder, blocks_field(record["attachment"], "prompt"))
        return
    if record.get("type") not in _SPEAKERS or record.get("isApiErrorMessage"):
        return
    require(record, "message")
    message = object_field(record, "message")
    require(message, "content")
    builder.at = time_field(record)

    if record["type"] == "assistant":
        add_reply_blocks(builder, blocks_field(message, "content"))
    elif record.get("isCompactSummary"):
        if not builder.chat.messages:  # otherwise we have what it summarises
            builder.add_harness_text(content_text(message, "content"))
    elif record.get("isMeta") and _is_prompt(record):
        builder.add_harness_text(content_text(message, "content"))
    else:
        _add_user_blocks(builder, blocks_field(message, "content"))


def _add_user_blocks(builder: ChatBuilder, blocks: list[Payload]) -> None:
    said = []
    for block in blocks:
        if block.get("type") == "tool_result":
            add_result_block(builder, block)
        else:
            said.append(block)
    if all(map(_is_from_harness, said)):
        for block in said:
            builder.add_harness_text(block["text"])
        return
    pieces: list[str | Payload] = []
    for block in said:
        if _is_from_harness(block):
            pieces.append(harness_text(block["text"]))
        else:
            pieces.append(user_piece(block))
    builder.add_user(pieces)


def _is_from_harness(block: Payload) -> bool:
    text = text_field(block, "text").strip()
    # The user's own words may follow either in the same text.
    if text.startswith(_INTERRUPTION):
        return text.endswith("]")
    return text.startswith(_HARNESS_STARTS) and text.endswith(">")
