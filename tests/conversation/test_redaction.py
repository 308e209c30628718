"""After a redaction or a delete, a text is nowhere in the store."""

import json

import pytest
from support.prompts import MORNING, whole_text
from support.stores import ReleasedStore, fill, stored_bytes

import context_mode as cm
from context_mode.cache import cache
from context_mode.conversation.snapshots import Snapshots

WORD = "quokkavil"  # it is its own stem, so an index holds it as it is


@pytest.fixture
def store(place):
    return cm.open_store(place)


def long_conversation(store):
    """Return one that has snapshots of its own, and is in those of its user."""
    chat = cm.Conversation("a", store=store, user="u")
    chat.add_message("user", f"I live in {WORD}.", at=MORNING)
    chat.add_messages([{"role": "assistant", "content": "Good."}] * 520, at=MORNING)
    fill(store, "u", 200)
    return chat


def everything_told(store):
    chat = cm.Conversation("b", store=store, user="u")
    return whole_text(chat.build_prompt("Where do I live?").messages)


def test_a_redaction_leaves_no_trace(store):
    chat = long_conversation(store)
    chat.configure(system=f"You serve {WORD}.")
    chat.pin(f"Deliver to {WORD}.")
    chat.remember(f"Born in {WORD}.", keywords=[WORD])
    chat.add_message("user", f"Is {WORD} far?")
    chat.rewind()
    assert stored_bytes(store).count(b"'past_tokens'") == 1
    assert WORD in everything_told(store)

    assert chat.redact(WORD) == 6
    assert WORD.encode() not in stored_bytes(store)
    assert chat.messages[0]["content"] == "I live in [redacted]."
    assert len(chat.messages) == 521
    assert WORD not in whole_text(chat.build_prompt("Where do I live?").messages)
    assert "I live in [redacted]." in everything_told(store)
    assert WORD not in everything_told(store)
    cache.clear()
    assert WORD not in everything_told(store)
    assert WORD.encode() not in stored_bytes(store)
    assert chat.redact(WORD) == 0


@pytest.mark.parametrize("whole_user", [False, True])
def test_a_delete_leaves_no_trace(store, whole_user):
    chat = long_conversation(store)
    fill(store, "u", 2500, "later")
    assert WORD in everything_told(store)
    if whole_user:
        store.delete_user("u")
    else:
        chat.delete()
    assert WORD.encode() not in stored_bytes(store)
    fill(store, "u", 700, "afterwards")
    assert WORD not in everything_told(store)
    assert WORD.encode() not in stored_bytes(store)


def test_a_snapshot_that_races_with_a_redaction_is_taken_back(store, monkeypatch):
    chat = cm.Conversation("a", store=store)
    chat.add_message("user", f"I live in {WORD}.")
    cache.clear()
    rival = cm.Conversation("a", store=store)
    write = Snapshots.write

    def write_late(*arguments):
        rival.redact(WORD)
        write(*arguments)

    monkeypatch.setattr(Snapshots, "write", write_late)
    chat.add_messages([{"role": "assistant", "content": "Good."}] * 520)
    assert WORD.encode() not in stored_bytes(store)


def test_everywhere_covers_the_users_conversations_and_no_others(store):
    chats = [cm.Conversation(id, store=store, user=id[0]) for id in ("u1", "u2", "v1")]
    for chat in chats:
        chat.add_message("assistant", f"{WORD} and {WORD}")
    assert chats[0].redact(WORD) == 2
    assert chats[0].redact(WORD, everywhere=True) == 2
    texts = [chat.messages[0]["content"] for chat in chats]
    assert texts == ["[redacted] and [redacted]"] * 2 + [f"{WORD} and {WORD}"]


def test_a_redacted_conversation_carries_on_and_can_be_saved(tmp_path):
    chat = cm.Conversation(user="u")
    chat.add_message("user", f"I live in {WORD}.", id="first")
    chat.redact(WORD)
    assert chat.redact("act") == 0
    chat.add_message("assistant", "Good.")
    assert chat.index_of("first") == 0
    chat.save(tmp_path / "saved.json")
    assert WORD not in (tmp_path / "saved.json").read_text()
    assert cm.Conversation.load(tmp_path / "saved.json").messages == chat.messages
    chat.rewind()
    assert chat.memories == []


def test_a_forgotten_sentence_does_not_come_back_in_its_redacted_form():
    store = cm.MemoryStore()
    chat = cm.Conversation("a", store=store, user="u")
    chat.add_message("user", f"I live in {WORD} with Zebulon.", at=MORNING)
    chat.forget(chat.memories[0])
    chat.redact(WORD)
    assert "Zebulon" not in everything_told(store)


@pytest.mark.parametrize("text", ["4821", 'a"é', "function", "user"])
def test_calls_and_results_are_redacted_and_keep_their_shape(text):
    arguments = json.dumps({"pin": 4821, "note": f"is {text}"})
    function = {"name": "function", "arguments": arguments}
    call = {"id": "user4821", "type": "function", "function": function}
    chat = cm.Conversation()
    chat.add_message("user", [{"type": "text", "text": text}])
    chat.add_message("assistant", None, tool_calls=[call])
    chat.add_message("tool", arguments, tool_call_id="user4821")
    chat.redact(text)

    asked, called, result = chat.build_prompt().messages
    assert asked == {
        "role": "user",
        "content": [{"type": "text", "text": "[redacted]"}],
    }
    (sent,) = called["tool_calls"]
    assert (sent["id"], sent["type"]) == ("user4821", "function")
    assert json.loads(sent["function"]["arguments"])["note"] == "is [redacted]"
    assert "is [redacted]" in result["content"]
    assert (text == "4821") == ("4821" not in sent["function"]["arguments"])


def test_signed_thinking_that_holds_the_text_goes_whole():
    thinking = {"type": "thinking", "thinking": f"They said {WORD}.", "signature": "s"}
    use = {"type": "tool_use", "id": "1", "name": "map", "input": {"type": WORD}}
    chat = cm.Conversation(format="anthropic")
    chat.add_message("user", "Where?")
    chat.add_message("assistant", [thinking, use])
    assert chat.redact(WORD) == 2
    assert chat.messages[1]["content"] == [
        {"type": "text", "text": "[redacted]"},
        use | {"input": {"type": "[redacted]"}},
    ]


@pytest.mark.parametrize("text", ["", "  ", None, 5])
def test_what_is_no_text_is_refused(text):
    with pytest.raises(cm.InputError, match="text to redact"):
        cm.Conversation().redact(text)


def test_a_store_that_cannot_rewrite_says_so_and_changes_nothing():
    chat = cm.Conversation("a", store=ReleasedStore(), user="u")
    chat.add_message("user", f"I live in {WORD}.")
    with pytest.raises(cm.StoreError, match="rewrite"):
        chat.redact(WORD)
    assert WORD in chat.messages[0]["content"]
    assert WORD in chat.memories[0].text
