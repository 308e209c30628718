"""The proxy: the routes that are fitted, and all the others, which pass through."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from context_mode.server import apis, proxy_turn
from context_mode.server.bodies import read_body
from context_mode.server.callers import Caller
from context_mode.server.dependencies import ServicesDep
from context_mode.server.errors import APIError
from context_mode.server.guard import has_token
from context_mode.server.proxy_turn import ProxyCall, fit_and_relay
from context_mode.server.responses import LiveResponse

router = APIRouter()

_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]
_GEMINI_VERSIONS = ("v1beta", "v1alpha", "v1")
_GEMINI_METHODS = ("generateContent", "streamGenerateContent")


async def _call(request: Request, services: ServicesDep) -> ProxyCall:
    upstream = services.config.upstreams[apis.provider_of(request.scope)]
    # The proxy can do anything that a key can, so the operator's needs the token.
    lent = upstream.credentials if has_token(request.scope) else {}
    caller = Caller.of(request.headers, request.query_params.get("key"), lent)
    return ProxyCall(request, await read_body(request), caller, upstream)


Call = Annotated[ProxyCall, Depends(_call)]


@router.post("/v1/chat/completions")
async def completions(services: ServicesDep, call: Call) -> Response:
    """Relay one of OpenAI's chat completions, fitted if it is over the budget."""
    return LiveResponse(partial(fit_and_relay, services, call, apis.CHAT_COMPLETIONS))


@router.post("/v1/responses")
async def responses(services: ServicesDep, call: Call) -> Response:
    """Relay a call of OpenAI's Responses API, fitted if it is over the budget."""
    return LiveResponse(partial(fit_and_relay, services, call, apis.RESPONSES))


@router.post("/v1/responses/input_tokens")
async def count_input_tokens(services: ServicesDep, call: Call) -> Response:
    """Have the upstream count what /v1/responses would send it."""
    work = partial(fit_and_relay, services, call, apis.RESPONSES, only_counts=True)
    return LiveResponse(work)


@router.post("/v1/messages")
async def create_message(services: ServicesDep, call: Call) -> Response:
    """Relay a call of Anthropic's Messages API, fitted if it is over the budget."""
    return LiveResponse(partial(fit_and_relay, services, call, apis.MESSAGES))


@router.post("/v1/messages/count_tokens")
async def count_message_tokens(services: ServicesDep, call: Call) -> Response:
    """Have the upstream count what /v1/messages would send it."""
    work = partial(fit_and_relay, services, call, apis.MESSAGES, only_counts=True)
    return LiveResponse(work)


async def generate_content(services: ServicesDep, call: Call) -> Response:
    """Relay a call of Gemini's API, fitted if it is over the budget."""
    return LiveResponse(partial(fit_and_relay, services, call, apis.GENERATE_CONTENT))


async def pass_through(services: ServicesDep, call: Call) -> Response:
    """Relay any other route of an upstream, unchanged."""
    if call.http.headers.get("upgrade", "").lower() == "websocket":
        # This is the status at which Codex turns to HTTP without retrying.
        raise APIError(426, "no_websocket", "the proxy speaks HTTP, not WebSocket")
    return LiveResponse(partial(proxy_turn.pass_through, services, call))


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
