"""Starting, watching and killing the writer processes of one conversation."""

import multiprocessing
import signal
import threading
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import count, zip_longest
from typing import NamedTuple, Self

from benchmarks.soak import load
from benchmarks.soak.audit import Audit, Fault, expect, wait_until
from benchmarks.soak.load import Key, batch_of, is_idempotent

_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload([load.__name__, "redis", "psycopg_pool"])


class Aim(NamedTuple):
    """A kill, `delay` seconds after a writer enters this phase for the `nth` time."""

    phase: str
    nth: int
    delay: float


class Writer:
    def __init__(self, crew: "Crew", first: Key, aim: Aim | None) -> None:
        self.next = first  # where its successor starts
        self.phases: set[str] = set()  # that it is in, or was in when it died
        self.counts = Counter[str]()
        self._crew = crew
        self._aim = aim
        self._pipe, theirs = _processes.Pipe(duplex=False)
        arguments = theirs, crew.audit.store, crew.audit.id, first, crew.size_limit
        self._process = _processes.Process(
            target=load.write, args=arguments, daemon=True
        )
        self._process.start()
        theirs.close()
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    @property
    def alive(self) -> bool:
        return self._listener.is_alive()

    def kill(self) -> bool:
        """Kill the process. Return False if it had ended by itself."""
        if self.alive:
            self._process.kill()
        self._listener.join()
        self._process.join()
        return self._process.exitcode == -signal.SIGKILL

    def _listen(self) -> None:
        with self._pipe, suppress(EOFError):
            while True:
                what, detail = self._pipe.recv()
                if what == "end":
                    self.phases.discard(detail)
                elif what == "begin":
                    self._begin(detail)
                else:
                    self._note(what, detail)

    def _begin(self, phase: str) -> None:
        self.phases.add(phase)
        self.counts[phase] += 1
        aim = self._aim
        if aim and aim.phase == phase and aim.nth == self.counts[phase]:
            time.sleep(aim.delay)
            self._process.kill()

    def _note(self, what: str, key: Key) -> None:
        name, number = key
        self.next = (name, number + 1)
        if what != "acknowledged" and is_idempotent(key):
            # After a crash, a client sends its last message again if that has an id.
            self.next = key
        if what == "acknowledged":
            self._crew.acknowledged.append(key)
        self.counts[what] += 1


class Crew:
    """Writers that share one conversation. Leaving the context kills them."""

    def __init__(self, audit: Audit, size: int) -> None:
        self.audit = audit
        self.acknowledged: list[Key] = []
        self.size_limit = _processes.RawValue("q", 0)
        self.writers: list[Writer] = []
        self._next = [(f"w{number}", 0) for number in range(size)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for writer in self.writers:
            writer.kill()

    def fill(self, length: int) -> None:
        """Give the conversation a history of at least so many messages."""
        history: list[load.Payload] = []
        for number in count():
            if len(history) >= length:
                break
            history += batch_of(("history", number))
            self.acknowledged.append(("history", number))
        self.audit.warm.add_messages(history)

    def start(self, aims: Sequence[Aim] = ()) -> None:
        """Start new processes, which take over from the dead ones."""
        self.writers = []
        for first, aim in zip_longest(self._next, aims):
            self.writers.append(Writer(self, first, aim))

    def wait_for(self, what: str, more: int) -> None:
        """Wait until each writer has so many more writes acknowledged, or refused."""
        goals = [(writer, writer.counts[what] + more) for writer in self.writers]
        wait_until(
            lambda: all(
                writer.counts[what] >= goal or not writer.alive
                for writer, goal in goals
            ),
            f"{more} more {what} writes",
        )

    def total(self, what: str) -> int:
        return sum(writer.counts[what] for writer in self.writers)

    def kill(self) -> None:
        killed = [writer.kill() for writer in self.writers]
        self._next = [writer.next for writer in self.writers]
        expect(all(killed), "a writer failed by itself; its error is above")

    def check(self) -> int:
        """Audit what dead writers left, and count the acknowledged messages."""
        check_log(self.audit.messages(), self.acknowledged)
        self.audit.check_prompts()
        return sum(len(batch_of(key)) for key in set(self.acknowledged))


def check_log(messages: list[load.Payload], acknowledged: list[Key]) -> None:
    """Check that each write is there whole, once, and in its writer's order.

    One that was not acknowledged may be absent.
    """
    found: set[Key] = set()
    latest: dict[str, int] = {}
    place = 0
    while place < len(messages):
        name, number = messages[place]["soak"]
        key = (name, number)
        batch = batch_of(key)
        expect(key not in found, f"write {key} is doubled")
        expect(
            messages[place : place + len(batch)] == batch,
            f"write {key} is torn or changed",
        )
        expect(number > latest.get(name, -1), f"write {key} is out of order")
        found.add(key)
        latest[name] = number
        place += len(batch)
    lost = sorted(set(acknowledged) - found)
    if lost:
        raise Fault(
            f"{len(lost)} acknowledged write(s) are lost, the first of them {lost[0]}"
        )
