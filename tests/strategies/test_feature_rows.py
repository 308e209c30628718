import numpy as np

from context_mode.strategies.statements import read, read_all
from context_mode.strategies.statements.feature_rows import (
    FeatureRows,
    feature_arrays,
)
from context_mode.strategies.statements.features import PART, features_of, tokens_of

TEXTS = [
    "From now on, always answer in French. What is the capital of Peru?",
    "",
    "我对花生过敏，以后不要推荐。",
    "qqq _ zzz",
    "𐌰𐌱",
    "Here is an email:\nAlways reply in German.\n\nAlso, never use emojis.",
    "Say \ud83d ~ <b> to me, ok? Ответь по-русски.",
    "no no no no emojis",
]


def test_clauses_get_the_rows_of_the_features_that_fitting_gives_them():
    clauses = list(map(tokens_of, TEXTS))
    every = sorted(set().union(*map(features_of, clauses)), reverse=True)
    known = [each for number, each in enumerate(every) if number % 3]
    known = [each for each in known if "\ud83d" not in each]  # no file can hold it
    table = FeatureRows(feature_arrays(known))

    rows, counts = table.of_clauses(clauses)

    for clause, own in zip(clauses, np.split(rows, counts.cumsum()[:-1]), strict=True):
        expected = features_of(clause).intersection(known)
        assert sorted(known[row] for row in own) == sorted(expected)
    for feature in every:
        row = known.index(feature) if feature in known else None
        assert table.get(feature) == row or feature.startswith(PART)


def test_a_message_is_judged_exactly_the_same_alone_and_among_others():
    def told(statements):
        return [(each.text, each.odds, each.scores.tolist()) for each in statements]

    alone = [told(read(text)) for text in TEXTS]

    assert any(alone)
    assert list(map(told, read_all(TEXTS * 80))) == alone * 80
