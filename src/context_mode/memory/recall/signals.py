"""Which passages are worth a close look for a query, and what speaks for each.

On arrays this small a NumPy call costs more than its arithmetic, so the code makes few calls, and works in place.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from context_mode.memory.recall import catalog as c
from context_mode.memory.recall.query import EXACT, Query
from context_mode.memory.terms import lexicon

Floats = NDArray[np.float32]

CANDIDATES = 192
_BACK, _AHEAD = 12, 4  # the messages around a passage that are its context
_OFFSETS = np.arange(-_BACK, _AHEAD + 1)[:, None]
# What a message gets from a match four before it, and so on to two after it: an answer seldom repeats the name.
_NEAR = np.array([0.3, 0.5, 0.7, 1, 1, 0.6, 0.3], np.float32)
_TOPIC_BACK, _TOPIC_AHEAD = 15, 5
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
        self._passages = query.catalog.passages.first(query.passages)
        self._messages = query.catalog.messages.first(query.upto)
        self._message_of_match = self._passages[c.MESSAGE][query.matched]
        exact = query.exact_matches
        self._exact = np.bincount(query.matched[:exact], query.gains[:exact], query.passages)
        self._related = np.bincount(query.matched[exact:], query.gains[exact:], query.passages)
        self.by_message = np.bincount(self._message_of_match, query.gains, query.upto)
        self.identified = query.holders_of_identifiers()
        self.numbers = self._choose(boost, most)
        self.passages = self._passages[:, self.numbers]
        self.indexes = self.passages[c.MESSAGE]
        self.exact = self._exact[self.numbers]  # the share of the query's weight that each holds word for word
        self.signals = self._signals()

    def _choose(self, boost: NDArray[np.floating] | None, most: int) -> NDArray[np.intp]:
        query = self.query
        own = query.matched[: query.exact_matches]
        shares = self._exact[own]
        best = float(shares[shares.argmax()]) if len(own) else 0.0
        unit = max(best, 0.15)
        context = self._context(unit)
        context += self._priors()
        context *= unit
        rough = context.take(self._passages[c.MESSAGE])
        # Only where there is a match. A passage that is named twice still gains once.
        rough[own] += shares
        others = query.matched[query.exact_matches :]
        rough[others] += np.minimum(self._related[others] * 0.7, 0.35 * unit)
        if best:
            rough[[*sorted(set(own[shares == best].tolist()))[-3:], *self.identified]] += 100
        if boost is not None:
            rough += unit * boost
        if query.passages <= most:
            return np.arange(query.passages)
        chosen: NDArray[np.intp] = rough.argpartition(-most)[-most:]
        chosen.sort()
        return chosen

    def _context(self, unit: float) -> NDArray[np.floating]:
        """For each message, what the matches around it say, in units of the best match."""
        upto = self.query.upto
        padded = np.zeros(_TOPIC_BACK + 1 + upto + _TOPIC_AHEAD, np.float32)
        np.multiply(self.by_message, 1 / unit, out=padded[_TOPIC_BACK + 1 : -_TOPIC_AHEAD], casting="same_kind")
        np.minimum(padded, 1, out=padded)
        padded *= padded
        self._nearby = np.correlate(padded, _NEAR)[_TOPIC_BACK - 3 :][:upto]
        padded *= padded
        sums = padded.cumsum()
        self._topic = sums[-upto:] - sums[:upto]
        context: NDArray[np.floating] = self._nearby * (0.5 / (self._nearby[self._nearby.argmax()] + 0.01))
        context += self._topic * (0.3 / (self._topic[self._topic.argmax()] + 0.01))
        return context

    def _priors(self) -> NDArray[np.floating]:
        """For each message, in the same units."""
        query, messages = self.query, self._messages
        priors = np.arange(query.upto, dtype=np.float32)
        priors *= 0.1 / query.upto  # later ones win a tie
        priors += messages[query.prior].astype(np.float32)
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
        query, terms = self.query, len(self.query.shares)
        # The spare rows stand for places beyond either end of the log, or in another sitting.
        in_message = np.zeros((query.upto + _BACK + _AHEAD, terms), np.uint8)
        np.maximum.at(in_message.ravel(), self._message_of_match * terms + query.columns, query.levels)
        return in_message.take(np.where(together, around, query.upto), axis=0)

    def _in_passage(self) -> NDArray[np.uint8]:
        """The closest match of each term in each candidate."""
        query, count, terms = self.query, len(self.numbers), len(self.query.shares)
        start = np.zeros(query.passages, np.int32)  # other passages share the first row
        start[self.numbers] = np.arange(terms, (count + 1) * terms, terms)
        levels = np.zeros((count + 1, terms), np.uint8)
        np.maximum.at(levels.ravel(), start[query.matched] + query.columns, query.levels)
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
        covers: Floats = levels @ (self.query.shares / EXACT)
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
        signals[ROW["related"]] = np.sqrt(self._related[self.numbers] / length)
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
