import json

import pytest
from click.testing import CliRunner
from support.browsing import browser, page  # noqa: F401

from context_mode.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the command in an empty folder, which is also where a store would appear."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CONTEXT_MODE_STORE", str(tmp_path / "store.db"))
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    return lambda *arguments, input=None: CliRunner().invoke(
        main, list(map(str, arguments)), input=input, catch_exceptions=False
    )


@pytest.fixture
def file(tmp_path):
    def write(content, name="chat.json"):
        (tmp_path / name).write_text(json.dumps(content))
        return name

    return write
