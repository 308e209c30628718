"""Passages as a model reads them."""

from collections.abc import Sequence
from typing import NamedTuple

from context_mode.core.labels import Labels, inert
from context_mode.core.messages import Entry


class Passage(NamedTuple):
    """A stretch of one message's text."""

    index: int  # type: ignore[assignment]  # Entry.index; it hides tuple.index
    start: int
    end: int
    score: float
    text: str


def quote(passages: Sequence[Passage], entries: Sequence[Entry], labels: Labels) -> str:
    """The passages in time order, under their dates, each message under its speaker."""
    lines = []
    for passage in sorted(passages):
        entry = entries[passage.index]
        lines.append(f"[{labels.when(entry)}] {labels.speaker(entry)}: {inert(passage.text)}")
    return "\n".join(lines)
