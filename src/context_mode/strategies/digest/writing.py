"""Writes out the notes of a digest."""

from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter

from context_mode.messages.message import Entry
from context_mode.strategies.digest.lines import Line, Note, Part
from context_mode.text.labels import Labels, escape

_TURNS_IN_A_RANGE = 10
_LONGEST_SPACING = 2  # characters between two sentences that follow each other


def write(notes: Iterable[Note], entries: Sequence[Entry], labels: Labels) -> str:
    """Write each part under its heading, in the order of the log."""
    parts: dict[Part, list[Line]] = {part: [] for part in Part}
    for note in notes:
        for line in note:
            parts[line.part].append(line)

    rows = []
    for part, lines in parts.items():
        if lines and part is not Part.STATEMENTS:
            rows.append(f"## {labels.word(part)}")
        rows += _rows(sorted(lines, key=attrgetter("index", "place")), entries, labels)
    return "\n".join(rows)


def _rows(lines: list[Line], entries: Sequence[Entry], labels: Labels) -> Iterator[str]:
    """Yield a row for each message, dated where the date moves."""
    row = ""
    previous: Line | None = None
    previous_date = None
    for line in lines:
        text = escape(line.text)
        if previous and line.is_quote and previous.index == line.index:
            row += _separator(previous, line) + text
        else:
            if row:
                yield row
            entry = entries[line.index]
            row = f"{labels.speaker(entry)}: {text}" if line.is_quote else text
            date = _when(line, entry, labels)
            if date != previous_date or not line.is_quote:
                row = f"[{date}] {row}"
            previous_date = date
        previous = line
    if row:
        yield row


def _when(line: Line, entry: Entry, labels: Labels) -> str:
    """Return a date or, in a plain list, a turn. Statements share a range of turns."""
    if entry.at is not None or line.part is not Part.STATEMENTS:
        return labels.when(entry)
    first = entry.turn - (entry.turn - 1) % _TURNS_IN_A_RANGE
    return labels.word("turn").format(
        f"{max(first, 0)}–{first + _TURNS_IN_A_RANGE - 1}"
    )


def _separator(first: Line, second: Line) -> str:
    gap = second.place - (first.place + len(first.text))
    if gap <= _LONGEST_SPACING or first.text.endswith("…"):
        return " "
    return " … "
