"""Finds the rows of features among the model's weights.

A word's features are looked up as strings, once for each word. Phrases are too many
for that, so each is a number made from those of its stems, and NumPy finds them.
"""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import count, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from context_mode.strategies.sorting import distinct
from context_mode.strategies.statements.features import (
    END,
    GAP,
    START,
    stems_of,
    word_features,
)

Integers = NDArray[np.int64]

# So many searches take about as long as making the dict.
_MOST_SEARCHES = 4_000
_CACHED_WORDS = 30_000
# A stem's number is its line in the list of stems, which opens with these two.
_UNKNOWN_STEM = 0
_NO_STEM = 1  # the third of a pair
_MOST_STEMS = 1_000_000


def feature_arrays(features: Sequence[str]) -> dict[str, np.ndarray]:
    """Return what `FeatureRows` is made from, given the feature of each row."""
    rows = {feature: row for row, feature in enumerate(features)}
    words = sorted(feature for feature in features if " " not in feature)
    phrases = [feature for feature in features if " " in feature]
    stems = ["", "", *sorted({GAP, *" ".join(phrases).split()})]
    numbers = dict(zip(stems, count()))
    keyed = sorted((_key_of(phrase, numbers), rows[phrase]) for phrase in phrases)
    return {
        "words": np.frombuffer("\n".join(words).encode(), np.uint8),
        "word_rows": np.array([rows[word] for word in words], np.int32),
        "stems": np.frombuffer("\n".join(stems).encode(), np.uint8),
        "phrase_keys": np.array([key for key, _ in keyed], np.int64),
        "phrase_rows": np.array([row for _, row in keyed], np.int32),
    }


class FeatureRows:
    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._words = WordRows(arrays["words"], arrays["word_rows"])
        stems = arrays["stems"].tobytes().decode().split("\n")
        self._stem_numbers = dict(zip(stems, count()))
        self._phrase_keys = arrays["phrase_keys"]
        self._phrase_rows = arrays["phrase_rows"]
        self._row_count = len(self._words) + len(self._phrase_rows)
        self._rows_of_word = lru_cache(maxsize=_CACHED_WORDS)(self._find_word)

    def get(self, feature: str) -> int | None:
        if " " not in feature:
            return self._words.get(feature)
        key = _key_of(feature, self._stem_numbers)
        rows, is_known = self._find_phrases(np.array([key]))
        return int(rows[0]) if is_known[0] else None

    def of_clauses(self, clauses: Iterable[list[str]]) -> tuple[Integers, Integers]:
        """Return the rows of each clause's `features_of`, and how many each has."""
        tokens: list[str] = []
        lengths = []
        for clause in clauses:
            tokens += [START, *clause, END]
            lengths.append(len(clause) + 2)
        # Each clause's rows are shifted to a range of their own, so that one sort
        # puts them together and shows the repeats.
        bounds = np.arange(len(lengths) + 1) * self._row_count
        shifts = bounds[:-1].repeat(lengths)
        in_words = self._in_words(tokens, shifts)
        found = distinct(np.concatenate([in_words, self._in_phrases(tokens, shifts)]))
        places = found.searchsorted(bounds)
        counts = places[1:] - places[:-1]
        return found - bounds[:-1].repeat(counts), counts

    def _in_words(self, tokens: list[str], shifts: Integers) -> Integers:
        rows = list(map(self._rows_of_word, tokens))
        counts = np.fromiter(map(len, rows), np.intp, len(rows))
        return np.frombuffer(b"".join(rows), np.intc) + shifts.repeat(counts)

    def _in_phrases(self, tokens: list[str], shifts: Integers) -> Integers:
        """No known phrase goes on after END, so none is found across two clauses."""
        numbers = map(self._stem_numbers.get, stems_of(tokens), repeat(_UNKNOWN_STEM))
        stems = np.fromiter(numbers, np.int64, len(tokens))
        pairs = _key(stems[:-1], stems[1:], _NO_STEM)
        triples = _key(stems[:-2], stems[1:-1], stems[2:])
        gapped = _key(stems[:-2], self._stem_numbers[GAP], stems[2:])
        rows, is_known = self._find_phrases(np.concatenate([pairs, triples, gapped]))
        shifted: Integers = rows + np.concatenate(
            [shifts[:-1], shifts[:-2], shifts[:-2]]
        )
        return shifted[is_known]

    def _find_phrases(self, keys: Integers) -> tuple[Integers, NDArray[np.bool_]]:
        """Return a row for each key, and whether it is that key's."""
        order = keys.argsort()  # sorted keys are found several times as fast
        places = np.empty_like(order)
        places[order] = self._phrase_keys.searchsorted(keys[order])
        is_known = self._phrase_keys.take(places, mode="clip") == keys
        return self._phrase_rows.take(places, mode="clip"), is_known

    def _find_word(self, token: str) -> "array[int]":
        rows = map(self._words.get, word_features(token))
        return array("i", [row for row in rows if row is not None])


class WordRows:
    """The features of words, given as sorted lines of UTF-8, and the row of each.

    A dict of them all takes 30 ms to make, and a new process that reads one message
    needs only a few. So the first ones are searched for.
    """

    def __init__(self, lines: NDArray[np.uint8], rows: NDArray[np.int32]) -> None:
        self.get: Callable[[str], int | None] = self._search
        self._lines = lines.tobytes()
        breaks = np.flatnonzero(lines == ord("\n"))
        self._starts = np.concatenate([[0], breaks + 1, [len(lines) + 1]]).data
        self._rows = rows.data
        self._searches = count(1)

    def __len__(self) -> int:
        return len(self._rows)

    def _search(self, feature: str) -> int | None:
        if next(self._searches) == _MOST_SEARCHES:
            features = self._lines.decode().split("\n")
            self.get = dict(zip(features, self._rows, strict=True)).get
        wanted = feature.encode(errors="surrogatepass")
        number = bisect_left(range(len(self)), wanted, key=self._line)
        if number < len(self) and self._line(number) == wanted:
            return self._rows[number]
        return None

    def _line(self, number: int) -> bytes:
        return self._lines[self._starts[number] : self._starts[number + 1] - 1]


def _key(first: Any, second: Any, third: Any) -> Any:
    """Return the numbers of three stems as one. Each may be an array."""
    return (first * _MOST_STEMS + second) * _MOST_STEMS + third


def _key_of(phrase: str, numbers: Mapping[str, int]) -> int:
    stems = [numbers.get(stem, _UNKNOWN_STEM) for stem in phrase.split()]
    first, second, third, *_ = [*stems, _NO_STEM]
    key: int = _key(first, second, third)
    return key
