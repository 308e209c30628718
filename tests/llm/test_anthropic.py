"""The client in Anthropic's format."""

import json

import anthropic
import pytest
from support.anthropic_upstream import AnthropicUpstream
from support.upstream import Answer, event, tool_call

import context_mode as cm
from context_mode.formats.anthropic_replies import AnthropicStream
from context_mode.llm import ModelClient, ModelError

HELLO = [{"role": "user", "content": "Hello"}]
THINKING = {"type": "enabled", "budget_tokens": 1024}


@pytest.fixture
def upstream():
    with AnthropicUpstream() as server:
        yield server


@pytest.fixture
def client(upstream):
    with ModelClient(upstream.origin, "sk-ant-secret", format="anthropic") as client:
        yield client


def started(text):
    usage = {"input_tokens": 5, "cache_read_input_tokens": 900, "output_tokens": 1}
    block = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": text}
    return [
        event({"type": "message_start", "message": {"usage": usage}}),
        event({"type": "ping"}),
        event({"type": "content_block_start", "index": 0, "content_block": block}),
        event({"type": "content_block_delta", "index": 0, "delta": delta}),
    ]


def ended(reason):
    usage = {"input_tokens": None, "output_tokens": 7}
    delta = {"stop_reason": reason}
    return [
        event({"type": "message_delta", "delta": delta, "usage": usage}),
        event({"type": "message_stop"}),
    ]


def test_a_request_has_the_key_the_version_a_limit_and_the_system_prompt(
    upstream, client
):
    system = {"role": "system", "content": "Be brief."}
    assert client.complete([system, *HELLO], "claude", top_k=None).text == "OK."
    (request,) = upstream.requests
    assert request.headers["x-api-key"] == "sk-ant-secret"
    assert request.headers["anthropic-version"] == "2023-06-01"
    assert "authorization" not in request.headers
    assert request.json == {
        "model": "claude",
        "max_tokens": 8192,
        "system": "Be brief.",
        "messages": HELLO,
        "stream": False,
    }


def test_a_stream_gives_the_message_that_the_sdk_reads(upstream, client):
    upstream.default = Answer("你好 🙂", tool_calls=[tool_call("find", city="Porto")])
    *deltas, reply = client.stream(HELLO, "claude", thinking=THINKING)
    with anthropic.Anthropic(base_url=upstream.origin, api_key="x") as sdk:
        expected = sdk.messages.create(
            model="claude", messages=HELLO, max_tokens=2000, thinking=THINKING
        )
    assert reply.message["content"] == expected.to_dict()["content"]
    assert "".join(delta.text for delta in deltas) == reply.text == "你好 🙂"
    assert "".join(delta.reasoning for delta in deltas) == reply.reasoning != ""


def test_a_stream_may_be_split_anywhere_and_its_usage_adds_up():
    stream = AnthropicStream()
    for byte in b"".join(started("Où?") + ended("max_tokens")):
        stream.feed(bytes([byte]))
    reply = stream.finish()
    assert (reply.text, reply.finish_reason) == ("Où?", "length")
    assert cm.Usage.of(reply.usage) == cm.Usage(905, 900, 7)


OVERLOADED = {"type": "error", "error": {"message": "Overloaded"}}


@pytest.mark.parametrize(
    ("answer", "kind"),
    [
        (Answer(events=started("Half")), "broken"),
        (Answer(events=[*started("Half"), event(OVERLOADED)]), "server"),
        (Answer(events=started("") + ended("end_turn")), "empty"),
        (Answer(events=started("") + ended("refusal")), "refused"),
        (Answer(body={"choices": []}), "malformed"),
    ],
)
def test_a_reply_that_is_not_whole_is_an_error(upstream, client, answer, kind):
    upstream.answer = lambda request: answer
    with pytest.raises(ModelError) as raised:
        list(client.stream(HELLO, "claude"))
    assert raised.value.kind == kind


def test_the_summariser_speaks_it_and_never_sends_openais_key(upstream, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", upstream.url)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-openai-secret")
    fact = "The order number is A-1042."
    upstream.default = json.dumps({"key_facts": [fact], "conclusion": ""})
    summarise = cm.ModelSummarizer("claude", base_url=upstream.url, format="anthropic")
    said = f"{fact} I placed it last week, and it has not come."
    assert "A-1042" in summarise([{"role": "user", "content": said}])
    assert len(upstream.messages) == 1
    assert "secret" not in str([request.headers for request in upstream.requests])
    with pytest.raises(cm.SettingsError, match="needs base_url"):
        cm.ModelSummarizer("claude", format="anthropic")
