"""The terms by which texts are matched, and the cues that hint at what a text does."""

import re
import sys
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import chain, filterfalse

import Stemmer

from context_mode.text import languages
from context_mode.text.folding import folded
from context_mode.text.identification import language_of
from context_mode.text.splitting import (
    DEVANAGARI,
    LETTERS_AND_DIGITS,
    THAI,
    UNSPACED,
    Chunker,
    Splitter,
    pairs,
    triples,
)

# A cue is this mark and the name of its word list, so it can't equal a term.
CUE = "#"

_LETTER = rf"(?:[^\W_{UNSPACED}]|[{DEVANAGARI}])"
_WORD = rf"{_LETTER}+(?:[-_']{_LETTER}+)*+|[?$]"
_DIGITS_OR_LETTERS = re.compile(rf"\d+|(?:[^\W\d_]|[{DEVANAGARI}])+")
_INFLECTED_LETTER = re.compile("[\u00c0-\u0963\u1e00-\u1eff]")
_THAI = re.compile(f"[{THAI}]")
# What may stand around a word in a chunk.
_PUNCTUATION = "-_'?$¿¡«»“”„‘’…—–،؛؟।"
# The punctuation that stays is part of a word, or is a cue.
_CHUNKER = Chunker(LETTERS_AND_DIGITS + "-_'?$", keep_non_ascii=True)

_AFTER_CODE = ":"  # of a language, in a chunk; the chunker leaves none
_LONGEST_WORD = 64  # characters; the rest of a longer one is ignored
# A text that has one of English's commonest words in so many characters is English.
# More saves the time that telling takes, and loses the stems of more mixed texts.
_CHARACTERS_PER_COMMON_WORD = 150
# These trade memory for the time that analysis takes. A short chunk is mostly a word,
# and comes again. A long one, such as a Chinese sentence, does so only within its turn.
_LONGEST_WORD_BYTES = 24
_PERMANENT_WORDS = 50_000
_RECENT_WORDS = 50_000
_LONGEST_SENTENCE_BYTES = 1_000
_RECENT_SENTENCES = 64


class Lexicon:
    """Makes the terms and cues of a chunk of text, by the languages' word lists."""

    def __init__(self) -> None:
        algorithm = languages.setting(languages.DEFAULT_LANGUAGE, "terms.stemmer")
        self._stem = Stemmer.Stemmer(algorithm, 0).stemWord
        irregular = languages.words("terms.irregular")
        self._base_forms = dict(pair.split(":") for pair in irregular)
        self._stop_words = frozenset(
            word
            for code, language in languages.languages().items()
            if code not in _inflected_languages()
            for word in language.words("terms.stop")
        )
        self.breaks = re.compile(languages.any_of(languages.words("terms.breaks")))
        self._clitic = languages.pattern("terms.clitic")
        self._past_form = languages.pattern("terms.past_form")
        self._splitter = Splitter(
            _WORD, unspaced=UNSPACED, of_run=self._of_run, of_word=self._of_compound
        )

        cue_lists = languages.word_lists("terms.cues")
        self._cues: dict[str, list[str]] = {}
        for name, words in cue_lists.items():
            for word in words:
                self._cues.setdefault(word, []).append(CUE + name)
        # A run without spaces is searched for those that begin with its characters.
        self._cue_words_from: dict[str, list[str]] = {}
        for word in filterfalse(str.isascii, self._cues):
            self._cue_words_from.setdefault(word[0], []).append(word)

        self.cue_names = list(cue_lists)
        self.cue_terms = frozenset(CUE + name for name in cue_lists)
        self.weak = frozenset(map(self._stem, languages.words("terms.weak")))

    def analyse(self, chunk: str) -> tuple[str, ...]:
        if chunk.isascii() and chunk.isalpha():
            return tuple(self._of_word(chunk))
        return tuple(self._splitter.split(folded(chunk)))

    def _of_word(self, word: str) -> list[str]:
        cues = self._cues.get(word, [])
        if word in self._stop_words or len(word) < 2:
            return cues
        if word.isdigit():
            return [word, CUE + "number"]
        stem = self._stem(self._base_forms.get(word, word[:_LONGEST_WORD]))
        if self._past_form.fullmatch(word):
            return [stem, *cues, CUE + "past"]
        return [stem, *cues]

    def _of_compound(self, word: str) -> list[str]:
        """Match a word such as A-1042 by its parts, and whole however it is joined."""
        word = self._clitic.sub("", word[:_LONGEST_WORD]).replace("'", "")
        if word.isdigit():
            return [word, CUE + "number"]
        parts = _DIGITS_OR_LETTERS.findall(word)
        if len(parts) < 2:
            return self._of_word(word)
        whole = self._of_word("".join(parts))
        return [*whole, *chain.from_iterable(map(self._of_compound, parts))]

    def _of_run(self, run: str) -> list[str]:
        """Match text without spaces by pairs of characters, and by single ones.

        Thai has letters, and any two of them are in most texts. So it takes three.
        """
        if _THAI.match(run):
            return triples(run) or [run]
        found: list[str] = []
        for part in filter(None, self.breaks.split(run)):
            characters = list(part)
            found += pairs(characters)
            found += filterfalse(self._stop_words.__contains__, characters)
        for first in sorted(self._cue_words_from.keys() & run):
            for word in self._cue_words_from[first]:
                if word in run:
                    found += self._cues[word]
        return found


