import os

import pytest
from click.testing import CliRunner
from support.upstream import Upstream

from context_mode.cli import main


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A new user's account: no config, no key, no stored conversation."""
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "XDG_")) or name in (
            "FORCE_COLOR",
            "COLUMNS",
            "LINES",
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("LOGNAME", "mei")
    monkeypatch.setenv("CONTEXT_MODE_STORE", str(tmp_path / "store.db"))
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def run():
    def invoke(*arguments, input=None, status=0):
        result = CliRunner().invoke(
            main, list(map(str, arguments)), input=input, catch_exceptions=False
        )
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.fixture
def upstream(monkeypatch):
    with Upstream(window=2048) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        yield server
