"""Telling which language a text is in: first by its script, then by its words."""

import re
from functools import cache
from typing import NamedTuple

from context_mode.text import languages
from context_mode.text.sentences import HAN
from context_mode.text.splitting import DEVANAGARI, LETTERS, Chunker

# Reading more of a text would cost time on every message, and seldom change the answer.
_SAMPLE_CHARACTERS = 400
_MARK_VOTES = 2  # a stop word has one
_LEAST_VOTES = 2  # for a language that is not the usual one of its script


class _Script(NamedTuple):
    word: str  # a regular expression
    # Text in other scripts often borrows English words, and seldom the reverse.
    weight: int = 2


_ASCII_WORDS = Chunker(LETTERS)
_LATIN = "latin"
_SCRIPTS = {
    "han": _Script(f"[{HAN}\u3041-\u30fa]"),
    "hangul": _Script("[\uac00-\ud7af]"),
    "cyrillic": _Script("[\u0400-\u04ff]+"),
    "arabic": _Script("[\u0621-\u065f\u0671-\u06d3]+"),
    "devanagari": _Script(f"[{DEVANAGARI}]+"),
    _LATIN: _Script("[a-z\u00df-\u00f6\u00f8-\u024f\u1e00-\u1eff]+", weight=1),
}


class _Speakers:
    """The languages that are written in one script."""

    def __init__(self, script: str) -> None:
        self.word = re.compile(_SCRIPTS[script].word)
        self._codes: list[str] = []
        self._usual: str | None = None
        self._codes_by_word: dict[str, list[str]] = {}
        self._marks: dict[str, re.Pattern[str]] = {}
        for code, language in languages.languages().items():
            if script not in language.words("script.name"):
                continue
            self._codes.append(code)
            if language.get("script.is_usual"):
                self._usual = code
            if marks := language.get("script.marks"):
                self._marks[code] = re.compile(marks)
            for word in set(language.words("terms.stop")):
                self._codes_by_word.setdefault(word, []).append(code)
        self._english = {
            word
            for word, codes in self._codes_by_word.items()
            if languages.DEFAULT_LANGUAGE in codes
        }

    def language_of(self, sample: str, words: list[str]) -> str | None:
        stop_words = self._codes_by_word.keys() & words
        if len(stop_words & self._english) * 3 > len(words):
            return languages.DEFAULT_LANGUAGE  # most text is English, so it is quick
        votes = dict.fromkeys(self._codes, 0)
        for word in stop_words:
            for code in self._codes_by_word[word]:
                votes[code] += 1
        for code, marks in self._marks.items():
            votes[code] += _MARK_VOTES * len(marks.findall(sample))

        # The default language comes first, so it wins a tie.
        best = max(self._codes, key=votes.__getitem__)
        least = 1 if best == languages.DEFAULT_LANGUAGE else _LEAST_VOTES
        if votes[best] < least:
            return self._usual
        return best


def language_of(text: str) -> str | None:
    """Return the code of a text's language, or None if its words don't tell.

    One that has no file of its own may be "und", for undetermined.
    """
    sample = text[:_SAMPLE_CHARACTERS].lower()
    if sample.isascii():
        script = _LATIN
        words = {script: _ASCII_WORDS.split(sample)}
    else:
        words = {script: _speakers(script).word.findall(sample) for script in _SCRIPTS}
        script = max(words, key=lambda name: _SCRIPTS[name].weight * len(words[name]))
    if not words[script]:
        return None
    return _speakers(script).language_of(sample, words[script])


@cache
def _speakers(script: str) -> _Speakers:
    return _Speakers(script)
