"""A conversation's rules, and what each message did to them, to undo or store it."""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import starmap
from operator import attrgetter

from context_mode.messages.message import Entry
from context_mode.strategies.rules.passages import Part
from context_mode.strategies.snapshot import Snapshot

# Of the rules with a word, only so many are looked at, so that a message's cost is
# bounded.
_NEWEST = 16

_index = attrgetter("index")
_order = attrgetter("index", "number")


@dataclass(slots=True, eq=False)
class Rule:
    text: str  # a verbatim, contiguous piece of the message
    index: int  # the message's place in the log
    confidence: float
    number: int  # how many were held before it
    tokens: int = 0  # as a line of a list; planning counts them
    retired_at: int | None = None  # the message that cancelled, replaced or repeated it
    repeated_at: int = -1  # the latest message that said it again and left it standing


@dataclass(slots=True, eq=False)
class Held:
    """A rule, with the sentences that it is made of: each can be changed alone."""

    rule: Rule
    parts: list[Part]
    entry: Entry  # the parts' places refer to its own text
    handles: tuple[str, ...]  # what it is looked up by


@dataclass(slots=True)
class _Effects:
    """What one message did."""

    index: int
    added: list[Held] = field(default_factory=list)
    retired: list[Held] = field(default_factory=list)
    # Each comes with its earlier `repeated_at`.
    repeated: list[tuple[Held, int]] = field(default_factory=list)


class RuleIndex:
    """Changes are put down to the message that `_begin` was last given."""

    def __init__(self) -> None:
        self.rules: list[Rule] = []  # in log order, retired ones too
        self.standing: list[Rule] = []  # likewise, without them
        # By message: sentences that are not pinned, for the digest to favour.
        self.doubtful: dict[int, list[str]] = {}
        self._held: list[Held] = []
        self._by_handle: defaultdict[str, list[Held]] = defaultdict(list)
        self._journal: list[_Effects] = []

    def changed_by(self, index: int) -> tuple[list[Rule], list[Rule]]:
        """Return the rules that a message added, and those that it retired."""
        place = bisect_left(self._journal, index, key=_index)
        if place == len(self._journal) or self._journal[place].index != index:
            return [], []
        effects = self._journal[place]
        added = [held.rule for held in effects.added]
        retired = [held.rule for held in effects.retired]
        return added, retired

    def said_in(self, index: int) -> list[str]:
        """The rules of one message, retired or not, and its doubtful sentences."""
        start = bisect_left(self.rules, index, key=_index)
        end = bisect_right(self.rules, index, key=_index)
        return [
            *map(attrgetter("text"), self.rules[start:end]),
            *self.doubtful.get(index, ()),
        ]

    def truncate(self, length: int) -> None:
        """As if no message from `length` on had been added."""
        while self._journal and self._journal[-1].index >= length:
            effects = self._journal.pop()
            self.doubtful.pop(effects.index, None)
            for held, before in reversed(effects.repeated):
                held.rule.repeated_at = before
            for held in effects.retired:
                held.rule.retired_at = None
                insort(self.standing, held.rule, key=_order)
            for held in reversed(effects.added):
                self._held.pop()
                _remove(self.rules, held.rule)
                _remove(self.standing, held.rule)
                for handle in held.handles:
                    self._by_handle[handle].pop()

    def snapshot(self, start: int, end: int) -> Snapshot:
        """What these messages did."""
        first = bisect_left(self._journal, start, key=_index)
        last = bisect_left(self._journal, end, key=_index)
        return {
            "rules": [
                (
                    effects.index,
                    list(map(_written, effects.added)),
                    [held.rule.number for held in effects.retired],
                    [held.rule.number for held, _ in effects.repeated],
                    self.doubtful.get(effects.index),
                )
                for effects in self._journal[first:last]
            ]
        }

    def restore(self, snapshot: Snapshot, entries: Sequence[Entry]) -> None:
        for index, added, retired, repeated, doubtful in snapshot["rules"]:
            self._begin(index)
            for fields, part_fields, handles in added:
                rule = Rule(*fields)
                parts = list(starmap(Part, part_fields))
                self._put(rule, parts, entries[rule.index], handles)
            for number in retired:
                self._note_retired(self._held[number])
            for number in repeated:
                self._note_repeated(self._held[number])
            if doubtful:
                self.doubtful[index] = doubtful

    def _begin(self, index: int) -> None:
        self._journal.append(_Effects(index))

    def _put(
        self, rule: Rule, parts: list[Part], entry: Entry, handles: Sequence[str]
    ) -> None:
        held = Held(rule, parts, entry, tuple(handles))
        for rules in (self.rules, self.standing):
            # What is left of an older rule keeps its place.
            insort(rules, rule, key=_index)
        self._held.append(held)
        self._journal[-1].added.append(held)
        for handle in handles:
            self._by_handle[handle].append(held)

    def _note_retired(self, held: Held) -> None:
        held.rule.retired_at = self._journal[-1].index
        self._journal[-1].retired.append(held)
        _remove(self.standing, held.rule)

    def _note_repeated(self, held: Held) -> None:
        self._journal[-1].repeated.append((held, held.rule.repeated_at))
        held.rule.repeated_at = self._journal[-1].index

    def _in_force(self, handles: list[str]) -> list[Held]:
        found = (
            held
            for handle in handles
            for held in self._by_handle.get(handle, [])[-_NEWEST:]
        )
        return [held for held in dict.fromkeys(found) if held.rule.retired_at is None]


def _remove(rules: list[Rule], rule: Rule) -> None:
    del rules[bisect_left(rules, _order(rule), key=_order)]


def _written(held: Held) -> tuple[object, ...]:
    rule = held.rule
    parts = [
        (part.text, part.start, part.probability, part.safety, part.serves)
        for part in held.parts
    ]
    return (
        (rule.text, rule.index, rule.confidence, rule.number, rule.tokens),
        parts,
        held.handles,
    )
