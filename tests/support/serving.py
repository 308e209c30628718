"""The real server on loopback: in a thread, or as the command in its own process."""

import os
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import httpx2
import uvicorn
from prometheus_client.parser import text_string_to_metric_families
from support.redis_server import free_port

from context_mode.server.app import create_app
from context_mode.server.config import Config

COMMAND = [sys.executable, "-c", "from context_mode.cli import main; main()", "serve"]
OWNER_TOKEN = "the-owners-token"


class Client(httpx2.Client):
    """It shows the owner's token wherever that is needed, and not to the proxy."""

    def __init__(self, port, owner_token=None):
        self.port = port
        self.owner_token = owner_token
        self.url = f"http://127.0.0.1:{port}"
        super().__init__(base_url=self.url, timeout=60, trust_env=False, verify=False)

    def anonymous(self):
        return Client(self.port)

    def build_request(self, method, url, **options):
        request = super().build_request(method, url, **options)
        if self.owner_token and not request.url.path.startswith("/v1"):
            request.headers.setdefault("x-context-mode-token", self.owner_token)
        return request

    def complete(self, messages, headers=None, **fields):
        body = {"model": "test-model", "messages": messages, **fields}
        return self.post("/v1/chat/completions", json=body, headers=headers)

    def say(self, message, id="c", headers=None, **fields):
        return self.post(
            "/chat",
            json={"conversation_id": id, "message": message, **fields},
            headers=headers,
        )

    def texts(self, id="c"):
        return [
            message["content"]
            for message in self.get(f"/conversations/{id}/messages").json()
        ]

    def metric(self, name, **labels):
        """Add up the samples of a metric that have these labels."""
        total = 0
        for family in text_string_to_metric_families(self.get("/metrics").text):
            for sample in family.samples:
                has_labels = labels.items() <= sample.labels.items()
                if sample.name == f"context_mode_{name}" and has_labels:
                    total += sample.value
        return total

    @contextmanager
    def raw(self, request):
        """A connection on which these bytes were sent. Leaving hangs up."""
        with socket.create_connection(
            ("127.0.0.1", self.port), timeout=30
        ) as connection:
            connection.sendall(request)
            yield connection

    def posting(self, path, body):
        return self.raw(
            b"POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s"
            % (path, len(body), body)
        )


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


@contextmanager
def in_thread(on_turn=None, **config):
    port = free_port()
    if not config.get("token"):
        config.setdefault("owner_token", OWNER_TOKEN)
    app = create_app(Config(port=port, **config), on_turn)
    server = uvicorn.Server(
        uvicorn.Config(app, port=port, log_config=None, access_log=False, ws="none")
    )
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    until(lambda: server.started)
    try:
        with Client(port, config.get("owner_token")) as client:
            yield client
    finally:
        server.should_exit = True  # it stops by itself, while the next test runs


def clean_environment():
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("OPENAI_", "ANTHROPIC_", "GEMINI_", "CONTEXT_MODE_"))
    }


@contextmanager
def in_process(*arguments, log, **environment):
    port = free_port()
    with open(log, "w") as output, Client(port) as client:
        command = [*COMMAND, "--port", str(port), *map(str, arguments)]
        client.process = subprocess.Popen(
            command, stdout=output, stderr=output, env=clean_environment() | environment
        )

        def answers():
            assert client.process.poll() is None, log.read_text()
            try:
                return client.get("/healthz")
            except httpx2.TransportError:
                return None

        try:
            until(answers)
            if link := re.search(r"#token=(\S+)", log.read_text()):
                client.owner_token = link[1]
            yield client
        finally:
            client.process.terminate()
            client.process.wait(30)


def talk(turns, opening="My order number is A-1042.", last="What was my order number?"):
    """A history of about 50 tokens a turn."""
    history = [
        {"role": "user", "content": opening},
        {"role": "assistant", "content": "Noted."},
    ]
    for day in range(turns):
        question = f"Tell me about the weather on day {day} of the trip."
        answer = f"Day {day} is mild, with some cloud in the morning, " * 2
        history.append({"role": "user", "content": question})
        history.append({"role": "assistant", "content": answer})
    return [*history, {"role": "user", "content": last}]
