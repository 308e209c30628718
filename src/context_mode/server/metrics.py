"""Prometheus metrics. Each label has a few fixed values: none comes from a request."""

import asyncio
import os

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from context_mode.conversation.summarising import outcomes
from context_mode.llm.usage import TurnRecord
from context_mode.server.totals import Bills

# This variable names a folder where workers keep their values, so any can report all.
SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"

_PREFIX = "context_mode_"
_LATENCY_BUCKETS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)
_BUILD_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10)
# The fields of a turn's record that are added up, with each metric's name and meaning.
_TOTALS = {
    "raw_tokens": ("raw_tokens", "What sending everything would have taken"),
    "sent_tokens": ("sent_tokens", "Tokens in the prompts that were sent"),
    "cached_tokens": ("cached_tokens", "Tokens that the upstream had in its cache"),
    "cache_write_tokens": ("cache_write_tokens", "Tokens that it wrote to its cache"),
    "trimmed": ("trimmed_messages", "Messages that were not in a prompt whole"),
    "reply_characters": ("reply_characters", "The length of the replies"),
}
# How stale this worker's count of summaries may be, when another is asked for it.
_SUMMARY_COUNT_SECONDS = 1.0


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        self._requests = self._counter("requests", "HTTP requests", "route", "status")
        self._turns = self._counter(
            "turns", "Turns that the model answered", "api", "mode", "state"
        )
        self._totals = {
            field: self._counter(name, meaning, "api")
            for field, (name, meaning) in _TOTALS.items()
        }
        self._compactions = self._counter(
            "compactions", "Turns whose prompt was newly compacted", "api"
        )
        self._latency = self._histogram(
            "latency_seconds",
            "From the prompt to the end of the reply",
            _LATENCY_BUCKETS,
        )
        self._build_time = self._histogram(
            "build_seconds", "Time to build a prompt", _BUILD_BUCKETS
        )
        self._faults = self._counter(
            "upstream_faults", "Failed calls, overflows and truncated prompts", "kind"
        )
        self._summaries = self._counter("summaries", "Summary jobs", "outcome")
        self._bills = self._counter(
            "bill_tokens", "Proxied prompts' estimated price, in uncached tokens", "of"
        )
        self._counted_outcomes = outcomes.copy()

    def count_request(self, route: str, status: int) -> None:
        self._requests.labels(route, status).inc()

    def count_turn(self, api: str, record: TurnRecord, *, compacted: bool) -> None:
        self._turns.labels(api, record.mode, record.state).inc()
        for field, counter in self._totals.items():
            counter.labels(api).inc(getattr(record, field) or 0)
        # Asking for the series makes it appear, at zero.
        compactions = self._compactions.labels(api)
        if compacted:
            compactions.inc()
        self._latency.labels(api, record.state).observe(record.latency_seconds)
        self._build_time.labels(api, record.state).observe(record.build_seconds)

    def count_bills(self, bills: Bills) -> None:
        self._bills.labels("raw").inc(bills.raw)
        self._bills.labels("sent").inc(bills.sent)

    def count_fault(self, kind: str) -> None:
        self._faults.labels(kind).inc()

    def count_summaries(self) -> None:
        """Catch up with the library's own count, which background threads advance."""
        latest = outcomes.copy()
        for outcome, count in (latest - self._counted_outcomes).items():
            self._summaries.labels(outcome).inc(count)
        self._counted_outcomes = latest

    async def keep_counting_summaries(self) -> None:
        while True:
            await asyncio.sleep(_SUMMARY_COUNT_SECONDS)
            self.count_summaries()

    def render(self) -> bytes:
        """Return the values of all the workers, in Prometheus's text format."""
        if SHARED_FOLDER not in os.environ:
            return generate_latest(self._registry)
        registry = CollectorRegistry()
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        return generate_latest(registry)

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(_PREFIX + name, meaning, labels, registry=self._registry)

    def _histogram(
        self, name: str, meaning: str, buckets: tuple[float, ...]
    ) -> Histogram:
        labels = ("api", "state")
        return Histogram(
            _PREFIX + name, meaning, labels, registry=self._registry, buckets=buckets
        )
