"""The optional dense signal: how near each passage's embedding is to the query's."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from context_mode.errors import SettingsError
from context_mode.strategies.recall.arrays import Floats
from context_mode.strategies.recall.passage_index import PassageIndex
from context_mode.strategies.user_facts.withholding import GAP, Disclosure
from context_mode.text.sentences import Span

Embedder = Callable[[list[str]], ArrayLike]

_BATCH = 256


class Vectors:
    """The embeddings of an index's passages.

    They are made when a query first needs them, so an embedder that fails can't spoil
    the index.
    """

    def __init__(self, embedder: Embedder, passage_index: PassageIndex) -> None:
        self._embedder = embedder
        self._passage_index = passage_index
        self._vectors: Floats = np.empty((0, 0), np.float32)
        self._hashes: list[int] = []  # of the text that each vector was made from
        # So many of those texts are known to be what this disclosure allows.
        self._checked = 0
        self._version: object = None

    def truncate(self, passages: int) -> None:
        del self._hashes[passages:]
        self._checked = min(self._checked, passages)

    def nearness(
        self, query: str, passages: int, disclosure: Disclosure | None = None
    ) -> Floats:
        """Return how near each of the first passages is to a query.

        It is in standard deviations, since each model has its own scale.
        """
        asked = self._embed([query])[0]
        if passages > len(self._vectors):
            shape = passages + passages // 4, len(asked)
            self._vectors = np.resize(self._vectors, shape)
        version = disclosure and disclosure.version
        if version != self._version:
            self._version = version
            self._checked = 0
        while self._checked < passages:
            end = min(passages, self._checked + _BATCH)
            self._renew(range(self._checked, end), disclosure)
            self._checked = end
        cosines = self._vectors[:passages] @ asked
        spread: Floats = (cosines - cosines.mean()) / (cosines.std() + 1e-6)
        return spread

    def _renew(self, numbers: range, disclosure: Disclosure | None) -> None:
        """Embed those of these passages that are new, or now read differently."""
        texts = {number: self._text_of(number, disclosure) for number in numbers}
        places = slice(numbers.start, numbers.stop)
        known = dict(zip(numbers, self._hashes[places], strict=False))
        due = [number for number in numbers if known.get(number) != hash(texts[number])]
        if due:
            self._vectors[due] = self._embed([texts[number] for number in due])
        self._hashes[places] = map(hash, texts.values())

    def _text_of(self, number: int, disclosure: Disclosure | None) -> str:
        passage = self._passage_index.passage(number)
        if disclosure is None:
            return passage.text
        span = Span(passage.start, passage.end)
        # Some services refuse an empty text.
        return disclosure.text_of(passage.index, passage.source, span).strip() or GAP

    def _embed(self, texts: list[str]) -> Floats:
        answer = self._embedder(texts)
        try:
            vectors = np.asarray(answer, np.float32)
        except (TypeError, ValueError):
            vectors = np.empty(0, np.float32)
        has_one_each = vectors.ndim == 2 and len(vectors) == len(texts)
        if not has_one_each or not np.isfinite(vectors).all():
            raise SettingsError(
                f"the embedder must return one vector of finite numbers for each text, "
                f"but for {len(texts)} it returned {answer!r:.80}"
            )
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        unit: Floats = vectors / (lengths + 1e-12)
        return unit
