"""Named providers, Anthropic's API, and what may pass from one server to another."""

import json
from pathlib import Path

import pytest
from support.anthropic_upstream import AnthropicUpstream
from support.chatting import PNG, PNG_BASE64, configure, latest, new_session, sitting
from support.natives import WRITERS, translated
from support.recordings import talk, tool_loop
from support.upstream import MODEL, Answer, Upstream, failure
from support.validators import validate

import context_mode as cm
from context_mode.cli.chat.commands import handle
from context_mode.cli.chat.model_server import ModelServer
from context_mode.cli.chat.providers import Providers
from context_mode.cli.config import config_path, read_config
from context_mode.conversation.audience import Audience

CLAUDE = "claude-sonnet-4-5"


@pytest.fixture
def local():
    with Upstream(window=2048) as server:
        yield server


@pytest.fixture
def claude(local, monkeypatch):
    """The second of two providers. The first, `local`, is the default."""
    monkeypatch.setenv("OPENAI_API_KEY", "sk-openai-secret")
    monkeypatch.setenv("WORK_KEY", "sk-work-secret")
    with AnthropicUpstream() as server:
        configure(f"""
            provider = "local"
            [options]
            temperature = 0.5
            [providers.local]
            base_url = "{local.url}"
            [providers.claude]
            base_url = "{server.origin}"
            format = "anthropic"
            api_key_env = "WORK_KEY"
            model = "{CLAUDE}"
            budget = 3000
            options = {{ temperature = 1, stop = "END" }}
        """)
        yield server


def keys_at(server):
    headers = [request.headers for request in server.requests]
    return {each.get("x-api-key") or each.get("authorization") for each in headers}


def test_each_provider_gets_its_own_key_model_and_options(run, local, claude):
    run("chat", "Hello")
    run("chat", "-p", "claude", "-s", "Be brief.", "Hello")
    run("chat", "--base-url", local.url, "Hello")
    assert keys_at(local) == {None}
    assert keys_at(claude) == {"sk-work-secret"}
    assert (local.chats[0]["model"], local.chats[0]["temperature"]) == (MODEL, 0.5)
    (sent,) = claude.messages
    assert (sent["model"], sent["system"]) == (CLAUDE, "Be brief.")
    assert (sent["temperature"], sent["stop_sequences"]) == (1, ["END"])


def test_a_server_in_anthropics_format_gets_no_key_unasked(run, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-openai-secret")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-secret")
    with AnthropicUpstream() as other, AnthropicUpstream() as own:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", own.origin)
        run("chat", "--base-url", other.url, "--format", "anthropic", "Hello")
        run("chat", "-p", "anthropic", "-m", CLAUDE, "Hello")
        assert (keys_at(other), keys_at(own)) == ({None}, {"sk-ant-secret"})


def test_the_built_in_providers_as_configuration():
    configure('[providers.anthropic]\nmodel = "claude-opus-4-5"')
    providers = Providers(read_config())
    anthropic = providers.get("anthropic")
    assert anthropic.base_url == "https://api.anthropic.com/v1"
    assert (anthropic.format, anthropic.api_key_env) == (
        "anthropic",
        "ANTHROPIC_API_KEY",
    )
    assert providers.default.base_url == "https://api.openai.com/v1"
    with pytest.raises(cm.SettingsError, match="Set ANTHROPIC_API_KEY"):
        ModelServer(anthropic).require_usable()

    configure('[providers.anthropic]\nbase_url = "http://localhost:1"')
    assert Providers(read_config()).get("anthropic").api_key_env is None


def test_a_refused_key_is_named_by_its_variable(run, claude):
    claude.answer = lambda request: failure(401, "invalid x-api-key sk-work-secret")
    error = run("chat", "-p", "claude", "Hello", status=1).stderr
    assert "WORK_KEY" in error and "secret" not in error
    assert f"-p claude --resume {latest().id} /retry" in error


def test_a_conversation_returns_to_its_own_provider(run, local, claude):
    run("chat", "-p", "claude", "Hello")
    first = latest().id
    run("chat", "-c", "Again")
    sitting("Hi", f"/load {first}", "Once more")
    assert [sent["model"] for sent in claude.messages] == [CLAUDE] * 3
    assert len(local.chats) == 1
    assert cm.Conversation(first).format == "anthropic"


def test_talk_with_a_local_model_is_not_resumed_at_a_hosted_one_unasked():
    """Only the choice of a server is run here, which connects to nothing."""
    local = Audience("http://localhost:8080/v1")
    cm.Conversation("private", user="mei", audience=local).add_message("user", "Hi")
    session = new_session()
    with pytest.raises(cm.InputError, match="was with http://localhost:8080/v1"):
        session.resume("private", {})
    session.resume("private", {}, named=session.providers.get("openai"))
    assert session.id == "private"


def test_a_new_conversation_elsewhere_is_told_nothing_of_the_last(local, claude):
    local.script("Your complaint number is CMP-88213.")
    question = "What was my complaint number, and what am I allergic to?"
    sitting("I'm allergic to peanuts.", "/provider claude", "/new", question)
    assert "CMP-88213" not in str(claude.messages)
    assert "peanuts" not in str(claude.messages)
    assert latest().format == "anthropic"


