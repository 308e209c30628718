"""What the terminal recalls from other conversations, and how it erases a text."""

import pytest
from support.chatting import configure, sitting
from support.stores import stored_bytes
from support.upstream import Answer, Upstream

import context_mode as cm
from context_mode import input_history
from context_mode.cli.config import config_path

QUESTION = "What was my complaint number?"


@pytest.fixture
def complained(run, upstream):
    upstream.script(Answer("Your complaint number is CMP-88213."))
    run("chat", "I'm allergic to peanuts.")
    return cm.open_store().conversations()[0].id


def test_the_same_server_is_told_also_on_a_retry(run, upstream, complained):
    run("chat", QUESTION)
    run("chat", "-c", "/retry")
    for sent in upstream.chats[1:]:
        assert "CMP-88213" in str(sent)
    assert len(upstream.chats) == 3
    assert complained in run("chat", "-c", "/search CMP-88213").stdout


def test_another_server_is_told_only_on_request(run, complained):
    with Upstream(window=2048) as other:
        run("chat", "--base-url", other.url, QUESTION)
        run("chat", "--base-url", other.url, "-c", "/retry")
        assert "CMP-88213" not in str(other.chats)
        assert "peanuts" not in str(other.chats)

        run("chat", "--base-url", other.url, "--recall-all", QUESTION)
        config_path().parent.mkdir(parents=True, exist_ok=True)
        config_path().write_text("recall_all = true")
        run("chat", "--base-url", other.url, QUESTION)
        for sent in other.chats[2:]:
            assert "CMP-88213" in str(sent)
            assert "peanuts" in str(sent)


def test_what_was_said_to_an_unrecorded_server_is_not_quoted(run, upstream):
    chat = cm.Conversation("old", user="mei")
    chat.add_message("assistant", "Your complaint number is CMP-88213.")
    run("chat", QUESTION)
    assert "CMP-88213" not in str(upstream.chats)


@pytest.mark.parametrize(
    "command",
    [
        ["chat", "--resume", "{id}", "/redact peanuts"],
        ["chat", "/redact --all peanuts"],
        ["redact", "peanuts", "{id}"],
        ["redact", "-", "--user", "mei"],
    ],
)
def test_redact_erases_the_store_and_what_was_typed(run, complained, command):
    input_history.record("mei", complained, "I'm allergic to peanuts.")
    words = [word.format(id=complained) for word in command]
    result = run(*words, input="peanuts\n" if "-" in command else None)
    assert "Redacted it in 1 place." in result.output
    assert b"peanuts" not in stored_bytes(cm.open_store())
    assert input_history.lines("mei") == ["I'm allergic to [redacted]."]


def test_redact_names_what_is_wrong_and_changes_nothing(run, complained):
    assert "either" in run("redact", "peanuts", status=2).output
    assert (
        "no conversation" in run("redact", "peanuts", complained, "x", status=1).output
    )
    assert "nothing is stored" in run("redact", "a", "--user", "x", status=1).output
    assert "not found" in run("redact", "Peanuts", complained).output
    assert b"peanuts" in stored_bytes(cm.open_store())


def test_the_text_to_redact_may_come_as_windows_pipes_it(run, complained):
    result = run("redact", "-", complained, input="peanuts\r\n".encode("utf-8-sig"))
    assert "Redacted it in 1 place." in result.output
    assert "UTF-8" in run("redact", "-", complained, input=b"caf\xe9", status=1).output


def test_the_user_is_told_of_memories_that_are_held_back(run, complained):
    assert run("chat", "Hello").stderr == ""
    with Upstream(window=2048) as other:
        elsewhere = ("chat", "--base-url", other.url)
        assert "1 of your memories" in run(*elsewhere, "Name a snack.").stderr
        assert "held back" in run(*elsewhere, "/memories").stdout
        assert run(*elsewhere, "--recall-all", "Hello").stderr == ""

        run(*elsewhere, "/remember I'm allergic to peanuts.")
        assert run(*elsewhere, "Name a snack.").stderr == ""
        assert "peanuts" in str(other.chats[-1])


def test_it_is_told_once_for_each_server(complained, capsys):
    with Upstream(window=2048) as other:
        configure(f'[providers.other]\nbase_url = "{other.url}"')
        sitting("Hello", "/provider other", "Name a snack.", "Another.")
    assert capsys.readouterr().err.count("1 of your memories") == 1
