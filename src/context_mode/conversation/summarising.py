"""Runs a summariser in the background. No turn waits for it, and nor does exit."""

import logging
import threading
import uuid
import weakref
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from context_mode.conversation.log_cache import Change, LogCache
from context_mode.conversation.redaction import TextEditor
from context_mode.errors import ConversationDeletedError, StoreError, SummaryError
from context_mode.messages.message import Entry, Message
from context_mode.planning.compaction_state import CompactionInputs
from context_mode.planning.compactor import Compactor
from context_mode.planning.planner import Planner
from context_mode.planning.states import Mode, Trigger
from context_mode.strategies.summaries import verify
from context_mode.strategies.user_facts.withholding import GAP, Forgotten, Screen
from context_mode.text.sentences import Span

Summarizer = Callable[[list[Any]], str]

logger = logging.getLogger("context_mode")

outcomes: Counter[str] = Counter()  # of all the jobs of this process: stored, failed

_AHEAD = 0.8  # of the threshold: from here, the next compaction is prepared for
# With a shorter stretch or a smaller room than these, there is nothing to gain.
_LEAST_TOKENS = 200
_LEAST_STRETCH = 0.15  # of the budget, in auto mode
_ENOUGH_STRETCH_TOKENS = 4000
_LEAST_ROOM = 0.2  # of the budget
_LEASE = "summary"
_LEASE_EXTRA_SECONDS = 10


class Job:
    """The summary work of one conversation in this process."""

    def __init__(self) -> None:
        self.failures = 0
        self._thread: threading.Thread | None = None
        self._failed = range(0)  # a stretch that failed is tried again once it grows

    def consider(
        self,
        log: LogCache,
        planner: Planner,
        summarizer: Summarizer,
        forgotten: Forgotten | None,
    ) -> None:
        """Start on what the next compaction will cut, if that is worth a call.

        The log must be held.
        """
        inputs = planner.inputs()
        if self._thread and self._thread.is_alive():
            return
        if inputs.settings.mode is Mode.FULL or not planner.history.users:
            return
        start = _summarised_length(log)
        end = _next_cut(planner, inputs)
        tried = self._failed.stop if self._failed.start == start else start
        if end <= tried:
            return
        if not _is_worth_a_call(planner.history.said_tokens(tried, end), inputs):
            return
        task = _Task(
            log,
            summarizer,
            start,
            end,
            planner.history.entries[:end],
            forgotten,
            inputs.settings.summary_timeout,
        )
        self._thread = threading.Thread(target=self._run, args=[task], daemon=True)
        self._thread.start()

    def wait(self) -> None:
        if self._thread:
            self._thread.join()

    def _run(self, task: "_Task") -> None:
        log = task.log
        owner = uuid.uuid4().hex
        seconds = task.timeout + _LEASE_EXTRA_SECONDS
        try:
            if log.store.lease(log.handle, _LEASE, owner, seconds):
                task.run()
        except ConversationDeletedError:
            pass
        except Exception as error:  # whatever the summariser raises
            self.failures += 1
            self._failed = range(task.start, task.end)
            outcomes["failed"] += 1
            logger.warning(
                "the summariser failed, so the extractive digest stands: %s: %s",
                type(error).__name__,
                error,
            )
        finally:
            with suppress(StoreError):  # the lease expires by itself
                log.store.release(log.handle, _LEASE, owner)


_jobs: weakref.WeakKeyDictionary[LogCache, Job] = weakref.WeakKeyDictionary()


def job_of(log: LogCache) -> Job:
    return _jobs.setdefault(log, Job())


def _summarised_length(log: LogCache) -> int:
    summaries = log.decisions.summaries
    return summaries[-1].end if summaries else 0


def _next_cut(planner: Planner, inputs: CompactionInputs) -> int:
    """Return the cut, or where it will go if a compaction is near."""
    compactor = Compactor(planner.history, inputs)
    state = planner.compaction()
    last = len(planner.history) - 1
    threshold = inputs.settings.compact_at * inputs.budget
    if compactor.size(state, last) > _AHEAD * threshold:
        state = compactor.compact(state, last, Trigger.PRESSURE, None)
    return state.cut


def _is_worth_a_call(tokens: int, inputs: CompactionInputs) -> bool:
    least: float = _LEAST_TOKENS
    if inputs.settings.mode is Mode.AUTO:
        least = max(least, min(_LEAST_STRETCH * inputs.budget, _ENOUGH_STRETCH_TOKENS))
    room = inputs.budget - inputs.overhead
    return tokens >= least and room >= max(_LEAST_TOKENS, _LEAST_ROOM * inputs.budget)


@dataclass(slots=True)
class _Task:
    """The summary of the messages from `start` up to `end`."""

    log: LogCache
    summarizer: Summarizer
    start: int
    end: int
    entries: list[Entry]  # all up to `end`, as they were when it began
    forgotten: Forgotten | None
    timeout: float

    def run(self) -> None:
        with self.log as log:
            if not self._is_wanted():
                return
        stretch = self.entries[self.start :]
        said = [self._readable(entry) for entry in stretch if entry.role != "system"]
        copies = [log.codec.copy(message.payload) for message in said]
        answer = _call_within(self.timeout, lambda: self.summarizer(copies))
        text = verify(answer, said)

        def decide() -> Change:
            if not self._is_wanted():
                return Change()
            return log.decision("summary", start=self.start, end=self.end, text=text)

        if log.write(decide):
            outcomes["stored"] += 1

    def _is_wanted(self) -> bool:
        """Tell that the stretch is unchanged, and no other process summarised it."""
        read = [entry.message.payload for entry in self.entries[self.start :]]
        logged = [each.payload for each in self.log.messages[self.start : self.end]]
        return _summarised_length(self.log) == self.start and logged == read

    def _readable(self, entry: Entry) -> Message:
        """Return a message less what is forgotten, since a summariser may be hosted."""
        if self.forgotten is None:
            return entry.message
        shown = partial(Screen(self.forgotten).text, self.entries, entry.index)

        def screened(text: str) -> str:
            if not text.strip():
                return text
            return shown(text, Span(0, len(text))) or GAP

        payload = TextEditor(screened).message(entry.message.payload)
        return self.log.codec.read(payload)


def _call_within(timeout: float, call: Callable[[], str]) -> str:
    """Make a call in a daemon thread, so that one that hangs can be left behind."""
    future: Future[str] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(timeout)
    if not future.done():
        raise SummaryError(f"it gave no answer in {timeout:g} seconds")
    return future.result()
