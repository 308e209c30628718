"""After a redaction or a delete, a text is nowhere in the store."""

import json

import pytest
from support.prompts import MORNING, whole_text
from support.stores import ReleasedStore, fill, stored_bytes

import context_mode as cm
from context_mode import input_history
from context_mode.cache import cache
from context_mode.conversation.snapshots import Snapshots
from context_mode.strategies.user_facts.forgetting import fingerprint, hashed
from context_mode.text.topics import key_terms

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


PHONE = "555-0134"
TOLD = f"My phone number is {PHONE}."


def guessable(store, *sentences):
    """Return the hashes in a store by which the number could be guessed."""
    hashes = hashed(key_terms(PHONE)) | set(map(fingerprint, [TOLD, *sentences]))
    stored = stored_bytes(store)
    return {each for each in hashes if each.encode() in stored}


def told_of_phone(store):
    chat = cm.Conversation("asking", store=store, user="u")
    return whole_text(chat.build_prompt("What is my phone number? Who calls?").messages)


@pytest.mark.parametrize("is_deleted", [False, True])
@pytest.mark.parametrize("how", ["forget", "request", "by hand"])
def test_no_hash_of_a_forgotten_text_outlives_its_redaction(store, how, is_deleted):
    request = f"Please forget my number {PHONE}."
    chat = cm.Conversation("a", store=store, user="u")
    if how == "by hand":
        chat.remember(TOLD)
    else:
        chat.add_message("user", TOLD, at=MORNING)
    if how == "request":
        chat.add_message("user", request)
    else:
        chat.forget(TOLD)
    if is_deleted:
        chat.delete()
    assert guessable(store, request)

    cm.Conversation("b", store=store, user="u").redact(PHONE, everywhere=True)
    assert guessable(store, request) == set()
    assert "My phone" not in told_of_phone(store)


def test_a_text_stays_forgotten_where_it_is_not_yet_redacted(store):
    first, second = (cm.Conversation(id, store=store, user="u") for id in "ab")
    first.add_message("user", TOLD, at=MORNING)
    second.add_message("user", "Who calls?", at=MORNING)
    second.add_message("assistant", f"The clinic calls {PHONE}.", at=MORNING)
    first.forget(TOLD)
    first.redact(PHONE)
    assert PHONE not in told_of_phone(store)
    assert "My phone" not in told_of_phone(store)
    second.redact(PHONE)
    assert guessable(store) == set()


def test_a_redaction_neither_widens_nor_lifts_a_mark():
    store = cm.MemoryStore()
    chat = cm.Conversation("a", store=store, user="u")
    said = [f"I live in {WORD}.", "I live with Zebulon.", "Where do herons live?"]
    for text in said:
        chat.add_message("user", text, at=MORNING)
    chat.forget(said[0])
    chat.forget(said[1])
    chat.redact(said[0][:-1])
    found = cm.Conversation("b", store=store, user="u").search("live")
    assert [quote.text for quote in found] == said[2:]


def test_a_memory_that_a_request_hides_stays_so_until_that_is_rewound():
    chat = cm.Conversation(user="u")
    chat.remember(f"My divorce lawyer is in {WORD}.", at=MORNING)
    chat.add_message("user", "Forget what I said about the divorce.")
    chat.redact(WORD)
    assert chat.memories == []
    chat.rewind()
    (memory,) = chat.memories
    assert memory.text == "My divorce lawyer is in [redacted]."


def test_erasing_reaches_what_was_typed_for_that_conversation_alone():
    said = f"I live in {WORD}."
    store = cm.MemoryStore()
    terminal = cm.Conversation("a", store=store, user="u", audience=cm.Audience("url"))
    terminal.add_message("user", said)
    input_history.record("u", "a", said)

    namesake = cm.Conversation("a", store=cm.MemoryStore(), user="u")
    namesake.add_message("user", said)
    namesake.redact(WORD)
    namesake.delete()
    assert input_history.lines("u") == [said]

    cm.Conversation("b", store=store, user="u").redact(WORD, everywhere=True)
    assert input_history.lines("u") == ["I live in [redacted]."]
    cm.Conversation("a", store=store).delete()
    assert input_history.lines("u") == []
