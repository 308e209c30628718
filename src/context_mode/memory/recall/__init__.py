"""Recall: rank passages of the whole log against the latest message, and quote the best."""

from context_mode.memory.recall.index import Embedder, Index, Ranking
from context_mode.memory.recall.quoting import Passage, quote

__all__ = ["Embedder", "Index", "Passage", "Ranking", "quote"]
