"""Which of the system messages inside a history still stand.

They all do while they are few and small. An application that adds one on every turn,
with the time or with search results, would fill any budget, so then older ones lapse.
They lapse many at a time, since that changes the start of the prompt.

A summary that the provider wrote stands too, and lapses when it writes the next.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from context_mode.planning.history_index import HistoryIndex
from context_mode.planning.server_summaries import summaries_of
from context_mode.planning.settings import Settings

# Of the room beside the opening system prompt and the tools. More keeps more of them,
# and fewer turns.
_MOST = 0.5
_MOST_IF_ROUTINE = 0.15
_ROUTINE = 8  # more messages than this are a routine, and seldom lasting instructions
_KEPT = 0.5  # of the most: what stays when some lapse
_ROOM_STEPS = 20  # the room is rounded, so a date in the system prompt moves no cut

_KIND_CHARACTERS = 8  # messages that open alike, but for numbers, are of one kind
# Where this share of a kind go on alike for longer, the others are kinds of their own.
_TEMPLATE_SHARE = 0.8
_TEMPLATE_CHARACTERS = 20
_NUMBER = re.compile(r"\d+")


@dataclass(slots=True)
class Lapses:
    indices: set[int] = field(default_factory=set)  # of the messages that have lapsed
    moments: list[int] = field(default_factory=list)  # the messages at which some did
    totals: list[int] = field(default_factory=lambda: [0])  # their tokens, after each

    def tokens(self, end: int) -> int:
        """Return the tokens that had lapsed when the log had this length."""
        return self.totals[bisect_left(self.moments, end)]


class _Lapse(NamedTuple):
    moment: int
    message: int
    tokens: int


class _Kind(NamedTuple):
    opening: str
    times: int


class _Kinds:
    """Sorts system messages by how they open, and counts each kind."""

    def __init__(self, history: HistoryIndex) -> None:
        self._entries = history.entries
        self._times: Counter[str] = Counter()
        self._template_times: Counter[str] = Counter()
        self._most_alike: Counter[str] = Counter()  # in each kind, with one template

    def add(self, index: int) -> None:
        template = self._template(index)
        opening = template[:_KIND_CHARACTERS]
        self._times[opening] += 1
        self._template_times[template] += 1
        alike = self._template_times[template]
        self._most_alike[opening] = max(self._most_alike[opening], alike)

    def of(self, index: int) -> _Kind:
        template = self._template(index)
        opening = template[:_KIND_CHARACTERS]
        if self._most_alike[opening] >= _TEMPLATE_SHARE * self._times[opening]:
            return _Kind(template, self._template_times[template])
        return _Kind(opening, self._times[opening])

    def _template(self, index: int) -> str:
        start = self._entries[index].text[: 2 * _TEMPLATE_CHARACTERS]
        return _NUMBER.sub("", start)[:_TEMPLATE_CHARACTERS]


def system_room(
    history: HistoryIndex, settings: Settings, limit: int, outside: int
) -> int:
    """Return about what a prompt's `limit` leaves beside the opening system prompt.

    `outside` is what the request takes outside its list.
    """
    room = limit - outside - history.count_line(settings.system or "")
    if history.systems[:1] == [0]:
        room -= history.entries[0].tokens
    grain = max(1, limit // _ROOM_STEPS)
    return room - room % grain


def lapses_of(history: HistoryIndex, room: int) -> Lapses:
    """Return the messages that give way, if the log may take `room` tokens."""
    summaries = summaries_of(history)
    latest = history.later_systems[-1:] + [item.index for item in summaries[-1:]]
    if not latest:
        return Lapses()

    def find() -> Lapses:
        found = [*_system_lapses(history, room), *_summary_lapses(history, room)]
        lapses = Lapses()
        for moment, index, tokens in sorted(found):
            lapses.indices.add(index)
            lapses.moments.append(moment)
            lapses.totals.append(lapses.totals[-1] + tokens)
        return lapses

    return history.memo(max(latest), ("lapses", room), find)


def _summary_lapses(history: HistoryIndex, room: int) -> Iterator[_Lapse]:
    standing = None
    for summary in summaries_of(history):
        # One that opens the history is all that is left of the turns before it.
        is_opening = not history.entries[summary.index].turn
        if not is_opening and summary.tokens > _MOST * room:
            yield _Lapse(summary.index, summary.index, summary.tokens)
            continue
        if standing is not None:
            yield _Lapse(summary.index, standing.index, standing.tokens)
        standing = summary


def _system_lapses(history: HistoryIndex, room: int) -> Iterator[_Lapse]:
    standing: list[int] = []
    kinds = _Kinds(history)
    tokens = 0
    for seen, index in enumerate(history.later_systems, 1):
        standing.append(index)
        kinds.add(index)
        tokens += _tokens(history, index)
        most = _MOST * room
        if seen > _ROUTINE:
            most = _MOST_IF_ROUTINE * room
        whole = history.said_tokens(0, index) + history.later_fixed_tokens(index + 1)
        if tokens <= most or whole <= room:
            continue
        kept = _most_needed(history, standing, kinds, _KEPT * most)
        for lapsed in set(standing) - set(kept):
            yield _Lapse(index, lapsed, _tokens(history, lapsed))
        standing = kept
        tokens = sum(_tokens(history, each) for each in kept)


def _most_needed(
    history: HistoryIndex,
    standing: list[int],
    kinds: _Kinds,
    tokens: float,
) -> list[int]:
    """Return those since the last reply, and the latest of each kind that fits.

    Rare kinds come first: an instruction given once outlasts the time of each turn.
    """
    reply = standing[-1]
    while reply > 0 and history.entries[reply].role != "assistant":
        reply -= 1
    kept = [index for index in standing if index > reply]
    latest = {kinds.of(index): index for index in standing}
    for kind in sorted(latest, key=lambda kind: (kind.times, -latest[kind])):
        index = latest[kind]
        if index <= reply and _tokens(history, index) <= tokens:
            kept.append(index)
            tokens -= _tokens(history, index)
    return sorted(kept)


def _tokens(history: HistoryIndex, index: int) -> int:
    return history.later_fixed_tokens(index + 1) - history.later_fixed_tokens(index)
