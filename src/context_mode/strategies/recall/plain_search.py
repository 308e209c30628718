"""BM25 over passages: the search that needs no fitting, in any language."""

from operator import attrgetter
from typing import NamedTuple

import numpy as np

from context_mode.strategies.recall import tuning
from context_mode.strategies.recall.arrays import (
    Floats,
    Integers,
    Scored,
    highest,
    positive,
    totals,
)
from context_mode.strategies.recall.passage_index import TOKENS, PassageIndex
from context_mode.strategies.recall.postings import Numbers, concatenate, latest
from context_mode.text.rarity import rarity
from context_mode.text.terms import lexicon


class Term(NamedTuple):
    text: str
    worth: float
    weight: float  # its worth times its rarity
    passages: Numbers  # those that hold it


def weighed_terms(
    words: list[str], index: PassageIndex, passages: int, names: dict[str, int]
) -> list[Term]:
    """Look words up in the first passages of an index, and put the weightiest first."""
    framing = lexicon().weak
    found = []
    for word, holders in zip(words, index.holders(words, passages), strict=True):
        if word in framing or word in names:
            worth = tuning.FRAMING_WORTH
        elif len(word) == 1:
            worth = tuning.CHARACTER_WORTH
        else:
            worth = 1.0
        found.append(Term(word, worth, worth * rarity(len(holders), passages), holders))
    found.sort(key=attrgetter("weight"), reverse=True)
    return found


class PlainSearch:
    """The passages that hold any of some terms, which come weightiest first."""

    def __init__(self, terms: list[Term], index: PassageIndex) -> None:
        self._index = index
        known = [term for term in terms if term.passages][: tuning.MOST_TERMS]
        postings = latest([term.passages for term in known], tuning.MOST_MATCHES)
        weights = np.array([term.weight for term in known])
        weights = weights.repeat(list(map(len, postings)))
        numbers = concatenate(postings)
        # The weight of the terms that each passage holds.
        self._totals = totals(numbers, weights, index.passages.length)
        self.held = positive(self._totals, numbers)

    def held_by(self, numbers: Integers) -> Floats:
        """Return the weight that each of these passages holds."""
        return self._totals[numbers]

    def most_held(self, start: int, end: int) -> float:
        """Return the most weight that any of a stretch of passages holds."""
        return float(self._totals[start:end].max(initial=0))

    def best(self, end: int, length_penalty: float) -> Scored:
        """Return the best passages before this one, the latest first among equals."""
        count = self.held.numbers.searchsorted(end)
        numbers = self.held.numbers[:count]
        tokens = self._index.passages.first(end)[TOKENS][numbers] + 1
        usual = max(1, int(tokens.sum())) / max(1, len(numbers))
        lengths = tokens * (length_penalty / usual) + (1 - length_penalty)
        scores = self.held.scores[:count] / lengths
        places = highest(scores, tuning.PLAIN_RESULTS)
        return Scored(numbers[places], scores[places])


def as_probabilities(found: Scored) -> Scored:
    """Turn the scores of a plain search into the chance that each is the answer."""
    odds = found.scores**tuning.PLAIN_SHARPNESS
    return Scored(found.numbers, odds / odds.sum())
