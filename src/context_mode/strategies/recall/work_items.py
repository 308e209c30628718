"""Pieces of work, such as a draft, a program or a list: of little use in part.

A piece is a reply, and later replies that rework it are its versions. The request
that led to it often names it where the reply does not, so both are matched.
"""

import math
import re
from functools import cache
from typing import NamedTuple

import numpy as np

from context_mode.strategies.recall import tuning
from context_mode.strategies.recall.arrays import highest
from context_mode.strategies.recall.need import strength
from context_mode.strategies.recall.packing import PassagePacker
from context_mode.strategies.recall.passage_index import (
    END,
    MESSAGE,
    START,
    TOKENS,
    PassageIndex,
)
from context_mode.strategies.recall.plain_search import weighed_terms
from context_mode.strategies.recall.postings import concatenate, latest
from context_mode.strategies.recall.query import Query
from context_mode.text.folding import folded
from context_mode.text.languages import pattern, pattern_source
from context_mode.text.terms import lexicon, terms

_ITEM_MARKS = (
    r"^[ \t#*]{0,8}(?:[-*•] |\(?\d\d?[.)、）](?!\d)|[A-Da-d][.)] |\|)"
    r"|^#{2,4} |[①-⑨]|[ ：；(（]\d[)）]"
)
_CODE_MARK = re.compile(
    r"```|~~~|^(?:def|class|function|func|fn|import|SELECT) ", re.MULTILINE
)
# These bound the time that a query takes.
_READ_CHARACTERS = 12_000  # of a message
_REQUEST_CHARACTERS = 100
_BEST_MESSAGES = 16
_LATEST_MESSAGES = 400
_MOST_VERSIONS = 12  # on either side of the best match


class _Pointer(NamedTuple):
    """The words of a query that point at code or a list, and the mark of that kind."""

    words: str
    mark: re.Pattern[str]


def asked_for(query: Query) -> list[int]:
    """Return the messages with the work that a query asks for, the likeliest first."""
    if query.follows_on and query.is_long:
        return []  # the work that it speaks of is in the latest turns
    pointer = _pointer(query.text)
    is_asked = _asks_for_work(query)
    wants_work = is_asked or _may_want_work(query)
    if not (pointer or wants_work):
        return []

    matches = _matching_replies(query)
    if pointer and not wants_work:
        matches = {
            message: held
            for message, held in matches.items()
            if _marks(query.index, message, pointer.mark)
        }
    best = max(matches.values(), default=0)
    needed = tuning.NO_NEED if is_asked else tuning.FULL_NEED
    if not pointer and strength(query, best) < needed:
        return []
    least = tuning.RIVAL_SHARE * best
    rivals = [message for message, held in matches.items() if held >= least]
    if not rivals or (query.is_question and not is_asked):
        items = rivals[:1]  # a question about it needs room for other passages too
    elif is_asked:
        items = _versions_wanted(query, rivals[0]) + rivals
    else:
        items = _versions_wanted(query, rivals[0])
    if pointer:
        # "The third item" with no topic means the latest list.
        topic = set(terms(query.text.replace(pointer.words, " "))) - lexicon().weak
        newest = _latest_with(query, pointer.mark)
        items = items + newest if topic else newest + items
    return list(dict.fromkeys(items))


def add_whole(packer: PassagePacker, query: Query, items: list[int], end: int) -> None:
    """Take each piece before a passage that fits, with its request if that is short.

    If the likeliest does not fit, take its start and say so. A mere question about it
    is better served by the passages that match.
    """
    index = query.index
    for message in items:
        whole = index.passages_of(message)
        if whole.start >= end:
            continue
        choices = extents(index, message)
        if any(packer.add_all(numbers, packer.room) for numbers in choices):
            if message and index.said[message - 1].role == "user":
                packer.add_all(index.passages_of(message - 1), tuning.LEAD_TOKENS)
        elif message == items[0] and (_asks_for_work(query) or not query.is_question):
            packer.add_opening(whole, packer.room / 2)


def extents(index: PassageIndex, message: int) -> list[range]:
    """Return the passages of a whole message, then those of just any list or code."""
    whole = index.passages_of(message)
    marks = _marks(index, message, _CODE_MARK) + _marks(index, message, _item_mark())
    if not marks:
        return [whole]
    columns = index.columns(whole)
    first = int(np.count_nonzero(columns[END] <= min(marks)))
    last = int(np.count_nonzero(columns[START] <= max(marks)))
    if len(index.said[message].source) > _READ_CHARACTERS:
        last = len(whole)
    return [whole, whole[first : last + 1]]


def _pointer(text: str) -> _Pointer | None:
    if found := pattern("work_items.points_at_code").search(text):
        return _Pointer(found[0], _CODE_MARK)
    if found := pattern("work_items.points_at_list").search(text):
        return _Pointer(found[0], _item_mark())
    return None


