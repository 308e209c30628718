"""The extractive digest: the sentences before a cut that are most worth their tokens, word for word."""

import re
from bisect import bisect_left, insort
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass

from context_mode.core.labels import Labels, inert
from context_mode.core.messages import Entry
from context_mode.memory.longterm import draw
from context_mode.memory.references import is_filler
from context_mode.memory.rules import RuleBook
from context_mode.memory.terms import terms
from context_mode.memory.text import own_words, sentences, without_our_blocks

_IDENTIFIER = re.compile(r"(?:[A-Za-z][-_#]?|#)\d{3}|\d{5}|\d{3}-\d{3}|\w@\w+\.\w|\w/[\w.-]{1,60}[/.]\w", re.ASCII)
_LONG_NUMBER = re.compile(r"[0-9]{5}|[A-Z][-_]?[0-9]{4}")
_MONTH = r"(?:Jan|Feb|Ma[ry]|Apr|Ju[nl]|Aug|Sep|Oct|Nov|Dec)"
_AMOUNT = re.compile(
    r"[$€£¥￥]\s?\d|\d[-/:.]\d|\d\s?(?:[%元块塊万萬年月日号號点點岁歲]|(?:[ap]m|k|st|[nr]d|th)\b|dollars|euros)"
    rf"|\b{_MONTH}\w{{0,6}} \d|\d {_MONTH}"
)
_MAYBE_EXACT = re.compile(r"[0-9/@]")
_FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y|[Ww]e|[Oo]ur)\b|我")
_CONCLUSION = re.compile(
    r"(?i:^\W{0,4}(?:so|therefore|in short|in summary|in conclusion|overall|bottom line)\b"
    r"|\b(?:I(?:'d| would)? (?:recommend|suggest)|decided|let's go with|root cause)\b)"
    r"|所以|因此|[总總]之|[综綜]上|[结結][论論]|建[议議]|[决決]定"
)
_ASKS = ("?", "？", "吗", "嗎", "呢")

_READ_CHARACTERS = 3000  # of each end of a message
_SHORT_REPLY = 400
_LONGEST_SENTENCE = 400
_FACTS_SHARE = 0.6
_LABEL_TOKENS = 6  # on average, since a date is given only when it changes
_LOOK_BACK = 400  # messages; prose older than this never wins
_FADING = 0.02  # of a prose line's score, for each message since
_GIVE_UP = 12  # lines in a row that did not fit


@dataclass(slots=True, eq=False)
class Line:
    index: int
    order: int
    text: str
    score: float
    tokens: int = 0  # counted when first needed
    slot: str | None = ""  # the attribute that it states, such as an address; "" until it is needed


