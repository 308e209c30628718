"""Which sentences are kept as a rule, with the neighbours that they need."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from context_mode.strategies.digest.cues import leans_back
from context_mode.strategies.statements import Statement, judge_alone, tuning
from context_mode.text.folding import folded
from context_mode.text.languages import word_set
from context_mode.text.terms import CUE, terms_and_cues
from context_mode.text.topics import key_terms

_LONGEST_CONTEXT = 160
# A long list becomes several rules, so that a quota can keep some of it.
_LONGEST_RULE = 400
_SAFETY_CONFIDENCE = 1.0
# A rule that has a word such as "that", and no more terms than this, points back.
_FEW_TERMS = 1

_WORD = re.compile(r"[^\s.,!?;:。、\"']+")
# Between the sentences of one rule there may be the number of a list's item.
_GAP = re.compile(r"\s*(?:\d{1,3}[.)]\s*)?")


@dataclass(frozen=True, eq=False)
class Part:
    """A sentence of a rule."""

    text: str
    start: int  # in its message
    probability: float
    safety: float = 0.0  # the probability that it keeps the user safe
    # For a sentence that is kept only as context: the start of the one that needs it.
    serves: int | None = None

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def is_rule(self) -> bool:
        return self.serves is None

    @property
    def may_concern_safety(self) -> bool:
        return self.safety >= tuning.MAYBE_SAFETY

    @property
    def confidence(self) -> float:
        if self.safety >= tuning.SAFETY:
            return _SAFETY_CONFIDENCE
        return self.probability

    @cached_property
    def statement(self) -> Statement:
        return judge_alone(self.text)

    @cached_property
    def wording(self) -> str:
        """The same for two sentences that differ in case, punctuation or "please"."""
        polite = word_set("rules.politeness")
        words = _WORD.findall(folded(self.text))
        return "=" + " ".join(word for word in words if word not in polite)


def parts_of(
    statements: Sequence[Statement], pinned: dict[int, float], updates: set[int]
) -> list[Part]:
    """Return the sentences to keep, in order.

    `pinned` has the probability of each that is a rule, by its number. `updates` has
    the starts of those that give a rule another value.
    """
    parts = {}
    for number, probability in pinned.items():
        statement = statements[number]
        safety = statement.odds.safety
        parts[number] = Part(statement.text, statement.start, probability, safety)
    for number in pinned:
        if number == 0 or number - 1 in parts:
            continue
        before = statements[number - 1]
        rule = statements[number]
        if len(before.text) > _LONGEST_CONTEXT:
            continue
        hides_subject = rule.start in updates and leans_back(folded(rule.text))
        if hides_subject or _points_back(rule.text):
            parts[number - 1] = Part(before.text, before.start, 0, serves=rule.start)
    return [parts[number] for number in sorted(parts)]


def group_neighbours(parts: list[Part], own: str, original: str) -> list[list[Part]]:
    """Group parts, so that each group holds a rule and is unbroken in the original."""
    groups: list[list[Part]] = []
    for part in parts:
        if groups and _continues(groups[-1], part, own, original):
            groups[-1].append(part)
        else:
            groups.append([part])
    return [group for group in groups if any(part.is_rule for part in group)]


def _points_back(sentence: str) -> bool:
    """Tell whether a rule means nothing alone, as "Never do that again" does."""
    has_pointer = CUE + "pointer" in terms_and_cues(sentence)
    return has_pointer and len(key_terms(sentence)) <= _FEW_TERMS


def _continues(group: list[Part], part: Part, own: str, original: str) -> bool:
    if part.end - group[0].start > _LONGEST_RULE:
        return False
    if not _GAP.fullmatch(own, group[-1].end, part.start):
        return False
    # A harness's text may have stood between them.
    return own is original or own[group[0].start : part.end] in original
