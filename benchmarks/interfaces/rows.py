"""The rows of the table. Each measures one thing, for a history of one size."""

import gc
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from support.natives import WRITERS, translated

import context_mode as cm
from benchmarks.interfaces.exports import chatgpt_export, claude_code_log
from benchmarks.interfaces.history import Exchange, Message
from benchmarks.interfaces.services import BUDGET, MODEL, SYSTEM, Services, stored
from benchmarks.interfaces.turns import INTERFACES, Interface
from context_mode.cache import cache

_WARM_UP_TURNS = 5
_TIMED_TURNS = 100
_LONG_HISTORY = 50_000  # messages
_TIMED_TURNS_OF_LONG_HISTORY = 20


class Trial(NamedTuple):
    history: list[Message]
    later: list[Exchange]  # what is said after the history
    services: Services

    @property
    def question(self) -> Message:
        question, _ = self.later[0]
        return question


Row = Callable[[Trial], float]


def warm_turn(interface: Interface, trial: Trial) -> float:
    turn = interface(trial.history, trial.services)
    for exchange in trial.later[:_WARM_UP_TURNS]:
        turn(*exchange)
    count = _TIMED_TURNS
    if len(trial.history) >= _LONG_HISTORY:
        count = _TIMED_TURNS_OF_LONG_HISTORY
    timed = trial.later[_WARM_UP_TURNS : _WARM_UP_TURNS + count]
    return statistics.median(_milliseconds(turn, *exchange) for exchange in timed)


def cold_fit(trial: Trial) -> float:
    messages = [*trial.history, trial.question]
    return _milliseconds(cm.fit, messages, BUDGET, model=MODEL)


def cold_fit_request(format: str, trial: Trial) -> float:
    writer = WRITERS[format]
    body = writer.body(translated(writer, [*trial.history, trial.question]), SYSTEM, [])
    return _milliseconds(cm.fit_request, body, BUDGET, model=MODEL)


def storing(store_name: str, trial: Trial) -> float:
    return _milliseconds(stored, trial.history, trial.services.stores[store_name])


def first_prompt(store_name: str, trial: Trial) -> float:
    store = trial.services.stores[store_name]
    # Two messages short of a snapshot's block, so that the most is left to derive.
    id = stored(trial.history[:-2], store).id
    cache.clear()
    return _milliseconds(_open_and_ask, id, store, trial)


def memory(trial: Trial) -> float:
    """Return the bytes that an open conversation holds, for each byte of its text."""
    id = stored(trial.history, trial.services.sqlite).id
    cache.clear()
    gc.collect()
    tracemalloc.start()
    _open_and_ask(id, trial.services.sqlite, trial)
    gc.collect()
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return held / sum(len(message["content"].encode()) for message in trial.history)


def command(*words: str, write: Callable[[list[Message]], str] = json.dumps) -> Row:
    """Return the row of a command, in which FILE, URL and ID stand for the trial's.

    `write` makes the file's text of the history.
    """

    def row(trial: Trial) -> float:
        # It gets a store of its own, since `list` reads all that is in one.
        folder = Path(tempfile.mkdtemp(dir=trial.services.sqlite.parent))
        store = folder / "store.db"
        os.environ["CONTEXT_MODE_STORE"] = str(store)
        file = trial.services.sqlite.with_name("history.json")
        file.write_text(write(trial.history))
        values = {"FILE": str(file), "URL": trial.services.model_url}
        if "ID" in words or "list" in words:
            values["ID"] = stored(trial.history, store).id
        arguments = [values.get(word, word) for word in words]
        return run_python(["-m", "context_mode", *arguments])

    return row


def run_python(arguments: list[str]) -> float:
    """Return the milliseconds that a new Python process takes."""
    words = [sys.executable, *arguments]
    run = partial(subprocess.run, check=True, capture_output=True, input=b"")
    return _milliseconds(run, words)


ROWS: dict[str, Row] = {
    **{name: partial(warm_turn, each) for name, each in INTERFACES.items()},
    "fit, cold": cold_fit,
    **{
        f"fit_request, cold: {name}": partial(cold_fit_request, name)
        for name in WRITERS
    },
    "adding them all to SQLite": partial(storing, "SQLite"),
    "adding them all to Postgres": partial(storing, "Postgres"),
    "first prompt from SQLite": partial(first_prompt, "SQLite"),
    "first prompt from Postgres": partial(first_prompt, "Postgres"),
    "memory, times the text": memory,
    "command: fit": command("fit", "FILE", "--ask", "What did we say about classes?"),
    "command: chat, one turn": command(
        "chat", "--base-url", "URL", "--resume", "ID", "What is a class?"
    ),
    "command: import": command("import", "FILE"),
    "command: import, Claude Code": command("import", "FILE", write=claude_code_log),
    "command: import, ChatGPT": command("import", "FILE", write=chatgpt_export),
    "command: import, ChatGPT, with --user": command(
        "import", "FILE", "--user", "ada", write=chatgpt_export
    ),
    "command: export": command("export", "ID"),
    "command: show": command("show", "ID"),
    "command: list": command("list"),
    "command: delete": command("delete", "ID"),
}


def _open_and_ask(id: str, store: Path | str, trial: Trial) -> None:
    cm.Conversation(id, store=store).build_prompt(trial.question)


def _milliseconds(
    call: Callable[..., object], *args: object, **kwargs: object
) -> float:
    start = time.perf_counter()
    call(*args, **kwargs)
    return 1000 * (time.perf_counter() - start)
