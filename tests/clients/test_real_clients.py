"""Real coding agents through `context-mode run`. `prove.py` runs all of them."""

import os

import pytest
from clients import prove


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_an_agent_completes_a_long_task(name, tmp_path):
    if os.environ.get("CI"):
        prove.install(name)
    elif not (prove.is_installed(name) and prove.can_isolate()):
        pytest.skip("run `PYTHONPATH=tests python -m clients.prove` once, on Linux")
    ended = prove.prove(name, tmp_path)
    assert ended.returncode == 0, ended.stderr
