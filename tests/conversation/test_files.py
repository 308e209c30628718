"""Saved files, and the files that users bring."""

import json
import os

import pytest
from support.prompts import MORNING, assistant, feed, talk, user

import context_mode as cm
from context_mode import files

CLEAN = [user("你好 😀"), assistant("Hi\u2028there")]
TIMED = [message | {"at": MORNING.isoformat()} for message in CLEAN]
LINES = "\n".join(json.dumps(message, ensure_ascii=False) for message in TIMED)


@pytest.mark.parametrize(
    "data",
    [
        json.dumps(TIMED).encode(),
        json.dumps({"model": "m", "messages": TIMED}, indent=2)
        .replace("\n", "\r\n")
        .encode("utf-8-sig"),
        LINES.encode(),
        f"\n{LINES}\n".replace("\n", "\r\n\r\n").encode("utf-16"),
        b"".join((line + "\n").encode("utf-8-sig") for line in LINES.split("\n")),
        LINES.replace('"user"', '"Human"')
        .replace('"assistant"', '"AI"')
        .replace("+00:00", "Z")
        .encode(),
        json.dumps(
            [message | {"timestamp": MORNING.timestamp() * 1000} for message in CLEAN]
        ).encode(),
        json.dumps(
            [
                message | {"created_at": str(int(MORNING.timestamp()))}
                for message in CLEAN
            ]
        ).encode(),
    ],
    ids=range(8),
)
def test_any_ordinary_form_gives_the_same_result(data, tmp_path):
    (tmp_path / "chat").write_bytes(data)
    chat = cm.Conversation.load(tmp_path / "chat", tz="UTC")
    assert (chat.messages, chat.times) == (CLEAN, [MORNING, MORNING])


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "empty"),
        (LINES.encode()[:-5], "line 2, column"),
        (b'[{"role": "user"}, {"role": "robot"}]', "message 2: .*robot"),
        (b'[{"role": "user", "at": "01/02/2024"}]', "message 1: its time"),
        (b"[" * 100_000, "nested too deeply"),
        (b"[]\n[]", "2 conversations"),
        ('[{"role": "user", "content": "你好"}]'.encode("gbk"), "save it as UTF-8"),
        (b" " * 200_001, "over the limit"),
    ],
    ids=range(8),
)
def test_a_broken_file_is_named_with_the_place_and_the_cause(
    data, words, tmp_path, monkeypatch
):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 200_000)
    (tmp_path / "chat.json").write_bytes(data)
    with pytest.raises(cm.InputError, match=f"chat.json: .*{words}"):
        cm.Conversation.load(tmp_path / "chat.json")


@pytest.fixture
def saved(tmp_path):
    chat = cm.Conversation(user="u", system="Be brief.", budget=800, tz="UTC")
    chat.add_message("user", "I'm allergic to peanuts.", at=MORNING, id="first")
    feed(
        chat,
        [
            assistant("OK."),
            user("Never use emoji."),
            assistant("OK."),
            *talk(40),
            user("A retracted secret."),
        ],
    )
    chat.rewind()
    chat.pin("Prices include tax.")
    chat.unpin("Never use emoji.")
    chat.switch_mode("summary")
    chat.save(tmp_path / "chat.json")
    return chat, tmp_path / "chat.json"


def test_a_saved_conversation_loads_whole(saved):
    chat, path = saved
    loaded = cm.Conversation.load(path)
    assert loaded.to_dict() == chat.to_dict()
    assert (
        loaded.build_prompt("So?", now=MORNING).messages
        == chat.build_prompt("So?", now=MORNING).messages
    )
    assert "secret" not in path.read_text()
    assert path.stat().st_mode & 0o077 == 0


def test_loading_never_overwrites(saved, tmp_path):
    chat, path = saved
    cm.Conversation.load(path, store=tmp_path / "s.db").add_message("user", "Later.")
    with pytest.raises(cm.InputError, match="exists already"):
        cm.Conversation.load(path, store=tmp_path / "s.db")
    assert cm.Conversation(chat.id, store=tmp_path / "s.db").messages[-1] == user(
        "Later."
    )


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"version": 2}, "upgrade"),
        ({"times": []}, "times"),
        ({"decisions": [{"kind": "pin", "length": 0}]}, "decision 1"),
        ({"memories": [{}]}, "memory 1"),
    ],
)
def test_a_damaged_saved_file_stores_nothing(saved, tmp_path, change, words):
    chat, path = saved
    path.write_text(json.dumps(chat.to_dict() | change))
    with pytest.raises(cm.InputError, match=words):
        cm.Conversation.load(path, store=tmp_path / "s.db")
    assert cm.open_store(tmp_path / "s.db").conversations() == []


def test_a_failed_save_leaves_the_old_file(saved, monkeypatch):
    chat, path = saved
    before = path.read_bytes()
    chat.add_message("user", "More.")

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(cm.InputError, match="No space"):
        chat.save(path)
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


def test_a_bodys_system_prompt_is_loaded_unless_one_is_given(tmp_path):
    path = tmp_path / "body.json"
    path.write_text(json.dumps({"system": "You sell tea.", "messages": CLEAN}))
    assert cm.Conversation.load(path).settings.system == "You sell tea."
    assert cm.Conversation.load(path, system="Be brief.").settings.system == "Be brief."


def test_what_is_loaded_for_an_audience_counts_as_said_to_it(tmp_path):
    path = tmp_path / "chat.json"
    path.write_text(json.dumps([user("I'm allergic to peanuts.")]))
    options = {"store": cm.MemoryStore(), "user": "u", "audience": cm.Audience("local")}
    loaded = cm.Conversation.load(path, **options)
    assert loaded.to_dict()["audiences"] == ["local"]
    later = cm.Conversation("later", **options)
    assert later.search("peanuts")
    assert later.held_back == []
