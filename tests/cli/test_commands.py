"""Sampling options, the system prompt, standing rules, search and the clipboard."""

import os
from pathlib import Path

import pytest
from support.chatting import configure, latest, sitting
from support.upstream import Upstream

import context_mode as cm

RULE = "Use metric units."


def system_prompts(upstream):
    firsts = [sent["messages"][0] for sent in upstream.chats]
    return [first["content"] if first["role"] == "system" else "" for first in firsts]


def test_options_come_from_the_file_then_flags_then_set(run, upstream):
    configure("[options]\ntemperature = 0.9\ntop-p = 0.5\nseed = 1")
    run("chat", "-t", 0, "--max-tokens", 50, "-o", "min_p", "0.1", "Hello")
    sitting("/set seed null", "/set stop END", "/set reasoning_effort low", "Hello")
    by_flags, by_set = upstream.chats
    expected = {"temperature": 0, "top_p": 0.5, "seed": 1, "max_tokens": 50}
    assert by_flags.items() >= (expected | {"min_p": 0.1}).items()
    assert (by_set["stop"], by_set["reasoning_effort"]) == (["END"], "low")
    assert "seed" not in by_set


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["/set temprature 1"], "did you mean temperature"),
        (["/set temperature warm"], "must be a number"),
        (["/set temperature"], "a value"),
        (["--window", 2000, "/set max_tokens 9000"], "no room for a prompt"),
        (["-t", "nan", "Hello"], "must be a number"),
        (["-o", "messages", "[]", "Hello"], "not a sampling option"),
    ],
)
def test_a_bad_option_is_refused_before_anything_is_sent(run, upstream, words, cause):
    assert cause in run("chat", *words, status=1).stderr
    assert upstream.requests == []


def test_the_system_prompt_is_set_shown_kept_and_cleared(run, upstream):
    sitting("/system Be brief.", "Hello", "/new", "Hello")
    assert run("chat", "-c", "/system").stdout == "Be brief.\n"
    run("chat", "-c", "/system --clear")
    run("chat", "-c", "Again")
    assert system_prompts(upstream) == ["Be brief.", "Be brief.", ""]


def test_a_standing_rule_holds_in_old_and_new_conversations_until_retired(
    run, upstream
):
    run("chat", "Hello")
    old = latest().id
    run("chat", f"/pin --all {RULE}")
    run("chat", "--resume", old, "Again")
    run("chat", "--resume", old, "/retry")
    run("chat", "A new one")
    assert "every conversation" in run("chat", "/pins").stdout
    run("chat", "--user", "ravi", "Hello")
    run("chat", "/unpin metric")
    run("chat", "--resume", old, "Once more")
    run("chat", f"/pin --all {RULE}")
    run("chat", "Pinned again")
    held = [RULE in system for system in system_prompts(upstream)]
    assert held == [False, True, True, True, False, False, True]


def test_a_standing_rule_is_sent_once_and_goes_with_its_user(run, upstream):
    sitting(f"/pin {RULE}", f"/pin --all {RULE}", "Which units do I use?")
    assert str(upstream.chats[0]).count(RULE) == 1
    run("delete", "--user", "mei", "--yes")
    assert "No rules" in run("chat", "/pins").stdout


def test_search_covers_every_server_and_format_but_no_other_user(run, upstream):
    for id, user in [("mine", "mei"), ("theirs", "ravi")]:
        chat = cm.Conversation(id, user=user, format="anthropic")
        chat.add_message("user", "The parcel's number is PX-4471.")
    with Upstream(window=2048) as other:
        run("chat", "--base-url", other.url, "Where is parcel PX-4471?")
    elsewhere = latest().id
    found = run("chat", "/search PX-4471").stdout
    assert "mine #1" in found and f"{elsewhere} #1" in found and "theirs" not in found
    run("chat", "What was the parcel's number?")
    assert "PX-4471" not in str(upstream.chats)


@pytest.fixture
def programs(home, monkeypatch):
    """Return a function that installs a program in an otherwise empty PATH."""
    monkeypatch.setenv("PATH", str(home))

    def install(name, script):
        (home / name).write_text(f"#!/bin/sh\n{script}\n")
        (home / name).chmod(0o755)

    return install


@pytest.mark.skipif(os.name != "posix", reason="the programs are shell scripts")
def test_copy_takes_the_reply_or_its_code_to_a_program_that_works(
    run, upstream, programs
):
    upstream.script("试试:\n```sh\nls\n```\nOr:\n```sh\nls -l\x1b[201~\n```")
    run("chat", "How do I list files?")
    assert "install" in run("chat", "-c", "/copy", status=1).stderr
    programs("wl-copy", "exit 1")
    programs("xclip", "/bin/cat > copied")
    run("chat", "-c", "/copy")
    assert Path("copied").read_text().startswith("试试:\n```sh\nls\n")
    run("chat", "-c", "/copy code")
    assert Path("copied").read_text() == "ls -l\ufffd[201~"


def test_a_standing_rule_loads_in_a_program_with_the_same_store(upstream):
    sitting(f"/pin --all {RULE}")
    prompt = cm.Conversation("app", user="mei").build_prompt("How tall is Everest?")
    assert RULE in prompt.messages[-1]["content"]


def test_a_rule_that_was_only_found_stays_out_of_the_system_prompt(upstream):
    rule = "In all our future conversations, please answer in French."
    sitting(rule, "/new", "Hello")
    assert system_prompts(upstream) == ["", ""]
    assert rule in str(upstream.chats[1])
