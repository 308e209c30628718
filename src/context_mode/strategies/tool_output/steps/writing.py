"""The wording of the list: a numbered line for each step, and quotes under it."""

from collections import Counter
from collections.abc import Callable

from context_mode.messages.pairing import Step
from context_mode.strategies.tool_output.shrink.fitting import Span, clip
from context_mode.strategies.tool_output.steps.choosing import Pick
from context_mode.strategies.tool_output.steps.sources import Source
from context_mode.strategies.tool_output.steps.view import View
from context_mode.text.labels import Labels, escape

_NAMED_TOOLS = 6
_LONGEST_NAME = 64
_TOUCHING = 2  # characters between two stretches that are quoted as one

_Quoted = dict[Source, list[Span]]
# Takes a line and the index of its step, and leaves out what must not be shown.
Screen = Callable[[str, int], str]


class Writer:
    """Writes longer and shorter runs from the start of one sequence of picks."""

    def __init__(self, view: View, labels: Labels, screen: Screen | None) -> None:
        self._view = view
        self._screen = screen
        self._labels = labels
        self._finished = view.pairing.calls_by_tool(before=view.cut)
        # The lines of a step, by its number and how many picks it has.
        self._written: dict[tuple[int, int], list[str]] = {}

    def write(self, picks: list[Pick]) -> tuple[str, list[int]]:
        """Return the list, and the indices of the messages that it uses."""
        quoted: dict[int, _Quoted] = {}
        for step, source, span, _ in picks:
            quoted.setdefault(step.number, {}).setdefault(source, []).append(span)
        steps = [self._view.pairing.steps[number - 1] for number in sorted(quoted)]

        lines = self._unlisted(steps)
        indices = set()
        for step in steps:
            spans = quoted[step.number]
            key = step.number, sum(map(len, spans.values()))
            if key not in self._written:
                self._written[key] = self._screened(step, self._step_lines(step, spans))
            lines += self._written[key]
            indices.add(step.index)
            if (result := step.result_by(self._view.moment)) is not None:
                indices.add(result)
        return "\n".join(lines), sorted(indices)

    def _unlisted(self, listed: list[Step]) -> list[str]:
        """Return a line that counts the finished steps which have none of their own."""
        cut = self._view.cut
        shown = Counter(step.call.name for step in listed if step.index < cut)
        return unlisted_lines(self._finished - shown, self._labels)

    def _screened(self, step: Step, lines: list[str]) -> list[str]:
        if self._screen is None:
            return lines
        heading, *rest = (self._screen(line, step.index) for line in lines)
        if heading != lines[0]:
            heading = f"{step.number}. {_tool_name(step.call.name)}(…)"
        return [heading, *filter(str.strip, rest)]

    def _step_lines(self, step: Step, quoted: _Quoted) -> list[str]:
        mentions = self._view.mentions
        arguments = _one_line(" ".join(_quotes(mentions.arguments_of(step), quoted)))
        result = mentions.result_of(step, self._view.moment)
        ending = self._ending(step, result)

        heading = f"{step.number}. {_tool_name(step.call.name)}({arguments})"
        if ending:
            heading += f" → {_one_line(ending)}"
        lines = [heading]
        if result is not None:
            found = _quotes(result[0], quoted)
            lines += [f" {_one_line(line)}" for line in found if line not in ending]
        if said := _quotes(mentions.said_with(step), quoted):
            words = _one_line(" … ".join(part.strip("…") for part in said))
            lines.append(f" ({self._labels.word('assistant')}: {words})")
        return lines

    def _ending(self, step: Step, result: tuple[Source, str] | None) -> str:
        if step.index >= self._view.cut:
            return self._labels.word("steps_below")
        if result is None:
            return self._labels.word("steps_unanswered")
        source, outcome = result
        if outcome or source.text.strip():
            return outcome
        return self._labels.word("steps_empty")


def unlisted_lines(calls: Counter[str], labels: Labels) -> list[str]:
    """Return a line that says how often each tool was called, if any was."""
    if not calls:
        return []
    most_used = calls.most_common(_NAMED_TOOLS)
    parts = [f"{_tool_name(name)} ×{times}" for name, times in most_used]
    if len(calls) > _NAMED_TOOLS:
        parts.append("…")
    return [labels.word("steps_others").format(", ".join(parts))]


def _quotes(source: Source, quoted: _Quoted) -> list[str]:
    """Return each quoted stretch, with an ellipsis where its line goes on."""
    quotes: list[str] = []
    for start, end in _merged(source, quoted.get(source, [])):
        quote = source.text[start:end].strip()
        follows_ellipsis = bool(quotes) and quotes[-1].endswith("…")
        if not (source.starts_line(start) or source.is_json or follows_ellipsis):
            quote = f"…{quote}"
        if not source.ends_line(end):
            quote = f"{quote}…"
        quotes.append(quote)
    return quotes


def _merged(source: Source, spans: list[Span]) -> list[Span]:
    """Return the spans in order, with those that touch on one line made one."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged:
            last_start, last_end = merged[-1]
            same_line = "\n" not in source.text[last_end:start]
            if start <= last_end + _TOUCHING and same_line:
                merged[-1] = last_start, max(end, last_end)
                continue
        merged.append((start, end))
    return merged


def _tool_name(name: str) -> str:
    return _one_line(clip(name, _LONGEST_NAME))


def _one_line(text: str) -> str:
    return escape(" ".join(text.split()))
