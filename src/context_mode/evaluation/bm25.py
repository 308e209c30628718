"""What we compare recall with: the latest turn, and the best messages by BM25."""

from collections import Counter, defaultdict
from datetime import datetime
from itertools import chain

import numpy as np

from context_mode import Conversation
from context_mode.loading import counter_for
from context_mode.messages.counting import MESSAGE_FRAMING, REQUEST_FRAMING
from context_mode.messages.message import Entry
from context_mode.strategies.recall.arrays import Floats
from context_mode.text.rarity import rarity
from context_mode.text.terms import terms

_K1 = 1.2
_B = 0.75
# A message gets these shares of the scores of the five around it, itself included.
_NEIGHBOUR_SHARES = (0.2, 0.4, 1.0, 0.4, 0.2)
_LATEST_TURN_SHARE = 0.25  # of the budget; a longer turn is only searched
_MOST_CANDIDATES = 500


class Bm25Search:
    """A search with a conversation's history, budget, tokenizer and safety margin.

    Each message is indexed and quoted whole, with its date and its speaker.
    """

    def __init__(self, chat: Conversation) -> None:
        settings = chat.settings
        entries = chat.entries
        self._counter = counter_for(settings)
        limit = int(settings.budget_for() / settings.safety)

        self._lines = list(map(_line_of, entries, chat.times))
        self._line_tokens = [self._counter.text(line) + 1 for line in self._lines]
        self._kept = _always_kept(entries, limit)
        kept_tokens = sum(entries[index].tokens for index in self._kept)
        kept_tokens += self._counter.text(settings.system or "")
        self._room = limit - kept_tokens - REQUEST_FRAMING - MESSAGE_FRAMING

        self._postings: dict[str, dict[int, int]] = defaultdict(dict)
        lengths = np.zeros(len(entries))
        for index, line in enumerate(self._lines):
            counts = Counter(terms(line))
            lengths[index] = counts.total()
            for term, count in counts.items():
                self._postings[term][index] = count
        self._saturation = _K1 * (1 - _B + _B * lengths / lengths.mean())

    def ask(self, question: str, *, neighbours: bool = False) -> list[str]:
        """Return the texts that go with the question into its prompt."""
        scores = self._scores(question)
        if neighbours:
            reach = len(_NEIGHBOUR_SHARES) // 2
            scores = np.convolve(scores, _NEIGHBOUR_SHARES)[reach:-reach]
        room = self._room - self._counter.text(question)
        found = []
        for index in np.argsort(-scores, stable=True)[:_MOST_CANDIDATES].tolist():
            if index not in self._kept and self._line_tokens[index] <= room:
                room -= self._line_tokens[index]
                found.append(index)
        return [self._lines[index] for index in sorted(chain(found, self._kept))]

    def _scores(self, question: str) -> Floats:
        scores = np.zeros(len(self._lines))
        for term in dict.fromkeys(terms(question)):
            postings = self._postings.get(term)
            if postings is None:
                continue
            holders = list(postings)
            counts = np.array(list(postings.values()))
            weight = rarity(len(holders), len(self._lines))
            scores[holders] += weight * counts / (counts + self._saturation[holders])
        return scores


def _line_of(entry: Entry, at: datetime) -> str:
    return f"{at:%Y-%m-%d} {entry.name or entry.role}: {entry.message.full_text}"


def _always_kept(entries: list[Entry], limit: int) -> set[int]:
    """Return the indices of the system messages and, if it is short, the last turn."""
    kept = {entry.index for entry in entries if entry.role == "system"}
    latest = [entry for entry in entries if entry.turn == entries[-1].turn]
    if sum(entry.tokens for entry in latest) <= _LATEST_TURN_SHARE * limit:
        kept.update(entry.index for entry in latest)
    return kept
