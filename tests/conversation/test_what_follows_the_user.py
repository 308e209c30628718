"""Rules for every conversation, news by name, secrets, and forgetting in a file."""

import pytest

import context_mode as cm

PHONE = "415-555-0177"


def told(*sayings):
    """Return a new conversation of a user who said each thing in another one."""
    store = cm.MemoryStore()
    for number, said in enumerate(sayings):
        cm.Conversation(f"old-{number}", store=store, user="u").add_message(
            "user", said
        )
    return cm.Conversation("new", store=store, user="u", recall_past=False)


def sent(chat, message):
    return str(chat.build_prompt(message).messages)


@pytest.mark.parametrize(
    "rule",
    [
        "In all our future conversations, please answer in French.",
        "Whenever we talk, call me Dr. Okafor.",
        "以后所有对话都请用繁体中文回答。",
    ],
)
def test_a_rule_for_every_conversation_loads_unasked_and_not_as_system(rule):
    (message,) = told(rule).build_prompt("How do tides work?").messages
    assert message["role"] == "user"
    assert rule in message["content"]


@pytest.mark.parametrize(
    "said", ["Always answer in French.", "Add a delete button to every conversation."]
)
def test_other_rules_and_requests_stay_in_their_conversation(said):
    assert told(said).memories == []


@pytest.mark.parametrize(
    ("old", "news", "asked"),
    [
        (
            "In all chats, answer in French.",
            "You can stop answering in French.",
            "Why?",
        ),
        ("My cat Miso is 14.", "Miso passed away on Tuesday.", "A toy for my cat?"),
    ],
)
def test_a_memory_comes_with_its_news(old, news, asked):
    text = sent(told(old, news), asked)
    assert text.index(old) < text.index(news)


def test_an_insurance_number_does_not_cross():
    chat = told("My NI number is QQ 12 34 56 C")
    chat.configure(recall_past=True)
    assert "QQ 12" not in sent(chat, "What is my NI number?")


@pytest.fixture
def forgetful():
    store = cm.MemoryStore()
    chat = cm.Conversation("c", store=store, user="u")
    chat.add_message("user", f"My phone number is {PHONE}.")
    chat.add_message("assistant", f"I'll text {PHONE}.")
    return chat


@pytest.mark.parametrize("in_another_chat", [False, True])
def test_what_was_forgotten_stays_so_in_a_file(forgetful, tmp_path, in_another_chat):
    if in_another_chat:
        other = cm.Conversation("other", store=forgetful.store, user="u")
        other.add_message("user", "Please forget my phone number.")
    else:
        forgetful.forget(forgetful.memories[0])
    chat = forgetful
    for _ in range(2):
        chat.save(tmp_path / "c.json")
        chat = cm.Conversation.load(tmp_path / "c.json", store=cm.MemoryStore())
    later = cm.Conversation("later", store=chat.store, user="u")
    assert PHONE not in sent(later, "What is my phone number?")
    assert chat.search(PHONE) == []


def test_a_file_says_nothing_of_what_was_forgotten_elsewhere(forgetful):
    forgetful.forget(forgetful.remember("I breed alpacas."))
    assert "forgotten" not in forgetful.to_dict()


def test_a_file_with_a_bad_mark_is_refused(forgetful, tmp_path):
    forgetful.forget(forgetful.memories[0])
    path = tmp_path / "c.json"
    forgetful.save(path)
    path.write_text(path.read_text().replace('"kind": null', '"kind": "moon"'))
    with pytest.raises(cm.InputError, match=r"forgotten.*moon"):
        cm.Conversation.load(path)


def test_a_file_keeps_to_whom_each_thing_was_said(tmp_path):
    chat = cm.Conversation(user="u", audience=cm.Audience("local"))
    chat.add_message("user", "I'm allergic to penicillin.")
    chat.save(tmp_path / "c.json")
    store = cm.Conversation.load(tmp_path / "c.json", store=cm.MemoryStore()).store

    def sent_to(name):
        other = cm.Conversation(name, store=store, user="u", audience=cm.Audience(name))
        return sent(other, "What am I allergic to?")

    assert "penicillin" in sent_to("local")
    assert "penicillin" not in sent_to("hosted")
