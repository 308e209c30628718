"""The interactive chat, as a process on a pseudo-terminal."""

import os
import re
import select
import signal
import subprocess
import sys
import time

import pytest
from support.upstream import Answer, failure

import context_mode as cm
from context_mode import input_history
from context_mode.cli.chat.turns import STOPPED

pty = pytest.importorskip("pty")

READY = " tokens · "  # in the status line, which is drawn once keys are being read


class Terminal:
    def __init__(self, *arguments):
        self.keys, screen = pty.openpty()
        command = [sys.executable, "-m", "context_mode", "chat", *arguments]
        environment = os.environ | {"TERM": "xterm", "COLUMNS": "200"}
        self.process = subprocess.Popen(
            command, stdin=screen, stdout=screen, stderr=screen, env=environment
        )
        os.close(screen)
        self.seen = self.unread = ""

    def type(self, keys, *expected):
        """Press the keys, and wait for each text in turn."""
        os.write(self.keys, keys.encode())
        deadline = time.monotonic() + 60
        for text in expected:
            while text not in self.unread:
                assert select.select(
                    [self.keys], [], [], max(0, deadline - time.monotonic())
                )[0], self.unread
                output = os.read(self.keys, 65536).decode(errors="replace")
                if "\x1b[6n" in output:  # asked where the cursor is
                    os.write(self.keys, b"\x1b[1;1R")
                output = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", output)
                self.seen, self.unread = self.seen + output, self.unread + output
            self.unread = self.unread.partition(text)[2]


@pytest.fixture
def start(upstream):
    started = []

    def terminal(*arguments):
        started.append(Terminal(*arguments))
        return started[-1]

    yield terminal
    for each in started:
        each.process.kill()
        each.process.wait()
        os.close(each.keys)


def said():
    (listing,) = cm.open_store().conversations()
    return [message["content"] for message in cm.Conversation(listing.id).messages]


def test_a_sitting_with_a_paste_a_failure_and_a_resume(start, upstream, home):
    upstream.script("Bonjour.", failure(503, "warming up"), "Deux lignes.")
    terminal = start()
    terminal.type("", "mode auto · active · 0/1,433", READY)
    terminal.type(
        "From now on, always answer in French.\r", "Bonjour.", "Kept as a rule", READY
    )
    terminal.type(
        "\x1b[200~first line\rsecond line\x1b[201~\r", "warming up", "/retry", READY
    )
    terminal.type("/ret", "answered again")
    terminal.type("\r", "Deux lignes.", READY)
    terminal.type("/mode summary\r", "mode summary", READY)
    terminal.type("\x04", "--resume")
    assert terminal.process.wait(30) == 0
    assert said()[2:] == ["first line\nsecond line", "Deux lignes."]
    assert {path.stat().st_mode & 0o777 for path in home.rglob("typed/*/*")} == {0o600}

    terminal = start("-c")
    terminal.type("", "Deux lignes.", "mode summary", READY)
    terminal.type("\x1b[A", "/mode summary")


def test_ctrl_c_stops_the_reply_and_twice_quits(start, upstream):
    upstream.script(Answer("Once upon a time there was more.", stall_after=4))
    terminal = start()
    terminal.type("", READY)
    terminal.type("A story\r", "time")
    terminal.process.send_signal(signal.SIGINT)
    terminal.type("", "Stopped", READY)
    assert upstream.hung_up.wait(30)
    terminal.type("a draft\x03\x03", "--resume")
    assert terminal.process.wait(30) == 0
    assert said() == ["A story", f"Once upon a time\n\n{STOPPED}"]
    assert input_history.lines("mei")[-1] == "a draft"


def test_a_deletion_elsewhere_and_a_hang_up_leave_no_empty_conversation(start, run):
    terminal = start()
    terminal.type("", READY)
    terminal.type("Hello\r", "OK.", READY)
    run("delete", cm.open_store().conversations()[0].id)
    terminal.type("Again\r", "deleted elsewhere", READY)
    terminal.type("/pins\r", "No rules", READY)
    terminal.process.send_signal(signal.SIGHUP)
    terminal.process.wait(30)
    assert cm.open_store().conversations() == []


def test_the_summariser_uses_the_same_server_and_its_failure_is_told(start, upstream):
    chat = cm.Conversation("long", user="mei")
    for number in range(60):
        chat.add_message(
            ("user", "assistant")[number % 2],
            f"River {number} runs past farms and small towns. " * 4,
        )
    upstream.default = failure(500, "out of memory")
    terminal = start("-c", "--summarizer", "small")
    terminal.type("", READY)
    for _ in range(300):  # a warning waits for the next prompt
        terminal.type("/mode\r", "up to five turns", READY)
        if "summariser failed" in terminal.seen:
            break
    assert "summariser failed" in terminal.seen
    assert upstream.chats[0]["model"] == "small"


def test_tab_completes_a_file_and_the_terminal_is_asked_to_copy(
    start, upstream, home, monkeypatch
):
    monkeypatch.setenv("PATH", str(home))  # it has no clipboard program
    (home / "first.txt").write_text("Order A-1042")
    (home / "second.txt").write_text("Order B-7")
    terminal = start()
    terminal.type("", READY)
    terminal.type("/file first.txt sec\t", "ond.txt")
    terminal.type("\r", "second.txt (1 line)", "2 attached")
    terminal.type("Compare them.\r", "OK.", READY)
    terminal.type("/copy\r", "\x1b]52;c;T0su\a", "Asked the terminal", READY)
    assert "Order B-7" in said()[0]


def test_a_reply_is_kept_as_far_as_it_came_when_the_terminal_closes(start, upstream):
    upstream.script(Answer("Once upon a time there was more.", stall_after=4))
    terminal = start()
    terminal.type("", READY)
    terminal.type("A story\r", "time")
    terminal.process.send_signal(signal.SIGHUP)
    terminal.process.wait(30)
    assert said() == ["A story", f"Once upon a time\n\n{STOPPED}"]


def test_up_does_not_bring_back_a_redacted_text(start, upstream):
    terminal = start()
    terminal.type("", READY)
    terminal.type("My door code is 4471\r", "OK.", READY)
    terminal.type("/redact 4471\r", "Redacted it", READY)
    terminal.type("\x1b[A\x1b[A", "door code")
    terminal.type("\r", "OK.", READY)
    assert said()[2] == "My door code is [redacted]"
