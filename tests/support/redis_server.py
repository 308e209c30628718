"""A real redis-server for tests, on a free loopback port.

with RedisServer(tmp_path) as server:
    store = RedisStore(server.url)
    server.stop()
    server.start()  # the same port, and the same data
"""

import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

_WAIT_SECONDS = 30
_POLL_SECONDS = 0.02


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def require_program(name, path):
    """Return a program's path. If that is None, skip the test, or fail it in CI."""
    if path:
        return path
    if os.environ.get("CI"):
        pytest.fail(f"{name} is not installed")
    pytest.skip(f"{name} is not installed")


class RedisServer:
    """A server that keeps an append-only file in `folder`.

    `options` are added to its command line, and override ours.
    """

    def __init__(self, folder, *options, password=None):
        self.program = require_program("redis-server", shutil.which("redis-server"))
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.log = self.folder / "redis.log"
        self.options = list(options)
        if password:
            self.options += ["--requirepass", password]
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"  # without the password
        self.client = redis.Redis(
            "127.0.0.1", self.port, password=password, retry=Retry(NoBackoff(), 0)
        )
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self, *options):
        """Start it, and return once it answers. It may then still be loading."""
        command = [self.program]
        command += ["--bind", "127.0.0.1", "--port", str(self.port)]
        command += ["--dir", str(self.folder), "--logfile", str(self.log)]
        command += ["--save", "", "--appendonly", "yes"]
        command += [*self.options, *options]
        self.process = subprocess.Popen(command)
        self._wait_for(lambda: self.client.info("server"))

    def wait_until_loaded(self):
        self._wait_for(self.client.ping)  # which, unlike INFO, is refused until then

    def stop(self):
        """Kill it, as a crash would."""
        self.client.connection_pool.disconnect()
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None

    def restart(self, *options):
        self.stop()
        self.start(*options)

    def _wait_for(self, call):
        deadline = time.monotonic() + _WAIT_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                call()
                return
            except redis.ConnectionError:
                time.sleep(_POLL_SECONDS)

        command = self.process.args
        self.stop()
        if self.log.exists():
            pytest.fail(f"redis-server did not start:\n{self.log.read_text()}")
        pytest.fail(f"redis-server did not start: {command}")
