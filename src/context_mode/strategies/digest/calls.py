"""What an agent's calls have set up: its to-do list, its plan, its skills and files."""

import json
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
from context_mode.strategies.tool_output.shrink.json_text import decoded
from context_mode.strategies.tool_output.steps.outcomes import has_failed
from context_mode.text.languages import pattern, word_set

_SKILL_FILE = re.compile(r"([\w.-]{1,80})[/\\]+SKILL\.md")
_TAGGED_JSON = re.compile(r'\[\s*[{"]|true$')
_SKILL_REACH = 300  # characters of a call's arguments
_LONGEST_VALUE = 160  # characters of each text in a call that changes a list
_DEEPEST_CLIP = 4
_MOST_CHANGES = 40

_index = attrgetter("index")


class Calls:
    """Reads each finished call once. Every list of lines is in the order of the log."""

    def __init__(self) -> None:
        self._lists: list[Line] = []  # each takes the place of the one before
        self._lookalikes: list[Line] = []  # lists of tools that are not named for them
        self._changes: list[Line] = []  # calls that add or tick off single items
        self._plans: list[Line] = []
        self._skills: list[Line] = []
        self._files: list[Line] = []
        self._answers: list[Line] = []  # the user's, to questions that a tool put
        self._ends = [0]  # the cuts up to which it has read

    def truncate(self, length: int) -> None:
        """Forget the messages from this index on."""
        while self._ends[-1] > length:
            self._ends.pop()
        lists = self._lists, self._lookalikes, self._changes
        for lines in (*lists, self._plans, self._skills, self._files, self._answers):
            del lines[bisect_left(lines, self._ends[-1], key=_index) :]

    def todo_list(self, scope: Scope) -> Note:
        """Return the latest list and the changes since, less what the prompt shows."""
        self._read(scope)
        # Rows with a status, such as tickets, never displace a to-do tool's list.
        named = _before(self._lists, scope.cut)[-1:]
        if _has_list_in_prompt(scope, only_named=bool(named)):
            return ()
        latest = named or _before(self._lookalikes, scope.cut)[-1:]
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

    def answers(self, scope: Scope) -> Iterator[Note]:
        """Yield what the user answered through a tool, the latest first."""
        self._read(scope)
        for line in reversed(_before(self._answers, scope.cut)):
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
        arguments = _arguments(step)

        def line(text: str, part: Part) -> Line:
            return Line(step.index, step.position, text, part, is_quote=False)

        if (items := _whole_list(step, arguments)) is not None:
            lists = self._lists if _is_named_for_lists(step) else self._lookalikes
            lists.append(line(f"{call.name}:\n{items}", Part.LIST))
        elif pattern("digest.list_tool").search(name):
            result = _result_text(scope, step)
            if items := list_in(decoded(result), is_expected=False):
                self._lists.append(line(f"{call.name}:\n{items}", Part.LIST))
            else:
                change = f"{call.name}({_as_json(arguments)})"
                change += f" → {clip(result, tuning.LONGEST_NAME)}"
                self._changes.append(line(change, Part.LIST))
        elif pattern("digest.plan_tool").search(name):
            if plan := list_in(arguments, is_expected=True) or _longest_text(arguments):
                answer = clip(_result_text(scope, step), tuning.LONGEST_NAME)
                text = f"{call.name}:\n{plan}\n→ {answer}"
                self._plans.append(line(text, Part.PLAN))
        elif pattern("digest.ask_tool").search(name):
            asked = _as_json(arguments)
            answer = clip(_result_text(scope, step), tuning.LONGEST_SENTENCE)
            text = f"{call.name}({clip(asked, _LONGEST_VALUE)}) → {answer}"
            self._answers.append(line(text, Part.STATEMENTS))
        elif path := _written_path(name, arguments):
            if has_failed(_result_text(scope, step)):
                return
            self._files.append(line(path, Part.WORK))
            if plan := _written_plan(name, path, arguments):
                self._plans.append(line(f"{path}:\n{plan}", Part.PLAN))
        elif skill := _skill_name(name, step, arguments):
            if has_failed(_result_text(scope, step)):
                return
            self._skills.append(line(skill, Part.SKILLS))


