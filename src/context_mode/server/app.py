"""The ASGI application: its routes, and what runs beside them."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import NoReturn

from fastapi import FastAPI, Request, Security
from fastapi.exceptions import RequestValidationError
from fastapi.middleware import Middleware
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException

from context_mode.cache import cache
from context_mode.server import fitting
from context_mode.server.config import Config
from context_mode.server.errors import APIError, invalid_fields
from context_mode.server.guard import Guard
from context_mode.server.middleware import RawPaths, Reporting
from context_mode.server.routes import (
    chat,
    conversations,
    dashboard,
    proxied,
    proxy,
    status,
)
from context_mode.server.schemas import ErrorBody
from context_mode.server.services import Services, TurnHook
from context_mode.server.sweep import keep_sweeping
from context_mode.server.tasks import stop
from context_mode.server.tokens import token_of

logger = logging.getLogger("context_mode")


def create_app(config: Config, on_turn: TurnHook | None = None) -> FastAPI:
    """Make the application, which must be served at the root.

    `on_turn` gets the record of each turn. It may be called from the event loop, so
    it must be quick.
    """
    token = token_of(config)
    services = Services(config, on_turn)
    app = FastAPI(
        title="context-mode",
        version=version("context-mode-llm"),
        lifespan=_lifespan,
        middleware=[
            Middleware(Reporting, services.metrics),
            Middleware(RawPaths),
            Middleware(Guard, config, token),
        ],
        exception_handlers={
            HTTPException: _refuse_route,
            RequestValidationError: _refuse_fields,
        },
        responses={"default": {"model": ErrorBody, "description": "A failure"}},
        generate_unique_id_function=lambda route: route.name,
        redirect_slashes=False,
        # Both pages would load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        # OpenTelemetry would get requests' URLs and errors, and the environment can
        # name a collector to send them to.
        telemetry={
            "tracing": False,
            "metrics": False,
            "logs": False,
            "auto_configure": False,
        },
    )
    app.state.services = services

    # This only describes the token. The guard checks it, before any body is read.
    security = [Security(HTTPBearer(scheme_name="token", auto_error=False))]
    # Routes are tried in this order, so the busiest come first.
    for router in (proxy.router, status.router):
        app.include_router(router, dependencies=security if config.token else [])
    for router in (chat.router, conversations.router, proxied.router):
        app.include_router(router, dependencies=security)
    app.include_router(status.public_router)
    app.include_router(dashboard.router)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    services: Services = app.state.services
    cache.resize(services.config.cache_size)
    fitting.warm_up(services.config)
    sweeping = asyncio.create_task(keep_sweeping(services))
    counting = asyncio.create_task(services.metrics.keep_counting_summaries())
    yield
    await stop(sweeping)
    await stop(counting)
    await services.close()
    if services.config.observe:
        logger.info("%s", services.totals.summary())


async def _refuse_route(request: Request, error: HTTPException) -> NoReturn:
    route = f"{request.method} {request.scope['path'][:80]}"
    raise APIError(
        error.status_code,
        "no_route",
        f"there is no route {route}. An OpenAI client's base URL ends in /v1, and "
        "/openapi.json lists the rest",
    )


async def _refuse_fields(request: Request, error: RequestValidationError) -> NoReturn:
    raise invalid_fields(error.errors())
