"""The CPU time of recall across conversations and of memories, for one user in SQLite.

    python benchmarks/across.py [MESSAGES] [--memories N]

Each conversation has 100 generated messages, of about 20 words from the user and 100
from the assistant. Filling the store takes about a minute for 100,000.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import accumulate, product
from pathlib import Path
from statistics import median, quantiles

import context_mode as cm

CONVERSATION_MESSAGES = 100
TURNS = 200
NEW_PROCESSES = 5
HOUR = 3600

SYLLABLES = [one + other for one, other in product("bdfgklmnprstvz", "aeiou")]
WORDS = ["".join(parts) for parts in product(SYLLABLES, SYLLABLES, "nrlmt")]
# As in real text, a word's frequency falls with its rank.
WEIGHTS = list(accumulate(1 / rank for rank in range(10, len(WORDS) + 10)))

FIRST_PROMPT = """
import sys, time, context_mode as cm
cm.Conversation("new", store=sys.argv[1], user="u").build_prompt(sys.argv[2])
print(time.process_time())
"""

chance = random.Random(0)


def words(count: int) -> str:
    return " ".join(chance.choices(WORDS, cum_weights=WEIGHTS, k=count))


def question() -> str:
    return f"What did I say about my {words(4)}?"


def new_fact() -> str:
    name, town = (word.title() for word in chance.choices(WORDS, k=2))
    return f"My cousin {name} lives in {town}."


def fill(store: str, messages: int) -> None:
    conversations = messages // CONVERSATION_MESSAGES
    start = time.time() - HOUR * conversations
    for number in range(conversations):
        talk = []
        for _ in range(CONVERSATION_MESSAGES // 2):
            reply = " ".join(f"{words(20)}." for _ in range(5))
            talk.append({"role": "user", "content": f"{words(20)}?"})
            talk.append({"role": "assistant", "content": reply})
        chat = cm.Conversation(f"past-{number}", store=store, user="u")
        chat.add_messages(talk, at=start + HOUR * number)


def tell_facts(store: str, count: int) -> None:
    """Give the user so many memories, in conversations of nothing else."""
    for first in range(0, count, CONVERSATION_MESSAGES):
        size = min(CONVERSATION_MESSAGES, count - first)
        talk = [{"role": "user", "content": new_fact()} for _ in range(size)]
        cm.Conversation(f"facts-{first}", store=store, user="u").add_messages(talk)


def time_new_process(store: str, bytecode: Path) -> float:
    """Return the median of a few, with compiled modules as an installation has them."""
    environment = os.environ | {
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": str(bytecode),
    }
    command = [sys.executable, "-c", FIRST_PROMPT, store, question()]
    seconds = []
    for _ in range(1 + NEW_PROCESSES):
        seconds.append(float(subprocess.check_output(command, env=environment)))
    return median(seconds[1:])  # the first compiles them


def time_turns(store: str, say: Callable[[], str]) -> list[float]:
    """Time whole turns: adding a message, building its prompt, and adding the reply."""
    chat = cm.Conversation(say.__name__, store=store, user="u")
    seconds = []
    for _ in range(TURNS):
        message = say()
        reply = f"{words(20)}."
        begun = time.process_time()
        chat.add_message("user", message)
        chat.build_prompt()
        chat.add_message("assistant", reply)
        seconds.append(time.process_time() - begun)
    return seconds


def report(name: str, seconds: list[float]) -> None:
    slow = quantiles(seconds, n=20)[-1]
    print(f"{name}: median {1000 * median(seconds):.1f} ms, p95 {1000 * slow:.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("messages", type=int, nargs="?", default=10_000)
    parser.add_argument("--memories", type=int, default=0, metavar="N")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        store = str(Path(folder) / "store.db")
        fill(store, args.messages)
        tell_facts(store, args.memories)
        memories = cm.Conversation("new", store=store, user="u").memories
        print(f"{args.messages:,} messages and {len(memories):,} memories")
        seconds = time_new_process(store, Path(folder) / "bytecode")
        print(f"a new process, to its first prompt: {seconds:.2f} s")
        report("a turn that asks", time_turns(store, question))
        report("a turn that adds a memory", time_turns(store, new_fact))


if __name__ == "__main__":
    main()
