"""Rebuilds the rule finder's weights: python training/rules/fit.py FOLDER

FOLDER holds longmemeval.jsonl.xz (Wu et al. 2024, MIT), crosswoz.jsonl.xz (Zhu et al. 2020, Apache 2.0) and
kdconv.jsonl.xz (Zhou et al. 2020, Apache 2.0), whose rows have `messages`. It needs scikit-learn and opencc.
"""

import argparse
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from corpus import Example, public, variants, written
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

from context_mode.memory.rules.classifier import BIAS, Classifier
from context_mode.memory.rules.features import features, quick_features
from context_mode.memory.rules.reading import read
from context_mode.memory.rules.words import DATA

MOST_SENTENCES = 40  # of one public message, so that a long paste does not outweigh the rest
SMALLEST_WEIGHT = 0.03
GATE_MARGIN = 3.0  # added to the gate's score: it should dismiss only what is plainly ordinary
# Cues carry over to new wording better than tokens do. Larger values make their weights cheaper to the penalty.
SCALES = {"C:": 1.5, "X:": 1.3, "P:": 0.7, "S:": 0.8}


@dataclass
class Row:
    """One sentence. A label is None where it depends on what was said before."""

    source: Example
    quick: list[str]
    features: list[str]
    rule: bool | None
    change: bool | None


def rows_of(examples: list[Example]) -> list[Row]:
    rows = []
    for one in examples:
        own, said = read(one.text)
        start, end = one.span
        for number, sentence in enumerate(said[:MOST_SENTENCES]):
            inside = own != one.text or (sentence.start < end and start < sentence.end)
            labels = labels_of(one.kind if inside else "none", sentence.cues)
            rows.append(Row(one, quick_features(sentence), features(said, number), *labels))
    return rows


def labels_of(kind: str, cues: frozenset[str]) -> tuple[bool | None, bool | None]:
    """Whether a sentence is a rule, and whether it is a change."""
    if kind == "swap":
        marked = not cues.isdisjoint(("swap", "rethink", "lift", "now"))
        return "lasting" in cues or None, marked or None
    return {"rule": (True, False), "lift": (False, True), "also": (None, False)}.get(kind, (False, False))


def regression(rows: list[tuple[list[str], bool, float]], strength: float, boost: float) -> dict[str, float]:
    """Weights by feature. `boost` is how much more a positive example counts."""
    found, labels, weights = zip(*rows, strict=True)
    positive = {name for names, label, _ in rows if label for name in names}
    common = CountVectorizer(analyzer=list, min_df=12).fit(found).vocabulary_
    names = sorted(positive | common.keys())
    scales = np.array([SCALES.get(name[:2], 1.0) for name in names])
    matrix = CountVectorizer(analyzer=list, vocabulary=names).transform(found).multiply(scales).tocsr()
    model = LogisticRegression(C=strength, class_weight={True: boost, False: 1}, solver="liblinear", random_state=0)
    model.fit(matrix, labels, sample_weight=weights)
    fitted = zip(names, model.coef_[0] * scales, strict=True)
    kept = {name: round(float(weight), 2) for name, weight in fitted if abs(weight) >= SMALLEST_WEIGHT}
    return kept | {BIAS: round(float(model.intercept_[0]), 2)}


def head(rows: list[Row], label: str, boost: float) -> dict[str, float]:
    known = [row for row in rows if getattr(row, label) is not None]
    return regression([(row.features, getattr(row, label), row.source.weight) for row in known], 0.5, boost)


def fit(rows: list[Row]) -> Classifier:
    quick = [(row.quick, row.rule is not False or row.change is not False, row.source.weight) for row in rows]
    gate = regression(quick, 0.15, 3)
    gate[BIAS] = round(gate[BIAS] + GATE_MARGIN, 2)
    return Classifier(gate, head(rows, "rule", 2), head(rows, "change", 4))


def all_rows(folder: Path) -> list[Row]:
    examples, talk = written(), public(folder)
    return rows_of([*examples, *variants(examples, talk), *talk])


def save(name: str, weights: dict[str, float]) -> None:
    by_weight = defaultdict(list)
    for feature, weight in sorted(weights.items()):
        by_weight[weight].append(feature)
    lines = ["\t".join([str(weight), *names]) for weight, names in sorted(by_weight.items(), reverse=True)]
    (DATA / f"{name}.tsv").write_text("\n".join(lines) + "\n", encoding="utf-8")
    print(f"{name}: {len(weights):,} weights")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    fitted = fit(all_rows(parser.parse_args().folder))
    for name in ("gate", "rule", "change"):
        save(name, getattr(fitted, name))


if __name__ == "__main__":
    main()
