"""Recall: rank passages of the whole log against the latest message, and quote the best."""

from context_mode.memory.recall.dense import Embedder
from context_mode.memory.recall.index import Index
from context_mode.memory.recall.passages import Passage, quote
from context_mode.memory.recall.ranking import Ranking

__all__ = ["Embedder", "Index", "Passage", "Ranking", "quote"]
