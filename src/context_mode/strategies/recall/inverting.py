"""Turns many texts into the texts that hold each term, in one go.

Each distinct chunk is analysed once. After that a chunk and a term are only numbers.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, count
from typing import NamedTuple

import numpy as np

from context_mode.strategies.recall.arrays import Integers
from context_mode.strategies.recall.numbering import number_words
from context_mode.strategies.sorting import distinct
from context_mode.text.terms import analysis_of, chunked


class Inverted(NamedTuple):
    """The texts that hold `terms[n]` are `holders[bounds[n] : bounds[n + 1]]`."""

    terms: list[str]
    bounds: Integers
    holders: Integers

    def between(self, start: int, end: int) -> "Inverted":
        """Return it for only a stretch of its terms."""
        bounds = self.bounds[start : end + 1]
        holders = self.holders[bounds[0] : bounds[-1]]
        return Inverted(self.terms[start:end], bounds - bounds[0], holders)


def invert(texts: Sequence[str], leading: Iterable[str]) -> Inverted:
    """Invert texts. The `leading` terms come first, even if no text holds them."""
    words, chunks, lengths = number_words(list(map(chunked, texts)))

    # The terms of the distinct chunks, one chunk after another.
    analyses = list(map(analysis_of, words))
    term_numbers: defaultdict[str, int] = defaultdict(count().__next__)
    listed = chain(leading, chain.from_iterable(analyses))
    terms = np.fromiter(map(term_numbers.__getitem__, listed), np.intp)
    sizes = np.fromiter(map(len, analyses), np.intp, len(analyses))
    ends = len(terms) - sizes.sum() + sizes.cumsum()

    # Each term of each chunk of each text, as a number that sorts by term and text.
    repeats = sizes[chunks]
    places = (ends[chunks] - repeats.cumsum()).repeat(repeats)
    places += np.arange(len(places))
    pairs = terms[places] * len(texts)
    pairs += np.arange(len(texts)).repeat(lengths).repeat(repeats)
    pairs = distinct(pairs)

    bounds = pairs.searchsorted(np.arange(len(term_numbers) + 1) * len(texts))
    return Inverted(list(term_numbers), bounds, pairs % len(texts))
