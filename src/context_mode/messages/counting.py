"""Token counts of texts, messages and tool schemas."""

import math
import sys
from collections.abc import Callable, Sequence
from typing import Any

import toktok

from context_mode.messages.media import media_tokens
from context_mode.messages.message import (
    Call,
    Media,
    Message,
    Opaque,
    Part,
    Result,
    Text,
)
from context_mode.messages.models import facts_of
from context_mode.messages.values import as_json, well_formed

ENCODINGS = ("o200k_base", "cl100k_base", "o200k_harmony", "qwen3.5")

REQUEST_FRAMING = 3
MESSAGE_FRAMING = 4  # three tokens and the role
_CALL_FRAMING = 8  # providers don't publish it
_TOOLS_FRAMING = 12
_TOOL_FRAMING = 10
_CHARACTERS_PER_SEALED_TOKEN = 5  # about four characters of text, in base64


class Counter:
    """Counts with a bundled encoding, or with a callable from a text to its count."""

    def __init__(
        self,
        tokenizer: str | Callable[[str], int] | None = None,
        model: str | None = None,
    ) -> None:
        self._facts = facts_of(model)
        self._tokenizer = tokenizer or self._facts.encoding or ENCODINGS[0]
        self._byte_tokens = 0 if tokenizer else self._facts.byte_tokens
        # The bundled encodings never join a line break to what follows it, unless
        # that is white space or a slash.
        self.lines_add_up = isinstance(self._tokenizer, str)

    def text(self, text: str) -> int:
        if not text:
            return 0
        text = well_formed(text)
        if not isinstance(self._tokenizer, str):
            return self._tokenizer(text)
        # `truncate` gives the whole count too, without the 40 µs that `batch_count`
        # spends on every call.
        tokens: int = toktok.truncate(text, sys.maxsize, self._tokenizer)[1]
        return tokens + self.allowance(text)

    def allowance(self, text: str) -> int:
        """Return what a count has in case the model's vocabulary is small."""
        if not self._byte_tokens or text.isascii():
            return 0
        further_bytes = len(text.encode(errors="replace")) - len(text)
        return math.ceil(self._byte_tokens * further_bytes)

    def message(self, message: Message) -> int:
        tokens = MESSAGE_FRAMING + self.parts(message.parts)
        if message.name:
            tokens += 1 + self.text(message.name)
        return tokens

    def parts(self, parts: Sequence[Part]) -> int:
        if len(parts) == 1:
            return self._part(parts[0])
        tokens = sum(map(self._part, parts))
        blocks = [part for part in parts if isinstance(part, Text | Media)]
        separators = max(0, len(blocks) - 1)
        # A result that shares its message is framed like one that has its own.
        results = [part for part in parts if isinstance(part, Result)]
        return tokens + separators + MESSAGE_FRAMING * len(results)

    def tools(self, tools: Sequence[Any]) -> int:
        """Count schemas as their JSON.

        That is how open models see them, and it is more than OpenAI's own form takes.
        """
        if not tools:
            return 0
        return _TOOLS_FRAMING + _TOOL_FRAMING * len(tools) + self.text(as_json(tools))

    def _part(self, part: Part) -> int:
        if isinstance(part, Text):
            return self.text(part.text)
        if isinstance(part, Call):
            return _CALL_FRAMING + self.text(f"{part.name} {part.arguments}")
        if isinstance(part, Result):
            return self._result(part)
        if isinstance(part, Opaque):
            sealed = part.sealed // _CHARACTERS_PER_SEALED_TOKEN
            return self.text(part.text) + sealed + sum(map(self._part, part.media))
        return media_tokens(part, self._facts, self.text)

    def _result(self, result: Result) -> int:
        if result.serialized is None:
            return self.parts(result.content)
        others = [part for part in result.content if not isinstance(part, Text)]
        return self.text(result.serialized) + self.parts(others)
