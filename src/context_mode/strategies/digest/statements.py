"""Ranks the sentences before a cut: facts, decisions, and requests with outcomes."""

import math
from collections import Counter
from collections.abc import Iterator, Set
from operator import itemgetter

from context_mode.strategies.digest import tuning
from context_mode.strategies.digest.judging import VALUES, characters_read
from context_mode.strategies.digest.lines import Line, Note
from context_mode.strategies.digest.reader import Reader
from context_mode.strategies.digest.scope import Scope
from context_mode.strategies.digest.turns import outcome_of, requests_before, used_tools

# With one of these, a command holds from now on, and so has no outcome.
_STANDING = frozenset({"wish", "change", "decision", "next"})
_LEAST_SHARED_TERMS = 2
_MOST_RIVALS = 4  # the nearest sentences with a word are compared
_LABEL_BYTES = 12


class Statements:
    """The sentences that are read for a digest of so many tokens, the best first."""

    def __init__(
        self, scope: Scope, reader: Reader, tokens: int, favoured: Set[str]
    ) -> None:
        self._scope = scope
        self._reader = reader
        self._favoured = favoured
        self._later: dict[str, list[Line]] = {}  # those with a value, by their terms
        self._successors: dict[Line, Line] = {}
        self._said: set[str] = set()

        ranked = [
            (self._worth(line) - tuning.FADING * age - _bulk(line), line)
            for line, age in self._candidates(tokens)
        ]
        ranked.sort(key=itemgetter(0), reverse=True)
        self._ranked = [line for _, line in ranked]

    def notes(self, needed: bool) -> Iterator[Note]:
        """Yield those that the work likely needs, or else all."""
        for line in self._ranked:
            if needed and self._score(line) < tuning.NEEDED:
                continue
            if note := self._note(line):
                yield note

    def _candidates(self, tokens: int) -> Iterator[tuple[Line, float]]:
        """Yield sentences from the latest back, each with an age from 0 to 1."""
        entries = self._scope.entries
        most = tuning.CHARACTERS_READ * tokens
        read = 0
        start = self._scope.cut
        while start and read < most:
            start -= 1
            if characters := characters_read(entries[start]):
                for line in self._lines(start):
                    yield line, read / most
                read += characters

        old = self._reader.lasting(
            entries, start, tokens // tuning.TOKENS_PER_OLD_MESSAGE
        )
        opening = next((entry.index for entry in entries if entry.turn), start)
        if opening < start and opening not in old:
            old.insert(0, opening)
        for index in reversed(old):
            for line in self._lines(index):
                if _lasts(line):
                    yield line, 1.0

    def _lines(self, index: int) -> Iterator[Line]:
        """Yield a message's sentences that say something new, the last first."""
        if index in self._scope.shown:
            return
        for line in reversed(self._reader.lines(self._scope, index)):
            if line.text in self._said and line.leans_on is None:
                continue
            if self._score(line) >= tuning.LEAST_SCORE:
                self._said.add(line.text)
                yield line

    def _score(self, line: Line) -> float:
        if "user" not in line.cues:
            is_idle = "question" in line.cues or self._is_running_commentary(line)
            return -math.inf if is_idle else line.score
        if used_tools(self._scope, self._scope.entries[line.index]) and line.terms:
            return max(line.score, tuning.ACTED_ON)
        if "question" in line.cues and line.terms and "aside" not in line.cues:
            return max(line.score, tuning.LEAST_SCORE)
        return line.score

    def _is_running_commentary(self, line: Line) -> bool:
        """Tell whether a sentence came with a call, and reports no finding."""
        if "result" in line.cues and "next" not in line.cues:
            return False
        pairing = self._scope.pairing
        number = pairing.steps_before(line.index)
        if number >= pairing.steps_before(self._scope.cut):
            return False
        # In some formats the words and the call are two messages, which no cut parts.
        return pairing.last_stop(pairing.steps[number].index) <= line.index

    def _worth(self, line: Line) -> float:
        """Return a sentence's rank. Every later one has been through here before."""
        worth = self._score(line)
        if not self._favoured.isdisjoint(line.terms):
            worth += tuning.FAVOURED
        if worth < tuning.NEEDED and "change" not in line.cues:
            return worth
        words = {term for term in line.terms if term.isalpha()}
        if successor := self._successor(line, words):
            self._successors[line] = successor
            if len(words & successor.terms) >= tuning.SAME_TERMS * len(words):
                worth -= tuning.RESTATED
        if "change" in line.cues or not VALUES.isdisjoint(line.cues):
            for word in words:
                self._later.setdefault(word, []).append(line)
        return worth

    def _successor(self, line: Line, words: set[str]) -> Line | None:
        """Return the later sentence that most likely gives this one a new value."""
        shared: Counter[Line] = Counter()
        for word in sorted(words):
            shared.update(self._later.get(word, ())[-_MOST_RIVALS:])
        for later, count in shared.most_common():
            if count < min(_LEAST_SHARED_TERMS, len(words)):
                break
            # Two orders are both true, though their sentences differ only in a number.
            is_another = "identifier" in line.cues and "change" not in later.cues
            if later.index > line.index and not is_another:
                return later
        return None

    def _note(self, line: Line) -> Note:
        """Return a sentence with all that must be shown with it, if that can be."""
        lines = [line]
        if line.leans_on is not None:
            lines.append(line.leans_on)
        # An older value alone would pass for the current one.
        successor = self._successors.get(line)
        while successor is not None and "change" in successor.cues:
            lines.append(successor)
            successor = self._successors.get(successor)

        for each in list(lines):
            if self._awaits_outcome(each):
                request = self._scope.entries[each.index]
                outcome = outcome_of(self._scope, self._reader, request)
                if outcome is None and "question" in each.cues:
                    return ()
                if outcome is not None:
                    lines.append(outcome)
        return tuple(each for each in lines if each.index < self._scope.cut)

    def _awaits_outcome(self, line: Line) -> bool:
        """Tell whether a sentence, shown alone, would look like work still to do."""
        if "user" not in line.cues:
            return False
        if "question" in line.cues:
            return True
        if used_tools(self._scope, self._scope.entries[line.index]):
            return True
        return "command" in line.cues and _STANDING.isdisjoint(line.cues)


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


def last_word(scope: Scope, reader: Reader) -> Iterator[Note]:
    """Yield the user's last statements, the best of each message first."""
    for number, request in enumerate(requests_before(scope, scope.cut)):
        if number == tuning.QUESTION_TURNS:
            return
        lines = [line for line in reader.lines(scope, request.index) if line.terms]
        for line in sorted(lines, key=lambda line: line.score, reverse=True):
            yield (line,)
