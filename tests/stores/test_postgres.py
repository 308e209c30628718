import os
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from support.postgres_server import PASSWORD, PostgresServer
from support.store_workers import run_together

from context_mode import Conversation
from context_mode.errors import (
    MissingExtraError,
    SettingsError,
    StoreError,
    StoreUnavailableError,
)
from context_mode.stores import Note, PostgresStore, open_store, postgres_format


def fill(store, id="a", user="u"):
    handle = store.open(id, user)
    assert store.append(handle, 0, [{"content": "订单"}], [Note(id, {}, id)])
    return handle


def assert_fails_discreetly(error_type, call):
    with pytest.raises(error_type) as failure:
        call()
    assert type(failure.value) is error_type
    assert "hunter" not in "".join(traceback.format_exception(failure.value))
    return str(failure.value)


def test_many_processes_create_the_same_schemas_at_once(postgres_url):
    code = """
for n in range(6):
    store = PostgresStore(f"{args[0]}_{n}")
    print(store.open("a", None).generation)
    store.close()
"""
    assert len(set(run_together(code, [[postgres_url]] * 6))) == 1


def test_users_who_race_for_an_id_get_one_conversation(postgres_url):
    store = open_store(postgres_url)
    with ThreadPoolExecutor(6) as pool:
        for id in map(str, range(20)):
            assert len(set(pool.map(store.open, [id] * 6, "uvwxyz"))) == 1


def test_schemas_keep_stores_apart(postgres_url):
    store = open_store(postgres_url)
    fill(store)
    other = PostgresStore(postgres_url, schema=f"Other-{store.schema}")
    assert other.conversations() == other.notes("u")[1] == []


def test_the_longest_ids_fit_in_the_indexes(postgres_url):
    name = "".join(chr(0x20000 + 7919 * n % 40_000) for n in range(512))
    store = open_store(postgres_url)
    assert len(store.read(fill(store, name, name), 0)) == 1


def test_a_delete_leaves_no_text(shared_postgres, postgres_url):
    store = open_store(postgres_url)
    handle = fill(store)
    store.put_snapshot(handle, "k", 0, 1, b"own")
    store.put_user_snapshot("u", "k", 0, b"shared", {handle: 1}, 0)
    store.delete(handle)
    assert shared_postgres.query(f'SELECT * FROM "{store.schema}".texts') == []


def chat_with_secret(url):
    chat = Conversation("a", store=url, user="u")
    chat.add_message("user", "I live in SECRETVILLE.")
    chat.add_message("assistant", os.urandom(9000).hex() + " SECRETVILLE")
    return chat


def folders_with_secret(server):
    server.query("CHECKPOINT")
    data = server.folder / "data"
    files = [file for file in data.rglob("*") if file.is_file()]
    holding = [file for file in files if b"SECRETVILLE" in file.read_bytes()]
    return {file.relative_to(data).parts[0] for file in holding}


@pytest.mark.parametrize(("recycles", "left"), [("off", set()), ("on", {"pg_wal"})])
def test_redacted_text_leaves_the_files_or_the_log_says_where_it_stays(
    recycles, left, caplog
):
    with PostgresServer("-c", f"wal_recycle={recycles}") as server:
        chat = chat_with_secret(server.url)
        server.query("ANALYZE")
        assert folders_with_secret(server) == {"base", "pg_wal"}
        assert chat.redact("SECRETVILLE") == 2
        assert folders_with_secret(server) == left
        assert ("write-ahead log" in caplog.text) == bool(left)
        assert chat.messages[0]["content"] == "I live in [redacted]."


def test_a_redaction_that_an_old_transaction_holds_up_says_so_and_can_be_repeated():
    with PostgresServer() as server:
        chat = chat_with_secret(f"{server.url}?timeout=1")
        with psycopg.connect(server.url, autocommit=True) as backup:
            backup.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
            with pytest.raises(StoreUnavailableError, match="older transaction"):
                chat.redact("SECRETVILLE")
        assert chat.memories[0].text == "I live in [redacted]."
        assert chat.redact("SECRETVILLE") == 0
        assert "base" not in folders_with_secret(server)


def test_a_role_that_may_not_rewrite_the_tables_is_told(shared_postgres, postgres_url):
    schema = chat_with_secret(postgres_url).store.schema
    shared_postgres.query(
        f"CREATE ROLE guest LOGIN PASSWORD '{PASSWORD}' "
        "IN ROLE pg_read_all_data, pg_write_all_data"
    )
    url = postgres_url.replace("tester", "guest")
    with pytest.raises(StoreUnavailableError, match=rf"{schema}.*scrub=false.*owner"):
        Conversation("a", store=url).redact("SECRETVILLE")
    assert Conversation("a", store=f"{url}&scrub=false").redact("live") == 1


def test_migrations_run_once_and_a_newer_format_is_refused(
    shared_postgres, postgres_url, monkeypatch
):
    store = open_store(postgres_url)
    handle = fill(store)
    later = [*postgres_format.MIGRATIONS, "CREATE TABLE t AS SELECT 7"]
    with monkeypatch.context() as patch:
        patch.setattr(postgres_format, "MIGRATIONS", later)
        for _ in range(2):
            store.close()
            assert store.find("a") == handle
    assert shared_postgres.query(f'TABLE "{store.schema}".t') == [(7,)]
    store.close()
    with pytest.raises(StoreError, match=r"has format 2.*up to format 1.*Upgrade"):
        store.find("a")


