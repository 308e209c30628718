"""Lets the child of a fork use a conversation that another thread was using.

The fork waits for such threads to finish their calls, since they may hold locks of
Python's own, as in an import. It can't wait for ever: one may be in the caller's code,
waiting for the fork. The child reads that thread's log again.
"""

import os
import threading
import time
import weakref
from typing import Protocol

# More would let a slower call finish, and hold up a fork for longer.
_PATIENCE_SECONDS = 2.0


class Guarded(Protocol):
    lock: "threading.RLock"

    def restart(self) -> None: ...


class _Guard:
    def __init__(self) -> None:
        self._logs: weakref.WeakSet[Guarded] = weakref.WeakSet()
        self._logs_lock = threading.Lock()
        self._fork_lock = threading.Lock()
        self._held: set[Guarded] = set()

    def add(self, log: Guarded) -> None:
        with self._logs_lock:
            self._logs.add(log)

    def before_fork(self) -> None:
        self._fork_lock.acquire()
        with self._logs_lock:
            logs = list(self._logs)
        deadline = time.monotonic() + _PATIENCE_SECONDS
        for log in logs:
            if log.lock.acquire(timeout=max(0, deadline - time.monotonic())):
                self._held.add(log)

    def release(self) -> None:
        while self._held:
            self._held.pop().lock.release()
        self._fork_lock.release()

    def in_child(self) -> None:
        self._logs_lock = threading.Lock()
        for log in self._logs:
            if log not in self._held:
                log.restart()
        self.release()


_guard = _Guard()
guard_from_forks = _guard.add

if hasattr(os, "register_at_fork"):
    # Since the stores are imported first, their own hook runs after this one. So a call
    # that is waited for here can still reach its store.
    os.register_at_fork(
        before=_guard.before_fork,
        after_in_parent=_guard.release,
        after_in_child=_guard.in_child,
    )
