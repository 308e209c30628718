"""The commands, on conversations in each provider's own format."""

import json
from pathlib import Path

import pytest
from support.natives import WRITERS, translated
from support.recordings import talk, tool_loop
from support.validators import validate

import context_mode as cm

HISTORY = talk(12) + tool_loop(6) + talk(2)
SYSTEM = "You keep an allotment."
OTHERS = ["responses", "anthropic", "gemini"]


def history(format):
    return translated(WRITERS[format], HISTORY)


def body(format):
    fields = {
        "responses": {"input": history(format), "instructions": SYSTEM},
        "anthropic": {"messages": history(format), "system": SYSTEM, "max_tokens": 50},
        "gemini": {
            "contents": history(format),
            "systemInstruction": {"parts": [{"text": SYSTEM}]},
        },
    }
    return fields[format] | {"metadata": {"run": "7"}}


def written(value):
    Path("chat.json").write_text(json.dumps(value))
    return "chat.json"


@pytest.mark.parametrize("format", WRITERS)
def test_a_list_comes_back_in_its_format(run, format):
    file = written(history(format))
    assert json.loads(run("fit", file, "--budget", 700).stdout) == cm.fit(
        history(format), 700
    )
    asked = json.loads(run("fit", file, "--budget", 700, "--ask", "And bed 3?").stdout)
    validate(format, asked, 700)
    assert "And bed 3?" in json.dumps(asked[-1])


@pytest.mark.parametrize("format", OTHERS)
def test_a_request_body_comes_back_whole(run, format):
    fitted = json.loads(run("fit", written(body(format)), "--budget", 700).stdout)
    assert fitted == cm.fit_request(body(format), 700) != body(format)


@pytest.mark.parametrize("format", ["anthropic", "gemini"])
def test_a_system_prompt_that_is_sent_apart_is_not_lost(run, format):
    fitted = json.loads(run("fit", written(history(format)), "-s", SYSTEM).stdout)
    messages, system = fitted.values()
    assert messages == history(format) and SYSTEM in str(system)


def test_plain_messages_with_a_system_prompt_are_chat_unless_told(run):
    plain = {"system": SYSTEM, "thread": "t-1", "messages": talk(1)}
    file = written(plain)
    system = {"role": "system", "content": SYSTEM}
    assert json.loads(run("fit", file).stdout) == [system, *talk(1)]
    told = json.loads(run("fit", file, "--format", "anthropic").stdout)
    assert told == plain
    tools = [{"type": "function", "function": {"name": "dig"}}]
    file = written(plain | {"max_tokens": 50, "tools": tools})
    assert json.loads(run("fit", file).stdout) == [system, *talk(1)]


@pytest.mark.parametrize(
    ("content", "flags", "words"),
    [
        (history("gemini"), ["--format", "chat"], "pass --format gemini"),
        ({"input": [], "previous_response_id": "r"}, [], "the provider holds"),
        ({"conversations": []}, ["--format", "gemini"], "not translated"),
        ({"instruction": "Add.", "input": "1 2", "output": "3"}, [], "message 1"),
    ],
)
def test_what_is_not_in_the_format_is_refused(run, content, flags, words):
    assert words in run("fit", written(content), *flags, status=1).stderr


@pytest.mark.parametrize("format", OTHERS)
def test_a_stored_conversation_is_listed_shown_and_exported(run, format):
    run("import", written(body(format)), "--id", "a")
    (listed,) = json.loads(run("list", "--json").stdout)
    assert listed["title"].startswith("What grows well in bed 0")
    shown = run("show", "a").stdout
    for words in (f"{format} format", SYSTEM, 'test({"shard": 5})', "case 5.29 ok"):
        assert words in shown
    run("export", "a", "-o", "saved.json")
    run("import", "saved.json", "--id", "b")
    assert json.loads(run("show", "b", "--json").stdout) == history(format)
    assert SYSTEM in run("fit", "saved.json").stdout


@pytest.mark.parametrize("format", OTHERS)
def test_replay_and_eval_find_what_they_do_in_chat(run, format):
    def measure(content):
        file = written(content)
        replayed = json.loads(run("replay", file, "--budget", 700, "--json").stdout)
        flags = ["--budget", 1000, "--mode", "auto", "--rules-in", "system", "--min", 0]
        (row,) = json.loads(run("eval", file, *flags, "--json").stdout)["rows"]
        turns = [call["turn"] for call in replayed["conversations"][0]["calls"]]
        return turns, replayed["totals"]["sent"]["reused_percent"], row

    turns, reused, row = measure(body(format))
    chat_turns, chat_reused, chat_row = measure({"system": SYSTEM, "messages": HISTORY})
    assert turns == chat_turns
    assert reused == pytest.approx(chat_reused, abs=10)
    assert row["rules"] == chat_row["rules"] and row["rules"]["passed"] > 0
    assert row["facts"]["passed"] > row["window"]["facts"]["passed"]


@pytest.mark.parametrize("format", OTHERS)
def test_a_model_is_asked_in_the_chat_format(run, upstream, format):
    file = written(translated(WRITERS[format], talk(1) + tool_loop(1)))
    flags = ["--facts", 1, "--rules", 0, "--min", 0, "-s", SYSTEM]
    run("eval", file, "--base-url", upstream.url, *flags)
    prompts = [request["messages"] for request in upstream.chats]
    assert prompts
    for prompt in prompts:
        validate("chat", prompt)
        assert prompt[0]["role"] == "system" and SYSTEM in prompt[0]["content"]


def test_the_terminal_chat_refuses_another_format(run, upstream):
    file = written(history("gemini"))
    run("import", file, "--id", "a", "--user", "mei")
    for words in (["--resume", "a", "Hi"], ["-c", "Hi"], [f"/load {file}"]):
        error = run("chat", *words, status=1).stderr
        assert "is gemini, and the terminal chat speaks only chat and anth" in error
    assert [each.id for each in cm.open_store().conversations()] == ["a"]
    assert cm.Conversation("a").messages == history("gemini")
