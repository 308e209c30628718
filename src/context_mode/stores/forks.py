"""Keeps other threads out of a store while the process forks.

A child has only the thread that forked. It would wait for ever for a lock that another
thread held, and find that thread's work half done.
"""

import os
import threading
import weakref
from typing import Protocol


class Pausable(Protocol):
    """A lock, or anything that is taken like one."""

    def acquire(self) -> object: ...

    def release(self) -> None: ...


_lock = threading.Lock()
_members: weakref.WeakSet[Pausable] = weakref.WeakSet()
_paused: list[Pausable] = []


def pause_around_forks(member: Pausable) -> None:
    with _lock:
        _members.add(member)


def _pause_all() -> None:
    _lock.acquire()
    for member in list(_members):
        member.acquire()
        _paused.append(member)


def _resume_all() -> None:
    while _paused:
        _paused.pop().release()
    _lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_pause_all, after_in_parent=_resume_all, after_in_child=_resume_all
    )
