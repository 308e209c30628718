"""Where a query's terms and related ones are in a log, found in bounded time."""

from bisect import bisect_right
from itertools import accumulate

import numpy as np

from context_mode.strategies.recall import tuning
from context_mode.strategies.recall.arrays import Integers
from context_mode.strategies.recall.passage_index import MESSAGE
from context_mode.strategies.recall.plain_search import Term
from context_mode.strategies.recall.postings import (
    NO_PASSAGES,
    Numbers,
    concatenate,
    latest,
)
from context_mode.strategies.recall.query import Query
from context_mode.strategies.recall.related import related
from context_mode.text.rarity import rarity

EXACT = 100  # the closeness of a term to itself


class Matches:
    """Each place where a term of a query, or a word related to it, occurs.

    These arrays have an item for each match, and the `exact` ones come first:

    - `passages` and `messages`: where it is.
    - `columns`: which of `terms` it matches.
    - `closeness`: how well, in percent.
    - `gains`: the weight of the query that it stands for.
    """

    def __init__(self, query: Query) -> None:
        findable = [term for term in query.terms if _is_findable(term)]
        self.terms = findable[: tuning.MOST_TERMS]
        weights = np.array([term.weight for term in self.terms] or [1.0], np.float32)
        self.weight = float(weights.sum())
        self.shares = weights / self.weight

        words, columns, closeness = _widened(self.terms)
        own = [term.passages for term in self.terms]
        others = query.index.holders(words, query.passages)
        # A related word that is commoner than the query's own is weaker evidence.
        rarities = rarity(_sizes(own + others), query.passages, np.log)
        closeness = closeness * np.minimum(1, rarities / rarities[columns])
        gains = weights[columns] * (closeness / EXACT) ** 2

        own = latest(own, tuning.MOST_MATCHES)
        others = _rarest(others, tuning.MOST_MATCHES // 2)
        counts = _sizes(own + others)
        self.exact = sum(map(len, own))
        self.passages = concatenate(own + others)
        message_of = query.index.passages.first(query.passages)[MESSAGE]
        self.messages = message_of[self.passages]
        self.columns = columns.repeat(counts)
        self.closeness = closeness.astype(np.uint8).repeat(counts)
        self.gains = gains.repeat(counts)


def _rarest(postings: list[Numbers], most: int) -> list[Numbers]:
    """Keep about `most` matches, by leaving out the commonest terms."""
    sizes = sorted(map(len, postings))
    fitting = bisect_right(list(accumulate(sizes)), most)
    if fitting == len(sizes):
        return postings
    too_many = sizes[fitting]
    return [each if len(each) < too_many else NO_PASSAGES for each in postings]


def _is_findable(term: Term) -> bool:
    return bool(term.passages or related(term.text).words)


def _widened(terms: list[Term]) -> tuple[list[str], Integers, Integers]:
    """Return the related words, and the column and closeness of terms and words."""
    words: list[str] = []
    columns = bytearray(range(len(terms)))
    closeness = bytearray([EXACT] * len(terms))
    for column, term in enumerate(terms[: tuning.WIDENED_TERMS]):
        if term.worth >= tuning.CHARACTER_WORTH:
            close = related(term.text)
            words += close.words
            columns += bytes([column]) * len(close.words)
            closeness += close.closeness
    return words, np.array(columns, np.intp), np.array(closeness, np.uint8)


def _sizes(postings: list[Numbers]) -> Integers:
    return np.array(list(map(len, postings)), np.intp)
