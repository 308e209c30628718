"""A few seconds of the soak, and proof that its checks notice a loss."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.postgres_server import find_initdb
from support.redis_server import require_program

ROOT = Path(__file__).parent.parent


def soak(*arguments):
    command = [sys.executable, "-m", "benchmarks.soak", *map(str, arguments)]
    return subprocess.run(
        command, cwd=ROOT, capture_output=True, text=True, timeout=300
    )


def test_a_short_soak_loses_nothing():
    require_program("redis-server", shutil.which("redis-server"))
    require_program("Postgres", find_initdb())
    once = ["--disk=1", "--redis=1", "--postgres=1", "--upstream=1"]
    result = soak("--kills", 6, *once, "--no-mount")
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.count(" ok: ") == 5
    assert result.stdout.count("1 of 1 conversations with snapshots") == 3
    assert "6 kills" in result.stdout and "a limit on file size" in result.stdout


def test_a_part_that_runs_out_of_time_fails_and_leaves_nothing_behind(
    tmp_path_factory, monkeypatch
):
    tmp_path = tmp_path_factory.mktemp("t")  # short, since a socket's path is limited
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    result = soak("--only", "kills", "--kills", 100_000, "--seconds", 1)
    assert result.returncode == 1
    assert "FAILED: it did not finish in time" in result.stdout
    assert not list(tmp_path.glob("context-mode-soak-*"))


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda log: log[:2] + log[3:], "are lost"),
        (lambda log: [*log, log[0]], "doubled"),
        (lambda log: log[:-1], "torn"),
        (lambda log: [log[0] | {"content": "other"}, *log[1:]], "changed"),
        (lambda log: [log[1], log[0], *log[2:]], "out of order"),
    ],
)
def test_the_check_notices_damage(monkeypatch, damage, complaint):
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks.soak.audit import Fault
    from benchmarks.soak.load import batch_of
    from benchmarks.soak.writers import check_log

    keys = [("w0", number) for number in range(6)]
    log = [message for key in keys for message in batch_of(key)]
    check_log(log, keys)
    with pytest.raises(Fault, match=complaint):
        check_log(damage(log), keys)
