"""BM25 over messages, with their neighbours."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from context_mode.core.messages import Entry
from context_mode.memory.recall.quoting import Passage
from context_mode.memory.terms import terms
from context_mode.memory.text import without_our_blocks

Embedder = Callable[[list[str]], ArrayLike]


@dataclass
class Ranking:
    reaches_back: bool
    found: list[tuple[Passage, int]]

    def take(self, before: int, tokens: int) -> list[Passage]:
        taken = []
        for passage, cost in self.found:
            if passage.index < before and cost <= tokens:
                taken.append(passage)
                tokens -= cost
        return taken


class Index:
    def __init__(self, count: Callable[[str], int], embedder: Embedder | None = None) -> None:
        self._texts: list[tuple[str, int]] = []
        self._postings: dict[str, list[int]] = defaultdict(list)

    def __len__(self) -> int:
        return len(self._texts)

    def extend(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            text = "" if entry.role == "system" else without_our_blocks(entry.text)[:2000]
            for term in set(terms(text)):
                self._postings[term].append(len(self._texts))
            self._texts.append((text, entry.tokens * len(text) // max(1, len(entry.text)) + 8))

    def truncate(self, length: int) -> None:
        for text, _ in self._texts[length:]:
            for term in set(terms(text)):
                self._postings[term].pop()
        del self._texts[length:]

    def rank(self, query: str, upto: int, now: float | None = None) -> Ranking:
        scores = np.zeros(upto + 5)
        for term in sorted(set(terms(query[:2000])) & self._postings.keys()):
            ids = np.array(self._postings[term], dtype=int)
            ids = ids[ids < upto]
            scores[ids] += math.log(1 + upto / (len(ids) + 0.5))
        scores = np.convolve(scores, [0.15, 0.3, 1, 0.5, 0.25])[2 : upto + 2]
        best = [i for i in np.argsort(-scores, kind="stable")[:100].tolist() if scores[i] and self._texts[i][0]]
        texts = self._texts
        return Ranking(True, [(Passage(i, 0, len(texts[i][0]), scores[i], texts[i][0]), texts[i][1]) for i in best])

    def search(self, query: str, limit: int) -> list[Passage]:
        return [passage for passage, _ in self.rank(query, len(self)).found[:limit]]
