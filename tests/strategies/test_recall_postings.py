"""Whether a term is packed makes no difference to what is found."""

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from context_mode.strategies.recall import postings
from context_mode.strategies.recall.inverting import Inverted, invert
from context_mode.text.terms import terms_and_cues

TERMS = ["dog", "a1", "订", "单", "订单", "单号", "éa", "𠮷𠮷", "дом", "\ud83d"]


@settings(max_examples=200, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(
        st.one_of(st.sets(st.sampled_from(TERMS)), st.integers(0, 12)), max_size=30
    ),
    st.integers(0, 12),
)
def test_postings_are_the_passages_that_hold_a_term(monkeypatch, steps, end):
    monkeypatch.setattr(postings, "_LEAST_LOOSE", 2)
    held, passages = postings.Postings(), []
    for step in steps:
        if isinstance(step, int):
            held.truncate(step, set().union(*passages[step:]))
            del passages[step:]
        elif len(passages) % 2:
            assert held.add(step, len(passages)) == len(step.difference(*passages))
            passages.append(step)
        else:
            added = list(step)
            one = Inverted(added, np.arange(len(step) + 1), np.zeros(len(step), int))
            new = step.difference(*passages)
            is_new = held.add_inverted(one, len(passages))
            assert is_new == [term in new for term in added]
            passages.append(step)
    for upto in (None, end):
        expected = [
            [number for number, terms in enumerate(passages[:upto]) if term in terms]
            for term in TERMS
        ]
        assert list(map(list, held.of(TERMS, upto))) == expected


PIECES = [
    "dogs ",
    "A-1042 ",
    "the ",
    "?",
    "我的订单",
    "die Häuser und der ",
    "",
    "\ud83d",
]


@given(st.lists(st.lists(st.sampled_from(PIECES)).map("".join), max_size=6))
def test_inverting_gives_each_term_the_texts_that_hold_it(texts):
    expected = {"unheld": []}
    for number, text in enumerate(texts):
        for term in set(terms_and_cues(text)):
            expected.setdefault(term, []).append(number)

    inverted = invert(texts, leading=["unheld"])

    assert inverted.terms[0] == "unheld"
    holders = map(list, np.split(inverted.holders, inverted.bounds[1:-1]))
    assert dict(zip(inverted.terms, holders, strict=True)) == expected