def _asks_for_work(query: Query) -> bool:
    """Tell whether a query's wording asks to see or change a piece of work."""
    if pattern("work_items.asks_for").search(query.text):
        return True
    if query.is_question and not pattern("work_items.request").search(query.text):
        return False
    return bool(pattern("work_items.reworks").search(query.text))


def _may_want_work(query: Query) -> bool:
    """Tell whether a query is of no other kind, as any in an unknown language is."""
    if query.is_long or query.follows_on or query.is_personal:
        return False
    return not (query.speakers or query.seeks_fact or "asks_how" in query.cues)


def _matching_replies(query: Query) -> dict[int, float]:
    """Return the pieces that match, best first, with the weight that each holds."""
    index = query.index
    known = [term for term in query.terms if term.passages][: tuning.MOST_TERMS]
    postings = latest([term.passages for term in known], tuning.MOST_MATCHES)
    message_of = index.passages.first(query.passages)[MESSAGE]
    held = np.zeros(query.upto + 3, np.float32)
    shares = np.empty(len(held), np.float32)  # of one term, where it is set
    for term, passages in zip(known, postings, strict=True):
        messages = message_of[concatenate([passages])]
        # A term counts once, in a reply or else in the exchange or two before it.
        shares[messages + 3] = shares[messages + 2] = tuning.EARLIER_EXCHANGE
        shares[messages] = tuning.REPLY_ONLY
        shares[messages + 1] = 1
        near = messages[:, None] + np.arange(4)
        held[near] += term.weight * shares[near]
    best = highest(held[: query.upto], _BEST_MESSAGES).tolist()
    return {
        each: float(held[each]) for each in best if held[each] and is_work(index, each)
    }


def _versions_wanted(query: Query, message: int) -> list[int]:
    """Return the versions of a piece that a query may mean, the likeliest first."""
    earlier = _versions(query, message, range(message - 1, -1, -1))
    later = _versions(query, message, range(message + 1, query.upto))
    versions = [*reversed(earlier), message, *later]
    if pattern("work_items.first_version").search(query.text):
        return [versions[0], message, *earlier[:1]]
    if pattern("work_items.earlier_version").search(query.text):
        return [*earlier[:1], message, versions[0]]
    if pattern("work_items.named_version").search(query.text):
        return [message, versions[-1]]
    return [versions[-1], message]


def _versions(query: Query, message: int, others: range) -> list[int]:
    """Follow a piece through other messages, while each version is like the last."""
    index = query.index
    versions: list[int] = []
    words = _weighed_words(query, message)
    for other in others:
        is_far = abs(other - message) > tuning.VERSION_REACH
        if is_far or len(versions) == _MOST_VERSIONS:
            break
        if index.said[other].role != "assistant" or not is_work(index, other):
            continue
        theirs = _weighed_words(query, other)
        shared = math.fsum(words[word] for word in words.keys() & theirs.keys())
        smaller = min(sum(words.values()), sum(theirs.values()))
        is_revised = _revises(index, max(message, other), min(message, other))
        if is_revised or shared > tuning.VERSION_OVERLAP * smaller:
            versions.append(other)
            message = other
            words = theirs
    return versions


def _revises(index: PassageIndex, later: int, earlier: int) -> bool:
    """Tell whether a reply was asked for as a change to the one before it."""
    request = index.said[later - 1]
    if later != earlier + 2 or request.sitting != index.said[earlier].sitting:
        return False
    opening = folded(request.source[:_REQUEST_CHARACTERS])
    return bool(pattern("work_items.revises").search(opening))


def _weighed_words(query: Query, message: int) -> dict[str, float]:
    source = query.index.said[message].source[:_READ_CHARACTERS]
    words = list(dict.fromkeys(terms(source)))
    weighed = weighed_terms(words, query.index, query.passages, names={})
    return {term.text: term.weight for term in weighed}


def _latest_with(query: Query, mark: re.Pattern[str]) -> list[int]:
    for message in reversed(range(query.upto)[-_LATEST_MESSAGES:]):
        if _marks(query.index, message, mark):
            return [message]
    return []


def is_work(index: PassageIndex, message: int) -> bool:
    """Tell whether a message is a reply of some length, or has a list or code."""
    if index.said[message].role == "assistant":
        whole = index.passages_of(message)
        tokens = index.passages.first(whole.stop)[TOKENS, whole.start :].sum()
        if tokens >= tuning.LEAST_WORK_TOKENS:
            return True
    return len(extents(index, message)) > 1


def _marks(index: PassageIndex, message: int, mark: re.Pattern[str]) -> list[int]:
    """Return the places where a message has code, or two items of a list or more."""
    said = index.said[message]
    if said.role == "tool":
        return []
    places = [
        found.start() for found in mark.finditer(said.source, 0, _READ_CHARACTERS)
    ]
    if mark is not _CODE_MARK and len(places) < 2:
        return []
    return places


@cache
def _item_mark() -> re.Pattern[str]:
    in_words = pattern_source("work_items.item_marker")
    return re.compile(f"{_ITEM_MARKS}|{in_words}", re.MULTILINE)
