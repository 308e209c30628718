"""Which result answers which call, and so where a history may be cut."""

from bisect import bisect_left, bisect_right
from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from context_mode.messages.message import Call, Message, Result, Role, Text


class ShapeRules(NamedTuple):
    """How a format lays out a reply and its results."""

    reply_spans_messages: bool = False  # neighbouring assistant messages are one reply
    results_together: bool = False  # one message holds all the results of a reply
    text_after_results: bool = False  # and that message may go on with text
    system_after_user: bool = False  # a system message must come just before a reply


@dataclass(slots=True, eq=False)
class Step:
    """A call, and where its result is."""

    number: int  # from 1
    index: int  # of the message with the call
    position: int  # among that message's calls
    call: Call
    result: int | None = None  # the index of the message with its first result
    result_position: int = 0  # among that message's results
    answer: Result | None = None  # that result, unless it is reported
    reported: bool = False  # the call is in a reply's text, and the result in a user's

    def result_by(self, moment: int) -> int | None:
        """Return the index of its result, if that had come by this message."""
        if self.result is None or self.result > moment:
            return None
        return self.result


class _State(NamedTuple):
    """Where things stand after a message."""

    speaker: Role = "system"  # the latest of the user, the assistant and a tool
    waiting: int = 0  # how many calls wait for their results
    plain_reply: int | None = None  # the latest reply, if a report may follow here


_AFTER_USER = _State("user")

# A call's id and its tool's name. A result may give either, and None matches any.
_Key = tuple[str | None, str | None]


