"""Why a prompt is as it is: tokens by part, and the fate of each message."""

import re
from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from context_mode.messages.message import Entry, Message
from context_mode.planning.draft import Draft, Plan, Provenance
from context_mode.planning.states import Mode, Profile, State, Trigger
from context_mode.text.references import is_filler

PARTS = (
    "system",
    "tools",
    "rules",
    "digest",
    "steps",
    "recent",
    "memories",
    "past",
    "recall",
    "documents",
    "clock",
    "latest",
    "framing",
    "margin",
)
FATES = ("kept", "shrunk", "digested", "recalled", "left out")

_BAR_WIDTH = 30
_MOST_RANGES = 10
_PREVIEW_CHARACTERS = 80
_NEAR_THE_CUT = 100  # messages; further back, all that is not quoted shares a reason
_UNPRINTABLE = re.compile(
    r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]+"
)
_WHY_CUT = {
    Trigger.PRESSURE: "compacted when the prompt neared the budget",
    Trigger.IDLE: "compacted after a pause",
    Trigger.SHIFT: "compacted when the intent shifted",
    Trigger.DORMANT: "frozen after a long pause",
    Trigger.THAW: "compacted before the conversation froze",
    Trigger.MODE: "older than the turns that this mode keeps",
}
_QUOTED_IN = {
    "rules": "a rule in it is kept word for word",
    "recall": "quoted because it bears on the latest message",
    "steps": "listed among the finished steps",
    "digest": "its key sentences are in the digest",
}


class Run(NamedTuple):
    """Neighbouring messages that share a fate."""

    fate: str
    reason: str
    length: int


@dataclass(frozen=True, slots=True)
class Fate:
    index: int
    role: str
    tokens: int
    fate: str  # one of FATES
    reason: str
    preview: str


@dataclass(frozen=True, slots=True)
class Explanation:
    budget: int
    tokens: int
    raw_tokens: int
    mode: Mode
    state: State
    profile: Profile
    compactions: int
    parts: dict[str, int]  # they add up to `tokens`
    messages: list[Fate]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        lines = [
            f"{self.tokens:,} of {self.budget:,} tokens; "
            f"sending everything would take {self.raw_tokens:,}",
            f"mode {self.mode}, state {self.state}, profile {self.profile}, "
            f"compactions {self.compactions}",
            "",
        ]
        for part, tokens in self.parts.items():
            lines.append(self._bar(part, tokens, "█"))
        lines.append(self._bar("free", self.budget - self.tokens, "·"))
        return "\n".join([*lines, "", *self._fates()])

    def _bar(self, name: str, tokens: int, mark: str) -> str:
        bar = mark * round(_BAR_WIDTH * tokens / self.budget)
        return f"{name:<10}{tokens:>8,}  {bar}".rstrip()

    def _fates(self) -> list[str]:
        counts = Counter(message.fate for message in self.messages)
        totals = ", ".join(f"{count:,} {fate}" for fate, count in counts.items())
        lines = [f"messages: {totals or 'none'}"]
        groups: dict[tuple[str, str], list[int]] = {}
        for message in self.messages:
            key = message.fate, message.reason
            groups.setdefault(key, []).append(message.index + 1)
        for fate, reason in sorted(groups, key=lambda key: FATES.index(key[0])):
            lines.append(f"{fate:<10}{reason}")
            lines.append(f"{'':<10}  {_as_ranges(groups[fate, reason])}")
        return lines


def parts_of(
    entries: list[Entry], plan: Plan, counted: int, tokens: int
) -> dict[str, int]:
    parts = Counter(tools=plan.tools, system=plan.instructions, margin=tokens - counted)
    for section in plan.draft.sections:
        parts[section.part] += section.tokens
    unclaimed: dict[int, int] = {}  # a message may have been split in several
    for item in plan.items:
        sources = item.provenance.sources
        if item.message.role == "system":
            parts["system"] += item.tokens
        elif sources:
            is_latest = entries[sources[-1]].turn == entries[-1].turn
            part = "latest" if is_latest else "recent"
            parts[part] += _claim(entries, sources, item.tokens, unclaimed)
    parts["framing"] = tokens - sum(parts.values())
    return {part: parts[part] for part in PARTS if parts[part]}


def _claim(
    entries: list[Entry],
    sources: tuple[int, ...],
    tokens: int,
    unclaimed: dict[int, int],
) -> int:
    """Return how many of a prompt message's tokens are those of its sources."""
    claimed = 0
    for source in sources:
        left = unclaimed.get(source, entries[source].tokens)
        share = min(left, tokens - claimed)
        unclaimed[source] = left - share
        claimed += share
    return claimed


def fates_of(entries: list[Entry], runs: list[Run]) -> list[Fate]:
    fates: list[Fate] = []
    for fate, reason, length in runs:
        for entry in entries[len(fates) : len(fates) + length]:
            preview = preview_of(entry.message)
            fates.append(
                Fate(entry.index, entry.role, entry.tokens, fate, reason, preview)
            )
    return fates


