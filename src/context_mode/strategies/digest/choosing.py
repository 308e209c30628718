"""Fills the room of a digest, part by part in order of need."""

from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import replace
from itertools import chain, filterfalse, islice
from operator import attrgetter

from context_mode.messages.message import Entry
from context_mode.strategies.digest import tuning
from context_mode.strategies.digest.calls import Calls
from context_mode.strategies.digest.candidates import Candidates
from context_mode.strategies.digest.judging import is_between_people, lines_of
from context_mode.strategies.digest.lines import Line, Note, Part
from context_mode.strategies.digest.overview import pieces_of_work, topics
from context_mode.strategies.digest.plans import latest_plan
from context_mode.strategies.digest.questions import latest_request, open_questions
from context_mode.strategies.digest.reader import Reader
from context_mode.strategies.digest.scope import Scope
from context_mode.strategies.digest.statements import Statements
from context_mode.strategies.protocols import RuleTracker
from context_mode.strategies.tool_output.shrink import shrink

# After so many notes in a row that don't fit, a better fill is not worth the counting.
_MOST_MISSES = 6
_LEAST_NOTE_TOKENS = 8
_LEAST_SHORTENED_TOKENS = 40
_GAP = "[…]"


class Selection:
    """The notes that were chosen so far, the most needed first."""

    def __init__(self, scope: Scope, count: Callable[[str], int], tokens: int) -> None:
        self.notes: list[Note] = []
        self.left = tokens
        self._scope = scope
        self._count = count
        self._places: set[tuple[int, int]] = set()
        self.quoted: set[int] = set()  # the messages that have a row
        self._parts = {Part.STATEMENTS}
        self._blocks: list[Line] = []

    def take(self, notes: Iterable[Note], most: float) -> None:
        """Add the notes that fit in `most` tokens."""
        floor = max(0, self.left - most)
        if self.left - floor < _LEAST_NOTE_TOKENS:
            return
        misses = 0
        for note in notes:
            distinct = {(line.index, line.place): line for line in note}
            new = tuple(filterfalse(self._has, distinct.values()))
            tokens = self._cost(new)
            if not note or self.left - tokens < floor:
                misses += 1
                if misses == _MOST_MISSES:
                    return
            elif new and not any(map(self._scope.hides, new)):
                self._add(new, tokens)
                misses = 0
                if self.left - floor < _LEAST_NOTE_TOKENS:
                    return

    def take_block(self, line: Line, most: float) -> None:
        """Add a text of several lines whole, or else shortened and marked."""
        line = self._less_forgotten(line)
        if not line.text:
            return
        room = int(most) - tuning.HEADING_TOKENS - tuning.LABEL_TOKENS
        if self._tokens(line) > room:
            if room < _LEAST_SHORTENED_TOKENS:
                return
            line = replace(line, text=shrink(line.text, room, self._count), tokens=0)
        self.take([(line,)], self.left)

    def _less_forgotten(self, block: Line) -> Line:
        """Leave out the rows that hold forgotten words, so that the others can stay."""
        if not self._scope.hides(block):
            return block
        rows = [
            _GAP if self._scope.hides(replace(block, text=row)) else row
            for row in block.text.splitlines()
            if row.strip()
        ]
        if set(rows) == {_GAP}:
            rows = []
        return replace(block, text="\n".join(rows), tokens=0)

    def _add(self, note: Note, tokens: int) -> None:
        self.notes.append(note)
        self.left -= tokens
        for line in note:
            self._parts.add(line.part)
            if line.is_quote:
                self._places.add((line.index, line.place))
                self.quoted.add(line.index)
            if line.part in (Part.REQUEST, Part.PLAN):
                self._blocks.append(line)

    def _has(self, line: Line) -> bool:
        if not line.is_quote:
            return False
        if (line.index, line.place) in self._places:
            return True
        return any(
            block.index == line.index and line.text in block.text
            for block in self._blocks
        )

    def _cost(self, note: Note) -> int:
        rows = {line.index for line in note} - self.quoted
        parts = {line.part for line in note} - self._parts
        tokens = sum(map(self._tokens, note))
        return (
            tokens
            + tuning.LABEL_TOKENS * len(rows)
            + tuning.HEADING_TOKENS * len(parts)
        )

    def _tokens(self, line: Line) -> int:
        if not line.tokens:
            line.tokens = self._count(line.text) + line.text.count("\n")
        return line.tokens