class Digest:
    """Always chosen from the log itself, never from an earlier digest, so it does not decay."""

    def __init__(self, count: Callable[[str], int], rules: RuleBook) -> None:
        self._count, self._rules = count, rules
        self._facts: list[Line] = []  # of the first `_read` messages; the best and newest last
        self._read = 0
        self._prose: dict[int, list[Line]] = {}

    def truncate(self, length: int) -> None:
        if length < self._read:
            self._facts = [line for line in self._facts if line.index < length]
            self._prose = {index: lines for index, lines in self._prose.items() if index < length}
            self._read = length

    def choose(
        self,
        entries: Sequence[Entry],
        cut: int,
        tokens: int,
        *,
        prose_tokens: int,
        shown: int | None = None,
        favoured: Set[str] = frozenset(),
    ) -> list[Line]:
        """Lines in about `tokens`, the most valuable first. Message `shown` is in the prompt, though before the cut."""
        for entry in entries[self._read : cut]:
            for line in self._facts_of(entry):
                insort(self._facts, line, key=lambda line: line.score)
        self._read = max(self._read, cut)
        chosen: dict[str, Line] = {}  # by text, so that a repeat is left out

        def facts() -> Iterator[Line]:
            return (line for line in reversed(self._facts) if line.index < cut and line.index != shown)

        left = tokens - self._take(facts(), int(tokens * _FACTS_SHARE), chosen)
        prose = self._recent(entries, cut, shown, min(left, prose_tokens), favoured)
        left -= self._take(prose, min(left, prose_tokens), chosen)
        self._take(facts(), left, chosen)
        return _without_outdated(list(chosen.values()), entries)

    def last_word(self, entries: Sequence[Entry], cut: int, tokens: int) -> list[Line]:
        """One line on where things stood: the last thing of substance that the user said."""
        for entry in reversed(entries[max(0, cut - 20) : cut]):
            lines = [line for line in self._prose_of(entry) if self._tokens(line) <= tokens]
            if lines and entry.role == "user":
                return [max(lines, key=lambda line: (line.score, line.tokens))]
        return []

    def _take(self, lines: Iterable[Line], tokens: int, chosen: dict[str, Line]) -> int:
        used = misses = 0
        for line in lines:
            if line.text in chosen:
                continue
            if used + self._tokens(line) <= tokens:
                chosen[line.text] = line
                used, misses = used + line.tokens, 0
            elif (misses := misses + 1) == _GIVE_UP:
                break
        return used

    def _tokens(self, line: Line) -> int:
        line.tokens = line.tokens or self._count(line.text) + _LABEL_TOKENS
        return line.tokens

    def _recent(
        self, entries: Sequence[Entry], cut: int, shown: int | None, tokens: int, favoured: Set[str]
    ) -> list[Line]:
        """The best of the latest prose, from a few times as much as there is room for."""
        scored, characters = [], 0
        for index in range(cut - 1, max(-1, cut - _LOOK_BACK), -1):
            if characters > tokens * (30 if favoured else 10):
                break
            if index != shown:
                for line in self._prose_of(entries[index]):
                    bonus = 1.5 if favoured and not favoured.isdisjoint(terms(line.text)) else 0
                    scored.append((line.score + bonus - _FADING * (cut - index), line))
                    characters += len(line.text)
        if len(self._prose) > 3 * _LOOK_BACK:
            self._prose = {index: lines for index, lines in self._prose.items() if index >= cut - _LOOK_BACK}
        scored.sort(key=lambda pair: -pair[0])
        return [line for _, line in scored]

    def _facts_of(self, entry: Entry) -> list[Line]:
        """Exact facts, would-be rules and the opening request: they compete however old they are."""
        doubtful = self._rules.doubtful.get(entry.index, ())
        opening = entry.role == "user" and entry.turn == 1
        if entry.role == "user" or (entry.role == "assistant" and len(entry.text) <= _SHORT_REPLY):
            wanted = _MAYBE_EXACT
        elif entry.role == "assistant" and len(entry.text) <= _READ_CHARACTERS:
            wanted = _LONG_NUMBER
        else:
            return []
        if not (doubtful or opening or wanted.search(entry.text)):
            return []
        lines = [Line(entry.index, entry.text.find(text), text, 4.5) for text in doubtful]
        pasted = len(entry.text) > _READ_CHARACTERS // 2
        for order, text in self._sentences(entry):
            exact = (
                (3 if _IDENTIFIER.search(text) else 1.5 if _AMOUNT.search(text) else 0) if wanted.search(text) else 0
            )
            if opening and order < 200 and not is_filler(text):
                exact = max(exact, 2)
            if exact and not any(text in other for other in doubtful):
                lines.append(
                    Line(entry.index, order, text, exact + _standing(entry, text) - 1.5 * (pasted and not opening))
                )
        return lines

    def _prose_of(self, entry: Entry) -> list[Line]:
        """What the user said, and the conclusion of a reply, or else its opening."""
        if entry.index not in self._prose:
            said = self._sentences(entry) if entry.role in ("user", "assistant") else []
            if entry.role == "assistant" and len(entry.text) > _SHORT_REPLY:
                concluding = [pair for pair in said[-4:] + said[:2] if _CONCLUSION.search(pair[1])]
                said = concluding[:1] or [pair for pair in said[:4] if not pair[1].endswith((":", "：", "!"))][:1]
            elif len(said) > 6:
                said = said[:4] + said[-2:]
            self._prose[entry.index] = [
                Line(entry.index, order, text, _standing(entry, text) + bool(_CONCLUSION.search(text)))
                for order, text in said
                if len(text) >= (12 if text.isascii() else 5) and not is_filler(text)
            ]
        return self._prose[entry.index]

    def _sentences(self, entry: Entry) -> list[tuple[int, str]]:
        """With their places in the message. Rules have a list of their own, and a retired one must not come back."""
        text = without_our_blocks(entry.text)
        if len(text) > 2 * _READ_CHARACTERS:
            said = sentences(text[:_READ_CHARACTERS])[:-1] + sentences(text[-_READ_CHARACTERS:])[1:]
        else:
            said = sentences(text)
        own, rules, found, place = own_words(text), self._rules_in(entry), [], 0
        for sentence in said:
            place = text.find(sentence, place)
            if len(sentence) <= _LONGEST_SENTENCE and (own is text or sentence in own) and sentence not in rules:
                found.append((place, sentence))
        return found

    def _rules_in(self, entry: Entry) -> str:
        rules = self._rules.rules
        start = bisect_left(rules, entry.index, key=lambda rule: rule.index)
        return "\n".join(
            rule.text for rule in rules[start : bisect_left(rules, entry.index + 1, key=lambda rule: rule.index)]
        )


def write(lines: Iterable[Line], entries: Sequence[Entry], labels: Labels) -> str:
    """The lines in time order: each message under its speaker, with the date wherever it changes."""
    written: list[str] = []
    date, last = None, None
    for line in sorted(lines, key=lambda line: (line.index, line.order)):
        if last and last.index == line.index:
            written[-1] += (" " if line.order <= last.order + len(last.text) + 2 else " … ") + inert(line.text)
        else:
            entry = entries[line.index]
            when = labels.when(entry)
            written.append(f"{'' if when == date else f'[{when}] '}{labels.speaker(entry)}: {inert(line.text)}")
            date = when
        last = line
    return "\n".join(written)


def _standing(entry: Entry, text: str) -> float:
    """The user's statements, above all about themselves, count for more than their questions or a reply."""
    if entry.role != "user":
        return 0.5 * (not text.endswith(_ASKS))
    return 1 if text.endswith(_ASKS) else 1.5 + 0.5 * bool(_FIRST_PERSON.search(text))


def _without_outdated(lines: list[Line], entries: Sequence[Entry]) -> list[Line]:
    """Of the values that one speaker gave for one attribute, only the newest."""
    newest: dict[tuple[str | None, str], int] = {}
    for line in lines:
        if line.slot == "":
            drawn = draw(line.text, 0) if entries[line.index].role == "user" else []
            line.slot = drawn[0].slot if len(drawn) == 1 and drawn[0].text == line.text else None
        if line.slot:
            key = entries[line.index].name, line.slot
            newest[key] = max(newest.get(key, 0), line.index)
    return [line for line in lines if not line.slot or newest[entries[line.index].name, line.slot] == line.index]
