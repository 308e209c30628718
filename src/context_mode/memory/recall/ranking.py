"""The passages for one query, most valuable first, and how many of them it deserves."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from context_mode.memory.recall import catalog as c
from context_mode.memory.recall import wholes
from context_mode.memory.recall.model import model, signs_of_need, traits_of
from context_mode.memory.recall.passages import Passage
from context_mode.memory.recall.signals import Candidates, Floats

_LABEL_TOKENS, _DATE_TOKENS, _TURN_TOKENS = 4, 8, 5
_TOOL_PRIOR = -1.0  # set, not fitted: the histories that the model saw have no tool results
_DENSE_WEIGHT = 0.7
_SIZE_POWER = 0.7
_LEAST_VALUE = 1e-5
# A query gets no quotes up to the first probability of needing them, and all the room from the second.
_ALONE, _IN_NEED = 0.08, 0.4
_FULL_TOKENS = 1_700  # what a part of the room is a part of
_CLEAR_MATCHES, _CLEAR_SHARE = 3, 0.6
_LATEST_MESSAGES = 4
_LIKELY = 0.25


def probabilities(found: Candidates, nearness: Floats | None) -> Floats:
    """That each candidate is the evidence, if one is."""
    scores = model().scores(found.signals, traits_of(found))
    scores[found.messages[c.ROLE] == c.TOOL] += _TOOL_PRIOR
    if nearness is not None:
        scores += _DENSE_WEIGHT * nearness[found.numbers]
    odds = np.exp(scores - scores.max())
    shares: Floats = odds / odds.sum()
    return shares


class Ranking:
    """`reaches_back` says that the answer likely lies in older turns, rather than in the last few or nowhere."""

    def __init__(self, found: Candidates | None = None, nearness: Floats | None = None) -> None:
        self._found = found
        self.reaches_back = False
        if found is None:
            return
        self._likely = probabilities(found, nearness)
        signs = signs_of_need(found)
        self._share = min(1, max(0, (model().needs_recall(signs) - _ALONE) / (_IN_NEED - _ALONE)))
        self._wholes = wholes.asked_for(found)

        # Fitted priors must not overrule a plain match. Among equals the latest comes first: it may be a newer value.
        best = found.exact.argsort(kind="stable")[: -_CLEAR_MATCHES - 1 : -1].tolist()
        self._plain = [place for place in best if found.exact[place] > _CLEAR_SHARE * found.best["exact"]]
        self._certain = found.numbers.searchsorted(found.identified).tolist() if found.identified else []
        if signs["exact"] >= _CLEAR_SHARE:
            self._certain += self._plain

        older = max(0, found.query.upto - _LATEST_MESSAGES)
        old_places = int(found.passages[c.MESSAGE].searchsorted(older))
        self.reaches_back = bool(
            (self._share >= _LIKELY and self._likely[:old_places].sum() >= _LIKELY / 2)
            or (self._certain and self._certain[0] < old_places)
            or any(index < older for index in self._wholes)
        )

    def take(self, before: int, tokens: int) -> list[Passage]:
        """The relevant passages of messages before an index, whose quotes take about `tokens` at most."""
        found = self._found
        if found is None:
            return []
        basket = _Basket(found, self._likely, before, tokens)
        for index in self._wholes:
            basket.add_whole(index)
        basket.add(iter(self._certain))
        if self._share < 1:
            basket.room = min(basket.room, round(self._share * _FULL_TOKENS))
        if basket.room > 0:
            value = self._likely / (found.passages[c.TOKENS] + _LABEL_TOKENS) ** _SIZE_POWER
            order = (-value).argsort(kind="stable")[: np.count_nonzero(value >= _LEAST_VALUE)].tolist()
            basket.add(chain(order[:1], self._plain))
            top = int(self._likely.argmax())
            if self._likely[top] >= _LIKELY and not found.passages[c.WHOLE, top]:
                basket.add_whole(int(found.passages[c.MESSAGE, top]), share=0.5)
            basket.add(iter(order))
        return list(basket.taken.values())


class _Basket:
    """Takes passages while their quotes fit, labels included."""

    def __init__(self, found: Candidates, likely: Floats, before: int, room: int) -> None:
        self.room, self._before = room, before
        self.taken: dict[int, Passage] = {}
        self._catalog = found.query.catalog
        self._dates: set[int] = set()
        self._scores, self._numbers = likely.tolist(), found.numbers.tolist()
        self._indexes, self._starts, self._ends, self._tokens = found.passages[: c.TOKENS + 1].tolist()
        # Quotes share a label by day, or by turn where there are no times.
        days = found.messages[c.DAYS]
        self._labels = np.where(days == c.NO_DAY, c.NO_DAY - found.messages[c.TURN], days).tolist()

    def add(self, places: Iterator[int]) -> None:
        for place in places:
            cost, index = self._tokens[place] + _LABEL_TOKENS, self._indexes[place]
            if cost > self.room or index >= self._before or self._numbers[place] in self.taken:
                continue
            label = self._labels[place]
            if label not in self._dates:
                cost += _DATE_TOKENS if label > c.NO_DAY else _TURN_TOKENS
                if cost > self.room:
                    continue
                self._dates.add(label)
            self.room -= cost
            source = self._catalog.said[index].source
            passage = Passage(index, self._starts[place], self._ends[place], self._scores[place], source)
            self.taken[self._numbers[place]] = passage

    def add_whole(self, index: int, share: float = 1.0) -> None:
        """All of a message with a list or code, or else all of the list or code, if it fits in a share of the room."""
        for numbers in wholes.extents(self._catalog, index) if index < self._before else ():
            wanted = [number for number in numbers if number not in self.taken]
            cost = (
                int(self._catalog.passages.first(numbers.stop)[c.TOKENS, wanted].sum()) + _LABEL_TOKENS + _DATE_TOKENS
            )
            if cost <= share * self.room:
                self.room -= cost
                self.taken |= {number: self._catalog.passage(number, 1.0) for number in wanted}
                return