def test_another_programs_tables_are_left_alone(shared_postgres, postgres_url):
    store = open_store(postgres_url)
    shared_postgres.query(f'CREATE SCHEMA "{store.schema}" CREATE TABLE notes (x int)')
    assert "another schema" in assert_fails_discreetly(StoreError, store.conversations)
    tables = f"SELECT tablename FROM pg_tables WHERE schemaname = '{store.schema}'"
    assert shared_postgres.query(tables) == [("notes",)]


def test_a_role_needs_no_more_than_a_schema_of_its_own(shared_postgres):
    shared_postgres.query(f"CREATE ROLE modest LOGIN PASSWORD '{PASSWORD}'")
    shared_postgres.query("ALTER ROLE modest SET synchronous_commit = off")
    store = PostgresStore(shared_postgres.url.replace("tester", "modest"), schema="m")
    assert "rights" in assert_fails_discreetly(StoreError, store.conversations)
    shared_postgres.query("CREATE SCHEMA m AUTHORIZATION modest")
    fill(store)
    with store._database.writing("u") as db:
        assert db.execute("SHOW synchronous_commit", ()).fetchone() == ("on",)


def test_a_writer_waits_only_for_its_own_user(postgres_url):
    store = PostgresStore(postgres_url, timeout=0.5)
    handle = fill(store)
    with open_store(postgres_url)._database.writing("u"):
        fill(store, "b", "v")
        assert len(store.read(handle, 0)) == 1
        with pytest.raises(StoreUnavailableError, match="lock timeout"):
            store.append(handle, 1, [{}])
    assert store.append(handle, 1, [{}])


def test_an_append_that_waited_sees_what_the_last_writer_did(postgres_url):
    strict = "options=-c%20default_transaction_isolation%3Dserializable"
    store = PostgresStore(f"{postgres_url}&{strict}")
    handle = fill(store)
    with ThreadPoolExecutor(1) as pool:
        with store._database.writing("u") as db:
            waiting = pool.submit(store.append, handle, 1, [{"late": True}])
            while not db.execute("SELECT FROM pg_locks WHERE NOT granted", ()).rowcount:
                assert not waiting.done()
            db.execute("UPDATE conversations SET events = 2", ())
        assert waiting.result() is False


def test_dropped_connections_cost_one_call(shared_postgres, postgres_url):
    store = PostgresStore(f"{postgres_url}&application_name=doomed")
    handle = fill(store)
    with store._database.reading(), store._database.reading():
        pass  # so that the pool has two
    shared_postgres.query(
        "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity "
        "WHERE application_name = 'doomed'"
    )
    assert_fails_discreetly(StoreUnavailableError, store.conversations)
    assert store.append(handle, 1, [{}])


def test_it_recovers_from_a_crash_by_itself():
    with PostgresServer() as server:
        store = PostgresStore(server.url)
        handle = fill(store)
        server.stop()
        late = PostgresStore(server.url)
        for one in (store, store, late):
            message = assert_fails_discreetly(StoreUnavailableError, one.conversations)
            assert f"127.0.0.1:{server.port}" in message
        server.start()
        assert store.append(handle, 1, [{}])
        assert late.read(handle, 0) == [{"content": "订单"}, {}]


def test_the_password_is_never_shown(shared_postgres):
    url = shared_postgres.url
    place = url.replace(f"tester:{PASSWORD}@", "")
    for wrong in (
        url.replace(PASSWORD, "hunter%2F3%40"),
        f"{place}?user=tester&password=hunter3",
    ):
        store = open_store(wrong)
        assert repr(store) == f"PostgresStore({place!r}, schema='context_mode')"
        assert "refused" in assert_fails_discreetly(StoreError, store.conversations)
    assert_fails_discreetly(StoreError, open_store(f"{url}_missing").conversations)


@pytest.mark.parametrize(
    "rest",
    [
        "me:hunter/2@127.0.0.1",
        "me:12/hunter@127.0.0.1",
        "me:12@hunter@127.0.0.1",
        "me:12?hunter@127.0.0.1",
        "me:hunter%zz@127.0.0.1",
        "me:hunter%ff@127.0.0.1",
        "127.0.0.1:hunter",
        "me:hunter@[::1",
        "me:hunter@127.0.0.1?shema=a",
        "me:hunter@127.0.0.1?schema=a;b",
        "me:hunter@127.0.0.1?timeout=soon",
        "me:hunter@127.0.0.1?pool_size=0",
        "me:hunter@127.0.0.1?scrub=perhaps",
    ],
)
def test_a_bad_url_is_refused_at_once_without_its_password(rest):
    assert_fails_discreetly(SettingsError, lambda: open_store(f"postgresql://{rest}"))


def test_a_child_that_exits_leaves_its_parents_connections_alone(postgres_url):
    code = """
import os
store = open_store(args[0])
handle = store.open("a", "u")
if os.fork() == 0:
    store.append(handle, 0, [{}])
    sys.exit()
os.wait()
print(len(store.read(handle, 0)))
"""
    assert run_together(code, [[postgres_url]]) == ["1"]


def test_the_missing_extra_is_named(postgres_url, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, psycopg.__name__, None)
        patch.delitem(sys.modules, "context_mode.stores.postgres_link", raising=False)
        with pytest.raises(MissingExtraError, match=r"\[postgres\]"):
            PostgresStore(postgres_url)
