"""The index behind `retriever=`: a user's object names messages, and we quote them."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from numbers import Integral
from typing import overload

from context_mode.errors import SettingsError
from context_mode.messages.message import Entry
from context_mode.strategies.protocols import Candidate, Retriever
from context_mode.strategies.recall.packing import (
    LEAST_ROOM,
    SPEAKER_TOKENS,
    date_tokens,
)
from context_mode.strategies.recall.passage_index import date_label
from context_mode.strategies.recall.passages import Passage, spans
from context_mode.strategies.recall.sources import indexed_text
from context_mode.strategies.recall.tuning import LATEST_MESSAGES
from context_mode.strategies.snapshot import Snapshot
from context_mode.strategies.user_facts.withholding import Disclosure
from context_mode.text.rarity import rarity
from context_mode.text.sentences import Span
from context_mode.text.terms import terms

# For a prompt, a retriever is asked for this many messages. More would fill the room
# with short ones more often, and cost the retriever more.
_PROMPT_LIMIT = 64
_SEARCH_RESULT_TOKENS = 220
# Of a message that does not fit, a part of about this many characters is quoted. A
# longer one would keep more of its context, and leave less room for the next messages.
_PART_CHARACTERS = 480
_SHORTEST_PART_CHARACTERS = 15
# A text with more characters than this for each token of room is not even counted.
_MOST_CHARACTERS_PER_TOKEN = 16


class _FirstMessages(Sequence[Candidate]):
    """A read-only view of the start of a list, which copies nothing."""

    def __init__(self, candidates: list[Candidate], length: int) -> None:
        self._candidates = candidates
        self._indices = range(length)

    def __len__(self) -> int:
        return len(self._indices)

    def __iter__(self) -> Iterator[Candidate]:
        return islice(self._candidates, len(self))

    @overload
    def __getitem__(self, key: int) -> Candidate: ...

    @overload
    def __getitem__(self, key: slice) -> list[Candidate]: ...

    def __getitem__(self, key: int | slice) -> Candidate | list[Candidate]:
        if isinstance(key, slice):
            return [self._candidates[index] for index in self._indices[key]]
        return self._candidates[self._indices[key]]


class CustomRecallIndex:
    def __init__(self, count: Callable[[str], int], retriever: Retriever) -> None:
        self._count = count
        self._retriever = retriever
        self._candidates: list[Candidate] = []
        self._date_labels: list[int] = []
        # The first candidates, as the disclosure of this version leaves them.
        self._disclosed: list[Candidate] = []
        self._version: object = None

    def __len__(self) -> int:
        return len(self._candidates)

    def extend(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            text = indexed_text(entry)
            self._candidates.append(Candidate(entry.index, entry.role, text, entry.at))
            self._date_labels.append(date_label(entry))

    def truncate(self, length: int) -> None:
        del self._candidates[length:]
        del self._date_labels[length:]
        del self._disclosed[length:]

    def snapshot(self, start: int, end: int) -> Snapshot:
        """Return nothing, since all that it holds is in the log."""
        return {}

    def restore(self, snapshot: Snapshot, entries: Sequence[Entry]) -> None:
        self.extend(entries)

    def rank(
        self,
        query: str,
        upto: int,
        now: float | None = None,
        disclosure: Disclosure | None = None,
    ) -> "_Retrieved":
        upto = min(upto, len(self))
        named = self._retrieve(query, upto, _PROMPT_LIMIT, disclosure)
        reaches_back = any(message.index < upto - LATEST_MESSAGES for message in named)
        excerpter = _Excerpter(query, self._count)
        return _Retrieved(named, reaches_back, excerpter, self._date_labels)

    def search(
        self, query: str, limit: int, disclosure: Disclosure | None = None
    ) -> list[Passage]:
        """Return a passage of each message that is named, scored 1, 1/2, 1/3 and on."""
        excerpter = _Excerpter(query, self._count)
        passages = []
        named = self._retrieve(query, len(self), limit, disclosure)
        for rank, message in enumerate(named, 1):
            passage = excerpter.within(message, _SEARCH_RESULT_TOKENS)
            if passage:
                passage.score = 1 / rank
                passages.append(passage)
        return passages

    def _retrieve(
        self, query: str, upto: int, limit: int, disclosure: Disclosure | None
    ) -> list[Candidate]:
        """Return the distinct messages that the retriever names, if they have text."""
        if limit <= 0 or not upto or not query.strip():
            return []
        messages = _FirstMessages(self._readable(disclosure), upto)
        answer = self._retriever.search(query, messages, limit)
        named = _checked(answer, upto, limit)
        # Passages refer to the whole texts, and are screened before they are shown.
        return [self._candidates[each] for each in named if messages[each].text.strip()]

    def _readable(self, disclosure: Disclosure | None) -> list[Candidate]:
        """Return the candidates, less what the retriever may not read."""
        if disclosure is None:
            return self._candidates
        if disclosure.version != self._version:
            self._version = disclosure.version
            self._disclosed = []
        for candidate in self._candidates[len(self._disclosed) :]:
            whole = Span(0, len(candidate.text))
            text = disclosure.text_of(candidate.index, candidate.text, whole)
            self._disclosed.append(replace(candidate, text=text))
        return self._disclosed


class _Excerpter:
    """Cuts a message down to the part that best matches a query."""

    def __init__(self, query: str, count: Callable[[str], int]) -> None:
        self.count = count
        self._wanted = frozenset(terms(query))

    def within(self, message: Candidate, tokens: int) -> Passage | None:
        """Return all of a message if it fits, else a part of it if any does."""
        passage = Passage(message.index, 0, len(message.text), 0.0, message.text)
        size = _PART_CHARACTERS
        while not self.fits(passage.text, tokens):
            if size < _SHORTEST_PART_CHARACTERS:
                return None
            passage.start, passage.end = self._best_span(passage, size)
            size //= 2
        return passage

    def fits(self, text: str, tokens: int) -> bool:
        if len(text) > _MOST_CHARACTERS_PER_TOKEN * tokens:
            return False
        return self.count(text) <= tokens

    def _best_span(self, passage: Passage, size: int) -> tuple[int, int]:
        """Return the stretch with the query's rarest terms, the first among equals."""
        text = passage.source
        shared = {
            (start, end): self._wanted.intersection(terms(text[start:end]))
            for start, end in spans(text, passage.start, passage.end, size)
            if not text[start:end].isspace()
        }
        holders = Counter(chain.from_iterable(shared.values()))

        def score(span: tuple[int, int]) -> float:
            return math.fsum(rarity(holders[t], len(shared)) for t in shared[span])

        return max(shared, key=score)


