import pytest

from context_mode.text.splitting import (
    LETTERS,
    Chunker,
    Splitter,
    pairs,
)


def test_a_chunker_cuts_at_all_that_it_does_not_keep():
    text = "Max_tokens=3, café"
    assert Chunker(LETTERS).split(text) == ["max", "tokens", "caf"]
    wide = Chunker(LETTERS + "_", keep_non_ascii=True)
    assert wide.split(text) == ["max_tokens", "café"]


@pytest.mark.parametrize(
    ("of_run", "of_the_run"),
    [
        (list, ["订", "单", "号"]),
        (pairs, ["订单", "单号"]),
    ],
)
def test_a_splitter_keeps_words_and_runs_in_order(of_run, of_the_run):
    splitter = Splitter("[a-z0-9]+", of_run=of_run)
    assert splitter.split("my订单号sf1042!") == ["my", *of_the_run, "sf1042"]
