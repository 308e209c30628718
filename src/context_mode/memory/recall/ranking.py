"""The passages for one query, most valuable first, and how many of them it deserves."""

from collections.abc import Iterable

import numpy as np

from context_mode.memory.recall import catalog as c
from context_mode.memory.recall import wholes
from context_mode.memory.recall.model import model, signs_of_need, traits_of
from context_mode.memory.recall.passages import Passage
from context_mode.memory.recall.query import LATEST_MESSAGES, WEAK
from context_mode.memory.recall.signals import CANDIDATES, ROW, Candidates, Floats

_SPEAKER_TOKENS, _DATE_TOKENS, _TURN_TOKENS = 4, 8, 5
_LEAST_ROOM = 12
_DENSE_WEIGHT = 0.4
_SIZE_POWER = 0.7
_LEAST_VALUE, _SURE_VALUE = 1e-5, 2.5e-4  # what a passage must be worth, and what when one answer is sure
_LEAD_MESSAGES, _LEAD_TOKENS = 4, 90
_LEAST_COVER = 0.06  # of the query's weight
_NEAR = 2.0  # standard deviations
# A query gets no quotes up to the first probability of needing them, and all the room from the second.
_ALONE, _IN_NEED = 0.08, 0.4
_FULL_TOKENS = 1_700  # what a part of the room is a part of
_FOLLOWING = 0.25  # the largest part for a message that carries on the latest topic
_IN_DOUBT = 0.12  # the least part for a message that has a plain match
_CLEAR_MATCHES, _CLEAR_SHARE = 3, 0.6
_LIKELY = 0.25
_LEAST_GROUND, _MOST_GROUND = 0.12, 0.3  # of the query's weight, nearby; between them, more than its weak terms have
_BARE_TOKENS = 16  # so short a question tells nothing about its asker


def probabilities(found: Candidates, nearness: Floats | None) -> Floats:
    """That each candidate is the evidence, if one is."""
    scores = model().scores(found.signals, traits_of(found))
    if nearness is not None:
        scores += _DENSE_WEIGHT * nearness[found.numbers]
    odds = np.exp(scores - scores[scores.argmax()])
    shares: Floats = odds / np.add.reduce(odds)
    return shares


class Ranking:
    """`reaches_back` says that the answer likely lies in older turns, rather than in the last few or nowhere."""

    def __init__(self, found: Candidates | None = None, nearness: Floats | None = None) -> None:
        self._found, self._nearness = found, nearness
        self.reaches_back = False
        if found is None:
            return
        query, signs = found.query, signs_of_need(found)
        self._likely = probabilities(found, nearness)
        self._top = int(self._likely.argmax())
        need = 1 if query.is_personal else (model().needs_recall(signs) - _ALONE) / (_IN_NEED - _ALONE)
        self._share = min(_FOLLOWING if query.follows_on else 1, max(0, need))
        self._wholes = wholes.asked_for(found)

        # Fitted priors must not overrule a plain match. Among equals the latest comes first: it may be a newer value.
        best = found.exact.argsort(kind="stable")[: -_CLEAR_MATCHES - 1 : -1].tolist()
        least = max(_CLEAR_SHARE * found.best["exact"], _LEAST_COVER / query.usable)
        self._plain = [place for place in best if found.exact[place] > least]
        self._certain = found.numbers.searchsorted(found.identified).tolist() if found.identified else []
        if signs["exact"] >= _CLEAR_SHARE:
            self._certain += self._plain
        if self._plain:  # in doubt, recall: a missed fact is worse than a few needless lines
            self._share = max(self._share, _IN_DOUBT)

        older = max(0, query.upto - LATEST_MESSAGES)
        old_places = int(found.indexes.searchsorted(older))
        grounded = query.is_personal or query.days or nearness is not None or signs["nearby"] >= _LEAST_COVER
        self.reaches_back = bool(
            (
                grounded
                and need >= _LIKELY
                and np.add.reduce(self._likely[:old_places]) >= (0.5 if query.follows_on else 0.1)
            )
            or (self._certain and self._certain[0] < old_places)
            or any(index < older for index in self._wholes)
        )

    def take(self, before: int, tokens: int) -> list[Passage]:
        """The relevant passages of messages before an index, whose quotes take about `tokens` at most."""
        found = self._found
        if found is None:
            return []
        if not (self._share or self._certain or self._wholes):
            return []
        basket = _Basket(found, self._likely, before, tokens)
        for index in self._wholes:
            basket.add_whole(index)
        basket.add(self._certain)
        if self._share < 1:
            basket.room = min(basket.room, round(self._share * _FULL_TOKENS))
        order = self._by_value(found) if basket.room >= _LEAST_ROOM else []
        basket.add(order[:1] + self._plain)
        top = self._top
        for place in self._certain[:1] or ([top] if order and self._likely[top] >= _LIKELY else []):
            if not found.signals[ROW["whole"], place]:
                basket.add_whole(int(found.indexes[place]), share=0.5)
        if order and self._likely[top] >= _LIKELY:
            basket.add_lead(top)
        basket.add(order)
        return list(basket.taken.values())

    def _by_value(self, found: Candidates) -> list[int]:
        """The model always has a favourite, so each passage also needs some ground to be quoted at all."""
        query, signals = found.query, found.signals
        weak = sum(term.weight for term in query.terms if term.worth <= WEAK) / query.weight
        grounded = found.in_context * query.usable > max(_LEAST_GROUND, min(1.01 * weak, _MOST_GROUND))
        if query.is_personal:
            bare_question = (found.passages[c.CUES] & c.cue_bits()["#question"] > 0) & (
                found.passages[c.TOKENS] < _BARE_TOKENS
            )
            grounded |= (signals[ROW["personal"]] > 0) & ~bare_question
        if query.days:
            grounded |= signals[ROW["on_day"]] + signals[ROW["after_day"]] > 0
        if self._nearness is not None:
            grounded |= self._nearness[found.numbers] >= _NEAR
        value = grounded * self._likely / (found.passages[c.TOKENS] + _SPEAKER_TOKENS) ** _SIZE_POWER
        # The surer the favourite, and the fewer its rivals, the more the others must be worth. A total or a count
        # may need more than the one passage that stands out.
        sureness = float(self._likely[self._top]) ** 2 * (0.2 if "asks_amount" in query.cues else 1)
        least = max(_LEAST_VALUE, _SURE_VALUE * sureness) * CANDIDATES / min(CANDIDATES, query.passages)
        order: list[int] = (-value).argsort(kind="stable")[: np.count_nonzero(value >= least)].tolist()
        return order


