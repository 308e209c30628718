"""The proxy: the routes that are fitted, and all the others, which pass through."""

from functools import partial

from fastapi import APIRouter, Request, Response

from context_mode.server import apis, proxy_turn
from context_mode.server.bodies import read_body
from context_mode.server.callers import Caller
from context_mode.server.errors import APIError
from context_mode.server.guard import has_token
from context_mode.server.proxy_turn import ProxyCall, fit_and_relay
from context_mode.server.responses import LiveResponse
from context_mode.server.services import Services

router = APIRouter()

_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]
_GEMINI_VERSIONS = ("v1beta", "v1alpha", "v1")
_GEMINI_METHODS = ("generateContent", "streamGenerateContent")


@router.post("/v1/chat/completions")
async def completions(request: Request) -> Response:
    """Relay one of OpenAI's chat completions, fitted if it is over the budget."""
    return await _fitted(request, apis.CHAT_COMPLETIONS)


@router.post("/v1/responses")
async def responses(request: Request) -> Response:
    """Relay a call of OpenAI's Responses API, fitted if it is over the budget."""
    return await _fitted(request, apis.RESPONSES)


@router.post("/v1/responses/input_tokens")
async def count_input_tokens(request: Request) -> Response:
    """Have the upstream count what /v1/responses would send it."""
    return await _fitted(request, apis.RESPONSES, only_counts=True)


@router.post("/v1/messages")
async def create_message(request: Request) -> Response:
    """Relay a call of Anthropic's Messages API, fitted if it is over the budget."""
    return await _fitted(request, apis.MESSAGES)


@router.post("/v1/messages/count_tokens")
async def count_message_tokens(request: Request) -> Response:
    """Have the upstream count what /v1/messages would send it."""
    return await _fitted(request, apis.MESSAGES, only_counts=True)


async def generate_content(request: Request) -> Response:
    """Relay a call of Gemini's API, fitted if it is over the budget."""
    return await _fitted(request, apis.GENERATE_CONTENT)


async def pass_through(request: Request) -> Response:
    """Relay any other route of an upstream, unchanged."""
    if request.headers.get("upgrade", "").lower() == "websocket":
        # This is the status at which Codex turns to HTTP without retrying.
        raise APIError(426, "no_websocket", "the proxy speaks HTTP, not WebSocket")
    call = await _read_call(request)
    return LiveResponse(partial(proxy_turn.pass_through, call))


async def _fitted(
    request: Request, api: apis.API, *, only_counts: bool = False
) -> Response:
    call = await _read_call(request)
    return LiveResponse(partial(fit_and_relay, call, api, only_counts=only_counts))


async def _read_call(request: Request) -> ProxyCall:
    """Read a request by hand, since FastAPI's dependencies would slow every turn."""
    services: Services = request.app.state.services
    provider = apis.provider_of(request.scope)
    upstream = services.config.upstreams.get(provider)
    if upstream is None:
        message = (
            f"no server is named for {provider.title()}'s API, and the one in "
            "OPENAI_BASE_URL is not sent your key unasked. Start context-mode with "
            f"--{provider}-upstream, or with --upstream for every API"
        )
        raise APIError(400, "no_upstream", message)
    # The proxy can do anything that a key can, so the operator's needs the token.
    lent = upstream.credentials if has_token(request.scope) else {}
    caller = Caller.of(request.headers, request.query_params.get("key"), lent)
    return ProxyCall(services, request, await read_body(request), caller, upstream)


for version in _GEMINI_VERSIONS:
    for method in _GEMINI_METHODS:
        router.post(
            f"/{version}/models/{{model:path}}:{method}",
            name=method,
            include_in_schema=version == "v1beta",
        )(generate_content)
    router.add_api_route(
        f"/{version}/{{rest:path}}",
        pass_through,
        methods=_METHODS,
        include_in_schema=False,
    )
