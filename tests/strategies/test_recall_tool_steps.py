"""Recall finds what was said only in a call, or in a result beside the user's words."""

import json

import pytest
from support.natives import WRITERS, step, translated
from support.prompts import talk

import context_mode as cm


def conversation(format, messages, **options):
    writer = WRITERS[format]
    chat = cm.Conversation(format=format, budget=1500, **options)
    chat.add_messages([*writer.user("Go."), *messages, *writer.reply("Done.")])
    chat.add_messages(translated(writer, talk(60)))
    return chat


def result_beside_words(format):
    writer = WRITERS[format]
    call = "a", "track", {}
    answered = [(call, "Parcel ZX-4471 waits in Ghent.")]
    return writer.reply(None, [call]) + writer.results(answered, "Hurry, it is urgent.")


@pytest.mark.parametrize("format", WRITERS)
@pytest.mark.parametrize("query", ["timeout", "订单", "notes.txt"])
def test_the_arguments_of_a_call_are_found(format, query):
    written = step(
        WRITERS[format], "a", "Ok.", "write", path="notes.txt", text="订单\ntimeout=9"
    )
    [quote] = conversation(format, written).search(query)
    assert quote.role == "assistant"
    assert quote.text == "write(path: notes.txt, text: 订单\ntimeout=9)"


def test_a_search_does_not_find_its_own_call():
    searched = step(WRITERS["chat"], "a", "Nothing matches.", "recall", query="walrus")
    assert not conversation("chat", searched).search("walrus")


@pytest.mark.parametrize("format", ["anthropic", "gemini"])
def test_a_result_beside_the_users_words_is_found_and_stays_the_tools(format):
    chat = conversation(format, result_beside_words(format))

    [found] = chat.search("ZX-4471")
    assert (found.role, found.speaker) == ("tool", "tool")
    [found] = chat.search("urgent")
    assert (found.role, found.text) == ("user", "Hurry, it is urgent.")

    chat.add_messages(WRITERS[format].user("Where was my urgent parcel ZX-4471?"))
    tail = json.dumps(chat.build_prompt().messages[-1])
    assert "tool: Parcel ZX-4471 waits in Ghent.\\nuser: Hurry, it is urgent." in tail


def test_neither_reaches_another_conversation():
    login = step(WRITERS["anthropic"], "b", "Ok.", "login", key="Zx81kq9")
    chat = conversation("anthropic", login + result_beside_words("anthropic"), user="u")
    other = cm.Conversation("other", store=chat.store, user="u")
    assert other.search("urgent")
    assert not other.search("Zx81kq9")
    assert not other.search("ZX-4471")
