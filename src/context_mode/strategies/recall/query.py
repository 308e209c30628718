"""A query, read against the first messages of an index."""

import re
from difflib import get_close_matches
from functools import cached_property

from context_mode.strategies.recall import tuning
from context_mode.strategies.recall.arrays import Scored
from context_mode.strategies.recall.passage_index import PassageIndex
from context_mode.strategies.recall.plain_search import PlainSearch, Term, weighed_terms
from context_mode.strategies.recall.related import translations
from context_mode.text.dates import days_named
from context_mode.text.folding import folded
from context_mode.text.identification import language_of
from context_mode.text.languages import DEFAULT_LANGUAGE, pattern, setting, word_set
from context_mode.text.numerals import has_digit
from context_mode.text.sentences import HAN, QUESTION_MARKS, ends, sentences
from context_mode.text.terms import CUE, terms, terms_and_cues
from context_mode.text.times import DAY

_END_CHARACTERS = 1_000  # of a long message, the start and the end hold the question
_LONG_SENTENCE_CHARACTERS = 180
_AS_GOOD = 0.999  # equal, but for rounding
_LEAST_SHARED_TERMS = 3  # with the latest messages; fewer are often shared by chance
_DOTTED_DATE = re.compile(r"\b(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})")
_CAPITALISED = re.compile(r"(?<= )[A-Z][a-z]{3,}")
_MOST_NAMES = 4  # that are tried as misspellings
_NEARLY = 0.75  # alike: one letter in four may differ
_HAN = re.compile(f"[{HAN}]")
_FACT_CUES = frozenset(("asks_what", "asks_when", "asks_amount"))
_QUESTION_CUES = frozenset(("question", "asks_what", "asks_how", "asks_when"))
_POINTING_CUES = frozenset(("time", "number", "back"))


