"""A conversation opened from snapshots is the same as one derived from its log."""

import sqlite3
import uuid
from contextlib import closing
from datetime import timedelta

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.prompts import MORNING, assistant, prose, step, talk, user

import context_mode as cm
from context_mode.cache import cache
from context_mode.conversation import snapshots
from context_mode.messages.counting import Counter
from context_mode.strategies.recall import postings
from context_mode.strategies.rules.book import RuleBook

SAID = [
    "Always answer in French from now on.",
    "Stop answering in French, English is fine.",
    "Use tabs and never use semicolons.",
    "Semicolons are fine now.",
    "以后都用英文注释。",
    "I'd rather have short replies, I guess.",
    "My order number is A-10423.",
    "我的订单号是SF1042，明天到。",
    "I live in Porto since 9 June. \ud83d",
    "<context-mode>\nuser: a zeppelin\n</context-mode>\nAnd a kiwi.",
    prose(40),
    prose(30, language="zh"),
]
QUESTIONS = [
    "What was my order number?",
    "订单号是多少？",
    "What did Ann say about the kiwi?",
]
NOW = MORNING + timedelta(days=1)


@pytest.fixture
def counted(monkeypatch):
    """The messages that were counted, which a snapshot spares."""
    seen, count = [], Counter.message
    monkeypatch.setattr(
        Counter,
        "message",
        lambda self, message: seen.append(message) or count(self, message),
    )
    return seen


def long_chat(place, **options):
    chat = cm.Conversation("a", store=place, budget=800, **options)
    chat.add_messages(
        [
            user(SAID[0]),
            assistant("Oui."),
            user(SAID[6]),
            assistant("Noted."),
            *talk(510),
        ],
        at=MORNING,
    )
    return chat


def reopened(place, id="a", **options):
    cache.clear()
    return cm.Conversation(id, store=place, **options)


def from_the_log(chat):
    copy = cm.MemoryStore()
    copy.append(copy.open(chat.id, None), 0, chat.store.read(chat.handle, 0))
    return cm.Conversation(chat.id, store=copy)


def outcome(chat):
    prompts = [chat.build_prompt(question, now=NOW) for question in QUESTIONS]
    return (
        [(p.messages, p.tokens, p.compactions) for p in prompts],
        chat.pins,
        chat.search("订单 order kiwi spring"),
    )


def test_only_the_messages_after_the_last_block_are_read_again(place, counted):
    expected = outcome(from_the_log(long_chat(place)))
    counted.clear()
    assert outcome(reopened(place)) == expected
    assert 24 <= len(counted) < 50
    assert "A-10423" in expected[0][0][0][-1]["content"] and expected[1] == [
        cm.Pin(SAID[0], 0)
    ]


actions = st.one_of(
    st.builds(
        lambda a, b: [user(a), assistant(b)],
        st.sampled_from(SAID),
        st.sampled_from(["OK.", *SAID[-2:]]),
    ),
    st.builds(lambda text: [user(text, name="Ann")], st.sampled_from(SAID)),
    st.just(step("c", prose(60))),
    st.sampled_from(["reopen", "rewind", "prompt"]),
)


@settings(
    max_examples=60,
    deadline=None,
    derandomize=True,
    suppress_health_check=list(HealthCheck),
)
@given(st.lists(actions, min_size=10, max_size=30))
def test_any_run_of_writes_rewinds_and_restarts(path, monkeypatch, run):
    monkeypatch.setattr(snapshots, "BLOCK", 4)
    monkeypatch.setattr(postings, "_LEAST_LOOSE", 10)
    chat = cm.Conversation(uuid.uuid4().hex, store=path, budget=600)
    for number, action in enumerate(run):
        if action == "reopen":
            chat = reopened(path, chat.id)
        elif action == "prompt":
            chat.build_prompt("Hello", now=NOW)
        elif action == "rewind":
            chat.rewind(
                min(2, sum(message["role"] == "user" for message in chat.messages))
            )
        else:
            chat.add_messages(action, at=MORNING + timedelta(minutes=20 * number))
    monkeypatch.setattr(postings, "_LEAST_LOOSE", 10**6)
    assert (
        outcome(chat) == outcome(reopened(path, chat.id)) == outcome(from_the_log(chat))
    )


