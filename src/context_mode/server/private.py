"""A proxy for one program's own use, which leaves nothing behind."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import uvicorn

from context_mode.server.app import create_app
from context_mode.server.config import Config
from context_mode.server.running import UVICORN_OPTIONS
from context_mode.server.services import TurnHook
from context_mode.server.tokens import dashboard_link, new_token
from context_mode.server.totals import Totals
from context_mode.stores import MemoryStore

_HOST = "127.0.0.1"
# Its one client has ended by then, so whatever is still open has nobody to serve.
_SHUTDOWN_SECONDS = 1


@dataclass(frozen=True, slots=True)
class PrivateProxy:
    url: str  # the base URL for Anthropic and Gemini; OpenAI's clients add /v1
    dashboard_url: str
    totals: Totals


@contextmanager
def private_proxy(
    config: Config, on_turn: TurnHook | None = None
) -> Iterator[PrivateProxy]:
    """Serve from a thread, on a free port of loopback, with a store in memory.

    Connections are accepted at once, and are answered as soon as it has warmed up.
    """
    with socket.create_server((_HOST, 0)) as listener:
        port = listener.getsockname()[1]
        config = replace(
            config, host=_HOST, port=port, store=MemoryStore(), owner_token=new_token()
        )
        app = create_app(config, on_turn)
        options = uvicorn.Config(
            app,
            log_config=None,
            # Its warnings would land in the middle of the program's screen.
            log_level="error",
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
            **UVICORN_OPTIONS,
        )
        server = uvicorn.Server(options)

        def serve() -> None:
            # If it fails to start, clients must be refused rather than left waiting.
            with listener:
                server.run([listener])

        thread = threading.Thread(target=serve, name="proxy", daemon=True)
        thread.start()
        url = f"http://{_HOST}:{port}"
        totals = app.state.services.totals
        try:
            yield PrivateProxy(url, dashboard_link(url, config), totals)
        finally:
            server.should_exit = True
            thread.join()
