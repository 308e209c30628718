import json
from pathlib import Path

import pytest

import context_mode as cm
from context_mode import input_history


def stored(id, user="mei", text="I'm allergic to peanuts."):
    chat = cm.Conversation(id, user=user, system="Be kind.")
    chat.add_messages(
        [{"role": "user", "content": text}, {"role": "assistant", "content": "Noted."}]
    )
    return chat


def ids():
    return [listing.id for listing in cm.open_store().conversations()]


def test_list_shows_the_latest_first(run):
    assert json.loads(run("list", "--json").stdout) == []
    stored("old")
    stored("new", user="ravi", text="Plan my trip")
    found = json.loads(run("list", "--json").stdout)
    assert [(item["id"], item["user"], item["messages"]) for item in found] == [
        ("new", "ravi", 2),
        ("old", "mei", 2),
    ]
    assert "Plan my trip" in run("list", "-n", 1).stdout.splitlines()[-1]
    assert "ravi" not in run("list", "--user", "mei").stdout
    assert ids() == ["new", "old"]


def test_stored_text_is_never_obeyed_by_the_terminal(run):
    stored("x\x1b[2J", text="[bold]a[/nope] :smile: \x1b]0;title\x07 \ud83d")
    for output in (run("list").stdout, run("show", "x\x1b[2J").stdout):
        assert "[bold]a[/nope] :smile:" in output
        assert "\x1b" not in output and "\x07" not in output


def test_show_prints_calls_and_attachments(run):
    chat = stored("a")
    call = {
        "id": "1",
        "type": "function",
        "function": {"name": "weigh", "arguments": '{"kg": 2}'},
    }
    chat.add_message(
        "user",
        [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}],
    )
    chat.add_message("assistant", None, tool_calls=[call])
    output = run("show", "a").stdout
    assert all(
        text in output
        for text in ("Be kind.", "Noted.", "[image_url]", 'weigh({"kg": 2})')
    )
    assert json.loads(run("show", "a", "--json").stdout) == chat.messages


@pytest.mark.parametrize(
    "command", [["show"], ["export"], ["delete"], ["chat", "hello", "--resume"]]
)
def test_an_unknown_id_is_not_created(run, command):
    assert "there is no conversation 'ghost'" in run(*command, "ghost", status=1).stderr
    assert ids() == []


def test_export_and_import_lose_nothing(run):
    chat = stored("a")
    chat.pin("Use metric units.")
    run("export", "a", "-o", "a.json")
    assert json.loads(Path("a.json").read_text()) == chat.to_dict()
    assert "exists already" in run("import", "a.json", status=1).stderr
    assert (
        run(
            "import", "-", "--store", "other.db", input=run("export", "a").stdout
        ).stdout
        == "a\n"
    )
    assert (
        json.loads(run("export", "a", "--store", "other.db").stdout) == chat.to_dict()
    )


def test_import_takes_a_plain_file_and_stores_nothing_of_a_broken_one(run):
    run("import", "-", input='{"role": "user", "content": "Hi"}\n{"role": 3}', status=1)
    run("import", "-", input="[]", status=1)
    assert ids() == []
    run(
        "import",
        "-",
        "--id",
        "b",
        "--user",
        "mei",
        input='{"role": "Human", "content": "Hi"}',
    )
    assert cm.Conversation("b", user="mei").messages == [
        {"role": "user", "content": "Hi"}
    ]


def test_delete_purges_all_or_nothing_with_the_typed_lines(run):
    for id in "ab":
        stored(id)
        input_history.record("mei", id, f"typed in {id}")
    run("delete", "a", "ghost", status=1)
    assert ids() == ["b", "a"]
    run("delete", "a")
    assert ids() == ["b"]
    assert input_history.lines("mei") == ["typed in b"]


def test_delete_purges_a_user_only_when_confirmed(run):
    stored("a").remember("My cat is called Bao.")
    stored("b", user="ravi")
    input_history.record("mei", "a", "hello")
    assert "--yes" in run("delete", "--user", "mei", status=2).stderr
    assert ids() == ["b", "a"]
    run("delete", "--user", "mei", "--yes")
    assert ids() == ["b"]
    assert not cm.open_store().notes("mei")[1] and not input_history.lines("mei")
    assert (
        "nothing is stored" in run("delete", "--user", "mei", "--yes", status=1).stderr
    )
