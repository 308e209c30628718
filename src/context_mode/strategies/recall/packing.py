"""Takes passages while their quotes fit, labels included."""

import re
from collections.abc import Sequence, Set

from context_mode.strategies.recall import tuning
from context_mode.strategies.recall.passage_index import NOBODY, TOKENS, PassageIndex
from context_mode.strategies.recall.passages import Passage
from context_mode.text.sentences import sentences
from context_mode.text.terms import terms

SPEAKER_TOKENS = 4  # about what a quote takes beside its words
LEAST_ROOM = 12  # with less, hardly any passage fits
_DATE_TOKENS = 8
_TURN_TOKENS = 5
_TIME_TOKENS = 5
_MARK_TOKENS = 2  # of the mark for what is left out
_NOTE_TOKENS = 14  # of the note that a message is too long
# A message such as a phone number, a date or a code, with no words around it.
_BARE_VALUE = re.compile(r"[\W\d_]*\d[\W\d_]*|[!-~]*[@\d][!-~]*")
_LONGEST_VALUE = 60
_MOST_ANSWER_TERMS = 2  # of an answer in words, such as "The blue one"


def date_tokens(at: float | None) -> int:
    """Return the tokens of the line that dates a quote, or gives its turn."""
    return _TURN_TOKENS if at is None else _DATE_TOKENS


class PassagePacker:
    """The passages taken so far, of those before `end`, and the room that is left."""

    def __init__(self, index: PassageIndex, end: int, room: int) -> None:
        self.room = room
        self.taken: dict[int, Passage] = {}  # by number, the most valuable first
        self._index = index
        self._end = end
        self._messages: set[int] = set()
        self._sittings: dict[int, set[int]] = {}  # those with a quote, by date

    def add(self, numbers: Sequence[int]) -> None:
        """Take each of these passages that fits."""
        misfits = 0
        for number, index, start, end, tokens in self._rows(numbers):
            if self.room < LEAST_ROOM or misfits == tuning.MOST_MISFITS:
                return
            if number not in self.taken and tokens <= self.room:
                self._take(number, index, start, end, tokens)
            if number not in self.taken:
                misfits += 1

    def most_tokens(self, numbers: Sequence[int]) -> int:
        """Return what these passages take if each needs a heading of its own."""
        framing = SPEAKER_TOKENS + _DATE_TOKENS
        return sum(tokens + framing for *_, tokens in self._rows(numbers))

    def add_sentences(self, numbers: Sequence[int], wanted: Set[str]) -> None:
        """Take of each passage only the sentences from its first match to its last."""
        for number, index, start, end, tokens in self._rows(numbers):
            if self.room < LEAST_ROOM:
                return
            if number in self.taken:
                continue
            text = self._index.said[index].source[start:end]
            first, last = _matching_span(text, wanted)
            part = round(tokens * (last - first) / len(text))
            self._take(number, index, start + first, start + last, part)

    def add_all(self, numbers: range, most: float) -> bool:
        """Take all of these passages or, if they cost more than `most`, none."""
        if len(numbers) > self.room:
            return False
        rows = self._rows([number for number in numbers if number not in self.taken])
        messages = {index for _, index, *_ in rows}
        cost = sum(tokens for *_, tokens in rows) + SPEAKER_TOKENS * len(messages)
        if rows and cost + _DATE_TOKENS > min(most, self.room):
            return False
        for row in rows:
            self._take(*row)
        return True

    def add_opening(self, numbers: range, most: float) -> None:
        """Take the start of a message that does not fit, noting that it does not."""
        free = self.room - _NOTE_TOKENS - SPEAKER_TOKENS - _DATE_TOKENS
        room = min(most, free)
        if room <= 0:
            return
        self.room -= _NOTE_TOKENS
        for number, index, start, end, tokens in self._rows(numbers):
            if tokens > room:
                if number > numbers.start:
                    return
                end = start + int((end - start) * room / tokens)
                tokens = int(room)
            self._take(number, index, start, end, tokens)
            if number in self.taken:
                self.taken[number].too_long = True
            room -= tokens

    def _rows(self, numbers: Sequence[int]) -> list[tuple[int, ...]]:
        """Return the number, message, start, end and tokens of those on offer."""
        offered = [number for number in numbers if number < self._end]
        if not offered:
            return []
        columns = self._index.columns(offered)[: TOKENS + 1].tolist()
        return list(zip(offered, *columns, strict=True))

    def _take(self, number: int, index: int, start: int, end: int, tokens: int) -> None:
        said = self._index.said[index]
        if self._is_bare_answer(index):
            question = range(number - 1, number)
            if not self.add_all(question, self.room - tokens - SPEAKER_TOKENS):
                return
        if start and number - 1 not in self.taken:
            tokens += _MARK_TOKENS
        if end < len(said.source) and number + 1 not in self.taken:
            tokens += _MARK_TOKENS
        if index not in self._messages:
            tokens += self._framing(index)
        if said.source[end - 1].isalnum():
            tokens += 1  # a line break shares a token only with punctuation
        if tokens <= self.room:
            self.room -= tokens
            self._messages.add(index)
            self._sittings.setdefault(said.label, set()).add(said.sitting)
            self.taken[number] = Passage(index, start, end, 0.0, said.source)

    def _is_bare_answer(self, index: int) -> bool:
        """Tell whether a message means nothing without the question before it."""
        said = self._index.said[index]
        if len(said.source) > _LONGEST_VALUE or said.sitting == index:
            return False
        asked = self._index.said[index - 1].source.rstrip().endswith(("?", "？"))
        if not asked:
            return False
        if _BARE_VALUE.fullmatch(said.source.strip()):
            return True
        return len(terms(said.source)) <= _MOST_ANSWER_TERMS

    def _framing(self, index: int) -> int:
        """Return what one more message adds in names, headings and marks."""
        said = self._index.said[index]
        name = said.name_tokens + 1
        sittings = self._sittings.get(said.label)
        if sittings is None:
            return name + date_tokens(said.at)
        if said.sitting not in sittings and said.at is not None:
            # With its second sitting, a day's first one gets a time too.
            times = 2 if len(sittings) == 1 else 1
            return name + times * _TIME_TOKENS

        tokens = name + 1  # for the line that stands for the messages between
        for beside in (index - 1, index + 1):
            if beside in self._messages:
                tokens -= 1
                is_same = self._index.said[beside].speaker == said.speaker
                if is_same and said.speaker != NOBODY:
                    tokens -= name  # a run of messages has one name
        return tokens


def _matching_span(text: str, wanted: Set[str]) -> tuple[int, int]:
    """Return the span of the sentences that hold a wanted term, or else of the text."""
    matching = [each for each in sentences(text) if not wanted.isdisjoint(terms(each))]
    if not matching:
        return 0, len(text)
    return text.find(matching[0]), text.rfind(matching[-1]) + len(matching[-1])
