"""A user's lasting facts and preferences, across their conversations."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from context_mode.memory.terms import terms
from context_mode.memory.text import own_words, sentences

_ALWAYS = re.compile(r"my name is|allergic to|我叫|[过過]敏", re.IGNORECASE)
_LASTING = re.compile(r"\bI (?:live|work|like|love|prefer)\b|我(?:住在|喜[欢歡])")


@dataclass(frozen=True)
class Memory:
    text: str
    keywords: tuple[str, ...] = ()
    expires: float | None = None
    at: float = 0.0
    always: bool = False
    slot: str | None = None
    conversation: str | None = None
    message: int | None = None
    key: str = ""


def draw(text: str, at: float) -> list[Memory]:
    said = sentences(own_words(text[:2000]))
    return [by_hand(s, at) for s in said if s[-1] not in "?？" and (_ALWAYS.search(s) or _LASTING.search(s))]


def by_hand(text: str, at: float, keywords: Iterable[str] = (), expires: float | None = None) -> Memory:
    return Memory(text, tuple(keywords), expires, at, always=bool(_ALWAYS.search(text)))


class Memories:
    def __init__(self, entries: Iterable[Memory]) -> None:
        self._entries = sorted(entries, key=lambda memory: memory.at)

    def current(self, now: float) -> list[Memory]:
        return [memory for memory in self._entries if memory.expires is None or memory.expires > now]

    def matching(self, query: str, now: float) -> tuple[list[Memory], list[Memory]]:
        asked, current = set(terms(query[:2000])), self.current(now)
        matched = [m for m in current if not m.always and asked & set(terms(" ".join(m.keywords) or m.text))]
        return [memory for memory in current if memory.always], matched
