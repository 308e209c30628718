"""What the routes of one worker share."""

from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, ParamSpec, TypeVar

from context_mode.cache import drop_texts
from context_mode.conversation.audience import APPLICATION
from context_mode.conversation.conversation import Conversation
from context_mode.errors import ConversationDeletedError
from context_mode.llm import Endpoint
from context_mode.llm.summarizer import ModelSummarizer
from context_mode.llm.transport import AsyncHTTPClient
from context_mode.llm.usage import TurnRecord, Usage
from context_mode.lru import LRUCache
from context_mode.server.config import Config
from context_mode.server.errors import APIError, not_found
from context_mode.server.lanes import Lanes
from context_mode.server.limit_tracker import LimitTracker
from context_mode.server.locks import TurnLocks
from context_mode.server.metrics import Metrics
from context_mode.server.proxied import ProxySessions
from context_mode.server.tasks import run_in_thread
from context_mode.server.totals import Totals
from context_mode.stores import Handle, open_store

P = ParamSpec("P")
T = TypeVar("T")

TurnHook = Callable[[TurnRecord], object]

# With more threads, more slow calls can be under way before a quick one has to wait.
_STORE_THREADS = 64
_MAX_TRACKED_CONVERSATIONS = 1024


class Services:
    def __init__(self, config: Config, on_turn: TurnHook | None) -> None:
        self.config = config
        self.store = open_store(config.store)
        self.clients = {
            upstream: AsyncHTTPClient(Endpoint(upstream.url), config.timeout)
            for upstream in set(config.upstreams.values())
        }
        self.upstream = self.clients[config.upstreams["openai"]]  # for /chat
        self.summarizer = _summarizer_for(config)
        self.limits = LimitTracker(config)
        self.metrics = Metrics()
        self.proxied = ProxySessions()
        self.totals = Totals(observed=config.observe)
        self._on_turn = on_turn
        self._compaction_counts: LRUCache[Handle, set[int]]
        self._compaction_counts = LRUCache(_MAX_TRACKED_CONVERSATIONS)

        # These are apart, so that a store which is down doesn't hold up the proxy.
        self.parsing = Lanes("parse")
        self.planning = Lanes("plan")
        self._store_threads = ThreadPoolExecutor(_STORE_THREADS, "store")
        # Proxied turns must be stored in order.
        self.keeping_thread = ThreadPoolExecutor(1, "keep")
        self.locks = TurnLocks(self.store, self._store_threads, config.timeout)

    async def close(self) -> None:
        for client in self.clients.values():
            await client.close()
        self.limits.close()
        self.parsing.close()
        self.planning.close()
        self._store_threads.shutdown(wait=False)
        self.keeping_thread.shutdown()

    async def run(self, call: Callable[P, T], /, *args: P.args, **named: P.kwargs) -> T:
        """Make a call that may touch the store, in a thread."""
        return await run_in_thread(self._store_threads, partial(call, *args, **named))

    @asynccontextmanager
    async def erasing(self, user: str | None) -> AsyncIterator[None]:
        """Leave nothing in memory of a user whose text is erased meanwhile."""
        if user is None:
            yield
            return
        self.proxied.drop_user(user)
        # That thread works in order, so this waits for the turns that it has to store.
        await run_in_thread(self.keeping_thread, lambda: None)
        try:
            yield
        finally:
            await self.run(drop_texts)  # the cache can't tell whose a request was

    def open_existing(self, id: str, **options: Any) -> Conversation:
        try:
            return Conversation(
                id, store=self.store, create=False, audience=APPLICATION, **options
            )
        except ConversationDeletedError:
            what = f"conversation {id!r:.80}; GET /conversations lists them"
            raise not_found(what) from None

    def open_or_create(
        self, id: str, user: str | None, on_turn: TurnHook | None = None
    ) -> Conversation:
        handle = self.store.find(id)
        if handle and user is not None and user != handle.user:
            message = '"user" is not the one that this conversation was created for'
            raise APIError(409, "other_user", message, "user")
        # The operator's mode is only where a conversation starts, so a switch lasts.
        mode = None if handle else self.config.mode
        return Conversation(
            id,
            store=self.store,
            user=user,
            system=self.config.system,
            mode=mode,
            tokenizer=self.config.tokenizer,
            summarizer=self.summarizer,
            on_turn=on_turn,
            audience=APPLICATION,
        )

    def compaction_counts(self, handle: Handle) -> set[int]:
        """Return the counts of compactions that we have seen in a conversation."""
        return self._compaction_counts.get_or_make(handle, lambda: {0})

    def report_turn(
        self, api: str, record: TurnRecord, usage: Usage, *, compacted: bool
    ) -> None:
        """Give an answered turn to the metrics and the operator's hook."""
        self.metrics.count_turn(api, record, compacted=compacted)
        if usage.truncated:
            self.metrics.count_fault("truncated")
        record.hand_to(self._on_turn)


def _summarizer_for(config: Config) -> ModelSummarizer | None:
    if not config.summarizer:
        return None
    # With None for a key, it would take the environment's.
    key = config.api_key or ""
    url = config.upstreams["openai"].url
    return ModelSummarizer(config.summarizer, base_url=url, api_key=key)
