import asyncio
import copy
import json
import threading
from itertools import pairwise

import anthropic
import httpx2
import pytest
from pydantic import BaseModel
from support import agent_task as task
from support.anthropic_upstream import size_of
from support.natives import WRITERS, step
from support.prompts import prose, talk, user
from support.upstream import Answer, tool_call
from support.validators import unmarked

import context_mode as cm
from context_mode.adapters.anthropic import wrap

MODEL = "claude-opus-5"  # its signatures cover the earlier messages, as the server's do
HISTORY = [user("Always answer in French."), *talk(40)[1:], user("And now?")]
COUNT = {"model": MODEL, "system": "Be brief.", "messages": HISTORY}
ASK = COUNT | {"max_tokens": 100, "thinking": {"type": "adaptive"}}
READ_LOG = {
    "name": "read_log",
    "input_schema": {"type": "object", "properties": {"part": {"type": "integer"}}},
}


class City(BaseModel):
    name: str


def streamed(messages, /, **request):
    with messages.stream(**request) as stream:
        return stream.get_final_message()


async def streamed_async(messages):
    async with messages.stream(**ASK) as stream:
        return await stream.get_final_message()


async def events_async(messages):
    return [event async for event in await messages.create(**ASK, stream=True)]


def with_streaming_response(messages):
    with messages.with_streaming_response.create(**ASK) as response:
        return response.parse()


def check_fitted(body):
    assert body["messages"] == cm.fit_request(ASK, 600)["messages"] != HISTORY
    assert body["system"] == "Be brief."


RESOURCES = {
    "messages": lambda client: client.messages,
    "beta": lambda client: client.beta.messages,
    "with_options": lambda client: client.with_options(timeout=9).copy().messages,
}
EITHER = {
    "create": lambda messages: messages.create(**ASK),
    "parse": lambda messages: messages.parse(**ASK, tools=anthropic.omit),
    "count_tokens": lambda messages: messages.count_tokens(**COUNT),
    "raw": lambda messages: messages.with_raw_response.create(**ASK),
}
CALLS = EITHER | {
    "stream": lambda messages: streamed(messages, **ASK),
    "events": lambda messages: list(messages.create(**ASK, stream=True)),
    "streaming response": with_streaming_response,
}
AWAITS = EITHER | {"stream": streamed_async, "events": events_async}


@pytest.mark.parametrize("resource", RESOURCES)
@pytest.mark.parametrize("call", CALLS)
def test_every_way_to_call_is_fitted_once(upstream, resource, call):
    prompts = []
    client = wrap(anthropic.Anthropic(), budget=600, on_prompt=prompts.append)
    assert CALLS[call](RESOURCES[resource](client))
    check_fitted(upstream.requests[0].json)
    assert prompts == [client.context_mode.latest]


@pytest.mark.parametrize("resource", RESOURCES)
@pytest.mark.parametrize("call", AWAITS)
def test_every_way_to_await_is_fitted_off_the_event_loop(upstream, resource, call):
    threads = []

    def note_thread(prompt):
        threads.append(threading.current_thread())

    async def main():
        given = anthropic.AsyncAnthropic()
        async with wrap(given, budget=600, on_prompt=note_thread) as client:
            return await AWAITS[call](RESOURCES[resource](client))

    assert asyncio.run(main())
    check_fitted(upstream.requests[0].json)
    assert len(threads) == 1
    assert threads[0] is not threading.current_thread()


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (anthropic.AnthropicBedrock, {"api_key": "k", "aws_region": "us-east-1"}),
        (anthropic.AnthropicFoundry, {"api_key": "k"}),
        (
            anthropic.AnthropicVertex,
            {"access_token": "t", "region": "global", "project_id": "p"},
        ),
    ],
)
def test_the_clients_of_other_clouds_are_managed(kind, options):
    bodies = []

    def respond(request):
        bodies.append(json.loads(request.content))
        return httpx2.Response(200, json={"type": "message", "content": []})

    http_client = httpx2.Client(transport=httpx2.MockTransport(respond))
    given = kind(base_url="http://127.0.0.1", http_client=http_client, **options)
    client = wrap(given, budget=600)
    client.messages.create(**ASK)
    client.with_options(max_retries=0).beta.messages.create(**ASK)
    assert len(bodies) == 2
    for body in bodies:
        check_fitted(body)


