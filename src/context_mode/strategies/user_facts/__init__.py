"""Long-term memory: a user's lasting facts and preferences, across conversations."""

from context_mode.strategies.user_facts.extraction import (
    Memory,
    by_hand,
    extract,
)
from context_mode.strategies.user_facts.memories import Memories
from context_mode.strategies.user_facts.traits import wording

__all__ = [
    "Memories",
    "Memory",
    "by_hand",
    "extract",
    "wording",
]
