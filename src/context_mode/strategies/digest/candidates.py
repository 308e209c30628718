"""The sentences before a cut that a digest may quote, and their order."""

import math
from bisect import bisect_left
from itertools import chain, filterfalse

from context_mode.messages.message import Entry
from context_mode.strategies.digest import tuning
from context_mode.strategies.digest.judging import (
    VALUES,
    bytes_read,
    has_identifier,
    lines_of,
)
from context_mode.strategies.digest.lines import Line
from context_mode.strategies.digest.scope import Scope
from context_mode.strategies.protocols import RuleTracker

_MOST_MESSAGES = 4000  # whose lines are kept
_LABEL_BYTES = 12


class Candidates:
    """Reads a message when a digest first reaches it. None at the cut or after is."""

    def __init__(self, rules: RuleTracker) -> None:
        self._rules = rules
        self._lines: dict[int, list[Line]] = {}
        self._totals = [0]  # of the bytes that would be read, by messages
        self._lasting: list[int] = []  # the messages that compete however old they are
        self._users: list[int] = []
        self._readable: list[int] = []  # few of a tool loop's messages are

    def truncate(self, length: int) -> None:
        """Forget the messages from this index on."""
        scanned = len(self._totals) - 1
        if length > scanned:
            return
        del self._totals[length + 1 :]
        for indices in (self._lasting, self._users, self._readable):
            del indices[bisect_left(indices, length) :]
        # A message's lines depend on the rest of its turn, which may now go on.
        turn_start = self._users[-1] if self._users else 0
        for index in range(turn_start, scanned):
            self._lines.pop(index, None)

    def in_order(self, scope: Scope, tokens: int) -> list[Line]:
        """Return those that are read for a digest of this size, in the log's order."""
        self._scan_to(scope)
        reach = min(tuning.BYTES_READ * tokens, tuning.MOST_BYTES_READ)
        start = bisect_left(self._totals, self._totals[scope.cut] - reach)

        end = bisect_left(self._lasting, start)
        old = self._lasting[max(0, end - tokens // tuning.TOKENS_PER_OLD_MESSAGE) : end]
        opening = [index for index in scope.users[:1] if index < start]
        old_lines = filter(_lasts, self._lines_of(scope, sorted({*opening, *old})))
        first = bisect_left(self._readable, start)
        recent = self._readable[first : bisect_left(self._readable, scope.cut)]
        return [*old_lines, *self._lines_of(scope, recent)]

    def _scan_to(self, scope: Scope) -> None:
        for entry in scope.entries[len(self._totals) - 1 : scope.cut]:
            size = bytes_read(entry)
            self._totals.append(self._totals[-1] + size)
            if size:
                self._readable.append(entry.index)
            if entry.role == "user":
                self._users.append(entry.index)
            if entry.index in self._rules.doubtful or has_identifier(entry):
                self._lasting.append(entry.index)

    def _lines_of(self, scope: Scope, indices: list[int]) -> list[Line]:
        for index in scope.shown:
            if index in indices:
                indices.remove(index)
        if len(self._lines) > _MOST_MESSAGES:
            self._lines.clear()
        for index in filterfalse(self._lines.__contains__, indices):
            self._lines[index] = self._read(scope, scope.entries[index])
        return list(chain.from_iterable(map(self._lines.__getitem__, indices)))

    def _read(self, scope: Scope, entry: Entry) -> list[Line]:
        index = entry.index
        if entry.role == "assistant" and _comes_with_call(scope, index):
            return []  # what it finds may be undone by the steps that follow
        previous = scope.entries[index - 1] if index else None
        following = scope.entries[index + 1] if index + 1 < scope.cut else None
        lines = lines_of(entry, previous, following, self._rules)
        if entry.role == "user":
            _favour_requests(lines, scope.used_tools(entry))
        else:
            lines = [line for line in lines if "question" not in line.cues]
        lines = [line for line in lines if line.score >= tuning.LEAST_SCORE]
        recency = tuning.FADING * self._totals[index]
        for line in lines:
            line.rank = line.score + recency - _bulk(line)
        return lines


def _favour_requests(lines: list[Line], used_tools: bool) -> None:
    """Raise a request that tools were run for, and let any question in."""
    for line in lines:
        if used_tools and line.terms and "exclaims" not in line.cues:
            line.score = max(line.score, tuning.ACTED_ON)
        elif "question" in line.cues and line.terms and "aside" not in line.cues:
            line.score = max(line.score, tuning.LEAST_SCORE)


def _comes_with_call(scope: Scope, index: int) -> bool:
    pairing = scope.pairing
    number = pairing.steps_before(index)
    if number >= pairing.steps_before(scope.cut):
        return False
    # In some formats the words and the call are two messages, which no cut parts.
    return pairing.last_stop(pairing.steps[number].index) <= index


def _lasts(line: Line) -> bool:
    """Tell whether a sentence can be shown though what followed it was not all read."""
    if "identifier" in line.cues or "doubtful" in line.cues:
        return True  # a new identifier or rule would have been read too
    return "opening" in line.cues and VALUES.isdisjoint(line.cues)


def _bulk(line: Line) -> float:
    size = len(line.text.encode(errors="replace"))
    if line.leans_on is not None:
        size += len(line.leans_on.text.encode(errors="replace"))
    return tuning.BREVITY * math.log(size + _LABEL_BYTES)