def test_the_given_client_and_history_stay_as_they_were(upstream):
    given = anthropic.Anthropic(default_headers={"x-team": "7"})
    before = copy.deepcopy(HISTORY)
    client = wrap(given, budget=600)
    client.messages.create(**ASK)
    given.messages.create(**ASK)
    assert isinstance(client, anthropic.Anthropic)
    assert type(given) is anthropic.Anthropic
    assert upstream.requests[0].headers["x-team"] == "7"
    assert upstream.messages[1]["messages"] == HISTORY == before


def test_a_history_may_be_an_iterator(upstream):
    client = wrap(anthropic.Anthropic(), budget=600)
    client.messages.create(**ASK | {"messages": iter(HISTORY)})
    check_fitted(upstream.messages[0])


def test_wrapping_again_replaces_the_options(upstream):
    first = wrap(anthropic.Anthropic(), budget=300)
    wrap(first, budget=600).messages.create(**ASK)
    check_fitted(upstream.messages[0])
    assert first.context_mode.latest is None


def test_the_budget_comes_from_the_request(upstream):
    client = wrap(anthropic.Anthropic(), window=8000)
    client.messages.create(**ASK | {"max_tokens": 7000})
    assert client.context_mode.latest.budget == 1000
    with pytest.raises(cm.SettingsError, match="'my-llama' is unknown"):
        wrap(anthropic.Anthropic()).messages.create(**ASK | {"model": "my-llama"})
    assert len(upstream.requests) == 1


def test_the_system_prompt_tools_and_the_type_of_a_reply_are_counted(upstream):
    client = wrap(anthropic.Anthropic())
    upstream.default = '{"name": "Paris"}'

    def tokens(**fields):
        client.beta.messages.parse(**ASK | fields)
        return client.context_mode.latest.tokens

    bare = tokens()
    assert tokens(system=iter([{"type": "text", "text": prose(20)}])) > bare + 150
    assert upstream.messages[-1]["system"][0]["text"] == prose(20)
    assert tokens(tools=[anthropic.beta_tool(task.read_log)]) > bare + 40
    assert tokens(output_format=City) > bare + 20


