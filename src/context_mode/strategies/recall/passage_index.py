"""What recall knows of a log: its passages, terms, sittings and speakers."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from context_mode.messages.counting import MESSAGE_FRAMING
from context_mode.messages.message import Entry
from context_mode.strategies.batching import batches
from context_mode.strategies.recall import tuning
from context_mode.strategies.recall.arrays import Integers, Table
from context_mode.strategies.recall.inverting import invert
from context_mode.strategies.recall.passages import Passage, spans
from context_mode.strategies.recall.postings import Numbers, Postings
from context_mode.strategies.recall.sources import indexed_text, leading_results
from context_mode.strategies.snapshot import Snapshot
from context_mode.text.terms import CUE, lexicon, terms, terms_and_cues
from context_mode.text.times import DAY

# The columns of `PassageIndex.passages`. CUES has a bit for each cue. NEW_TERMS counts
# those that no earlier passage holds, and ANSWERS says that a question came before.
MESSAGE, START, END, TOKENS, CUES, NEW_TERMS, ANSWERS = range(7)
# The columns of `PassageIndex.messages`. The last four are 0 or 1. A short message is
# one passage, and a stance is a like, a dislike or a limit of the user's.
SITTING, SPEAKER, DAYS, IS_SHORT, IS_USER, IS_TOOL, IS_STANCE = range(7)

_NO_DAY = -(10**8)
NOBODY = -1
_LONGEST_NAME = 64
_ADDRESS = re.compile(r"(?P<opening>\w+),? (?P<name>[A-Z][a-z]+)(?:[!,.]|$)")
_SHORTEST_PASSAGE_CHARACTERS = 40
_COUNTED_CHARACTERS = 4_000  # enough to tell how many tokens a character takes
# The characters of a tool result that are indexed.
_TOOL_HEAD = 150_000
_TOOL_TAIL = 50_000
_BATCH_TOKENS = 500_000  # a larger batch is a little quicker, and takes more memory
_LEAST_INVERTED = 100  # passages; fewer are indexed sooner one by one

Row = tuple[int, ...]


class Said(NamedTuple):
    """One message."""

    source: str
    at: float | None
    role: str
    label: int  # from `date_label`
    passages_end: int
    closing_cues: int  # of the latest passage
    sitting: int  # the index of its first message; a pause or a greeting opens the next
    speaker: int  # the index of their first message, if they have a name
    name_tokens: int


class _Name(NamedTuple):
    """A word that names a speaker."""

    speaker: int
    since: int  # the index of the message that shows it


_NOTHING_SAID = Said("", None, "", 0, 0, 0, 0, NOBODY, 0)
_DERIVED = slice(3, None)  # the fields that a snapshot keeps


@cache
def cue_bits() -> dict[str, int]:
    """Return the bit of each cue, by its name."""
    return {name: 1 << place for place, name in enumerate(lexicon().cue_names)}


@cache
def _bits_by_term() -> dict[str, int]:
    return {CUE + name: bit for name, bit in cue_bits().items()}


def analyse(text: str) -> tuple[set[str], int]:
    """Return the terms of a text, and its cues as bits."""
    found = set(terms_and_cues(text))
    cues = lexicon().cue_terms & found
    found -= cues
    return found, sum(map(_bits_by_term().__getitem__, cues))


def date_label(entry: Entry) -> int:
    """Return a number that quotes share if they stand under one date, or one turn."""
    if entry.at is None:
        return -1 - entry.turn
    return abs(int(entry.at // DAY))


class PassageIndex:
    """The passages of a log, and the terms that they hold.

    A passage is known by its number, and a message by its index. Nothing here depends
    on later messages, so the first rows are the index of the log's first messages.
    """

    def __init__(self, count: Callable[[str], int]) -> None:
        self._count = count
        self.said: list[Said] = []
        self.messages = Table(IS_STANCE + 1, np.int32)
        self.passages = Table(ANSWERS + 1, np.int64)
        self._postings = Postings()
        # A speaker's number is the index of their first message.
        self._speakers: dict[str, int] = {}
        self.names: dict[str, _Name] = {}  # by term

    # Reading

    def passages_before(self, index: int) -> int:
        return self.said[index - 1].passages_end if index else 0

    def passages_of(self, index: int) -> range:
        return range(self.passages_before(index), self.said[index].passages_end)

    def columns(self, numbers: Integers | Sequence[int]) -> Integers:
        """Return the columns of these passages."""
        return self.passages.at(numbers)

    def passage(self, number: int, score: float = 0.0) -> Passage:
        index, start, end = self.passages.first(number + 1)[: END + 1, number].tolist()
        return Passage(index, start, end, score, self.said[index].source)

    def holders(self, words: list[str], passages: int) -> list[Numbers]:
        """Return, for each term, those of the first passages that hold it."""
        end = passages if passages < self.passages.length else None
        return self._postings.of(words, end)

    def speakers_named(self, words: Iterable[str], upto: int) -> dict[str, int]:
        """Return the speaker that each word names, by what the first messages show."""
        named = {}
        for word in filter(self.names.__contains__, words):
            name = self.names[word]
            if name.since < upto:
                named[word] = name.speaker
        return named

    # Writing

    def extend(self, entries: Sequence[Entry]) -> None:
        for batch in batches(entries, _BATCH_TOKENS):
            self._add_batch(batch)

    def truncate(self, length: int) -> None:
        if length >= len(self.said):
            return
        kept = self.passages_before(length)
        lost_terms: set[str] = set()
        for number in range(kept, self.passages.length):
            found, _ = analyse(self.passage(number).text)
            lost_terms |= found
        self._postings.truncate(kept, lost_terms)
        del self.said[length:]
        self.messages.length = length
        self.passages.length = kept
        self._speakers = {
            name: first for name, first in self._speakers.items() if first < length
        }
        self.names = {
            term: name for term, name in self.names.items() if name.since < length
        }

    def snapshot(self, start: int, end: int) -> Snapshot:
        """Return what was derived from these messages."""
        first = self.passages_before(start)
        last = self.passages_before(end)
        return self._postings.snapshot(first, last) | {
            "said": [said[_DERIVED] for said in self.said[start:end]],
            "messages": self.messages.first(end).T[start:],
            "passages": self.passages.first(last).T[first:],
        }

    def restore(self, snapshot: Snapshot, entries: Sequence[Entry]) -> None:
        """Fill an empty index."""
        self._postings.restore(snapshot)
        self.messages.extend(snapshot["messages"])
        self.passages.extend(snapshot["passages"])
        for entry, derived in zip(entries, snapshot["said"], strict=True):
            self._speaker(entry, len(self.said))
            self.said.append(Said(indexed_text(entry), entry.at, entry.role, *derived))

    def _last(self) -> Said:
        return self.said[-1] if self.said else _NOTHING_SAID

    def _add_batch(self, entries: Sequence[Entry]) -> None:
        sources = list(map(indexed_text, entries))
        cuts = list(map(list, map(self._cut, entries, sources)))
        texts = [
            source[start:end]
            for source, own in zip(sources, cuts, strict=True)
            for start, end, _ in own
        ]
        found = self._add_terms(texts)

        question = cue_bits()["question"]
        cues = self._last().closing_cues
        message_rows = []
        passage_rows = []
        for entry, source, own in zip(entries, sources, cuts, strict=True):
            rows: list[Row] = []
            for cut in own:
                answers = bool(cues & question)
                cues, new_terms = next(found)
                rows.append((len(self.said), *cut, cues, new_terms, answers))
            passage_rows += rows
            message_rows.append(self._add_message(entry, source, rows))
        self.messages.extend(message_rows)
        self.passages.extend(passage_rows)

    def _add_terms(self, texts: list[str]) -> Iterator[tuple[int, int]]:
        """Index the next passages, and return their CUES and NEW_TERMS."""
        if len(texts) >= _LEAST_INVERTED:
            return self._add_inverted(texts)
        added = []
        for number, text in enumerate(texts, self.passages.length):
            found, cues = analyse(text)
            added.append((cues, self._postings.add(found, number)))
        return iter(added)

    def _add_inverted(self, texts: list[str]) -> Iterator[tuple[int, int]]:
        bits = _bits_by_term()
        inverted = invert(texts, leading=bits)
        cued = inverted.between(0, len(bits))
        cues = np.zeros(len(texts), np.int64)
        np.add.at(cues, cued.holders, np.repeat([*bits.values()], np.diff(cued.bounds)))

        held = inverted.between(len(bits), len(inverted.terms))
        is_new = self._postings.add_inverted(held, self.passages.length)
        first_holders = held.holders[held.bounds[:-1][np.array(is_new, bool)]]
        new_terms = np.bincount(first_holders, minlength=len(texts))
        return zip(cues.tolist(), new_terms.tolist(), strict=True)

    def _add_message(self, entry: Entry, source: str, passages: list[Row]) -> Row:
        """Note the next message, and return its row."""
        index = len(self.said)
        last = self._last()
        opening_cues = passages[0][CUES] if passages else 0
        closing_cues = passages[-1][CUES] if passages else last.closing_cues
        sitting = last.sitting
        if self._opens_sitting(entry, opening_cues):
            sitting = index
        end = last.passages_end + len(passages)
        speaker = self._speaker(entry, index)
        name_tokens = self._name_tokens(entry, speaker)
        derived = date_label(entry), end, closing_cues, sitting, speaker, name_tokens
        self.said.append(Said(source, entry.at, entry.role, *derived))

        day = _NO_DAY if entry.at is None else math.floor(entry.at / DAY)
        is_short = len(passages) == 1
        is_user = entry.role == "user"
        is_tool = entry.role == "tool"
        is_stance = is_user and _takes_stance(opening_cues)
        return sitting, speaker, day, is_short, is_user, is_tool, is_stance

    def _opens_sitting(self, entry: Entry, cues: int) -> bool:
        last = self._last()
        if is_pause(last.at, entry.at):
            return True
        if entry.role == "tool" or not cues & cue_bits()["greeting"]:
            return False
        return len(self.said) - last.sitting >= tuning.SHORTEST_SITTING

    def _cut(self, entry: Entry, source: str) -> Iterator[tuple[int, int, int]]:
        """Yield the start, end and estimated tokens of each passage."""
        if not source or source.isspace():
            return
        length = len(source)
        rate = self._tokens_per_character(entry, source)
        size = max(_SHORTEST_PASSAGE_CHARACTERS, round(tuning.PASSAGE_TOKENS / rate))
        cuts: Iterable[tuple[int, int]]
        if results := len(leading_results(entry)):
            said = spans(source, results, length, size)
            cuts = chain(_result_spans(source, results, size), said)
        elif rate * length <= tuning.WHOLE_MESSAGE_TOKENS[entry.role]:
            cuts = [(0, length)]
        elif entry.role == "tool":
            cuts = _result_spans(source, length, size)
        else:
            cuts = spans(source, 0, length, size)
        for start, end in cuts:
            yield start, end, round(rate * (end - start))

    def _tokens_per_character(self, entry: Entry, source: str) -> float:
        if entry.is_only_text and source is entry.text:
            return max(1, entry.tokens - MESSAGE_FRAMING) / len(source)
        # The entry's count also has a name, calls, images, reasoning or our blocks.
        sample = source[:_COUNTED_CHARACTERS]
        return max(1, self._count(sample)) / len(sample)

    def _name_tokens(self, entry: Entry, speaker: int) -> int:
        if not entry.name:
            return 1  # for its role
        if NOBODY < speaker < len(self.said):
            return self.said[speaker].name_tokens
        return self._count(entry.name[:_LONGEST_NAME])

    def _speaker(self, entry: Entry, index: int) -> int:
        """Note the names that a message shows, and return its speaker."""
        name = entry.name
        if not name or entry.role not in ("user", "assistant"):
            return NOBODY
        if name not in self._speakers:
            self._speakers[name] = index
            self._note_name(name, _Name(index, index))
        speaker = self._speakers[name]
        # Between two people, "Hi Kate!" tells what the other one is called. If both are
        # users, it may be said to the assistant.
        if len(self._speakers) == 2 and (called := _name_greeted(entry.text)):
            (other,) = set(self._speakers.values()) - {speaker}
            if self.said[other].role != entry.role:
                self._note_name(called, _Name(other, index))
        return speaker

    def _note_name(self, text: str, name: _Name) -> None:
        for term in terms(text[:_LONGEST_NAME]):
            self.names.setdefault(term, name)


def _result_spans(source: str, end: int, size: int) -> Iterator[tuple[int, int]]:
    """Cover the start of a text, which is a result, less the middle of a huge one."""
    if end <= _TOOL_HEAD + _TOOL_TAIL:
        return spans(source, 0, end, size)
    head = spans(source, 0, _TOOL_HEAD, size)
    return chain(head, spans(source, end - _TOOL_TAIL, end, size))


def _name_greeted(text: str) -> str | None:
    found = _ADDRESS.match(text, 0, _LONGEST_NAME)
    if found and CUE + "greeting" in terms_and_cues(found["opening"]):
        return found["name"]
    return None


def is_pause(earlier: float | None, later: float | None) -> bool:
    """Tell whether two times are too far apart for one sitting."""
    if earlier is None or later is None:
        return False
    return abs(later - earlier) >= tuning.PAUSE_SECONDS


def _takes_stance(cues: int) -> bool:
    bits = cue_bits()
    stances = bits["stance"] | bits["limit"] | bits["taste"]
    return bool(cues & bits["me"] and cues & stances)