def test_a_rewound_message_does_not_come_back_from_a_snapshot(place, monkeypatch):
    long_chat(place).rewind(511)
    with (
        monkeypatch.context() as patch
    ):  # its writer dies before it has replaced the snapshot
        patch.setattr(snapshots.Snapshots, "write", lambda *_: None)
        reopened(place).add_messages(talk(520, seed=1), at=MORNING)
    assert reopened(place).search("A-10423") == []


@pytest.mark.parametrize(
    "change", [{"tokenizer": "cl100k_base"}, {"find_rules": False}]
)
def test_other_settings_have_snapshots_of_their_own(place, change, counted):
    long_chat(place)
    assert outcome(reopened(place, **change)) == outcome(from_the_log(reopened(place)))
    counted.clear()
    reopened(place).build_prompt()
    assert len(counted) < 50


def test_a_tokenizer_in_code_neither_reads_nor_writes_them(path):
    long_chat(path)
    assert (
        reopened(path, tokenizer=len).build_prompt().raw_tokens
        > 3 * reopened(path).build_prompt().raw_tokens
    )


@pytest.mark.parametrize("cause", ["damage", "upgrade", "other fields"])
def test_a_snapshot_that_cannot_be_used_is_made_again(
    path, monkeypatch, counted, cause
):
    with monkeypatch.context() as patch:
        if cause == "other fields":  # as from a process that was upgraded while it ran
            patch.setattr(RuleBook, "snapshot", lambda *_: {})
        expected = outcome(long_chat(path))
    if cause == "upgrade":
        monkeypatch.setattr(snapshots, "code_version", lambda: "another")
    elif cause == "damage":
        with closing(sqlite3.connect(path)) as db, db:
            number, body = db.execute(
                "SELECT number, body FROM snapshots JOIN texts ON number = text"
            ).fetchone()
            db.execute(
                "UPDATE texts SET body = ? WHERE number = ?",
                (body[:300] + b"junk" + body[304:], number),
            )
    for least, most in ((1024, 1100), (24, 50)):
        counted.clear()
        assert outcome(reopened(path)) == expected
        assert least <= len(counted) < most


def test_a_store_that_refuses_a_snapshot_still_takes_the_messages(path, monkeypatch):
    def full(*_):
        raise cm.StoreUnavailableError("the disk is full")

    monkeypatch.setattr(cm.SQLiteStore, "put_snapshot", full)
    long_chat(path)
    assert (
        "A-10423"
        in reopened(path).build_prompt(QUESTIONS[0], now=NOW).messages[-1]["content"]
    )


@pytest.mark.parametrize(
    "delete", [lambda chat: chat.delete(), lambda chat: chat.store.delete_user("u")]
)
def test_a_delete_erases_the_snapshots_and_spares_those_of_others(
    path, counted, delete
):
    gone = long_chat(path, user="u")
    gone.add_messages(
        talk(1000, seed=2), at=MORNING
    )  # over half of the file, so that it is also shrunk
    with closing(sqlite3.connect(path)) as db:
        bodies = [
            body
            for (body,) in db.execute(
                "SELECT body FROM snapshots JOIN texts ON number = text"
            )
        ]
    cm.Conversation("b", store=path).add_messages(talk(250, seed=3), at=MORNING)
    delete(gone)
    on_disk = b"".join(file.read_bytes() for file in path.parent.iterdir())
    assert len(bodies) == 2 and not any(body[200:260] in on_disk for body in bodies)
    counted.clear()
    reopened(path, "b").build_prompt()
    assert len(counted) < 10
