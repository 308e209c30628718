"""Fits the weights of the digest, and writes them into the package.

    python -m training.digest.fit

The model of wording is fitted on model-written, model-labelled sentences. A line of
examples/ is U or A, for the user or the assistant, then + if the work depends on the
sentence or - if it is routine talk. The examples of the sentence model count too, at a
lower weight, since they cover more languages. The model of signs is fitted on the
practice conversations of benchmarks/standing, and never sees the other sets.
"""

import json
import math
from collections import Counter
from pathlib import Path

from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from benchmarks.standing import run
from context_mode.formats import CODECS
from context_mode.messages.message import Entry
from context_mode.strategies.digest import model, tuning
from context_mode.strategies.digest.judging import signs_of, unscored_lines
from context_mode.strategies.rules import RuleBook
from context_mode.strategies.statements import features
from training.statements import corpus

EXAMPLES = Path(__file__).parent / "examples"

BORROWED_WEIGHT = 0.25
LASTING_LABELS = ("rule", "safety", "fact", "plan", "reference", "lift", "arguable")
LEAST_EXAMPLES = 3  # a feature in fewer is left out
LEAST_WEIGHT = 0.15  # and so is one that weighs less
WORDING_FREEDOM = 1.0  # the inverse of the regularisation's strength
SIGNS_FREEDOM = 0.5


def sentences():
    """Yield each sentence, whether the work depends on it, and its weight."""
    for path in sorted(EXAMPLES.glob("*.txt")):
        for line in corpus.lines(path):
            yield line[3:], line[1] == "+", 1.0
    for example in corpus.written_messages():
        if not example.labels:
            yield example.text, False, BORROWED_WEIGHT
        for start, end, name in example.labels:
            if name.startswith(LASTING_LABELS):
                yield example.text[start:end], True, BORROWED_WEIGHT


def wording_inputs(sentence):
    """Return the features of a sentence, scaled as `Model.wording_score` has them."""
    tokens = features.tokens_of(sentence)
    counts = Counter(features.phrase_features(tokens))
    for token in tokens:
        counts.update(features.word_features(token))
    scale = math.sqrt(len(tokens) + model.SMOOTHING)
    return {feature: count / scale for feature, count in counts.items()}


def regression(inputs, labels, freedom, weights=None):
    """Return the weight of each input, and the intercept."""
    vectorizer = DictVectorizer()
    fitted = LogisticRegression(C=freedom, max_iter=1000)
    fitted.fit(vectorizer.fit_transform(inputs), labels, sample_weight=weights)
    values = fitted.coef_[0].round(2).tolist()
    by_name = dict(zip(vectorizer.feature_names_, values, strict=True))
    return by_name, float(fitted.intercept_[0])


def fit_wording():
    texts, labels, weights = zip(*sentences(), strict=True)
    inputs = [wording_inputs(text) for text in texts]
    seen = Counter(feature for each in inputs for feature in each)
    inputs = [
        {name: value for name, value in each.items() if seen[name] >= LEAST_EXAMPLES}
        for each in inputs
    ]
    fitted, _ = regression(inputs, labels, WORDING_FREEDOM, weights)
    return {name: value for name, value in fitted.items() if abs(value) >= LEAST_WEIGHT}


def practice_sentences(path, wording):
    """Yield the signs of each sentence of a file, and whether it has an item."""
    messages, _ = run.read(path)
    items = [words for _, words in run.ITEM.findall(path.read_text(encoding="utf-8"))]
    entries = []
    for index, message in enumerate(messages):
        typed = CODECS["chat"].new_message(message["role"], message["content"])
        entries.append(Entry(index, typed, tokens=0, at=None, turn=index // 2 + 1))
    for previous, entry, following in zip(
        [None, *entries], entries, entries[1:], strict=False
    ):
        # The rules stay in, so that the model learns what they look like too.
        book = RuleBook()
        lines = unscored_lines(entry, previous, book)
        for line, signs in zip(lines, signs_of(lines, following, wording), strict=True):
            yield signs, any(words in line.text for words in items)


def fit_signs(wording):
    inputs = []
    labels = []
    for path in sorted((run.FOLDER / "practice").glob("*.txt")):
        for signs, has_item in practice_sentences(path, wording):
            names = signs.keys() - tuning.SET_WEIGHTS.keys()
            inputs.append({name: float(signs[name]) for name in names})
            labels.append(has_item)
    fitted, intercept = regression(inputs, labels, SIGNS_FREEDOM)
    for speaker in ("user", "assistant"):  # every sentence has one of the two
        fitted[speaker] = round(fitted[speaker] + intercept, 2)
    return fitted


def main():
    wording = fit_wording()
    signs = fit_signs(model.Model(wording, {}))
    weights = {"signs": signs, "wording": wording}
    text = json.dumps(weights, ensure_ascii=False, indent=0)
    model.WEIGHTS.write_text(text + "\n", encoding="utf-8")
    print(f"{len(wording):,} features of wording; signs: {signs}")


if __name__ == "__main__":
    main()