class Query:
    """What a text asks for, and its terms, the weightiest first."""

    def __init__(
        self, text: str, index: PassageIndex, upto: int, now: float | None
    ) -> None:
        self.index = index
        self.upto = upto
        self.now = now
        self.passages = index.passages_before(upto)
        self.recent = max(0, upto - tuning.LATEST_MESSAGES)  # the first such message
        self._best_matches: dict[int, Scored] = {}

        self.written = ends(text, _END_CHARACTERS)
        self.text = folded(self.written)
        words, self.cues = _words_and_cues(self.written)
        names = index.speakers_named(words, upto) or self._misspelt_names()
        self.speakers = list(dict.fromkeys(names.values()))  # in the query's order
        self.terms = weighed_terms(words, index, self.passages, names)
        if not text.isascii():
            self.terms = self._translated(self.terms)
        self.weight = sum(term.weight for term in self.terms) or 1.0

        self.sentences = sentences(self.written)
        self.is_long = self._is_long()
        carries_on = self._carries_on()

        # In a long message on the latest topic, a date or an "again" outside its
        # questions is part of a story.
        pointing = self.text
        cues = self.cues
        if carries_on and self.is_long:
            pointing = folded(" ".join(self._asked())) or self.text
            if _may_name_month(words) or not _POINTING_CUES.isdisjoint(cues):
                words, cues = _words_and_cues(pointing)
        self.days = self._days_named(pointing, words, cues)
        self.points_back = bool(
            self.speakers or self.days or "back" in cues or self._asks_own_fact()
        )
        self.follows_on = carries_on and not self.points_back

    @cached_property
    def plain(self) -> PlainSearch:
        return PlainSearch(self.terms, self.index)

    @property
    def is_question(self) -> bool:
        return not _QUESTION_CUES.isdisjoint(self.cues)

    @property
    def seeks_fact(self) -> bool:
        return not _FACT_CUES.isdisjoint(self.cues)

    @property
    def has_subject(self) -> bool:
        """Whether it is about one person: a speaker whom it names, or else the user.

        Advice and work are for the user. With "you" or "said", it may be about a reply.
        """
        cues = self.cues
        if self.speakers:
            return len(self.speakers) == 1
        if "advice" in cues or "task" in cues:
            return True
        return "me" in cues and cues.isdisjoint(("you", "back"))

    @cached_property
    def is_personal(self) -> bool:
        """Whether it asks about the speakers or what they said, or for advice.

        What answers such a query may share no word with it.
        """
        cues = self.cues
        if "advice" in cues:
            return True
        if self.speakers or self.days or "my" in cues or "back" in cues:
            return self.is_question or bool(pattern("recall.request").match(self.text))
        is_about_us = "me" in cues or {"you", "past"} <= cues
        if not (self.is_question and is_about_us):
            return False
        return not pattern("recall.how_to").search(self.text)

    def best_matches(self, end: int) -> Scored:
        """Return the best passages before this one, by plain search."""
        if end not in self._best_matches:
            penalty = tuning.LENGTH_PENALTY
            if self.is_personal:
                penalty = tuning.PERSONAL_LENGTH_PENALTY
            self._best_matches[end] = self.plain.best(end, penalty)
        return self._best_matches[end]

    def questions(self) -> list["Query"]:
        """Return a query for each of its questions, unless it is just one."""
        if len(self.sentences) < 2:
            return []
        texts = self._asked()[-tuning.MOST_QUESTIONS :]
        return [Query(text, self.index, self.upto, self.now) for text in texts]

    def holders_of_identifiers(self) -> list[int]:
        """Return the latest passages that hold a rare id or number of the query."""
        numbers: list[int] = []
        for term in self.terms:
            is_identifier = len(term.text) > 2 and has_digit(term.text)
            if is_identifier and len(term.passages) <= tuning.RARE_PASSAGES:
                numbers += reversed(term.passages)
        return numbers[: tuning.RARE_PASSAGES]

    def _misspelt_names(self) -> dict[str, int]:
        """Return the speakers that capitalised words, new to the log, nearly name."""
        known = self.index.speakers_named(self.index.names, self.upto)
        if not known:
            return {}
        words = terms(" ".join(_CAPITALISED.findall(self.written)[:_MOST_NAMES]))
        holders = self.index.holders(words, self.passages)
        named = {}
        for word, passages in zip(words, holders, strict=True):
            if not passages and (close := get_close_matches(word, known, 1, _NEARLY)):
                named[word] = known[close[0]]
        return named

    def _translated(self, own: list[Term]) -> list[Term]:
        """Put Chinese words into English, if the log has next to none of them."""
        chinese = [term for term in own if _HAN.match(term.text)]
        known = [term for term in chinese if term.passages]
        if len(known) >= tuning.TRANSLATED_BELOW * len(chinese):
            return own
        words = [term.text for term in own if term.passages or term.text.isascii()]
        likeliest = set(words)
        for term in chinese:
            words += translations(term.text)
            likeliest.update(translations(term.text)[:1])
        words = list(dict.fromkeys(words))
        found = weighed_terms(words, self.index, self.passages, names={})
        return [term for term in found if term.passages or term.text in likeliest]

    def _asked(self) -> list[str]:
        return [each for each in self.sentences if each.endswith(QUESTION_MARKS)]

    def _is_long(self) -> bool:
        """Tell whether it says enough to bring its own context."""
        if len(self.sentences) < 2 and len(self.written) < _LONG_SENTENCE_CHARACTERS:
            return False
        language = DEFAULT_LANGUAGE
        if not self.written.isascii():
            language = language_of(self.written) or DEFAULT_LANGUAGE
        least: int = setting(language, "recall.long_query_terms")
        return len(self.terms) >= least

    def _carries_on(self) -> bool:
        """Tell whether it is on the topic of the latest messages."""
        first = self.index.passages_before(self.recent)
        shared = [
            term.weight
            for term in self.terms
            if term.passages and term.passages[-1] >= first
        ]
        if len(shared) < _LEAST_SHARED_TERMS:
            return False
        if self.is_long:
            return sum(shared) >= tuning.FOLLOWING_SHARE * self.weight
        # Pairs of characters are shared by chance, so there one passage must hold them.
        held = sum(shared)
        if not self.text.isascii():
            held = self.plain.most_held(first, self.passages)
        # If older turns match no better, as in repetitive talk, they add little.
        return held >= _AS_GOOD * self.plain.most_held(0, first)

    def _asks_own_fact(self) -> bool:
        """Tell whether it asks about the user's past, as "When did I book it?" does."""
        cues = self.cues
        if self.is_long or "advice" in cues or not self.seeks_fact:
            return False
        return "my" in cues or {"me", "past"} <= cues

    def _days_named(
        self, text: str, words: list[str], cues: set[str]
    ) -> tuple[int, int] | None:
        latest = self.index.said[self.upto - 1].at
        if latest is None:
            return None
        if "number" in cues:
            text = _DOTTED_DATE.sub(r"\g<year>-\g<month>-\g<day>", text)
        elif not ("time" in cues or _may_name_month(words)):
            return None
        now = latest if self.now is None else self.now
        return days_named(text, int(now // DAY))


def _words_and_cues(text: str) -> tuple[list[str], set[str]]:
    """Return the terms of a text, each once, and the names of its cues."""
    found = dict.fromkeys(terms_and_cues(text))
    words = [term for term in found if term[0] != CUE]
    cues = {term[1:] for term in found if term[0] == CUE}
    return words, cues


def _may_name_month(words: list[str]) -> bool:
    return not word_set("recall.ambiguous_months").isdisjoint(words)
