"""Which passages the model looks at, chosen by a rough score of them all."""

import numpy as np
from numpy.typing import NDArray

from context_mode.strategies.recall import tuning
from context_mode.strategies.recall.arrays import Floats, Integers, highest
from context_mode.strategies.recall.matches import Matches
from context_mode.strategies.recall.packing import SPEAKER_TOKENS
from context_mode.strategies.recall.passage_index import (
    DAYS,
    IS_SHORT,
    IS_STANCE,
    IS_USER,
    MESSAGE,
    SPEAKER,
    TOKENS,
)
from context_mode.strategies.recall.query import Query

# What a match gives the messages at each distance from it.
_DISTANCES = np.arange(-tuning.CONTEXT_AHEAD, tuning.CONTEXT_BACK + 1)
_KERNEL = (tuning.FADING ** abs(_DISTANCES)).astype(np.float32)
_KERNEL_PIECE = 11  # NumPy takes three times as long with a longer one
_LEAST_UNIT = 0.15  # of the query; a weaker best match is not scaled up


class Candidates:
    """The passages that are worth a close look, with their `numbers`, best first.

    `nearness` is that of every passage's embedding to the query's, if there are any.
    `room` is in tokens: the more passages it holds, the more are looked at.
    """

    def __init__(self, query: Query, nearness: Floats | None, room: int) -> None:
        self.query = query
        self.matches = Matches(query)
        passages = query.index.passages.first(query.passages)
        messages = query.index.messages.first(query.upto)

        # A match counts against the most of the query that one passage holds.
        held = query.plain.held
        unit = max(held.scores.max(initial=0), _LEAST_UNIT * self.matches.weight)
        gains = self.matches.gains / unit
        by_message = self._context(gains)
        by_message += np.float32(tuning.FAVOUR) * _favours(query, messages)

        rough = by_message.take(passages[MESSAGE])
        rough[held.numbers] += held.scores / unit
        related = slice(self.matches.exact, None)
        capped = np.minimum(gains[related], tuning.MOST_RELATED, dtype=np.float32)
        np.add.at(rough, self.matches.passages[related], capped)
        if nearness is not None:
            rough += tuning.DENSE_WEIGHT * nearness

        latest = passages[TOKENS, -tuning.CANDIDATES :]
        fitting = int(room / (latest.sum() / len(latest) + SPEAKER_TOKENS))
        self.numbers = highest(rough, tuning.CANDIDATES + 2 * fitting)
        self.columns = query.index.columns(self.numbers)
        self.indexes = self.columns[MESSAGE]
        self.messages = query.index.messages.at(self.indexes)

    def _context(self, gains: Floats) -> Floats:
        """Score each message by the matches around it, from 0 to 1."""
        upto = self.query.upto
        strengths = np.bincount(self.matches.messages, gains, upto).astype(np.float32)
        np.minimum(strengths, 1, out=strengths)
        strengths *= strengths  # so that one good match outweighs many poor ones
        context = _spread(strengths)[tuning.CONTEXT_AHEAD :][:upto]
        context /= context.max() + 0.01
        return context


def _spread(strengths: Floats) -> Floats:
    """Convolve with the kernel, a piece of it at a time."""
    spread = np.zeros(len(strengths) + len(_KERNEL) - 1, np.float32)
    for start in range(0, len(_KERNEL), _KERNEL_PIECE):
        part = np.convolve(strengths, _KERNEL[start : start + _KERNEL_PIECE])
        spread[start : start + len(part)] += part
    return spread


def _favours(query: Query, messages: Integers) -> Integers:
    """Count what speaks for each message: its kind, and who said it when."""
    favours: Integers = messages[IS_SHORT].astype(np.int8)
    if query.has_subject:
        favours += by_subject(query, messages)
    if "advice" in query.cues and not query.speakers:
        favours += messages[IS_STANCE]
    if query.days:
        favours += nearness_in_time(messages[DAYS], query.days) > 0
    return favours


def by_subject(query: Query, messages: Integers) -> NDArray[np.bool_]:
    """Tell which messages are by the person whom a query is about."""
    is_theirs: NDArray[np.bool_] = messages[IS_USER] == 1
    if query.speakers:
        is_theirs = messages[SPEAKER] == query.speakers[0]
    return is_theirs


def nearness_in_time(days: Integers, named: tuple[int, int]) -> Floats:
    """Rate days from 1, for those named, to 0, for those that are long after or before.

    Days are UTC's, so a day either way allows for the user's time zone.
    """
    first, last = named
    edges = first - 2, first, last, last + 2, last + tuning.TOLD_WITHIN_DAYS + 1
    rates: Floats = np.interp(days, edges, (0, 1, 1, 0.25, 0))
    return rates
