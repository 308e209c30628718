"""Comparing the rules and the memories that were found with labelled sentences."""

from collections import defaultdict
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from statistics import fmean
from typing import Any

from context_mode import MemoryStore
from context_mode.evaluation.labels import Label, Labelled, without_spaces

# The share of a labelled sentence that must be kept. A memory is often one clause.
_ENOUGH_OF_RULE = 1 / 2
_ENOUGH_OF_FACT = 1 / 3
_ENOUGH_LABELLED = 1 / 2  # of a pin or a memory, for it to be right
_SHORTEST_MATCH = 12  # characters; texts share fewer by chance


@dataclass(slots=True)
class Findings:
    """How well one kind of statement was found, over any number of conversations."""

    user_messages: int = 0
    # For each message that has labels, the share of them that were found.
    found: list[float] = field(default_factory=list)
    # For each pin or memory, whether it was labelled.
    right: list[bool] = field(default_factory=list)


@dataclass(slots=True)
class StatementScores:
    rules: Findings = field(default_factory=Findings)
    facts: Findings = field(default_factory=Findings)

    def add(self, labelled: Labelled, **options: Any) -> None:
        """Add the messages one by one, and judge what is kept after each."""
        recording = labelled.recording
        chat = recording.empty_conversation(store=MemoryStore(), user="user", **options)
        may_pin = [*(labelled.rules or ()), *labelled.arguable]
        may_remember = [*may_pin, *(labelled.facts or ())]
        rules = _Judge(self.rules, labelled.rules or [], may_pin, _ENOUGH_OF_RULE)
        facts = _Judge(self.facts, labelled.facts or [], may_remember, _ENOUGH_OF_FACT)
        for index, message in enumerate(recording.messages):
            chat.add_message(message, at=recording.times[index])
            if recording.codec.read(message).role != "user":
                continue
            if labelled.rules is not None:
                found = [pin.text for pin in chat.pins if pin.message is not None]
                rules.judge(index, found)
            if labelled.facts is not None:
                facts.judge(index, [memory.text for memory in chat.memories])


class _Judge:
    """Judges one kind of statement in one conversation."""

    def __init__(
        self,
        findings: Findings,
        wanted: list[Label],
        allowed: list[Label],
        enough: float,
    ) -> None:
        self._findings = findings
        self._allowed = allowed
        self._enough = enough
        self._judged: set[str] = set()
        self._wanted: dict[int, list[str]] = defaultdict(list)
        for label in wanted:
            self._wanted[label.message].append(label.text)

    def judge(self, index: int, kept: list[str]) -> None:
        """Judge the texts that are kept once this user message has been added."""
        self._findings.user_messages += 1
        if wanted := self._wanted.get(index):
            shares = [_share_in(set(kept), text) for text in wanted]
            self._findings.found.append(fmean(each >= self._enough for each in shares))
        for text in set(kept) - self._judged:
            said = {label.text for label in self._allowed if label.message <= index}
            self._findings.right.append(_share_in(said, text) >= _ENOUGH_LABELLED)
            self._judged.add(text)


def _share_in(others: set[str], text: str) -> float:
    """Return the share of a text that the others hold, each in one piece."""
    text = without_spaces(text)
    matcher = SequenceMatcher(b=text, autojunk=False)
    held = 0
    for other in map(without_spaces, others):
        matcher.set_seq1(other)
        size = matcher.find_longest_match().size
        if size >= min(_SHORTEST_MATCH, len(text), len(other)):
            held += size
    return held / len(text)
