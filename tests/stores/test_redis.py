import socket
import sys
import tempfile
import threading
import time
import traceback
from contextlib import contextmanager
from datetime import timedelta
from urllib.parse import quote

import pytest
from support.redis_server import RedisServer

from context_mode import Conversation
from context_mode.errors import (
    ConversationDeletedError,
    MissingExtraError,
    SettingsError,
    StoreError,
    StoreUnavailableError,
)
from context_mode.stores import Note, RedisStore, open_store

PASSWORD = "hunter/2@x"


@pytest.fixture
def server(tmp_path):
    with RedisServer(tmp_path) as server:
        yield server


def fill(store, id="a", user="u"):
    handle = store.open(id, user)
    assert store.append(
        handle, 0, [{"content": "订单"}], [Note(id, {"text": "fact"}, id)]
    )
    store.add_record(handle, {})
    store.lease(handle, "summary", "me", 60)
    return handle


def lifetimes(server, store):
    """Seconds to live by key, which is -1 for ever."""
    keys = server.client.keys(f"{store.prefix}*")
    return {
        key.decode().removeprefix(store.prefix): server.client.ttl(key) for key in keys
    }


def eventually(call):
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline:
        try:
            if result := call():
                return result
        except StoreUnavailableError:
            pass
        time.sleep(0.02)
    pytest.fail("it never happened")


def test_keys_expire_only_with_retention(shared_redis, redis_url):
    lasting = RedisStore(redis_url)
    passing = open_store(f"{redis_url}&retention=1000")
    fill(lasting)
    assert set(lifetimes(shared_redis, lasting).values()) == {-1}
    lasting.delete_user("u")
    assert list(lifetimes(shared_redis, lasting)) == ["format"]

    handle = fill(passing)
    seconds = lifetimes(shared_redis, passing)
    assert seconds.pop("format") == -1
    assert all(0 < left <= 1000 for left in seconds.values())

    longer = RedisStore(f"{redis_url}&retention=1000", retention=timedelta(days=1))
    longer.append(handle, 1, [{}])
    seconds = lifetimes(shared_redis, passing)
    assert seconds.pop("format") == -1
    assert all(left > 1000 for left in seconds.values())

    lasting.append(handle, 2, [{}])
    assert set(lifetimes(shared_redis, lasting).values()) == {-1}


def test_an_expired_conversation_is_gone_and_harms_no_other(redis_url):
    lasting = RedisStore(redis_url)
    passing = RedisStore(redis_url, retention=0.05)
    fill(lasting, "old")
    handle = fill(lasting, "a")
    passing.append(handle, 1, [{}])
    eventually(lambda: passing.find("a") is None)
    with pytest.raises(ConversationDeletedError):
        passing.append(handle, 2, [{}])
    reused = fill(lasting, "a", "v")
    assert [listing.id for listing in lasting.conversations("u")] == ["old"]
    lasting.delete_user("u")
    assert [listing.id for listing in lasting.conversations()] == ["a"]
    assert len(lasting.read(reused, 0)) == len(lasting.records(reused)) == 1


def test_prefixes_keep_stores_apart(redis_url):
    store = RedisStore(redis_url)
    fill(store)
    other = RedisStore(redis_url, prefix=f"other-{store.prefix}")
    assert other.conversations() == other.notes("u")[1] == []


def test_another_format_is_refused(shared_redis, redis_url):
    store = RedisStore(redis_url)
    handle = fill(store)
    assert shared_redis.client.set(f"{store.prefix}format", 2, get=True) == b"1"
    with pytest.raises(StoreError, match=r"have format 2.*reads format 1"):
        store.delete(handle)
    assert shared_redis.client.lrange(f"{store.prefix}log:a", 0, -1) == [
        '{"content":"订单"}'.encode()
    ]


def test_each_call_is_one_round_trip(shared_redis, redis_url):
    store = RedisStore(redis_url)
    fill(store, "warm")
    before = shared_redis.client.info("stats")["total_writes_processed"]
    handle = store.open("a", "u")
    store.append(handle, 0, [{}, {}], [Note("k", {})], ["warm"])
    store.read(handle, 0)
    store.notes("u")
    after = shared_redis.client.info("stats")["total_writes_processed"]
    assert after - before == 4 + 1  # and the answer to the first INFO


def test_it_recovers_from_a_crash_by_itself(server):
    store = RedisStore(server.url)
    handle = fill(store)
    server.stop()
    late = RedisStore(server.url)
    for one in (store, late):
        with pytest.raises(StoreUnavailableError, match=f"127.0.0.1:{server.port}"):
            one.append(handle, 1, [{}])
    server.start()
    assert eventually(lambda: store.append(handle, 1, [{}]))
    assert late.read(handle, 0) == [{"content": "订单"}, {}]