def runs_of(entries: list[Entry], plan: Plan, mode: Mode) -> list[Run]:
    """Return every message's fate, in time that follows the prompt and not the log."""
    present: dict[int, Provenance] = {}
    for item in plan.items:
        present |= dict.fromkeys(item.provenance.sources, item.provenance)
    quoted = _quoting_parts(plan.draft)
    near = range(max(0, plan.compaction.cut - _NEAR_THE_CUT), len(entries))
    why_cut = _why_cut(mode, plan.compaction.trigger)

    runs: list[Run] = []
    done = 0
    for index in sorted({*present, *quoted, *near}):
        entry = entries[index]
        if index > done:
            _extend(runs, Run("left out", why_cut, index - done))
        if index in present:
            fate, reason = _why_present(entry, present[index], plan, entries[-1].turn)
        elif index in quoted:
            fate = "recalled" if "recall" in quoted[index] else "digested"
            reason = "; ".join(_QUOTED_IN[part] for part in quoted[index])
        else:
            fate = "left out"
            reason = _why_absent(entry, plan, mode)
        _extend(runs, Run(fate, reason, 1))
        done = index + 1
    return runs


def preview_of(message: Message) -> str:
    text = message.text
    if not text:
        text = ", ".join(
            f"{call.name}({call.arguments[:_PREVIEW_CHARACTERS]})"
            for call in message.calls
        )
    preview = _UNPRINTABLE.sub(" ", text[:_PREVIEW_CHARACTERS]).strip()
    if len(text) > _PREVIEW_CHARACTERS:
        preview += "…"
    return preview


def _extend(runs: list[Run], run: Run) -> None:
    if runs and (runs[-1].fate, runs[-1].reason) == (run.fate, run.reason):
        run = run._replace(length=runs.pop().length + run.length)
    runs.append(run)


def _quoting_parts(draft: Draft) -> dict[int, list[str]]:
    """Return, for each message that is quoted, the parts that quote it."""
    sections = draft.sections
    if draft.system:
        sections.append(draft.system)
    quoted: dict[int, list[str]] = {}
    for part in _QUOTED_IN:
        sources: set[int] = set()
        for section in sections:
            if section.part == part:
                sources |= section.sources
        for source in sources:
            quoted.setdefault(source, []).append(part)
    return quoted


def _why_present(
    entry: Entry, provenance: Provenance, plan: Plan, turn: int
) -> tuple[str, str]:
    edits = provenance.edits
    draft = plan.draft
    if "shrunk" in edits and entry.index in draft.limits:
        size = f"about {draft.limits[entry.index]:,} tokens"
        return "shrunk", f"cut to {size} under pressure; the log keeps it whole"
    if "quoted" in edits and entry.role == "tool":
        return "kept", "quoted, since its call is missing"
    if entry.role == "system":
        return "kept", "the system prompt always stays"
    if "unsigned" in edits:
        cause = "since what came before it was rewritten"
        return "kept", f"without its signed thinking, {cause}"
    if entry.index < draft.cut and entry.index in plan.compaction.held:
        return "kept", "its tool is one of keep_tools"
    if entry.index < draft.cut and entry.role != "user":
        return "kept", "the provider needs it for all that follows"
    if entry.turn == turn:
        return "kept", "the latest turn"
    if draft.cut:
        return "kept", "a recent turn"
    return "kept", "the whole history fits"


def _why_absent(entry: Entry, plan: Plan, mode: Mode) -> str:
    if entry.role == "system":
        return "an older system message, which gave way to many later ones"
    if entry.index >= plan.draft.cut:
        return "signed thinking, void since what came before it was rewritten"
    if entry.index >= plan.compaction.cut:
        return "gave way, for this prompt only, to what matters more"
    is_short = len(entry.text) < _PREVIEW_CHARACTERS and entry.is_only_text
    if is_short and mode is not Mode.FULL and is_filler(entry.text):
        return "filler"
    return _why_cut(mode, plan.compaction.trigger)


def _why_cut(mode: Mode, trigger: Trigger | None) -> str:
    if mode is Mode.FULL and trigger is Trigger.PRESSURE:
        return "the history overflows the budget, so the oldest turns are dropped"
    return _WHY_CUT[trigger or Trigger.PRESSURE]


def _as_ranges(numbers: list[int]) -> str:
    ranges: list[list[int]] = []
    for number in numbers:
        if ranges and ranges[-1][-1] == number - 1:
            ranges[-1].append(number)
        else:
            ranges.append([number])
    written = []
    for run in ranges[:_MOST_RANGES]:
        written.append(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]))
    noun = "messages" if len(numbers) > 1 else "message"
    text = f"{noun} {', '.join(written)}"
    if more := sum(map(len, ranges[_MOST_RANGES:])):
        text += f" and {more:,} more"
    return text
