"""The fitted sentence model. training/statements/fit.py writes its weights.

Linear models score each sentence by its features alone. A small network then turns the
scores of a message's sentences, taken together, into each one's odds.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from context_mode.strategies.statements import tuning
from context_mode.strategies.statements.feature_rows import FeatureRows
from context_mode.strategies.statements.features import clauses_in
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
# The scores of a neighbour that does not exist.
_NO_SENTENCE = np.full((1, len(SCORES)), -6.0, np.float32)
_COMMAS = (",", ";", "，", "；", "、", "،")
_BATCH = 300  # sentences whose weights are held at once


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
        self._rows = FeatureRows(arrays)
        self._weights = arrays["weights"]  # whole numbers, a row for each feature
        self._scales = arrays["scales"]  # what 1 is worth in each column
        self._bias = arrays["bias"]
        self._rarities = arrays["rarities"]
        self.context = Network(arrays, "context")
        self.link = Network(arrays, "link")

    def scores(self, sentences: Sequence[list[str]]) -> Floats:
        """Return a row of linear scores for each of one or more tokenized sentences."""
        starts = range(0, len(sentences), _BATCH)
        batches = [sentences[start : start + _BATCH] for start in starts]
        return np.concatenate(list(map(self._scores_of_batch, batches)))

    def notable(self, scores: Floats) -> list[bool]:
        """Tell of each sentence whether it may do something that lasts."""
        whole = scores[:, :_NOTABLE_SCORES]
        clauses = scores[:, CLAUSE_COLUMNS][:, :_NOTABLE_SCORES]
        highest = np.maximum(whole, clauses).max(axis=1)
        notable: list[bool] = (highest > tuning.NOTABLE_SCORE).tolist()
        return notable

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

    def _scores_of_batch(self, sentences: Sequence[list[str]]) -> Floats:
        clauses: list[list[str]] = []
        starts = []
        for tokens in sentences:
            starts.append(len(clauses))
            clauses += clauses_in(tokens)
        rows, counts = self._rows.of_clauses(clauses)
        weights = self._weights.take(rows, axis=0)
        # `reduceat` would give a clause with no known feature a weight of the next.
        has_rows = counts > 0
        firsts = (counts.cumsum() - counts)[has_rows]
        sums = np.zeros((len(clauses), len(self._scales)), np.float32)
        sums[has_rows] = np.add.reduceat(weights, firsts, dtype=np.float32)
        sums *= self._scales
        return sentence_scores(sums, counts.astype(np.float32), starts, self._bias)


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
    padded = np.concatenate([_NO_SENTENCE, own, _NO_SENTENCE])
    previous = padded[:-2]
    following = padded[2:]
    highest_before = np.maximum.accumulate(previous)
    highest_after = np.maximum.accumulate(following[::-1])[::-1]
    total = np.add.reduce(own, keepdims=True)
    mean = (total / len(own)).repeat(len(own), axis=0)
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
