"""The arrays that the index keeps and that the searches pass around."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from context_mode.strategies.sorting import distinct

Floats = NDArray[np.floating]
Integers = NDArray[np.integer]

_SORTING_COST = 20  # sorting a number takes as long as looking at so many scores


class Scored(NamedTuple):
    """Some passages, each with a score."""

    numbers: Integers
    scores: Floats


class Table:
    """Columns of integers that grow at the end."""

    def __init__(self, columns: int, kind: type[np.integer]) -> None:
        self._cells = np.empty((columns, 16), kind)
        self.length = 0

    def extend(self, rows: Sequence[tuple[int, ...]] | Integers) -> None:
        if not len(rows):
            return
        columns, room = self._cells.shape
        end = self.length + len(rows)
        if end > room:
            grown = np.empty((columns, end + end // 4 + 16), self._cells.dtype)
            grown[:, :room] = self._cells
            self._cells = grown
        self._cells.T[self.length : end] = rows
        self.length = end

    def first(self, rows: int) -> Integers:
        """Return the columns, as far as this many rows."""
        return self._cells[:, :rows]

    def at(self, rows: Integers | Sequence[int]) -> Integers:
        """Return the columns of these rows."""
        # Taking from a part of the table would first copy all of that part.
        return self._cells.take(rows, axis=1)


def totals(numbers: Integers, scores: Floats, length: int = 0) -> Floats:
    """Add up the scores of each number, for all numbers from 0 to at least `length`."""
    return np.bincount(numbers, scores, length).astype(np.float64, copy=False)


def positive(scores: Floats, among: Integers) -> Scored:
    """Return the passages that score above 0. Only those `among` can."""
    if len(scores) < _SORTING_COST * len(among):
        numbers = (scores > 0).nonzero()[0]
    else:
        numbers = distinct(among.astype(np.int64))
        numbers = numbers[scores[numbers] > 0]
    return Scored(numbers, scores[numbers])


def highest(scores: Floats, most: int) -> Integers:
    """Return the places of the best scores, best first. Later ones win a tie."""
    groups = 4 * most
    if len(scores) <= groups:
        return scores.argsort(kind="stable")[::-1][:most]
    # The best of some groups give a floor that few pass, in a fraction of the time
    # that partitioning takes.
    bests = scores[len(scores) % groups :].reshape(-1, groups).max(axis=0)
    bests.sort()
    floor = bests[-most]
    above = (scores > floor).nonzero()[0]
    level = (scores == floor).nonzero()[0][-most:]
    places = np.concatenate([level, above])
    best: Integers = places[scores[places].argsort(kind="stable")[::-1][:most]]
    return best
