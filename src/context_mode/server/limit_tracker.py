"""What is known of each model, user and conversation, and when to ask the upstream."""

import asyncio
import math
import time
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from context_mode.llm import ModelClient, ModelError, probe
from context_mode.llm.windows import PROBE_SECONDS
from context_mode.lru import LRUCache
from context_mode.server.callers import Caller
from context_mode.server.config import Config
from context_mode.server.limits import LearnedLimits, ReportedWindow, RequestLimits
from context_mode.server.upstreams import Upstream
from context_mode.stores import Handle

# Callers choose their keys and models' names, so what we keep of each is bounded.
_MAX_ENTRIES = 1024
_MAX_CONVERSATIONS = 16_384
_PROBE_THREADS = 4
# Asking sooner would notice a reloaded model sooner, and load the upstream more.
_PROBE_AGAIN_SECONDS = 60.0


class LimitTracker:
    """Keeps what is known of the upstream's models, and asks again as that ages."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._reported = LRUCache[Hashable, ReportedWindow](_MAX_ENTRIES)
        self._of_users = LRUCache[Hashable, LearnedLimits](_MAX_ENTRIES)
        self._of_conversations = LRUCache[Hashable, LearnedLimits](_MAX_CONVERSATIONS)
        self._threads = ThreadPoolExecutor(_PROBE_THREADS, "probe")
        self._only_model: str | None = None
        self._listed_at = -math.inf

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def for_model(
        self,
        upstream: Upstream,
        caller: Caller,
        model: str | None,
        max_tokens: object,
        user: Hashable,
        of_conversation: LearnedLimits,
    ) -> RequestLimits:
        """Return the limits of a request that names this model."""
        config = self._config
        user_key = (upstream.url, model, caller.scope, user)
        of_user = self._of_users.get_or_make(user_key, LearnedLimits)
        of_user.forget_if_stale()
        reported = self._reported.get_or_make((upstream.url, model), ReportedWindow)
        if not (config.budget or config.window or upstream.is_provider):
            ask = partial(probe, upstream.url, model, api_key=caller.key)
            await self._refresh(reported, ask)
        return RequestLimits(
            config, model, max_tokens, reported, of_user, of_conversation
        )

    async def for_chat(
        self,
        caller: Caller,
        max_tokens: int | None,
        conversation: Handle | None = None,
        model: str | None = None,
    ) -> RequestLimits:
        """Return the limits of `model`, the operator's, or the upstream's only one."""
        model = model or self._config.model or await self._find_only_model(caller)
        learned = LearnedLimits()
        user = None
        if conversation is not None:
            learned = self.learned_of(conversation, model)
            user = conversation.user
        upstream = self._config.upstreams["openai"]
        return await self.for_model(upstream, caller, model, max_tokens, user, learned)

    def learned_of(self, conversation: Hashable, model: str | None) -> LearnedLimits:
        """Return what a conversation's calls to this model have shown."""
        key = (conversation, model)
        learned = self._of_conversations.get_or_make(key, LearnedLimits)
        learned.forget_if_stale()
        return learned

    def keep(self, conversation: Hashable, limits: RequestLimits) -> None:
        """File what a request learns under its conversation, once that is known."""
        self._of_conversations.put((conversation, limits.model), limits.of_conversation)

    async def _refresh(
        self, reported: ReportedWindow, ask: Callable[[], int | None]
    ) -> None:
        """Probe if that is due. Only a request that has nothing to go by waits."""
        is_unsure = not reported.window and not reported.probed_after_reply
        is_stale = time.monotonic() - reported.probed_at > _PROBE_AGAIN_SECONDS
        if reported.probing is None and (is_unsure or is_stale):
            reported.probing = asyncio.create_task(self._probe(reported, ask))
        if is_unsure and reported.probing is not None:
            # Other requests wait for it too, so a hang-up must not cancel it.
            await asyncio.shield(reported.probing)

    async def _probe(
        self, reported: ReportedWindow, ask: Callable[[], int | None]
    ) -> None:
        had_replied = reported.has_replied
        try:
            window = await asyncio.wrap_future(self._threads.submit(ask))
            reported.window = window or reported.window
            reported.probed_after_reply = had_replied
        finally:
            reported.probed_at = time.monotonic()
            reported.probing = None

    async def _find_only_model(self, caller: Caller) -> str | None:
        """Return the upstream's one model. With None, it will use its default."""
        if time.monotonic() - self._listed_at <= _PROBE_AGAIN_SECONDS:
            return self._only_model
        listing = self._threads.submit(self._list_models, caller)
        with suppress(ModelError):
            names = await asyncio.wrap_future(listing)
            self._only_model = names[0] if len(names) == 1 else None
            self._listed_at = time.monotonic()
        return self._only_model

    def _list_models(self, caller: Caller) -> list[str]:
        url = self._config.upstreams["openai"].url
        with ModelClient(url, caller.key, PROBE_SECONDS) as client:
            return client.models()
