"""The fitted model, which rates how likely each candidate is to be the evidence."""

import json
from dataclasses import dataclass
from functools import cache

import numpy as np

from context_mode.strategies.recall.arrays import Floats
from context_mode.strategies.recall.query import Query
from context_mode.strategies.recall.related import DATA
from context_mode.strategies.recall.signals import Signals

# The cues of a query that change what counts in a passage.
_CUES = (
    "me",
    "you",
    "past",
    "advice",
    "taste",
    "reason",
    "asks_when",
    "asks_amount",
)
TRAITS = ("always", "names_speaker", "best_held", *_CUES)

# A larger product wakes BLAS's other threads, which then spin between turns.
_UNITS_AT_ONCE = 8


@dataclass(frozen=True, slots=True)
class Model:
    """A linear score that depends on the query's traits, and a small hidden layer."""

    signals: list[str]  # their names, in the order of the weights
    linear: Floats  # traits by signals
    hidden: Floats  # units by signals
    biases: Floats  # traits by units
    output: Floats  # units

    def scores(self, query: Query, signals: Signals) -> Floats:
        inputs = np.array([signals[name] for name in self.signals], np.float32)
        traits = traits_of(query, signals)
        slices = self.hidden.reshape(-1, _UNITS_AT_ONCE, len(inputs))
        units = (slices @ inputs).reshape(len(self.hidden), -1)
        units += (traits @ self.biases)[:, None]
        active = np.maximum(units, 0)
        scores: Floats = traits @ self.linear @ inputs + self.output @ active
        return scores


@cache
def model() -> Model:
    weights = json.loads((DATA / "weights.json").read_text(encoding="utf-8"))
    names = ("linear", "hidden", "biases", "output")
    arrays = {name: np.array(weights[name], np.float32) for name in names}
    return Model(weights["signals"], **arrays)


def traits_of(query: Query, signals: Signals) -> Floats:
    """Return a value for each of `TRAITS`."""
    cues = [cue in query.cues for cue in _CUES]
    return np.array([1, bool(query.speakers), signals["held"].max(), *cues], np.float32)
