"""How much a query needs earlier turns, which follows from how well any matches it."""

from context_mode.strategies.recall import tuning
from context_mode.strategies.recall.query import Query
from context_mode.text.rarity import rarity


def strength(query: Query, held: float) -> float:
    """Return the share of a query that terms of this weight stand for."""
    # A script that the log lacks can match nothing, so it tells nothing either.
    scripts = {term.text.isascii() for term in query.terms if term.passages}
    weight = sum(term.weight for term in query.terms if term.text.isascii() in scripts)
    # A query of a few common words is all in many a passage, by chance.
    one_more_term: float = rarity(0, query.passages)
    return held / (weight + one_more_term)


def need(query: Query, end: int) -> float:
    """Return the part of the room that the passages before `end` deserve, up to 1.

    A query's wording can add to it, but a good match is enough in any language.
    """
    if query.is_personal:
        share = 1.0
    else:
        above = strength(query, query.plain.most_held(0, end)) - tuning.NO_NEED
        share = min(1.0, max(0.0, above / (tuning.FULL_NEED - tuning.NO_NEED)))
    if query.follows_on:
        return min(share, tuning.FOLLOWING_NEED)
    if _matches_by_chance(query, end):
        return min(share, tuning.CHANCE_NEED)
    if query.is_long and not query.points_back:
        return min(share, tuning.LONG_NEED)
    return share


def _matches_by_chance(query: Query, end: int) -> bool:
    """Tell whether a log of this size would match any query about as well.

    That does not count against a query about the user, or for work. What they like,
    and how they want work done, is seldom said in the words of the query.
    """
    if query.is_personal or "task" in query.cues:
        return False
    held = query.plain.most_held(0, end)
    if held >= tuning.MOST_OF_QUERY * query.weight:
        return False
    rarest_term: float = rarity(0, query.passages)
    return held < tuning.CHANCE_TERMS * rarest_term
