"""What one worker's proxy has received and sent, and an estimate of the bill."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple

from context_mode.evaluation.billing import RULES, CacheRule, ProviderCache
from context_mode.lru import LRUCache
from context_mode.messages.models import CLAUDE_MARKER, OPENAI_MARKER, facts_of
from context_mode.planning.prompt import Prompt
from context_mode.server.exchange import Exchange
from context_mode.server.limits import UNLIMITED

# A conversation that has been forgotten is priced as if the cache had expired.
_MAX_CONVERSATIONS = 1024
_RULES_BY_MARKER = {
    # Such a cache holds every prefix. Following only the stable ones is far quicker.
    None: replace(RULES["prefix"], needs_markers=True),
    CLAUDE_MARKER: RULES["claude"],
    OPENAI_MARKER: RULES["gpt-5.6"],
}


class Bills(NamedTuple):
    """The price of a prompt in uncached tokens, as it came and once it was fitted."""

    raw: int = 0
    sent: int = 0


@dataclass(slots=True)
class _Meter:
    """Prices one conversation's prompts by a provider's cache rule."""

    rule: CacheRule
    cache: ProviderCache
    last_raw_tokens: int = 0
    last_compactions: int = 0
    last_at: float = -math.inf

    def bills(self, prompt: Prompt, is_shortened: bool, at: float) -> Bills:
        """Price a prompt. The caller is taken to use the cache as well as it can."""
        raw_tokens = prompt.raw_tokens if is_shortened else prompt.tokens
        read = 0
        if at - self.last_at < self.rule.lifetime:
            read = min(self.last_raw_tokens, raw_tokens)
        self.last_raw_tokens = raw_tokens
        self.last_at = at

        raw = self.rule.bill(raw_tokens, read, cached=raw_tokens)
        if not is_shortened:
            return Bills(raw, raw)
        sent = self.cache.bill(prompt.prefixes(), prompt.tokens, at)
        if read and prompt.compactions != self.last_compactions:
            # A compaction rewrites the messages, but what precedes them stays cached.
            parts = prompt.parts
            counted = parts.get("tools", 0) + parts.get("system", 0)
            kept = counted * prompt.tokens // prompt.counted  # with the safety margin
            sent = min(sent, self.rule.bill(prompt.tokens, kept, cached=prompt.tokens))
        self.last_compactions = prompt.compactions
        return Bills(raw, sent)


class Totals:
    """Sums over the calls that a model answered. Only the event loop may add to it.

    When `observed`, `shortened`, `sent_tokens` and `bill` are what would have been.
    """

    def __init__(self, *, observed: bool) -> None:
        self.observed = observed
        self.requests = 0
        self.shortened = 0
        self.failed = 0  # these are in no other sum
        self.received_tokens = 0
        self.sent_tokens = 0
        self.cached_tokens = 0  # by the upstream's own count
        self.unfitted_bill = 0
        self.bill = 0
        self._largest_prompt = 0
        self._its_budget = UNLIMITED
        self._meters = LRUCache[Hashable, _Meter](_MAX_CONVERSATIONS)

    @property
    def bill_saved(self) -> float:
        """The share of the bill for prompts that was saved. It may be below 0."""
        if not self.unfitted_bill:
            return 0.0
        return 1 - self.bill / self.unfitted_bill

    def add(self, exchange: Exchange, at: float) -> Bills:
        """Count a call that ended at this time, and return its price."""
        prompt = exchange.prompt
        if exchange.failure is not None:
            self.failed += 1
            return Bills()
        self.requests += 1
        self.sent_tokens += prompt.tokens
        self.cached_tokens += exchange.usage.cached_tokens or 0
        if exchange.is_shortened:
            self.shortened += 1
            self.received_tokens += prompt.raw_tokens
        else:
            self.received_tokens += prompt.tokens
        if prompt.tokens >= self._largest_prompt:
            self._largest_prompt = prompt.tokens
            self._its_budget = prompt.budget

        meter = self._meter_for(exchange, prompt)
        bills = meter.bills(prompt, exchange.is_shortened, at)
        self.unfitted_bill += bills.raw
        self.bill += bills.sent
        return bills

    def _meter_for(self, exchange: Exchange, prompt: Prompt) -> _Meter:
        """Return a conversation's meter. An edit leaves most of the cache in place."""
        meter = self._meters.pop((exchange.follows, exchange.model))
        if meter is None:
            rule = _RULES_BY_MARKER[facts_of(exchange.model).marker]
            meter = _Meter(rule, ProviderCache(rule))
        self._meters.put((prompt.lineage, exchange.model), meter)
        return meter

    def summary(self) -> str:
        """Return a few sentences on what was saved, or would have been."""
        sentences = [f"Requests answered: {self.requests:,}."]
        if self.failed:
            sentences.append(f"Failed: {self.failed:,}.")
        if self.shortened:
            sentences.append(self._describe_saving())
        elif self.requests:
            sentences.append(self._describe_no_saving())
        return " ".join(sentences)

    def _describe_saving(self) -> str:
        were = "would have been" if self.observed else "were"
        was = "would have been" if self.observed else "was"
        direction = "lower" if self.bill_saved >= 0 else "higher"
        return (
            f"Of {self.received_tokens:,} tokens, {self.sent_tokens:,} {were} sent. "
            f"Allowing for the provider's cache, the bill for prompts {was} about "
            f"{abs(self.bill_saved):.0%} {direction}."
        )

    def _describe_no_saving(self) -> str:
        largest = f"None was shortened. The largest had {self._largest_prompt:,} tokens"
        if self._its_budget == UNLIMITED:
            return f"{largest}, and had no known budget; --budget sets one."
        return f"{largest}, within a budget of {self._its_budget:,}; --budget sets it."
