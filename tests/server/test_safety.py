import gzip
import logging
import socket
import subprocess

import openai
import pytest
from opentelemetry import metrics, trace
from support.serving import COMMAND, clean_environment
from support.upstream import Answer

from context_mode import SettingsError
from context_mode.server.config import Config

HELLO = [{"role": "user", "content": "Hello"}]
TOKEN = "server-token-1"
OPERATOR = "sk-operator-key"


def keys_seen(upstream):
    return [request.headers.get("authorization") for request in upstream.requests]


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"host": "0.0.0.0"}, "token"),
        ({"host": ""}, "token"),
        ({"token": "two words"}, "ASCII"),
        ({"upstream": "http://me:secret@localhost:1/v1"}, "borrow"),
        ({"upstream": "http://localhost:1/v1?key=secret"}, "borrow"),
        ({"upstream": "http://localhost:8000/v1", "port": 8000}, "itself"),
        ({"budget": 9, "window": 8}, "budget"),
    ],
)
def test_unsafe_settings_are_refused(settings, named):
    with pytest.raises(SettingsError, match=named):
        Config(**settings)


def test_a_port_in_use_is_one_line(upstream, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        arguments = [
            "--port",
            str(taken.getsockname()[1]),
            "--upstream",
            upstream.url,
            "--store",
            tmp_path / "s.db",
        ]
        result = subprocess.run(
            [*COMMAND, *arguments],
            capture_output=True,
            text=True,
            env=clean_environment(),
        )
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "--port" in result.stderr


def test_foreign_hosts_and_origins_are_refused(serve):
    client = serve(allowed_hosts=("chat.example",))
    foreign = [
        {"host": "evil.example"},
        {"host": "localhost.evil.example"},
        {"host": "evil.example@localhost"},
    ]
    foreign += [
        {"origin": origin}
        for origin in ("https://evil.example", "null", "http://127.0.0.1:1")
    ]
    assert {
        client.get("/conversations", headers=headers).status_code for headers in foreign
    } == {403}
    ours = [
        {"host": "localhost:1"},
        {"host": "[::1]:1"},
        {"origin": client.url},
        {"host": "chat.example"},
    ]
    assert {
        client.get("/conversations", headers=headers).status_code for headers in ours
    } == {200}


def test_the_token_guards_all_but_the_health_check(serve, upstream):
    client = serve(token=TOKEN, budget=500)
    for headers in (
        {},
        {"authorization": "Bearer wrong"},
        {"authorization": f"Bearer {TOKEN}x"},
    ):
        for path in (
            "/",
            "/conversations",
            "/proxied",
            "/metrics",
            "/v1/models",
            "/openapi.json",
        ):
            assert client.get(path, headers=headers).status_code == 401
        assert client.say("Hi", headers=headers).status_code == 401
    assert (client.get("/healthz").status_code, upstream.requests) == (200, [])


def test_an_openai_client_passes_the_token_as_its_key_and_it_goes_no_further(
    serve, upstream
):
    client = serve(token=TOKEN, api_key=OPERATOR, budget=500)
    for key in (TOKEN, f"{TOKEN}:sk-own"):
        sdk = openai.OpenAI(
            base_url=f"{client.url}/v1",
            api_key=key,
            default_headers={"x-api-key": TOKEN},
        )
        assert (
            sdk.chat.completions.create(model="m", messages=HELLO)
            .choices[0]
            .message.content
            == "OK."
        )
    client.get(
        "/v1/models",
        headers={"X-Context-Mode-Token": TOKEN, "authorization": "Bearer sk-own"},
    )
    assert keys_seen(upstream) == [
        f"Bearer {OPERATOR}",
        "Bearer sk-own",
        "Bearer sk-own",
    ]
    assert TOKEN not in repr(upstream.requests)


def test_without_a_token_the_proxy_never_lends_the_operators_key(serve, upstream):
    client = serve(api_key=OPERATOR)
    client.complete(HELLO)
    client.get("/v1/models")
    assert set(keys_seen(upstream)) == {None}


def test_keys_are_neither_shown_stored_nor_logged(serve, upstream, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    upstream.api_key = "sk-the-right-key"
    right = {"authorization": "Bearer sk-the-right-key"}
    client = serve(api_key=OPERATOR, budget=500, keep_proxied=True)
    refused = client.say("Hi")
    assert (refused.json()["error"]["code"], keys_seen(upstream)[-1]) == (
        "upstream_key",
        f"Bearer {OPERATOR}",
    )
    assert client.say("Hi", headers=right).is_success
    assert client.complete(HELLO, right).is_success
    written = b"".join(file.read_bytes() for file in tmp_path.iterdir()).decode(
        errors="replace"
    )
    assert (
        "sk-" not in refused.text + caplog.text + written + client.get("/metrics").text
    )


def test_no_page_would_load_from_a_cdn(serve):
    client = serve()
    assert client.get("/docs").status_code == 404
    assert client.get("/redoc").status_code == 404


def test_opentelemetry_is_never_asked_for_a_provider(serve, monkeypatch):
    asked = []
    monkeypatch.setenv("FASTAPI_OTEL_AUTO_CONFIGURE", "true")
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: asked.append("tracer"))
    monkeypatch.setattr(metrics, "get_meter_provider", lambda: asked.append("meter"))
    assert serve().say("Hi").is_success
    assert asked == []


def test_a_request_cannot_leave_the_upstreams_v1(serve, upstream):
    client = serve()
    for path in (b"/v1/../props", b"/v1/%2e%2e/props", b"/v1/a/..%2f..%2fprops"):
        with client.raw(
            b"GET %s HTTP/1.1\r\nHost: localhost\r\n\r\n" % path
        ) as connection:
            assert connection.recv(12) == b"HTTP/1.1 400"
    assert upstream.requests == []
    upstream.routes["/v1/moved"] = Answer(
        status=307, headers={"location": f"{upstream.url}/models"}, body=b""
    )
    response = client.get("/v1/moved")
    assert (response.status_code, len(upstream.requests)) == (307, 1)
    assert "sandbox" in response.headers["content-security-policy"]


@pytest.mark.parametrize("path", ["/chat", "/v1/chat/completions", "/v1/embeddings"])
def test_oversized_bodies_get_a_413(serve, upstream, path):
    client = serve(max_body=100_000)
    packed = {"content-encoding": "gzip"}
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100001\r\n\r\n"
    with client.raw(head.encode()) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"  # before any of it was sent
    assert client.post(path, content=iter([b" " * 60_000] * 2)).status_code == 413
    assert (
        client.post(
            path, content=gzip.compress(b" " * 5_000_000), headers=packed
        ).status_code
        == 413
    )
    for broken in (b"plain", gzip.compress(b"{}")[:-4], gzip.compress(b"{}") * 2):
        assert client.post(path, content=broken, headers=packed).status_code == 400
    assert upstream.requests == []
