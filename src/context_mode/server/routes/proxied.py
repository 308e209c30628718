"""The views of the conversations that the proxy has relayed."""

from typing import Annotated

from fastapi import APIRouter, Depends, Response

from context_mode.planning.explain import Explanation
from context_mode.planning.states import Mode, State
from context_mode.server.dependencies import PathText, ServicesDep, TurnNumber
from context_mode.server.errors import APIError, not_found
from context_mode.server.proxied import ProxySession
from context_mode.server.responses import JSONResponse
from context_mode.server.schemas import Listed, Overview

router = APIRouter()

# What follows is async because the sessions belong to the event loop's thread.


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
        Listed(session.id, None, session.turns[-1].record.at)
        for session in services.proxied.latest_first()
    ]
    return JSONResponse(listed)


@router.get("/proxied/{id}", response_model=Overview)
async def proxied_overview(session: Session) -> Response:
    """Show the record of each turn of a proxied conversation."""
    turns = [turn.record for turn in session.turns]
    overview = Overview(
        id=session.id,
        user=None,
        model=session.model,
        mode=Mode(turns[-1].mode),
        state=State(turns[-1].state),
        pins=[],
        first_turn=session.first_turn,
        turns=turns,
    )
    return JSONResponse(overview)


@router.get("/proxied/{id}/turns/{number}", response_model=Explanation)
async def explain_proxied_turn(
    session: Session, number: TurnNumber, services: ServicesDep
) -> Response:
    """Show where a proxied turn's budget went, while its prompt is still in memory."""
    if number > session.turn_count:
        raise not_found(f"turn {number}: the conversation has {session.turn_count}")
    prompt = session.prompt_of(number)
    if prompt is None:
        message = "this turn's prompt has left memory; --keep-proxied would store it"
        raise APIError(410, "gone", message)
    return JSONResponse(await services.run(prompt.explain))
