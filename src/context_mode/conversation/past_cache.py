"""This process's copy of all of one user's conversations, for recall across them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter

from context_mode.cache import MOST_CHARACTERS, cache
from context_mode.conversation.audience import Audience
from context_mode.conversation.past_logs import StoredLog
from context_mode.conversation.past_snapshots import PastSnapshots
from context_mode.formats import CHAT
from context_mode.loading import index_key, new_index, snapshot_kind
from context_mode.messages.counting import ENCODINGS
from context_mode.messages.models import facts_of
from context_mode.planning.past import Past, PastIndex, PastMessage
from context_mode.planning.settings import Settings
from context_mode.stores.base import (
    Listing,
    Store,
    UserSnapshotStore,
    VersionedStore,
)
from context_mode.strategies.user_facts import Memories

# So many messages are indexed again to take one out. A larger number keeps the ranking
# cleaner, and makes the prompt after a delete slower.
_MOST_REINDEXED = 1000
_MOST_DEAD_SHARE = 0.25  # of the index; with more, all of it is made again
# However large it is, it must not push the log and the memories out of the cache.
_MOST_WEIGHT = MOST_CHARACTERS // 2


class PastCache:
    """The logs of one user and their index, kept in step with the store."""

    def __init__(
        self, store: Store, user: str, settings: Settings, audience: Audience | None
    ) -> None:
        self._store = store
        self._user = user
        self._settings = settings
        self._audience = _if_limited(audience)
        self._lock = threading.Lock()
        self._clear()

    @classmethod
    def shared(
        cls, store: Store, user: str, settings: Settings, audience: Audience | None
    ) -> "PastCache":
        audience = _if_limited(audience)
        settings = _for_indexing(settings)
        key = "past", id(store), user, index_key(settings), audience
        past: PastCache = cache.shared(
            key, lambda: cls(store, user, settings, audience)
        )
        return past

    @contextmanager
    def seen_from(self, own: str, memories: Memories) -> Iterator[Past | None]:
        """Lend all but the conversation with this id, or None if that is nothing."""
        with self._lock:
            self._catch_up(own)
            if not self._index:
                yield None
                return
            past = Past(self._index, self._logs, own, memories, self._version)
            try:
                yield past
            finally:
                past.close()

    def keep_snapshots(self, own: str) -> None:
        """Index the other conversations now, if a new process could use that."""
        if self._snapshot_kind() is None:
            return
        with self._lock:
            self._catch_up(own)

    def _clear(self) -> None:
        self._logs: dict[str, StoredLog] = {}
        self._index: PastIndex | None = None
        self._snapshots: PastSnapshots | None = None
        self._seen: tuple[str, str] | None = None  # the version, and whose view it is
        self._version = object()
        self._weight = 0

    def _catch_up(self, own: str) -> None:
        try:
            seen = self._stored_version(own)
            if seen is None or seen != self._seen:
                self._update(own)
                self._seen = seen
        except BaseException:
            self._clear()  # it may be half updated
            raise
        cache.touch(self, min(self._weight, _MOST_WEIGHT))

    def _stored_version(self, own: str) -> tuple[str, str] | None:
        if not isinstance(self._store, VersionedStore):
            return None
        return self._store.conversations_version(self._user, own), own

    def _update(self, own: str) -> None:
        listings = self._store.conversations(self._user)
        if all(listing.id == own for listing in listings):
            self._clear()
            return
        has_lost = self._read_logs(listings)
        self._logs = dict(sorted(self._logs.items(), key=_last_said, reverse=True))
        if has_lost:
            self._version = object()
        self._weight = sum(log.characters for log in self._logs.values())
        others = [log for log in self._logs.values() if log.id != own]
        if self._index is None and not any(log.waiting for log in others):
            return

        if self._index is None or (self._snapshots and self._snapshots.is_outdated):
            self._index = self._restored_index()
        elif has_lost:
            self._drop_dead(self._index)
        self._index.extend(_in_order(others))
        if self._snapshots:
            self._snapshots.write(self._index)

    def _read_logs(self, listings: list[Listing]) -> bool:
        """Read what is new in each log, and tell whether any message has gone."""
        has_lost = False
        listed = {listing.id: listing for listing in listings}
        for id in self._logs.keys() - listed.keys():
            self._logs.pop(id).erase()
            has_lost = True
        for id, listing in listed.items():
            log = self._logs.get(id)
            if log is not None and log.listing == listing:
                continue
            if log is not None:
                length = len(log.messages)
                last = log.messages[-1:]
                if log.catch_up(self._store, listing):
                    has_lost = has_lost or log.messages[:length][-1:] != last
                    continue
                self._logs.pop(id).erase()
                has_lost = True
            self._open(listing)
        return has_lost

    def _open(self, listing: Listing) -> None:
        handle = self._store.find(listing.id)
        # Since the listing, the id may have been deleted and taken by someone else.
        if handle is None or handle.user != self._user:
            return
        log = StoredLog(handle, self._audience)
        if log.catch_up(self._store, listing):
            self._logs[listing.id] = log

    def _restored_index(self) -> PastIndex:
        if self._index is not None:
            for message in self._index.messages:
                message.number = None
        for log in self._logs.values():
            log.wait_again()
        kind = self._snapshot_kind()
        if kind is None or not isinstance(self._store, UserSnapshotStore):
            return self._empty_index()
        self._snapshots = PastSnapshots(self._store, self._user, kind)
        return self._snapshots.restore(self._empty_index, self._logs.values())

    def _empty_index(self) -> PastIndex:
        history = new_index(CHAT, self._settings)
        by_words = self._settings.embedder is None and self._settings.retriever is None
        return PastIndex(history.counter, history.recall_index(0), by_words)

    def _snapshot_kind(self) -> str | None:
        if not isinstance(self._store, UserSnapshotStore):
            return None
        kind = snapshot_kind(self._settings)
        if kind is None or self._audience is None:
            return kind
        return f"{kind} {self._audience.name}"

    def _drop_dead(self, index: PastIndex) -> None:
        """Take out the messages that have gone, where that is cheap or overdue."""
        dead = [each.number or 0 for each in index.messages if not each.is_live]
        if len(dead) <= _MOST_DEAD_SHARE * len(index):
            dead = [each for each in dead if len(index) - each <= _MOST_REINDEXED]
        if not dead:
            return
        later = [each for each in index.messages[dead[0] :] if each.is_live]
        index.truncate(dead[0])
        if self._snapshots:
            self._snapshots.truncate(dead[0])
        index.extend(later)


def _if_limited(audience: Audience | None) -> Audience | None:
    """One that hears all is given the same index as no audience at all."""
    return None if audience and audience.hears_all else audience


def _last_said(item: tuple[str, StoredLog]) -> float:
    _, log = item
    return log.messages[-1].at if log.messages else 0


def _for_indexing(settings: Settings) -> Settings:
    """Return only what the index depends on, so that many models can share one."""
    return Settings(
        tokenizer=settings.tokenizer
        or facts_of(settings.model).encoding
        or ENCODINGS[0],
        embedder=settings.embedder,
        retriever=settings.retriever,
    )


def _in_order(logs: list[StoredLog]) -> list[PastMessage]:
    """Return the messages that wait to be indexed: log by log, the oldest first."""
    runs = [run for log in logs if log.waiting and (run := log.take_waiting())]
    runs.sort(key=lambda run: attrgetter("at", "log.id")(run[0]))
    return [message for run in runs for message in run]
