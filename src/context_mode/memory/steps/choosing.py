"""Which steps are listed, and which of their lines are quoted: those that give the most for their length."""

from collections.abc import Iterator, Mapping, Sequence
from heapq import heapify, heappop, heappush
from typing import NamedTuple

from context_mode.core.messages import Entry
from context_mode.memory.steps.needs import HORIZON
from context_mode.memory.steps.reading import Record, Step
from context_mode.memory.steps.sources import Source, Span

_OPENING = 48  # characters of a call's arguments that say what it was
_LINE_COST = 6  # the length of what sets a quote or a step apart
_SOURCES = 3  # the latest messages with a name that are considered for quoting it
_LATEST_STEPS = 0.2  # of the room: for the latest steps, whether or not they turned anything up


class Pick(NamedTuple):
    """A stretch of a step's arguments, of its result, or of what the agent said as it made the call."""

    step: Step
    source: Source
    span: Span


class Chooser:
    def __init__(
        self,
        record: Record,
        entries: Sequence[Entry],
        cut: int,
        moment: int,
        shrunk: Mapping[int, str],
        wanted: dict[str, float],
    ) -> None:
        self._record, self._entries, self._cut, self._moment = record, entries, cut, moment
        self._shrunk, self._wanted = shrunk, wanted
        self._listed: set[int] = set()
        self._spans: dict[Source, list[Span]] = {}
        self._length = 0
        self._picks: list[tuple[int, Pick]] = []

    def picks(self, room: int, most: int) -> list[tuple[int, Pick]]:
        """In order of worth up to `most` characters, each with the length of the list once it is added."""
        finished = self._record.steps[max(self._record.before(self._cut) - HORIZON, 0) : self._record.before(self._cut)]
        while finished and (not self._picks or self._length + self._heading(finished[-1]) <= _LATEST_STEPS * room):
            self._list(finished.pop())
        self._quote([*self._candidates()], most)
        while finished and self._length < most:
            self._list(finished.pop())
        return self._picks

    def _candidates(self) -> Iterator[tuple[Pick, tuple[str, ...]]]:
        record, cut = self._record, self._cut
        offered = dict.fromkeys(self._wanted, 0)
        last = record.before(self._moment + 1)
        for step in reversed(record.steps[max(record.before(cut - HORIZON), last - 2 * HORIZON) : last]):
            for source in self._sources(step):
                spans = set()
                for name in sorted(offered.keys() & source.places.keys()):
                    span, names = source.quote(name)
                    offered[name] += 1
                    if offered[name] == _SOURCES:
                        del offered[name]
                    if span not in spans:
                        spans.add(span)
                        yield Pick(step, source, span), names

    def _sources(self, step: Step) -> Iterator[Source]:
        """The parts of a step that the prompt no longer shows whole."""
        result = step.result_by(self._moment)
        if result is not None and (result < self._cut or result in self._shrunk):
            yield self._record.reading(self._entries[result]).text
        if step.index < self._cut or step.index in self._shrunk:
            reading = self._record.reading(self._entries[step.index])
            yield reading.arguments[step.position]
            if step.position == 0 and step.index < self._cut:
                yield reading.text

    def _quote(self, candidates: list[tuple[Pick, tuple[str, ...]]], most: int) -> None:
        """Greedily. A line is worth less once another has given its names, so it is judged again at its turn."""
        queue = [(-self._worth(*candidate), i) for i, candidate in enumerate(candidates)]
        heapify(queue)
        while queue and self._length < most:
            _, i = heappop(queue)
            pick, names = candidates[i]
            worth = self._worth(pick, names)
            if worth and queue and worth < -0.9 * queue[0][0]:
                heappush(queue, (-worth, i))
            elif worth:
                self._list(pick.step)
                if self._worth(pick, names):
                    self._add(pick, names, self._cost(pick))

    def _worth(self, pick: Pick, names: tuple[str, ...]) -> float:
        gain = sum([self._wanted.get(name, 0.0) for name in names])
        if not gain:
            return 0.0
        # A heading is shared with the step's other quotes, and tells something itself.
        return gain / (self._cost(pick) + (0 if pick.step.number in self._listed else self._heading(pick.step) / 2))

    def _cost(self, pick: Pick) -> int:
        start, end = pick.span
        shared = [min(end, last) - max(start, first) for first, last in self._spans.get(pick.source, ())]
        overlap = sum(length for length in shared if length > 0)
        return max(end - start - overlap, 1) + (0 if overlap else _LINE_COST)

    def _heading(self, step: Step) -> int:
        index = step.result_by(self._moment)
        result = "" if index is None else self._record.reading(self._entries[index]).outcome
        return len(step.call.name) + min(len(step.call.arguments), _OPENING + _LINE_COST) + len(result) + _LINE_COST

    def _list(self, step: Step) -> None:
        if step.number not in self._listed:
            self._listed.add(step.number)
            arguments = self._record.reading(self._entries[step.index]).arguments[step.position]
            span = arguments.opening(_OPENING)
            self._add(Pick(step, arguments, span), arguments.names_in(span), self._heading(step))

    def _add(self, pick: Pick, names: Sequence[str], length: int) -> None:
        self._length += length
        self._picks.append((self._length, pick))
        self._spans.setdefault(pick.source, []).append(pick.span)
        for name in names:
            self._wanted.pop(name, None)
