"""A query, read against the first messages of a catalog."""

import math
import re
from array import array
from bisect import bisect_left, bisect_right
from itertools import accumulate, islice, repeat
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from context_mode.core.sharing import level
from context_mode.memory.recall.catalog import ADVICE_PRIOR, DAY, PLAIN_PRIOR, SELF_PRIOR, Catalog
from context_mode.memory.recall.dates import days_named, has_digital_date
from context_mode.memory.recall.related import related
from context_mode.memory.terms import CUE, lexicon, terms_and_cues
from context_mode.memory.text import language_of, sentences

EXACT = 100  # the closeness of a term to itself
LATEST_MESSAGES = 4

_FOLLOWING_SHARE, _LONG_FOLLOWING_SHARE = 0.36, 0.22  # of its weight; a long message brings more new words
_LONG_TERMS = 12
_EDGE_CHARACTERS = 1_000  # of a long message, the start and the end hold the question
_MOST_TERMS = 24
_MOST_WIDENED_TERMS = 8
_MOST_MATCHES = 4_000  # of the terms themselves, and half as many of related ones
_RARE_PASSAGES = 5
WEAK, _NAME, _CHARACTER = 0.3, 0.1, 0.4  # the worth of these kinds of term, where another is worth 1
_NO_PASSAGES = array("I")
_QUESTION_CUES = ("question", "asks_what", "asks_how", "asks_when")
_REQUEST = re.compile(
    r"(?:please |请)?(?:(?:tell|give|find|show|remind|list|plan|draft|write|summari[sz]e)\b|告诉|给我|说说|总结|列)"
)
_HOW_TO = re.compile(r"\bhow (?:do|can|would|could) (?:i|we|you)\b")  # this "I" is anybody


class Term(NamedTuple):
    text: str
    worth: float
    weight: float  # its worth times its rarity
    passages: "array[int]"


