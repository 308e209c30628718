"""Whether a message leans on what was said before it, or says nothing at all."""

import re
from collections.abc import Sequence
from functools import cache

from context_mode.text.folding import folded
from context_mode.text.intent import Intent, intent_of
from context_mode.text.languages import pattern, pattern_source
from context_mode.text.numerals import has_digit
from context_mode.text.sentences import ends
from context_mode.text.splitting import Splitter
from context_mode.text.terms import terms
from context_mode.text.topics import key_terms

# Reading more would cost time on every message, and mostly find pasted text.
_END_CHARACTERS = 300
_LONGEST_FILLER = 160
_LONGEST_NUDGE = 80
_MOST_NUDGE_TERMS = 1  # with more words of substance, a message is a request

# With so many terms before it, a pronoun likely points inside its own message.
_OWN_SUBJECT_TERMS = 2
# With fewer words, a remark is likely an answer to a question, such as "Tuesday".
_LEAST_SPACED_WORDS = 3
_LEAST_UNSPACED_WORDS = 5

# Asking for more shared terms would see a new topic where the old one goes on.
_RECENT_MESSAGES = 6
_SHARED_SHARE = 0.25  # of the message's terms
_ENOUGH_SHARED_TERMS = 3
_LEAST_SHARED_WITH_OLDER = 2
_SHORTEST_IDENTIFIER = 5
# One Chinese word gives one pair of several, and its neighbours give pairs that are no
# words.
_PAIR_WEIGHT = 0.5

_WORDS = Splitter(r"[a-z0-9']+|\w")
_NOT_WORDS = re.compile(r"[\W_]*+")
_SUPPLIED_TEXT = re.compile(r"[:\n]\s*+\S")


def refers_back(text: str) -> bool:
    """Tell whether a message names an earlier exchange, as "as we discussed" does.

    A date alone does not.
    """
    read = folded(ends(text, _END_CHARACTERS))
    return bool(pattern("references.back").search(read))


def stands_alone(text: str) -> bool:
    """Tell whether a message makes sense without the ones before it.

    In doubt it does not, which only costs tokens.
    """
    whole = folded(ends(text, _END_CHARACTERS)).strip()
    read = whole[_skip_phrases(pattern("references.greeting"), whole) :]
    if not read:
        return any(character.isalnum() for character in whole)
    if refers_back(text) or is_filler(read):
        return False
    if pattern("references.picks").search(read):
        return False
    if pattern("references.follows").match(read):
        return False

    read = pattern("references.empty_pointers").sub(" ", read)
    pointer = pattern("references.points").search(read)
    if pointer:
        return _points_inside(read, pointer)
    if _arithmetic().search(read):
        return True
    if not key_terms(read) or pattern("references.unnamed").match(read):
        return False
    if intent_of(read) != Intent.CHAT:
        return True
    least_words = _LEAST_SPACED_WORDS if read.isascii() else _LEAST_UNSPACED_WORDS
    return len(_WORDS.split(read)) >= least_words


def same_things(text: str, earlier: Sequence[str]) -> bool:
    """Tell whether a message is about the same things as those before it.

    With any but the last few, the match must be a plain one.
    """
    asked = key_terms(ends(text, _END_CHARACTERS))
    shared: set[str] = set()
    for said in earlier[-_RECENT_MESSAGES:]:
        shared |= asked & key_terms(ends(said, 2 * _END_CHARACTERS))
    if any(map(_is_identifier, shared)):
        return True

    weight = sum(1 if term.isascii() else _PAIR_WEIGHT for term in asked)
    enough = min(_ENOUGH_SHARED_TERMS, _SHARED_SHARE * weight)
    if shared and len(shared) >= enough:
        return True
    enough = max(_LEAST_SHARED_WITH_OLDER, enough)
    return any(
        len(asked & key_terms(ends(said, _END_CHARACTERS))) >= enough
        for said in earlier[:-_RECENT_MESSAGES]
    )


def is_filler(sentence: str) -> bool:
    """Tell whether a sentence only greets, thanks, acknowledges or offers more help."""
    if len(sentence) > _LONGEST_FILLER:
        return False
    read = folded(sentence)
    return _skip_phrases(pattern("references.pleasantry"), read) == len(read)


def only_urges(text: str) -> bool:
    """Tell whether a text is filler, or says no more than "Looks good, go ahead"."""
    if len(text) > _LONGEST_FILLER:
        return False
    read = folded(text)
    urge = pattern("references.urges")
    # Most texts open with neither, and are spared the search. Mixed scripts are not,
    # since the "ok" of "ok继续" is a word only once the urge is gone.
    start = _skip_punctuation(read, 0)
    if read[start:] and read[start].isascii() == read.isascii():
        openings = (urge, pattern("references.pleasantry"))
        if not any(each.match(read, start) for each in openings):
            return False
    return is_filler(urge.sub(" ", read))


def is_nudge(text: str) -> bool:
    """Tell whether a message asks for nothing of its own, as "Go on" doesn't."""
    if len(text) > _LONGEST_NUDGE:
        return False
    if only_urges(text):
        return True
    return len(key_terms(text)) <= _MOST_NUDGE_TERMS and not stands_alone(text)


def _points_inside(text: str, pointer: re.Match[str]) -> bool:
    """Tell whether a pronoun's object is in its message, as in "translate this: …"."""
    if _SUPPLIED_TEXT.search(text, pointer.end()):
        return True
    return len(terms(text[: pointer.start()])) >= _OWN_SUBJECT_TERMS


def _is_identifier(term: str) -> bool:
    return len(term) >= _SHORTEST_IDENTIFIER and has_digit(term)


@cache
def _arithmetic() -> re.Pattern[str]:
    operator = pattern_source("references.operator")
    return re.compile(rf"\d ?(?:[+*×÷^]| [-/x] |{operator}) ?\d")


def _skip_phrases(phrase: re.Pattern[str], text: str) -> int:
    """Return the place where a text goes on, after any run of these phrases."""
    # A loop can't backtrack, as a starred pattern would.
    place = _skip_punctuation(text, 0)
    while found := phrase.match(text, place):
        place = _skip_punctuation(text, found.end())
    return place


def _skip_punctuation(text: str, place: int) -> int:
    gap = _NOT_WORDS.match(text, place)
    return gap.end() if gap else place
