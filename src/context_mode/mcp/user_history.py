"""Searching, remembering and forgetting for one user, from outside any conversation."""

import time
from collections.abc import Sequence

from context_mode.conversation.audience import UNNAMED, Audience
from context_mode.conversation.conversation import accept_text
from context_mode.conversation.mark_notes import mark_note
from context_mode.conversation.past_cache import PastCache
from context_mode.conversation.user_memories import UserMemories
from context_mode.errors import InputError
from context_mode.planning.settings import Settings
from context_mode.stores import Handle, Store
from context_mode.strategies.user_facts import Memories, Memory
from context_mode.strategies.user_facts.extraction import by_hand
from context_mode.strategies.user_facts.forgetting import Mark
from context_mode.strategies.user_facts.secrets import shows_secret
from context_mode.text.labels import Labels, escape
from context_mode.text.sentences import sentences
from context_mode.text.times import DAY

# No conversation has this id, so a search leaves none out as its own.
_NO_CONVERSATION = ""
_SOURCE = "mcp"  # where a memory says that it came from
# A sentence is among this many of the matches for its own words.
_MATCHES_TO_FORGET = 50
_HELD_BACK = (
    "Some memories are held back, and may concern health or safety. They came from "
    "`context-mode chat` or release 0.1.0, and may have been told to a local model "
    "only. The user can allow them by starting this server with --recall-all."
)


class _HostModel(Audience):
    """The model of an MCP host, whose server we don't know.

    It hears what was imported or stored by a program, but not what was said to a named
    or an unrecorded server, which may have been a local one.
    """

    def hears(self, name: str | None) -> bool:
        return name == UNNAMED or super().hears(name)


class UserHistory:
    """All that is stored for one user, as far as it may cross to another model."""

    def __init__(
        self, store: Store, user: str, settings: Settings, *, hears_all: bool
    ) -> None:
        self._store = store
        self._user = user
        self._audience = _HostModel(_SOURCE, hears_all)
        self._labels = Labels(tz=settings.zone)
        self._notes = UserMemories(store, user)
        self._past = PastCache(store, user, settings, self._audience)

    def search(self, query: str, limit: int) -> str:
        """Return the memories and quotes that match. No query lists the memories."""
        now = time.time()
        memories = self._notes.memories(self._audience)
        if query.strip():
            matches = memories.asked_about(query, now)[:limit]
            quotes = self._quotes(query, limit, memories, now)
        else:
            matches = memories.current(now)[-limit:]
            quotes = ""

        sections = []
        if matches:
            sections.append(self._dated(matches, memories, now))
        if quotes:
            sections.append(f"# Quotes from earlier conversations\n{quotes}")
        if not sections:
            sections.append(self._nothing_found())
        if self._notes.held_back(self._audience, None, now):
            sections.append(_HELD_BACK)
        return "\n\n".join(sections)

    def remember(self, text: str, keywords: Sequence[str], days: float | None) -> str:
        """Add a memory, which expires after `days` if that is given."""
        text = accept_text(text, "a memory")
        words = [accept_text(word, "a keyword") for word in keywords]
        if any(map(shows_secret, sentences(text))):
            raise InputError(
                "this looks like a password, a key or a card number, which a memory "
                "would repeat in later conversations. It was not stored"
            )
        now = time.time()
        expires = None
        if days is not None:
            expires = now + days * DAY
        source = Handle(_SOURCE, "", self._user)
        self._notes.add(source, by_hand(text, now, words, expires))
        return f"Remembered: {text}"

    def forget(self, text: str) -> str:
        """Hide a memory, or whole sentences of a conversation, from now on."""
        text = accept_text(text, "the text to forget")
        now = time.time()
        memories = self._notes.memories(self._audience)
        known = _with_news(memories.current(now), memories, now)
        if any(memory.text == text for memory in known):
            self._notes.forget(text, now)
            return f"Forgotten: {text}"

        said = sentences(text)
        # A mark of a mere word would hide every sentence that has it.
        if not all(self._was_said(each, memories, now) for each in said):
            raise InputError(
                f"no memory or sentence reads {text!r:.80}, so nothing was forgotten. "
                "Search first, and give its exact words without the date or speaker"
            )
        self._notes.replace([mark_note(Mark.of(each, now)) for each in said], drop=())
        for memory in known:
            if memory.message is not None and memory.text in text:
                self._notes.forget(memory.text, now)
        return f"Forgotten: {text}"

    def _quotes(self, query: str, limit: int, memories: Memories, now: float) -> str:
        with self._past.seen_from(_NO_CONVERSATION, memories) as past:
            if past is None:
                return ""
            return past.quote(past.search(query, limit, now), self._labels)

    def _was_said(self, sentence: str, memories: Memories, now: float) -> bool:
        with self._past.seen_from(_NO_CONVERSATION, memories) as past:
            if past is None:
                return False
            found = past.search(sentence, _MATCHES_TO_FORGET, now)
            return any(sentence in sentences(passage.text) for passage in found)

    def _dated(self, matches: list[Memory], memories: Memories, now: float) -> str:
        lines = ["# Memories. Newer statements outrank older ones."]
        for memory in _with_news(matches, memories, now):
            text = memory.text
            if memory.speaker:
                text = f"{memory.speaker}: {text}"
            lines.append(f"- [{self._labels.date(memory.at)}] {escape(text)}")
        return "\n".join(lines)

    def _nothing_found(self) -> str:
        if self._store.conversations(self._user):
            return "Nothing matches. Matching is by words, so try others."
        return (
            f"Nothing matches, and no conversation is stored for {self._user!r}. "
            "`context-mode import FILE --user NAME` adds some."
        )


def _with_news(chosen: list[Memory], memories: Memories, now: float) -> list[Memory]:
    """Return some memories and what was said later of each, the oldest first."""
    found = dict.fromkeys(chosen)
    for memory in chosen:
        found.update(dict.fromkeys(memories.news_of(memory, now)))
    return sorted(found, key=lambda memory: memory.at)
