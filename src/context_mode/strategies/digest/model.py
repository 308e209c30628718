"""Scores a sentence by fitted weights, which training/digest/fit.py writes.

One linear model judges its wording alone. A second adds its cues and its setting.
"""

import json
import math
from collections.abc import Mapping
from functools import cache, lru_cache
from itertools import repeat
from pathlib import Path

from context_mode.strategies.digest import tuning
from context_mode.strategies.statements.features import (
    phrases_in,
    tokens_of,
    word_features,
)

WEIGHTS = Path(__file__).parent / "data" / "weights.json"

# Added to the number of a sentence's words, so that a few are never sure.
SMOOTHING = 4
_CACHED_WORDS = 20_000


class Model:
    def __init__(
        self, wording: Mapping[str, float], signs: Mapping[str, float]
    ) -> None:
        self._wording = wording
        self._phrases = {
            tuple(feature.split()): weight
            for feature, weight in wording.items()
            if " " in feature
        }
        self._signs = signs
        self._word_weight = lru_cache(maxsize=_CACHED_WORDS)(self._weigh_word)

    def wording_score(self, sentence: str) -> float:
        tokens = tokens_of(sentence)
        total = sum(map(self._word_weight, tokens))
        total += sum(map(self._phrases.get, phrases_in(tokens), repeat(0.0)))
        return total / math.sqrt(len(tokens) + SMOOTHING)

    def score(self, signs: Mapping[str, float]) -> float:
        return sum(self._signs.get(name, 0.0) * signs[name] for name in sorted(signs))

    def _weigh_word(self, token: str) -> float:
        return sum(map(self._wording.get, word_features(token), repeat(0.0)))


@cache
def fitted_model() -> Model:
    weights = json.loads(WEIGHTS.read_bytes())
    return Model(weights["wording"], weights["signs"] | tuning.SET_WEIGHTS)
