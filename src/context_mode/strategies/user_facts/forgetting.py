"""Marks of what was forgotten, and the requests in a chat that make them.

A mark hides what was said up to its time. It removes nothing, since the request that
made it may have been misread, and it holds hashes in place of words.
"""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

from context_mode.strategies.statements import Statement, read, tuning
from context_mode.strategies.statements.segmenting import Sentence, own_sentences
from context_mode.strategies.user_facts.extraction import Memory
from context_mode.strategies.user_facts.traits import traits_of
from context_mode.text import languages
from context_mode.text.folding import folded
from context_mode.text.references import is_filler
from context_mode.text.sentences import QUESTION_MARKS, sentences
from context_mode.text.topics import key_terms

# The model's guess at what a request is about counts from here. Lower hides more of
# what the user did not mean.
_SURE_KIND = 0.8
# A request that names one of these kinds is about every fact of it. One about "my
# sister" is not about all of the family.
WHOLE_KINDS = ("name", "home", "job", "age", "phone", "email", "address")
_SAME_KINDS = {"home": "address", "address": "home"}
_LEAST_SHARE = 0.5  # a memory must have more than this of a plain request's terms
_MOST_SENTENCES = 40  # that one "don't keep that" makes marks for
_TERM_HASH_CHARACTERS = 8
_CACHED_TERMS = 8192
_CACHED_MESSAGES = 1024


@dataclass(frozen=True, slots=True)
class Mark:
    """Something that the user wants forgotten."""

    at: float  # what is said later is remembered again
    fingerprint: str = ""  # of a memory or a sentence
    terms: frozenset[str] = frozenset()  # hashes of its key terms, which a repeat has
    kind: str | None = None  # all facts of a kind, such as "phone"
    everything: bool = False
    is_sure: bool = True  # a guess hides neither a rule nor what concerns safety

    @classmethod
    def of(cls, text: str, at: float, is_sure: bool = True) -> "Mark":
        """Return the mark that hides these words."""
        return cls(at, fingerprint(text), hashed(key_terms(text)), is_sure=is_sure)


class ForgetRequest(NamedTuple):
    """A sentence that asks us to forget something, or not to keep it."""

    text: str
    terms: frozenset[str]  # what it is about
    kind: str | None
    is_plain: bool  # its wording leaves no doubt; otherwise the model guessed it


def fingerprint(text: str) -> str:
    """Return a hash that ignores case and spacing. Stores hold it, so it is fixed."""
    normal = " ".join(text.lower().split())
    return hashlib.sha256(normal.encode(errors="surrogatepass")).hexdigest()[:24]


def hashed(terms: Iterable[str]) -> frozenset[str]:
    return frozenset(map(_hash_of_term, terms))


@lru_cache(maxsize=_CACHED_TERMS)
def _hash_of_term(term: str) -> str:
    return fingerprint(term)[:_TERM_HASH_CHARACTERS]


def requests_in(text: str, statements: Sequence[Statement]) -> list[ForgetRequest]:
    """Return the requests to forget among the user's own words."""
    guessed = {each.start: each for each in statements if _seems_request(each)}
    if not (guessed or _may_be_plain_request(text)):
        return []
    requests = []
    for sentence in own_sentences(text):
        statement = guessed.get(sentence.start)
        if statement or _has_request_wording(sentence):
            words = text[sentence.start : sentence.end]
            requests.append(_request_of(words, statement, _is_plain_request(sentence)))
    return requests


@lru_cache(maxsize=_CACHED_MESSAGES)
def says_not_to_keep(text: str) -> bool:
    """Tell whether a message plainly asks to forget "that", without naming it."""
    if not _may_be_plain_request(text):
        return False
    for sentence in filter(_is_plain_request, own_sentences(text)):
        request = _request_of(text[sentence.start : sentence.end], None, True)
        if not (request.terms or request.kind):
            return True
    return False


def marks_for(
    text: str, at: float, previous: str, memories: Sequence[Memory]
) -> list[Mark]:
    """Return the marks that a user's message calls for.

    `previous` is their message before it, and `memories` what is known of them.
    """
    requests = requests_in(text, read(text))
    marks = []
    for request in requests:
        # The request itself may name what it wants forgotten.
        marks.append(Mark(at, fingerprint(request.text), is_sure=request.is_plain))
        named = _marks_for_named(request, at, memories)
        marks += named
        if not named and (request.is_plain or len(requests) == 1):
            for sentence in _pointed_at(request, text, previous):
                marks.append(Mark.of(sentence, at, request.is_plain))
    return marks


