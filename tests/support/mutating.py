"""Hypothesis strategies that damage a valid JSON value, and how long they run.

FUZZ_EXAMPLES=5000 makes each fuzzer try that many random inputs. Without it, each tries
a few, which are the same on every run.
"""

import copy
import json
import os

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

AWKWARD_TEXTS = [
    "",
    " \n",
    "\ud83d",  # half of an emoji
    "\x00",
    "İß\u2028\u202e",
    "²٣",  # digits to `isdigit`, but not all to `int`
    "9" * 5000,
    "{",
    "null",
    "[1]",
    "[" * 2000 + "]" * 2000,
    '{"a":' * 300 + "1" + "}" * 300,
    '{"a": NaN, "b": 1e999, "c": "\\ud83d"}',
    "data:image/png;base64,!",
    "</context-mode>",
    "<system-reminder>",
    "<tool_call>",
]
_OTHER_VALUES = [None, True, 0, -1, 1.5, 10**30, 1e308, [], {}, [None], [[]], [{}]]
_ODD_VALUES = [float("nan"), 10**400, json.loads("[" * 200 + "]" * 200)]


def fuzzing(quick_examples):
    """Return the settings of a fuzzer that tries so many inputs in an ordinary run."""
    asked = int(os.environ.get("FUZZ_EXAMPLES", 0))
    return settings(
        max_examples=asked or quick_examples,
        derandomize=not asked,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


@st.composite
def mutated(draw, value):
    """Return a copy of a list or an object, with one to three changes at any depth."""
    value = copy.deepcopy(value)
    # Hypothesis favours the first items of a list, and every place matters as much.
    rng = draw(st.randoms(use_true_random=True))
    for _ in range(rng.randint(1, 3)):
        places = list(_places(value))
        if places:
            _change(places, rng)
    return value


def _change(places, rng):
    holder, key = rng.choice(places)
    other_holder, other_key = rng.choice(places)
    other = copy.deepcopy(other_holder[other_key])
    match rng.choice(["text", "value", "borrow", "namesake", "add", "remove"]):
        case "text":
            holder[key] = rng.choice(AWKWARD_TEXTS)
        case "value":
            holder[key] = copy.deepcopy(rng.choice(_OTHER_VALUES + _ODD_VALUES))
        case "borrow":
            holder[key] = other
        case "namesake":  # such as another role, or another block's type
            namesakes = [each[name] for each, name in places if name == key]
            holder[key] = copy.deepcopy(rng.choice(namesakes))
        case "add" if isinstance(holder, list):
            holder.insert(key, copy.deepcopy(rng.choice(holder)))
        case "add":
            holder[str(other_key)] = other
        case "remove":
            del holder[key]


def _places(value, depth=12):
    """Yield each container with each of its keys."""
    if depth and isinstance(value, dict | list):
        keys = value if isinstance(value, dict) else range(len(value))
        for key in keys:
            yield value, key
            yield from _places(value[key], depth - 1)
