"""The terms by which texts are matched."""

import re

import Stemmer

from context_mode.memory.text import HAN

_STOP = frozenset("a an and are at be do for i in is it my of on or that the this to was we what with you".split())
_WORD = re.compile(r"[a-z0-9]+")
_HAN_RUN = re.compile(f"[{HAN}]+")


def terms(text: str) -> list[str]:
    """Stemmed words and CJK bigrams, without the commonest words."""
    words: list[str] = Stemmer.Stemmer("english").stemWords([w for w in _WORD.findall(text.lower()) if w not in _STOP])
    return words + [run[i : i + 2] for run in _HAN_RUN.findall(text) for i in range(max(1, len(run) - 1))]
