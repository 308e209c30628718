"""Users have files like those in the folders, which every release must open whole.

Each was written by the release that introduced its format, so never write one again.

1/saved.json  a saved conversation
1/store.db    SQLite, format 1
1/dump.rdb    Redis, format 1, as Redis 7.0 dumps it
1/postgres.sql  Postgres, format 1, as pg_dump 15 writes it
2/store.db    SQLite, format 2, with a snapshot
3/store.db    SQLite, format 3, with news, marks, a redaction and a user's snapshot
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support.postgres_server import PostgresServer
from support.redis_server import RedisServer
from support.stores import stored_bytes

import context_mode as cm

FOLDER = Path(__file__).parent
SAVED_FILE = FOLDER / "1/saved.json"
SAVED = json.loads(SAVED_FILE.read_text("utf-8"))


@pytest.fixture
def sqlite_1(tmp_path):
    return shutil.copy(FOLDER / "1/store.db", tmp_path)


@pytest.fixture
def sqlite_2(tmp_path):
    return shutil.copy(FOLDER / "2/store.db", tmp_path)


@pytest.fixture
def redis_1(tmp_path):
    shutil.copy(FOLDER / "1/dump.rdb", tmp_path)
    # With an append-only file, Redis would not read the dump.
    with RedisServer(tmp_path, "--appendonly", "no") as server:
        server.wait_until_loaded()
        yield f"{server.url}?allow_volatile=true"


@pytest.fixture
def postgres_1():
    with PostgresServer() as server:
        server.query((FOLDER / "1/postgres.sql").read_text("utf-8"))
        store = cm.open_store(server.url)
        yield store
        store.close()


@pytest.fixture(params=["sqlite_1", "sqlite_2", "redis_1", "postgres_1"])
def store(request):
    return request.getfixturevalue(request.param)


def assert_whole_and_usable(chat):
    assert (chat.id, chat.user, len(chat.messages)) == ("support-42", "u7", 36)
    assert chat.messages == SAVED["messages"]
    assert chat.messages[1]["content"] == "half \ud83d and \x00"
    assert [at.timestamp() for at in chat.times] == SAVED["times"]
    assert chat.index_of("first") == 0
    assert chat.settings.chosen() == {
        "system": "You sell tea.",
        "budget": 900,
        "model": "gpt-4o",
        "mode": "hybrid",
        "tz": "Asia/Shanghai",
        "freeze_tokens": 100,
    }

    assert chat.to_dict()["decisions"] == SAVED["decisions"]
    kinds = {decision["kind"] for decision in SAVED["decisions"]}
    assert kinds == {"settings", "pin", "unpin", "summary", "sweep", "thaw"}

    pins = [pin.text for pin in chat.pins]
    assert "Prices include tax." in pins
    assert "Never use emoji." not in pins

    memories = [memory.text for memory in chat.memories]
    assert "I'm allergic to peanuts." in memories
    assert "Prefers oolong." in memories

    chat.add_message("user", "订单号是多少？")
    assert "SF1042" in chat.build_prompt().messages[-1]["content"]


def test_a_store_opens_whole_and_carries_on(store):
    assert_whole_and_usable(cm.Conversation("support-42", store=store, create=False))


def test_a_saved_file_opens_whole_and_carries_on():
    assert_whole_and_usable(cm.Conversation.load(SAVED_FILE))


def test_the_store_keeps_its_records_and_what_was_forgotten(store):
    chat = cm.Conversation("support-42", store=store, create=False)
    records = chat.store.records(chat.handle)
    assert [record["sent_tokens"] for record in records] == [500]

    other = cm.Conversation("other", store=store, user="u7")
    other.add_message("user", "I live in Porto.", at=chat.times[0])
    assert "I live in Porto." not in [memory.text for memory in chat.memories]


def test_redis_keeps_its_indexes_and_what_was_rewound(redis_1):
    store = cm.open_store(redis_1)
    owners = [(listing.id, listing.user) for listing in store.conversations()]
    assert owners == [("guest", None), ("earlier", "u7"), ("support-42", "u7")]

    guest = cm.Conversation("guest", store=store, create=False)
    contents = [message["content"] for message in guest.messages]
    assert contents == ["Do you sell coffee?", "No."]

    store.delete_user("u7")
    assert [listing.id for listing in store.conversations()] == ["guest"]


def test_a_delete_takes_only_the_memories_extracted_from_the_conversation(store):
    cm.Conversation("support-42", store=store, create=False).delete()
    other = cm.Conversation("other", store=store, user="u7")
    assert [memory.text for memory in other.memories] == ["Prefers oolong."]


def test_a_store_is_recalled_from_less_what_was_forgotten(store):
    other = cm.Conversation("other", store=store, user="u7")
    now = SAVED["times"][-1]
    assert (
        "SF1042"
        in other.build_prompt("订单号是多少？", now=now).messages[-1]["content"]
    )

    other.add_message(
        "user", "My name is Ana and I live in Porto.", at=SAVED["times"][0]
    )
    third = cm.Conversation("third", store=store, user="u7")
    assert "Porto" not in third.build_prompt("Where do I live?").messages[-1]["content"]


def test_a_store_can_be_redacted(store):
    chat = cm.Conversation("support-42", store=store, create=False)
    assert chat.redact("SF1042", everywhere=True)
    assert len(chat.messages) == 36
    assert b"SF1042" not in stored_bytes(chat.store)


def test_a_snapshot_of_an_earlier_release_does_no_harm(sqlite_2):
    chat = cm.Conversation("long", store=sqlite_2, create=False)
    assert len(chat.messages) == 502
    prompt = chat.build_prompt("What is my order?", now=chat.times[0])
    assert "A-10423" in prompt.messages[-1]["content"]


def test_format_3_keeps_its_news_marks_and_audiences(tmp_path):
    store = shutil.copy(FOLDER / "3/store.db", tmp_path)
    first = cm.Conversation("first", store=store, create=False)
    assert first.messages[-1]["content"] == "Your ticket is T-77, at [redacted]."

    def sent(**options):
        chat = cm.Conversation("new", store=store, user="u7", **options)
        question = "Where do I work, and live? What is my ticket?"
        return chat.build_prompt(question, now=first.times[0]).messages[-1]["content"]

    assert all(words in sent() for words in ("Alder Bank", "I resigned", "T-77"))
    assert "Porto" not in sent()
    assert "T-77" in sent(audience=cm.Audience("local"))
    assert "T-77" not in sent(audience=cm.Audience("hosted"))


def schema(path):
    """Return a file's tables, indexes and triggers, without white space."""
    with closing(sqlite3.connect(path)) as db:
        rows = db.execute("SELECT sql FROM sqlite_master WHERE sql NOT NULL").fetchall()
    return {"".join(sql.split()) for (sql,) in rows}


@pytest.mark.parametrize("version", ["1", "2", "3"])
def test_a_migrated_file_has_the_schema_of_a_new_one(version, tmp_path):
    migrated = shutil.copy(FOLDER / version / "store.db", tmp_path)
    new = tmp_path / "new.db"
    cm.SQLiteStore(migrated).close()
    cm.SQLiteStore(new).close()
    assert schema(migrated) == schema(new)
