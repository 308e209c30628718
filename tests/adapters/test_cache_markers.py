"""What reaches the server when each adapter cuts a history for a model with markers."""

import json

import agents
import anthropic
import httpx
import openai
import pytest
from langchain.agents import create_agent
from langchain_core.messages import SystemMessage
from langchain_openai import ChatOpenAI
from pydantic_ai import Agent
from pydantic_ai import messages as pai
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel
from support.prompts import step, talk, user
from support.validators import marker_places

from context_mode.adapters import anthropic as anthropic_adapter
from context_mode.adapters import openai as openai_adapter
from context_mode.adapters.agents import ContextFilter
from context_mode.adapters.langchain import ContextMiddleware
from context_mode.adapters.pydantic_ai import ContextCapability

CLAUDE = "claude-sonnet-4-6"
BREAKPOINT = "prompt_cache_breakpoint"
HISTORY = [*talk(60), user("And now?")]


def sent(upstream):
    body = upstream.requests[-1].json
    return body.get("messages") or body["input"]


def check_marked_before_the_tail(upstream, field):
    messages = sent(upstream)
    assert len(messages) - 3 <= marker_places(messages, field)[-1] < len(messages) - 1


def pydantic_history():
    return [
        pai.ModelRequest([pai.UserPromptPart(message["content"])])
        if message["role"] == "user"
        else pai.ModelResponse([pai.TextPart(message["content"])])
        for message in HISTORY[:-1]
    ]


def test_the_openai_sdk(upstream):
    client = openai_adapter.wrap(openai.OpenAI(), 1500)
    client.chat.completions.create(model="gpt-5.6", messages=HISTORY)
    check_marked_before_the_tail(upstream, BREAKPOINT)
    client.responses.create(model="gpt-5.6", input=HISTORY)
    check_marked_before_the_tail(upstream, BREAKPOINT)
    client.chat.completions.create(model=f"anthropic/{CLAUDE}", messages=HISTORY)
    check_marked_before_the_tail(upstream, "cache_control")
    assert "cache" not in json.dumps(HISTORY)


def test_the_anthropic_sdk(upstream):
    client = anthropic_adapter.wrap(anthropic.Anthropic(), 1500)
    client.messages.create(model=CLAUDE, max_tokens=9, messages=HISTORY)
    check_marked_before_the_tail(upstream, "cache_control")


def test_the_agents_sdk(upstream):
    config = agents.RunConfig(
        call_model_input_filter=ContextFilter(1500),
        model_provider=agents.OpenAIProvider(openai_client=openai.AsyncOpenAI()),
        tracing_disabled=True,
    )
    agents.Runner.run_sync(
        agents.Agent("a", model="gpt-5.6"), HISTORY, run_config=config
    )
    check_marked_before_the_tail(upstream, BREAKPOINT)


@pytest.mark.parametrize("has_own", [False, True])
def test_the_agents_sdk_marks_claude_in_the_form_that_it_passes_on(upstream, has_own):
    model = agents.OpenAIChatCompletionsModel(
        f"anthropic/{CLAUDE}", openai.AsyncOpenAI()
    )
    own = {"cache_control": {"type": "ephemeral", "ttl": "1h"}} if has_own else None
    agent = agents.Agent(
        "a", model=model, model_settings=agents.ModelSettings(extra_body=own)
    )
    config = agents.RunConfig(
        call_model_input_filter=ContextFilter(1500), tracing_disabled=True
    )
    agents.Runner.run_sync(agent, HISTORY, run_config=config)
    if has_own:
        assert not marker_places(sent(upstream), BREAKPOINT)
    else:
        check_marked_before_the_tail(upstream, BREAKPOINT)


@pytest.mark.parametrize(
    ("model", "responses", "field"),
    [
        ("gpt-5.6", False, BREAKPOINT),
        ("gpt-5.6", True, BREAKPOINT),
        (CLAUDE, False, "cache_control"),
    ],
)
def test_langchain(upstream, model, responses, field):
    chat = ChatOpenAI(model=model, use_responses_api=responses)
    agent = create_agent(chat, middleware=[ContextMiddleware(1500)])
    state = agent.invoke({"messages": HISTORY})
    check_marked_before_the_tail(upstream, field)
    assert all(isinstance(each.content, str) for each in state["messages"][:-1])


def test_langchain_counts_the_markers_of_the_system_message(upstream):
    block = {
        "type": "text",
        "text": "Be brief.",
        "cache_control": {"type": "ephemeral"},
    }
    agent = create_agent(
        ChatOpenAI(model=CLAUDE),
        system_prompt=SystemMessage([block] * 4),
        middleware=[ContextMiddleware(1500)],
    )
    agent.invoke({"messages": HISTORY})
    assert marker_places(sent(upstream), "cache_control") == [0]


@pytest.mark.parametrize(
    ("kind", "name", "field"),
    [
        (OpenAIChatModel, "gpt-5.6", BREAKPOINT),
        (AnthropicModel, CLAUDE, "cache_control"),
    ],
)
def test_pydantic_ai(upstream, kind, name, field):
    agent = Agent(kind(name), capabilities=[ContextCapability(1500)])
    result = agent.run_sync("And now?", message_history=pydantic_history())
    check_marked_before_the_tail(upstream, field)
    assert b"cache-point" not in result.all_messages_json()


def test_pydantic_ai_marks_the_end_of_a_tool_loop(upstream):
    history = [
        *pydantic_history(),
        pai.ModelRequest([pai.UserPromptPart("Go.")]),
        pai.ModelResponse([pai.ToolCallPart("run", {}, "a")]),
        pai.ModelRequest([pai.ToolReturnPart("run", "Done.", "a")]),
    ]
    agent = Agent(AnthropicModel(CLAUDE), capabilities=[ContextCapability(1500)])
    agent.run_sync(message_history=history)
    body = upstream.requests[-1].json
    assert "cache_control" in body or marker_places(
        sent(upstream)[-1:], "cache_control"
    )


def test_pydantic_ai_adds_none_before_a_marker_that_lasts_longer(upstream):
    agent = Agent(
        AnthropicModel(CLAUDE),
        capabilities=[ContextCapability(1500)],
        model_settings={"cache": "1h"},
    )
    agent.run_sync("And now?", message_history=pydantic_history())
    assert '"5m"' not in json.dumps(upstream.requests[-1].json)


@pytest.mark.parametrize("host", ["openrouter.ai", "gateway.test"])
def test_langchain_marks_the_end_of_a_tool_loop_for_openrouter(host):
    bodies = []

    def answer(request):
        bodies.append(json.loads(request.content))
        message = {"role": "assistant", "content": "Done."}
        return httpx.Response(200, json={"choices": [{"message": message}]})

    chat = ChatOpenAI(
        model=f"anthropic/{CLAUDE}",
        base_url=f"https://{host}/api/v1",
        api_key="test",
        extra_body={"top_k": 5},
        http_client=httpx.Client(transport=httpx.MockTransport(answer)),
    )
    agent = create_agent(chat, middleware=[ContextMiddleware(1500)])
    agent.invoke({"messages": [*HISTORY, *step("a", "ok")]})

    [body] = bodies
    assert body["top_k"] == 5
    assert ("cache_control" in body) == (host == "openrouter.ai")