class _Retrieved:
    """The messages that a retriever named for one query, best first."""

    def __init__(
        self,
        messages: list[Candidate],
        reaches_back: bool,
        excerpter: _Excerpter,
        date_labels: Sequence[int],
    ) -> None:
        self.reaches_back = reaches_back
        self._messages = messages
        self._excerpter = excerpter
        self._date_labels = date_labels

    def take(self, before: int, tokens: int, budget: int) -> list[Passage]:
        taken = []
        dates_shown = set()
        for message in self._messages:
            if message.index >= before:
                continue
            date = self._date_labels[message.index]
            room = tokens - SPEAKER_TOKENS
            if date not in dates_shown:
                room -= date_tokens(message.at)
            # So little room still holds a short message, but no part worth reading.
            if room < LEAST_ROOM and not self._excerpter.fits(message.text, room):
                continue
            passage = self._excerpter.within(message, room)
            if passage:
                taken.append(passage)
                dates_shown.add(date)
                tokens = room - self._excerpter.count(passage.text)
        return taken


def _checked(answer: object, length: int, limit: int) -> list[int]:
    """Return the first indices of an answer without repeats, or raise SettingsError."""
    if isinstance(answer, str | bytes) or not isinstance(answer, Iterable):
        raise SettingsError(
            "retriever.search must return the indices of messages, "
            f"not {type(answer).__name__}; an empty list says that none matches"
        )
    indices = []
    for item in islice(answer, limit):
        if isinstance(item, bool) or not isinstance(item, Integral):
            raise SettingsError(
                "retriever.search must return whole numbers, each the `index` of a "
                f"message, not {type(item).__name__}"
            )
        index = int(item)
        if not 0 <= index < length:
            raise SettingsError(
                f"retriever.search returned the index {index}, but those of the "
                f"messages that it was given run from 0 to {length - 1}"
            )
        indices.append(index)
    return list(dict.fromkeys(indices))