def test_a_connection_that_was_closed_while_idle_costs_no_call(server):
    store = RedisStore(server.url)
    handle = fill(store)
    server.client.client_kill_filter(_type="normal")
    server.client.script_flush()
    assert store.append(handle, 1, [{}])


def test_it_is_unavailable_while_loading(server):
    store = RedisStore(server.url)
    handle = fill(store)
    server.client.mset({f"filler{n}": f"{n}" * 30 for n in range(2000)})
    server.client.config_set("rdbcompression", "no")
    server.client.save()
    server.restart(
        "--appendonly",
        "no",
        "--key-load-delay",
        "20000",
        "--loading-process-events-interval-bytes",
        "1024",
    )
    for _ in range(2):  # the second call checks its settings again
        with pytest.raises(StoreUnavailableError, match="loading"):
            store.read(handle, 0)
    server.restart()
    assert eventually(lambda: store.read(handle, 0))


def test_a_server_that_hangs_is_unavailable(server):
    store = RedisStore(f"{server.url}?socket_timeout=0.2")
    server.client.client_pause(60_000)
    with pytest.raises(StoreUnavailableError, match="Timeout"):
        store.find("a")


def test_out_of_memory_refuses_writes_whole_but_allows_reads_and_deletes(server):
    store = RedisStore(server.url)
    handle = fill(store)
    doomed = fill(store, "b")
    server.client.config_set("maxmemory", 1)
    with pytest.raises(StoreUnavailableError, match="out of memory"):
        store.append(handle, 1, [{}], [Note("new", {})], ["a"])
    store.delete(doomed)
    assert len(store.read(store.open("a", "u"), 0)) == 1
    assert [note.key for note in store.notes("u")[1]] == ["a"]
    server.client.config_set("maxmemory", 0)
    assert store.append(handle, 1, [{}])


@contextmanager
def relay_that_loses_answers_to_appends(port):
    def serve():
        with (
            listener.accept()[0] as client,
            socket.create_connection(("127.0.0.1", port)) as upstream,
        ):
            while request := client.recv(65536):
                upstream.sendall(request)
                answers = [upstream.recv(65536)]
                commands = request.count(b"\r\n*") + 1  # it may be a pipeline
                while b"".join(answers).count(b"\r\n") < commands:
                    answers.append(upstream.recv(65536))
                if b"append" in request:
                    return
                client.sendall(b"".join(answers))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield listener


def test_an_append_whose_answer_is_lost_is_not_sent_again(shared_redis, redis_url):
    direct = RedisStore(redis_url)
    handle = fill(direct)
    with relay_that_loses_answers_to_appends(shared_redis.port) as listener:
        url = f"redis://127.0.0.1:{listener.getsockname()[1]}?retry_on_timeout=yes"
        with pytest.raises(StoreUnavailableError):
            RedisStore(url, prefix=direct.prefix).append(handle, 1, [{"n": 1}])
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):  # nobody tried to connect again
            listener.accept()
    assert direct.read(handle, 1) == [{"n": 1}]


def assert_fails_discreetly(error_type, call):
    with pytest.raises(error_type) as failure:
        call()
    assert "hunter" not in "".join(traceback.format_exception(failure.value))
    return failure.value


def test_the_password_is_never_shown(tmp_path):
    secret = quote(PASSWORD, safe="")
    with RedisServer(tmp_path, password=PASSWORD) as server:
        stores = [
            RedisStore(server.url.replace("//", f"//:{secret}@")),
            RedisStore(f"{server.url}?password={secret}"),
        ]
        assert stores[0].open("a", None) == stores[1].find("a")
        wrong = RedisStore(f"{server.url}?password={secret}!")
        error = assert_fails_discreetly(StoreError, wrong.conversations)
        assert not isinstance(error, StoreUnavailableError)
    for store in stores:
        assert (
            repr(store)
            == f"RedisStore({server.url!r}, prefix='context-mode:', retention=None)"
        )
        assert_fails_discreetly(StoreUnavailableError, store.conversations)


@pytest.mark.parametrize(
    "url",
    [
        "redis://:hunter/2@127.0.0.1",
        "redis://me:12/hunter@127.0.0.1",
        "redis://me:12#hunter@127.0.0.1",
        "redis://:[hunter@127.0.0.1",
        "redis://:hunter@127.0.0.1:port",
        "redis://:hunter@127.0.0.1/first",
        "redis://:hunter@127.0.0.1?retension=60",
        "redis://:hunter@127.0.0.1?socket_timeout=soon",
        "unix://:hunter/2@/socket",
        "mysql://me:hunter@127.0.0.1",
        "redis://:hunter@127.0.0.1?scrub=perhaps",
        *(
            f"redis://:hunter@127.0.0.1?retention={bad}"
            for bad in ("0", "-1", "nan", "inf", "soon")
        ),
    ],
)
def test_a_bad_url_is_refused_at_once_without_its_password(url):
    assert_fails_discreetly(SettingsError, lambda: open_store(url))


