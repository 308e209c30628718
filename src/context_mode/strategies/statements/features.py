"""What the model sees of a sentence: its words, their parts, and their neighbours."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise, repeat

from context_mode.text.folding import folded
from context_mode.text.splitting import DEVANAGARI, UNSPACED, Splitter

START = "^^"
END = "$$"
GAP = "_"  # in a phrase, any one token
PART = "~"  # it opens the feature for some letters of a word
PART_LENGTHS = (3, 4, 5)

_LETTER = rf"(?:[^\W\d{UNSPACED}]|[{DEVANAGARI}])"
# Most words are like this, and are found in half the time that any letters take.
_PLAIN_WORD = r"[a-z]{1,30}+(?=[ ,.?!])"
_SPLITTER = Splitter(
    rf"{_PLAIN_WORD}|{_LETTER}{{1,30}}+|\d++|[^\w\s]", unspaced=UNSPACED
)
_DIGITS = re.compile(r"\d\d*")  # the engine skips to a first digit, but not with \d+
_CLAUSE_ENDS = frozenset(",;:、،")
_STEM_LENGTH = 5  # in a phrase, so that it matches whatever the endings


def tokens_of(sentence: str) -> list[str]:
    # Many people leave out apostrophes.
    plain = folded(sentence).replace("'", "")
    return _SPLITTER.split(_DIGITS.sub("0", plain))


def word_features(token: str) -> list[str]:
    """Return a token, and its runs of a few letters."""
    letters = marked(token)
    parts = [
        PART + letters[start : start + length]
        for length in PART_LENGTHS
        for start in range(len(letters) - length + 1)
    ]
    return [token, *parts]


def marked(token: str) -> str:
    """Return a token with its ends marked, or nothing if it is too short for parts."""
    if len(token) < PART_LENGTHS[0]:
        return ""
    return f"<{token}>"


def stems_of(tokens: list[str]) -> list[str]:
    return [token[:_STEM_LENGTH] for token in tokens]


def phrases_in(tokens: list[str]) -> Iterator[tuple[str, ...]]:
    """Return each two and three neighbouring stems, and each two with one between."""
    stems = [START, *stems_of(tokens), END]
    triples = zip(stems, stems[1:], stems[2:], strict=False)
    gapped = zip(stems, repeat(GAP), stems[2:], strict=False)
    return chain(pairwise(stems), triples, gapped)


def phrase_features(tokens: list[str]) -> list[str]:
    return list(map(" ".join, phrases_in(tokens)))


def clauses_in(tokens: list[str]) -> list[list[str]]:
    """Split a sentence's tokens after each comma and colon.

    The model scores each clause too, so that "I'm allergic to nuts" is not drowned by
    the question that follows it.
    """
    clauses = []
    start = 0
    for end, token in enumerate(tokens, 1):
        if token in _CLAUSE_ENDS and start + 1 < end < len(tokens):
            clauses.append(tokens[start:end])
            start = end
    return [*clauses, tokens[start:]]


def features_of(clause: list[str]) -> set[str]:
    found = set(phrase_features(clause))
    for token in clause:
        found.update(word_features(token))
    return found