def test_our_system_prompt_follows_the_requests_own(upstream):
    own = {"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}
    client = wrap(anthropic.Anthropic(), budget=600, rules_in="system")
    client.messages.create(**ASK | {"system": [own]})
    first, ours = upstream.messages[0]["system"]
    assert first == own
    assert "Always answer in French." in ours["text"]


def test_the_fields_of_extra_body_are_read_and_fitted(upstream):
    extra = {"messages": HISTORY, "verbose": False}
    client = wrap(anthropic.Anthropic(), budget=600)
    client.messages.create(**ASK | {"messages": []}, extra_body=extra)
    check_fitted(upstream.messages[0])
    assert upstream.messages[0]["verbose"] is False


def test_a_broken_history_is_repaired(upstream):
    writer = WRITERS["anthropic"]
    call, _ = step(writer, "a", "Never sent.")
    _, stray = step(writer, "b", "Stray 77.")
    request = ASK | {"messages": [user("Look."), call, user("Stop."), stray]}
    with pytest.raises(anthropic.BadRequestError):
        anthropic.Anthropic().messages.create(**request)
    wrap(anthropic.Anthropic()).messages.create(**request)
    assert "Stray 77." in json.dumps(upstream.messages[1])


def test_bad_input_is_named_before_anything_is_sent(upstream):
    with pytest.raises(cm.InputError, match="not str"):
        wrap("client")
    client = wrap(anthropic.Anthropic(), budget=100)
    result = {"role": "tool", "tool_call_id": "a", "content": "1"}
    with pytest.raises(cm.InputError, match="message 2"):
        client.messages.create(**ASK | {"messages": [user("Hi"), result]})
    with pytest.raises(cm.BudgetError):
        client.messages.create(**ASK | {"system": prose(50)})
    assert not upstream.requests


def test_a_thread_on_the_server_passes_through(upstream):
    _, result = step(WRITERS["anthropic"], "a", prose(50))
    thread = {"type": "continue", "previous_message_id": "msg_1"}
    client = wrap(anthropic.Anthropic(), budget=100)
    client.beta.messages.create(**ASK | {"messages": [result]}, thread=thread)
    assert upstream.messages[0]["messages"] == [result]


def run_tools(client, messages, send):
    """Call the model and its tools until it answers, and keep the SDK's own blocks."""
    tools = [READ_LOG, cm.recall_tool("anthropic")]
    while True:
        reply = send(**ASK | {"system": task.SYSTEM, "messages": messages}, tools=tools)
        messages.append({"role": "assistant", "content": reply.content})
        calls = [block for block in reply.content if block.type == "tool_use"]
        if not calls:
            return
        results = []
        for call in calls:
            if call.name == "recall":
                output = client.context_mode.recall(messages, call.input)
            else:
                output = task.read_log(**call.input)
            result = {"type": "tool_result", "tool_use_id": call.id, "content": output}
            results.append(result)
        messages.append(user(results))


SENDERS = {
    "create": lambda client: client.messages.create,
    "parse": lambda client: client.beta.messages.parse,
    "stream": lambda client: lambda **request: streamed(client.messages, **request),
}


@pytest.mark.parametrize("sender", SENDERS)
def test_a_long_task(upstream, sender):
    task.script(upstream)
    prompts = []
    messages = []
    client = wrap(anthropic.Anthropic(), task.BUDGET, on_prompt=prompts.append)
    for said in (task.TASK, task.FOLLOW_UP):
        messages.append(user(said))
        run_tools(client, messages, SENDERS[sender](client))
    task.check_requests(upstream, prompts)
    assert len({prompt.lineage for prompt in prompts}) == 1  # none was read anew


def test_a_loop_of_many_steps_extends_its_requests_between_compactions(upstream):
    for number in range(60):
        call = tool_call("read_log", f"call_{number}", part=100 + number)
        upstream.script(Answer(None, tool_calls=[call]))
    client = wrap(anthropic.Anthropic(), budget=8000, margin=1.15)
    run_tools(client, [user(task.TASK)], client.messages.create)

    sent = [unmarked(asked["messages"]) for asked in upstream.messages]
    rewrites = 0
    for before, after in pairwise(sent):
        rewrites += after[: len(before)] != before
    assert len(sent) == 61
    assert 0 < rewrites <= client.context_mode.latest.compactions < 12
    for asked in upstream.messages:
        assert size_of(asked) <= 8000
        assert task.RULE in json.dumps(asked)
    assert sent[1][1]["content"][0]["type"] == "thinking"


@pytest.mark.parametrize("stream", [False, True])
def test_each_step_of_the_tool_runner_is_fitted(upstream, stream):
    for part in range(8):
        call = tool_call("read_log", f"call_{part}", part=part)
        upstream.script(Answer(None, tool_calls=[call]))
    upstream.script(task.DONE)
    client = wrap(anthropic.Anthropic(), task.BUDGET)
    runner = client.beta.messages.tool_runner(
        **ASK | {"messages": [user(task.TASK)]},
        tools=[anthropic.beta_tool(task.read_log)],
        stream=stream,
    )
    assert runner.until_done().content[-1].text == task.DONE
    assert max(map(size_of, upstream.messages)) <= task.BUDGET
    assert client.context_mode.latest.trimmed


def test_the_async_tool_runner_sends_its_history_too(upstream):
    upstream.script(task.DONE)

    async def main():
        async with wrap(anthropic.AsyncAnthropic(), budget=600) as client:
            await client.beta.messages.tool_runner(**ASK, tools=[]).until_done()

    asyncio.run(main())
    assert "thread" not in upstream.messages[0]
    check_fitted(upstream.messages[0])
