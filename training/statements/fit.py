"""Fits the sentence model, and writes its weights into the package.

    python training/statements/fit.py FOLDER

docs/training.md says what FOLDER must hold.
"""

import argparse
from pathlib import Path

import links
import numpy as np
from dataset import Dataset, all_examples
from linear import LinearModels
from networks import Layers, Recipe, fit_network
from targets import REAL

from context_mode.strategies.statements import Odds, Statement
from context_mode.strategies.statements.feature_rows import feature_arrays
from context_mode.strategies.statements.features import tokens_of
from context_mode.strategies.statements.linking import Link, link_inputs
from context_mode.strategies.statements.model import (
    WEIGHTS,
    Network,
    Scored,
    SentenceModel,
    context_inputs,
    sigmoid,
    softmax,
)

_LARGEST_WEIGHT = 127  # each is stored in one byte
# How much a real sentence counts against a written one, for the context network: when
# it is a rule or a fact, and when it is not. More of the first finds more, less surely.
_REAL_EMPHASIS = {"rule": (4, 10), "fact": (4, 9)}
# A missed allergy costs more than a needless line.
_SAFETY_EMPHASIS = 3
_CONTEXT = Recipe(sigmoid, hidden=32, epochs=10, decay=0.4, copies=3)
_LINK = Recipe(softmax, hidden=32, epochs=20, decay=0.3, copies=2)


def linear_arrays(data: Dataset, models: LinearModels) -> Layers:
    weights, bias = models.fit(np.ones(len(data.folds), bool))
    scales = np.abs(weights).max(axis=0) / _LARGEST_WEIGHT
    counts = data.is_original.astype(np.float32) @ data.matrix
    rarities = 1 - np.log(counts) / np.log(counts.max())
    return {
        **feature_arrays(data.features),
        "weights": np.ascontiguousarray(np.round(weights / scales), np.int8),
        "scales": scales,
        "bias": bias,
        "rarities": np.round(rarities, 2).astype(np.float16),
    }


def fit_context(data: Dataset, inputs: np.ndarray) -> Layers:
    outputs = len(Odds._fields)
    weights = data.weights[:, :outputs].copy()
    is_real = data.sources == REAL
    for name, (positive, negative) in _REAL_EMPHASIS.items():
        column = Odds._fields.index(name)
        emphasis = np.where(data.values[is_real, column], positive, negative)
        weights[is_real, column] *= emphasis
    safety = Odds._fields.index("safety")
    weights[data.values[:, safety], safety] *= _SAFETY_EMPHASIS
    return fit_network("context", _CONTEXT, inputs, data.values[:, :outputs], weights)


def statements_of(
    data: Dataset, scores: np.ndarray, odds: np.ndarray
) -> list[Statement]:
    statements = []
    for example, sentences, rows in data.messages:
        for row, (start, end, unquoted) in enumerate(sentences, rows.start):
            text = example.text[start:end]
            row_odds = Odds(*odds[row].tolist())
            tokens = tokens_of(unquoted)
            statement = Statement(text, start, tokens, row_odds)
            statement.scores = scores[row]
            statements.append(statement)
    return statements


def fit_link(pairs: list[links.Pair], model: SentenceModel) -> Layers:
    inputs = np.array([link_inputs(pair.rule, pair.later, model) for pair in pairs])
    verdicts = np.eye(len(Link._fields))[[pair.verdict for pair in pairs]]
    weights = np.array([[pair.weight] for pair in pairs])
    return fit_network("link", _LINK, inputs, verdicts, weights)


def main() -> None:
    parser = argparse.ArgumentParser(description="Fits the sentence model.")
    parser.add_argument("folder", type=Path, help="the folder of public data")
    data = Dataset(all_examples(parser.parse_args().folder))
    print(f"{len(data.folds):,} sentences, {len(data.features):,} features")

    models = LinearModels(data)
    arrays = linear_arrays(data, models)
    # The networks learn from scores as the linear models give them to unseen text.
    scores = models.held_out_scores()
    inputs = np.concatenate(
        [
            context_inputs([Scored(example.text, sentences, scores[rows])])[0]
            for example, sentences, rows in data.messages
        ]
    )
    arrays |= fit_context(data, inputs)

    odds = sigmoid(Network(arrays, "context")(inputs))
    pairs = links.pairs(data, statements_of(data, scores, odds))
    arrays |= fit_link(pairs, SentenceModel(arrays))

    np.savez_compressed(WEIGHTS, **arrays)
    print(f"wrote {WEIGHTS.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
