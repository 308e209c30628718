"""Long-term memory: a user's lasting facts and preferences, across their conversations."""

from context_mode.memory.longterm.drawing import Memory, by_hand, draw, slot_of
from context_mode.memory.longterm.memories import Memories

__all__ = ["Memories", "Memory", "by_hand", "draw", "slot_of"]
