"""What the subcommands share: options, each a decorator, and making untrusted text safe to print."""

import re

import click

from context_mode.core.messages import well_formed
from context_mode.core.states import Mode

_TOKENS = click.IntRange(min=1)
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")  # and overrides of direction

model = click.option("-m", "--model", metavar="NAME", help="The model, which decides the tokenizer and the window.")
budget = click.option("--budget", type=_TOKENS, metavar="N", help="The most tokens that a prompt may take.")
window = click.option("--window", type=_TOKENS, metavar="N", help="The model's window; the budget is 70% of it.")
mode = click.option(
    "--mode",
    type=click.Choice([*map(str, Mode), "long", "short"], case_sensitive=False),
    metavar="MODE",
    help="What a prompt holds: auto (the default), full, summary or hybrid.",
)
tokenizer = click.option(
    "--tokenizer", metavar="NAME", help="An encoding, a tokenizer.json or a Hugging Face repository to count with."
)
system = click.option("-s", "--system", metavar="TEXT", help="The system prompt.")
store = click.option(
    "--store",
    envvar="CONTEXT_MODE_STORE",
    show_envvar=True,
    metavar="PATH|URL",
    help="A SQLite file or a redis:// URL; by default a file in your data folder.",
)
base_url = click.option(
    "--base-url",
    envvar="OPENAI_BASE_URL",
    show_envvar=True,
    metavar="URL",
    help="An OpenAI-compatible server, such as http://localhost:8080/v1.",
)
summarizer = click.option("--summarizer", metavar="MODEL", help="A model that writes the digest in the background.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def printable(text: str) -> str:
    """Text with nothing that a terminal would obey. Give it to rich as `Text(…)`, so that it is not read as markup."""
    return _CONTROLS.sub("\ufffd", well_formed(text).replace("\r\n", "\n"))


def one_line(text: str, limit: int | None = None) -> str:
    """`printable`, on one line of at most `limit` characters."""
    line = printable(" ".join(text.split()))
    return line if limit is None or len(line) <= limit else line[: limit - 1] + "…"
