"""The views of the conversations that the proxy has relayed."""

from typing import Annotated

from fastapi import APIRouter, Depends, Response

from context_mode.planning.explain import Explanation
from context_mode.planning.states import Mode, State
from context_mode.server.calls import answered_calls, failed_calls, find_call
from context_mode.server.dependencies import PathText, ServicesDep, TurnNumber
from context_mode.server.errors import APIError, not_found
from context_mode.server.exchange import REFUSED
from context_mode.server.proxied import CallText, ProxySession
from context_mode.server.responses import JSONResponse
from context_mode.server.schemas import Listed, Overview
from context_mode.server.turn_views import TurnView, view_of_prompt

router = APIRouter()

# The sessions belong to the event loop's thread, so whatever reads them is async.


async def _session(id: PathText, services: ServicesDep) -> ProxySession:
    session = services.proxied.find(id)
    if session is None:
        raise not_found(f"proxied conversation {id!r:.80} in this worker's memory")
    return session


Session = Annotated[ProxySession, Depends(_session)]


@router.get("/proxied", response_model=list[Listed])
async def list_proxied(services: ServicesDep) -> Response:
    """List the proxied conversations that this worker remembers, the latest first."""
    listed = [
        Listed(session.id, session.user, session.calls[-1].record.at)
        for session in services.proxied.latest_first()
    ]
    return JSONResponse(listed)


@router.get("/proxied/{id}", response_model=Overview)
async def proxied_overview(session: Session) -> Response:
    """Show the record of each call of a proxied conversation."""
    calls = list(session.calls)
    overview = Overview(
        id=session.id,
        user=session.user,
        model=session.model,
        mode=Mode(calls[-1].record.mode),
        state=State(calls[-1].record.state),
        pins=[],
        proxied=True,
        observed=calls[-1].observed,
        turns=answered_calls(calls, session.model),
        failures=failed_calls(calls),
    )
    return JSONResponse(overview)


async def _text(
    session: Session, number: TurnNumber, step: int | None = None
) -> CallText:
    call = find_call(session.calls, number, step)
    if call.failure and call.failure.kind == REFUSED:
        raise APIError(410, "gone", "this request was refused, so no prompt was sent")
    if call.text is None:
        message = "this turn's prompt has left memory; --keep-proxied would store it"
        raise APIError(410, "gone", message)
    return call.text


TextOfCall = Annotated[CallText, Depends(_text)]


@router.get("/proxied/{id}/turns/{number}", response_model=Explanation)
def explain_proxied_turn(text: TextOfCall) -> Response:
    """Show where a proxied call's budget went, while its prompt is still in memory."""
    return JSONResponse(text.prompt.explain())


@router.get("/proxied/{id}/turns/{number}/view", response_model=TurnView)
def view_proxied_turn(text: TextOfCall) -> Response:
    """Show the prompt that a proxied call sent, beside the whole history."""
    return JSONResponse(view_of_prompt(text.prompt, text.sent, text.answer or None))
