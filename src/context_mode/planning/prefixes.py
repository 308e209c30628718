"""Tells whether two prompts of one history open with the same messages."""

from typing import NamedTuple

from context_mode.planning.caching import MARKED
from context_mode.planning.draft import Rendered


class Prefix(NamedTuple):
    """A prompt up to the end of one of its messages, or of a tool loop's task."""

    key: int
    tokens: int
    is_marked: bool  # it gets a cache marker, on a model that needs one


def extended_key(key: int, item: Rendered) -> int:
    """Return the key of a prefix with one more message. It holds in this process."""
    sources, edits, _ = item.provenance
    if edits and set(edits) != {MARKED}:
        return hash((key, sources, item.tokens, item.message.full_text))
    return hash((key, sources))
