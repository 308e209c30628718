import numpy as np

from context_mode.strategies.statements import read, read_all
from context_mode.strategies.statements.feature_rows import (
    FeatureRows,
    WordRows,
    feature_arrays,
)
from context_mode.strategies.statements.features import features_of, tokens_of
from context_mode.strategies.statements.model import WEIGHTS

TEXTS = [
    "From now on, always answer in French. What is the capital of Peru?",
    "",
    "我对花生过敏，以后不要推荐。",
    "qqq _ zzz",
    "𐌰𐌱",
    "Here is an email:\nAlways reply in German.\n\nAlso, never use emojis.",
    "no no no no emojis",
]


def test_the_search_and_the_dict_find_the_same_rows():
    with np.load(WEIGHTS) as arrays:
        lines = arrays["words"]
        numbers = arrays["word_rows"]
    words = lines.tobytes().decode().split("\n")

    rows = WordRows(lines, numbers)
    first_way = rows.get
    sample = [0, len(words) - 1, *range(0, len(words), 30)]
    for _ in range(2):
        for unknown in ("", "nosuchfeature", "\ud83d", "\U0010ffff"):
            assert rows.get(unknown) is None
        assert [rows.get(words[line]) for line in sample] == numbers[sample].tolist()
    assert rows.get != first_way


def test_clauses_get_the_rows_of_the_features_that_fitting_gives_them():
    clauses = list(map(tokens_of, TEXTS))
    every = sorted(set().union(*map(features_of, clauses)), reverse=True)
    known = [each for number, each in enumerate(every) if number % 3]
    table = FeatureRows(feature_arrays(known))

    rows, counts = table.of_clauses(clauses)

    for clause, own in zip(clauses, np.split(rows, counts.cumsum()[:-1]), strict=True):
        expected = features_of(clause).intersection(known)
        assert sorted(known[row] for row in own) == sorted(expected)
    assert [table.get(feature) for feature in known] == list(range(len(known)))
    assert {table.get(feature) for feature in every[::3]} == {None}


def test_a_message_is_judged_exactly_the_same_alone_and_among_others():
    def told(statements):
        return [(each.text, each.odds, each.scores.tolist()) for each in statements]

    alone = [told(read(text)) for text in TEXTS]

    assert any(alone)
    assert list(map(told, read_all(TEXTS * 80))) == alone * 80
