"""Finds sentences that report a new value for a rule: "The deadline moved to May 3".

They give no order, so the sentence model passes over them. Without them, the old value
would stand in every prompt as if it were current.
"""

from collections.abc import Iterator
from itertools import filterfalse, pairwise
from typing import NamedTuple

from context_mode.strategies.digest.cues import is_question, leans_back, tells_of_change
from context_mode.strategies.statements.segmenting import Sentence, own_sentences
from context_mode.text.folding import folded
from context_mode.text.identification import language_of
from context_mode.text.languages import DEFAULT_LANGUAGE
from context_mode.text.numerals import NUMBER, has_digit
from context_mode.text.topics import key_terms

# A longer message or sentence is mostly pasted, or tells a story.
_LONGEST_MESSAGE = 1_500
_LONGEST_SENTENCE = 160
# Of a report's words, the share that is in the rule. With less, any news that has a
# number is pinned, and is then a rule that matches still more.
_LEAST_SHARED = 0.5
_MOST_BARE_WORDS = 1  # "Make that 200" need not name the rule that it follows
_NO_SENTENCE = Sentence(0, 0, "")


class Report(NamedTuple):
    start: int  # in its message
    text: str
    # The sentence before, if this one is as bare as "They cut it to 1,800".
    antecedent: str


def reports_of_change(text: str) -> Iterator[Report]:
    """Yield the user's own sentences that have a number and a word such as "moved"."""
    if len(text) > _LONGEST_MESSAGE or not NUMBER.search(text):
        return
    language = language_of(text) or DEFAULT_LANGUAGE
    if not tells_of_change(text, language):
        return
    for before, sentence in pairwise([_NO_SENTENCE, *own_sentences(text)]):
        said = sentence.unquoted
        if len(said) > _LONGEST_SENTENCE or not NUMBER.search(said):
            continue
        if tells_of_change(said, language) and not is_question(said):
            yield Report(sentence.start, said, _antecedent(said, before.unquoted))


def gives_new_value(report: Report, rule: str, *, follows_it: bool) -> bool:
    """Tell whether a report is on a rule's subject, and has a number that it lacks."""
    old = set(NUMBER.findall(rule))
    if not old or old.issuperset(NUMBER.findall(report.text)):
        return False
    words = _words(report.text)
    if follows_it and len(words) <= _MOST_BARE_WORDS:
        return True
    subject = _words(rule)
    if subject & _words(report.antecedent):
        return True
    shared = words & subject
    return bool(shared) and len(shared) >= _LEAST_SHARED * len(words)


def _antecedent(report: str, before: str) -> str:
    if len(before) > _LONGEST_SENTENCE or not leans_back(folded(report)):
        return ""
    if len(_words(report)) > _MOST_BARE_WORDS:
        return ""
    return before


def _words(text: str) -> set[str]:
    """Return the key terms, less numbers and their endings, such as "th"."""
    words = filterfalse(has_digit, key_terms(text))
    return {word for word in words if len(word) > 2 or not word.isascii()}
