"""One turn through each interface.

Each public function takes a history, and returns the call that is timed. A framework
is imported only by the function that needs it, so that `--only` starts quickly.
"""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

import httpx2
from support.natives import WRITERS, translated

import context_mode as cm
from benchmarks.interfaces.history import Message
from benchmarks.interfaces.services import BUDGET, MODEL, SYSTEM, Services, stored

Turn = Callable[[Message, Message], object]
Interface = Callable[[list[Message], Services], Turn]

_LLAMAINDEX_MOST_MESSAGES = 10_000  # loading more takes minutes
_LLAMAINDEX_BATCH = 10


# The library


def in_memory(history: list[Message], services: Services) -> Turn:
    return partial(_converse, stored(history, cm.MemoryStore()))


def in_sqlite(history: list[Message], services: Services) -> Turn:
    return partial(_converse, stored(history, services.sqlite))


def in_postgres(history: list[Message], services: Services) -> Turn:
    return partial(_converse, stored(history, services.postgres_url))


def in_redis(history: list[Message], services: Services) -> Turn:
    return partial(_converse, stored(history, services.redis_url))


def opened_per_request(history: list[Message], services: Services) -> Turn:
    id = stored(history, services.sqlite).id

    def turn(question: Message, reply: Message) -> None:
        chat = cm.Conversation(id, store=services.sqlite, budget=BUDGET, model=MODEL)
        _converse(chat, question, reply)

    return turn


def asynchronous(history: list[Message], services: Services) -> Turn:
    chat = cm.AsyncConversation(budget=BUDGET, model=MODEL)
    chat.sync.add_messages(history)

    async def turn(question: Message, reply: Message) -> None:
        await chat.add_messages([question])
        await chat.build_prompt()
        await chat.add_messages([reply])

    return lambda question, reply: services.runner.run(turn(question, reply))


def fit(history: list[Message], services: Services) -> Turn:
    return _resending(history, partial(cm.fit, budget=BUDGET, model=MODEL))


def fit_request(format: str, history: list[Message], services: Services) -> Turn:
    writer = WRITERS[format]

    def convert(message: Message) -> Any:
        (native,) = translated(writer, [message])
        return native

    def send(messages: list[Any]) -> None:
        cm.fit_request(writer.body(messages, SYSTEM, []), BUDGET, model=MODEL)

    return _resending(history, send, convert)


# The adapters


def openai_client(history: list[Message], services: Services) -> Turn:
    from openai import OpenAI

    from context_mode.adapters.openai import wrap

    client = wrap(OpenAI(base_url=services.model_url, api_key="none"), BUDGET)

    def send(messages: list[Any]) -> None:
        client.chat.completions.create(model=MODEL, messages=messages)

    return _resending(history, send)


def anthropic_client(history: list[Message], services: Services) -> Turn:
    from anthropic import Anthropic

    from context_mode.adapters.anthropic import wrap

    base_url = services.model_url.removesuffix("/v1")
    client = wrap(Anthropic(base_url=base_url, api_key="none"), BUDGET)

    def send(messages: list[Any]) -> None:
        # The model only picks the tokenizer, which should be that of the other rows.
        client.messages.create(model=MODEL, max_tokens=1024, messages=messages)

    return _resending(history, send)


def langchain(history: list[Message], services: Services) -> Turn:
    from context_mode.adapters.langchain import ContextMiddleware

    return _resending(history, ContextMiddleware(BUDGET).fit, _langchain_message)


def agents(history: list[Message], services: Services) -> Turn:
    from agents import Agent
    from agents.run import CallModelData, ModelInputData

    from context_mode.adapters.agents import ContextFilter

    context = ContextFilter(BUDGET)
    agent = Agent(name="benchmark", model=MODEL)

    def send(items: list[Any]) -> None:
        data = CallModelData(ModelInputData(items, None), agent, None)
        services.runner.run(context(data))

    return _resending(history, send)


