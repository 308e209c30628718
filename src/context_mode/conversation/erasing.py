"""`redact`: erasing a text from logs and from their user's memories."""

from collections.abc import Iterator
from contextlib import suppress

from context_mode.conversation import sent_snapshots
from context_mode.conversation.log_cache import Change, LogCache
from context_mode.conversation.redaction import Redactor
from context_mode.conversation.user_memories import UserMemories, mark_note
from context_mode.errors import ConversationDeletedError
from context_mode.stores.base import Event, Note, Store
from context_mode.strategies.user_facts.forgetting import Mark, fingerprint
from context_mode.text.sentences import sentences


def redact_conversation(log: LogCache, memories: UserMemories | None, text: str) -> int:
    """Erase a text from one log and from the memories, and count where it stood."""
    count = _redact_log(log, memories, text)
    if memories is not None:
        count += _redact_memories(memories, text)
    return count


def redact_user(store: Store, user: str, text: str) -> int:
    """Do the same in all of a user's conversations, one after another."""
    memories = UserMemories.shared(store, user)
    count = 0
    # The oldest first, so that those which change keep their order.
    for listing in reversed(store.conversations(user)):
        handle = store.find(listing.id)
        if handle is not None and handle.user == user:
            with suppress(ConversationDeletedError):
                count += _redact_log(LogCache(store, handle), memories, text)
    return count + _redact_memories(memories, text)


def _redact_log(log: LogCache, memories: UserMemories | None, text: str) -> int:
    """Redact a log, and in the same write the memories that were found in it."""
    count = 0

    def decide(events: list[Event]) -> tuple[dict[int, Event], Change]:
        nonlocal count
        redactor = Redactor(text)
        replaced = redactor.events(events)
        count = redactor.count
        if memories is None or not replaced:
            return replaced, Change()
        notes = list(_renewed_marks(log, memories, text))
        drop = []
        for memory, note in memories.edits(redactor.text):
            if note.conversation == log.handle.id:
                notes.append(note)
                drop.append(memory.key)
        return replaced, Change(notes=notes, drop=drop)

    log.rewrite(decide)
    sent_snapshots.erase(log.store, log.handle, text)
    return count


def _redact_memories(memories: UserMemories, text: str) -> int:
    redactor = Redactor(text)
    edits = list(memories.edits(redactor.text))
    memories.replace([note for _, note in edits], [memory.key for memory, _ in edits])
    return redactor.count


def _renewed_marks(log: LogCache, memories: UserMemories, text: str) -> Iterator[Note]:
    """Yield marks for forgotten sentences, whose hashes a redaction will change."""
    forgotten = memories.memories().forgotten
    if not forgotten:
        return
    redact = Redactor(text).text
    times: dict[str, float] = {}
    for message, at in zip(log.messages, log.times, strict=True):
        if text not in message.text:
            continue
        for sentence in sentences(message.text):
            if text in sentence and forgotten.hides(sentence, message.role, at):
                redacted = redact(sentence)
                times[redacted] = max(at, times.get(redacted, at))
    for sentence, at in times.items():
        yield mark_note(Mark(at, fingerprint(sentence)))
