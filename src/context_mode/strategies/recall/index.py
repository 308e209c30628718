"""Our own search index of one log."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np

from context_mode.messages.message import Entry
from context_mode.strategies.protocols import Found
from context_mode.strategies.recall.arrays import Floats, highest
from context_mode.strategies.recall.dense import Embedder, Vectors
from context_mode.strategies.recall.passage_index import PassageIndex
from context_mode.strategies.recall.passages import Passage
from context_mode.strategies.recall.postings import concatenate
from context_mode.strategies.recall.query import Query
from context_mode.strategies.recall.ranking import NothingFound, Ranking
from context_mode.strategies.recall.searches import fitted_search
from context_mode.strategies.snapshot import Snapshot
from context_mode.strategies.user_facts.withholding import Disclosure


class RecallIndex:
    """A `SearchIndex`. `count` gives the tokens of a text."""

    def __init__(
        self, count: Callable[[str], int], embedder: Embedder | None = None
    ) -> None:
        self._index = PassageIndex(count)
        self._vectors = None
        if embedder is not None:
            self._vectors = Vectors(embedder, self._index)

    def __len__(self) -> int:
        return len(self._index.said)

    def extend(self, entries: Sequence[Entry]) -> None:
        """Add the next messages of the log, of every role."""
        self._index.extend(entries)

    def truncate(self, length: int) -> None:
        """Keep only the first messages."""
        self._index.truncate(length)
        if self._vectors:
            self._vectors.truncate(self._index.passages.length)

    def snapshot(self, start: int, end: int) -> Snapshot:
        """Return what was derived from these messages, less their embeddings."""
        return self._index.snapshot(start, end)

    def restore(self, snapshot: Snapshot, entries: Sequence[Entry]) -> None:
        self._index.restore(snapshot, entries)

    def rank(
        self,
        query: str,
        upto: int,
        now: float | None = None,
        disclosure: Disclosure | None = None,
    ) -> Found:
        """Rank as if the index held only the first `upto` messages."""
        upto = min(upto, len(self))
        if not self._index.passages_before(upto):
            return NothingFound()
        asked = Query(query, self._index, upto, now)
        return Ranking(asked, self._nearness(asked, disclosure))

    def search(
        self, query: str, limit: int, disclosure: Disclosure | None = None
    ) -> list[Passage]:
        """Return the passages that hold a term of the query, best first.

        Failing that, return the latest that hold it as written.
        """
        if limit <= 0 or not query.strip() or not self._index.passages.length:
            return []
        asked = Query(query, self._index, len(self), None)
        # A shared character or framing word is no match, unless the query has nothing
        # better.
        worth = max((term.worth for term in asked.terms), default=0)
        postings = [term.passages for term in asked.terms if term.worth == worth]
        numbers = np.unique(concatenate(postings))
        if not len(numbers):
            return list(islice(self._as_written(query.strip().lower()), limit))

        # The share of the query that a passage holds counts most, and then the model.
        scores = asked.plain.held_by(numbers) / asked.weight
        modelled = fitted_search(asked, self._nearness(asked, disclosure), room=0)
        _, places, theirs = np.intersect1d(
            numbers, modelled.numbers, assume_unique=True, return_indices=True
        )
        scores[places] += modelled.scores[theirs] / 2
        return [
            self._index.passage(int(numbers[place]), float(scores[place]))
            for place in highest(scores, limit)
        ]

    def _nearness(self, asked: Query, disclosure: Disclosure | None) -> Floats | None:
        if self._vectors is None:
            return None
        return self._vectors.nearness(asked.text, asked.passages, disclosure)

    def _as_written(self, text: str) -> Iterator[Passage]:
        for message in reversed(range(len(self))):
            if text not in self._index.said[message].source.lower():
                continue
            for number in self._index.passages_of(message):
                passage = self._index.passage(number, 1.0)
                if text in passage.text.lower():
                    yield passage
