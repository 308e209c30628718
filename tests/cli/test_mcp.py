"""`context-mode mcp` in its own process, called by the official SDK's client."""

import asyncio
import json
import os
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters
from support import exports

import context_mode as cm
from context_mode.conversation.audience import PROXIED
from context_mode.stores import Note


def session(*calls, flags=()):
    """Start the server, and return the text of each call's result."""

    async def talk():
        server = StdioServerParameters(
            command=sys.executable,
            args=["-m", "context_mode", "mcp", *flags],
            env=dict(os.environ),
        )
        texts = []
        async with Client(server) as client:
            listed = await client.list_tools()
            names = [tool.name for tool in listed.tools]
            assert names == ["search", "remember", "forget"]
            for name, arguments in calls:
                result = await client.call_tool(name, arguments)
                prefix = "ERROR " if result.is_error else ""
                texts.append(prefix + result.content[0].text)
        return texts

    return asyncio.run(talk())


def search(query, **more):
    return "search", {"query": query, **more}


def remember(text, **more):
    return "remember", {"text": text, **more}


def forget(text):
    return "forget", {"text": text}


def say(id, text, user="mei", **options):
    chat = cm.Conversation(id, user=user, **options)
    chat.add_message("user", text)
    chat.add_message("assistant", "Noted.")
    return chat


def test_it_finds_stored_and_imported_words_with_their_dates(run):
    chat = say("trip", "The booking reference for the ferry is FRY-2291.")
    export = exports.sharegpt(("human", "我的订单号是SF1042"), ("gpt", "好的"))
    Path("export.json").write_text(json.dumps([export]))
    run("import", "export.json", "--user", "mei")

    ferry, order, odd = session(search("ferry"), search("订单"), search('"(* AND'))
    assert "FRY-2291" in ferry
    assert str(chat.times[0].date()) in ferry
    assert "SF1042" in order
    assert odd.startswith("Nothing matches")


def test_nothing_crosses_users():
    secret = "I live in Porto and my locker is number 4471."
    other = say("theirs", secret, user="ana")
    say("nobodys", "The spare locker is number 9902.", user=None)
    before = other.memories
    assert before

    found, listed, forgot, _ = session(
        search("locker Porto", user="ana"),
        search(""),
        forget(secret),
        remember("Mei likes trains."),
    )
    assert "no conversation is stored for 'mei'" in found
    assert "Porto" not in listed
    assert forgot.startswith("ERROR")
    assert other.memories == before
    assert "4471" in session(search("locker"), flags=["--user", "ana"])[0]


def test_what_may_not_cross_is_not_found():
    local = "I live in Porto, by the heron pond."
    say("local", local, audience=cm.Audience("http://localhost:8080/v1"))
    say("proxied-1", "The heron invoice is INV-7731.", audience=PROXIED)
    say("secret", "My password for the heron site is hunter2-9931.")
    say("asked", "The heron bit me. Please don't remember that.")
    say("plain", "A heron stood on the roof.")

    found, listed, forgot = session(search("heron"), search(""), forget(local))
    assert "on the roof" in found
    assert forgot.startswith("ERROR")
    for hidden in ("Porto", "INV-7731", "hunter2", "bit me"):
        assert hidden not in found + listed

    (found,) = session(search("heron"), flags=["--recall-all"])
    assert "Porto" in found
    for hidden in ("INV-7731", "hunter2", "bit me"):
        assert hidden not in found


def test_what_an_earlier_release_stored_is_searched_only_on_request():
    """It may be talk with a local model, since that release recorded no server."""
    store = cm.open_store()
    text = "I'm allergic to peanuts."
    handle = store.open("old", "mei")
    event = {"kind": "message", "at": 1e9, "message": {"role": "user", "content": text}}
    memory = {"text": text, "at": 1e9, "conversation": "old", "message": 0}
    store.append(handle, 0, [event], [Note("k", memory, "old")])

    (found,) = session(search("peanuts"))
    assert "peanuts" not in found
    assert "--recall-all" in found
    (found,) = session(search("peanuts"), flags=["--recall-all"])
    assert found.count(text) == 2
    assert "--recall-all" not in found


def test_a_memory_reaches_conversations_until_it_is_forgotten():
    fact = "Bill the Lisbon office."
    _, found = session(remember(fact, keywords=["invoice"], days=30), search("invoice"))
    assert fact in found
    assert cm.open_store().conversations() == []
    chat = say("later", "Who gets the invoice?")
    assert fact in json.dumps(chat.build_prompt("And this invoice?").messages)

    forgot, found = session(forget(fact), search("Lisbon"))
    assert forgot == f"Forgotten: {fact}"
    assert "Lisbon" not in found
    assert chat.memories == []


def test_a_quote_is_forgotten_only_as_a_whole_sentence():
    sentence = "The blue kayak sank off the pier."
    chat = say("day", f"{sentence} The red canoe did not.")

    word, _, found = session(forget("kayak"), forget(sentence), search("kayak canoe"))
    assert "nothing was forgotten" in word
    assert "kayak" not in found
    assert "red canoe" in found
    assert sentence in chat.messages[0]["content"]


def test_a_memory_comes_with_later_news_of_it():
    say("first", "I work at Alder Bank.")
    say("second", "I quit my job and now I work at Birch Labs.")
    (found,) = session(search("Alder"))
    assert found.index("Alder Bank") < found.index("Birch Labs")


def test_bad_calls_are_explained_and_store_nothing():
    *errors, listed = session(
        remember(" "),
        remember("My password is hunter2-9931."),
        remember("Long. " * 200),
        remember("Tea.", days=-1),
        search("tea", limit=0),
        forget(""),
        search(""),
    )
    causes = ["not empty", "password", "600", "days", "limit", "not empty"]
    for error, cause in zip(errors, causes, strict=True):
        assert error.startswith("ERROR")
        assert cause in error
    assert listed.startswith("Nothing matches")


def test_without_the_sdk_it_names_the_extra(run, monkeypatch: pytest.MonkeyPatch):
    monkeypatch.delitem(sys.modules, "context_mode.mcp.server", raising=False)
    monkeypatch.setitem(sys.modules, "mcp.server", None)
    assert '"mcp" extra' in run("mcp", status=1).output