class Query:
    """The weightiest terms of a text, and each match of one of them, or of a related term, in a passage."""

    def __init__(self, text: str, catalog: Catalog, upto: int, now: float | None) -> None:
        self.catalog, self.upto, self.passages = catalog, upto, catalog.passages_before(upto)
        if len(text) > 2 * _EDGE_CHARACTERS:
            text = f"{text[:_EDGE_CHARACTERS]}\n{text[-_EDGE_CHARACTERS:]}"
        self.text = lexicon().fold(text)
        found = dict.fromkeys(terms_and_cues(text))
        self.cues = {term[1:] for term in found if term[0] == CUE}
        words = [term for term in found if term[0] != CUE]
        named = catalog.speakers_by_term
        names = {word: first for word in words if word in named for first in named[word][::-1] if first < upto}
        self.speakers = list(dict.fromkeys(names.values()))  # in the order in which the query names them

        weak, terms = lexicon().weak, []
        for word, passages in zip(words, self._postings(words), strict=True):
            # Where a speaker's name occurs, it is mostly the other one addressing them.
            worth = WEAK if word in weak else _NAME if word in names else _CHARACTER if len(word) == 1 else 1.0
            terms.append(Term(word, worth, worth * math.log((self.passages + 1) / (len(passages) + 0.5)), passages))
        self.all_terms = terms
        self.is_long = len(terms) >= _LONG_TERMS * (
            3 if language_of(text) == "zh" else 1
        )  # Chinese has pairs and singles
        self.weight = sum(term.weight for term in terms) or 1.0
        self.asks = bool("advice" in self.cues or not self.cues.isdisjoint(_QUESTION_CUES) or _REQUEST.match(self.text))
        self.is_personal = self._is_personal()
        carries_on = self._shares_topic() and not self.speakers
        # In a long message on the latest topic, a date or an "again" outside its questions is part of a story.
        pointing = _questions_in(text) if carries_on and self.is_long else text
        said = found if pointing is text else dict.fromkeys(terms_and_cues(pointing))
        last, self.days = catalog.said[upto - 1].at, None
        if last is not None and (
            "#time" in said or "may" in said or ("#number" in said and has_digital_date(pointing))
        ):
            self.days = days_named(lexicon().fold(pointing), int((last if now is None else now) // DAY))
        self.follows_on = carries_on and not self.days and "#back" not in said
        usable = (
            term
            for term in sorted(terms, key=attrgetter("weight"), reverse=True)
            if term.passages or related(term.text)[0]
        )
        self.terms = list(islice(usable, _MOST_TERMS // 2 if self.follows_on else _MOST_TERMS))
        self.usable = sum(term.weight for term in self.terms) / self.weight or 1.0  # the share that is looked for
        self._match()

    @property
    def prior(self) -> int:
        """The column of the messages' priors that suits it."""
        if self.speakers:
            return PLAIN_PRIOR
        if "advice" in self.cues:
            return ADVICE_PRIOR
        return SELF_PRIOR if "me" in self.cues and self.cues.isdisjoint(("you", "back")) else PLAIN_PRIOR

    def _is_personal(self) -> bool:
        """Whether it asks about the speakers or what they said, or for advice."""
        cues = self.cues
        if self.asks and (self.speakers or not cues.isdisjoint(("my", "back", "advice"))):
            return True
        about_us = "me" in cues or ("you" in cues and "past" in cues)
        return about_us and not cues.isdisjoint(_QUESTION_CUES) and not _HOW_TO.search(self.text)

    def _shares_topic(self) -> bool:
        """With the latest messages."""
        latest = self.catalog.passages_before(max(0, self.upto - LATEST_MESSAGES))
        shared = [term.weight for term in self.all_terms if term.passages and term.passages[-1] >= latest]
        least = _LONG_FOLLOWING_SHARE if self.is_long else _FOLLOWING_SHARE
        return len(shared) > 2 and sum(shared) >= least * self.weight

    def holders_of_identifiers(self) -> list[int]:
        """The latest passages that hold a rare id or number of the query."""
        rare = [
            term.passages
            for term in self.all_terms
            if len(term.text) > 2 and not term.text.isalpha() and len(term.passages) <= _RARE_PASSAGES
        ]
        return [number for passages in sorted(rare, key=len) for number in passages[::-1]][:_RARE_PASSAGES]

    def _match(self) -> None:
        own = [term.passages for term in self.terms]
        others: list[str] = []
        closeness, columns = bytearray([EXACT] * len(own)), bytearray(range(len(own)))
        widened = _MOST_WIDENED_TERMS // ((4 if self.is_long else 2) if self.follows_on else 1)
        for column, term in enumerate(self.terms[:widened]):
            if term.worth >= _CHARACTER:
                close, how_close = related(term.text)
                others += close
                closeness += how_close
                columns += bytes([column]) * len(close)
        theirs = self._postings(others)
        counts = np.array([*map(len, own), *map(len, theirs)], np.intp)
        rarity = np.log((self.passages + 1) / (counts + 0.5))
        column_of = np.frombuffer(columns, np.uint8).astype(np.intp)
        # A related term that is commoner than the query's own is weaker evidence.
        levels = np.frombuffer(closeness, np.uint8) * np.minimum(1, rarity / rarity[column_of])
        most = _MOST_MATCHES // 4 if self.follows_on else _MOST_MATCHES
        if np.add.reduce(counts) > most:
            own, theirs = _latest(own, most), _rarest(theirs, most // 2)
            counts = np.array([*map(len, own), *map(len, theirs)], np.intp)
        weights = [term.weight for term in self.terms] or [1.0]
        self.shares = np.array(weights, np.float32) / sum(weights)
        # One item for each match, the exact ones first.
        self.matched = np.frombuffer(b"".join(own + theirs), np.uintc).astype(np.intp)
        self.columns = column_of.repeat(counts)
        self.levels = levels.astype(np.uint8).repeat(counts)
        self.gains = ((self.shares / EXACT**2)[column_of] * levels * levels).repeat(counts)
        self.exact_matches = sum(map(len, own))

    def _postings(self, terms: list[str]) -> "list[array[int]]":
        found = list(map(self.catalog.postings.get, terms, repeat(_NO_PASSAGES)))
        if self.passages < self.catalog.passages.length:
            return [passages[: bisect_left(passages, self.passages)] for passages in found]
        return found


def _questions_in(text: str) -> str:
    """Or all of it, if it has no question mark."""
    return " ".join([sentence for sentence in sentences(text) if sentence[-1] in "?？"]) or text


def _latest(postings: "list[array[int]]", most: int) -> "list[array[int]]":
    """Bounds the work in a long log: rare terms keep all their matches, and common ones their latest."""
    cap = max(1, level(list(map(len, postings)), most))
    return [passages if len(passages) <= cap else passages[-cap:] for passages in postings]


def _rarest(postings: "list[array[int]]", most: int) -> "list[array[int]]":
    """Likewise for related terms, of which the commonest say too little to be looked up at all."""
    sizes = sorted(map(len, postings))
    fitting = bisect_right(list(accumulate(sizes)), most)
    if fitting == len(sizes):
        return postings
    return [passages if len(passages) < sizes[fitting] else _NO_PASSAGES for passages in postings]
