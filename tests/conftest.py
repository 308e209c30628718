import signal

import pytest


def pytest_configure():
    """A shell's background job ignores Ctrl-C, and so would the commands under test."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _own_default_store(tmp_path_factory, monkeypatch):
    """No test touches the conversations of whoever runs it."""
    folder = tmp_path_factory.mktemp("default")
    monkeypatch.setenv("CONTEXT_MODE_STORE", str(folder / "store.db"))
    # A server keeps its token there.
    monkeypatch.setenv("XDG_DATA_HOME", str(folder))
    # The terminal keeps what was typed there, and erasing a conversation purges it.
    monkeypatch.setenv("XDG_STATE_HOME", str(folder))
