"""A quick look for a long message that carries on the latest topic.

Such a message brings its own words, and most of what it needs is in the turns just before it. So it gets only the
passages that share the most with it, without the cost of the fitted model.
"""

import numpy as np

from context_mode.memory.recall import catalog as c
from context_mode.memory.recall.basket import Basket
from context_mode.memory.recall.passages import Passage
from context_mode.memory.recall.query import LATEST_MESSAGES, Query
from context_mode.memory.recall.wholes import points_at_whole

_MOST_PASSAGES = 12
_LOOKED_AT = 60  # matches, of which several may be in one passage
_MOST_TOKENS = 350
_LEAST_COVER = 0.06  # of the query's weight


def suffices(query: Query) -> bool:
    """A short follow-up may ask for an answer that shares no word with it, which takes the model."""
    return query.follows_on and query.is_long and not points_at_whole(query.text)


class Glance:
    def __init__(self, query: Query) -> None:
        self._query = query
        self._identified = query.holders_of_identifiers()
        latest = query.catalog.passages_before(max(0, query.upto - LATEST_MESSAGES))
        self.reaches_back = any(number < latest for number in self._identified)

    def take(self, before: int, tokens: int) -> list[Passage]:
        query, catalog = self._query, self._query.catalog
        passages, matched = catalog.passages.first(query.passages), query.matched
        scores = np.bincount(matched, query.gains)[matched]
        wanted = (matched < catalog.passages_before(min(before, query.upto))) & (scores >= _LEAST_COVER / query.usable)
        matched, scores = matched[wanted], scores[wanted]
        scores *= 100 + catalog.messages.first(query.upto)[query.prior][passages[c.MESSAGE][matched]]
        scores = scores + 1e-9 * matched  # later ones win a tie
        best = matched[scores.argsort()[: -_LOOKED_AT - 1 : -1]].tolist()
        numbers = list(dict.fromkeys([*self._identified, *best]))[:_MOST_PASSAGES]
        basket = Basket(catalog, numbers, passages[: c.TOKENS + 1, numbers].tolist(), before, min(tokens, _MOST_TOKENS))
        basket.add(range(len(numbers)))
        return list(basket.taken.values())
