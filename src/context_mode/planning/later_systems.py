"""Which of the system messages inside a history still stand.

They all do while they are few and small. An application that adds one on every turn,
with the time or with search results, would fill any budget, so then older ones lapse.
They lapse many at a time, since that changes the start of the prompt.
"""

import re
from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, field

from context_mode.planning.history_index import HistoryIndex
from context_mode.planning.settings import Settings

# Of the room beside the opening system prompt and the tools. More keeps more of them,
# and fewer turns.
_MOST = 0.5
_MOST_IF_ROUTINE = 0.15
_ROUTINE = 8  # more messages than this are a routine, and seldom lasting instructions
_KEPT = 0.5  # of the most: what stays when some lapse
_ROOM_STEPS = 20  # the room is rounded, so a date in the system prompt moves no cut

_KIND_CHARACTERS = 8  # messages that open alike, but for numbers, are of one kind
_NUMBER = re.compile(r"\d+")


@dataclass(slots=True)
class Lapses:
    indices: set[int] = field(default_factory=set)  # of the messages that have lapsed
    moments: list[int] = field(default_factory=list)  # the messages at which some did
    totals: list[int] = field(default_factory=lambda: [0])  # their tokens, after each

    def tokens(self, end: int) -> int:
        """Return the tokens that had lapsed when the log had this length."""
        return self.totals[bisect_left(self.moments, end)]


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
    """Return the system messages that give way, if the log may take `room` tokens."""
    if not history.later_systems:
        return Lapses()
    last = history.later_systems[-1]
    return history.memo(last, ("lapses", room), lambda: _find_lapses(history, room))


def _find_lapses(history: HistoryIndex, room: int) -> Lapses:
    lapses = Lapses()
    standing: list[int] = []
    times_by_kind: Counter[str] = Counter()
    tokens = 0
    for index in history.later_systems:
        standing.append(index)
        times_by_kind[_kind(history, index)] += 1
        tokens += _tokens(history, index)
        most = _MOST * room
        if len(lapses.indices) + len(standing) > _ROUTINE:
            most = _MOST_IF_ROUTINE * room
        whole = history.said_tokens(0, index) + history.later_fixed_tokens(index + 1)
        if tokens <= most or whole <= room:
            continue
        kept = _most_needed(history, standing, times_by_kind, _KEPT * most)
        lapses.indices.update(set(standing) - set(kept))
        standing = kept
        left = sum(_tokens(history, each) for each in kept)
        lapses.moments.append(index)
        lapses.totals.append(lapses.totals[-1] + tokens - left)
        tokens = left
    return lapses


def _most_needed(
    history: HistoryIndex,
    standing: list[int],
    times_by_kind: Counter[str],
    tokens: float,
) -> list[int]:
    """Return those since the last reply, and the latest of each kind that fits.

    Rare kinds come first: an instruction given once outlasts the time of each turn.
    """
    reply = standing[-1]
    while reply > 0 and history.entries[reply].role != "assistant":
        reply -= 1
    kept = [index for index in standing if index > reply]
    latest = {_kind(history, index): index for index in standing}
    for kind in sorted(latest, key=lambda kind: (times_by_kind[kind], -latest[kind])):
        index = latest[kind]
        if index <= reply and _tokens(history, index) <= tokens:
            kept.append(index)
            tokens -= _tokens(history, index)
    return sorted(kept)


def _kind(history: HistoryIndex, index: int) -> str:
    opening = history.entries[index].text[: 4 * _KIND_CHARACTERS]
    return _NUMBER.sub("", opening)[:_KIND_CHARACTERS]


def _tokens(history: HistoryIndex, index: int) -> int:
    return history.later_fixed_tokens(index + 1) - history.later_fixed_tokens(index)
