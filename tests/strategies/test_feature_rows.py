import numpy as np

from context_mode.strategies.statements.feature_rows import FeatureRows
from context_mode.strategies.statements.model import WEIGHTS


def test_the_search_and_the_dict_find_the_same_rows():
    with np.load(WEIGHTS) as arrays:
        lines = arrays["features"]
    features = lines.tobytes().decode().split("\n")
    assert features == sorted(features)

    rows = FeatureRows(lines)
    first_way = rows.get
    sample = [0, len(features) - 1, *range(0, len(features), 30)]
    for _ in range(2):
        for unknown in ("", "no such feature", "\ud83d", "\U0010ffff"):
            assert rows.get(unknown) is None
        assert [rows.get(features[row]) for row in sample] == sample
    assert rows.get != first_way
