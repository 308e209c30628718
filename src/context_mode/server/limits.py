"""How large a prompt may be.

That follows from the options, the window that the upstream reports, our table of
models, and what earlier replies have shown.
"""

import asyncio
import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from context_mode.errors import BudgetError
from context_mode.llm import Overflow
from context_mode.llm.usage import Usage
from context_mode.messages.models import facts_of
from context_mode.planning.prompt import Prompt
from context_mode.planning.settings import Settings
from context_mode.server.config import Config
from context_mode.server.truncation import truncating_window

logger = logging.getLogger("context_mode")

# The budget while the window is unknown, so that nothing is trimmed on a guess.
UNLIMITED = 100_000_000

# Forgetting sooner would undo a bad guess sooner, and cost more refused calls.
_FORGET_LEARNED_SECONDS = 3600.0
# After an overflow without numbers, the window is taken as this share of the prompt.
# A larger one would keep more of the history, and overflow again more often.
_GUESSED_SHARE = 0.7
_MIN_GUESSED_WINDOW = 512
# A wider margin is more likely due to a file that we can't see than to the tokenizer.
_MOST_TOKENIZER_MARGIN = 2.0


@dataclass(slots=True)
class ReportedWindow:
    """What the upstream says of one model.

    Ollama can tell only once the model is loaded, and a wrong key gets no answer. So
    its silence is believed only of a probe that followed a reply.
    """

    window: int | None = None
    has_replied: bool = False
    probed_after_reply: bool = False
    probed_at: float = -math.inf
    probing: asyncio.Task[None] | None = None


@dataclass(slots=True)
class LearnedLimits:
    """What calls to one model have shown, of one user's or of one conversation."""

    window: int | None = None
    margin: float = 1.0
    # What the upstream read of a prompt that it seems to have truncated in silence.
    read_window: int | None = None
    counts_low: bool = False  # it did so within that window too, so it only miscounts
    learned_at: float = -math.inf

    def forget_if_stale(self) -> None:
        if time.monotonic() - self.learned_at > _FORGET_LEARNED_SECONDS:
            self.window = None
            self.margin = 1.0
            self.read_window = None

    def widen_margin(self, margin: float) -> None:
        if margin > self.margin:
            self.margin = margin
            self.learned_at = time.monotonic()

    def after_edit(self) -> "LearnedLimits":
        """Return what still holds of a conversation once its end is replaced."""
        kept = replace(self, window=None)
        if self.margin > _MOST_TOKENIZER_MARGIN:
            kept.margin = 1.0
        return kept


class RequestLimits:
    """The limits of one request. Tell it the outcome, and later requests gain.

    A window that an error states holds for that user: an error may echo its request,
    so nobody can be trusted to teach another. A margin and a guessed window hold for
    the conversation alone, since a file or a hosted tool in it may be their cause.
    """

    def __init__(
        self,
        config: Config,
        model: str | None,
        max_tokens: object,
        reported: ReportedWindow,
        of_user: LearnedLimits,
        of_conversation: LearnedLimits,
    ) -> None:
        self.model = model
        self.of_conversation = of_conversation
        self._config = config
        self._reported = reported
        self._of_user = of_user
        self._reply_tokens = 0
        if type(max_tokens) is int and max_tokens > 0:
            self._reply_tokens = max_tokens

    @property
    def is_known(self) -> bool:
        return bool(self._config.budget or self._window())

    @property
    def is_learned(self) -> bool:
        """Whether an earlier call has given us a window, which may be a guess."""
        learned = self.of_conversation
        return bool(self._of_user.window or learned.window or learned.read_window)

    @property
    def margin(self) -> float | None:
        """The learned margin, if the upstream counts more than the usual one covers."""
        margin = self.of_conversation.margin
        if margin == 1:
            return None
        usual = Settings(model=self.model, budget=1, tokenizer=self._config.tokenizer)
        if margin <= usual.safety:
            return None
        return margin

    def fit(self, build: Callable[[int], Prompt]) -> Prompt:
        """Return what `build` makes for the smallest budget that is enough.

        Rather than refuse what the model could read, we use the room of its reply.
        """
        *smaller, largest = self._budgets()
        for budget in smaller:
            with suppress(BudgetError):
                return build(budget)
        return build(largest)

    def learn_from_usage(self, reported_usage: object, prompt: Prompt | None) -> Usage:
        """Note that the model replied, and how many tokens it counted of `prompt`."""
        self._reported.has_replied = True
        try:
            usage = Usage.of(reported_usage, prompt)
        except ValueError:
            return Usage()
        self.of_conversation.widen_margin(usage.margin)
        if usage.truncated and prompt is not None:
            self._learn_from_truncation(usage, prompt)
        return usage

    def learn_from_overflow(self, overflow: Overflow, prompt: Prompt) -> None:
        guess = max(_MIN_GUESSED_WINDOW, int(prompt.tokens * _GUESSED_SHARE))
        counted = overflow.sent
        if not counted:
            # We still know that the server's count was above the room that it had.
            counted = (overflow.limit or 0) - self._reply_tokens
        margin = Usage.of({"prompt_tokens": counted}, prompt).margin

        self.of_conversation.widen_margin(margin)
        learned = self._of_user if overflow.limit else self.of_conversation
        learned.window = overflow.limit or guess
        learned.learned_at = time.monotonic()
        logger.info(
            "the upstream refused a prompt of %d tokens; its window is taken as %d",
            prompt.tokens,
            learned.window,
        )

    def _learn_from_truncation(self, usage: Usage, prompt: Prompt) -> None:
        learned = self.of_conversation
        if learned.read_window and prompt.tokens <= learned.read_window:
            learned.read_window = None
            learned.counts_low = True
        elif not (self.is_known or learned.counts_low):
            learned.read_window = truncating_window(usage, prompt)
            learned.learned_at = time.monotonic()

    def _window(self) -> int | None:
        stated = self._config.window or self._reported.window
        if not stated and not self._config.budget:
            stated = facts_of(self.model).window or self.of_conversation.read_window
        windows = (stated, self._of_user.window, self.of_conversation.window)
        return min(filter(None, windows), default=None)

    def _budgets(self) -> list[int]:
        """Return the budgets to try, from the usual one up to the whole window."""
        chosen = self._config.budget
        if chosen and not self.is_learned:
            return [chosen]
        window = self._window()
        if not window:
            return [UNLIMITED]

        reply_tokens = self._reply_tokens
        if reply_tokens >= window:
            # Clients send such a max_tokens, and local servers take it. Others will
            # refuse it themselves.
            reply_tokens = 0
        settings = Settings(model=self.model, window=window)
        budgets = {
            settings.budget_for(reply_tokens or None),
            settings.budget_for(),
            window - reply_tokens,
            window,
        }
        if chosen:
            budgets = {min(budget, chosen) for budget in budgets}
        return sorted(budgets)
