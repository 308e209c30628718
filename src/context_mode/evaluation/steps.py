"""Checking, at each step of an agent's run, that the prompt showed what the step used.

A run needs no labels: the identifiers in a call's arguments say what it needed.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from context_mode import BudgetError, Conversation
from context_mode.evaluation.masking import MaskedHistory
from context_mode.evaluation.recording import Recording, all_messages, texts_of
from context_mode.evaluation.sliding_window import SlidingWindow
from context_mode.messages.message import Call, Message

APPROACHES = ("context-mode", "masking old results", "sliding window")

_WORD = re.compile(r"\w(?:[./-]*+\w)*+", re.ASCII)
# What tells a path, a symbol or an id from a plain word.
_SIGN_OF_IDENTIFIER = re.compile(r"[\d_/]|\w\.\w|[a-z][A-Z]")
_SHORTEST_IDENTIFIER = 5
_SURROUNDINGS = 12  # characters of its line, on each side
_PUNCTUATION = re.compile(r"[\W_]+")


def check_steps(recording: Recording, **options: Any) -> Iterator[dict[str, bool]]:
    """Yield, by approach, whether a step's prompt had all the identifiers it used.

    A step counts if its history is over the budget, and its calls use an identifier
    from that history. `options` are `Conversation`'s.
    """
    run = _Run(recording, recording.empty_conversation(**options))
    shown = None  # what the model saw for the reply under way
    messages = map(recording.codec.read, recording.messages)
    for message, at in zip(messages, recording.times, strict=True):
        if message.role != "assistant":
            shown = None
        elif shown is None:
            shown = run.prompts()
        used = run.known_identifiers(message.calls)
        if shown and used:
            yield {name: run.shows(prompt, used) for name, prompt in shown.items()}
        run.add(message, at)


class _Run:
    def __init__(self, recording: Recording, chat: Conversation) -> None:
        self._recording = recording
        self._chat = chat
        self._window = SlidingWindow(chat, recording.tools)
        self._masked = MaskedHistory(self._window)
        self._now: float | None = None
        # Each identifier's mentions: itself with its surroundings, less punctuation.
        self._mentions: dict[str, set[str]] = defaultdict(set)

    def add(self, message: Message, at: float) -> None:
        self._chat.add_message(message.payload, at=at)
        self._window.add(message.payload)
        self._masked.add(message)
        self._now = at
        for line in message.full_text.splitlines():
            for found in _identifiers(line):
                start = max(0, found.start() - _SURROUNDINGS)
                mention = line[start : found.end() + _SURROUNDINGS]
                self._mentions[found[0]].add(_PUNCTUATION.sub("", mention))

    def prompts(self) -> dict[str, str]:
        """Return each approach's prompt as text, or none if the step does not count."""
        start = self._window.start()
        if start == 0:
            return {}
        try:
            prompt = self._chat.build_prompt(now=self._now, tools=self._recording.tools)
        except BudgetError:
            return {}
        codec = self._recording.codec
        system = texts_of(self._window.system_messages, codec)
        shown = [
            texts_of(all_messages(prompt), codec),
            system + self._masked.texts(),
            system + texts_of(self._window.messages[start:], codec),
        ]
        return dict(zip(APPROACHES, map("\n".join, shown), strict=True))

    def known_identifiers(self, calls: list[Call]) -> set[str]:
        used: set[str] = set()
        for call in calls:
            for text in _texts_in(call):
                used.update(found[0] for found in _identifiers(text))
        return {identifier for identifier in used if identifier in self._mentions}

    def shows(self, prompt: str, identifiers: Iterable[str]) -> bool:
        """Tell whether each is there in context. A bare list of names would not do."""
        letters = _PUNCTUATION.sub("", prompt)
        return all(
            identifier in prompt
            and any(mention in letters for mention in self._mentions[identifier])
            for identifier in identifiers
        )


def _identifiers(text: str) -> Iterator[re.Match[str]]:
    for word in _WORD.finditer(text):
        if len(word[0]) >= _SHORTEST_IDENTIFIER and _SIGN_OF_IDENTIFIER.search(word[0]):
            yield word


def _texts_in(call: Call) -> list[str]:
    """Return the strings among a call's arguments, without their names."""
    pending: list[Any] = [call.arguments]
    with suppress(ValueError, RecursionError):  # some tools take free text
        pending = [json.loads(call.arguments)]
    texts = []
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            texts.append(value)
        elif isinstance(value, dict):
            pending += value.values()
        elif isinstance(value, list):
            pending += value
    return texts
