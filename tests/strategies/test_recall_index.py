"""What the index holds and finds, however it was built."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.recalling import Log, assistant, count, filler, user

from context_mode.strategies.recall import RecallIndex
from context_mode.strategies.recall.candidates import Candidates
from context_mode.strategies.recall.model import TRAITS
from context_mode.strategies.recall.passage_index import PassageIndex
from context_mode.strategies.recall.query import Query
from context_mode.strategies.recall.related import DATA
from context_mode.strategies.recall.signals import signals_of
from context_mode.text.terms import terms

WORDS = [
    "hi",
    "my",
    "dog",
    "pet",
    "Ann",
    "A-1042",
    "订单",
    "电话",
    "?",
    "\n1. x",
    "the third item",
    "yesterday",
    "\ud83d",
]
TEXTS = st.lists(
    st.sampled_from([*WORDS, "A long sentence about a dog. " * 30]), max_size=5
).map(" ".join)
MESSAGES = st.fixed_dictionaries(
    {
        "role": st.sampled_from(["user", "assistant", "tool", "system"]),
        "content": TEXTS,
    },
    optional={
        "name": st.sampled_from(["Ann", "Ann Lee", "dog"]),
        "day": st.integers(0, 3),
    },
)


def outcome(index, query, upto):
    ranking = index.rank(query, upto)
    return ranking.reaches_back, ranking.take(upto, 300, 8000)


@settings(max_examples=150, deadline=None)
@given(
    st.lists(MESSAGES, max_size=12),
    st.lists(MESSAGES, max_size=6),
    TEXTS,
    st.booleans(),
)
def test_a_ranking_depends_only_on_the_first_messages(kept, later, query, timed):
    short, long = Log(kept, timed), Log(kept + later, timed)
    expected = outcome(short.index, query, len(kept))
    assert outcome(long.index, query, len(kept)) == expected

    one_by_one = RecallIndex(count)
    for entry in short.entries:
        one_by_one.extend([entry])
    assert outcome(one_by_one, query, len(kept)) == expected

    long.index.truncate(len(kept))
    assert len(long.index) == len(kept)
    assert long.index.search(query, 5) == short.index.search(query, 5)
    edited = Log(kept + later[::-1], timed)
    long.index.extend(edited.entries[len(kept) :])
    assert outcome(long.index, query, len(edited.entries)) == outcome(
        edited.index, query, len(edited.entries)
    )


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("订单", "我的订单号是SF1042。"),
        ("订单号是SF1042吗", "我的订单号是SF1042。"),
        ("A-1042", "Ticket A-1042 is open."),
        ("what?", "You did what?"),
        ('"', 'She said "soon".'),
        ("ticket AND (open OR NEAR*", "Ticket A-1042 is open."),
        ("猫", "家里养了只猫。"),
    ],
)
def test_a_query_is_never_syntax(query, expected):
    said = [
        "我的订单号是SF1042。",
        "Ticket A-1042 is open.",
        "You did what?",
        'She said "soon".',
        "家里养了只猫。",
    ]
    log = Log([*map(user, said), *filler(150), user("这很简单。")])
    assert log.index.search(query, 3)[0].text == expected


def test_search_returns_real_matches_only():
    log = Log(
        [
            *filler(150),
            user("我的订单到了。"),
            user("这很简单。"),
            user("We have a hamster."),
        ]
    )
    assert [passage.text for passage in log.index.search("订单", 9)] == [
        "我的订单到了。"
    ]
    assert (
        log.index.search("zeppelin", 9)
        == log.index.search(" ", 9)
        == log.index.search("hamster", 0)
        == []
    )


def test_search_returns_as_many_as_asked_for():
    assert len(Log(filler(1500)).index.search("printer", 300)) == 300


def test_our_own_blocks_and_system_messages_are_never_indexed():
    fed_back = user("<context-mode>\nuser: a zeppelin\n</context-mode>\nAnd a kiwi.")
    log = Log(
        [{"role": "system", "content": "Mind the zeppelin."}, fed_back, assistant(None)]
    )
    assert log.index.search("zeppelin", 9) == []
    assert log.recall("What about the kiwi?") == "[2025-03-01]\nuser: And a kiwi."


def test_a_huge_tool_result_is_indexed_at_both_ends():
    text = "opening zeppelin\n" + "row of no interest\n" * 60_000 + "closing kiwi"
    log = Log([{"role": "tool", "tool_call_id": "1", "content": text}])
    assert all(
        len(log.index.search(word, 1)[0].text) < 600 for word in ("zeppelin", "kiwi")
    )
    assert len(log.index.search("interest", 10_000)) < 1_000


def test_a_rare_word_is_found_among_more_common_ones_than_are_read():
    log = Log(
        [
            user("The printer ate my passport."),
            *[user("The printer seemed slow.")] * 6_000,
        ]
    )
    assert "passport" in log.recall("What did the slow printer do to my passport?", 60)


@pytest.mark.parametrize(
    "piece", ["a", " ", "好", "\n", "\ud83d", "\0", "1. ", "第一个", "the first ", "{"]
)
def test_long_runs_are_plain_text(piece):
    text = piece * (100_000 // len(piece))
    log = Log([user(text), assistant("Kiwi.")])
    assert count(log.recall(text, 200)) < 400
    assert log.index.search(text + " kiwi", 999)


def test_the_weights_are_for_these_signals():
    weights = json.loads((DATA / "weights.json").read_text(encoding="utf-8"))
    index = PassageIndex(count)
    index.extend(Log(filler(3)).entries)
    signals = signals_of(Candidates(Query("printer", index, 6, None), None, 100))
    assert weights["signals"] == list(signals)
    assert weights["traits"] == list(TRAITS)


def test_many_messages_at_once_give_the_index_that_one_at_a_time_does():
    said = [
        f"{WORDS[n % 13]} {WORDS[n % 7]} 第{chr(0x4E00 + n)}号 w{n // 3}"
        for n in range(300)
    ]
    entries = Log(list(map(user, said))).entries
    at_once = PassageIndex(count)
    at_once.extend(entries[:150])
    at_once.extend(entries[150:])
    singly = PassageIndex(count)
    for entry in entries:
        singly.extend([entry])

    words = terms(" ".join(said))
    assert at_once.holders(words, 300) == singly.holders(words, 300)
    assert at_once.passages.first(300).tolist() == singly.passages.first(300).tolist()
    assert at_once.said == singly.said
