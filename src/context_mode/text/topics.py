"""What a text is about: its terms, less those that any two texts might share."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Literal

from context_mode.text import languages
from context_mode.text.folding import folded
from context_mode.text.terms import terms

Side = Literal["signs", "asks"]

_LEAST_TELLING_DIGITS = 3  # a shorter number is in too many texts
# A short message is often asked about several times in a row.
_RECENT_TEXTS = 32
_LONGEST_RECENT = 400


class _WordList:
    """Words in ASCII letters match by their stems, and others wherever they stand."""

    def __init__(self, words: Sequence[str]) -> None:
        spaced = [word for word in words if word.isascii()]
        unspaced = [word for word in words if not word.isascii()]
        self.stems = frozenset(terms(" ".join(spaced)))
        self.unspaced = re.compile(languages.any_of(unspaced))


def key_terms(text: str) -> frozenset[str]:
    """Return the terms of a text, less general words and short numbers."""
    if len(text) > _LONGEST_RECENT:
        return _key_terms(text)
    return _recent_key_terms(text)


def _key_terms(text: str) -> frozenset[str]:
    general = _general_words()
    if not text.isascii():
        text = general.unspaced.sub(" ", folded(text))
    found = frozenset(terms(text)) - general.stems
    numbers = filter(str.isdigit, found)
    return found.difference(
        [number for number in numbers if len(number) < _LEAST_TELLING_DIGITS]
    )


_recent_key_terms = lru_cache(maxsize=_RECENT_TEXTS)(_key_terms)


def topics_of(text: str, side: Side) -> list[str]:
    """Return the everyday topics that a text shows "signs" of, or "asks" about."""
    stems = set(terms(text))
    unspaced_text = "" if text.isascii() else folded(text)
    return [
        name
        for name, words in _topic_words(side).items()
        if not stems.isdisjoint(words.stems)
        or (unspaced_text and words.unspaced.search(unspaced_text))
    ]


@cache
def _general_words() -> _WordList:
    return _WordList(languages.words("topics.general"))


@cache
def _topic_words(side: Side) -> dict[str, _WordList]:
    lists = languages.word_lists(f"topics.{side}")
    return {name: _WordList(words) for name, words in lists.items()}