def pydantic_ai(history: list[Message], services: Services) -> Turn:
    from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart
    from pydantic_ai.models import ModelRequestContext, ModelRequestParameters
    from pydantic_ai.models.test import TestModel

    from context_mode.adapters.pydantic_ai import ContextCapability

    capability = ContextCapability(BUDGET, model=MODEL)
    model = TestModel()

    def convert(message: Message) -> Any:
        if message["role"] == "user":
            return ModelRequest.user_text_prompt(message["content"])
        return ModelResponse([TextPart(message["content"])])

    def send(messages: list[Any]) -> None:
        request = ModelRequestContext(
            model=model,
            messages=messages,
            model_settings=None,
            model_request_parameters=ModelRequestParameters(),
        )
        services.runner.run(capability.before_model_request(None, request))

    return _resending(history, send, convert)


# The server


def proxy(history: list[Message], services: Services) -> Turn:
    post = _poster(f"{services.server_url}/v1/chat/completions")

    # Each message is encoded once, so that the time is the proxy's and not our own.
    def encode(message: Message) -> bytes:
        return json.dumps(message).encode()

    def send(messages: list[bytes]) -> None:
        post(
            b'{"model": "%s", "messages": [%s]}' % (MODEL.encode(), b",".join(messages))
        )

    return _resending(history, send, encode)


def chat_route(history: list[Message], services: Services) -> Turn:
    post = _poster(f"{services.server_url}/chat")
    id = stored(history, services.sqlite).id

    def turn(question: Message, reply: Message) -> None:
        body = {"conversation_id": id, "message": question["content"]}
        post(json.dumps(body).encode())

    return turn


# The peers


def trim_messages(history: list[Message], services: Services) -> Turn:
    from langchain_core import messages

    trim = partial(
        messages.trim_messages,
        max_tokens=BUDGET,
        token_counter="approximate",
        start_on="human",
    )
    return _resending(history, trim, _langchain_message)


def llamaindex(history: list[Message], services: Services) -> Turn:
    from llama_index.core.llms import ChatMessage
    from llama_index.core.memory import Memory

    memory = Memory.from_defaults(token_limit=BUDGET)
    recent = history[-_LLAMAINDEX_MOST_MESSAGES:]
    for start in range(0, len(recent), _LLAMAINDEX_BATCH):
        batch = recent[start : start + _LLAMAINDEX_BATCH]
        memory.put_messages([ChatMessage(**message) for message in batch])

    def turn(question: Message, reply: Message) -> None:
        memory.put_messages([ChatMessage(**question)])
        memory.get()
        memory.put_messages([ChatMessage(**reply)])

    return turn


INTERFACES: dict[str, Interface] = {
    "conversation in memory": in_memory,
    "conversation in SQLite": in_sqlite,
    "conversation in Postgres": in_postgres,
    "conversation in Redis": in_redis,
    "SQLite, opened per request": opened_per_request,
    "async, in memory": asynchronous,
    "fit, warm": fit,
    **{f"fit_request, warm: {name}": partial(fit_request, name) for name in WRITERS},
    "openai client, with its HTTP call": openai_client,
    "anthropic client, with its HTTP call": anthropic_client,
    "LangChain adapter": langchain,
    "Agents SDK adapter": agents,
    "Pydantic AI adapter": pydantic_ai,
    "proxy, with both HTTP calls": proxy,
    "/chat, with both HTTP calls": chat_route,
    "peer: LangChain trim_messages": trim_messages,
    "peer: LlamaIndex Memory": llamaindex,
}


def _converse(chat: cm.Conversation, question: Message, reply: Message) -> None:
    chat.add_messages([question])
    chat.build_prompt()
    chat.add_messages([reply])


def _resending(
    history: list[Message],
    send: Callable[[list[Any]], object],
    convert: Callable[[Message], Any] = dict,
) -> Turn:
    """Return a turn for an interface that is given the whole history each time."""
    messages = list(map(convert, history))

    def turn(question: Message, reply: Message) -> None:
        messages.append(convert(question))
        send(messages)
        messages.append(convert(reply))

    return turn


def _poster(url: str) -> Callable[[bytes], object]:
    headers = {"content-type": "application/json"}
    client = httpx2.Client(timeout=300, trust_env=False, headers=headers)
    return lambda body: client.post(url, content=body).raise_for_status()


def _langchain_message(message: Message) -> Any:
    from langchain_core.messages import convert_to_messages

    return convert_to_messages([message])[0]
