"""What a server says it counted, and the record of one turn."""

import json
import logging
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from context_mode.errors import InputError
from context_mode.formats import CODECS
from context_mode.formats.provider import TokenCounts
from context_mode.messages.values import plain
from context_mode.planning.prompt import Prompt

logger = logging.getLogger("context_mode")
turn_logger = logging.getLogger("context_mode.turns")

_TEMPLATE_TOKENS = 64  # what a chat template may add to any prompt, however short
_TRUNCATED_SHARE = 0.6  # a server that counts less of a prompt has dropped some
_MARGIN_STEPS = 20  # a margin is rounded up to twentieths, so that it seldom changes
_MOST_MARGIN = 8.0


@dataclass(frozen=True, slots=True)
class Usage:
    prompt_tokens: int | None = None  # cached ones included
    cached_tokens: int | None = None
    reply_tokens: int | None = None
    truncated: bool = False  # the server counted far less than was sent
    margin: float = 1.0  # what our counts must be multiplied by, to cover the server's
    cache_write_tokens: int | None = None

    @classmethod
    def of(cls, usage: object, prompt: Prompt | None = None) -> "Usage":
        """Read a reply's usage, in any provider's form, beside its prompt."""
        read, cached, reply, written = _counts_of(usage)
        if prompt is None or not read:
            return cls(read, cached, reply, cache_write_tokens=written)
        truncated = _is_truncated(read, prompt)
        return cls(read, cached, reply, truncated, _margin(read, prompt), written)

    def warn_if_truncated(self, prompt: Prompt, option: str) -> None:
        """Log a warning. `option` is how its reader would give the real window."""
        if self.truncated:
            logger.warning(
                "the server read %s of about %s tokens, so it probably truncated the "
                "prompt; pass its real %s",
                self.prompt_tokens,
                prompt.counted,
                option,
            )


@dataclass(frozen=True, slots=True)
class TurnRecord:
    """The figures of one model call. It holds no message text."""

    conversation: str
    at: float
    mode: str
    state: str
    budget: int
    raw_tokens: int
    sent_tokens: int
    compactions: int
    trimmed: int
    reply_characters: int
    build_seconds: float
    latency_seconds: float  # from the prompt to the reply
    cached_tokens: int | None
    cache_write_tokens: int | None = None

    @classmethod
    def of(
        cls,
        conversation: str,
        prompt: Prompt,
        reply: str,
        usage: Usage,
        *,
        at: float,
        build: float,
        latency: float,
    ) -> "TurnRecord":
        return cls(
            conversation=conversation,
            at=at,
            mode=prompt.mode.value,
            state=prompt.state.value,
            budget=prompt.budget,
            raw_tokens=prompt.raw_tokens,
            sent_tokens=prompt.tokens,
            compactions=prompt.compactions,
            trimmed=prompt.trimmed,
            reply_characters=len(reply),
            build_seconds=round(build, 6),
            latency_seconds=round(latency, 6),
            cached_tokens=usage.cached_tokens,
            cache_write_tokens=usage.cache_write_tokens,
        )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def log(self) -> None:
        turn_logger.info("%s", json.dumps({"event": "turn", **self.to_dict()}))

    def hand_to(self, hook: "Callable[[TurnRecord], object] | None") -> None:
        if hook is None:
            return
        try:
            hook(self)
        except Exception:  # the turn is over, so the caller must not fail and retry it
            logger.exception("the on_turn hook failed")


def _counts_of(usage: object) -> TokenCounts:
    if usage is None:
        return TokenCounts()
    fields = plain(usage)
    if not isinstance(fields, dict):
        kind = type(usage).__name__
        raise InputError(
            f"usage must be the reply's usage object or a dict, not {kind}"
        )
    for codec in CODECS.values():
        if counts := codec.read_usage(fields):
            return counts
    return TokenCounts()


def _is_truncated(read: int, prompt: Prompt) -> bool:
    most_sent = (read + _TEMPLATE_TOKENS) / _TRUNCATED_SHARE
    # The second count is the slower one, and is seldom needed.
    return prompt.counted > most_sent and prompt.least_counted > most_sent


def _margin(read: int, prompt: Prompt) -> float:
    sent = prompt.counted
    without_template = (read - _TEMPLATE_TOKENS) / sent
    # A short prompt says little about the tokenizer: most of its excess is the
    # template's. So that is spread over at least a quarter of the budget.
    spread = 1 + (read - sent) / max(sent, prompt.budget / 4)
    ratio = max(without_template, spread, 1)
    steps = math.ceil(round(ratio * _MARGIN_STEPS, 6))
    return min(_MOST_MARGIN, steps / _MARGIN_STEPS)
