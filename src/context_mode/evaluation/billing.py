"""What providers would bill for a run of prompts, by their published cache rules."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from context_mode.llm.usage import TurnRecord
from context_mode.messages.models import CLAUDE_MARKER, facts_of
from context_mode.planning.prefixes import Prefix

_READ_PRICE = 0.1
_LEAST_CACHED_TOKENS = 1024
_LOOKBACK = 20  # the messages before a marker at which an entry is still found


@dataclass(frozen=True, slots=True)
class CacheRule:
    lifetime: float  # seconds for which an entry lasts unused
    write_price: float  # beside 1 for a token that is neither read nor written
    needs_markers: bool  # otherwise every prefix is an entry
    writes_end: bool  # the whole prompt is an entry, without a marker

    def bill(self, tokens: int, read: int, cached: int) -> int:
        """Return the price of a prompt, in uncached tokens.

        Its first `cached` tokens are in the cache afterwards, and `read` were before.
        """
        if read < _LEAST_CACHED_TOKENS:
            read = 0
        if cached < _LEAST_CACHED_TOKENS:
            cached = 0
        return self.price(tokens, read, written=max(0, cached - read))

    def price(self, tokens: int, read: int, written: int) -> int:
        """Return the price of a prompt of which so much was read and written."""
        uncached = max(0, tokens - read - written)
        return round(_READ_PRICE * read + self.write_price * written + uncached)


RULES = {
    "prefix": CacheRule(30 * 60, 1.0, needs_markers=False, writes_end=True),
    "gpt-5.6": CacheRule(30 * 60, 1.25, needs_markers=True, writes_end=True),
    "claude": CacheRule(5 * 60, 1.25, needs_markers=True, writes_end=False),
}


class ProviderCache:
    """The entries that one conversation has in a provider's cache."""

    def __init__(self, rule: CacheRule) -> None:
        self._rule = rule
        self._used_at: dict[tuple[int, int], float] = {}  # by place and key

    def bill(self, prefixes: Sequence[Prefix], tokens: int, at: float) -> int:
        """Return the price of sending a prompt at this time, and keep its entries."""
        self._expire(at)
        marks = self._marks(prefixes)
        read = 0
        if (hit := self._longest_hit(prefixes, marks)) is not None:
            read = prefixes[hit].tokens
            self._used_at[hit, prefixes[hit].key] = at
        cached = 0
        for place in marks:
            self._used_at[place, prefixes[place].key] = at
            cached = prefixes[place].tokens
        return self._rule.bill(tokens, read, cached)

    def _expire(self, now: float) -> None:
        oldest = now - self._rule.lifetime
        self._used_at = {key: at for key, at in self._used_at.items() if at > oldest}

    def _marks(self, prefixes: Sequence[Prefix]) -> list[int]:
        rule = self._rule
        marks = []
        for place, prefix in enumerate(prefixes):
            is_written_end = rule.writes_end and place == len(prefixes) - 1
            if prefix.is_marked or is_written_end or not rule.needs_markers:
                marks.append(place)
        return marks

    def _longest_hit(self, prefixes: Sequence[Prefix], marks: list[int]) -> int | None:
        for mark in reversed(marks):
            for place in range(mark, max(-1, mark - _LOOKBACK), -1):
                if (place, prefixes[place].key) in self._used_at:
                    return place
        return None


class Bill(NamedTuple):
    """The price of one prompt that was sent, in uncached tokens."""

    sent: int
    raw: int  # had everything been sent


def bills_of(
    records: Sequence[TurnRecord], counts: Sequence[int | None], model: str | None
) -> list[Bill]:
    """Price the calls of one conversation. `counts` are the provider's, of each prompt.

    What was sent is priced by the provider's report of its cache. Sending everything
    is taken to hit the cache as well as it could, if the provider has one at all.
    """
    rule = _reported_rule(records, model)
    bills = []
    last_raw = 0
    last_at = 0.0
    for record, count in zip(records, counts, strict=True):
        tokens = count or record.sent_tokens
        read = record.cached_tokens or 0
        written = record.cache_write_tokens or 0
        raw = round(record.raw_tokens * tokens / record.sent_tokens)
        sent_bill = tokens
        raw_bill = raw
        if rule is not None:
            sent_bill = rule.price(tokens, read, written)
            raw_read = 0
            if record.at - last_at < rule.lifetime:
                raw_read = min(raw, last_raw)
            raw_bill = rule.price(raw, raw_read, written=raw - raw_read)
        if not record.trimmed and record.sent_tokens <= record.raw_tokens:
            raw_bill = sent_bill  # everything was sent, so nothing need be estimated
        bills.append(Bill(sent_bill, raw_bill))
        last_raw = raw
        last_at = record.at
    return bills


def _reported_rule(
    records: Sequence[TurnRecord], model: str | None
) -> CacheRule | None:
    """Return the rule of the cache that the provider reports, if it reports one."""
    has_writes = any(record.cache_write_tokens for record in records)
    if not (has_writes or any(record.cached_tokens for record in records)):
        return None
    if facts_of(model).marker == CLAUDE_MARKER:
        return RULES["claude"]
    if has_writes:
        return RULES["gpt-5.6"]
    return RULES["prefix"]