class Digest:
    """What a log offers for a digest.

    A digest is always chosen from the log, never from an earlier digest, so it does
    not decay.
    """

    def __init__(self, count: Callable[[str], int], rules: RuleTracker) -> None:
        self._count = count
        self._rules = rules
        self._reader = Reader()
        self._candidates = Candidates(rules)
        self._calls = Calls()

    def truncate(self, length: int) -> None:
        """Forget the messages from this index on."""
        self._reader.truncate(length)
        self._candidates.truncate(length)
        self._calls.truncate(length)

    def needed_tokens(self, scope: Scope, tokens: int, most_statements: int) -> int:
        """Return how much of this room the work likely needs."""
        selection = self._essentials(scope, tokens)
        statements = self._statements(scope, tokens, frozenset())
        selection.take(statements.needed(), most_statements)
        return tokens - selection.left

    def choose(
        self, scope: Scope, tokens: int, *, prose_tokens: int, favoured: Set[str]
    ) -> list[Note]:
        """Return notes from before the cut in about `tokens`, the most needed first.

        What is only nice to have fills the digest to `prose_tokens` at most. A sentence
        counts more with a `favoured` term.
        """
        selection = self._essentials(scope, tokens)
        statements = self._statements(scope, tokens, favoured)
        doubtful = islice(statements.doubtful(), tuning.RESERVED_DOUBTFUL)
        selection.take(doubtful, tuning.MOST_DOUBTFUL_TOKENS)
        # In a long log they never run out, and some room is better spent on the rest.
        selection.take(
            statements.needed(), (1 - tuning.LEAST_OVERVIEW) * selection.left
        )

        work = chain(self._calls.files(scope), pieces_of_work(scope, self._reader))
        selection.take(work, tuning.MOST_WORK * tokens)
        earlier = topics(scope, self._reader, selection.quoted)
        selection.take(earlier, tuning.MOST_TOPICS * tokens)
        selection.take(statements.needed(), selection.left)
        selection.take(statements.others(), prose_tokens - tokens + selection.left)
        return selection.notes

    def doubtful_tokens(self, entries: Sequence[Entry], cut: int) -> int:
        """Return what recall must leave for the latest sentences that may be rules."""
        if is_between_people(entries[-2], entries[-1]):
            return 0
        latest = (index for index in reversed(self._rules.doubtful) if index < cut)
        texts = (text for index in latest for text in self._rules.doubtful[index])
        tokens = sum(
            self._count(text) + tuning.LABEL_TOKENS
            for text in islice(texts, tuning.RESERVED_DOUBTFUL)
        )
        return min(tokens, tuning.MOST_DOUBTFUL_TOKENS)

    def last_word(self, scope: Scope, tokens: int) -> list[Note]:
        """Return one line on where things stood: the user's last words of substance."""
        selection = Selection(scope, self._count, tokens)
        for request in islice(scope.requests_before(scope.cut), tuning.QUESTION_TURNS):
            lines = lines_of(request, None, None, self._rules)
            lines.sort(key=attrgetter("score"), reverse=True)
            selection.take([(line,) for line in lines if line.terms], tokens)
            if selection.notes:
                break
        return selection.notes[:1]

    def _statements(self, scope: Scope, tokens: int, favoured: Set[str]) -> Statements:
        lines = self._candidates.in_order(scope, tokens)
        return Statements(scope, self._reader, lines, favoured)

    def _essentials(self, scope: Scope, tokens: int) -> Selection:
        """Choose the request, the to-do list, the plan, skills and open questions."""
        selection = Selection(scope, self._count, tokens)
        if request := latest_request(scope, self._reader):
            selection.take_block(request, tuning.MOST_REQUEST * tokens)
        selection.take(self._calls.skills(scope), tuning.MOST_WORK * tokens)
        for line in self._calls.todo_list(scope):
            selection.take_block(line, tuning.MOST_PLAN * selection.left)
        self._add_plan(selection, scope, tokens)
        selection.take(self._calls.answers(scope), tuning.MOST_ANSWERS * tokens)
        questions = islice(open_questions(scope, self._reader), tuning.MOST_QUESTIONS)
        selection.take(questions, tuning.MOST_OPEN * tokens)
        return selection

    def _add_plan(self, selection: Selection, scope: Scope, tokens: int) -> None:
        plan, is_taken_up = latest_plan(scope, self._reader) or (None, False)
        called = self._calls.plan(scope)
        if called and not (plan and is_taken_up and plan.index > called.index):
            plan = called
            is_taken_up = True
        if plan is None or plan.index >= scope.cut or plan.index in scope.shown:
            return
        if is_taken_up:
            selection.take_block(plan, tuning.MOST_PLAN * selection.left)
        else:
            selection.take([(plan,)], tuning.MOST_PROPOSAL * tokens)
