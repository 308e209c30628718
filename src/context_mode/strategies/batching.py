"""Divides a log into stretches that can be worked on at once."""

from collections.abc import Iterator, Sequence

from context_mode.messages.message import Entry


def batches(entries: Sequence[Entry], tokens: int) -> Iterator[Sequence[Entry]]:
    """Yield runs of messages. Each ends as soon as it has so many tokens."""
    start = 0
    held = 0
    for end, entry in enumerate(entries, 1):
        held += entry.tokens
        if held >= tokens or end == len(entries):
            yield entries[start:end]
            start = end
            held = 0