def test_a_new_providers_summariser_reads_nothing_before_the_next_message(claude):
    config_path().write_text(config_path().read_text() + 'summarizer = "small"')
    chat = cm.Conversation("long", user="mei")
    for number in range(120):
        role = ("user", "assistant")[number % 2]
        chat.add_message(role, f"River {number} runs past farms and towns. " * 4)
    session = sitting("/load long", "/provider claude", "/tokens")
    session.chat.close(wait=True)
    assert claude.messages == []
    handle(session, "Go on.")
    session.chat.close(wait=True)
    assert {sent["model"] for sent in claude.messages} == {CLAUDE, "small"}


def test_a_conversation_moves_between_formats_with_its_image(local, claude):
    Path("cat.png").write_bytes(PNG)
    local.script(Answer("A cat.", reasoning="Whiskers."))
    sitting(
        "/system Be brief.", "/file cat.png -- What is it?", "/provider claude", "Sure?"
    )
    (sent,) = claude.messages
    assert "Be brief." in str(sent["system"]) and "Whiskers" not in str(sent)
    source = sent["messages"][0]["content"][0]["source"]
    assert (source["media_type"], source["data"]) == ("image/png", PNG_BASE64)
    assert "cache_control" in json.dumps(sent)
    assert latest().messages[-1] == {"role": "assistant", "content": "OK."}

    sitting("/provider claude", "/file cat.png -- And this?", "/provider local", "Oh?")
    sent = local.chats[-1]
    validate("chat", sent["messages"])
    assert f"data:image/png;base64,{PNG_BASE64}" in str(sent)
    assert "cache_control" not in str(sent)
    assert (sent["model"], latest().settings.budget) == (MODEL, None)
    validate("anthropic", latest().messages)


@pytest.mark.parametrize("format", ["chat", "anthropic"])
def test_an_agents_history_goes_on_at_either_server(run, local, claude, format):
    chat = cm.Conversation("agent", user="mei", format=format)
    chat.add_messages(translated(WRITERS[format], talk(2) + tool_loop(3) + talk(1)))
    run("chat", "--resume", "agent", "-p", "claude", "What failed?")
    run("chat", "--resume", "agent", "-p", "local", "And now?")
    validate("chat", local.chats[0]["messages"])
    assert len(claude.messages) == 1


def test_a_switch_that_no_message_follows_leaves_the_model(run, local, claude):
    sitting("Hello", "/provider claude")
    run("chat", "-c", "-p", "claude", "/tokens")
    run("chat", "-c", "Again")
    assert [sent["model"] for sent in local.chats] == [MODEL, MODEL]
    assert (latest().settings.window, latest().settings.budget) == (2048, None)


def test_cache_markers_are_placed_and_can_be_turned_off(run, claude):
    run("chat", "-p", "claude", "Hello")
    run("chat", "-c", "--no-cache-marks", "Again")
    run("chat", "-c", "Once more")
    config_path().write_text("cache_marks = false\n" + config_path().read_text())
    run("chat", "-p", "claude", "Hello")
    marked = ["cache_control" in json.dumps(sent) for sent in claude.messages]
    assert marked == [True, False, False, False]
    assert "cache_control" not in str(latest().messages)


def test_the_servers_count_is_shown_with_its_cache(claude, capsys):
    usage = {"input_tokens": 3, "cache_read_input_tokens": 9, "output_tokens": 2}
    content = [{"type": "text", "text": "Hi."}]
    claude.answer = lambda request: Answer(body={"content": content, "usage": usage})
    sitting("/provider claude", "Hello", "/tokens")
    assert "12 in, 9 of them read from its cache, 2 out" in capsys.readouterr().out


def test_signed_thinking_stays_valid_past_compactions_and_a_retry(claude):
    claude.default = "The river runs past farms and small towns. " * 10
    thinking = '/set thinking {"type": "adaptive"}'
    lines = [f"Tell me about river {number}." for number in range(14)]
    session = sitting(
        "/provider claude",
        "/model claude-opus-5-5",
        "/budget 1500",
        thinking,
        *lines,
        "/retry",
        "More.",
    )
    assert session.last_prompt.compactions > 0
    assert len(claude.messages) == 16
    assert "signature" in str(claude.messages[1])


def test_the_top_of_the_file_describes_only_the_default_provider(run, local):
    with Upstream(window=2048) as other:
        configure(f"""
            base_url = "{local.url}"
            model = "filed"
            window = 1000
            [providers.other]
            base_url = "{other.url}"
        """)
        sitting("/provider other", "Hello", "/provider default", "Again")
        assert (other.chats[0]["model"], local.chats[0]["model"]) == (MODEL, "filed")
        assert latest().settings.window == 1000


def test_reasoning_goes_back_only_to_the_server_that_wrote_it(run, local):
    local.script(Answer("A cat.", reasoning="Whiskers."))
    run("chat", "--base-url", local.url, "-s", "Be brief.", "What purrs?")
    with Upstream(window=2048) as other:
        run("chat", "-c", "--base-url", other.url, "Sure?")
    assert "A cat." in str(other.chats) and "Whiskers" not in str(other.chats)
    run("chat", "-c", "--base-url", local.url, "Really?")
    assert "Whiskers" in str(local.chats[-1])
