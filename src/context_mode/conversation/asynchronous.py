"""`AsyncConversation`: the same object, run in a worker thread."""

import functools
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from context_mode.conversation.conversation import Conversation

P = ParamSpec("P")
T = TypeVar("T")


async def _in_thread(call: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    # Whoever awaits has imported it already, and other programs need not wait for it.
    import asyncio

    return await asyncio.to_thread(call, *args, **kwargs)


def _awaited(
    method: Callable[Concatenate[Conversation, P], T],
) -> Callable[Concatenate["AsyncConversation", P], Coroutine[Any, Any, T]]:
    """Return the async form of a method, with the same signature and docstring."""

    async def call(
        self: "AsyncConversation", /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await _in_thread(method, self.sync, *args, **kwargs)

    functools.update_wrapper(call, method)
    return call


class AsyncConversation:
    """A `Conversation` whose methods are awaited. It takes the same arguments.

    The constructor and the properties read the store in the calling thread. `open` and
    `get` do the same without blocking. `sync` is the conversation underneath.
    """

    def __init__(self, id: str | None = None, **options: Any) -> None:
        self.sync = Conversation(id, **options)

    @classmethod
    async def open(cls, id: str | None = None, **options: Any) -> Self:
        """Create or resume a conversation, as the constructor does."""
        return await _in_thread(cls, id, **options)

    @classmethod
    async def load(cls, *args: Any, **options: Any) -> Self:
        """Open a file, as `Conversation.load` does."""
        chat = cls.__new__(cls)  # the constructor would open a second conversation
        chat.sync = await _in_thread(Conversation.load, *args, **options)
        return chat

    async def get(self, name: str) -> Any:
        """Return a property, such as "messages"."""
        return await _in_thread(getattr, self.sync, name)

    def __getattr__(self, name: str) -> Any:
        # While `sync` is not yet set, looking it up would come back here without end.
        if name.startswith("_") or name == "sync":
            raise AttributeError(name)
        return getattr(self.sync, name)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    add_message = _awaited(Conversation.add_message)
    add_messages = _awaited(Conversation.add_messages)
    read = _awaited(Conversation.read)
    index_of = _awaited(Conversation.index_of)
    rewind = _awaited(Conversation.rewind)
    search = _awaited(Conversation.search)
    recall = _awaited(Conversation.recall)
    build_prompt = _awaited(Conversation.build_prompt)
    record_usage = _awaited(Conversation.record_usage)
    configure = _awaited(Conversation.configure)
    switch_mode = _awaited(Conversation.switch_mode)
    sweep = _awaited(Conversation.sweep)
    thaw = _awaited(Conversation.thaw)
    pin = _awaited(Conversation.pin)
    unpin = _awaited(Conversation.unpin)
    restore = _awaited(Conversation.restore)
    remember = _awaited(Conversation.remember)
    forget = _awaited(Conversation.forget)
    redact = _awaited(Conversation.redact)
    to_dict = _awaited(Conversation.to_dict)
    save = _awaited(Conversation.save)
    index_past = _awaited(Conversation.index_past)
    delete = _awaited(Conversation.delete)
    close = _awaited(Conversation.close)
