import asyncio
import copy
from dataclasses import replace

import pytest
from pydantic import BaseModel
from pydantic_ai import Agent, ModelRetry, PromptedOutput
from pydantic_ai import messages as pai
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.models import ModelRequestContext, ModelRequestParameters
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.models.test import TestModel
from support import agent_task as task
from support.prompts import check, prose, size, talk

import context_mode as cm
from context_mode.adapters.pydantic_ai import ContextCapability


async def streamed(agent, *arguments, **options):
    async with agent.run_stream(*arguments, **options) as result:
        await result.get_output()
    return result


def old(turns=30):
    return [
        pai.ModelRequest([pai.UserPromptPart(message["content"])])
        if message["role"] == "user"
        else pai.ModelResponse([pai.TextPart(message["content"])])
        for message in talk(turns)
    ]


class Spy(AbstractCapability):
    """Keeps the messages that the capabilities before it left."""

    async def before_model_request(self, ctx, request_context):
        self.messages = list(request_context.messages)
        return request_context


def sent_for(history, budget, prompt=None, **options):
    spy = Spy()
    agent = Agent(
        OpenAIChatModel("gpt-4o"),
        capabilities=[ContextCapability(budget, **options), spy],
    )
    agent.run_sync(prompt, message_history=history)
    return spy.messages


@pytest.mark.parametrize(
    ("run", "model", "field"),
    [
        (Agent.run_sync, OpenAIChatModel, "instructions"),
        (Agent.run, OpenAIChatModel, "system_prompt"),
        (streamed, OpenAIChatModel, "instructions"),
        (Agent.run, OpenAIResponsesModel, "instructions"),
    ],
)
def test_a_long_task(upstream, run, model, field):
    task.script(upstream)
    prompts = []
    history = []
    context = ContextCapability(task.BUDGET, recall=True, on_prompt=prompts.append)
    agent = Agent(
        model("gpt-4o"),
        tools=[task.read_log],
        capabilities=[context],
        **{field: task.SYSTEM},
    )
    with asyncio.Runner() as loop:
        for said in (task.TASK, task.FOLLOW_UP):
            before = copy.deepcopy(history)
            result = run(agent, said, message_history=history)
            result = result if run is Agent.run_sync else loop.run(result)
            assert history == before == result.all_messages()[: len(before)]
            history = result.all_messages()
    task.check_requests(upstream, prompts)
    parts = [part for message in history for part in message.parts]
    assert [part.content for part in parts if part.part_kind == "user-prompt"] == [
        task.TASK,
        task.FOLLOW_UP,
    ]
    assert len(result.new_messages()) == 2
    results = [part.content for part in parts if part.part_kind == "tool-return"]
    task.check_history(results, result.all_messages_json().decode())


@pytest.mark.filterwarnings("ignore:Model .* is deprecated")
def test_the_budget_comes_from_the_model(upstream):
    context = ContextCapability()
    agent = Agent(
        OpenAIChatModel("gpt-4"),
        capabilities=[context],
        model_settings={"max_tokens": 7500},
    )
    agent.run_sync("And now?", message_history=old())
    assert context.latest.budget == 8192 - 7500
    check(upstream.chats[0]["messages"], 8192 - 7500)
    with pytest.raises(cm.SettingsError, match="'my-llama' is unknown"):
        agent.run_sync("Hi", model=OpenAIChatModel("my-llama"))


def test_kept_messages_are_the_same_objects_and_an_edit_loses_nothing(upstream):
    image = pai.BinaryContent(bytes(300_000), media_type="image/png")
    small = pai.ToolReturnPart("look", {"found": True}, "a")
    large = pai.ToolReturnPart(
        "look",
        [{"n": n, "text": prose(2, n)} for n in range(400)],
        "b",
        metadata=object(),
    )
    history = [
        pai.ModelRequest(
            [
                pai.SystemPromptPart("Be brief."),
                pai.UserPromptPart("Always answer in French."),
            ]
        ),
        *old(80)[1:],
        pai.ModelRequest(
            [pai.UserPromptPart(["What is this?", image])], metadata={"channel": "web"}
        ),
        pai.ModelResponse(
            [pai.ToolCallPart("look", {}, "a"), pai.ToolCallPart("look", {}, "b")]
        ),
        pai.ModelRequest([small, large]),
    ]
    first, *_, asked, call, results = sent_for(history, 2500)
    assert first.parts[0] is history[0].parts[0]
    assert call is history[-2]
    assert results.parts[0] is small
    assert replace(results.parts[1], content=large.content) == large
    assert isinstance(results.parts[1].content, str)
    context, *own = asked.parts[0].content
    assert "context-mode" in context
    assert own == ["What is this?", image]
    assert asked.metadata == {"channel": "web"}


@pytest.mark.parametrize(
    ("provider", "stays"),
    [("anthropic", False), ("google-gla", True), ("openai", True)],
)
def test_only_thinking_that_is_bound_to_the_history_is_stripped(
    upstream, provider, stays
):
    parts = [
        pai.ThinkingPart("Hm.", signature="s", provider_name=provider),
        pai.ToolCallPart("look", {}, "a"),
    ]
    history = [
        *old()[:-1],
        pai.ModelResponse(parts),
        pai.ModelRequest([pai.ToolReturnPart("look", "Found.", "a")]),
    ]
    assert sent_for(history, 9000)[-2] is history[-2]
    assert sent_for(history, 600)[-2].parts == (parts if stays else parts[1:])


