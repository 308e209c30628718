from contextlib import ExitStack

import pytest
from support.serving import in_thread
from support.upstream import Upstream


@pytest.fixture
def upstream():
    with Upstream() as server:
        yield server


@pytest.fixture
def serve(upstream, tmp_path):
    """Starts a server with these settings, and returns a client of it."""
    with ExitStack() as stack:
        defaults = {"upstream": upstream.url, "store": str(tmp_path / "store.db")}
        yield lambda **config: stack.enter_context(in_thread(**defaults | config))


@pytest.fixture(autouse=True)
def _own_input_history(tmp_path, monkeypatch):
    """Erasing through the server reaches what was typed in the terminal."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
