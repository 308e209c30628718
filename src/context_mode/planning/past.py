"""A user's other conversations, as one index that a prompt may quote from."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import groupby
from typing import TYPE_CHECKING

from context_mode.messages import counting
from context_mode.messages.message import Content, Entry, Message, Origin, Role, Text
from context_mode.planning import chance_matches, recap
from context_mode.strategies.protocols import Found, SearchIndex
from context_mode.strategies.snapshot import Snapshot
from context_mode.strategies.user_facts import Memories, Memory
from context_mode.strategies.user_facts.withholding import Disclosure, Screen
from context_mode.text.labels import Labels
from context_mode.text.own_words import without_our_blocks
from context_mode.text.sentences import Span

if TYPE_CHECKING:
    from context_mode.strategies.recall import Passage

# A ranker tells from so many of the latest messages whether a query carries on a topic.
_CONTEXT_MESSAGES = 4
_CONTEXT_CHARACTERS = 1000  # of each; more would take longer to index, every turn
_BLANK = Message("system", ())
_SEARCH_ATTEMPTS = 3
_MORE_MATCHES = 8  # times as many are asked for, when too many could not be shown
_LABEL_TOKENS = 5  # about what a quote takes beside its words
# For a general question that some quote bears on. More brings talk that only shares
# its words, and less loses the second hop of an answer.
_GENERAL_TOKENS = 700
_HEADING_TOKENS = 12  # with its date
_QUOTES_SHARE = 0.94  # of the room; the rest is for the conversations' headings


@dataclass(slots=True, eq=False)
class PastLog:
    """The messages of one conversation that have not been rewound."""

    id: str
    messages: list[PastMessage] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class PastMessage:
    log: PastLog
    place: int  # in its log
    event: int  # its place among the log's events, which a rewind does not reuse
    message: Message
    at: float
    number: int | None = None  # in the index, if it is there

    @property
    def role(self) -> str:
        return self.message.role

    @property
    def text(self) -> str:
        return self.message.text

    @property
    def is_live(self) -> bool:
        """Whether it was neither rewound, redacted nor deleted."""
        messages = self.log.messages
        return self.place < len(messages) and messages[self.place] is self


class PastIndex:
    """Messages of many logs, in the order in which they were added to it.

    One that is no longer live may stay, since taking it out means indexing all the
    later ones again. It is never quoted.
    """

    def __init__(
        self, counter: counting.Counter, search_index: SearchIndex, by_words: bool
    ) -> None:
        self.by_words = by_words  # it matches words, and not meanings
        self.counter = counter
        self.search_index = search_index
        self.messages: list[PastMessage] = []
        self.entries: list[Entry] = []
        self._latest_times: list[float] = []  # up to each message

    def __len__(self) -> int:
        return len(self.messages)

    def extend(self, messages: Sequence[PastMessage]) -> None:
        start = len(self)
        for each in messages:
            self._enter(each, self.counter.message(_without_tool_parts(each.message)))
        self.search_index.extend(self.entries[start:])

    def truncate(self, length: int) -> None:
        for each in self.messages[length:]:
            each.number = None
        for column in (self.messages, self.entries, self._latest_times):
            del column[length:]
        self.search_index.truncate(length)

    def snapshot(self, start: int, end: int) -> Snapshot:
        tokens = [entry.tokens for entry in self.entries[start:end]]
        return {"past_tokens": tokens, **self.search_index.snapshot(start, end)}

    def restore(self, snapshot: Snapshot, messages: Sequence[PastMessage]) -> None:
        """Fill an empty index with these messages, which the snapshot covers."""
        for each, tokens in zip(messages, snapshot["past_tokens"], strict=True):
            self._enter(each, tokens)
        self.search_index.restore(snapshot, self.entries)

    def length_at(self, time: float) -> int:
        """Return how many of the first messages were all said by this time."""
        return bisect_right(self._latest_times, time)

    def _enter(self, past: PastMessage, tokens: int) -> None:
        turn = 0
        latest = past.at
        if self.entries:
            turn = self.entries[-1].turn
            latest = max(latest, self._latest_times[-1])
        if past.role == "user":
            turn += 1
        past.number = len(self)
        message = _without_tool_parts(past.message)
        self.entries.append(Entry(past.number, message, tokens, past.at, turn))
        self.messages.append(past)
        self._latest_times.append(latest)


class Past:
    """What one conversation may be told of the others. Close it after use."""

    def __init__(
        self,
        index: PastIndex,
        logs: Mapping[str, PastLog],
        own: str,
        memories: Memories,
        version: object,
    ) -> None:
        self.version = version  # an object that is replaced when any message leaves
        self._index = index
        self._logs = logs  # by id, the one with the latest message first
        self._own = own
        self._memories = memories
        self._rankings: dict[int, Found] = {}

    def close(self) -> None:
        self._index.search_index.truncate(len(self._index))

    def source(self, passage: Passage) -> PastMessage:
        return self._index.messages[passage.index]

    def entry(self, passage: Passage) -> Entry:
        return self._index.entries[passage.index]

    def reaches_back(self, entries: Sequence[Entry], user: int) -> bool:
        """Tell whether the answer to a user message likely lies in another log."""
        if recap.is_asked_for(entries[user].own_text):
            return True
        return self._ranking(entries, user).reaches_back

    def take(
        self, entries: Sequence[Entry], user: int, tokens: int, budget: int
    ) -> list[Passage]:
        """Return what to quote for a user message, the most valuable first."""
        now = entries[user].at or 0
        passages = list(self._screened(self._recap(entries[user], tokens), now))
        if self._wants_search(entries[user].own_text):
            left = int(_QUOTES_SHARE * tokens) - self._tokens_of(passages)
            ranking = self._ranking(entries, user)
            ranked = self._ranked(ranking, left, budget)
            passages += self._worth_showing(entries[user].own_text, ranked, now)

        with_news: list[Passage] = []
        for passage in passages:
            # Its news goes first, so that the news is never what is left out.
            if news := list(self._news_of(passage, now)):
                with_news += self._screened(news, now)
            with_news.append(passage)
        return _without_overlaps(with_news)

    def search(self, query: str, limit: int, now: float) -> list[Passage]:
        """Return the passages that match a query, best first."""
        wanted = limit
        for _ in range(_SEARCH_ATTEMPTS):
            found = self._index.search_index.search(
                query, wanted, self._disclosure(now)
            )
            shown = list(self._screened(found, now))
            if len(shown) >= limit or len(found) < wanted:
                break
            wanted *= _MORE_MATCHES
        return shown[:limit]

    def quote(self, passages: Sequence[Passage], labels: Labels) -> str:
        """Write passages in time order, with a heading for each conversation."""
        from context_mode.strategies.recall import quote

        def said(passage: Passage) -> tuple[float, int]:
            return self.source(passage).at, passage.index

        def log_of(passage: Passage) -> PastLog:
            return self.source(passage).log

        latest = next(self._latest_first(), None)
        runs = [list(run) for _, run in groupby(sorted(passages, key=said), log_of)]
        starts = [self.source(run[0]) for run in runs]
        runs_by_date = Counter(labels.date(start.at) for start in starts)
        lines = []
        for run, start in zip(runs, starts, strict=True):
            heading = labels.word("past_latest" if start.log is latest else "past_one")
            quotes = quote(run, self._index.entries, labels)  # they open with a date
            date = labels.date(start.at)
            if runs_by_date[date] > 1 and quotes.startswith(f"[{date}]"):
                time = datetime.fromtimestamp(start.at, labels.tz)
                quotes = quotes.replace(date, f"{date} {time:%H:%M}", 1)
            lines.append(f"## {heading} {quotes}")
        return "\n".join(lines)

    def _ranking(self, entries: Sequence[Entry], user: int) -> Found:
        """Rank the past as if the conversation at hand had come after it."""
        if user in self._rankings:
            return self._rankings[user]
        index = self._index
        asked = entries[user]
        query = without_our_blocks(asked.own_text)
        length = len(index)
        # Through a tool loop the quotes must stay the same, whatever is said elsewhere.
        if user < len(entries) - 1 and asked.at is not None:
            length = index.length_at(asked.at)
        if length == len(index):
            if len(index.search_index) > length:
                self.close()
                self._rankings.clear()
            index.search_index.extend(self._context(entries, user))
            length = len(index.search_index)
        disclosure = self._disclosure(asked.at or 0)
        ranking = index.search_index.rank(query, length, asked.at, disclosure)
        self._rankings[user] = ranking
        return ranking

    def _disclosure(self, now: float) -> Disclosure:
        """Return what may cross of the indexed messages."""
        screen = self._memories.screen(now)
        messages = self._index.messages

        def text_of(number: int, text: str, span: Span) -> str:
            if number >= len(messages):  # it is the context, which was screened
                return text[span.start : span.end]
            source = messages[number]
            if not source.is_live:
                return ""
            return screen.text(source.log.messages, source.place, text, span)

        return Disclosure((screen.version, self.version), text_of)

    def _ranked(self, ranking: Found, tokens: int, budget: int) -> list[Passage]:
        """Take passages, and make up for those of this conversation or of none."""
        length = len(self._index)
        found = ranking.take(length, tokens, budget)
        wasted = self._tokens_of(each for each in found if not self._is_other(each))
        if not wasted:
            return found
        return ranking.take(length, tokens + wasted, budget + wasted)

    def _wants_search(self, text: str) -> bool:
        return not (
            chance_matches.asks_nothing(text) or recap.is_all_that_is_asked(text)
        )

    def _worth_showing(
        self, question: str, ranked: list[Passage], now: float
    ) -> list[Passage]:
        """Return what may cross of these, or only the best few if chance found them."""
        if not (ranked and self._index.by_words):
            return list(self._screened(ranked, now))
        is_general = chance_matches.is_general(question)
        if not (is_general or chance_matches.names_a_stranger(question, ranked)):
            return list(self._screened(ranked, now))

        shown = self._first_within(self._screened(ranked, now), _GENERAL_TOKENS)
        if chance_matches.is_answered(question, shown, self._speaker_of):
            return shown
        return self._first_within(shown, chance_matches.tokens_in_doubt(question))

    def _speaker_of(self, passage: Passage) -> str | None:
        return self.entry(passage).name

    def _first_within(self, passages: Iterable[Passage], tokens: int) -> list[Passage]:
        first = []
        for passage in passages:
            tokens -= self._tokens_of([passage]) + _HEADING_TOKENS
            if tokens < 0:
                break
            first.append(passage)
        return first

    def _context(self, entries: Sequence[Entry], user: int) -> list[Entry]:
        """Return the messages before a user's, numbered to follow the index."""
        index = self._index
        earlier = entries[max(0, user - _CONTEXT_MESSAGES) : user]
        messages = [_BLANK] * (_CONTEXT_MESSAGES - len(earlier))
        messages += [self._opening_of(entries, each) for each in earlier]
        turn = index.entries[-1].turn
        return [
            Entry(number, each, index.counter.message(each), entries[user].at, turn)
            for number, each in enumerate(messages, len(index))
        ]

    def _opening_of(self, entries: Sequence[Entry], entry: Entry) -> Message:
        text = entry.text[:_CONTEXT_CHARACTERS]
        if forgotten := self._memories.forgotten.surely:
            span = Span(0, len(text))
            text = Screen(forgotten).text(entries, entry.index, entry.text, span)
        role: Role = "user" if entry.role == "user" else "assistant"
        return Message(role, (Text(text, Origin.HARNESS),))

    def _recap(self, asked: Entry, tokens: int) -> list[Passage]:
        if asked.at is None or not recap.is_asked_for(asked.own_text):
            return []
        numbers = (
            [each.number for each in log.messages if each.number is not None]
            for log in self._latest_first()
        )
        index = self._index
        return recap.passages(asked, numbers, index.entries, tokens, index.counter)

    def _news_of(self, passage: Passage, now: float) -> Iterator[Passage]:
        """Yield what was said later of the memories that a passage states."""
        source = self.source(passage)
        for memory in self._memories.found_in(source.log.id, source.place):
            if memory.text in passage.text:
                for news in self._memories.news_of(memory, now):
                    yield from self._passages_of(news)

    def _passages_of(self, memory: Memory) -> Iterator[Passage]:
        from context_mode.strategies.recall import Passage

        log = self._logs.get(memory.conversation or "")
        if log is None or memory.message is None:
            return
        for each in log.messages[memory.message : memory.message + 1]:
            text = without_our_blocks(each.text)
            start = text.find(memory.text)
            if each.number is not None and start >= 0:
                yield Passage(each.number, start, start + len(memory.text), 0.0, text)

    def _screened(self, passages: Iterable[Passage], now: float) -> Iterator[Passage]:
        """Yield what may cross of these passages."""
        screen = self._memories.screen(now)
        for passage in filter(self._is_other, passages):
            source = self.source(passage)
            span = Span(passage.start, passage.end)
            log = source.log.messages
            for start, end in screen.shown(log, source.place, passage.source, span):
                if (start, end) == span:
                    yield passage
                else:
                    yield replace(passage, start=start, end=end)

    def _is_other(self, passage: Passage) -> bool:
        source = self.source(passage)
        return source.is_live and source.log.id != self._own

    def _latest_first(self) -> Iterator[PastLog]:
        """Yield the other conversations in which something was said."""
        for log in self._logs.values():
            indexed = (each for each in log.messages if each.number is not None)
            if log.id != self._own and any(map(recap.has_substance, indexed)):
                yield log

    def _tokens_of(self, passages: Iterable[Passage]) -> int:
        count = self._index.counter.text
        return sum(count(passage.text) + _LABEL_TOKENS for passage in passages)


def _without_overlaps(passages: list[Passage]) -> list[Passage]:
    """Cut out of each passage what an earlier one of the list holds."""
    taken: dict[int, list[Passage]] = {}
    kept = []
    for passage in passages:
        others = taken.setdefault(passage.index, [])
        if not others:
            others.append(passage)
            kept.append(passage)
            continue
        start = passage.start
        pieces = []
        for other in sorted(others, key=lambda each: each.start):
            pieces.append(
                replace(passage, start=start, end=min(other.start, passage.end))
            )
            start = max(start, other.end)
        pieces.append(replace(passage, start=start))
        pieces = [piece for piece in pieces if piece.text]
        others += pieces
        kept += pieces
    return kept


def _without_tool_parts(message: Message) -> Message:
    """Leave out calls, and results beside the user's words. Both may hold keys."""
    if message.role == "tool" or not (message.calls or message.results):
        return message
    said = tuple(part for part in message.parts if isinstance(part, Content))
    return replace(message, parts=said)
