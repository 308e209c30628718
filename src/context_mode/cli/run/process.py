"""Runs a command as if the shell had: same terminal, signals and exit status."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import FrameType

_KILLED = 128  # a shell reports this plus the number of the signal
# The terminal sends these to the command as well as to us.
_FROM_KEYS = ("SIGINT", "SIGQUIT", "SIGTSTP", "SIGBREAK")
_FROM_PROCESSES = ("SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")


@contextmanager
def run_to_end(command: Sequence[str], environment: Mapping[str, str]) -> Iterator[int]:
    """Run a command, and give the status that a shell would report for it.

    Within the block, signals that were meant for the command are still absorbed.
    """
    # The descriptors that we inherited are the command's too, as with <(…).
    child = subprocess.Popen(command, env=environment, close_fds=False)
    with _forwarding_signals(child):
        status = _wait(child)
        if status < 0:
            status = _KILLED - status
        yield status


@contextmanager
def _forwarding_signals(child: subprocess.Popen[bytes]) -> Iterator[None]:
    """Pass signals on. We must outlive the command, which may go on after Ctrl-C."""

    def forward(number: int, frame: FrameType | None) -> None:
        has_it = signal.Signals(number).name in _FROM_KEYS and _is_in_foreground()
        if not has_it:
            child.send_signal(number)

    previous = {}
    for name in (*_FROM_KEYS, *_FROM_PROCESSES):
        if number := getattr(signal, name, None):
            previous[number] = signal.signal(number, forward)
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _is_in_foreground() -> bool:
    if sys.platform == "win32":
        return True
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:  # there is no terminal
        return False


def _wait(child: subprocess.Popen[bytes]) -> int:
    """Wait for its end. When it is suspended so are we, and the shell takes over."""
    if sys.platform == "win32":
        return child.wait()
    while child.returncode is None:
        try:
            _, status = os.waitpid(child.pid, os.WUNTRACED)
        except ChildProcessError:  # sending it a signal has collected its status
            return child.wait()
        if not os.WIFSTOPPED(status):
            child.returncode = os.waitstatus_to_exitcode(status)
        elif _is_in_foreground() or os.WSTOPSIG(status) != signal.SIGSTOP:
            signal.raise_signal(signal.SIGSTOP)
            child.send_signal(signal.SIGCONT)
    return child.returncode
