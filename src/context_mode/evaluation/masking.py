"""What we compare with in an agent's run: blanking the oldest results of its tools."""

from typing import NamedTuple

from context_mode.evaluation.sliding_window import SlidingWindow
from context_mode.messages.message import Message

_PLACEHOLDER_TOKENS = 8  # a result's framing, and a word that says that it is gone


class _Counted(NamedTuple):
    text: str
    tokens: int
    is_result: bool

    @property
    def masked_tokens(self) -> int:
        if self.is_result:
            return min(self.tokens, _PLACEHOLDER_TOKENS)
        return self.tokens


class MaskedHistory:
    """A history in a window's room. Old results go first, and only then old steps."""

    def __init__(self, window: SlidingWindow) -> None:
        self._window = window
        self._messages: list[_Counted] = []
        self._masked_tokens = 0

    def add(self, message: Message) -> None:
        if message.role == "system":
            return  # the window holds it
        tokens = self._window.count(message.payload)
        counted = _Counted(message.full_text, tokens, message.role == "tool")
        self._messages.append(counted)
        self._masked_tokens += counted.masked_tokens

    def texts(self) -> list[str]:
        """Return the texts of the prompt, the latest first."""
        room = self._window.room
        spare = room - self._masked_tokens  # for results in place of their placeholders
        texts = []
        for age, message in enumerate(reversed(self._messages)):
            spare -= message.tokens - message.masked_tokens
            is_masked = message.is_result and age > 0 and spare < 0
            room -= message.masked_tokens if is_masked else message.tokens
            if room < 0:
                break
            if not is_masked:
                texts.append(message.text)
        return texts
