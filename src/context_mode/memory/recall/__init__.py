"""Recall: rank passages of the whole log against the latest message, and quote the best."""

from context_mode.memory.recall.dense import Embedder
from context_mode.memory.recall.index import Found, Index
from context_mode.memory.recall.passages import Passage, quote

__all__ = ["Embedder", "Found", "Index", "Passage", "quote"]
