"""A real Postgres for tests, on a free loopback port.

with PostgresServer() as server:
    store = PostgresStore(server.url)
    server.stop()
    server.start()  # the same port, and the same data
"""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg
import pytest
from support.redis_server import free_port, require_program

PASSWORD = "hunter2"

_WAIT_SECONDS = 60
_POLL_SECONDS = 0.02


def find_initdb():
    """Return the path of initdb, which Debian keeps off the PATH, or None."""
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    folders = [*os.get_exec_path(), *map(str, installed)]
    return shutil.which("initdb", path=os.pathsep.join(folders))


class PostgresServer:
    """A server with a password. `options` are added to its command line."""

    def __init__(self, *options):
        initdb = require_program("Postgres", find_initdb())
        self.programs = Path(initdb).resolve().parent
        self.options = list(options)
        self.port = free_port()
        self.url = f"postgresql://tester:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        self.process = None
        # Postgres refuses to run as root.
        self._account = {"user": "nobody"} if os.geteuid() == 0 else {}

    def __enter__(self):
        # Not under pytest's own folder, which another account can't enter.
        self.folder = Path(tempfile.mkdtemp(prefix="context-mode-postgres-"))
        self.log = self.folder / "postgres.log"
        try:
            self._create()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        """Start it, and return once it accepts connections."""
        command = [self.programs / "postgres", "-D", "data", "-k", ""]
        command += ["-h", "127.0.0.1", "-p", str(self.port), *self.options]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                command, cwd=self.folder, stderr=log, **self._account
            )
        deadline = time.monotonic() + _WAIT_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                self.query("SELECT 1")
                return
            except psycopg.OperationalError:
                time.sleep(_POLL_SECONDS)
        pytest.fail(f"Postgres did not start:\n{self.log.read_text()}")

    def stop(self):
        """End it with no checkpoint, so that it must recover as after a crash."""
        if self.process:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()
            self.process = None

    def query(self, sql):
        with psycopg.connect(self.url, autocommit=True) as db:
            cursor = db.execute(sql)
            return cursor.fetchall() if cursor.description else None

    def _create(self):
        (self.folder / "password").write_text(PASSWORD)
        if self._account:
            for path in (self.folder, self.folder / "password"):
                shutil.chown(path, **self._account)
        command = [self.programs / "initdb", "-D", "data", "-U", "tester"]
        command += ["--auth=scram-sha-256", "--pwfile=password"]
        command += ["--encoding=UTF8", "--no-locale", "--no-sync"]
        subprocess.run(
            command,
            cwd=self.folder,
            check=True,
            stdout=subprocess.DEVNULL,
            **self._account,
        )