class CallPairing:
    """Follows a history as it grows. Every list of indices is in order.

    Ids may repeat in a history, so a result can only answer the latest reply, or a
    call that was left open on purpose.
    """

    def __init__(self, rules: ShapeRules) -> None:
        self.steps: list[Step] = []
        self.waiting: dict[Step, None] = {}  # of the latest reply, as an ordered set
        self.results: list[int] = []  # the messages that hold results
        self.stops: list[int] = []  # a cut before one of these parts nothing
        self.faults: list[int] = []  # the messages that a provider would refuse
        # For each result of a message, the step that it answers, if there is one.
        self.answers: dict[int, list[Step | None]] = {}
        # The steps that still had no result when a message moved on from them.
        self.abandoned: dict[int, list[Step]] = {}
        self._rules = rules
        self._states: list[_State] = []
        self._numbers_by_tool: dict[str, list[int]] = {}
        self._open: list[tuple[int, Step]] = []  # each since which message
        # The same steps by key. Those that wait no more leave when they come up.
        self._waiting_by_key: dict[_Key, deque[Step]] = {}
        self._open_by_key: dict[_Key, list[Step]] = {}

    def append(self, message: Message) -> int:
        """Take the next message, and return how many repairs it calls for."""
        index = len(self._states)
        before = self._states[-1] if index else _State()
        if message.role in ("system", "other"):
            if message.role == "system" and self.waiting:
                self.faults.append(index)
            self._states.append(before)
            return 0

        if message.report and before.plain_reply is not None:
            self._pair_report(index, message.report.call, before.plain_reply)
            self._states.append(before._replace(speaker="tool"))
            return 0

        answers = self._pair_results(index, message)
        continues_reply = (
            self._rules.reply_spans_messages
            and message.role == before.speaker == "assistant"
        )
        abandoned: list[Step] = []
        if self.waiting and message.role != "tool" and not continues_reply:
            abandoned = self.abandoned[index] = list(self.waiting)
            self.waiting = {}
        if not (continues_reply or any(answers)) and self._is_stop(message, before):
            self.stops.append(index)
        if message.role == "assistant":
            self._add_calls(index, message)

        repairs = len(abandoned) + answers.count(None)
        if repairs or (answers and self._is_misshapen(message)):
            self.faults.append(index)
        self._states.append(self._state_after(index, message))
        return repairs

    def truncate(self, length: int) -> None:
        """Go back to how things stood after the first `length` messages."""
        for index in self.results[bisect_left(self.results, length) :]:
            for step in self.answers.pop(index):
                if step is not None and step.result == index:
                    step.result = None
        for index in self.faults[bisect_left(self.faults, length) :]:
            self.abandoned.pop(index, None)
        for indices in (self.results, self.stops, self.faults):
            del indices[bisect_left(indices, length) :]
        while self.steps and _is_undone(self.steps[-1], length):
            self._remove_last_step()
        del self._states[length:]
        while self._open and self._open[-1][0] >= length:
            _, step = self._open.pop()
            for key in _keys_of_call(step.call):
                self._open_by_key[key].pop()
        self.waiting = {}
        for step in self._still_waiting():
            self._wait_for(step)

    def steps_before(self, index: int) -> int:
        """Return how many steps began before this message."""
        return bisect_left(self.steps, index, key=attrgetter("index"))

    def latest_steps(self, tools: Iterable[str], before: int, most: int) -> list[Step]:
        """Return the steps of these tools before a message, the latest first."""
        last = self.steps_before(before)
        found = []
        for tool in tools:
            numbers = self._numbers_by_tool.get(tool, [])
            end = bisect_right(numbers, last)
            found += numbers[max(0, end - most) : end]
        return [self.steps[number - 1] for number in sorted(found, reverse=True)[:most]]

    def calls_by_tool(self, before: int) -> Counter[str]:
        """Return how often each tool was called before a message."""
        last = self.steps_before(before)
        tools = self._numbers_by_tool.items()
        return Counter({name: bisect_right(numbers, last) for name, numbers in tools})

    def last_stop(self, index: int) -> int:
        """Return the latest legal cut that keeps this message."""
        found = bisect_right(self.stops, index)
        if found <= 1:
            return 0  # a cut at the first stop leaves nothing out
        return self.stops[found - 1]

    def has_results(self, start: int, end: int) -> bool:
        return bisect_left(self.results, start) < bisect_left(self.results, end)

    def in_loop(self, index: int) -> bool:
        """Tell whether a tool loop is under way after this message."""
        state = self._states[index]
        return state.speaker == "tool" or state.waiting > 0

    def is_waiting_after(self, index: int) -> bool:
        return self._states[index].waiting > 0

    def plain_reply(self) -> int | None:
        """Return the latest reply, if it has no calls and only reports follow it."""
        if not self._states:
            return None
        return self._states[-1].plain_reply

    def _pair_report(self, index: int, call: Call, reply: int) -> None:
        """Make a step of a reply's action. Later reports add to its result."""
        if not self.steps or self.steps[-1].index != reply:
            step = self._add_step(reply, 0, call)
            step.result = index
            step.reported = True
        self.results.append(index)
        self.answers[index] = [self.steps[-1]]

    def _pair_results(self, index: int, message: Message) -> list[Step | None]:
        if message.role == "assistant":
            return []
        answers = []
        for position, result in enumerate(message.results):
            step = self._take_step(result)
            answers.append(step)
            if step is not None and step.result is None:
                step.result = index
                step.result_position = position
                step.answer = result
                if not result.final:
                    self._leave_open(index, step)
        if answers:
            self.results.append(index)
            self.answers[index] = answers
        return answers

    def _take_step(self, result: Result) -> Step | None:
        """Return the first waiting step that it answers, or the latest open one."""
        keys = _keys_of_result(result)
        if waiting := list(filter(None, map(self._first_waiting, keys))):
            step = min(waiting, key=attrgetter("number"))
            del self.waiting[step]
            return step
        left_open = [steps[-1] for steps in map(self._open_by_key.get, keys) if steps]
        return max(left_open, key=attrgetter("number"), default=None)

    def _first_waiting(self, key: _Key) -> Step | None:
        queue = self._waiting_by_key.get(key)
        while queue:
            if queue[0] in self.waiting:
                return queue[0]
            queue.popleft()
        return None

    def _add_calls(self, index: int, message: Message) -> None:
        for position, call in enumerate(message.calls):
            step = self._add_step(index, position, call)
            if call.deferred:
                self._leave_open(index, step)
            else:
                self._wait_for(step)

    def _wait_for(self, step: Step) -> None:
        if not self.waiting:
            self._waiting_by_key.clear()
        self.waiting[step] = None
        for key in _keys_of_call(step.call):
            self._waiting_by_key.setdefault(key, deque()).append(step)

    def _leave_open(self, index: int, step: Step) -> None:
        self._open.append((index, step))
        for key in _keys_of_call(step.call):
            self._open_by_key.setdefault(key, []).append(step)

    def _add_step(self, index: int, position: int, call: Call) -> Step:
        step = Step(len(self.steps) + 1, index, position, call)
        self.steps.append(step)
        self._numbers_by_tool.setdefault(call.name, []).append(step.number)
        return step

    def _remove_last_step(self) -> None:
        name = self.steps.pop().call.name
        self._numbers_by_tool[name].pop()
        if not self._numbers_by_tool[name]:
            del self._numbers_by_tool[name]

    def _is_stop(self, message: Message, before: _State) -> bool:
        if not self.stops:
            return True  # the first speaker's message has nothing to be bound to
        if message.bound or self.waiting:
            return False
        if before.speaker == "assistant" and message.calls:
            return False  # what was said just before a call is a part of its step
        if message.role != "assistant" or before.speaker != "user":
            return True
        # A turn's user message stays in any case, so a cut just after it gains nothing,
        # unless that message also ends the step before it.
        return bool(self.results) and self.results[-1] > self.stops[-1]

    def _is_misshapen(self, message: Message) -> bool:
        if self._rules.results_together and self.waiting:
            return True
        return has_misplaced_text(message, self._rules)

    def _state_after(self, index: int, message: Message) -> _State:
        if message.role == "user":
            return _AFTER_USER
        if message.role == "assistant" and not (self.waiting or message.calls):
            return _State("assistant", plain_reply=index)
        return _State(message.role, len(self.waiting))

    def _still_waiting(self) -> list[Step]:
        wanted = self._states[-1].waiting if self._states else 0
        waiting: list[Step] = []
        for step in reversed(self.steps):
            if len(waiting) == wanted:
                break
            if step.result is None and not step.call.deferred:
                waiting.append(step)
        return waiting[::-1]


def has_misplaced_text(message: Message, rules: ShapeRules) -> bool:
    """Tell whether a message with results has text where its format allows none."""
    if not rules.text_after_results:
        return any(isinstance(part, Text) for part in message.parts)
    leading = message.parts[: len(message.results)]
    return not all(isinstance(part, Result) for part in leading)


def _is_undone(step: Step, length: int) -> bool:
    """Tell whether a history of this length no longer shows that there was a call."""
    return step.index >= length or (step.reported and step.result is None)


def _keys_of_call(call: Call) -> list[_Key]:
    return [(call.id, None), (None, call.name), (call.id, call.name)]


def _keys_of_result(result: Result) -> list[_Key]:
    """A result is paired by id, and by name only where it or the call has no id."""
    if result.name is None:
        return [(result.call_id, None)]
    if not result.call_id:
        return [(None, result.name)]
    return [(result.call_id, None), ("", result.name)]
