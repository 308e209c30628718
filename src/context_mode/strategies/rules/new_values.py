"""Finds sentences that report a new value for a rule: "The deadline moved to May 3".

They give no order, so the sentence model passes over them. Without them, the old value
would stand in every prompt as if it were current.
"""

from collections.abc import Iterator

from context_mode.strategies.digest.cues import cues_of
from context_mode.strategies.statements.segmenting import Sentence, own_sentences
from context_mode.text.identification import language_of
from context_mode.text.languages import DEFAULT_LANGUAGE
from context_mode.text.numerals import NUMBER
from context_mode.text.topics import key_terms

# A longer message or sentence is mostly pasted, or tells a story.
_LONGEST_MESSAGE = 1_500
_LONGEST_SENTENCE = 160


def reports_of_change(text: str) -> Iterator[Sentence]:
    """Yield the user's own sentences that have a number and a word such as "moved"."""
    if len(text) > _LONGEST_MESSAGE or not NUMBER.search(text):
        return
    for sentence in own_sentences(text):
        said = sentence.unquoted
        if len(said) > _LONGEST_SENTENCE or not NUMBER.search(said):
            continue
        cues = cues_of(said, language_of(text) or DEFAULT_LANGUAGE)
        if "change" in cues and "question" not in cues:
            yield sentence


def has_new_number(report: str, rule: str) -> bool:
    old = set(NUMBER.findall(rule))
    return bool(old) and not old.issuperset(NUMBER.findall(report))


def share_a_word(report: str, rule: str) -> bool:
    return any(map(str.isalpha, key_terms(report) & key_terms(rule)))
