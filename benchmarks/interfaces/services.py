"""The stores and servers that the interfaces talk to, all on this machine."""

import asyncio
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support.postgres_server import PostgresServer
from support.redis_server import RedisServer
from support.serving import in_process
from support.upstream import Upstream

import context_mode as cm
from benchmarks.interfaces.history import Message

BUDGET = 4000
MODEL = "gpt-4o"
SYSTEM = "You are a helpful assistant."


@dataclass
class Services:
    sqlite: Path
    postgres_url: str
    redis_url: str
    model_url: str
    server_url: str
    runner: asyncio.Runner

    @property
    def stores(self) -> dict[str, Path | str]:
        return {"SQLite": self.sqlite, "Postgres": self.postgres_url}


@contextmanager
def running(reply: str) -> Iterator[Services]:
    """Start them all, with a model that always gives this reply."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        sqlite = folder / "store.db"
        model = stack.enter_context(Upstream(reply))
        model.routes["/v1/messages"] = {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "text", "text": reply}],
        }
        flags = ["--upstream", model.url, "--model", MODEL, "--budget", BUDGET]
        flags += ["--store", sqlite, "--max-body", 200]
        server = stack.enter_context(in_process(*flags, log=folder / "server.log"))
        postgres = stack.enter_context(PostgresServer())
        redis = stack.enter_context(RedisServer(folder))
        runner = stack.enter_context(asyncio.Runner())
        yield Services(sqlite, postgres.url, redis.url, model.url, server.url, runner)


def stored(history: list[Message], store: Any) -> cm.Conversation:
    """Return a new conversation in this store that holds the history."""
    chat = cm.Conversation(uuid.uuid4().hex, store=store, budget=BUDGET, model=MODEL)
    chat.add_messages(history)
    return chat
