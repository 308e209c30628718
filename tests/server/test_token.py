"""The token that the server makes when it is given none."""

import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.serving import in_process

from context_mode.server.config import Config
from context_mode.server.tokens import dashboard_link, token_of, token_path

HELLO = [{"role": "user", "content": "Hello"}]
GUARDED = (
    "GET /conversations",
    "GET /conversations/c/messages",
    "POST /conversations/c/messages",
    "DELETE /conversations/c",
    "GET /proxied",
    "GET /proxied/x/turns/1",
    "DELETE /users/alice",
    "POST /users/alice/redact",
)
OPEN = ("/", "/healthz", "/metrics", "/openapi.json", "/v1/models")


def test_it_guards_what_users_said_and_nothing_else(serve):
    with serve(budget=500).anonymous() as stranger:
        for headers in ({}, {"authorization": "Bearer wrong"}):
            for route in GUARDED:
                response = stranger.request(*route.split(), headers=headers)
                assert response.json()["error"]["code"] == "token"
        assert {stranger.get(path).status_code for path in OPEN} == {200}
        assert stranger.complete(HELLO, user="alice").is_success
        assert stranger.say("Hi").is_success


def test_another_spelling_of_a_guarded_path_reaches_nothing(serve):
    with serve().anonymous() as stranger:
        for path in (b"//conversations", b"/%63onversations", b"/static/../proxied"):
            request = b"GET %s HTTP/1.1\r\nHost: localhost\r\n\r\n" % path
            with stranger.raw(request) as connection:
                assert connection.recv(12) in (b"HTTP/1.1 404", b"HTTP/1.1 401")


def test_all_workers_take_the_one_in_the_link_and_it_outlasts_them(upstream, tmp_path):
    arguments = ("--upstream", upstream.url, "--workers", 2)
    with in_process(*arguments, log=tmp_path / "log") as client:
        closing = {"connection": "close"}
        for _ in range(30):
            assert client.get("/conversations", headers=closing).status_code == 200
        with client.anonymous() as stranger:
            assert stranger.get("/conversations").status_code == 401
    assert stat.S_IMODE(token_path().stat().st_mode) == 0o600
    assert token_of(Config()) == client.owner_token


def test_servers_that_start_together_agree():
    with ThreadPoolExecutor(8) as threads:
        tokens = set(threads.map(token_of, [Config()] * 8))
    assert len(tokens) == 1
    assert list(token_path().parent.iterdir()) == [token_path()]


@pytest.mark.parametrize(
    "spoil", [lambda path: path.chmod(0o644), lambda path: path.write_bytes(b"\xff")]
)
def test_a_file_that_is_damaged_or_not_private_is_replaced(spoil):
    first = token_of(Config())
    spoil(token_path())
    second = token_of(Config())
    assert first != second == token_of(Config())
    assert stat.S_IMODE(token_path().stat().st_mode) == 0o600


def test_without_a_place_for_the_file_there_is_still_a_token(caplog):
    token_path().parent.write_text("This is a file, where a folder should be.")
    assert len(token_of(Config())) > 32
    assert "only for this run" in caplog.text


def test_a_token_that_was_given_is_neither_written_nor_shown():
    config = Config(token="given")
    assert token_of(config) == "given"
    assert not token_path().exists()
    assert dashboard_link("http://here", config) == "http://here/"


def test_the_token_is_taken_from_the_header_of_azures_client(serve):
    client = serve()
    headers = {"api-key": client.owner_token}
    assert client.anonymous().get("/conversations", headers=headers).status_code == 200
