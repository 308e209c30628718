"""Checking a conversation after something has been done to its store."""

import math
import signal
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import context_mode as cm
from context_mode.conversation.snapshots import BLOCK
from context_mode.loading import snapshot_kind
from context_mode.messages.values import Payload
from context_mode.stores import Store

PATIENCE = 60  # seconds

_limit = ContextVar("limit", default=math.inf)


class Fault(Exception):
    """A promise was broken."""


def expect(holds: bool, otherwise: str) -> None:
    if not holds:
        raise Fault(otherwise)


@contextmanager
def time_limit(seconds: int) -> Iterator[None]:
    """Limit a part's time. Only a part that hangs is interrupted.

    Any other stops at its next wait, where no process is half started.
    """

    def interrupt(*_: object) -> None:
        raise Fault(f"it hung, and was interrupted {PATIENCE} seconds after its limit")

    signal.signal(signal.SIGALRM, interrupt)
    signal.alarm(seconds + PATIENCE)
    token = _limit.set(time.monotonic() + seconds)
    try:
        yield
    finally:
        _limit.reset(token)
        signal.alarm(0)


def wait_until(holds: Callable[[], object], what: str) -> None:
    expect(
        time.monotonic() < _limit.get(),
        "it did not finish in time; allow it more --seconds",
    )
    deadline = time.monotonic() + PATIENCE
    while not holds():
        expect(
            time.monotonic() < deadline, f"waited {PATIENCE} seconds in vain for {what}"
        )
        time.sleep(0.005)


class Audit:
    """Creates a conversation and keeps it open throughout, as a server would."""

    def __init__(self, store: str, id: str, **settings: Any) -> None:
        self.store = store
        self.id = id
        self.warm = cm.Conversation(id, store=self._new_store(), **settings)

    def disconnect(self) -> None:
        """Close the connection, so that SQLite must recover a killed writer's WAL."""
        self.warm.store.close()

    def messages(self) -> list[Payload]:
        with self._reopened() as chat:
            return chat.messages

    def check_prompts(self) -> None:
        """Compare the prompts of the warm conversation, a reopened one and a copy."""
        with self._reopened() as chat, self.loaded() as loaded:
            now = time.time()
            warm, reopened, fresh = (
                each.build_prompt("Where were we?", now=now)
                for each in (self.warm, chat, loaded)
            )
            expect(
                self.warm.messages == chat.messages,
                f"{self.id}: an open conversation differs from its store",
            )
        expect(
            warm.messages == reopened.messages,
            f"{self.id}: the prompt differs once it is opened again",
        )
        expect(
            reopened.messages == fresh.messages,
            f"{self.id}: the prompt differs from that of a fresh load",
        )

    def check_snapshots(self) -> bool:
        """Tell whether it has snapshots, as a long one must once it has been opened."""
        with self._reopened() as chat:
            stored = chat.store.snapshots(chat.handle, snapshot_kind(chat.settings))
            is_long = len(chat.messages) >= BLOCK
        expect(bool(stored) or not is_long, f"{self.id} has no snapshot")
        return bool(stored)

    @contextmanager
    def loaded(self) -> Iterator[cm.Conversation]:
        """Make a copy in memory, by way of a saved file."""
        with self._reopened() as chat, tempfile.TemporaryDirectory() as folder:
            chat.save(Path(folder, "saved.json"))
            copy = cm.Conversation.load(Path(folder, "saved.json"))
        yield copy
        copy.delete()

    @contextmanager
    def _reopened(self) -> Iterator[cm.Conversation]:
        with closing(self._new_store()) as store:
            expect(
                store.find(self.id) is not None, f"the conversation {self.id} is gone"
            )
            yield cm.Conversation(self.id, store=store)

    def _new_store(self) -> Store:
        # `open_store` has one object for each place, which would bring its cache along.
        if self.store.startswith("redis://"):
            return cm.RedisStore(self.store)
        if self.store.startswith("postgresql://"):
            return cm.PostgresStore(self.store)
        return cm.SQLiteStore(self.store)
