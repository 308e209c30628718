"""`redact` and `delete`: erasing text from logs, their user's notes, and the disk."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from context_mode import input_history
from context_mode.conversation import sent_snapshots
from context_mode.conversation.audience import audiences_in
from context_mode.conversation.log_cache import Change, LogCache
from context_mode.conversation.mark_notes import successor_note
from context_mode.conversation.redaction import Redactor
from context_mode.conversation.user_memories import UserMemories
from context_mode.errors import ConversationDeletedError, StoreError
from context_mode.stores.base import Event, Note, ScrubbingStore, Store
from context_mode.strategies.user_facts.traces import Traces, hashes_of


def delete_conversation(log: LogCache) -> None:
    was_typed = _was_typed(log)
    log.purge()
    if was_typed:
        input_history.purge(log.handle.user, log.handle.id)


def redact_conversation(log: LogCache, text: str) -> int:
    """Erase a text from one log and from the memories, and count where it stood."""
    if log.handle.user is None:
        count = _redact_log(log, text, None)
    else:
        notes = _NoteEraser(log.store, log.handle.user, text)
        count = _redact_log(log, text, notes) + notes.finish()
    _scrub(log.store)
    return count


def redact_user(store: Store, user: str, text: str) -> int:
    """Do the same in all of a user's conversations, one after another."""
    notes = _NoteEraser(store, user, text)
    count = 0
    for log in _logs_of(store, user):
        with suppress(ConversationDeletedError):
            count += _redact_log(log, text, notes)
    count += notes.finish()
    _scrub(store)
    return count


class _NoteEraser:
    """Erases one text from a user's notes, and keeps forgotten what was forgotten."""

    def __init__(self, store: Store, user: str, text: str) -> None:
        self._store = store
        self._user = user
        self._memories = UserMemories(store, user)
        self._redactor = Redactor(text)
        self._text = text
        self._traces = Traces(text, self._redactor.text)

    def change_for(self, conversation: str, edited: Iterable[str]) -> Change:
        """Return what is to be written with a log in which these texts are redacted."""
        edits = self._memories.edits(self._redactor.text)
        own = [(old, note) for old, note in edits if note.conversation == conversation]
        notes = [note for _, note in own]
        notes += self._renewed_marks([*edited, *(old.text for old, _ in own)])
        return Change(notes=notes, drop=[old.key for old, _ in own])

    def finish(self) -> int:
        """Redact the other memories and the marks. Count where it stood in those."""
        redactor = Redactor(self._text)
        edits = list(self._memories.edits(redactor.text))
        notes = [note for _, note in edits]
        notes += self._renewed_marks(redactor.edited)
        self._memories.replace(notes, [old.key for old, _ in edits])
        self._erase_hashes()
        return redactor.count

    def _renewed_marks(self, edited: Iterable[str]) -> list[Note]:
        marks = self._memories.marks()
        if not marks:
            return []
        self._traces.add(edited)
        known = {mark for _, mark in marks}
        return [
            successor_note(note, renewed)
            for note, mark in marks
            for renewed in self._traces.renewed(mark)
            if renewed not in known
        ]

    def _erase_hashes(self) -> None:
        """Keep only those whose words are still stored, and so must still be hidden."""
        marks = self._memories.marks()
        suspects = self._traces.hashes_among([mark for _, mark in marks])
        if not suspects:
            return
        unneeded = set(suspects)
        for text in self._stored_texts():
            unneeded -= hashes_of(text)
            if not unneeded:
                break

        known = {mark for _, mark in marks}
        notes = []
        drop = []
        for note, mark in marks:
            for_redacted = self._traces.without(mark, suspects)
            for_others = self._traces.without(mark, unneeded)
            if for_others != mark:
                drop.append(note.key)
            for new in {for_redacted, for_others} - known:
                if new.fingerprint or new.terms:
                    notes.append(successor_note(note, new))
        self._memories.replace(notes, drop)

    def _stored_texts(self) -> Iterator[str]:
        yield from self._memories.texts()
        for log in _logs_of(self._store, self._user):
            with suppress(ConversationDeletedError), log:
                messages = list(log.messages)
                yield from (message.full_text for message in messages)


def _logs_of(store: Store, user: str) -> Iterator[LogCache]:
    """Yield them from the oldest, so that those which change keep their order."""
    for listing in reversed(store.conversations(user)):
        handle = store.find(listing.id)
        if handle is not None and handle.user == user:
            yield LogCache(store, handle)


def _redact_log(log: LogCache, text: str, notes: _NoteEraser | None) -> int:
    """Redact a log, and in the same write the memories that were found in it."""
    count = 0

    def decide(events: list[Event]) -> tuple[dict[int, Event], Change]:
        nonlocal count
        redactor = Redactor(text)
        replaced = redactor.events(events)
        count = redactor.count
        if notes is None or not replaced:
            return replaced, Change()
        return replaced, notes.change_for(log.handle.id, redactor.edited)

    log.rewrite(decide)
    sent_snapshots.erase(log.store, log.handle, text)
    if _was_typed(log):
        input_history.redact(log.handle.user, [log.handle.id], text)
    return count


def _was_typed(log: LogCache) -> bool:
    """Tell whether the terminal keeps lines of this conversation for the Up key.

    Its files don't name a store. But the terminal names an audience for each message.
    """
    if not input_history.exists(log.handle.user, log.handle.id):
        return False
    with suppress(StoreError):  # a damaged conversation can still be deleted
        return any(audiences_in(log.store.read(log.handle, 0)))
    return False


def _scrub(store: Store) -> None:
    """It runs even if nothing was found, since an earlier try may have failed here."""
    if isinstance(store, ScrubbingStore):
        store.scrub()
