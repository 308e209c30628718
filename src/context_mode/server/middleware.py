"""What happens around every request, apart from the checks of `guard`."""

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from context_mode.server.apis import provider_of
from context_mode.server.errors import to_api_error
from context_mode.server.metrics import Metrics
from context_mode.server.responses import JSONResponse

_CALLER_HUNG_UP = 499  # the status that nginx logs


class Reporting:
    """Answers any failure in the shape of the API called, and counts each request."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        status = None

        async def send_and_note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, send_and_note_status)
        except ClientDisconnect:
            pass
        except Exception as cause:
            error = to_api_error(cause)
            if status is None:
                body = error.body_for(provider_of(scope))
                response = JSONResponse(body, error.status, error.headers)
                await response(scope, receive, send_and_note_status)
        finally:
            route = getattr(scope.get("route"), "path", "none")
            self._metrics.count_request(route, status or _CALLER_HUNG_UP)


class RawPaths:
    """Routes by the path as it was sent, since an id may hold an escaped slash."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scope["path"] = scope["raw_path"].decode("latin-1")
        await self._app(scope, receive, send)
