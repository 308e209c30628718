"""The fitted sentence model. training/statements/fit.py writes its weights.

Linear models score each sentence by its features alone. A small network then turns the
scores of a message's sentences, taken together, into each one's odds.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from context_mode.strategies.statements import tuning
from context_mode.strategies.statements.feature_rows import FeatureRows
from context_mode.strategies.statements.features import clauses_in
from context_mode.strategies.statements.labels import KINDS, SCORES, TOPICS
from context_mode.strategies.statements.segmenting import Sentence, whole_sentence

WEIGHTS = Path(__file__).parent / "data" / "weights.npz"

Floats = NDArray[np.float32]

# The columns of the weights, and of a sentence's scores.
SCORE_COLUMNS = slice(0, len(SCORES))
TOPIC_COLUMNS = slice(SCORE_COLUMNS.stop, SCORE_COLUMNS.stop + len(TOPICS))
KIND_COLUMNS = slice(TOPIC_COLUMNS.stop, TOPIC_COLUMNS.stop + len(KINDS))
# Its scores end with the highest that any of its clauses has.
CLAUSE_COLUMNS = slice(-len(SCORES), None)
_NOTABLE_SCORES = SCORES.index("set_up")  # so many, from the first

# Added to the number of a sentence's features, so that a few words are never sure.
SMOOTHING = 20
# The scores of a neighbour that does not exist.
_NO_SENTENCE = -6.0
_COMMAS = (",", ";", "，", "；", "、", "،")
_BATCH = 500  # sentences whose weights are held at once


class Scored(NamedTuple):
    """Some sentences of one message, which are judged together."""

    text: str  # of the whole message
    sentences: Sequence[Sentence]
    scores: Floats  # a row for each sentence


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
        # A product of many rows at once wakes BLAS's other threads, which then spin.
        rows = inputs[..., None, :]
        hidden = rows @ layers["hidden_weights"] + layers["hidden_bias"]
        active = np.maximum(hidden, 0)
        logits: Floats = active @ layers["output_weights"] + layers["output_bias"]
        return logits[..., 0, :]


class SentenceModel:
    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._rows = FeatureRows(arrays)
        self._weights = arrays["weights"]  # whole numbers, a row for each feature
        self._score_weights = self._weights[:, SCORE_COLUMNS].copy()
        self._scales = arrays["scales"]  # what 1 is worth in each column
        self._bias = arrays["bias"]
        self._rarities = arrays["rarities"]
        self.context = Network(arrays, "context")
        self.link = Network(arrays, "link")

    def scores(self, sentences: Sequence[list[str]]) -> Floats:
        """Return a row for each of one or more tokenized sentences.

        It lacks the columns of topics and kinds, which few sentences need.
        """
        batches = [
            self._scores(sentences[start : start + _BATCH], self._score_weights)
            for start in range(0, len(sentences), _BATCH)
        ]
        return np.concatenate(batches)

    def all_scores(self, tokens: list[str]) -> Floats:
        """Return the scores of one sentence, with those of topics and kinds."""
        scores: Floats = self._scores([tokens], self._weights)[0]
        return scores

    def notable(self, scores: Floats) -> list[bool]:
        """Tell of each sentence whether it may do something that lasts."""
        whole = scores[:, :_NOTABLE_SCORES]
        clauses = scores[:, CLAUSE_COLUMNS][:, :_NOTABLE_SCORES]
        highest = np.maximum(whole, clauses).max(axis=1)
        notable: list[bool] = (highest > tuning.NOTABLE_SCORE).tolist()
        return notable

    def odds(self, messages: Sequence[Scored]) -> list[list[list[float]]]:
        """Return the values of `Odds` for each sentence of each message."""
        by_length = defaultdict(list)
        for number, message in enumerate(messages):
            by_length[len(message.sentences)].append(number)
        odds: dict[int, list[list[float]]] = {}
        for numbers in by_length.values():
            alike = [messages[number] for number in numbers]
            logits = self.context(context_inputs(alike))
            for message, own in zip(alike, logits, strict=True):
                for row in _not_to_be_drowned(message.scores):
                    own[row] = np.maximum(own[row], self._logits_alone(message, row))
            odds.update(zip(numbers, sigmoid(logits).tolist(), strict=True))
        return [odds[number] for number in range(len(messages))]

    def rarity(self, feature: str) -> float:
        """Return how rare a feature is in what people type, from 0 to 1."""
        row = self._rows.get(feature)
        if row is None:
            return 1.0
        return float(self._rarities[row])

    def _logits_alone(self, message: Scored, row: int) -> Floats:
        """Judge one sentence as if it were the whole message."""
        start, end, _ = message.sentences[row]
        words = message.text[start:end].rstrip(",;，；")
        alone = Scored(words, [whole_sentence(words)], message.scores[[row]])
        logits: Floats = self.context(context_inputs([alone]))[0, 0]
        return logits

    def _scores(self, sentences: Sequence[list[str]], weights: np.ndarray) -> Floats:
        """Score sentences by all columns of the weights, or by the first ones."""
        clauses: list[list[str]] = []
        starts = []
        for tokens in sentences:
            starts.append(len(clauses))
            clauses += clauses_in(tokens)
        rows, counts = self._rows.of_clauses(clauses)

        # `reduceat` would give a clause with no known feature a weight of the next.
        has_rows = counts > 0
        firsts = (counts.cumsum() - counts)[has_rows]
        _, columns = weights.shape
        found = weights.take(rows, axis=0)
        sums = np.zeros((len(clauses), columns), np.float32)
        sums[has_rows] = np.add.reduceat(found, firsts, dtype=np.int32)
        sums *= self._scales[:columns]
        bias = self._bias[:columns]
        return sentence_scores(sums, counts.astype(np.float32), starts, bias)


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


def context_inputs(messages: Sequence[Scored]) -> Floats:
    """Return, for each sentence, its scores beside those of the rest of its message.

    The messages have as many sentences each. The axes are message, sentence and input.
    """
    scores = np.array([message.scores for message in messages])
    own = scores[..., SCORE_COLUMNS]
    _, length, columns = own.shape
    padded = np.full((len(messages), length + 2, columns), _NO_SENTENCE, np.float32)
    padded[:, 1:-1] = own
    previous = padded[:, :-2]
    following = padded[:, 2:]
    highest_before = np.maximum.accumulate(previous, axis=1)
    highest_after = np.maximum.accumulate(following[:, ::-1], axis=1)[:, ::-1]
    total = np.add.reduce(own, axis=1, keepdims=True)
    mean = (total / length).repeat(length, axis=1)
    layouts = [
        [_layout(text, sentences, number) for number in range(length)]
        for text, sentences, _ in messages
    ]
    around = [previous, following, highest_before, highest_after, mean]
    parts = [own, scores[..., CLAUSE_COLUMNS], *around, layouts]
    return np.concatenate(parts, axis=2, dtype=np.float32)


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