@cache
def lexicon() -> Lexicon:
    return Lexicon()


class Inflections:
    """The stop words and the stemmer of a language with spaces, other than English."""

    def __init__(self, code: str) -> None:
        language = languages.languages()[code]
        self._stop_words = frozenset(language.words("terms.stop"))
        own_cues = language.get("terms.cues", {}).values()
        self._cue_words = frozenset(" ".join(own_cues).split())
        self._stemmer = None
        if algorithm := language.get("terms.stemmer"):
            self._stemmer = Stemmer.Stemmer(algorithm, 0)

    def analyse(self, chunk: str) -> tuple[str, ...]:
        """Return the usual terms, and a stem.

        With both, a word still matches itself in a text whose language was not told.
        """
        found = _analyses[chunk]
        word = chunk.strip(_PUNCTUATION).lower()[:_LONGEST_WORD]
        if word in self._stop_words:
            # German "im" and "was" must not pass for the English cues.
            if folded(word) not in self._cue_words:
                found = _analyses[chunk[-1]]  # this may be a question mark
            return tuple(term for term in found if term[0] == CUE)
        if not found and word.isalpha():
            found = (folded(word),)  # without its accents, it was an English stop word
        if self._stemmer is None or not word:
            return found
        # Stemmers need the accents.
        stem = folded(self._stemmer.stemWord(word))
        if stem in found or len(stem) < 2:
            return found
        return (*found, stem)


@cache
def _inflected_languages() -> frozenset[str]:
    return frozenset(
        code
        for code, language in languages.languages().items()
        if code != languages.DEFAULT_LANGUAGE
        and language.get("script.name") not in ("han", "hangul")
    )


@cache
def _foreign_stop_words() -> frozenset[str]:
    """Return the words of which ASCII text needs one to be in another language."""
    english = languages.languages()[languages.DEFAULT_LANGUAGE].words("terms.stop")
    return languages.word_set("terms.stop").difference(english)


@cache
def _commonest_english_words() -> list[str]:
    words = languages.setting(languages.DEFAULT_LANGUAGE, "terms.commonest")
    return [f" {word} " for word in words.split()]


@cache
def _inflections(code: str) -> Inflections:
    return Inflections(code)


@lru_cache(maxsize=_RECENT_WORDS)
def _analyse_inflected(chunk: str) -> tuple[str, ...]:
    code, _, word = chunk.partition(_AFTER_CODE)
    return _inflections(code).analyse(word)


def _analyse(chunk: str) -> tuple[str, ...]:
    return lexicon().analyse(chunk)


_analyse_word = lru_cache(maxsize=_RECENT_WORDS)(_analyse)
_analyse_sentence = lru_cache(maxsize=_RECENT_SENTENCES)(_analyse)


class _Analyses(dict[str, tuple[str, ...]]):
    """The terms and cues of any chunk. It holds those of the first words that it meets.

    They include the common words, and a dict finds them sooner than an LRU cache.
    """

    def __missing__(self, chunk: str) -> tuple[str, ...]:
        if _AFTER_CODE in chunk:
            return _analyse_inflected(chunk)
        size = len(chunk.encode())
        if size > _LONGEST_SENTENCE_BYTES:
            return _analyse(chunk)
        if size > _LONGEST_WORD_BYTES:
            return _analyse_sentence(chunk)
        if len(self) >= _PERMANENT_WORDS:
            return _analyse_word(chunk)
        # One object for each term makes looking it up faster.
        analysis = tuple(map(sys.intern, _analyse(chunk)))
        self[chunk] = analysis
        return analysis


_analyses = _Analyses()
analysis_of = _analyses.__getitem__


def terms_and_cues(text: str) -> Iterator[str]:
    """Return all that recall knows of a text, with repeats.

    The single characters of an unspaced script count as terms here.
    """
    return chain.from_iterable(map(analysis_of, chunked(text).split()))


def chunked(text: str) -> str:
    """Return the pieces of a text that `analysis_of` takes, with white space between.

    They are mostly words. Those of a language with its own stemmer open with its code.
    """
    line = _CHUNKER.blank(text)
    is_plain = text.isascii() or not _INFLECTED_LETTER.search(text)
    if is_plain and not _may_be_foreign(line):
        return line
    code = language_of(text)
    if code not in _inflected_languages():
        return line
    chunks = (f"{code}{_AFTER_CODE}{chunk[:_LONGEST_WORD]}" for chunk in line.split())
    return " ".join(chunks)


def _may_be_foreign(line: str) -> bool:
    """Spare most English and Chinese text the time that telling its language takes."""
    wanted = max(2, len(line) // _CHARACTERS_PER_COMMON_WORD)
    for word in _commonest_english_words():
        wanted -= line.count(word)
        if wanted <= 0:
            return False
    return len(_foreign_stop_words().intersection(line.split())) >= 2


def terms(text: str) -> list[str]:
    """Return a text's stems, identifiers and runs of characters, less stop words.

    Single characters overlap by chance too often, so they are returned only for a
    text that has nothing longer.
    """
    is_cue = lexicon().cue_terms.__contains__
    found = list(filterfalse(is_cue, terms_and_cues(text)))
    if text.isascii():
        return found
    longer = [term for term in found if len(term) > 1 or term.isascii()]
    return longer or found
