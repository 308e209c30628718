"""Recall across conversations, redaction and deletion, through the server."""

import gc
from types import FunctionType, ModuleType

import pytest
from support.serving import until
from support.stores import stored_bytes

import context_mode as cm
from context_mode import input_history
from context_mode.cache import cache
from context_mode.server import sweep
from context_mode.strategies.statements import reading

SAID = [{"role": "user", "content": "I live in Quokkavil, at door 7."}]


@pytest.fixture
def on_disk(tmp_path):
    return lambda: stored_bytes(cm.open_store(tmp_path / "store.db"))


def test_chat_recalls_the_users_conversations_and_no_others(serve, upstream):
    client = serve(budget=2000)
    upstream.script("Your complaint number is CMP-88213.")
    client.say("The kettle is broken.", "a", user="alice")
    client.say("What was my complaint number?", "b", user="alice")
    client.say("What was my complaint number?", "c", user="bob")
    assert "CMP-88213" in str(upstream.chats[1])
    assert "CMP-88213" not in str(upstream.chats[2])


def test_a_text_is_redacted_in_one_conversation_or_in_all(serve, on_disk):
    client = serve()
    for id in "abc":
        body = {"messages": SAID, "user": "alice"}
        client.post(f"/conversations/{id}/messages", json=body)

    def redact(path, **fields):
        return client.post(f"{path}/redact", json=fields).json()

    assert redact("/conversations/a", text="door 7")["count"] > 0
    assert client.texts("a") == ["I live in Quokkavil, at [redacted]."]
    assert client.texts("b") == [SAID[0]["content"]]
    assert redact("/conversations/a", text="door 7", everywhere=True) == {"count": 2}
    assert redact("/users/alice", text="Quokkavil") == {"count": 3}
    assert redact("/users/nobody", text="Quokkavil") == {"count": 0}
    assert b"Quokkavil" not in on_disk()
    assert client.post("/users/alice/redact", json={"text": " "}).status_code == 400
    assert client.post("/conversations/x/redact", json={"text": "a"}).status_code == 404


def test_kept_proxied_talk_never_crosses_and_goes_with_its_user(
    serve, upstream, on_disk
):
    client = serve(budget=2000, keep_proxied=True)
    client.complete(SAID, user="alice")
    until(lambda: b"Quokkavil" in on_disk())
    client.say("Where do I live? At which door?", user="alice")
    assert "Quokkavil" not in str(upstream.chats[-1])
    assert client.get("/conversations/c/memories").json() == []

    assert client.delete("/users/alice").status_code == 204
    assert client.get("/conversations").json() == []
    assert b"Quokkavil" not in on_disk()


def test_deleting_a_user_drops_their_proxied_turns_from_memory(serve):
    client = serve(budget=2000)
    for user in ("alice", "bob"):
        client.complete(SAID, user=user)
    until(lambda: len(client.get("/proxied").json()) == 2)
    client.delete("/users/alice")
    assert len(client.get("/proxied").json()) == 1


def is_in_memory(word):
    """Tell whether the cache, or the sentence model's results, lead to a word."""
    pending = [cache, reading._read_recent]
    seen = {}
    while pending:
        value = pending.pop()
        if isinstance(value, str) and word in value:
            return True
        is_code = isinstance(value, type | FunctionType | ModuleType)
        if not is_code and id(value) not in seen:
            seen[id(value)] = value
            pending += gc.get_referents(value)
    return False


@pytest.mark.parametrize("is_here", [True, False])
def test_a_deleted_users_words_leave_a_workers_memory(
    serve, tmp_path, monkeypatch, is_here
):
    client = serve(budget=2000, sweep_every=0.05)
    client.complete(SAID, user="alice")
    for id in "ab":
        client.say(SAID[0]["content"], id, user="alice")
    assert is_in_memory("Quokkavil")
    if is_here:
        client.delete("/users/alice")
        assert not is_in_memory("Quokkavil")
    else:
        cm.open_store(tmp_path / "store.db").delete_user("alice")
        monkeypatch.setattr(sweep, "_LONGEST_UNUSED_SECONDS", 0)
        until(lambda: not is_in_memory("Quokkavil"))


def test_chat_is_told_nothing_of_talk_with_a_named_server(serve, upstream, tmp_path):
    local = cm.Audience("local")
    store = tmp_path / "store.db"
    cm.Conversation("a", store=store, user="alice", audience=local).add_messages(SAID)
    serve(budget=2000).say("Where do I live?", "b", user="alice")
    assert "Quokkavil" not in str(upstream.chats[0])


def test_erasing_reaches_what_was_typed_in_the_terminal(serve):
    client = serve()
    for id in "abc":
        body = {"messages": SAID, "user": "alice"}
        client.post(f"/conversations/{id}/messages", json=body)
        input_history.record("alice", id, f"{id}: Quokkavil, door 7")

    client.post("/conversations/a/redact", json={"text": "door 7"})
    client.post("/users/alice/redact", json={"text": "Quokkavil"})
    client.delete("/conversations/b")
    assert sorted(input_history.lines("alice")) == [
        "a: [redacted], [redacted]",
        "c: [redacted], door 7",
    ]
    client.delete("/users/alice")
    assert input_history.lines("alice") == []


def test_an_account_with_no_state_folder_can_erase(serve, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "file"))
    client = serve()
    client.post("/conversations/a/messages", json={"messages": SAID, "user": "alice"})
    assert client.post("/users/alice/redact", json={"text": "door"}).status_code == 200
    assert client.delete("/conversations/a").status_code == 204
    assert client.delete("/users/alice").status_code == 204


def test_a_kept_proxied_conversation_takes_no_messages_and_no_rewind(serve):
    client = serve(keep_proxied=True)
    client.complete(SAID, user="alice")
    (listed,) = until(lambda: client.get("/conversations").json())
    path = f"/conversations/{listed['id']}"
    until(lambda: client.get(path).json()["turns"])
    assert client.post(f"{path}/messages", json={"messages": SAID}).status_code == 409
    assert client.post(f"{path}/rewind").status_code == 409
    assert client.get(f"{path}/messages").json() == SAID
    assert client.get(f"{path}/memories").json() == []
