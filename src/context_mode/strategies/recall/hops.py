"""The second hop: a search with what the first one found.

"The email of the one who is a doctor" first finds "My cousin is a doctor". That leads
by "cousin" to "My cousin's email is …", which has the rest of the query.
"""

from context_mode.strategies.recall import tuning
from context_mode.strategies.recall.arrays import Scored
from context_mode.strategies.recall.passage_index import analyse
from context_mode.strategies.recall.plain_search import (
    PlainSearch,
    as_probabilities,
    weighed_terms,
)
from context_mode.strategies.recall.query import Query


def second_hop(query: Query, source: int, end: int) -> Scored:
    """Return the passages before `end` that one leads to, with their chances."""
    index = query.index
    passage = index.passage(source)
    held, _ = analyse(passage.text)
    new_words = sorted(held.difference(term.text for term in query.terms))
    links = weighed_terms(new_words, index, query.passages, names={})
    links = [term for term in links if len(term.passages) > 1]
    rest = [term for term in query.terms if term.text not in held]

    linked = PlainSearch(links, index).best(end, tuning.PERSONAL_LENGTH_PENALTY)
    own = index.passages_of(passage.index)
    is_other = (linked.numbers < own.start) | (linked.numbers >= own.stop)
    numbers = linked.numbers[is_other]
    answers = PlainSearch(rest, index).held_by(numbers)
    scores = linked.scores[is_other] * (1 + answers / (answers.max(initial=0) + 1))
    return as_probabilities(Scored(numbers, scores))
