"""Rebuild recall's weights: python training/recall/fit.py FOLDER

FOLDER holds the public sets. left_out.py measures how well a fit carries over.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cases
import numpy as np
from cases import Case, Question

from context_mode.strategies.recall.arrays import Floats
from context_mode.strategies.recall.candidates import Candidates
from context_mode.strategies.recall.model import TRAITS, traits_of
from context_mode.strategies.recall.passage_index import PassageIndex
from context_mode.strategies.recall.query import Query
from context_mode.strategies.recall.related import DATA
from context_mode.strategies.recall.signals import signals_of

CREDIT = (
    "Fitted by training/recall/fit.py on LongMemEval (Wu et al. 2024, MIT), "
    "CrossWOZ (Zhu et al. 2020, Apache 2.0), KdConv (Zhou et al. 2020, Apache 2.0), "
    "MemoryCode (Rakotonirina et al. 2025, Apache 2.0) and model-written examples."
)
# The share of each source in the fitting. One with a larger share does better, at the
# cost of those that are unlike it.
SHARES = {
    "longmemeval": 2.0,
    "crosswoz": 1.0,
    "kdconv": 0.5,
    "memorycode": 0.4,
    "friends.en": 2.0,
    "friends.zh": 0.6,
    "facts.en": 0.3,
    "facts.zh": 0.5,
    "preferences.en": 0.6,
    "preferences.zh": 0.2,
}
# The signals whose weights a trait may change. Freeing them all lets the model learn
# which set a question is from.
PAIRS = {
    "me": "user",
    "you": "user",
    "past": "past",
    "advice": "own_stance stance limit negation taste exact just_before repeated",
    "taste": "taste",
    "reason": "reason",
    "asks_when": "time",
    "asks_amount": "number related",
}
HIDDEN_TRAITS = ("always", "names_speaker", "best_held", "me", "advice")
ROOM = 1_800  # tokens for quotes
WIDTH = 256  # candidates of one example
NETWORKS = 8
UNITS = 8
STEPS = 600
BATCH = 48
RATES = (0.06, 0.025, 0.025, 0.025)  # of learning, for each part of the weights
LINEAR_DECAY = 1e-3
HIDDEN_DECAY = 4e-3
TOOL_PRIOR = -1.0  # set, not fitted: these histories have no tool results


@dataclass
class Example:
    source: str
    names: list[str]  # of the signals
    signals: Floats
    traits: Floats
    wanted: Floats  # sums to 1 over the candidates that are evidence


def gather(all_cases: list[Case]) -> list[Example]:
    """Return an example for each question whose evidence is among its candidates."""
    examples = []
    for case in all_cases:
        index = PassageIndex(cases.count)
        index.extend(case.entries())
        for question in case.questions:
            query = Query(question.text, index, len(case.messages), question.now)
            found = Candidates(query, None, ROOM)
            is_evidence = np.isin(found.numbers, list(_evidence(index, question)))
            if not is_evidence.any():
                continue
            # The others are repeated, or the least likely dropped, to fill the width.
            evidence = is_evidence.nonzero()[0]
            others = np.resize((~is_evidence).nonzero()[0], WIDTH - len(evidence))
            places = np.concatenate([evidence, others])
            signals = signals_of(found)
            inputs = np.array(list(signals.values()), np.float32)[:, places]
            wanted = (is_evidence[places] / is_evidence.sum()).astype(np.float32)
            traits = traits_of(query, signals)
            examples.append(Example(case.source, list(signals), inputs, traits, wanted))
    return examples


def _evidence(passage_index: PassageIndex, question: Question) -> Iterator[int]:
    for index, words in question.evidence:
        start = passage_index.said[index].source.find(words)
        for number in range(
            passage_index.passages_before(index),
            passage_index.passages_before(index + 1),
        ):
            passage = passage_index.passage(number)
            if passage.start < start + len(words) and passage.end > start:
                yield number


class Weights(NamedTuple):
    """The weights of one network, as `Model` has them, or their slopes."""

    linear: Floats
    hidden: Floats
    biases: Floats
    output: Floats


def fit_ranking(examples: list[Example]) -> dict[str, Floats]:
    """Fit several small networks, and average them into one."""
    names = examples[0].names
    sizes = Counter(example.source for example in examples)
    odds = np.array([SHARES[each.source] / sizes[each.source] for each in examples])
    data = [
        np.array([getattr(example, name) for example in examples])
        for name in ("signals", "traits", "wanted")
    ]
    networks = [
        _network(names, data, odds / odds.sum(), np.random.default_rng(seed))
        for seed in range(NETWORKS)
    ]
    linear = np.mean([network.linear for network in networks], axis=0)
    linear[TRAITS.index("always"), names.index("tool")] = TOOL_PRIOR
    return {
        "linear": linear,
        "hidden": np.vstack([network.hidden for network in networks]),
        "biases": np.hstack([network.biases for network in networks]),
        "output": np.hstack([network.output for network in networks]) / NETWORKS,
    }


def _network(
    names: list[str], data: list[Floats], odds: Floats, chance: np.random.Generator
) -> Weights:
    """Fit one network with Adam, on examples that are drawn by their odds."""
    weights = Weights(
        linear=np.zeros((len(TRAITS), len(names)), np.float32),
        hidden=chance.normal(0, 0.15, (UNITS, len(names))).astype(np.float32),
        biases=np.zeros((len(TRAITS), UNITS), np.float32),
        output=chance.normal(0, 0.15, UNITS).astype(np.float32),
    )
    is_free = np.array([_free_signals(trait, names) for trait in TRAITS])
    is_biased = np.isin(TRAITS, HIDDEN_TRAITS)[:, None]
    means = [np.zeros_like(part) for part in weights]
    squares = [np.zeros_like(part) for part in weights]
    for step in range(1, STEPS + 1):
        batch = chance.choice(len(odds), BATCH, p=odds)
        slopes = _slopes(weights, *(part[batch] for part in data))
        slopes = slopes._replace(
            linear=np.where(is_free, slopes.linear, 0),
            biases=np.where(is_biased, slopes.biases, 0),
        )
        parts = zip(weights, slopes, means, squares, RATES, strict=True)
        for part, slope, mean, square, rate in parts:
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope**2 - square)
            direction = mean / (1 - 0.9**step)
            spread = np.sqrt(square / (1 - 0.99**step)) + 1e-8
            part -= rate * (1 - step / STEPS) * direction / spread
    return weights


def _free_signals(trait: str, names: list[str]) -> list[bool]:
    paired = PAIRS.get(trait, "").split()
    return [trait == "always" or name in paired for name in names]


def _slopes(
    weights: Weights, signals: Floats, traits: Floats, wanted: Floats
) -> Weights:
    """Return the gradient of the cross-entropy of a softmax over the candidates."""
    linear, hidden, biases, output = weights
    units = np.maximum(hidden @ signals + (traits @ biases)[:, :, None], 0)
    scores = ((traits @ linear)[:, None] @ signals)[:, 0] + output @ units
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    error = (odds / odds.sum(axis=1, keepdims=True) - wanted) / BATCH
    unit_error = np.where(units > 0, error[:, None] * output[:, None], 0)
    by_signal = (signals @ error[:, :, None])[:, :, 0]
    by_unit_and_signal = (unit_error @ signals.transpose(0, 2, 1)).sum(axis=0)
    return Weights(
        linear=traits.T @ by_signal + LINEAR_DECAY * linear,
        hidden=by_unit_and_signal + HIDDEN_DECAY * hidden,
        biases=traits.T @ unit_error.sum(axis=2) + HIDDEN_DECAY * biases,
        output=(units @ error[:, :, None]).sum(axis=(0, 2)) + HIDDEN_DECAY * output,
    )


def all_cases(folder: Path) -> list[Case]:
    sets = {name: cases.public(folder, name) for name in cases.PUBLIC}
    timed = [
        *(case for histories in sets.values() for case in histories),
        *cases.written(sets),
    ]
    return timed + [
        case.untimed()
        for case in timed
        if case.source.startswith(("friends", "crosswoz", "kdconv"))
    ]


def write(examples: list[Example], path: Path) -> None:
    weights = {
        name: part.astype(float).round(3).tolist()
        for name, part in fit_ranking(examples).items()
    }
    fields = {
        "credit": CREDIT,
        "signals": examples[0].names,
        "traits": TRAITS,
        **weights,
    }
    rows = ",\n".join(
        f"{json.dumps(name)}: {json.dumps(value)}" for name, value in fields.items()
    )
    path.write_text("{\n" + rows.replace("], [", "],\n [") + "\n}\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder",
        type=Path,
        help="with " + ", ".join(f"{name}.jsonl.xz" for name in cases.PUBLIC),
    )
    parser.add_argument("--out", type=Path, default=DATA / "weights.json")
    arguments = parser.parse_args()
    write(gather(all_cases(arguments.folder)), arguments.out)


if __name__ == "__main__":
    main()