def _marks_for_named(
    request: ForgetRequest, at: float, memories: Sequence[Memory]
) -> list[Mark]:
    """Return the marks for what a request names, which are none for a bare "that"."""
    is_plain = request.is_plain
    asks_for_all = languages.pattern("forgetting.everything").search
    if is_plain and asks_for_all(folded(request.text)):
        return [Mark(at, everything=True)]

    kinds = {request.kind, _SAME_KINDS.get(request.kind or "")} - {None}
    marks = [Mark(at, kind=kind, is_sure=is_plain) for kind in kinds]
    if is_plain and request.terms:
        marks.append(Mark(at, terms=hashed(request.terms)))
    for memory in _best_matches(request, memories):
        marks.append(Mark.of(memory.text, at))
    for memory in memories:
        if memory.slot in kinds:
            marks.append(Mark.of(memory.text, at, is_plain))
    return marks


def _best_matches(request: ForgetRequest, memories: Sequence[Memory]) -> list[Memory]:
    """Return the memories that share the most terms with a request, if enough.

    So "forget my peanut allergy" leaves the allergy to shellfish.
    """
    shared = [len(request.terms & _terms_of(memory)) for memory in memories]
    most = max(shared, default=0)
    # We know the words of a plain request, so its other terms are all of its topic.
    if not most or (request.is_plain and most <= _LEAST_SHARE * len(request.terms)):
        return []
    pairs = zip(memories, shared, strict=True)
    return [memory for memory, count in pairs if count == most]


def _terms_of(memory: Memory) -> frozenset[str]:
    """Return a memory's terms, with those by which a request names its kind."""
    kind = traits_of(memory.text, memory.keywords).kind
    return key_terms(memory.text) | _kind_terms().get(kind or "", frozenset())


def _pointed_at(request: ForgetRequest, text: str, previous: str) -> list[str]:
    """Return the sentences that "that" stands for: the nearest that say something."""
    before, _, after = text.partition(request.text)
    told = _told_in(before)
    if not told and not languages.pattern("forgetting.points_back").search(
        folded(request.text)
    ):
        told = _told_in(after)
    return (told or sentences(previous))[:_MOST_SENTENCES]


def _told_in(text: str) -> list[str]:
    return [
        sentence
        for sentence in sentences(text)
        if key_terms(sentence)
        and not is_filler(sentence)
        and not sentence.endswith(QUESTION_MARKS)
    ]


def _seems_request(statement: Statement) -> bool:
    if statement.odds.forget < tuning.FORGET:
        return False
    return not languages.pattern("forgetting.idiom").search(folded(statement.text))


def _may_be_plain_request(text: str) -> bool:
    """Tell whether a text has a word that every plain request needs, which is quick."""
    read_text = folded(text)
    return any(word in read_text for word in _request_signs())


@cache
def _request_signs() -> list[str]:
    return languages.phrases("forgetting.signs")


def _is_plain_request(sentence: Sentence) -> bool:
    if languages.pattern("forgetting.doubtful").search(folded(sentence.unquoted)):
        return False
    return _has_request_wording(sentence)


def _has_request_wording(sentence: Sentence) -> bool:
    read_text = folded(sentence.unquoted)
    if languages.pattern("forgetting.idiom").search(read_text):
        return False
    return bool(languages.pattern("forgetting.request").search(read_text))


def _request_of(
    text: str, statement: Statement | None, is_plain: bool
) -> ForgetRequest:
    about = _request_words().sub(" ", folded(text))
    request = ForgetRequest(text, key_terms(about), _kind_named(text), is_plain)
    if statement is None or is_plain or request.kind or not request.terms:
        return request
    kind = statement.kind
    if kind in WHOLE_KINDS and statement.kinds[kind] >= _SURE_KIND:
        return request._replace(kind=kind)
    return request


def _kind_named(text: str) -> str | None:
    for kind in WHOLE_KINDS:
        if languages.pattern(f"forgetting.kinds.{kind}").search(folded(text)):
            return kind
    return None


@cache
def _kind_terms() -> dict[str, frozenset[str]]:
    lists = languages.word_lists("forgetting.topics")
    return {kind: key_terms(" ".join(words)) for kind, words in lists.items()}


@cache
def _request_words() -> re.Pattern[str]:
    return re.compile(languages.any_word_of(languages.phrases("forgetting.words")))