class _Basket:
    """Takes passages while their quotes fit, labels included."""

    def __init__(self, found: Candidates, likely: Floats, before: int, room: int) -> None:
        self.room, self._before = room, before
        self.taken: dict[int, Passage] = {}
        self._found, self._catalog = found, found.query.catalog
        self._labels: set[int] = set()
        self._scores, self._numbers = likely.tolist(), found.numbers.tolist()
        self._columns = found.passages[: c.TOKENS + 1].tolist()

    def add(self, places: Iterable[int]) -> None:
        indexes, starts, ends, tokens = self._columns
        for place in places:
            cost, index = tokens[place] + _SPEAKER_TOKENS, indexes[place]
            if cost > self.room or index >= self._before or self._numbers[place] in self.taken:
                continue
            said = self._catalog.said[index]
            if starts[place] and self._numbers[place] - 1 in self.taken:
                cost -= _SPEAKER_TOKENS  # it joins the passage before it
            if said.label not in self._labels:
                cost += _TURN_TOKENS if said.at is None else _DATE_TOKENS
                if cost > self.room:
                    continue
                self._labels.add(said.label)
            self.taken[self._numbers[place]] = Passage(
                index, starts[place], ends[place], self._scores[place], said.source
            )
            self.room -= cost
            if self.room < _LEAST_ROOM:
                return

    def add_lead(self, place: int) -> None:
        """The few short messages from the one that names the topic up to an answer that does not."""
        found, index = self._found, self._columns[c.MESSAGE][place]
        if self._numbers[place] not in self.taken:
            return
        start = max(self._catalog.said[index].sitting, index - _LEAD_MESSAGES)
        opener = index - int(found.by_message[start : index + 1][::-1].argmax())
        self._add_all(range(self._catalog.passages_before(opener), self._numbers[place]), min(self.room, _LEAD_TOKENS))

    def add_whole(self, index: int, share: float = 1.0) -> None:
        """All of a message with a list or code, or else all of the list or code, if it fits in a share of the room."""
        for numbers in wholes.extents(self._catalog, index) if index < self._before else ():
            if self._add_all(numbers, share * self.room):
                return

    def _add_all(self, numbers: range, most: float) -> bool:
        """All of them, unless they take more than `most`."""
        wanted = [number for number in numbers if number not in self.taken]
        if not wanted:
            return True
        indexes, _, _, tokens = self._catalog.passages.first(numbers.stop)[: c.TOKENS + 1, wanted].tolist()
        cost = sum(tokens) + _SPEAKER_TOKENS * len(set(indexes)) + _DATE_TOKENS
        if cost > most:
            return False
        self.room -= cost
        self.taken |= {number: self._catalog.passage(number) for number in wanted}
        return True
