"""The routes that read and manage stored conversations.

FastAPI runs the plain functions in threads. The async ones wait for a turn's lock or
for the upstream, and hand their calls of the store to `services.run`.
"""

import time
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Response

from context_mode import input_history
from context_mode.conversation.conversation import Pin
from context_mode.conversation.erasing import redact_user
from context_mode.errors import BudgetError, InputError
from context_mode.formats import codec_named
from context_mode.messages.values import Payload
from context_mode.planning.explain import Explanation
from context_mode.planning.states import State
from context_mode.server.bodies import JSONRoute
from context_mode.server.calls import answered_calls, find_call
from context_mode.server.chat_prompts import PromptBuilder
from context_mode.server.dependencies import (
    ChatCaller,
    PathText,
    ServicesDep,
    StoredConversation,
    TurnNumber,
)
from context_mode.server.errors import malformed
from context_mode.server.proxied import is_proxied, refuse_if_proxied
from context_mode.server.records import StoredCalls
from context_mode.server.responses import JSONResponse
from context_mode.server.schemas import (
    BuiltPrompt,
    Listed,
    ModeChoice,
    NewMemory,
    NewMessages,
    NewPin,
    Overview,
    PromptRequest,
    Redacted,
    Redaction,
    Rewind,
    Wording,
)
from context_mode.server.sent_prompts import SentPrompt
from context_mode.server.services import Services
from context_mode.server.turn_views import TurnView, view_of_prompt
from context_mode.strategies.user_facts import Memory

# Without the plain response class, a 204 would be labelled as JSON.
_NO_CONTENT: dict[str, Any] = {"status_code": 204, "response_class": Response}

router = APIRouter(route_class=JSONRoute)


@router.get("/conversations", response_model=list[Listed])
def list_conversations(
    services: ServicesDep,
    user: str | None = None,
    search: str = "",
    limit: Annotated[int, Query(ge=1)] = 200,
) -> Response:
    """List the stored conversations, the latest first.

    With `search`, list those whose id or user has that text, in any letter case.
    """
    listed = [
        Listed(each.id, each.user, each.updated)
        for each in services.store.conversations(user)
        if search.casefold() in f"{each.id} {each.user or ''}".casefold()
    ]
    return JSONResponse(listed[:limit])


@router.get("/conversations/{id}", response_model=Overview)
def overview(conversation: StoredConversation) -> Response:
    """Show a conversation's mode, state and pins, and the record of each call."""
    stored = StoredCalls(conversation)
    calls = stored.calls
    model = conversation.settings.model
    proxied = is_proxied(conversation.id)
    state = conversation.state
    if proxied and calls:
        state = State(calls[-1].record.state)  # its requests have no times to idle by
    content = Overview(
        id=conversation.id,
        user=conversation.user,
        model=model,
        mode=conversation.mode,
        state=state,
        pins=[] if proxied else conversation.pins,
        proxied=proxied,
        observed=any(call.observed for call in calls),
        turns=answered_calls(calls, model),
        failures=stored.failures(),
    )
    return JSONResponse(content)


@router.delete("/conversations/{id}", **_NO_CONTENT)
def delete(conversation: StoredConversation) -> None:
    """Purge a conversation, with its records and the memories extracted from it."""
    conversation.delete()
    input_history.purge(conversation.user, conversation.id)


@router.delete("/users/{user}", **_NO_CONTENT)
async def delete_user(user: PathText, services: ServicesDep) -> None:
    """Purge all of a user's conversations and memories, proxied ones too."""
    async with services.erasing(user):
        await services.run(input_history.purge_user, user)
        await services.run(services.store.delete_user, user)


@router.post("/users/{user}/redact", response_model=Redacted)
async def redact_everywhere(
    user: PathText, body: Wording, services: ServicesDep
) -> Response:
    """Erase a text from all of a user's conversations and memories."""
    text = body.text.strip()
    async with services.erasing(user):
        await services.run(input_history.redact, user, None, text)
        count = await services.run(redact_user, services.store, user, text)
    return JSONResponse(Redacted(count))


# The log


@router.get("/conversations/{id}/messages", response_model=list[Payload])
def messages(conversation: StoredConversation) -> Response:
    """Return the whole history."""
    return JSONResponse(conversation.messages)


@router.post("/conversations/{id}/messages", **_NO_CONTENT)
async def add_messages(id: PathText, body: NewMessages, services: ServicesDep) -> None:
    """Add messages without calling a model: all of them, or none.

    A new id starts a conversation.
    """
    refuse_if_proxied(id)
    # They are checked first, so that bad ones leave no empty conversation behind.
    await services.run(_check_messages, services, id, body.messages)
    conversation = await services.run(services.open_or_create, id, body.user)
    async with services.locks.hold(conversation.handle):
        add = partial(conversation.add_messages, quoted=body.quoted)
        await services.run(add, body.messages)


def _check_messages(services: Services, id: str, messages: list[Payload]) -> None:
    name = None
    if services.store.find(id):
        name = services.open_existing(id).format
    codec = codec_named(name)
    try:
        for number, message in enumerate(messages, 1):
            codec.accept(message, number)
    except InputError as error:
        raise malformed(str(error), "messages") from None


@router.post("/conversations/{id}/rewind", response_model=list[Payload])
async def rewind(
    conversation: StoredConversation, body: Rewind, services: ServicesDep
) -> Response:
    """Retract the last turns, once any under way has ended, and return them."""
    refuse_if_proxied(conversation.id)
    async with services.locks.hold(conversation.handle):
        retracted = await services.run(conversation.rewind, body.turns)
    return JSONResponse(retracted)


