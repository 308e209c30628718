import json
from pathlib import Path

import pytest
from support import exports as e

import context_mode as cm
from context_mode.conversation.past_cache import PastCache


def written(value, name="conversations.json"):
    Path(name).write_text(value if isinstance(value, str) else json.dumps(value))
    return name


def stored():
    listings = cm.open_store().conversations()
    return {each.id: cm.Conversation(each.id).to_dict() for each in listings}


def texts(id):
    return [message["content"] for message in cm.Conversation(id).messages]


@pytest.mark.parametrize("name", e.SAMPLES)
def test_every_command_reads_every_export(run, name):
    written(e.SAMPLES[name], name)
    assert len(json.loads(run("fit", name).stdout)) == 4
    (replayed,) = json.loads(run("replay", name, "--json").stdout)["conversations"]
    assert len(replayed["calls"]) == 2
    flags = ["--mode", "auto", "--budget", 1000, "--facts", 2, "--rules", 0, "--min", 0]
    assert "Passed" in run("eval", name, *flags).stdout
    id = run("import", name).stdout.strip()
    assert e.OUTPUT in run("show", id).stdout


def test_a_users_conversations_are_indexed_once_at_the_end(run, monkeypatch):
    keep_snapshots = PastCache.keep_snapshots
    stored_by_then = []

    def watched(past, own):
        stored_by_then.append(len(cm.open_store().conversations("ada")))
        keep_snapshots(past, own)

    monkeypatch.setattr(PastCache, "keep_snapshots", watched)
    talks = [e.chatgpt_talk(f"c{n}", f"Locker {n} is open.", "OK.") for n in range(5)]
    run("import", written(talks), "--user", "ada")
    assert stored_by_then == [5]
    quotes = cm.Conversation("new", user="ada").search("locker 3", 1)
    assert [quote.text for quote in quotes] == ["Locker 3 is open."]


def test_importing_again_changes_nothing(run):
    twin = e.sharegpt(("human", "Hi"))
    files = [written(content, name) for name, content in e.SAMPLES.items()]
    files.append(written([twin, twin, e.sharegpt()]))
    first = run("import", *files)
    before = stored()
    assert sorted(first.stdout.split()) == sorted(before) and len(before) == 8
    assert "8 imported, 1 empty" in first.stderr
    again = run("import", *files)
    assert again.stdout == first.stdout and stored() == before
    assert "0 imported, 8 already stored" in again.stderr


def test_a_newer_export_adds_what_is_new_and_overwrites_nothing(run):
    run("import", written([e.chatgpt_talk(id, "One", "Two") for id in "abc"]))
    cm.Conversation("b").add_message("user", "Said here.")
    newer = [
        e.chatgpt_talk("a", "One", "Two", "Three"),
        e.chatgpt_talk("b", "One", "Two"),
        e.chatgpt_talk("c", "One", "Edited"),
    ]
    report = run("import", written(newer), status=1).stderr
    assert texts("a") == ["One", "Two", "Three"]
    assert cm.Conversation("a").times[-1].timestamp() == e.START + 2
    assert texts("b") == ["One", "Two", "Said here."]
    assert texts("c") == ["One", "Two"]
    assert "conversation 3: the conversation 'c' exists already" in report
    assert "1 extended, 1 already stored, 1 failed" in report


def test_a_broken_conversation_line_or_file_costs_only_itself(run):
    chats = [e.chatgpt_talk(id, "Hello") for id in ("a", "b", "x" * 600, "d")]
    chats[1]["mapping"]["n1"]["message"]["author"] = "me"
    lines = e.as_lines(e.sharegpt(("human", f"Line {n}")) for n in range(3))
    files = [
        written([None, *chats]),
        "missing.json",
        written(lines.replace('Line 1"}]}', "Li"), "lines.jsonl"),
    ]
    result = run("import", *files, status=1)
    assert [texts(id) for id in result.stdout.split()] == [
        ["Hello"],
        ["Hello"],
        ["Line 0"],
        ["Line 2"],
    ]
    assert len(stored()) == 4
    for words in (
        "conversations.json, conversation 1: expected a conversation",
        "conversations.json, conversation 3: message 1 ('n1'): \"author\" must be",
        "conversations.json, conversation 4: id must be",
        "missing.json: it can't be read",
        "lines.jsonl, conversation 2: line 2, column",
        "4 imported, 5 failed",
    ):
        assert words in result.stderr


def test_an_import_that_was_stopped_is_finished(run):
    cm.open_store().open("a", None)  # it was made, and nothing was written yet
    run("import", written([e.chatgpt_talk(id, "Hello") for id in "ab"]))
    assert texts("a") == texts("b") == ["Hello"]


def test_each_user_gets_their_own_copy_of_a_plain_file(run):
    file = written([{"role": "user", "content": "I'm allergic to peanuts."}])
    for user in ("mei", "ravi", "mei"):
        id = run("import", file, "--user", user).stdout.strip()
        assert len(cm.Conversation(id, user=user).memories) == 1
    assert len(stored()) == 2


def test_a_thousand_conversations_show_progress(run):
    file = written([e.chatgpt_talk(f"c{n}", "Hi", "Hello") for n in range(1000)])
    result = run("import", file)
    assert len(cm.open_store().conversations()) == 1000
    assert "conversation 501 of 1,000" in result.stderr
    assert result.stderr.count("\n") == 11


def test_commands_that_take_one_conversation_say_how_to_choose(run):
    file = written([e.chatgpt_talk(id, f"In {id}", title=id) for id in "ab"])
    for command in ("fit", "eval"):
        assert "choose one with --conversation" in run(command, file, status=1).stderr
    assert "In b" in run("fit", file, "--conversation", 2).stdout
    assert "All 2 conversations" in run("replay", file).stdout
    assert "--conversation" in run("import", file, "--id", "x", status=2).stderr
    run("import", file, "--id", "x", "--conversation", "b")
    assert list(stored()) == ["x"] and texts("x") == ["In b"]
