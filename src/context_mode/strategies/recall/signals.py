"""What speaks for each candidate: the inputs of the fitted model."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from context_mode.strategies.recall import tuning
from context_mode.strategies.recall.arrays import Floats, Integers
from context_mode.strategies.recall.candidates import (
    Candidates,
    by_subject,
    nearness_in_time,
)
from context_mode.strategies.recall.matches import EXACT, Matches
from context_mode.strategies.recall.passage_index import (
    ANSWERS,
    CUES,
    DAYS,
    IS_SHORT,
    IS_STANCE,
    IS_TOOL,
    IS_USER,
    NEW_TERMS,
    SITTING,
    TOKENS,
    cue_bits,
)

_HERE = tuning.CONTEXT_BACK  # the place of a candidate's own message in its window
_OFFSETS = np.arange(-tuning.CONTEXT_BACK, tuning.CONTEXT_AHEAD + 1)[:, None]
_CUES = (
    *("me", "you", "question", "thanks", "task"),  # what a passage does
    *("taste", "stance", "limit", "negation"),  # what it says of its speaker
    *("time", "number", "past", "news", "reason"),  # the kind of fact that it has
)

Signals = dict[str, Floats | Integers | NDArray[np.bool_]]


def signals_of(found: Candidates) -> Signals:
    """Return each signal by its name, with a value for each candidate."""
    around = found.indexes + _OFFSETS
    sitting_of = found.query.index.messages.first(found.query.upto)[SITTING]
    in_sitting = sitting_of.take(around, mode="clip") == found.messages[SITTING]

    signals = _passage_signals(found)
    signals |= _match_signals(found, np.where(in_sitting, around, -1))
    signals |= _named_signals(found)
    signals["answers_match"] = found.columns[ANSWERS] * signals["previous"]
    signals["subject_on_self"] = signals["subject"] * signals["me"]
    return signals


def _match_signals(found: Candidates, around: Integers) -> Signals:
    """Return how much of the query is in each candidate, and around it."""
    query = found.query
    matches = found.matches
    in_passage = _closest(matches, matches.passages, query.passages, found.numbers)
    window = _closest(matches, matches.messages, query.upto, around)
    mentions = window.sum(axis=0, dtype=np.uint16).astype(np.float32)
    closeness = {
        "passage": in_passage,
        "previous": window[_HERE - 1],
        "around": window[_HERE - 2 : _HERE + 3].max(axis=0),
        "just_before": window[_HERE - 5 : _HERE + 1].max(axis=0),
        "before": window[: _HERE + 1].max(axis=0),
        "repeated": EXACT * mentions / (mentions + 1.5 * EXACT),
    }
    shares = np.array(list(closeness.values()), np.float32) @ (matches.shares / EXACT)
    held = dict(zip(closeness, shares, strict=True))

    length = np.log(found.columns[TOKENS] + 8) - 1
    related = slice(matches.exact, None)
    related_gains = np.bincount(
        matches.passages[related], matches.gains[related], query.passages
    )
    held["related"] = np.sqrt(related_gains[found.numbers] / length / matches.weight)
    held["exact"] = query.plain.held_by(found.numbers) / length / matches.weight

    # Against the best candidate, these mean the same for any query.
    relative = np.array(list(held.values()), np.float32)
    relative /= relative.max(axis=1, keepdims=True) + 0.02
    signals: Signals = dict(zip(held, relative, strict=True))
    signals["held"] = held["passage"]
    signals["held_nearby"] = np.maximum(held["before"], held["around"])
    signals["length"] = length - 2.5
    return signals


def _closest(
    matches: Matches, places: Integers, count: int, wanted: Integers
) -> NDArray[np.uint8]:
    """Return the closest match of each term in each wanted passage or message.

    `places` says where each match is, of `count` places. Others hold no match.
    """
    # Only the places that hold a match get a row of their own. The rest share row 0.
    rows = np.zeros(count + tuning.CONTEXT_BACK + tuning.CONTEXT_AHEAD, np.int32)
    rows[places] = np.arange(1, len(places) + 1)
    terms = len(matches.shares)
    table = np.zeros((len(places) + 1, terms), np.uint8)
    cells = rows[places] * terms + matches.columns
    np.maximum.at(table.ravel(), cells, matches.closeness)
    return table.take(rows[wanted], axis=0)


def _passage_signals(found: Candidates) -> Signals:
    """Return what each candidate is like, whatever the query."""
    columns = found.columns
    messages = found.messages
    has_cues = (columns[CUES] & _cue_masks()) > 0
    signals: Signals = dict(zip(_CUES, has_cues, strict=True))

    # News brings new words. They grow scarcer as a log grows, so later ones count more.
    scarcity = np.sqrt(np.minimum(found.numbers + 10, 3000) / 300)
    signals["novelty"] = np.log1p(columns[NEW_TERMS] * scarcity)
    signals["short"] = messages[IS_SHORT]
    signals["personal"] = messages[IS_SHORT] & signals["me"]
    signals["own_stance"] = messages[IS_STANCE]
    signals["tool"] = messages[IS_TOOL]
    signals["user"] = messages[IS_USER]
    return signals


@cache
def _cue_masks() -> Integers:
    return np.array([[cue_bits()[name]] for name in _CUES])


def _named_signals(found: Candidates) -> Signals:
    """Return whether each candidate is by the person, or of the day, asked about."""
    query = found.query
    nothing = np.zeros(len(found.numbers), np.float32)
    signals: Signals = dict.fromkeys(("subject", "on_day"), nothing)
    if query.has_subject:
        signals["subject"] = by_subject(query, found.messages) - 0.5
    if query.speakers:
        signals["user"] = nothing  # between named people, the roles mean nothing
    if query.days:
        signals["on_day"] = nearness_in_time(found.messages[DAYS], query.days)
    return signals