def test_a_unix_socket(tmp_path):
    # A socket's path must be short, and tmp_path may not be.
    with (
        tempfile.TemporaryDirectory() as folder,
        RedisServer(tmp_path, "--unixsocket", f"{folder}/s") as server,
    ):
        handle = fill(open_store(f"unix://{folder}/s"))
        assert RedisStore(server.url).find("a") == handle


def test_the_missing_extra_is_named(redis_url, monkeypatch):
    monkeypatch.setitem(sys.modules, "redis", None)
    with pytest.raises(MissingExtraError, match=r"\[redis\]"):
        open_store(redis_url)


def test_an_expiry_changes_the_version_and_takes_the_users_snapshots(redis_url):
    passing = RedisStore(redis_url, retention=1)
    handle = passing.open("a", "u")
    lasting = RedisStore(redis_url, retention=1000)
    lasting.open("b", "u")
    assert lasting.put_user_snapshot("u", "k", 0, b"words", {handle: 0}, 0)
    version = lasting.conversations_version("u", "own")
    eventually(lambda: lasting.find("a") is None)
    assert lasting.conversations_version("u", "own") != version
    assert lasting.user_snapshots("u", "k") == []


@pytest.mark.parametrize(
    ("setting", "value", "query", "cause"),
    [
        ("appendonly", "no", "", "no append-only file"),
        ("maxmemory-policy", "allkeys-lru", "", "evicts"),
        ("maxmemory-policy", "volatile-lru", "retention=60", "evicts"),
    ],
)
def test_a_redis_that_may_lose_data_takes_an_option(
    server, setting, value, query, cause
):
    server.client.config_set(setting, value)
    url = f"{server.url}?{query}"
    with pytest.raises(StoreError, match=f"{cause}.*allow_volatile=true"):
        fill(RedisStore(url))
    assert server.client.keys() == []
    fill(open_store(f"{url}&allow_volatile=true"))
    fill(RedisStore(url, allow_volatile=True), "b")


def test_a_policy_that_spares_keys_without_expiry_is_no_risk(server):
    server.client.config_set("maxmemory-policy", "volatile-lru")
    store = RedisStore(server.url)
    assert len(store.read(fill(store), 0)) == 1


def test_a_redis_that_hides_its_settings_takes_the_option(server):
    server.client.execute_command("ACL SETUSER default -info")
    with pytest.raises(StoreError, match=r"allow INFO.*allow_volatile"):
        RedisStore(server.url).find("a")
    assert RedisStore(server.url, allow_volatile=True).find("a") is None


def files_with_the_text(server):
    files = [file for file in server.folder.rglob("*.*") if file.is_file()]
    return {file.suffix for file in files if b"SECRET" in file.read_bytes()}


@pytest.mark.parametrize(
    "erase",
    [
        lambda store, handle: store.delete(handle),
        lambda store, handle: store.delete_user("u"),
        lambda store, handle: store.rewrite(handle, 1, {0: {}}, []),
    ],
)
def test_with_scrub_erased_text_leaves_the_files(server, erase):
    server.client.config_set("rdbcompression", "no")
    store = RedisStore(f"{server.url}?scrub=true")
    handle = store.open("a", "u")
    store.append(handle, 0, [{"content": "SECRET"}])
    server.client.save()
    assert files_with_the_text(server) == {".aof", ".rdb"}
    server.client.config_set("rdb-key-save-delay", 20_000)
    server.client.bgrewriteaof()  # one under way still has the text
    erase(store, handle)
    assert files_with_the_text(server) == set()


def test_a_redaction_rewrites_the_files_or_says_that_it_may_not(server):
    server.client.config_set("rdbcompression", "no")
    chat = Conversation("a", store=server.url)
    chat.add_message("user", "SECRET")
    server.client.save()
    server.client.execute_command("ACL SETUSER default -bgrewriteaof")
    with pytest.raises(StoreUnavailableError, match=r"still in.*scrub=false"):
        chat.redact("SECRET")
    assert Conversation("a", store=f"{server.url}?scrub=false").redact("SECRET") == 0
    assert files_with_the_text(server) == {".aof", ".rdb"}
    server.client.execute_command("ACL SETUSER default +bgrewriteaof")
    assert chat.redact("SECRET") == 0
    assert files_with_the_text(server) == set()


def test_a_redaction_makes_no_dump_of_a_redis_that_keeps_no_files(tmp_path):
    with RedisServer(tmp_path, "--appendonly", "no") as server:
        chat = Conversation("a", store=f"{server.url}?allow_volatile=true")
        chat.add_message("user", "SECRET")
        assert chat.redact("SECRET") == 1
        assert not list(tmp_path.rglob("*.rdb"))