def test_long_arguments_are_shrunk(upstream):
    call = pai.ToolCallPart("write", {"path": "a.txt", "text": prose(600)}, "a")
    result = pai.ModelRequest([pai.ToolReturnPart("write", "Done.", "a")])
    sent = sent_for([*old(1)[:1], pai.ModelResponse([call]), result], 400)[1].parts[0]
    assert sent.args["path"] == "a.txt"
    assert call.args["text"] == prose(600)
    assert size(upstream.chats[0]["messages"]) <= 400


def test_a_validators_feedback_is_sent_but_is_not_the_users(upstream):
    context = ContextCapability(600)
    agent = Agent(OpenAIChatModel("gpt-4o"), capabilities=[context])

    @agent.output_validator
    def refuse(output: str) -> str:
        if output == "OK.":
            raise ModelRetry("Always answer in capitals.")
        return output

    upstream.script("OK.", "FINE.")
    history = agent.run_sync("And now?", message_history=old()).all_messages()
    assert "Always answer in capitals." in upstream.chats[1]["messages"][-1]["content"]
    upstream.script("FINE.")
    agent.run_sync("And then?", message_history=[*history, *old()])
    assert "capitals" not in repr(upstream.chats[2])


def test_a_history_that_fits_comes_back_as_it_is(upstream):
    history = [*old(2)[:-1], pai.ModelResponse([]), *old(2)]
    assert list(map(id, sent_for(history, 4000, "And now?")[:-1])) == list(
        map(id, history)
    )


def test_a_prompted_output_is_counted(upstream):
    class Verdict(BaseModel):
        guilty: bool

    context = ContextCapability()
    upstream.default = '{"guilty": false}'
    Agent(
        OpenAIChatModel("gpt-4o"),
        output_type=PromptedOutput(Verdict),
        capabilities=[context],
    ).run_sync("Well?")
    assert context.latest.tokens >= size(upstream.chats[0]["messages"]) > 50


def test_our_system_prompt_and_an_opening_greeting(upstream):
    sent_for(
        [pai.ModelResponse([pai.TextPart("Welcome!")]), *old(1)],
        600,
        "And now?",
        system="Be brief.",
    )
    check(upstream.chats[0]["messages"], 600)
    assert upstream.chats[0]["messages"][0] == {
        "role": "system",
        "content": "Be brief.",
    }


def test_a_history_with_new_timestamps_and_system_prompts_is_recognised(upstream):
    def rebuilt(time):
        first, *rest = old()
        prompts = [pai.SystemPromptPart("Be brief."), pai.SystemPromptPart(time)]
        return [pai.ModelRequest([*prompts, *first.parts]), *rest]

    context = ContextCapability(600)
    agent = Agent(OpenAIChatModel("gpt-4o"), capabilities=[context])
    agent.run_sync("And now?", message_history=rebuilt("It is 9:00."))
    lineage = context.latest.lineage
    agent.run_sync("And now?", message_history=rebuilt("It is 9:01."))
    assert context.latest.lineage is lineage
    assert upstream.chats[1]["messages"][1]["content"] == "It is 9:01."
    assert size(upstream.chats[1]["messages"]) <= 600


def test_a_later_system_prompt_outlives_its_turn(upstream):
    history = old()
    note = pai.SystemPromptPart("Prices are in euros.")
    history[4] = pai.ModelRequest([note, *history[4].parts])
    assert sent_for(history, 600, "And now?")[0].parts == [note]


def test_claudes_thinking_is_told_by_the_model_on_other_clouds(upstream):
    thought = pai.ThinkingPart("Hm.", signature="s", provider_name="bedrock")
    words = pai.TextPart("Yes.")
    reply = pai.ModelResponse([thought, words], model_name="anthropic.claude-opus-5")
    history = [*old()[:-1], reply]
    assert sent_for(history, 9000, "And now?")[-2] is reply
    assert sent_for(history, 600, "And now?")[-2].parts == [words]


def test_a_broken_history_is_repaired():
    messages = [
        pai.ModelRequest([pai.UserPromptPart("Look.")]),
        pai.ModelResponse([pai.ToolCallPart("look", {}, "a")]),
        pai.ModelRequest([pai.ToolReturnPart("look", "Stray 77.", "b")]),
        pai.ModelRequest([pai.UserPromptPart("Stop.")]),
    ]
    request = ModelRequestContext(
        model=TestModel(),
        messages=messages,
        model_settings=None,
        model_request_parameters=ModelRequestParameters(),
    )
    fitted = asyncio.run(ContextCapability(600).before_model_request(None, request))
    *_, added, asked = [part for each in fitted.messages for part in each.parts]
    assert (added.tool_name, added.tool_call_id) == ("look", "a")
    assert "Stray 77." in asked.content
    assert asked.content.endswith("Stop.")
    assert asked.timestamp == messages[-1].parts[0].timestamp


def test_a_fallback_model_does_not_take_the_window_of_its_last_model():
    names = ["openai/gpt-4", "openai/gpt-4.1"]
    model = FallbackModel(*(TestModel(model_name=name) for name in names))
    with pytest.raises(cm.SettingsError, match="budget"):
        Agent(model, capabilities=[ContextCapability()]).run_sync("Hello")
    Agent(model, capabilities=[ContextCapability(2000)]).run_sync("Hello")
