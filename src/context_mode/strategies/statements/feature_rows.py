"""Finds the rows of features among the model's weights.

Words are looked up as strings. Their parts and the phrases are too many for that, so
each is a number made from those of its letters or stems, and NumPy finds them.
"""

from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, count, filterfalse, pairwise, repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from context_mode.strategies.sorting import distinct
from context_mode.strategies.statements.features import (
    END,
    GAP,
    PART,
    PART_LENGTHS,
    START,
    marked,
    stems_of,
)

Integers = NDArray[np.int64]

_CACHED_WORDS = 30_000
_ROW_BYTES = np.dtype(np.intc).itemsize
# A stem's number is its line in the list of stems, which opens with these two.
_UNKNOWN_STEM = 0
_NO_STEM = 1  # the third of a pair
_MOST_STEMS = 1_000_000
# A part's key is a hash: the sum of its letters, each times the factor of its place.
_PLACES = np.arange(max(PART_LENGTHS))
_FACTORS = np.int64(0x1E3779B97F4A7C15) ** (_PLACES + 1)
# A column for each length of part, with 0 for the places after its end.
_FACTORS_BY_LENGTH = np.array([_FACTORS * (n > _PLACES) for n in PART_LENGTHS]).T
# Of the keys of the parts that begin at one letter, the last.
_LAST_KEYS = slice(len(PART_LENGTHS) - 1, None, len(PART_LENGTHS))


def feature_arrays(features: Sequence[str]) -> dict[str, np.ndarray]:
    """Return what `FeatureRows` is made from, given the feature of each row."""
    rows = {feature: row for row, feature in enumerate(features)}
    phrases = [feature for feature in features if " " in feature]
    others = sorted(rows.keys() - phrases)
    parts = list(filter(_is_part, others))
    words = list(filterfalse(_is_part, others))
    stems = ["", "", *sorted({GAP, *" ".join(phrases).split()})]
    numbers = dict(zip(stems, count()))

    letters = np.array([part.removeprefix(PART) for part in parts], f"U{len(_PLACES)}")
    part_keys = letters.view(np.uint32).reshape(len(parts), -1) @ _FACTORS
    phrase_keys = np.array([_key_of(phrase, numbers) for phrase in phrases], np.int64)
    part_rows = np.array([rows[part] for part in parts], np.int32)
    phrase_rows = np.array([rows[phrase] for phrase in phrases], np.int32)
    return {
        "words": np.frombuffer("\n".join(words).encode(), np.uint8),
        "word_rows": np.array([rows[word] for word in words], np.int32),
        "stems": np.frombuffer("\n".join(stems).encode(), np.uint8),
        "part_keys": np.sort(part_keys),
        "part_rows": part_rows[part_keys.argsort()],
        "phrase_keys": np.sort(phrase_keys),
        "phrase_rows": phrase_rows[phrase_keys.argsort()],
    }


class _Table(NamedTuple):
    """Sorted keys, and the row of each."""

    keys: Integers
    rows: NDArray[np.int32]

    def find(self, keys: Integers) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
        """Return a row for each key, and whether it is that key's."""
        order = keys.argsort()  # sorted keys are found several times as fast
        places = np.empty_like(order)
        places[order] = self.keys.searchsorted(keys[order])
        is_known = self.keys.take(places, mode="clip") == keys
        return self.rows.take(places, mode="clip"), is_known


class FeatureRows:
    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        words = arrays["words"].tobytes().decode().split("\n")
        stems = arrays["stems"].tobytes().decode().split("\n")
        self._word_rows = dict(zip(words, arrays["word_rows"].tolist(), strict=True))
        self._stem_numbers = dict(zip(stems, count()))
        self._parts = _Table(arrays["part_keys"], arrays["part_rows"])
        self._phrases = _Table(arrays["phrase_keys"], arrays["phrase_rows"])
        self._row_count = len(words) + len(self._parts.rows) + len(self._phrases.rows)
        self._known_words: dict[str, bytes] = {}  # with what `_look_up` gave

    def get(self, feature: str) -> int | None:
        """Return the row of a word or a phrase, if it has one."""
        if " " not in feature:
            return self._word_rows.get(feature)
        key = _key_of(feature, self._stem_numbers)
        rows, is_known = self._phrases.find(np.array([key]))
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
        # It is replaced, and never emptied, since other threads may be reading it.
        if len(self._known_words) > _CACHED_WORDS:
            self._known_words = {}
        known = self._known_words
        if new := list(dict.fromkeys(filterfalse(known.__contains__, tokens))):
            known.update(zip(new, self._look_up(new), strict=True))
        rows = list(map(known.__getitem__, tokens))
        counts = np.fromiter(map(len, rows), np.intp, len(rows)) // _ROW_BYTES
        return np.frombuffer(b"".join(rows), np.intc) + shifts.repeat(counts)

    def _look_up(self, tokens: list[str]) -> Iterator[bytes]:
        """Yield the rows of each word and of its parts."""
        spellings = list(map(marked, tokens))
        rows, is_known = self._parts.find(_part_keys("".join(spellings)))
        found = array("i", rows[is_known].tobytes())
        known_before = [0, *is_known.cumsum()[_LAST_KEYS].tolist()]  # by letter

        # No known part goes on after a word's closing mark, so each is in one word.
        spans = pairwise(accumulate(map(len, spellings), initial=0))
        for token, (start, end) in zip(tokens, spans, strict=True):
            own = found[known_before[start] : known_before[end]]
            if token in self._word_rows:
                own.append(self._word_rows[token])
            yield own.tobytes()

    def _in_phrases(self, tokens: list[str], shifts: Integers) -> Integers:
        """No known phrase goes on after END, so none is found across two clauses."""
        numbers = map(self._stem_numbers.get, stems_of(tokens), repeat(_UNKNOWN_STEM))
        stems = np.fromiter(numbers, np.int64, len(tokens))
        pairs = _key(stems[:-1], stems[1:], _NO_STEM)
        triples = _key(stems[:-2], stems[1:-1], stems[2:])
        gapped = _key(stems[:-2], self._stem_numbers[GAP], stems[2:])
        rows, is_known = self._phrases.find(np.concatenate([pairs, triples, gapped]))
        own_shifts = np.concatenate([shifts[:-1], shifts[:-2], shifts[:-2]])
        shifted: Integers = rows + own_shifts
        return shifted[is_known]


def _is_part(feature: str) -> bool:
    return feature.startswith(PART) and feature != PART


def _part_keys(text: str) -> Integers:
    """Return the keys of the parts that begin at each letter of a text."""
    letters = np.frombuffer(text.encode("utf-32-le"), "<u4")
    places = np.arange(len(letters))[:, None] + _PLACES
    keys: Integers = letters.take(places, mode="clip") @ _FACTORS_BY_LENGTH
    return keys.ravel()


def _key(first: Any, second: Any, third: Any) -> Any:
    """Return the numbers of three stems as one. Each may be an array."""
    return (first * _MOST_STEMS + second) * _MOST_STEMS + third


def _key_of(phrase: str, numbers: Mapping[str, int]) -> int:
    stems = [numbers.get(stem, _UNKNOWN_STEM) for stem in phrase.split()]
    first, second, third, *_ = [*stems, _NO_STEM]
    key: int = _key(first, second, third)
    return key
