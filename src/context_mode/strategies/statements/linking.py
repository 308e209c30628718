"""Whether a later sentence cancels or replaces a given rule.

The model is told how their words relate, and not which words they are. So what it
learns of "no more emojis" holds for "no more footnotes", and in any language.
"""

import math
import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from context_mode.strategies.statements.features import phrase_features, word_features
from context_mode.strategies.statements.labels import TOPICS
from context_mode.strategies.statements.model import (
    SCORE_COLUMNS,
    Floats,
    SentenceModel,
    sentence_model,
    softmax,
)
from context_mode.strategies.statements.reading import Statement
from context_mode.text.numerals import NUMBER

_LONGEST = 60  # tokens that are compared of each sentence
# One sentence is compared with several rules, and a rule with many sentences.
_features_of = lru_cache(maxsize=2_000)(word_features)
_NAME_IN_CODE = re.compile(r"\b[a-z][a-z0-9]*+(?:[/_.][a-z0-9]++)+", re.ASCII)


class Link(NamedTuple):
    """The probability of each thing that a sentence may do to a rule."""

    keeps: float
    cancels: float
    replaces: float

    @property
    def retires(self) -> float:
        return self.cancels + self.replaces


def link(rule: Statement, later: Statement) -> Link:
    model = sentence_model()
    logits = model.link(link_inputs(rule, later, model))
    return Link(*softmax(logits).tolist())


def link_inputs(rule: Statement, later: Statement, model: SentenceModel) -> Floats:
    old = rule.tokens[:_LONGEST]
    new = later.tokens[:_LONGEST]
    shared_topics = [rule.topics[topic] * later.topics[topic] for topic in TOPICS]
    old_phrases = set(phrase_features(old))
    new_phrases = set(phrase_features(new))
    shared_phrases = old_phrases & new_phrases
    inputs = [
        *later.odds,
        *later.scores[SCORE_COLUMNS],
        *shared_topics,
        sum(shared_topics),
        sum(map(math.sqrt, shared_topics)),
        later.topics["last"],
        later.topics["all"],
        *_coverage(old, new, model),
        *_coverage(new, old, model),
        len(shared_phrases) / len(old_phrases),
        len(shared_phrases) / len(new_phrases),
        max(map(model.rarity, shared_phrases), default=0),
        *_values(NUMBER, rule, later),
        *_values(_NAME_IN_CODE, rule, later),
    ]
    return np.array(inputs, np.float32)


def _coverage(
    tokens: list[str], others: list[str], model: SentenceModel
) -> list[float]:
    """Say how much of one sentence is in the other. Rare words count the most."""
    in_others = set().union(*map(_features_of, others))
    found = [0.0]
    missing = [0.0]
    for token in sorted(set(tokens)):
        if not token[0].isalnum():
            continue
        features = _features_of(token)
        # Words that share most of their parts are forms of one word.
        share = len(in_others.intersection(features)) / len(features)
        weight = model.rarity(token) ** 2
        found.append(weight * min(1.0, 2 * share * share + share / 2))
        missing.append(weight - found[-1])
    total = sum(found) + sum(missing)
    return [
        sum(found) / (total + 0.05),
        max(found),
        math.log1p(sum(found)),
        max(missing),
        math.log1p(sum(missing)),
    ]


def _values(kind: re.Pattern[str], rule: Statement, later: Statement) -> list[bool]:
    """Say which of the two has values of a kind, and whether they are the same."""
    old = set(kind.findall(rule.text))
    new = set(kind.findall(later.text))
    return [bool(old), bool(new), bool(old & new), bool(old and new - old)]
