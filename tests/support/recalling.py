"""Entries and logs for the tests of strategies."""

import itertools
from datetime import UTC, datetime
from types import SimpleNamespace

import toktok

from context_mode.formats import CHAT
from context_mode.messages.message import Entry
from context_mode.strategies.recall import new_recall_index, quote
from context_mode.text.labels import Labels

START = datetime(2025, 3, 1, 9, tzinfo=UTC).timestamp()
DAY = 86_400
LABELS = Labels("en", UTC)

_ENGLISH = (
    [
        "weather",
        "traffic",
        "newsletter",
        "spreadsheet",
        "hedge",
        "printer",
        "playlist",
        "staircase",
        "podcast",
    ],
    ["slow", "noisy", "tidy", "odd", "fine", "late", "dull"],
    "The {} seemed rather {} this time round.",
    "A {} can be {} now and then, and it usually passes.",
)
_CHINESE = (
    ["天气", "路况", "周报", "表格", "草坪", "打印机", "歌单", "楼道", "播客"],
    ["糟糕", "吵闹", "整齐", "奇怪", "正常", "拖沓", "无聊"],
    "感觉{}有点{}。",
    "{}偶尔{}很常见，过阵子就好。",
)


def count(text):
    return toktok.batch_count(
        [text.encode(errors="replace").decode()], "o200k_base", 1
    )[0]


def user(text, **fields):
    return {"role": "user", "content": text, **fields}


def assistant(text, **fields):
    return {"role": "assistant", "content": text, **fields}


def filler(turns, language="en"):
    things, qualities, said, reply = _CHINESE if language == "zh" else _ENGLISH
    pairs = itertools.islice(
        zip(itertools.cycle(things), itertools.cycle(qualities)), turns
    )
    return [
        message
        for pair in pairs
        for message in (user(said.format(*pair)), assistant(reply.format(*pair)))
    ]


def entry(index, message, at=None, turn=1):
    text = message["content"] or ""
    return Entry(index, CHAT.read(message), count(text) + 4, at, turn)


def with_harness_text(index, own_text, harness_text):
    """Return a user's entry to which a harness has added text of its own."""
    return SimpleNamespace(
        index=index,
        role="user",
        text=f"{own_text}\n{harness_text}",
        own_text=own_text,
        stated_text=own_text,
        name=None,
        turn=2,
        tokens=count(own_text),
    )


class Log:
    """Messages a minute apart. One with a `day` is that many days after the first."""

    def __init__(self, messages, timed=True, embedder=None, retriever=None):
        self.entries = []
        turn = 0
        day = 0
        for index, given in enumerate(messages):
            message = dict(given)
            day = message.pop("day", day)
            if message["role"] == "user":
                turn += 1
            at = START + day * DAY + 60 * index if timed else None
            self.entries.append(entry(index, message, at, turn))
        self.index = new_recall_index(count, embedder, retriever)
        self.index.extend(self.entries)

    def rank(self, query):
        return self.index.rank(query, len(self.entries))

    def take(self, query, tokens=400):
        return self.rank(query).take(len(self.entries), tokens, 8000)

    def recall(self, query, tokens=400):
        return quote(self.take(query, tokens), self.entries, LABELS)
