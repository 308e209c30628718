"""Which passages are worth a close look for a query, and what speaks for each.

On arrays this small a NumPy call costs more than its arithmetic, so the code makes few calls, and works in place.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from context_mode.memory.recall import catalog as c
from context_mode.memory.recall.matches import EXACT, Matches
from context_mode.memory.recall.query import FULL, Query
from context_mode.memory.terms import lexicon

Floats = NDArray[np.float32]

CANDIDATES = FULL.candidates
_BACK, _AHEAD = 12, 4  # the messages around a passage that are its context
_OFFSETS = np.arange(-_BACK, _AHEAD + 1)[:, None]
# What a message gets from a match four before it, and so on to two after it: an answer seldom repeats the name.
_NEAR = np.array([0.3, 0.5, 0.7, 1, 1, 0.6, 0.3], np.float32)
_TOPIC_BACK, _TOPIC_AHEAD = 15, 5  # `_running_sums` is written for these
_TOLD_WITHIN_DAYS = 10  # an event is often told some days after it

# How much of the query a stretch holds. These and the other matches count against the best of the candidates.
_COVERS = ("passage", "back_5", "sitting", "back_all", "around", "previous", "message", "next")
_MATCHES = (*_COVERS, "exact", "exact_short", "related", "nearby", "topic")
_CUBES = ("passage_cubed", "back_cubed", "sitting_cubed")
_PLACES = ("early", "late")  # in its sitting
_OTHERS = ("cover", "answers_match", "subject", "sole_subject", "on_day", "after_day")
ROW = {name: row for row, name in enumerate((*_MATCHES, *_CUBES, *_PLACES, *_OTHERS, *c.PRIORS))}


@cache
def signal_names() -> list[str]:
    return [*ROW, *(f"cue_{name}" for name in lexicon().cue_names)]


@cache
def _cue_masks() -> NDArray[np.int64]:
    return np.array([*c.cue_bits().values()], np.int64)[:, None]


class Candidates:
    """The passages that a rough score puts first, in log order, with a row of `signals` for each signal's name."""

    def __init__(self, query: Query, boost: NDArray[np.floating] | None = None, most: int = CANDIDATES) -> None:
        """`boost` is added to the rough score of every passage."""
        self.query = query
        self.matches = matches = Matches(query)
        self._passages = query.catalog.passages.first(query.passages)
        self._messages = query.catalog.messages.first(query.upto)
        self._message_of_match = self._passages[c.MESSAGE][matches.passages]
        exact = matches.exact
        self._exact = np.bincount(matches.passages[:exact], matches.gains[:exact], query.passages)
        self.by_message = np.bincount(self._message_of_match, matches.gains, query.upto)
        self.identified = query.holders_of_identifiers()
        self.numbers = self._choose(boost, most)
        self.passages = self._passages[:, self.numbers]
        self.indexes = self.passages[c.MESSAGE]
        rows = np.zeros(query.passages, np.min_scalar_type(len(self.numbers)))  # other passages share the first
        rows[self.numbers] = np.arange(1, len(self.numbers) + 1)
        self._row_of_match = rows[matches.passages].astype(np.intp)
        self.exact = self._exact[self.numbers]  # the share of the query's weight that each holds word for word
        self.signals = self._signals()

    def _choose(self, boost: NDArray[np.floating] | None, most: int) -> NDArray[np.intp]:
        matches = self.matches
        own = matches.passages[: matches.exact]
        shares = self._exact[own]
        best = float(shares[shares.argmax()]) if len(own) else 0.0
        unit = max(best, 0.15)
        context = self._context(unit)
        context += self._priors()
        context *= unit
        rough = context.take(self._passages[c.MESSAGE])
        rough[own] += shares  # a passage that is named twice still gains once
        others, gains = matches.passages[matches.exact :], matches.gains[matches.exact :]
        np.add.at(rough, others, np.minimum(gains * 0.7, 0.25 * unit, dtype=np.float32))
        if best:
            rough[[*sorted(set(own[shares == best].tolist()))[-3:], *self.identified]] += 100
        if boost is not None:
            rough += unit * boost
        return _best(rough, most)

    def _context(self, unit: float) -> NDArray[np.floating]:
        """For each message, what the matches around it say, in units of the best match."""
        upto = self.query.upto
        padded = np.zeros(_TOPIC_BACK + 1 + upto + _TOPIC_AHEAD, np.float32)
        np.multiply(self.by_message, 1 / unit, out=padded[_TOPIC_BACK + 1 : -_TOPIC_AHEAD], casting="same_kind")
        np.minimum(padded, 1, out=padded)
        padded *= padded
        self._nearby = np.correlate(padded, _NEAR)[_TOPIC_BACK - 3 :][:upto]
        padded *= padded
        self._topic = _running_sums(padded[1:])
        context: NDArray[np.floating] = self._nearby * (0.5 / (self._nearby[self._nearby.argmax()] + 0.01))
        context += self._topic * (0.3 / (self._topic[self._topic.argmax()] + 0.01))
        return context

    def _priors(self) -> NDArray[np.floating]:
        """For each message, in the same units."""
        query, messages = self.query, self._messages
        priors: Floats = messages[query.prior].astype(np.float32)
        priors *= 0.01
        if query.speakers:
            priors += 0.7 * (messages[c.SPEAKER] == query.speakers[0])
        if query.days:
            on_day, after_day = self._dated(messages[c.DAYS])
            priors += 0.9 * on_day + 0.35 * after_day
        return priors

    def _dated(self, days: NDArray[np.integer]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Days are UTC's, so a day either way allows for the user's time zone."""
        first, last = self.query.days or (0, 0)
        return (days >= first - 1) & (days <= last + 1), (days > last + 1) & (days <= last + _TOLD_WITHIN_DAYS)

    def _window(self, together: NDArray[np.bool_], around: NDArray[np.int64]) -> NDArray[np.uint8]:
        """The closest match of each term in each message around each candidate."""
        query, matches, terms = self.query, self.matches, len(self.matches.shares)
        # The spare rows stand for places beyond either end of the log, or in another sitting.
        in_message = np.zeros((query.upto + _BACK + _AHEAD, terms), np.uint8)
        np.maximum.at(in_message.ravel(), self._message_of_match * terms + matches.columns, matches.levels)
        return in_message.take(np.where(together, around, query.upto), axis=0)

    def _in_passage(self) -> NDArray[np.uint8]:
        """The closest match of each term in each candidate."""
        matches, terms = self.matches, len(self.matches.shares)
        levels = np.zeros((len(self.numbers) + 1, terms), np.uint8)
        np.maximum.at(levels.ravel(), self._row_of_match * terms + matches.columns, matches.levels)
        return levels[1:]

    def _covers(self, window: NDArray[np.uint8]) -> Floats:
        """A row for each of _COVERS."""
        levels = np.empty((len(_COVERS), *window.shape[1:]), np.float32)
        levels[ROW["previous"] :] = window[_BACK - 1 : _BACK + 2]
        mentions = np.add.reduce(window, dtype=np.uint16).astype(np.float32)
        np.divide(EXACT * mentions, mentions + 1.5 * EXACT, out=levels[ROW["sitting"]])
        levels[ROW["passage"]] = window[_BACK] = self._in_passage()
        levels[ROW["back_5"]] = np.maximum.reduce(window[_BACK - 5 : _BACK + 1])
        levels[ROW["back_all"]] = np.maximum.reduce(window[: _BACK + 1])
        levels[ROW["around"]] = np.maximum.reduce(window[_BACK - 2 : _BACK + 3])
        covers: Floats = levels @ (self.matches.shares / EXACT)
        return covers

    def _signals(self) -> Floats:
        query, indexes = self.query, self.indexes
        signals = np.zeros((len(signal_names()), len(indexes)), np.float32)
        np.multiply(self.passages[c.FIRST_PRIOR :], 0.01, out=signals[ROW[c.PRIORS[0]] : len(ROW)])
        signals[len(ROW) :] = (self.passages[c.CUES] & _cue_masks()).astype(bool)

        around = indexes + _OFFSETS
        sittings = self._messages[c.SITTING].take(around, mode="clip")
        together = sittings == sittings[_BACK]
        signals[ROW["early"] : ROW["late"] + 1] = ~together[_BACK - 3 : _BACK + 4 : 6]
        signals[: len(_COVERS)] = self._covers(self._window(together, around))
        self.in_context = np.maximum(signals[ROW["back_all"]], signals[ROW["around"]])  # the share that is nearby
        signals[ROW["cover"]] = signals[ROW["passage"]]
        length = signals[ROW["length"]] + 2.5
        signals[ROW["exact"]] = self.exact
        signals[ROW["exact_short"]] = self.exact / length
        others = slice(self.matches.exact, None)
        related = np.bincount(self._row_of_match[others], self.matches.gains[others], len(indexes) + 1)[1:]
        signals[ROW["related"]] = np.sqrt(related / length)
        signals[ROW["nearby"]] = self._nearby[indexes]
        signals[ROW["topic"]] = self._topic[indexes]
        matches = signals[: len(_MATCHES)]
        best = np.maximum.reduce(matches, axis=1, keepdims=True)
        self.best = dict(zip(_MATCHES, best.ravel().tolist(), strict=True))
        matches /= best + 0.02
        plain = matches[: len(_CUBES)]
        signals[len(_MATCHES) : ROW["early"]] = plain * plain * plain
        signals[ROW["answers_match"]] = signals[ROW["answers"]] * signals[ROW["previous"]]
        if query.speakers:
            signals[ROW["subject"]] = (self._messages[c.SPEAKER][indexes] == query.speakers[0]) - 0.5
            signals[ROW["sole_subject"]] = signals[ROW["subject"]] * (len(query.speakers) == 1)
            signals[ROW["user"]] = 0
        if query.days:
            signals[ROW["on_day"]], signals[ROW["after_day"]] = self._dated(self._messages[c.DAYS][indexes])
        return signals


def _best(scores: NDArray[np.floating], most: int) -> NDArray[np.intp]:
    """The places of the best, in order. Later ones win a tie."""
    groups = 4 * most
    if len(scores) > 2 * groups:
        # The best of so many groups give a floor that few pass, in a fraction of the time of a partition.
        tops = np.maximum.reduce(scores[len(scores) % groups :].reshape(-1, groups))
        tops.sort()
        places = (scores >= tops[-most]).nonzero()[0]
    else:
        places = np.arange(len(scores))
    best: NDArray[np.intp] = places[scores[places].argsort(kind="stable")[-most:]]
    best.sort()
    return best


def _running_sums(values: Floats) -> Floats:
    """Of each 21 neighbours. Adding shifted copies is twice as fast as `cumsum`, and does not drift in a long log."""
    three = values[:-2] + values[1:-1] + values[2:]
    nine = three[:-6] + three[3:-3] + three[6:]
    sums: Floats = nine[:-12] + nine[9:-3] + three[18:]
    return sums
