"""The rules of one conversation."""

import re
from dataclasses import dataclass

from context_mode.core.messages import Entry
from context_mode.memory.text import own_words, sentences

_CUE = re.compile(r"^(?:always|never)\b|from now on|allergic|以后都|过敏", re.IGNORECASE)


@dataclass(slots=True)
class Rule:
    text: str
    index: int
    confidence: float
    retired_at: int | None = None


class RuleBook:
    def __init__(self) -> None:
        self.rules: list[Rule] = []
        self.doubtful: dict[int, list[str]] = {}

    def add(self, entry: Entry) -> None:
        self.rules += [Rule(s, entry.index, 0.9) for s in sentences(own_words(entry.text)) if _CUE.search(s)]

    def truncate(self, length: int) -> None:
        while self.rules and self.rules[-1].index >= length:
            self.rules.pop()
