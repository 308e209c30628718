"""One user's requests have no effect on another's. Work is counted, never timed."""

import json
import threading
from contextlib import ExitStack

import pytest
from support.serving import talk, until
from support.upstream import Answer, failure

import context_mode as cm
from context_mode.cache import cache
from context_mode.conversation.indexed_log import IndexedLog
from context_mode.server import parsing, proxy_turn

HI = [{"role": "user", "content": "Hi"}]
PDF = {"type": "file", "file": {"file_id": "file-1"}}
COUNTED_HIGH = Answer(usage={"prompt_tokens": 30_000})


def exchange(text):
    return [
        {"role": "assistant", "content": "Noted."},
        {"role": "user", "content": text},
    ]


def chat(name, turns, words=0):
    """A chat that opens as all the others do."""
    history = list(HI)
    for number in range(turns):
        history += exchange(f"{name} has item {number}." + " word" * words)
    return history


@pytest.fixture
def read(monkeypatch):
    """The messages that were read into any history's log."""
    cache.clear()
    messages = []
    append = IndexedLog.append

    def counting(log, message, at):
        messages.append(message)
        append(log, message, at)

    monkeypatch.setattr(IndexedLog, "append", counting)
    return messages


# What is learned of one conversation


def size_of(client, history, **fields):
    return client.complete(history, **fields).headers["x-context-mode-tokens-before"]


@pytest.mark.parametrize("opening", [HI, chat("Everyone", 10)])
@pytest.mark.parametrize("users", [("alice", "bob"), (None, None)])
def test_a_file_widens_only_its_own_conversations_margin(
    serve, upstream, read, opening, users
):
    client = serve(budget=4000)
    alice, bob = users
    bobs = opening + exchange("How are you?")
    usual = size_of(client, bobs, user="somebody else")
    with_file = opening + exchange([{"type": "text", "text": "How are you?"}, PDF])
    upstream.script(COUNTED_HIGH)
    assert client.complete(with_file, user=alice).is_success
    assert size_of(client, bobs, user=bob) == usual


def test_a_conversation_keeps_its_own_margin_through_an_edit(serve, upstream, read):
    client = serve(budget=4000)
    history = talk(30)
    counted = int(1.8 * upstream.count(history))
    upstream.script(Answer(usage={"prompt_tokens": counted}))
    assert int(size_of(client, history)) < 0.7 * counted
    for following in (history + exchange("More."), history + exchange("Edited.")):
        assert int(size_of(client, following)) > counted


def test_a_guessed_window_holds_for_one_conversation(serve, upstream, read):
    client = serve()
    upstream.script(failure(400, "Too long.", code="context_length_exceeded"))
    with_file = HI + exchange([PDF])
    client.complete(with_file)
    budgets = [
        client.complete(history).headers["x-context-mode-budget"]
        for history in (with_file + exchange("Well?"), HI)
    ]
    assert budgets[0] != budgets[1] == "unknown"


def test_a_stated_window_holds_for_one_user(serve, upstream):
    client = serve()
    upstream.script(failure(400, "maximum context length is 1000 tokens"))
    client.complete(talk(60), user="alice")
    budgets = [
        client.complete(HI, user=user).headers["x-context-mode-budget"]
        for user in ("alice", "bob")
    ]
    assert budgets == ["700", "unknown"]


def test_a_file_in_one_stored_chat_changes_no_other(serve, upstream, tmp_path):
    client = serve(budget=4000)
    upstream.script(COUNTED_HIGH)
    client.say([PDF], "with-file")
    client.say("Hi", "other")
    assert cm.Conversation("other", store=tmp_path / "store.db").settings.margin is None


# Chats that open alike


@pytest.mark.parametrize(
    "other",
    [HI, chat("Bob", 1), chat("Bob", 40), chat("Ann", 40), chat("Bob", 100)],
    ids=["one message", "short", "long", "a fork", "as long"],
)
def test_a_chat_that_opens_alike_costs_another_nothing(read, other):
    lineage = cm.plan(chat("Ann", 100), 1000).lineage
    cm.plan(other, 1000)
    read.clear()
    assert cm.plan(chat("Ann", 101), 1000).lineage is lineage
    assert len(read) == 2


def test_a_chat_that_agrees_here_and_there_is_still_another(read):
    def nudged(name, turns):
        return chat("All", 5) + exchange(name) + exchange("continue") * turns

    for turns in (100, 101):
        read.clear()
        for name in ("Ann", "Bob"):
            cm.plan(nudged(name, turns), 1000)
    assert len(read) == 4


def test_two_branches_that_both_go_on_stop_taking_each_others_place(read):
    for turns in range(1, 5):
        read.clear()
        for name in ("Ann", "Bob"):
            cm.plan(chat("All", 100) + chat(name, turns)[1:], 1000)
    assert len(read) == 4


def test_a_cache_marker_that_moves_does_not_start_a_new_conversation(read):
    def marked(turns):
        *earlier, last = chat("Ann", turns)
        marker = {"type": "ephemeral"}
        block = {"type": "text", "text": last["content"], "cache_control": marker}
        return [*earlier, {"role": "user", "content": [block]}]

    prompts = [cm.plan(marked(turns), 4000, format="anthropic") for turns in range(9)]
    assert len({prompt.lineage for prompt in prompts}) == 1
    assert prompts[-1].messages == marked(8)


# The cache


@pytest.mark.parametrize(
    ("settings", "stay_warm"), [({}, True), ({"cache_size": 40}, False)]
)
def test_sixty_large_chats_stay_warm_unless_the_cache_is_small(
    serve, read, monkeypatch, settings, stay_warm
):
    parsed_whole = []
    parse_opening = parsing._parse_opening

    def counting(body, field):
        parsed_whole.append(len(body))
        return parse_opening(body, field)

    monkeypatch.setattr(parsing, "_parse_opening", counting)
    client = serve(**settings)
    for turns in (20, 21):
        read.clear()
        parsed_whole.clear()
        for number in range(60):
            history = chat(f"User {number}", turns)
            # Each is about 280 kB, in a field that takes no time to count.
            history[1] = history[1] | {"metadata": f"{number} " + "x" * 280_000}
            assert client.complete(history).is_success
    assert (len(read) == 2 * 60) == stay_warm
    assert (parsed_whole == []) == stay_warm


# Cold histories


def test_a_small_request_passes_forty_cold_histories(serve, read, monkeypatch):
    may_go_on = threading.Event()
    under_way = []
    fit = proxy_turn.fit

    def holding_cold_ones(request, *arguments):
        if "Cold" in request.fields.history[-1]["content"]:
            under_way.append(request)
            assert may_go_on.wait(60)
        return fit(request, *arguments)

    monkeypatch.setattr(proxy_turn, "fit", holding_cold_ones)
    client = serve(budget=1000)
    assert client.complete(chat("Warm", 20, words=300)).is_success

    with ExitStack() as stack:
        stack.callback(may_go_on.set)
        for number in range(40):
            history = chat(f"Cold {number}", 20, words=300)
            body = json.dumps({"messages": history}).encode()
            stack.enter_context(client.posting(b"/v1/chat/completions", body))
        until(lambda: under_way)
        assert client.complete(HI).is_success
        assert client.complete(chat("Warm", 21, words=300)).is_success
        assert len(under_way) == 1
