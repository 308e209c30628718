"""Which passages are worth a close look for a query, and what speaks for each."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from context_mode.memory.recall import catalog as c
from context_mode.memory.recall.query import EXACT, Query
from context_mode.memory.terms import lexicon

Floats = NDArray[np.float32]

CANDIDATES = 192
_BACK, _AHEAD = 12, 5  # the messages around a passage that are its context
_OFFSETS = np.arange(-_BACK, _AHEAD + 1)[:, None]
# What a match gives to the messages from two before it to four after it: an answer seldom repeats the name.
_NEAR = np.array([0.3, 0.6, 1, 1, 0.7, 0.5, 0.3])
_TOPIC = np.ones(11)  # applied twice, it reaches from six messages before a match to fourteen after
_TOLD_WITHIN_DAYS = 10  # an event is often told some days after it

# How much of the query a stretch covers, against the best of the candidates.
_COVERS = ("passage", "message", "previous", "next", "back_2", "back_5", "back_all", "around", "sitting")
_MATCHES = (*_COVERS, "exact", "exact_short", "related", "nearby", "topic")
_SHAPES = ("cover", "passage_cubed", "back_cubed", "sitting_cubed")
_PRIORS = ("length", "novelty", "whole", "opening", "user", "early", "late", "answers", "answers_match")
_OTHERS = (*_SHAPES, *_PRIORS, "subject", "sole_subject", "on_day", "after_day")


@cache
def signal_names() -> list[str]:
    return [*_MATCHES, *_OTHERS, *(f"cue_{name}" for name in lexicon().cue_names)]


class Candidates:
    """The passages that a rough score puts first, in log order, with a row of `signals` for each signal's name."""

    def __init__(self, query: Query, boost: NDArray[np.floating] | None = None, most: int = CANDIDATES) -> None:
        """`boost` is added to the rough score of every passage."""
        self.query = query
        self._passages = query.catalog.passages.first(query.passages)
        self._messages = query.catalog.messages.first(query.upto)
        self._message_of_match = self._passages[c.MESSAGE].take(query.matched).astype(np.intp)
        exact = query.exact_matches
        self._exact = np.bincount(query.matched[:exact], query.gains[:exact], query.passages)
        self._related = np.bincount(query.matched[exact:], query.gains[exact:], query.passages)
        self.by_message = np.bincount(self._message_of_match, query.gains, query.upto)
        self.identified = query.holders_of_identifiers()
        self.numbers = self._choose(boost, most)
        self.passages = self._passages.take(self.numbers, axis=1)
        self.messages = self._messages.take(self.passages[c.MESSAGE], axis=1)
        self.exact = self._exact[self.numbers]  # the share of the query's weight that each holds word for word
        self.signals = self._signals()

    def signal(self, name: str) -> Floats:
        row: Floats = self.signals[signal_names().index(name)]
        return row

    def _choose(self, boost: NDArray[np.floating] | None, most: int) -> NDArray[np.intp]:
        query = self.query
        best = query.passages - 1 - int(self._exact[::-1].argmax())  # the latest, among equals
        unit = max(self._exact[best], 0.15)
        strong = np.minimum(self.by_message / unit, 1)
        strong *= strong
        self._nearby = np.convolve(strong, _NEAR)[2 : query.upto + 2]
        self._topic = np.convolve(np.convolve(strong * strong, _TOPIC), _TOPIC)[6 : query.upto + 6]
        context = self._priors()
        context += self._nearby * (0.5 / (self._nearby.max() + 0.01))
        context += self._topic * (0.3 / (self._topic.max() + 0.01))
        context *= unit
        rough = context.take(self._passages[c.MESSAGE])
        rough += self._exact
        rough += 0.7 * np.minimum(self._related, 0.5 * unit)
        rough += 0.5 * unit * self._passages[c.WHOLE]
        rough[[best, *self.identified]] += 100
        if boost is not None:
            rough += unit * boost
        if query.passages <= most:
            return np.arange(query.passages)
        return np.sort(rough.argpartition(-most)[-most:])

    def _priors(self) -> NDArray[np.floating]:
        """For each message, in units of the best match."""
        query, messages = self.query, self._messages
        priors = np.arange(query.upto) * (1e-3 / query.upto)  # later ones win a tie
        if query.speakers:
            priors += 0.7 * (messages[c.SPEAKER] == query.speakers[0])
        elif "advice" in query.cues:
            priors += 0.6 * (messages[c.ROLE] == c.USER) + 0.8 * messages[c.STANCE]
        elif "me" in query.cues and query.cues.isdisjoint(("you", "back")):
            priors += 0.6 * (messages[c.ROLE] == c.USER)
        if query.days:
            on_day, after_day = self._dated(messages[c.DAYS])
            priors += 0.9 * on_day + 0.35 * after_day
        return priors

    def _dated(self, days: NDArray[np.int32]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Days are UTC's, so a day either way allows for the user's time zone."""
        first, last = self.query.days or (0, 0)
        return (days >= first - 1) & (days <= last + 1), (days > last + 1) & (days <= last + _TOLD_WITHIN_DAYS)

    def _covers(self) -> tuple[Floats, NDArray[np.bool_]]:
        """A row for each of _COVERS, and which of the messages around each candidate are in its sitting."""
        query, count, terms = self.query, len(self.numbers), len(self.query.shares)
        # The closest match of each term in each message. The spare rows stand for places beyond either end.
        in_message = np.zeros((query.upto + _BACK + _AHEAD, terms), np.uint8)
        np.maximum.at(in_message.ravel(), self._message_of_match * terms + query.columns, query.levels)
        place = np.zeros(query.passages, np.int32)
        place[self.numbers] = np.arange(terms, (count + 1) * terms, terms)
        in_passage = np.zeros((count + 1, terms), np.uint8)
        np.maximum.at(in_passage.ravel(), place.take(query.matched) + query.columns, query.levels)

        around = self.passages[c.MESSAGE] + _OFFSETS
        together = self._messages[c.SITTING].take(around, mode="clip") == self.messages[c.SITTING]
        window = in_message.take(np.where(together, around, query.upto), axis=0)
        levels = np.empty((len(_COVERS), count, terms), np.float32)
        levels[:4] = in_passage[1:], window[_BACK], window[_BACK - 1], window[_BACK + 1]
        mentions = window.sum(axis=0, dtype=np.uint16)
        window[_BACK] = in_passage[1:]
        for row, (back, ahead) in enumerate(((2, 0), (5, 0), (_BACK, 0), (2, 2)), 4):
            levels[row] = window[_BACK - back : _BACK + ahead + 1].max(axis=0)
        levels[8] = mentions
        levels[8] *= EXACT / (levels[8] + 1.5 * EXACT)
        covers: Floats = (levels.reshape(-1, terms) @ (query.shares / EXACT)).reshape(len(_COVERS), count)
        return covers, together

    def _signals(self) -> Floats:
        query, passages, messages = self.query, self.passages, self.messages
        names = signal_names()
        signals = np.zeros((len(names), len(self.numbers)), np.float32)
        row = dict(zip(names, signals[: len(_MATCHES) + len(_OTHERS)], strict=False))
        covers, together = self._covers()
        signals[: len(_COVERS)] = covers
        length = np.log(passages[c.TOKENS] + 8.0)
        row["exact"][:] = self.exact
        row["exact_short"][:] = self.exact / (length - 1)
        row["related"][:] = np.sqrt(self._related[self.numbers] / (length - 1))
        row["nearby"][:] = self._nearby.take(passages[c.MESSAGE])
        row["topic"][:] = self._topic.take(passages[c.MESSAGE])
        matches = signals[: len(_MATCHES)]
        best = matches.max(axis=1, keepdims=True)
        self.best = dict(zip(_MATCHES, best.ravel().tolist(), strict=True))
        matches /= best + 0.02

        row["cover"][:] = covers[0]
        for cubed, plain in (("passage_cubed", "passage"), ("back_cubed", "back_5"), ("sitting_cubed", "sitting")):
            row[cubed][:] = row[plain] * row[plain] * row[plain]
        row["length"][:] = length - 3.5
        # News brings new words. They grow scarcer as a log grows, so later ones count for more.
        row["novelty"][:] = np.log1p(passages[c.NEW_TERMS] * np.sqrt(np.minimum(self.numbers + 10, 3000) / 300))
        row["whole"][:] = passages[c.WHOLE]
        row["opening"][:] = passages[c.START] == 0
        row["early"][:] = ~together[_BACK - 3]
        row["late"][:] = ~together[_BACK + 3]
        row["answers"][:] = self._passages[c.CUES].take(self.numbers - 1) & c.cue_bits()["#question"] > 0
        row["answers"] *= self.numbers > 0
        row["answers_match"][:] = row["answers"] * row["previous"]
        if query.speakers:
            row["subject"][:] = (messages[c.SPEAKER] == query.speakers[0]) - 0.5
            row["sole_subject"][:] = row["subject"] * (len(query.speakers) == 1)
        else:
            row["user"][:] = messages[c.ROLE] == c.USER
        if query.days:
            row["on_day"][:], row["after_day"][:] = self._dated(messages[c.DAYS])
        cues = signals[len(row) :]
        cues[:] = passages[c.CUES] >> np.arange(len(cues), dtype=np.int32)[:, None] & 1
        return signals
