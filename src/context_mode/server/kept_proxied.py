"""Writes proxied conversations to the store, for --keep-proxied."""

from typing import cast

from context_mode.conversation.audience import PROXIED
from context_mode.conversation.conversation import Conversation
from context_mode.formats import codec_named
from context_mode.messages.message import Entry, Message
from context_mode.messages.values import Payload
from context_mode.options import Format
from context_mode.server import records
from context_mode.server.calls import ModelCall
from context_mode.server.exchange import Exchange
from context_mode.server.proxied import CallText, new_id
from context_mode.stores import Store


def store_call(
    store: Store, id: str, exchange: Exchange, call: ModelCall, text: CallText
) -> str:
    """Store a call and the new part of its history, and return the conversation's id.

    That is `id`, unless another history is stored there.
    """
    prompt = text.prompt
    handle = store.find(id)
    if handle is not None and handle.user != exchange.user:
        id = new_id()
    conversation = Conversation(
        id,
        store=store,
        user=exchange.user,
        audience=PROXIED,
        format=cast(Format, exchange.format),
        model=exchange.model,
        budget=prompt.budget,
        mode=prompt.mode,
    )
    stored = conversation.entries
    history = prompt.entries
    if not _continues(history, stored):
        return store_call(store, new_id(), exchange, call, text)
    new = [entry.message for entry in history[len(stored) :]]
    conversation.add_messages([_unmarked(message, exchange.format) for message in new])
    records.add(conversation, call, prompt, text.sent)
    return id


def _continues(history: list[Entry], stored: list[Entry]) -> bool:
    if len(history) < len(stored):
        return False
    for given, kept in zip(history, stored, strict=False):
        if given.role != kept.role:
            return False
        # Many applications write their system message anew each time.
        is_opening = given.index == 0 and given.role == "system"
        if not (is_opening or _says_the_same(given.message, kept.message)):
            return False
    return True


def _says_the_same(given: Message, kept: Message) -> bool:
    # A client may rewrite a message to hang a cache marker on it.
    return bool(given.payload == kept.payload or given.full_text == kept.full_text)


def _unmarked(message: Message, format: str) -> Payload:
    """Return a payload as later requests will have it, once its marker has moved on."""
    codec = codec_named(format)
    for field in codec.marker_fields:
        if count := len(codec.markers_in(message, field)):
            message = codec.without_markers(message, field, count)
    payload: Payload = message.payload
    return payload
