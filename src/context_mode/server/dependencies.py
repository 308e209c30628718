"""What routes ask FastAPI for, by annotating a parameter with one of these types.

FastAPI runs a plain function in a thread, so only those that touch the store are plain.
"""

from collections.abc import Callable
from typing import Annotated
from urllib.parse import unquote

from fastapi import Depends, Path, Request
from pydantic import AfterValidator

from context_mode.conversation.conversation import Conversation
from context_mode.server.callers import Caller
from context_mode.server.guard import has_token, token_needed
from context_mode.server.services import Services

# Routing leaves the path as it was sent, so each part is decoded here.
PathText = Annotated[str, Path(), AfterValidator(unquote)]
TurnNumber = Annotated[int, Path(ge=1)]


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


ServicesDep = Annotated[Services, Depends(_services)]


async def _chat_caller(request: Request, services: ServicesDep) -> Caller:
    upstream = services.config.upstreams["openai"]
    return Caller.of(request.headers, None, upstream.credentials)


async def _user_check(request: Request) -> Callable[[str | None], None]:
    def check(user: str | None) -> None:
        if user is not None and not has_token(request.scope):
            raise token_needed("a conversation that has a user")

    return check


def _stored_conversation(id: PathText, services: ServicesDep) -> Conversation:
    return services.open_existing(id)


ChatCaller = Annotated[Caller, Depends(_chat_caller)]
# Call it with a user, or None. It refuses a user to a request that lacks the token.
UserCheck = Annotated[Callable[[str | None], None], Depends(_user_check)]
StoredConversation = Annotated[Conversation, Depends(_stored_conversation)]
