"""Times every interface as the history grows, in milliseconds.

It needs the dev extra, Redis and Postgres.
"""

import argparse
import statistics
import sys
from collections.abc import Iterable
from itertools import islice

import context_mode as cm
from benchmarks.interfaces.history import Exchange, exchanges, exchanges_in, messages_of
from benchmarks.interfaces.rows import ROWS, Row, Trial, run_python
from benchmarks.interfaces.services import Services, running
from context_mode.cache import cache

SIZES = [100, 1000, 10_000, 100_000]
LATER_EXCHANGES = 200  # more than any row needs after its history
START_UP_RUNS = 5
COMMANDS = ("fit", "chat", "serve", "eval", "replay")
START_UPS = {
    "python alone": ["-c", ""],
    "import context_mode": ["-c", "import context_mode"],
    **{f"{name} --help": ["-m", "context_mode", name, "--help"] for name in COMMANDS},
}


def main() -> None:
    options = parse_options()
    needed = max(options.sizes) // 2 + LATER_EXCHANGES
    said = chosen_exchanges(options, needed)
    # The first call loads the tokenizer and the weights, which no row should pay for.
    cm.fit(messages_of(said[-100:])[:-1], 1000)

    _, reply = said[0]
    with running(reply["content"]) as services:
        print_row("Messages", [f"{size:,}" for size in options.sizes])
        print("|---|" + "--:|" * len(options.sizes))
        for name in chosen(ROWS, options.only):
            row = ROWS[name]
            figures = [measure(row, said, size, services) for size in options.sizes]
            print_row(name, map(three_digits, figures))

    for name in chosen(START_UPS, options.only):
        times = [run_python(START_UPS[name]) for _ in range(START_UP_RUNS)]
        print(f"{name}: {statistics.median(times):.0f}")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    text = parser.add_mutually_exclusive_group()
    text.add_argument("--language", choices=["en", "zh"], default="en")
    text.add_argument("--text", metavar="FILE", help="take the messages from this file")
    parser.add_argument(
        "--only", nargs="+", default=[""], help="rows whose names hold one of these"
    )
    return parser.parse_args()


def chosen_exchanges(options: argparse.Namespace, count: int) -> list[Exchange]:
    if options.text is None:
        return list(islice(exchanges(options.language), count))
    try:
        said = list(islice(exchanges_in(options.text), count))
    except cm.InputError as error:
        sys.exit(str(error))
    if not said:
        sys.exit(f"{options.text}: it has no user message with a reply")
    return said


def chosen(names: Iterable[str], wanted: list[str]) -> list[str]:
    return [name for name in names if any(words in name for words in wanted)]


def measure(row: Row, said: list[Exchange], size: int, services: Services) -> float:
    cache.clear()
    history = messages_of(said[: size // 2])
    return row(Trial(history, said[size // 2 :], services))


def three_digits(figure: float) -> str:
    if figure < 10:
        return f"{figure:.2f}"
    if figure < 100:
        return f"{figure:.1f}"
    return f"{figure:,.0f}"


def print_row(name: str, cells: Iterable[str]) -> None:
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
