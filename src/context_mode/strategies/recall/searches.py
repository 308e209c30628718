"""The searches that a query gets, and how their findings are put together.

Each search gives some passages a probability of being the evidence. Those are added
up, so a passage that any one search is sure of ranks high. That keeps the fitted
model from losing what plain BM25 finds.
"""

import numpy as np

from context_mode.strategies.recall import tuning
from context_mode.strategies.recall.arrays import Floats, Scored, positive, totals
from context_mode.strategies.recall.candidates import Candidates
from context_mode.strategies.recall.hops import second_hop
from context_mode.strategies.recall.model import model
from context_mode.strategies.recall.need import need
from context_mode.strategies.recall.plain_search import as_probabilities
from context_mode.strategies.recall.query import Query
from context_mode.strategies.recall.signals import signals_of


def all_searches(query: Query, end: int, nearness: Floats | None, room: int) -> Scored:
    """Return the passages before `end` that any search finds, with their chances."""
    first = _first_hop(query, end, nearness, room)
    if query.follows_on:
        return first
    questions = list(filter(_seeks_something_said, query.questions()))
    if not questions and _seeks_something_said(query):
        return _with_second_hop(query, first, end)
    searches = [(1.0, first)]
    for question in questions:
        found = _first_hop(question, end, nearness, room)
        searches.append((1.0, _with_second_hop(question, found, end)))
    return _mixture(searches)


def _seeks_something_said(query: Query) -> bool:
    """Tell whether a query is worth more searches. One for advice seldom is."""
    if "advice" in query.cues and not query.seeks_fact:
        return False
    return query.is_question and need(query, query.passages) >= tuning.REACHING_NEED


def _first_hop(query: Query, end: int, nearness: Floats | None, room: int) -> Scored:
    modelled = fitted_search(query, nearness, room)
    is_before = modelled.numbers < end
    modelled = Scored(modelled.numbers[is_before], modelled.scores[is_before])
    matching = as_probabilities(query.best_matches(end))
    weight = tuning.SECOND_OPINION if query.is_personal else 1.0
    return _mixture([(1.0, modelled), (weight, matching)])


def _with_second_hop(query: Query, first: Scored, end: int) -> Scored:
    searches = [(1.0, first)]
    is_likely = first.scores >= tuning.LIKELY
    leads = zip(first.numbers[is_likely].tolist(), first.scores[is_likely], strict=True)
    for number, chance in leads:
        found = second_hop(query, number, end)
        searches.append((tuning.SECOND_OPINION * chance, found))
    return _mixture(searches)


def fitted_search(query: Query, nearness: Floats | None, room: int) -> Scored:
    """Return the candidates that have some ground, with the model's probabilities."""
    found = Candidates(query, nearness, room)
    signals = signals_of(found)
    scores = model().scores(query, signals)
    if nearness is not None:
        scores += tuning.DENSE_WEIGHT * nearness[found.numbers]
    odds = np.exp(scores - scores.max())

    # The model always has a favourite, so each also needs some reason of its own.
    held_nearby = signals["held_nearby"] * found.matches.weight / query.weight
    grounded = held_nearby > tuning.LEAST_GROUND
    grounded |= signals["on_day"] > 0
    if query.is_personal:
        grounded |= signals["personal"] > 0
    if nearness is not None:
        grounded |= nearness[found.numbers] >= tuning.DENSE_MATCH
    return Scored(found.numbers[grounded], odds[grounded] / odds.sum())


def _mixture(searches: list[tuple[float, Scored]]) -> Scored:
    """Add up the probabilities of some searches, each times its weight."""
    if len(searches) == 1:
        return searches[0][1]
    numbers = np.concatenate([found.numbers for _, found in searches])
    scores = np.concatenate([weight * found.scores for weight, found in searches])
    return positive(totals(numbers, scores), numbers)
