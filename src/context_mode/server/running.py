"""Runs the application under uvicorn, in one process or several."""

import json
import os
import socket
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, replace
from typing import Any

import uvicorn
from fastapi import FastAPI

from context_mode.errors import SettingsError
from context_mode.llm import Endpoint
from context_mode.llm.transport import HTTPClient
from context_mode.loading import counter_for
from context_mode.planning.settings import Settings
from context_mode.server.app import create_app
from context_mode.server.collecting import collect_incrementally
from context_mode.server.config import Config
from context_mode.server.metrics import SHARED_FOLDER
from context_mode.server.tokens import token_of
from context_mode.stores import open_store

_CONFIG_VARIABLE = "CONTEXT_MODE_WORKER_CONFIG"
# At Python's 5 ms, a thread that reads a long history delays every step of the other
# requests. Switching more often costs that thread a little.
_THREAD_SWITCH_SECONDS = 0.0005
# This is longer than clients keep a connection, so none is closed as it is reused.
_KEEP_ALIVE_SECONDS = 75
_SHUTDOWN_SECONDS = 10
# A worker that is loading a tokenizer must not be taken for dead.
_WORKER_SILENCE_SECONDS = 60

UVICORN_OPTIONS: dict[str, Any] = {
    "access_log": False,  # a URL may hold a key
    "server_header": False,
    "proxy_headers": False,
    "lifespan": "on",
    "ws": "none",
    "timeout_keep_alive": _KEEP_ALIVE_SECONDS,
}
_LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(message)s"}},
    "handlers": {
        "problems": {
            "class": "logging.StreamHandler",
            "formatter": "plain",
            "stream": "ext://sys.stderr",
        },
        "turns": {"class": "logging.StreamHandler", "stream": "ext://sys.stdout"},
    },
    "root": {"handlers": ["problems"], "level": "WARNING"},
    "loggers": {
        "context_mode": {"level": "INFO"},
        "context_mode.turns": {
            "handlers": ["turns"],
            "level": "INFO",
            "propagate": False,
        },
    },
}


def serve(config: Config, announce: Callable[[Config], None]) -> None:
    """Serve until stopped. `announce` gets the config, with the port that was taken."""
    _check_resources(config)
    config = replace(config, port=_find_port(config.host, config.port))
    if not config.token:
        # It is settled here, so that all the workers have the same.
        config = replace(config, owner_token=token_of(config))
    announce(config)

    os.environ[_CONFIG_VARIABLE] = json.dumps(asdict(config))
    with ExitStack() as stack:
        if config.workers > 1:
            folder = tempfile.TemporaryDirectory(prefix="context-mode-metrics-")
            os.environ[SHARED_FOLDER] = stack.enter_context(folder)
        uvicorn.run(
            f"{__name__}:create_worker_app",
            factory=True,
            host=config.host,
            port=config.port,
            workers=config.workers,
            log_config=_LOGGING,
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
            timeout_worker_healthcheck=_WORKER_SILENCE_SECONDS,
            **UVICORN_OPTIONS,
        )


def create_worker_app() -> FastAPI:
    """Make one worker's application, from the config that `serve` left for it."""
    fields = json.loads(os.environ[_CONFIG_VARIABLE])
    fields["allowed_hosts"] = tuple(fields["allowed_hosts"])
    app = create_app(Config(**fields))
    sys.setswitchinterval(_THREAD_SWITCH_SECONDS)
    collect_incrementally()
    return app


def _check_resources(config: Config) -> None:
    """Open what each worker will, so that a failure is one line and not a crash."""
    counter_for(Settings(tokenizer=config.tokenizer))
    open_store(config.store)
    for upstream in set(config.upstreams.values()):
        HTTPClient(Endpoint(upstream.url), config.timeout).close()


def _find_port(host: str, port: int) -> int:
    """Return the port if it is free. For port 0, return any that is."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.create_server((host, port), family=family) as listener:
            chosen: int = listener.getsockname()[1]
    except OSError as error:
        raise SettingsError(
            f"can't listen on {host}:{port} ({error.strerror}); "
            "choose another --port or --host"
        ) from None
    return chosen
