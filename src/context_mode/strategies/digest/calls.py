"""What an agent's calls have set up: its to-do list, its plan, its skills and files."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

from context_mode.messages.pairing import Step
from context_mode.strategies.digest import tuning
from context_mode.strategies.digest.lines import Line, Note, Part
from context_mode.strategies.digest.scope import Scope
from context_mode.strategies.digest.todo_lists import list_in, plain_name
from context_mode.strategies.tool_output.shrink.fitting import clip
from context_mode.strategies.tool_output.shrink.json_text import DECODER
from context_mode.text.languages import pattern, word_set

_SKILL_FILE = re.compile(r"([\w.-]{1,80})[/\\]+SKILL\.md")
_LONGEST_CHANGE = 300  # characters of a call that changes one item of a list
_MOST_CHANGES = 40

_index = attrgetter("index")


class Calls:
    """Reads each finished call once. Every list of lines is in the order of the log."""

    def __init__(self) -> None:
        self._lists: list[Line] = []  # each takes the place of the one before
        self._changes: list[Line] = []  # calls that add or tick off single items
        self._plans: list[Line] = []
        self._skills: list[Line] = []
        self._files: list[Line] = []
        self._ends = [0]  # the cuts up to which it has read

    def truncate(self, length: int) -> None:
        """Forget the messages from this index on."""
        while self._ends[-1] > length:
            self._ends.pop()
        kinds = self._lists, self._changes, self._plans, self._skills, self._files
        for lines in kinds:
            del lines[bisect_left(lines, self._ends[-1], key=_index) :]

    def todo_list(self, scope: Scope) -> Note:
        """Return the latest list and the changes since, less what the prompt shows."""
        self._read(scope)
        if _has_list_in_prompt(scope):
            return ()
        latest = _before(self._lists, scope.cut)[-1:]
        since = latest[0].index if latest else 0
        changes = _before(self._changes, scope.cut)[-_MOST_CHANGES:]
        return (*latest, *(line for line in changes if line.index >= since))

    def plan(self, scope: Scope) -> Line | None:
        self._read(scope)
        plans = _before(self._plans, scope.cut)
        return plans[-1] if plans else None

    def skills(self, scope: Scope) -> Iterator[Note]:
        """Yield each skill that was loaded, the latest first."""
        self._read(scope)
        latest = {line.text: line for line in _before(self._skills, scope.cut)}
        for line in sorted(latest.values(), key=_index, reverse=True):
            yield (line,)

    def files(self, scope: Scope) -> Iterator[Note]:
        """Yield each file that was written, with its version, the latest first."""
        self._read(scope)
        writes = _before(self._files, scope.cut)
        versions = Counter(line.text for line in writes)
        for line in reversed(writes):
            if version := versions.pop(line.text, 0):
                label = scope.labels.word("digest_version").format(version)
                text = f"{line.text} ({label})"
                yield (Line(line.index, line.place, text, Part.WORK, is_quote=False),)

    def _read(self, scope: Scope) -> None:
        """Read on to the cut. No cut parts a call from its result."""
        if scope.cut <= self._ends[-1]:
            return
        pairing = scope.pairing
        first = pairing.steps_before(self._ends[-1])
        for step in pairing.steps[first : pairing.steps_before(scope.cut)]:
            self._read_step(scope, step)
        self._ends.append(scope.cut)

    def _read_step(self, scope: Scope, step: Step) -> None:
        call = step.call
        name = plain_name(call.name)
        arguments = _decoded(call.arguments)

        def line(text: str, part: Part) -> Line:
            return Line(step.index, step.position, text, part, is_quote=False)

        if (items := _whole_list(step, arguments)) is not None:
            self._lists.append(line(f"{call.name}:\n{items}", Part.LIST))
        elif pattern("digest.list_tool").search(name):
            result = _result_text(scope, step)
            if items := list_in(_decoded(result), is_expected=False):
                self._lists.append(line(f"{call.name}:\n{items}", Part.LIST))
            else:
                change = f"{call.name}({clip(call.arguments, _LONGEST_CHANGE)})"
                change += f" → {clip(result, tuning.LONGEST_NAME)}"
                self._changes.append(line(change, Part.LIST))
        elif pattern("digest.plan_tool").search(name):
            if plan := list_in(arguments, is_expected=True) or _longest_text(arguments):
                answer = clip(_result_text(scope, step), tuning.LONGEST_NAME)
                text = f"{call.name}:\n{plan}\n→ {answer}"
                self._plans.append(line(text, Part.PLAN))
        elif skill := _skill_name(name, step, arguments):
            self._skills.append(line(skill, Part.SKILLS))
        elif path := _written_path(name, arguments):
            self._files.append(line(path, Part.WORK))


def _before(lines: list[Line], end: int) -> list[Line]:
    return lines[: bisect_left(lines, end, key=_index)]


def _has_list_in_prompt(scope: Scope) -> bool:
    pairing = scope.pairing
    first = pairing.steps_before(scope.cut)
    steps = pairing.steps[first : pairing.steps_before(scope.moment + 1)]
    return any(_whole_list(step, _decoded(step.call.arguments)) for step in steps)


def _decoded(text: str) -> Any:
    try:
        return DECODER.decode(text)
    except (ValueError, RecursionError):
        return text


def _result_text(scope: Scope, step: Step) -> str:
    if step.result is None or step.call.deferred:
        return ""
    message = scope.entries[step.result].message
    if message.report:
        return message.report.result
    return message.results[step.result_position].text


def _whole_list(step: Step, arguments: Any) -> str | None:
    """Return the list that a call sets, unless the call only changes some items."""
    if isinstance(arguments, dict) and arguments.get("merge") is True:
        return None
    name = plain_name(step.call.name)
    is_expected = bool(pattern("digest.list_tool").search(name))
    if is_expected and isinstance(arguments, dict):
        # A call for one item may have an array too, such as its tags.
        is_expected = len(arguments) == 1
    return list_in(arguments, is_expected)


def _texts(arguments: Any) -> list[str]:
    values = arguments.values() if isinstance(arguments, dict) else [arguments]
    return [value for value in values if isinstance(value, str) and value]


def _longest_text(arguments: Any) -> str:
    return max(_texts(arguments), key=len, default="")


def _skill_name(tool: str, step: Step, arguments: Any) -> str | None:
    if found := _SKILL_FILE.search(step.call.arguments, 0, _LONGEST_CHANGE):
        return found[1]
    texts = _texts(arguments)
    if texts and pattern("digest.skill_tool").search(tool):
        return clip(texts[0], tuning.LONGEST_NAME)
    return None


def _written_path(tool: str, arguments: Any) -> str | None:
    if not isinstance(arguments, dict):
        return None
    # One editor tool may view and write, and then its command tells which.
    action = plain_name(arguments.get("command", tool))
    writes = pattern("digest.file_tool")
    if not (writes.search(tool) and writes.search(action)):
        return None
    for key, value in arguments.items():
        if plain_name(key) in word_set("digest.path_fields") and isinstance(value, str):
            return clip(value, 2 * tuning.LONGEST_NAME)
    return None
