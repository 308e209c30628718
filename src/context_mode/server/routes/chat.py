"""POST /chat, answered whole or as server-sent events."""

from functools import partial

from fastapi import APIRouter, Response

from context_mode.errors import ContextModeError
from context_mode.server.bodies import JSONRoute
from context_mode.server.chat_turn import ChatTurn
from context_mode.server.dependencies import ChatCaller, ServicesDep, UserCheck
from context_mode.server.errors import to_api_error
from context_mode.server.responses import (
    JSONResponse,
    LiveResponse,
    ResponseWriter,
    sse_event,
)
from context_mode.server.schemas import ChatAnswer, ChatRequest

router = APIRouter(route_class=JSONRoute)

_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-store"),
    (b"x-accel-buffering", b"no"),
]


@router.post("/chat", response_model=ChatAnswer)
async def chat(
    body: ChatRequest, services: ServicesDep, caller: ChatCaller, check_user: UserCheck
) -> Response:
    """Add the user's message or tool results, call the model, and store its answer.

    A new id starts a conversation.
    """
    turn = ChatTurn(services, caller, body, check_user)
    respond = _respond_with_events if body.stream else _respond_whole
    return LiveResponse(partial(respond, turn))


async def _respond_whole(turn: ChatTurn, writer: ResponseWriter) -> None:
    response = JSONResponse(await turn.run())
    await writer.start(200, response.raw_headers)
    await writer.write(bytes(response.body))


async def _respond_with_events(turn: ChatTurn, writer: ResponseWriter) -> None:
    async def send(event: object) -> None:
        if not writer.started:
            # Not sooner, so that a failure before the first word has its own status.
            await writer.start(200, _STREAM_HEADERS)
        await writer.write(sse_event(event))

    try:
        answer = await turn.run(lambda text: send({"delta": text}))
    except ContextModeError as error:
        if not writer.started:
            raise
        await send(to_api_error(error).body())
        return
    if answer.answer and not writer.started:
        # The answer was replayed, or the upstream does not stream.
        await send({"delta": answer.answer})
    await send(answer)
    await writer.write(b"data: [DONE]\n\n")
