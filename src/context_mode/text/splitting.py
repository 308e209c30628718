"""Splitting text into words, for everything that matches or weighs words.

Callers differ in what they take for a word, and fitted weights depend on that, so it
is a parameter. A `Chunker` cuts at single characters, and is several times as fast as
a pattern. A `Splitter` finds words by a pattern, and handles scripts without spaces.
"""

import re
import string
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from operator import add

from context_mode.text.sentences import HAN

LETTERS = string.ascii_letters
LETTERS_AND_DIGITS = string.ascii_letters + string.digits
THAI = "\u0e00-\u0e7f"
# These are the insides of classes of characters. Korean has spaces, but glues its
# endings to its words, so it goes with Chinese, Japanese and Thai.
UNSPACED = HAN + "\u3040-\u30ff\uac00-\ud7af" + THAI
# The signs of vowels in Devanagari are no letters to a regular expression.
DEVANAGARI = "\u0900-\u0963"

TermMaker = Callable[[str], Iterable[str]]


class Chunker:
    """Cuts text into lower-case chunks, at every character that is not `kept`.

    `kept` holds ASCII characters. The others are all kept as they are, or all cut at.
    """

    def __init__(self, kept: str, *, keep_non_ascii: bool = False) -> None:
        kept_bytes = set(kept.encode())
        if keep_non_ascii:
            kept_bytes.update(range(128, 256))
        table = bytes(byte if byte in kept_bytes else ord(" ") for byte in range(256))
        self._table = table.lower()

    def blank(self, text: str) -> str:
        """Return the text with spaces where it would be cut."""
        return text.encode(errors="replace").translate(self._table).decode()

    def split(self, text: str) -> list[str]:
        return self.blank(text).split()


def pairs(run: Sequence[str]) -> list[str]:
    """Return each two neighbouring characters, which stand in for unspaced words."""
    return list(map(add, run, run[1:]))


def triples(run: str) -> list[str]:
    return [run[start : start + 3] for start in range(len(run) - 2)]


class Splitter:
    """Finds the words of a text, and the runs of a script that has no spaces.

    `word` is a regular expression without groups, and `unspaced` the inside of a class
    of characters. `of_run` makes the terms of a run: by default, its characters.
    `of_word` makes those of a word: by default, the word itself.
    """

    def __init__(
        self,
        word: str,
        *,
        unspaced: str = HAN,
        of_run: TermMaker = list,
        of_word: TermMaker | None = None,
    ) -> None:
        self._word = word
        self._unspaced = unspaced
        self._of_run = of_run
        self._of_word = of_word

    def split(self, text: str) -> list[str]:
        if self._of_word is None and text.isascii():
            return self._words.findall(text)
        found: list[str] = []
        for run, word in self._runs_and_words.findall(text):
            if run:
                found += self._of_run(run)
            elif self._of_word is None:
                found.append(word)
            else:
                found += self._of_word(word)
        return found

    # A class of Chinese characters takes milliseconds to compile, so not on import.
    @cached_property
    def _words(self) -> re.Pattern[str]:
        return re.compile(self._word)

    @cached_property
    def _runs_and_words(self) -> re.Pattern[str]:
        return re.compile(f"([{self._unspaced}]+)|({self._word})")
