"""How passages are written into a prompt.

    [2025-03-01 09:05]
    user: (image attached) Which of these is ripe?
    …
    assistant: […] The left one. […]
    [15:40]
    user: It was sour.

A line in brackets opens a sitting. It has the time of day if that day has another. A
line of only … stands for messages that are skipped, and […] for a part of one. People
often send several messages in a row, and only the first of those gets their name.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import groupby
from operator import attrgetter

from context_mode.messages.message import Entry, Media
from context_mode.strategies.recall.passage_index import is_pause
from context_mode.strategies.recall.passages import Passage
from context_mode.strategies.recall.sources import leading_results
from context_mode.text.labels import Labels, escape

SKIPPED = "…"
CUT = "[…]"


def quote(passages: Sequence[Passage], entries: Sequence[Entry], labels: Labels) -> str:
    """Write passages in time order: a line for each sitting, and for each message."""
    in_order = sorted(passages, key=attrgetter("index", "start"))
    by_message = {
        index: list(parts) for index, parts in groupby(in_order, attrgetter("index"))
    }
    headings = _headings({index: entries[index] for index in by_message}, labels)
    lines = []
    previous = -1
    for index, parts in by_message.items():
        if index in headings:
            lines.append(f"[{headings[index]}]")
        elif index > previous + 1:
            lines.append(SKIPPED)  # or this would read as the answer to the last line
        entry = entries[index]
        results, parts = _split_at(parts, len(leading_results(entry)))
        if results:
            lines.append(f"{labels.word('tool')}: {escape(_text_of(results))}")
        if not parts:
            previous = index
            continue
        words = [*_notes(entry, parts, labels), escape(_text_of(parts))]
        speaker = f"{labels.speaker(entry)}:"
        if not (results or index in headings) and _goes_on(entries, previous, index):
            speaker = ""  # the line stays indented, so it can't pass for one of ours
        lines.append(" ".join([speaker, *words]))
        previous = index
    return "\n".join(lines)


def _split_at(parts: list[Passage], place: int) -> tuple[list[Passage], list[Passage]]:
    """Return a message's passages as those of two texts, which meet at this place."""
    if not place:
        return [], parts
    first = parts[0].source[: place - 1]  # less the line break between them
    second = parts[0].source[place:]
    before = []
    after = []
    for part in parts:
        if part.start < place:
            before.append(replace(part, source=first))
        if part.end > place:
            start = max(0, part.start - place)
            after.append(
                replace(part, start=start, end=part.end - place, source=second)
            )
    return before, after


def _goes_on(entries: Sequence[Entry], previous: int, index: int) -> bool:
    """Tell whether a message is the next in a run of one named person's."""
    entry = entries[index]
    if index != previous + 1 or not entry.name or entry.role == "tool":
        return False
    return entry.name == entries[previous].name


def _headings(quoted: dict[int, Entry], labels: Labels) -> dict[int, str]:
    """Return the heading of each message that opens a date, a turn or a sitting."""
    dates: dict[int, str] = {}
    last_date = None
    last_at = None
    for index, entry in quoted.items():
        date = labels.when(entry)
        if date != last_date or is_pause(last_at, entry.at):
            dates[index] = date
        last_date = date
        last_at = entry.at

    sittings = Counter(dates.values())
    headings = {}
    last_date = None
    for index, date in dates.items():
        at = quoted[index].at
        if at is None or sittings[date] == 1:
            headings[index] = date
        else:
            time = f"{datetime.fromtimestamp(at, labels.tz):%H:%M}"
            headings[index] = time if date == last_date else f"{date} {time}"
        last_date = date
    return headings


def _notes(entry: Entry, parts: list[Passage], labels: Labels) -> list[str]:
    """Return what a reader must know of a message beside its words."""
    keys = []
    for part in entry.message.parts:
        if isinstance(part, Media):
            keys.append("image_attached" if part.kind == "image" else "file_attached")
    if any(map(attrgetter("too_long"), parts)):
        keys.append("too_long")
    if not keys:
        return []
    return [f"({labels.word(key)})" for key in dict.fromkeys(keys)]


def _text_of(parts: list[Passage]) -> str:
    """Join the passages of one message, and mark each place where text is left out."""
    source = parts[0].source
    text = ""
    end = 0
    for part in parts:
        start = max(part.start, end)
        if source[end:start].strip():
            gap = "\n" if text and source[start - 1] == "\n" else " "
            text = f"{text.rstrip()} {CUT}{gap}{source[start : part.end].lstrip()}"
        else:
            text += source[end : part.end]
        end = max(end, part.end)
    if source[end:].strip():
        text = f"{text.rstrip()} {CUT}"
    return text
