"""Keeps a general question from bringing quotes of other conversations by chance.

Among all that a user ever said, a few words of any question occur somewhere. Within one
conversation such a match is likely to be on the topic. Across many it seldom is.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from context_mode.text.folding import folded
from context_mode.text.identification import language_of
from context_mode.text.languages import DEFAULT_LANGUAGE, languages, pattern, setting
from context_mode.text.references import is_filler, refers_back, stands_alone
from context_mode.text.sentences import ends
from context_mode.text.terms import CUE, terms_and_cues
from context_mode.text.topics import key_terms

if TYPE_CHECKING:
    from context_mode.strategies.recall import Passage

# One quote must hold more than this share of a general question's terms. More loses
# answers in other words, and less lets in chance matches.
_LEAST_SHARE = 0.5
_LEAST_UNSPACED_SHARE = 0.3  # many pairs of characters are no words, and match nothing
_ENOUGH_TERMS = 5  # whatever the length of the question
_END_CHARACTERS = 500
# Without such a quote, the best few stay, since a missed fact is worse than a few
# needless lines.
_TOKENS_IN_DOUBT = 120

_PERSONAL_CUES = frozenset(CUE + name for name in ("my", "back", "advice", "time"))
# Without one of these it is a request, which may be about earlier work.
_GENERAL_CUES = frozenset(CUE + name for name in ("question", "asks_how", "task"))
_POINTING_CUES = frozenset(CUE + name for name in ("you", "other", "pointer"))
_NAME = re.compile(r"(?<=[a-z] )[A-Z][a-z]+(?: [A-Z][a-z]+)*")


def asks_nothing(message: str) -> bool:
    """Tell whether a message only greets, thanks, agrees or says to go on."""
    if len(message) > _END_CHARACTERS:
        return False
    read = folded(message).strip()
    if follows := pattern("references.follows").match(read):
        read = read[follows.end() :]
    return not any(map(str.isalnum, read)) or is_filler(read)


def is_general(question: str) -> bool:
    """Tell whether a message is about neither the user nor anything said before.

    In a language whose cues we lack, none is taken to be.
    """
    text = ends(question, _END_CHARACTERS)
    language = languages().get(language_of(text) or DEFAULT_LANGUAGE)
    if language is None or not language.get("terms.cues"):
        return False
    # The "me" of "tell me a joke" says nothing of the user.
    rest, is_impersonal = pattern("past.impersonal").subn(" ", folded(text))
    cues = set(terms_and_cues(rest))
    if is_impersonal:
        cues |= _GENERAL_CUES
    if CUE + "task" in cues:
        cues.discard(CUE + "time")  # "a poem about autumn" recalls no date
    if not cues.isdisjoint(_PERSONAL_CUES) or cues.isdisjoint(_GENERAL_CUES):
        return False
    if pattern("past.tense").search(rest):
        return False
    if CUE + "me" in cues and not pattern("recall.how_to").search(folded(text)):
        return False
    if cues.isdisjoint(_POINTING_CUES):
        return not refers_back(text)  # "Why is the sky blue?" takes nothing as known
    return stands_alone(text)


def names_a_stranger(question: str, passages: list[Passage]) -> bool:
    """Tell whether a question is not personal, and no passage has any of its names.

    "When did the Berlin Wall fall?" asks of the past, but not of the user's.
    """
    text = ends(question, _END_CHARACTERS)
    cues = set(terms_and_cues(text))
    if not cues.isdisjoint(_PERSONAL_CUES | _POINTING_CUES | {CUE + "me"}):
        return False
    names = [key_terms(name) for name in _NAME.findall(text)]
    language = language_of(text) or DEFAULT_LANGUAGE
    if not any(names) or setting(language, "script.capitalises_nouns"):
        return False
    held = (set(terms_and_cues(passage.text)) for passage in passages)
    return not any(name and name <= terms for terms in held for name in names)


def tokens_in_doubt(question: str) -> int:
    """Return what the quotes may take for a general question that none answers."""
    read = folded(ends(question, _END_CHARACTERS))
    if key_terms(pattern("references.operator").sub(" ", read)):  # a sum has none
        return _TOKENS_IN_DOUBT
    return 0


def is_answered(
    question: str, passages: list[Passage], speaker_of: Callable[[Passage], str | None]
) -> bool:
    """Tell whether any passage is plainly on a question, or by one whom it names."""
    wanted = key_terms(ends(question, _END_CHARACTERS))
    is_spaced = all(term.isascii() for term in wanted)
    share = _LEAST_SHARE if is_spaced else _LEAST_UNSPACED_SHARE
    # One term is enough for a question such as "What's the deadline?".
    one_will_do = len(wanted) == 1 and not stands_alone(question)
    for passage in passages:
        if not wanted.isdisjoint(key_terms(speaker_of(passage) or "")):
            return True
        held = len(wanted.intersection(terms_and_cues(passage.text)))
        if held > max(1, share * len(wanted)) or held >= _ENOUGH_TERMS:
            return True
        if held and one_will_do:
            return True
    return False
