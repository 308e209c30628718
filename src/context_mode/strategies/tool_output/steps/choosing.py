"""Which steps are listed and which lines quoted: those worth most for their length."""

from collections.abc import Iterable, Iterator
from heapq import heapify, heappop, heappush
from typing import NamedTuple

from context_mode.messages.pairing import Step
from context_mode.strategies.tool_output.shrink.fitting import Span
from context_mode.strategies.tool_output.steps import tuning
from context_mode.strategies.tool_output.steps.needs import freshness
from context_mode.strategies.tool_output.steps.sources import Source
from context_mode.strategies.tool_output.steps.view import View


class Pick(NamedTuple):
    """A stretch of a step's arguments, of its result, or of what was said with it."""

    step: Step
    source: Source
    span: Span
    length: int  # of the list, in characters, once this is added


class _Candidate(NamedTuple):
    step: Step
    source: Source
    span: Span
    names: tuple[str, ...]  # those that it gives


class Chooser:
    def __init__(self, view: View, wanted: dict[str, float]) -> None:
        self._view = view
        self._wanted = wanted  # the worth of each name that is not yet given
        self._line_costs: dict[int, int] = {}  # by step; 0 once it is listed
        self._spans: dict[Source, list[Span]] = {}
        self._length = 0
        self._picks: list[Pick] = []

    def picks(self, room: int, most: int) -> list[Pick]:
        """Return picks in order of worth, for a list of `room` to `most` characters."""
        pairing = self._view.pairing
        end = pairing.steps_before(self._view.cut)
        finished = pairing.steps[max(end - tuning.HORIZON, 0) : end]
        while finished:
            length = self._length + self._line_cost(finished[-1])
            if self._picks and length > tuning.LATEST_STEPS * room:
                break
            self._list(finished.pop())

        candidates = list(self._quote_candidates())
        candidates += map(self._line_candidate, finished[-tuning.WEIGHED_STEPS :])
        self._take_best(candidates, most)

        while finished and self._length < most:
            self._list(finished.pop())
        return self._picks

    def _take_best(self, candidates: list[_Candidate], most: int) -> None:
        """A line is worth less once another gives its names, so judge it again."""
        queue = [(-self._worth(each), place) for place, each in enumerate(candidates)]
        heapify(queue)
        while queue and self._length < most:
            _, place = heappop(queue)
            candidate = candidates[place]
            worth = self._worth(candidate)
            if not worth:
                continue
            if queue and worth < tuning.STILL_BEST * -queue[0][0]:
                heappush(queue, (-worth, place))
                continue
            step, source, span, names = candidate
            self._list(step)
            # The step's own line may have given the names already.
            if not self._wanted.keys().isdisjoint(names):
                self._add(step, source, span, names, self._cost(source, span))

    def _line_candidate(self, step: Step) -> _Candidate:
        """Let a step's own line compete with the quotes, its number as its name."""
        name = f"#{step.number}"
        age = self._view.moment - step.index
        self._wanted[name] = tuning.STEP_WORTH * freshness(age)
        arguments = self._view.mentions.arguments_of(step)
        return _Candidate(step, arguments, (0, tuning.OPENING // 2), (name,))

    def _quote_candidates(self) -> Iterator[_Candidate]:
        view = self._view
        last = view.pairing.steps_before(view.moment + 1)
        first = view.pairing.steps_before(view.cut - tuning.HORIZON)
        first = max(first, last - 2 * tuning.HORIZON)
        tries_left = dict.fromkeys(self._wanted, tuning.SOURCES_PER_NAME)
        for step in reversed(view.pairing.steps[first:last]):
            if not tries_left:
                return
            for source in self._hidden_sources(step):
                quotes = {}
                for name in sorted(tries_left.keys() & source.places.keys()):
                    span, names = source.quote(name)
                    quotes[span] = names
                    tries_left[name] -= 1
                    if not tries_left[name]:
                        del tries_left[name]
                for span, names in quotes.items():
                    yield _Candidate(step, source, span, names)

    def _hidden_sources(self, step: Step) -> Iterator[Source]:
        """Yield the parts of a step that the prompt no longer shows whole."""
        view = self._view
        result = step.result_by(view.moment)
        if result is not None and view.hides(result):
            yield view.mentions.of(result).results[step.result_position]
        if view.hides(step.index):
            yield view.mentions.arguments_of(step)
        if step.index < view.cut and step.position == 0:
            yield view.mentions.said_with(step)

    def _worth(self, candidate: _Candidate) -> float:
        gain = 0.0
        for name in candidate.names:
            gain += self._wanted.get(name, 0.0)
        if not gain:
            return 0.0
        # The step's own line counts half: its other quotes share it, and it tells
        # something itself.
        cost = self._cost(candidate.source, candidate.span)
        return gain / (cost + self._line_cost(candidate.step) / 2)

    def _cost(self, source: Source, span: Span) -> int:
        start, end = span
        overlap = 0
        for first, last in self._spans.get(source, ()):
            if first < end and start < last:
                overlap += min(end, last) - max(start, first)
        if overlap:
            return max(end - start - overlap, 1)
        return end - start + tuning.LINE_COST

    def _line_cost(self, step: Step) -> int:
        cost = self._line_costs.get(step.number)
        if cost is None:
            cost = len(step.call.name) + 2 * tuning.LINE_COST
            cost += min(len(step.call.arguments), tuning.OPENING)
            if result := self._view.mentions.result_of(step, self._view.moment):
                _, outcome = result
                cost += len(outcome)
            self._line_costs[step.number] = cost
        return cost

    def _list(self, step: Step) -> None:
        cost = self._line_cost(step)
        if not cost:
            return
        self._line_costs[step.number] = 0
        arguments = self._view.mentions.arguments_of(step)
        span = arguments.opening(tuning.OPENING)
        names = [f"#{step.number}", *arguments.names_in(span)]
        self._add(step, arguments, span, names, cost)

    def _add(
        self, step: Step, source: Source, span: Span, names: Iterable[str], cost: int
    ) -> None:
        self._length += cost
        self._picks.append(Pick(step, source, span, self._length))
        self._spans.setdefault(source, []).append(span)
        for name in names:
            self._wanted.pop(name, None)
