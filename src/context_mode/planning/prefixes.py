"""Tells whether two prompts of one history open with the same messages."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from context_mode.planning.caching import MARKED
from context_mode.planning.draft import Rendered


class Prefix(NamedTuple):
    """A prompt up to the end of one of its messages."""

    key: int
    tokens: int
    is_marked: bool  # it gets a cache marker, on a model that needs one


def _extended(key: int, item: Rendered) -> int:
    """Return the key of a prefix with one more message. It holds in this process."""
    sources, edits, _ = item.provenance
    if edits and set(edits) != {MARKED}:
        return hash((key, sources, item.tokens, item.message.full_text))
    return hash((key, sources))


def keys_of(items: Sequence[Rendered]) -> Iterator[int]:
    """Yield the key of the prefix that ends at each message."""
    key = 0
    for item in items:
        key = _extended(key, item)
        yield key
