"""Makes notes of the ranked sentences: each with what must be shown beside it."""

from bisect import bisect_right
from collections.abc import Iterator, Set
from itertools import filterfalse, islice
from operator import attrgetter

from context_mode.strategies.digest import tuning
from context_mode.strategies.digest.judging import VALUES
from context_mode.strategies.digest.lines import Line, Note
from context_mode.strategies.digest.outcomes import outcome_of
from context_mode.strategies.digest.reader import Reader
from context_mode.strategies.digest.scope import Scope
from context_mode.text.numerals import has_digit

# With one of these, a command holds from now on, and so has no outcome.
_STANDING = frozenset({"wish", "change", "decision", "next"})
# Of sentences with these cues, the latest says where the work stands.
_PASSING = (frozenset({"next", "promise"}), frozenset({"task"}), frozenset({"open"}))
_RARE_CUES = frozenset({"change"}).union(*_PASSING)  # one pass finds them all
_LEAST_SHARED_TERMS = 2

_index = attrgetter("index")


class Statements:
    """The candidates of one digest. `lines` are in the order of the log."""

    def __init__(
        self, scope: Scope, reader: Reader, lines: list[Line], favoured: Set[str]
    ) -> None:
        self._scope = scope
        self._reader = reader
        rare = [line for line in lines if not _RARE_CUES.isdisjoint(line.cues)]
        self._changes = [line for line in rare if "change" in line.cues]
        # Of the same words, the latest count. An answer's depend on its question.
        distinct = {(line.text, line.leans_on): line for line in lines}

        ranks = {line: line.rank for line in distinct.values()}
        self._current = {line for kind in _PASSING for line in _latest(rare, kind)}
        for line in self._current & ranks.keys():
            ranks[line] += tuning.CURRENT
        for line in ranks if favoured else ():
            if not favoured.isdisjoint(line.terms):
                ranks[line] += tuning.FAVOURED
        self._ranked = sorted(ranks, key=ranks.__getitem__, reverse=True)

    def doubtful(self) -> Iterator[Note]:
        """Yield the sentences that may be rules but were not pinned, the best first."""
        return self._notes(line for line in self._ranked if "doubtful" in line.cues)

    def needed(self) -> Iterator[Note]:
        """Yield the notes that the work likely needs, the best first."""
        return self._notes(filter(self._is_needed, self._ranked))

    def others(self) -> Iterator[Note]:
        return self._notes(filterfalse(self._is_needed, self._ranked))

    def _is_needed(self, line: Line) -> bool:
        return line.score >= tuning.NEEDED or line in self._current

    def _notes(self, lines: Iterator[Line]) -> Iterator[Note]:
        outdated = []
        for line in lines:
            changes = self._changes_to(line)
            note = self._note([line, *changes])
            if changes and _restates(changes[0], line):
                outdated.append(note)  # it is not dropped, since the guess may be wrong
            elif note:
                yield note
        yield from filter(None, outdated)

    def _changes_to(self, line: Line) -> list[Line]:
        """Return the later sentences that may change this one, and then each other.

        An older value alone would pass for the current one.
        """
        words = _words(line)
        least = min(_LEAST_SHARED_TERMS, len(words))
        if not least:
            return []
        start = bisect_right(self._changes, line.index, key=_index)
        changes = [
            later
            for later in self._changes[start:]
            if len(words & later.terms) >= least
        ]
        return changes[-tuning.MOST_CHANGES :]

    def _note(self, lines: list[Line]) -> Note:
        """Add what the sentences lean on, and their outcomes, or return nothing."""
        if lines[0].leans_on is not None:
            lines.append(lines[0].leans_on)
        for line in filter(self._awaits_outcome, list(lines)):
            request = self._scope.entries[line.index]
            outcome = outcome_of(self._scope, self._reader, request)
            if not outcome and "question" in line.cues:
                return ()
            lines += [each for each in outcome if each.index < self._scope.cut]
        return tuple(lines)

    def _awaits_outcome(self, line: Line) -> bool:
        """Tell whether a sentence, shown alone, would look like work still to do."""
        if "user" not in line.cues:
            return False
        if "question" in line.cues:
            return True
        if self._scope.used_tools(self._scope.entries[line.index]):
            return True
        return "command" in line.cues and _STANDING.isdisjoint(line.cues)


def _latest(lines: list[Line], cues: Set[str]) -> Iterator[Line]:
    having = (line for line in reversed(lines) if not cues.isdisjoint(line.cues))
    return islice(having, tuning.CURRENT_LINES)


def _words(line: Line) -> set[str]:
    return set(filterfalse(has_digit, line.terms))


def _restates(later: Line, line: Line) -> bool:
    """Tell whether a later sentence says most of the same, with another value."""
    if VALUES.isdisjoint(line.cues) or VALUES.isdisjoint(later.cues):
        return False
    words = _words(line)
    return len(words.intersection(later.terms)) >= tuning.SAME_TERMS * len(words)
