"""Sampling options: the fields of a request that say how a model writes its reply."""

import dataclasses
import difflib
import json
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from context_mode import InputError, Settings, SettingsError
from context_mode.messages.values import plain

Options = dict[str, Any]

# The chat writes these itself, or could not use what they would bring.
_RESERVED = ("model", "messages", "system", "stream", "stream_options", "n", "tools")
# These land among the options when they are written below [options] in the config file.
_SETTINGS = (
    *(field.name for field in dataclasses.fields(Settings)),
    "base_url",
    "api_key",
    "api_key_env",
    "summarizer",
    "recall_all",
)
# A name this like a common one is a slip, which most servers would ignore in silence.
_MISSPELT_LIKENESS = 0.85


class _Check(NamedTuple):
    is_valid: Callable[[Any], bool]
    wanted: str


def _is_whole(value: Any) -> bool:
    return type(value) is int


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and -math.inf < value < math.inf


def _is_texts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


_NUMBER = _Check(_is_number, "a number")
_WHOLE = _Check(_is_whole, "a whole number")
COMMON = {
    "temperature": _Check(lambda n: _is_number(n) and n >= 0, "a number, 0 or more"),
    "top_p": _Check(lambda n: _is_number(n) and 0 <= n <= 1, "a number from 0 to 1"),
    "top_k": _WHOLE,
    "max_tokens": _Check(lambda n: _is_whole(n) and n > 0, "a whole number above 0"),
    "seed": _WHOLE,
    "stop": _Check(_is_texts, "a text, or a list of texts"),
    "frequency_penalty": _NUMBER,
    "presence_penalty": _NUMBER,
    "reasoning_effort": _Check(lambda word: isinstance(word, str), "a word"),
}


def read_option(name: str, typed: str) -> Options:
    """Return an option as it was typed. Its value is JSON, or else a plain text."""
    try:
        value = json.loads(typed)
    except (ValueError, RecursionError):
        value = typed
    return accept_options({name: value})


def accept_options(given: Options) -> Options:
    """Check the common options. Any other is left for the server to judge.

    An option that is None is not sent.
    """
    options = {}
    for written_name, value in given.items():
        name = written_name.replace("-", "_")
        _check_name(name)
        if name == "stop" and isinstance(value, str):
            value = [value]
        check = COMMON.get(name)
        if check and value is not None and not check.is_valid(value):
            raise SettingsError(f"{name} must be {check.wanted}, not {value!r:.60}")
        try:
            options[name] = plain(value)
        except InputError as error:
            raise SettingsError(f"the option {name}: {error}") from None
    return options


def _check_name(name: str) -> None:
    if name in _RESERVED or name in _SETTINGS:
        raise SettingsError(f"{name} is not a sampling option")
    close = difflib.get_close_matches(name, COMMON, 1, _MISSPELT_LIKENESS)
    if close and name not in COMMON:
        raise SettingsError(f"there is no option {name!r}; did you mean {close[0]}?")
