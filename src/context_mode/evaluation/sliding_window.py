"""What we compare with: the system prompt, and the latest turns that fit."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

from context_mode import Conversation
from context_mode.formats import codec_named
from context_mode.loading import counter_for
from context_mode.messages.counting import REQUEST_FRAMING
from context_mode.messages.values import Payload


class SlidingWindow:
    """A window with a conversation's format, budget, tokenizer and safety margin."""

    def __init__(self, chat: Conversation, tools: Sequence[Any] = ()) -> None:
        settings = chat.settings
        self._codec = codec_named(chat.format)
        self._counter = counter_for(settings)
        self._safety = settings.safety
        self._limit = int(settings.budget_for() / settings.safety)
        self._fixed = REQUEST_FRAMING + self._counter.tools(tools)  # in every prompt
        self._system_texts: list[str] = []
        self.messages: list[Payload] = []  # all but the system messages
        self._tokens_before = [0]  # for each of the messages, and for their end
        self._turn_starts: list[int] = []
        self._step_starts: list[int] = []
        self._last_role = ""

        pinned = [pin.text for pin in chat.pins if pin.message is None]
        for text in [settings.system, *pinned]:
            if text:
                self.add(self._codec.compose("system", text, {}))

    def count(self, payload: Payload) -> int:
        return self._counter.message(self._codec.read(payload))

    def add(self, payload: Payload) -> None:
        message = self._codec.read(payload)
        tokens = self._counter.message(message)
        if message.role == "system":
            if message.text not in self._system_texts:
                self._system_texts.append(message.text)
                self._fixed += tokens
            return
        continues_reply = (
            self._codec.shape.reply_spans_messages and self._last_role == "assistant"
        )
        if message.role == "user" and not message.results:
            self._turn_starts.append(len(self.messages))
        elif message.role == "assistant" and not continues_reply:
            self._step_starts.append(len(self.messages))
        self._last_role = message.role
        self.messages.append(payload)
        self._tokens_before.append(self._tokens_before[-1] + tokens)

    def start(self, extra: int = 0) -> int:
        """Return the index of its first message, if `extra` tokens follow the last.

        That is the start of a turn or, when one turn is too long, of a step.
        """
        excess = self._tokens_before[-1] + extra - self.room
        earliest = bisect_left(self._tokens_before, excess)
        if earliest == 0:
            return 0
        for starts in (self._turn_starts, self._step_starts):
            place = bisect_left(starts, earliest)
            if place < len(starts):
                return starts[place]
        return len(self.messages)

    def tokens(self, start: int, extra: int = 0) -> int:
        """Return the tokens of a prompt that starts at this index."""
        kept = self._tokens_before[-1] - self._tokens_before[start]
        return math.ceil((self._fixed + kept + extra) * self._safety)

    @property
    def fixed_tokens(self) -> int:
        """The tokens of what every prompt carries."""
        return self.tokens(len(self.messages))

    @property
    def room(self) -> int:
        """The tokens that are left for the messages, before the safety margin."""
        return self._limit - self._fixed

    @property
    def system_messages(self) -> list[Payload]:
        """The system prompt as one message, if there is one."""
        if not self._system_texts:
            return []
        return [self._codec.compose("system", "\n\n".join(self._system_texts), {})]

    def ask(self, question: str) -> tuple[list[Payload], int]:
        """Return the prompt if the user said this next, and its tokens."""
        asked = self._codec.compose("user", question, {})
        extra = self.count(asked)
        start = self.start(extra)
        if start and start not in self._turn_starts:
            # The new turn fits, so there is no need for the end of the one before.
            start = len(self.messages)
        prompt = [*self.system_messages, *self.messages[start:], asked]
        return prompt, self.tokens(start, extra)
