"""What to quote for "What did we talk about last time?".

Such a question shares no word with its answer, so no ranker can find that.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

from context_mode.messages.counting import Counter
from context_mode.messages.message import Entry
from context_mode.strategies.user_facts.withholding import Said
from context_mode.text.dates import days_named
from context_mode.text.folding import folded
from context_mode.text.languages import any_word_of, pattern, words
from context_mode.text.own_words import without_our_blocks
from context_mode.text.references import is_filler
from context_mode.text.sentences import ends, sentences
from context_mode.text.times import DAY
from context_mode.text.topics import key_terms

if TYPE_CHECKING:
    from context_mode.strategies.recall import Passage

_MOST_TOKENS = 900
_SHARE = 0.3  # of the room for quotes, when the ranker has a topic to search for
_QUOTE_CHARACTERS = 300  # that are quoted of each message
_LABEL_TOKENS = 6
_LEAST_TOKENS = 20  # with less left, nothing more is tried
_QUERY_END_CHARACTERS = 300
_MOST_CONVERSATIONS = 5  # of the days that a question names


def is_asked_for(text: str) -> bool:
    return bool(pattern("past.recap").search(folded(ends(text, _QUERY_END_CHARACTERS))))


def is_all_that_is_asked(text: str) -> bool:
    """Tell whether a message asks for a recap, and names no topic to search for."""
    read = folded(ends(text, _QUERY_END_CHARACTERS))
    rest, asks = pattern("past.recap").subn(" ", read)
    return asks > 0 and key_terms(_recap_words().sub(" ", rest)) <= _recap_terms()


@cache
def _recap_words() -> re.Pattern[str]:
    """Return the words as listed. Their stems depend on the language that is told."""
    return re.compile(any_word_of(words("past.words")))


@cache
def _recap_terms() -> frozenset[str]:
    return key_terms(" ".join(words("past.words")))


def passages(
    asked: Entry,
    logs: Iterable[list[int]],
    entries: Sequence[Entry],
    tokens: int,
    counter: Counter,
) -> list[Passage]:
    """Return the outline of the latest conversation, or of those of a named day.

    `logs` has the numbers of each conversation's entries, the latest first.
    """
    from context_mode.strategies.recall import Passage

    chosen = _logs_meant(asked, logs, entries)
    if not is_all_that_is_asked(asked.own_text):
        tokens = int(_SHARE * tokens)
    room = min(_MOST_TOKENS, tokens)
    found = []
    for log in chosen:
        left = room // len(chosen)
        for entry in _by_importance([entries[number] for number in log]):
            text = without_our_blocks(entry.text)
            passage = Passage(entry.index, 0, _opening_length(text), 0.0, text)
            cost = counter.text(passage.text) + _LABEL_TOKENS
            if cost <= left:
                found.append(passage)
                left -= cost
            if left < _LEAST_TOKENS:
                break
    return found


def _logs_meant(
    asked: Entry, logs: Iterable[list[int]], entries: Sequence[Entry]
) -> list[list[int]]:
    def day_of(entry: Entry) -> int:
        return int((entry.at or 0) // DAY)

    days = days_named(
        folded(ends(asked.own_text, _QUERY_END_CHARACTERS)), day_of(asked)
    )
    latest: list[list[int]] = []
    on_days: list[list[int]] = []
    for log in logs:
        latest = latest or [log]
        if days is None or len(on_days) == _MOST_CONVERSATIONS:
            break
        first, last = days
        if said := [each for each in log if first <= day_of(entries[each]) <= last]:
            on_days.append(said)
    return on_days or latest


def _by_importance(log: list[Entry]) -> Iterator[Entry]:
    """Yield how it began and ended, then the user's other messages, then replies."""
    said = list(filter(has_substance, log))
    requests = [entry for entry in said if entry.role == "user"]
    replies = [entry for entry in said if entry.role == "assistant"]
    ordered = [*requests[:1], *requests[-1:], *replies[-1:]]
    ordered += [*_spread(requests), *reversed(replies)]
    yield from {entry.index: entry for entry in ordered}.values()


def _spread(entries: list[Entry]) -> Iterator[Entry]:
    """Yield entries, with repeats, so that the first few span all of them."""
    stride = len(entries)
    while stride:
        yield from entries[::-stride]
        stride //= 2


def has_substance(entry: Said) -> bool:
    """Tell whether a message does more than greet or thank."""
    if entry.role not in ("user", "assistant") or not entry.text.strip():
        return False
    return not is_filler(entry.text)


def _opening_length(text: str) -> int:
    """Return the length of a text's first sentences, or else of its first words."""
    if len(text) <= _QUOTE_CHARACTERS:
        return len(text)
    opening = text[:_QUOTE_CHARACTERS]
    whole = sentences(opening)[:-1]
    if whole:
        return opening.rindex(whole[-1]) + len(whole[-1])
    return opening.rfind(" ") + 1 or len(opening)
