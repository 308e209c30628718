"""A summariser, an embedder or a retriever gets only what a prompt could show."""

import json

import pytest
from support.prompts import MORNING, talk

import context_mode as cm

FORGOTTEN = "I live in Quokkavil."


class Service:
    """Stands for a hosted embedder, retriever or summariser, and keeps what it gets."""

    def __init__(self):
        self.texts = []

    def embed(self, texts):
        assert all(texts)
        self.texts += texts
        return [[len(text), 1] for text in texts]

    def search(self, query, messages, limit):
        assert messages[:] == list(messages)
        self.texts += [message.text for message in messages]
        return range(len(messages))

    def summarise(self, messages):
        self.texts.append(json.dumps(messages))
        return "They spoke of gardens."

    def has(self, word):
        return any(word in text for text in self.texts)


@pytest.fixture
def service():
    return Service()


@pytest.fixture(params=["embedder", "retriever"])
def options(request, service):
    given = {"embedder": service.embed, "retriever": service}
    return {request.param: given[request.param], "store": cm.MemoryStore(), "user": "u"}


def forgetful(id, **options):
    chat = cm.Conversation(id, budget=1500, **options)
    chat.add_message("user", f"{FORGOTTEN} The kettle is broken.", at=MORNING)
    chat.add_message("assistant", "Quokkavil is lovely.", at=MORNING)
    chat.forget(FORGOTTEN)
    return chat


def test_forgotten_words_stay_out_within_a_conversation(service, options):
    chat = forgetful("a", **options)
    chat.add_messages(talk(60))
    chat.build_prompt("What is broken?")
    chat.search("kettle")
    assert service.has("The kettle is broken.")
    assert not service.has("Quokkavil")


def test_what_may_not_cross_stays_out(service, options):
    first = forgetful("a", **options)
    first.add_message("user", "My password is hunter2-9931.", at=MORNING)
    first.add_message("user", "The heron is called Zebulon.", at=MORNING)
    first.add_messages(talk(20), at=MORNING)
    asking = cm.Conversation("b", **options)
    asking.build_prompt("What is broken?")
    assert service.has("Zebulon")
    assert not service.has("hunter2")
    assert not service.has("Quokkavil")

    service.texts.clear()
    first.rewind(21)
    asking.search("heron")
    assert not service.has("Zebulon")


def test_what_is_no_longer_forgotten_is_given_again(service, options):
    first = cm.Conversation("a", **options)
    first.add_message("user", FORGOTTEN, at=MORNING)
    first.add_message("user", "Forget where I live.", at=MORNING)
    asking = cm.Conversation("b", **options)
    asking.search("live")
    assert not service.has("Quokkavil")
    first.rewind()
    asking.search("live")
    assert service.has("Quokkavil")


def test_a_summariser_reads_no_forgotten_words(service):
    chat = forgetful("a", store=cm.MemoryStore(), user="u")
    function = {"name": "map", "arguments": json.dumps({"town": "Quokkavil"})}
    call = {"id": "1", "type": "function", "function": function}
    chat.add_message("assistant", None, tool_calls=[call], at=MORNING)
    chat.add_message("tool", "Quokkavil is far.", tool_call_id="1", at=MORNING)
    chat = cm.Conversation("a", store=chat.store, summarizer=service.summarise)
    chat.add_messages(talk(60))
    chat.close(wait=True)
    assert service.has("[\\u2026] The kettle is broken.")
    assert not service.has("Quokkavil")
    assert chat.summary_failures == 0
