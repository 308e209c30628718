"""What recall knows of a log: its passages, the passages of each term, and its sittings and speakers."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from context_mode.core.messages import Entry
from context_mode.memory.recall.passages import Passage, spans
from context_mode.memory.terms import CUE, lexicon, terms, terms_and_cues
from context_mode.memory.text import without_our_blocks

ROLES = ("user", "assistant", "tool", "system")
USER, TOOL = ROLES.index("user"), ROLES.index("tool")
DAY = 86_400
NO_DAY = -(10**8)
NOBODY = -1

_WHOLE_TOKENS = {"user": 220, "assistant": 130, "tool": 130}  # a message up to this size is one passage
_PASSAGE_TOKENS = 80
_FRAMING_TOKENS = 3
_COUNTED_CHARACTERS = 4_000
_TOOL_HEAD, _TOOL_TAIL = 150_000, 50_000  # the characters of a tool result that are indexed
_SHORTEST_SITTING = 3  # messages; the answer to a greeting opens no sitting of its own
_PAUSE_SECONDS = 1_800


class Table:
    """Columns of integers that grow at the end."""

    def __init__(self, columns: int) -> None:
        self._cells = np.empty((columns, 16), np.int32)
        self.length = 0

    def extend(self, rows: Sequence[tuple[int, ...]]) -> None:
        if not rows:
            return
        columns, room = self._cells.shape
        end = self.length + len(rows)
        if end > room:
            grown = np.empty((columns, end + end // 4 + 16), np.int32)
            grown[:, :room] = self._cells
            self._cells = grown
        self._cells.T[self.length : end] = rows
        self.length = end

    def first(self, rows: int) -> NDArray[np.int32]:
        return self._cells[:, :rows]


# The columns of Catalog.passages and of Catalog.messages.
MESSAGE, START, END, TOKENS, NEW_TERMS, CUES, WHOLE = range(7)
SITTING, ROLE, SPEAKER, DAYS, TURN, STANCE = range(6)


class Said(NamedTuple):
    """One message."""

    source: str
    at: float | None
    passages_end: int
    sitting: int  # the index of its first message; a pause or a greeting opens the next


_NOTHING_SAID = Said("", None, 0, 0)


@cache
def cue_bits() -> dict[str, int]:
    return {CUE + name: 1 << place for place, name in enumerate(lexicon().cue_names)}


def analyse(text: str) -> tuple[set[str], int]:
    """The terms of a text, and its cues as bits."""
    bits = cue_bits()
    found = set(terms_and_cues(text))
    cues = found.intersection(bits)
    found -= cues
    return found, sum(map(bits.__getitem__, cues))


class Catalog:
    """Nothing in it depends on later messages, so its first rows are the catalog of the log's first messages."""

    def __init__(self, count: Callable[[str], int]) -> None:
        self._count = count
        self.said: list[Said] = []
        self.messages = Table(6)
        self.passages = Table(7)
        self.postings: defaultdict[str, array[int]] = defaultdict(partial(array, "i"))
        self._speakers: dict[str, int] = {}  # a speaker's number is the index of their first message
        self.speakers_by_term: dict[str, list[int]] = {}

    def passages_before(self, index: int) -> int:
        return self.said[index - 1].passages_end if index else 0

    def passage(self, number: int, score: float = 0.0) -> Passage:
        index, start, end = self.passages.first(number + 1)[: END + 1, number].tolist()
        return Passage(index, start, end, score, self.said[index].source)

    def extend(self, entries: Sequence[Entry]) -> None:
        messages: list[tuple[int, ...]] = []
        passages: list[tuple[int, ...]] = []
        postings, number, bits = self.postings, self.passages.length, cue_bits()
        greeting, me, stance = bits["#greeting"], bits["#me"], bits["#stance"] | bits["#limit"] | bits["#taste"]
        last = self.said[-1] if self.said else _NOTHING_SAID
        for index, entry in enumerate(entries, len(self.said)):
            source = "" if entry.role == "system" else without_our_blocks(entry.text)
            opening = 0
            for start, end, tokens in self._cut(entry, source):
                found, cues = analyse(source[start:end])
                known = len(postings)
                for term in found:
                    postings[term].append(number)
                passages.append((index, start, end, tokens, len(postings) - known, cues, end - start == len(source)))
                number += 1
                opening = opening if start else cues
            paused = entry.at is not None and last.at is not None and abs(entry.at - last.at) >= _PAUSE_SECONDS
            greets = opening & greeting and entry.role != "tool" and index - last.sitting >= _SHORTEST_SITTING
            last = Said(source, entry.at, number, index if paused or greets else last.sitting)
            self.said.append(last)
            day = NO_DAY if entry.at is None else int(entry.at // DAY)
            takes_stance = bool(entry.role == "user" and opening & me and opening & stance)
            role, speaker = ROLES.index(entry.role), self._speaker(entry, index)
            messages.append((last.sitting, role, speaker, day, entry.turn, takes_stance))
        self.messages.extend(messages)
        self.passages.extend(passages)

    def truncate(self, length: int) -> None:
        if length >= len(self.said):
            return
        kept = self.passages_before(length)
        for number in range(kept, self.passages.length):
            for term in analyse(self.passage(number).text)[0]:
                self.postings[term].pop()
                if not self.postings[term]:
                    del self.postings[term]
        del self.said[length:]
        self.messages.length, self.passages.length = length, kept
        self._speakers = {name: first for name, first in self._speakers.items() if first < length}
        for speakers in self.speakers_by_term.values():
            speakers[:] = [first for first in speakers if first < length]

    def _cut(self, entry: Entry, source: str) -> Iterator[tuple[int, int, int]]:
        """The start, end and estimated tokens of each passage."""
        if not source or source.isspace():
            return
        length = len(source)
        if entry.message.get("content") is source and entry.message.keys() <= {"role", "content", "tool_call_id"}:
            rate = max(1, entry.tokens - _FRAMING_TOKENS) / length
        else:  # Entry.tokens also counts a name, calls, images, reasoning or our blocks
            rate = max(1, self._count(source[:_COUNTED_CHARACTERS])) / min(length, _COUNTED_CHARACTERS)
        size = max(40, round(_PASSAGE_TOKENS / rate))
        cuts: Iterator[tuple[int, int]]
        if entry.role == "tool" and length > _TOOL_HEAD + _TOOL_TAIL:
            cuts = chain(spans(source, 0, _TOOL_HEAD, size), spans(source, length - _TOOL_TAIL, length, size))
        else:
            cuts = spans(source, 0, length, length if rate * length <= _WHOLE_TOKENS[entry.role] else size)
        for start, end in cuts:
            yield start, end, round(rate * (end - start))

    def _speaker(self, entry: Entry, index: int) -> int:
        name = entry.name
        if not name or entry.role not in ("user", "assistant"):
            return NOBODY
        if name not in self._speakers:
            self._speakers[name] = index
            for term in set(terms(name[:64])):
                self.speakers_by_term.setdefault(term, []).append(index)
        return self._speakers[name]
