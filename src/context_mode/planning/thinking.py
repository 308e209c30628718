"""Leaves out the signed thinking that a rewritten history has made void.

Claude signs its thinking over all that was sent before it. The messages alone can't
tell what that was, since documents and the time are not among them. So each prompt has
a checksum, which a conversation stores with the reply. For a list, the process
remembers it. A reply with no checksum is taken to have followed the history as it is,
unless the caller is one that passes documents.
"""

import zlib
from collections.abc import Sequence

from context_mode.formats.codec import is_signed
from context_mode.messages.message import Message
from context_mode.messages.models import ModelFacts
from context_mode.planning.draft import Draft, Rendered
from context_mode.planning.history_index import HistoryIndex

UNKNOWN_PROMPT = -1  # the checksum of no prompt, so thinking that has it is left out


def needs_checksum(history: HistoryIndex, facts: ModelFacts, draft: Draft) -> bool:
    """Tell whether a prompt is worth remembering.

    A model that we don't know may turn out to be Claude. Its void thinking could be
    taken for valid only in a history that is sent whole, and was once edited.
    """
    if facts.is_binding_claude:
        return True
    if not facts.binds_thinking or draft.cut:
        return False
    return history.sent_rewritten or bool(draft.sections)


def remember_prompt(history: HistoryIndex, items: list[Rendered]) -> None:
    """Note what the thinking of the next reply will be signed over."""
    if not (items and len(history)):
        return
    checksum = 0
    for item in items:
        checksum = _extended(checksum, item.message)
    moment = _moment(history, len(history))
    if history.sent_checksums.get(moment) not in (None, checksum):
        checksum = UNKNOWN_PROMPT  # we can't tell which of them will be answered
    history.sent_checksums.put(moment, checksum)
    if len(items) != len(history) or any(item.provenance.edits for item in items):
        history.sent_rewritten = True


def doubt_earlier_turns(history: HistoryIndex) -> None:
    """Void the thinking of earlier turns' replies, where their prompt is not known.

    This is for a caller that passes documents, since such a turn may have had some.
    """
    if not history.users:
        return
    for entry in history.entries[1 : history.users[-1]]:
        if entry.role != "assistant" or not has_signed_thinking([entry.message]):
            continue
        if signed_over(history, entry.index) is None:
            history.sent_checksums.put(_moment(history, entry.index), UNKNOWN_PROMPT)
            history.sent_rewritten = True


def signed_over(history: HistoryIndex, index: int) -> int | None:
    """Return the checksum of the prompt that a reply at this place answers, if known.

    The place may be the end of the history, where the next reply will be.
    """
    if index < len(history):
        stored = history.entries[index].message.signed_over
        if stored is not None:
            return stored
    if not index:
        return None
    return history.sent_checksums.get(_moment(history, index))


def has_signed_thinking(messages: Sequence[Message]) -> bool:
    return any(is_signed(part) for message in messages for part in message.parts)


def was_ever_rewritten(history: HistoryIndex) -> bool:
    return history.sent_rewritten


def without_void_thinking(
    history: HistoryIndex, items: list[Rendered], constant: int = 0
) -> list[Rendered]:
    """Return the messages, less the thinking that was signed over another prefix.

    The first `constant` of them are taken to have opened every request.
    """
    if not has_signed_thinking([item.message for item in items]):
        return items
    kept: list[Rendered] = []
    checksum = 0  # of the messages that are kept so far
    is_as_logged = True  # they are the log's first messages, unchanged
    is_valid = True  # the thinking of the reply at hand
    in_reply = False  # a reply may span messages, and only its first has a checksum
    expected = 0  # the index of the next message, if none is left out
    for place, item in enumerate(items):
        sources, edits, _ = item.provenance
        is_reply = item.message.role == "assistant"
        if place >= constant:
            is_as_logged = is_as_logged and sources == (expected,)
        if is_reply and sources:
            answered = signed_over(history, sources[0])
            if answered is not None:
                is_valid = answered == checksum
            elif not in_reply:
                is_valid = is_as_logged
        in_reply = is_reply
        expected += len(sources)
        if edits and place >= constant:
            is_as_logged = False

        if not is_valid and has_signed_thinking([item.message]):
            is_as_logged = False
            message = history.codec.without_signed_thinking(item.message)
            if message is None:
                continue
            item = item.edited(message, history.counter.message(message), "unsigned")
        checksum = _extended(checksum, item.message)
        kept.append(item)
    return kept


def _extended(checksum: int, message: Message) -> int:
    """Return the checksum of a prefix with one more message. Markers don't count."""
    signed = sum(map(is_signed, message.parts))
    text = f"{len(message.parts)} {signed} {message.full_text}\0"
    return zlib.crc32(text.encode(errors="surrogatepass"), checksum)


def _moment(history: HistoryIndex, length: int) -> tuple[int, int]:
    """Return a length with a hash of its last message, so an edit starts afresh."""
    return length, hash(history.entries[length - 1].text)
