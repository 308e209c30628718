"""The options that several subcommands share, each as a decorator."""

import sys
from collections.abc import Mapping
from typing import Any

import click

from context_mode.files import FileLike
from context_mode.formats import CODECS
from context_mode.planning.states import Mode

MODE = click.Choice([*map(str, Mode), "long", "short"], case_sensitive=False)
TOKENS = click.IntRange(min=1)

model = click.option(
    "-m",
    "--model",
    metavar="NAME",
    help="The model, which decides the tokenizer and the window.",
)
budget = click.option(
    "--budget",
    type=TOKENS,
    metavar="N",
    help="The most tokens that a prompt may take.",
)
window = click.option(
    "--window",
    type=TOKENS,
    metavar="N",
    help="The model's window; the budget is 70% of it.",
)
mode = click.option(
    "--mode",
    type=MODE,
    metavar="MODE",
    help="What a prompt holds: auto (the default), full, summary or hybrid.",
)
tokenizer = click.option(
    "--tokenizer",
    metavar="NAME",
    help="An encoding, a tokenizer.json or a Hugging Face repository to count with.",
)
system = click.option("-s", "--system", metavar="TEXT", help="The system prompt.")
store = click.option(
    "--store",
    envvar="CONTEXT_MODE_STORE",
    show_envvar=True,
    metavar="PATH|URL",
    help=(
        "A SQLite file, or a postgresql:// or redis:// URL; "
        "by default a file in your data folder."
    ),
)
summarizer = click.option(
    "--summarizer",
    metavar="MODEL",
    help="A model that writes the digest in the background.",
)
format = click.option(
    "--format",
    type=click.Choice(list(CODECS), case_sensitive=False),
    help="The format that the file's messages are in; by default it is detected.",
)
conversation = click.option(
    "--conversation",
    metavar="N|ID|TITLE",
    help="In a file of many, the one with this number, id or words in its title.",
)
first = click.option(
    "--first",
    type=click.IntRange(min=1),
    metavar="N",
    help="Take only the first N conversations of each file.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def input_file(argument: str) -> FileLike:
    """Return the file that a FILE argument names, where - is standard input."""
    if argument == "-":
        return sys.stdin.buffer
    return argument


def setting_changes(flags: Mapping[str, Any], model: str | None) -> dict[str, Any]:
    """Return the flags that were given, as changes to settings made for `model`.

    A change to None restores a default.
    """
    changes = {name: value for name, value in flags.items() if value is not None}
    if "window" in changes:
        changes.setdefault("budget", None)  # it would outrank the window
    if model is not None and changes.get("model", model) != model:
        # These two were the other model's.
        changes.setdefault("window", None)
        changes.setdefault("tokenizer", None)
    return changes