@router.post("/conversations/{id}/redact", response_model=Redacted)
async def redact(
    conversation: StoredConversation, body: Redaction, services: ServicesDep
) -> Response:
    """Erase a text from a conversation and from its user's memories.

    It waits for a turn under way, whose answer may repeat the text.
    """
    text = body.text.strip()
    whole_user = conversation.user if body.everywhere else None
    ids = [conversation.id] if whole_user is None else None
    async with services.erasing(whole_user), services.locks.hold(conversation.handle):
        await services.run(input_history.redact, conversation.user, ids, text)
        count = await services.run(
            conversation.redact, text, everywhere=body.everywhere
        )
    return JSONResponse(Redacted(count))


@router.get("/conversations/{id}/export", response_model=dict[str, Any])
def export(conversation: StoredConversation) -> Response:
    """Return the file that `context-mode import` and `Conversation.load` read."""
    return JSONResponse(conversation.to_dict())


# Prompts


@router.post("/conversations/{id}/prompt", response_model=BuiltPrompt)
async def build_prompt(
    id: PathText, body: PromptRequest, services: ServicesDep, caller: ChatCaller
) -> Response:
    """Build the prompt that /chat would send, with no model call and nothing stored."""
    conversation = await services.run(services.open_existing, id)
    limits = await services.limits.for_chat(
        caller, body.reply_tokens, conversation=conversation.handle, model=body.model
    )
    builder = PromptBuilder(conversation, services.config, limits, body)
    prompt = await services.run(builder.build, time.time(), body.message)
    built = BuiltPrompt(
        messages=prompt.messages,
        system=prompt.system,
        tokens=prompt.tokens,
        documents=prompt.documents,
        explanation=await services.run(prompt.explain),
    )
    return JSONResponse(built)


async def _present_builder(
    conversation: StoredConversation, services: ServicesDep, caller: ChatCaller
) -> PromptBuilder:
    """Return a builder for the conversation as it stands, with its latest model."""
    settings = await services.run(lambda: conversation.settings)
    limits = await services.limits.for_chat(
        caller, None, conversation=conversation.handle, model=settings.model
    )
    config = services.config
    request = PromptRequest.model_construct(system=settings.system)
    is_unset = not (config.budget or config.window)
    return PromptBuilder(conversation, config, limits, request, keeps_budget=is_unset)


PresentBuilder = Annotated[PromptBuilder, Depends(_present_builder)]


@router.get("/conversations/{id}/turns/{number}", response_model=Explanation)
def explain_turn(
    conversation: StoredConversation, number: TurnNumber, step: int | None = None
) -> Response:
    """Show where one call's budget went, and what became of each message.

    Without `step`, the call is the turn's last.
    """
    stored = StoredCalls(conversation)
    return JSONResponse(stored.explanation_of(find_call(stored.calls, number, step)))


@router.get("/conversations/{id}/turns/{number}/view", response_model=TurnView)
def view_turn(
    conversation: StoredConversation, number: TurnNumber, step: int | None = None
) -> Response:
    """Show the prompt that one call sent, beside the whole history."""
    stored = StoredCalls(conversation)
    return JSONResponse(stored.view_of(find_call(stored.calls, number, step)))


@router.get("/conversations/{id}/explanation", response_model=Explanation)
def explain_now(builder: PresentBuilder) -> Response:
    """Explain a prompt that is built now, under the present mode and pins."""
    return JSONResponse(builder.build(now=None).explain())


@router.get("/conversations/{id}/view", response_model=TurnView)
def view_now(builder: PresentBuilder) -> Response:
    """Show a prompt that is built now, beside the whole history."""
    prompt = builder.build(now=None)
    return JSONResponse(view_of_prompt(prompt, SentPrompt.of(prompt), answer=None))


@router.put("/conversations/{id}/mode", **_NO_CONTENT)
def switch_mode(conversation: StoredConversation, body: ModeChoice) -> None:
    """Switch the mode. Nothing is lost."""
    refuse_if_proxied(conversation.id)
    conversation.switch_mode(body.mode)


# Pins


@router.get("/conversations/{id}/pins", response_model=list[Pin])
def pins(conversation: StoredConversation) -> Response:
    """List the rules in force: those pinned by hand, then those that were found."""
    return JSONResponse(conversation.pins)


@router.post("/conversations/{id}/pins", response_model=Pin)
def pin(
    conversation: StoredConversation, body: NewPin, builder: PresentBuilder
) -> Response:
    """Put a rule in the system message, or with `message` restore a found one.

    This is the application speaking, so don't pass it untrusted text.
    """
    refuse_if_proxied(conversation.id)
    if body.message is not None:
        found = Pin(body.text, body.message)
        conversation.restore(found)
        return JSONResponse(found)
    # The pin must fit the budget that /chat will use, which may not be stored yet.
    with suppress(BudgetError):
        builder.store_settings(builder.build(now=None))
    return JSONResponse(conversation.pin(body.text))


@router.delete("/conversations/{id}/pins", **_NO_CONTENT)
def unpin(conversation: StoredConversation, body: Wording) -> None:
    """Take a rule out of force."""
    refuse_if_proxied(conversation.id)
    conversation.unpin(body.text)


# Memories


@router.get("/conversations/{id}/memories", response_model=list[Memory])
def memories(conversation: StoredConversation) -> Response:
    """List what is remembered of this conversation's user."""
    return JSONResponse(conversation.memories)


@router.post("/conversations/{id}/memories", response_model=Memory)
def remember(conversation: StoredConversation, body: NewMemory) -> Response:
    """Add a memory for this conversation's user."""
    memory = conversation.remember(body.text, body.keywords, body.expires)
    return JSONResponse(memory)


@router.delete("/conversations/{id}/memories", **_NO_CONTENT)
def forget(conversation: StoredConversation, body: Wording) -> None:
    """Forget a memory of this conversation's user."""
    conversation.forget(body.text)
