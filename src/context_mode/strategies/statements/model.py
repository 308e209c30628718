"""The fitted sentence model. training/statements/fit.py writes its weights.

Linear models score each sentence by its features alone. A small network then turns the
scores of a message's sentences, taken together, into each one's odds.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from context_mode.strategies.statements import tuning
from context_mode.strategies.statements.feature_rows import FeatureRows
from context_mode.strategies.statements.features import (
    clauses_in,
    phrase_features,
    word_features,
)
from context_mode.strategies.statements.labels import KINDS, SCORES, TOPICS
from context_mode.strategies.statements.segmenting import Sentence, whole_sentence

WEIGHTS = Path(__file__).parent / "data" / "weights.npz"

Floats = NDArray[np.float32]

# The columns of a sentence's scores. All but the last are those of the weights too.
SCORE_COLUMNS = slice(0, len(SCORES))
TOPIC_COLUMNS = slice(SCORE_COLUMNS.stop, SCORE_COLUMNS.stop + len(TOPICS))
KIND_COLUMNS = slice(TOPIC_COLUMNS.stop, TOPIC_COLUMNS.stop + len(KINDS))
CLAUSE_COLUMNS = slice(KIND_COLUMNS.stop, KIND_COLUMNS.stop + len(SCORES))
_NOTABLE_SCORES = SCORES.index("set_up")  # so many, from the first

# Added to the number of a sentence's features, so that a few words are never sure.
SMOOTHING = 20
_NO_SENTENCE = -6.0  # the scores of a neighbour that does not exist
_COMMAS = (",", ";", "，", "；", "、", "،")
_CACHED_WORDS = 30_000


class Network:
    """A network with one hidden layer. It returns logits."""

    def __init__(self, arrays: Mapping[str, Floats], name: str) -> None:
        self._layers = {
            key.removeprefix(f"{name}."): arrays[key]
            for key in arrays
            if key.startswith(f"{name}.")
        }

    def __call__(self, inputs: Floats) -> Floats:
        layers = self._layers
        hidden = inputs @ layers["hidden_weights"] + layers["hidden_bias"]
        active = np.maximum(hidden, 0)
        logits: Floats = active @ layers["output_weights"] + layers["output_bias"]
        return logits


class SentenceModel:
    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._rows = FeatureRows(arrays["features"])
        self._weights = arrays["weights"]  # whole numbers, a row for each feature
        self._scales = arrays["scales"]  # what 1 is worth in each column
        self._bias = arrays["bias"]
        self._rarities = arrays["rarities"]
        self.context = Network(arrays, "context")
        self.link = Network(arrays, "link")
        self._word_rows = lru_cache(maxsize=_CACHED_WORDS)(self._find_word_rows)

    def scores(self, sentences: Sequence[list[str]]) -> Floats:
        """Return a row of linear scores for each tokenized sentence."""
        totals: list[NDArray[np.int32]] = []
        counts = []
        starts = []
        for tokens in sentences:
            starts.append(len(totals))
            for clause in clauses_in(tokens):
                found = set(map(self._rows.get, phrase_features(clause)))
                found.update(*map(self._word_rows, clause))
                found.discard(None)
                rows = np.fromiter(found, np.intp, len(found))
                weights = self._weights.take(rows, axis=0)
                totals.append(weights.sum(axis=0, dtype=np.int32))
                counts.append(len(found))
        sums = np.array(totals, np.float32) * self._scales
        return sentence_scores(sums, np.array(counts, np.float32), starts, self._bias)

    def is_notable(self, scores: Floats) -> bool:
        """Tell whether any sentence of a message may do something that lasts."""
        whole = scores[:, :_NOTABLE_SCORES]
        clauses = scores[:, CLAUSE_COLUMNS][:, :_NOTABLE_SCORES]
        return bool(np.maximum(whole, clauses).max() > tuning.NOTABLE_SCORE)

    def odds(
        self, text: str, sentences: Sequence[Sentence], scores: Floats
    ) -> list[list[float]]:
        """Return the values of `Odds` for each sentence of a message."""
        logits = self.context(context_inputs(text, sentences, scores))
        for row in _not_to_be_drowned(scores):
            words = text[sentences[row].start : sentences[row].end].rstrip(",;，；")
            inputs = context_inputs(words, [whole_sentence(words)], scores[[row]])
            logits[row] = np.maximum(logits[row], self.context(inputs)[0])
        odds: list[list[float]] = sigmoid(logits).tolist()
        return odds

    def rarity(self, feature: str) -> float:
        """Return how rare a feature is in what people type, from 0 to 1."""
        row = self._rows.get(feature)
        if row is None:
            return 1.0
        return float(self._rarities[row])

    def _find_word_rows(self, token: str) -> tuple[int | None, ...]:
        return tuple(map(self._rows.get, word_features(token)))


def _not_to_be_drowned(scores: Floats) -> list[int]:
    """Return the sentences of a long message that are also judged as if alone.

    Most long messages are pasted, so their context speaks against every sentence. It
    must not hide an allergy, nor a plain rule before or after the paste.
    """
    if len(scores) < tuning.LONG_MESSAGE_SENTENCES:
        return []
    safety = scores[:, CLAUSE_COLUMNS][:, SCORES.index("safety")]
    rows: list[int] = np.flatnonzero(safety > tuning.NOTABLE_SCORE).tolist()
    for end in (0, len(scores) - 1):
        if scores[end, SCORES.index("rule")] > tuning.PLAIN_RULE_SCORE:
            rows.append(end)
    return rows


def sentence_scores(
    sums: Floats, counts: Floats, starts: Sequence[int], bias: Floats
) -> Floats:
    """Return the scores of sentences, then the highest that any of their clauses has.

    `sums` has the summed weights of each clause's features, and `counts` how many they
    are. `starts` has the first clause of each sentence.
    """
    lengths = np.sqrt(np.add.reduceat(counts, starts) + SMOOTHING)
    whole = np.add.reduceat(sums, starts) / lengths[:, None] + bias
    by_clause = sums[:, SCORE_COLUMNS] / np.sqrt(counts + SMOOTHING)[:, None]
    highest = np.maximum.reduceat(by_clause, starts) + bias[SCORE_COLUMNS]
    return np.concatenate([whole, highest], axis=1, dtype=np.float32)


def context_inputs(text: str, sentences: Sequence[Sentence], scores: Floats) -> Floats:
    """Return, for each sentence, its scores beside those of the rest of its message."""
    own = scores[:, SCORE_COLUMNS]
    edge = np.full((1, own.shape[1]), _NO_SENTENCE, np.float32)
    previous = np.concatenate([edge, own[:-1]])
    following = np.concatenate([own[1:], edge])
    highest_before = np.maximum.accumulate(previous)
    highest_after = np.maximum.accumulate(following[::-1])[::-1]
    mean = np.broadcast_to(own.mean(axis=0), own.shape)
    layouts = [_layout(text, sentences, number) for number in range(len(sentences))]
    around = [previous, following, highest_before, highest_after, mean]
    parts = [own, scores[:, CLAUSE_COLUMNS], *around, layouts]
    return np.concatenate(parts, axis=1, dtype=np.float32)


def _layout(text: str, sentences: Sequence[Sentence], number: int) -> list[float]:
    """Describe a sentence's size and place."""
    start, end, _ = sentences[number]
    return [
        math.log(end - start),
        math.log(min(len(text), 3000)),
        math.log(min(number + 1, 30)),
        math.log(min(len(sentences) - number, 30)),
        "\n" in text[max(0, start - 2) : start],
        "\n" in text[end : end + 2],
        text[end - 1] in ":：",
        # It is only a piece of a long sentence.
        text[end - 1] in _COMMAS,
        text[max(0, start - 2) : start].rstrip().endswith(_COMMAS),
    ]


def sigmoid(logits: Floats) -> Floats:
    probabilities: Floats = (1 + np.tanh(logits / 2)) / 2  # this form can't overflow
    return probabilities


def softmax(logits: Floats) -> Floats:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    shares: Floats = powers / powers.sum(axis=-1, keepdims=True)
    return shares


@cache
def sentence_model() -> SentenceModel:
    with np.load(WEIGHTS, allow_pickle=False) as arrays:
        return SentenceModel(arrays)
