"""What is quoted for one query, and in what order of value."""

from collections import defaultdict
from functools import cached_property

import numpy as np

from context_mode.strategies.recall import tuning, work_items
from context_mode.strategies.recall.arrays import Floats, Scored
from context_mode.strategies.recall.need import need
from context_mode.strategies.recall.packing import (
    LEAST_ROOM,
    SPEAKER_TOKENS,
    PassagePacker,
)
from context_mode.strategies.recall.passage_index import MESSAGE, TOKENS
from context_mode.strategies.recall.passages import Passage
from context_mode.strategies.recall.query import Query
from context_mode.strategies.recall.searches import all_searches


class NothingFound:
    """What an empty log has for any query."""

    reaches_back = False

    def take(self, before: int, tokens: int, budget: int) -> list[Passage]:
        return []


class Ranking:
    """The passages for one query. The costlier searches wait until they are needed.

    `nearness` is that of every passage's embedding to the query's, if there are any.
    """

    def __init__(self, query: Query, nearness: Floats | None) -> None:
        self._query = query
        self._index = query.index
        self._nearness = nearness
        self._identified = query.holders_of_identifiers()
        self._work_items = work_items.asked_for(query)

    @cached_property
    def reaches_back(self) -> bool:
        """Whether the answer likely lies before the last few messages."""
        query = self._query
        first = max(0, query.upto - tuning.TASK_MESSAGES)
        latest = self._index.said[first : query.upto]
        if not query.points_back and any(said.role == "tool" for said in latest):
            return False  # a task under way needs its steps more than it needs quotes
        end = self._index.passages_before(query.recent)
        if any(number < end for number in self._identified):
            return True
        if any(index < query.recent for index in self._work_items):
            return True
        return end > 0 and self._need(end) >= tuning.REACHING_NEED

    def take(self, before: int, tokens: int, budget: int) -> list[Passage]:
        """Return the relevant passages before an index, in about `tokens` at most."""
        end = self._index.passages_before(min(before, self._query.upto))
        packer = PassagePacker(self._index, end, tokens)
        work_items.add_whole(packer, self._query, self._work_items, end)
        packer.add(self._identified)

        share = self._need(end)
        if share < 1:
            full = min(tuning.FULL_TOKENS, budget)
            packer.room = min(packer.room, round(share * full))
        if packer.room < LEAST_ROOM:
            return list(packer.taken.values())
        if self._is_plain_enough():
            matching = self._query.best_matches(end)
            packer.add(matching.numbers[: tuning.FOLLOWING_RESULTS].tolist())
        else:
            self._add_found(packer, end)
        return list(packer.taken.values())

    def _need(self, end: int) -> float:
        share = need(self._query, end)
        if self._nearness is None or self._query.follows_on:
            return share
        is_near = self._nearness[:end].max(initial=0) >= tuning.DENSE_MATCH
        return max(share, tuning.LONG_NEED) if is_near else share

    def _is_plain_enough(self) -> bool:
        """Tell whether a query can do without the model, as most turns of a chat can.

        A short one about the user, or for advice, has too few words of its own.
        """
        query = self._query
        if not query.follows_on or self._nearness is not None:
            return False
        return query.is_long or not query.is_personal

    def _add_found(self, packer: PassagePacker, end: int) -> None:
        query = self._query
        found = all_searches(query, end, self._nearness, packer.room)
        if not len(found.numbers):
            return
        order = self._by_value(found)
        packer.add([order[0], *self._best_match(end)])
        best = int(found.scores.argmax())
        if found.scores[best] >= tuning.SURE:
            self._add_context(packer, int(found.numbers[best]))
        if "asks_amount" in query.cues:
            self._add_instances(packer, found, order)
        packer.add(order)

    def _add_instances(
        self, packer: PassagePacker, found: Scored, order: list[int]
    ) -> None:
        """If the likely passages of a count don't all fit, take just their matches."""
        likely = np.count_nonzero(found.scores >= 1 / tuning.PLAIN_RESULTS)
        numbers = [number for number in order[:likely] if number not in packer.taken]
        if packer.most_tokens(numbers) > packer.room:
            words = {term.text for term in self._query.terms if term.worth == 1}
            packer.add_sentences(numbers, words)

    def _by_value(self, found: Scored) -> list[int]:
        """Return the numbers of passages, the likeliest for their size first."""
        columns = self._index.columns(found.numbers)
        values = found.scores / (columns[TOKENS] + SPEAKER_TOKENS) ** tuning.SIZE_POWER
        places = values.argsort(kind="stable")[::-1]
        if "asks_amount" in self._query.cues:
            # A count needs every instance, and each is mostly told in its own sitting.
            said = self._index.said
            sittings = [
                said[index].sitting for index in columns[MESSAGE, places].tolist()
            ]
            values[places] *= tuning.SAME_SITTING ** _earlier_equals(sittings)
            places = values.argsort(kind="stable")[::-1]
        numbers: list[int] = found.numbers[places].tolist()
        return numbers

    def _best_match(self, end: int) -> list[int]:
        """Return the best plain match. Of equals, the latest may be a newer value."""
        if self._query.days:
            return []  # plain search knows nothing of days
        numbers: list[int] = self._query.best_matches(end).numbers[:1].tolist()
        return numbers

    def _add_context(self, packer: PassagePacker, number: int) -> None:
        """Add what a likely answer needs: the rest of its piece, and what it is of."""
        packer.add([number])
        if number not in packer.taken:
            return
        index = self._index
        message = packer.taken[number].index
        if work_items.is_work(index, message):
            for numbers in work_items.extents(index, message):
                if packer.add_all(numbers, packer.room / 2):
                    break

        first = max(index.said[message].sitting, message - tuning.LATEST_MESSAGES)
        start = index.passages_before(first)
        held = self._query.plain.held_by(np.arange(start, number + 1))
        named_in = number - int(np.argmax(held[::-1]))
        packer.add_all(range(named_in, number), tuning.LEAD_TOKENS)


def _earlier_equals(items: list[int]) -> Floats:
    """Count, for each item, those before it that equal it."""
    seen: defaultdict[int, int] = defaultdict(int)
    counts = []
    for item in items:
        counts.append(seen[item])
        seen[item] += 1
    return np.array(counts, np.float64)
