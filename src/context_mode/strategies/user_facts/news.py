"""News: what a user says that may change an earlier fact, without stating a new one.

"We had to put him down on Friday" makes no memory. But a memory of the dog must not
load without it. Nothing is retired by news: the model that reads both decides.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from context_mode.strategies.statements import Statement, tuning
from context_mode.strategies.statements.segmenting import own_sentences
from context_mode.strategies.user_facts.extraction import Memory
from context_mode.strategies.user_facts.matters import MATTERS, parts_of
from context_mode.strategies.user_facts.secrets import holds_secret
from context_mode.text.folding import folded
from context_mode.text.identification import language_of
from context_mode.text.languages import languages, pattern
from context_mode.text.sentences import QUESTION_MARKS

# News that names no matter belongs to the memories whose terms it shares.
ANY_MATTER = "any"

# The next sentence often completes the news, and is kept with it up to this length.
_LONGEST_NEWS = 240
_MOST_PER_MESSAGE = 3
_NEARLY_FACT = 0.25  # lower finds more news, and lets noise push out the real news


class News(NamedTuple):
    memory: Memory  # its words and their source, as a memory would have them
    matters: tuple[str, ...]


def news_in(text: str, statements: Sequence[Statement]) -> list[tuple[str, set[str]]]:
    """Return the news in a user's message, each as its words and its matters."""
    guessed = _lifts(statements) | _guessed_matters(text, statements)
    if not (guessed or pattern("news.sign").search(folded(text))):
        return []
    found: list[tuple[str, set[str]]] = []
    covered = 0
    own = own_sentences(text)
    for number, (start, end, unquoted) in enumerate(own):
        matters = _changed_matters(folded(unquoted))
        if not matters and start in guessed:
            matters = {guessed[start]}
        if not (matters and _is_told(text[start:end])):
            continue
        if start < covered:
            _, earlier_matters = found[-1]  # that news holds this sentence too
            earlier_matters |= matters
            continue
        for following in own[number + 1 : number + 2]:
            is_short = following.end - start <= _LONGEST_NEWS
            is_next = not text[end : following.start].strip()
            if is_short and is_next and _is_told(text[following.start : following.end]):
                end = following.end
        found.append((text[start:end], matters))
        covered = end
    return found[:_MOST_PER_MESSAGE]


def _changed_matters(sentence: str) -> set[str]:
    """Return the matters of a folded sentence, as in "I resigned and moved away"."""
    if not pattern("news.sign").search(sentence):
        return set()
    if pattern("news.supposed").match(sentence):
        return set()
    named = _matters_in(sentence)
    if named:
        # A later part leaves its subject out, so it matches only on its own.
        named.update(*map(_matters_in, parts_of(sentence)))
    return named


def _matters_in(text: str) -> set[str]:
    matters = (*MATTERS, ANY_MATTER)
    return {each for each in matters if pattern(f"news.of.{each}").search(text)}


def _lifts(statements: Sequence[Statement]) -> dict[int, str]:
    """Mark each sentence that cancels a rule, since a memory may hold that rule."""
    lifts = [each for each in statements if each.odds.lift >= tuning.PLAIN_CHANGE]
    return {each.start: ANY_MATTER for each in lifts}


def _guessed_matters(text: str, statements: Sequence[Statement]) -> dict[int, str]:
    """Return the matter of each sentence that nearly made a memory, by its start.

    This serves the languages whose patterns cover only the commonest news.
    """
    if not statements or language_of(text) not in _guessed_languages():
        return {}
    guessed = {}
    for statement in statements:
        if not _NEARLY_FACT <= statement.odds.fact < tuning.FACT:
            continue
        kind = statement.kind
        is_clear = statement.kinds[kind] >= tuning.KIND
        if is_clear and kind in ("home", "job", "diet"):
            guessed[statement.start] = kind
    return guessed


@cache
def _guessed_languages() -> frozenset[str]:
    """Return those with labels, which the model knows, and with few patterns."""
    return frozenset(
        code
        for code, language in languages().items()
        if language.get("labels") and not language.get("news.of.any")
    )


def _is_told(sentence: str) -> bool:
    return not (sentence.endswith(QUESTION_MARKS) or holds_secret(sentence))