def _before(lines: list[Line], end: int) -> list[Line]:
    return lines[: bisect_left(lines, end, key=_index)]


def _has_list_in_prompt(scope: Scope, only_named: bool) -> bool:
    pairing = scope.pairing
    first = pairing.steps_before(scope.cut)
    steps = pairing.steps[first : pairing.steps_before(scope.moment + 1)]
    if only_named:
        steps = list(filter(_is_named_for_lists, steps))
    return any(_whole_list(step, _arguments(step)) for step in steps)


def _is_named_for_lists(step: Step) -> bool:
    name = plain_name(step.call.name)
    kinds = pattern("digest.list_tool"), pattern("digest.plan_tool")
    return any(kind.search(name) for kind in kinds)


def _arguments(step: Step) -> Any:
    """Return a call's arguments. Where tags hold them, an array comes as its JSON."""
    arguments = decoded(step.call.arguments)
    if not (step.reported and isinstance(arguments, dict)):
        return arguments
    for key, value in arguments.items():
        if isinstance(value, str) and _TAGGED_JSON.match(value):
            arguments[key] = decoded(value)
    return arguments


def _as_json(arguments: Any) -> str:
    return json.dumps(_clipped(arguments), ensure_ascii=False, default=str)


def _clipped(value: Any, depth: int = _DEEPEST_CLIP) -> Any:
    """Shorten each text of a JSON value, so that all of its items can be shown."""
    if isinstance(value, str):
        return clip(value, _LONGEST_VALUE)
    if not isinstance(value, list | dict):
        return value
    if not depth:
        return "…"
    if isinstance(value, list):
        return [_clipped(item, depth - 1) for item in value]
    return {key: _clipped(item, depth - 1) for key, item in value.items()}


def _result_text(scope: Scope, step: Step) -> str:
    if step.result is None or step.call.deferred:
        return ""
    message = scope.entries[step.result].message
    if message.report:
        return message.report.result
    return step.answer.text if step.answer else ""


def _whole_list(step: Step, arguments: Any) -> str | None:
    """Return the list that a call sets, unless the call only changes some items."""
    if isinstance(arguments, dict) and arguments.get("merge") is True:
        return None
    name = plain_name(step.call.name)
    is_expected = bool(pattern("digest.list_tool").search(name))
    if is_expected and isinstance(arguments, dict):
        # A call for one item may have an array too, such as its tags.
        is_expected = len(arguments) == 1
        if list(arguments.values()) == [[]]:
            return "[]"  # it was emptied, so the list before it no longer holds
    return list_in(arguments, is_expected)


def _texts(arguments: Any) -> list[str]:
    values = arguments.values() if isinstance(arguments, dict) else [arguments]
    return [value for value in values if isinstance(value, str) and value]


def _longest_text(arguments: Any) -> str:
    return max(_texts(arguments), key=len, default="")


def _skill_name(tool: str, step: Step, arguments: Any) -> str | None:
    if found := _SKILL_FILE.search(step.call.arguments, 0, _SKILL_REACH):
        return found[1]
    texts = _texts(arguments)
    if texts and pattern("digest.skill_tool").search(tool):
        return clip(texts[0], tuning.LONGEST_NAME)
    return None


def _written_plan(tool: str, path: str, arguments: Any) -> str:
    """Return the text of a file such as PLAN.md, if a call writes all of it."""
    if not pattern("digest.plan_file").search(path.lower()):
        return ""
    action = plain_name(arguments.get("command", tool))
    if not pattern("digest.whole_file_tool").search(action):
        return ""
    text = _longest_text(arguments).strip()
    return text if "\n" in text else ""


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
