"""Measure the first `fit` of a long history, beside counting its tokens.

    python benchmarks/cold.py conversations.jsonl --messages 10000

Each line of the file is an object whose "messages" are in the Chat Completions format.
The conversations are joined into one history, which ends with its last question. Times
are CPU seconds. Words that a process has met are cached, so each run measures once.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import toktok

import context_mode as cm
from context_mode.files import read_sources
from context_mode.messages.counting import ENCODINGS
from context_mode.messages.values import Payload

# These come first in the file, and only make the process load all that it needs.
START_UP_MESSAGES = 300


def messages_in(path: Path) -> Iterator[Payload]:
    """Yield what the users and the assistants said, as text."""
    for source in read_sources(path, "chat"):
        for message in source.read().messages:
            role = message["role"]
            content = message.get("content")
            if role in ("user", "assistant") and isinstance(content, str):
                yield {"role": role, "content": content}


def up_to_last_question(messages: Iterator[Payload], most: int) -> list[Payload]:
    history = list(islice(messages, most))
    while history and history[-1]["role"] != "user":
        history.pop()
    return history


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("file", type=Path, help="JSON Lines, a conversation a line")
    parser.add_argument("--messages", type=int, default=10_000)
    parser.add_argument("--budget", type=int, default=4_000)
    options = parser.parse_args()

    messages = messages_in(options.file)
    opening = up_to_last_question(messages, START_UP_MESSAGES)
    history = up_to_last_question(messages, options.messages)
    if not history:
        parser.error(f"the file has no question after {START_UP_MESSAGES} messages")
    texts = [message["content"] for message in history]

    start_up = cpu_seconds(lambda: cm.fit(opening, budget=options.budget))
    counting = cpu_seconds(lambda: toktok.batch_count(texts, ENCODINGS[0], threads=1))
    fitting = cpu_seconds(lambda: cm.fit(history, budget=options.budget))
    print(f"{len(history):,} messages, {sum(map(len, texts)):,} characters")
    print(f"start-up, with a fit of {len(opening)} others: {start_up:.2f} s")
    print(f"counting their tokens: {counting:.3f} s")
    print(f"first fit: {fitting:.2f} s, or {fitting / counting:.0f} times that")


if __name__ == "__main__":
    main()
