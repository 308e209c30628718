"""The command `context-mode run`."""

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies_environment

import click

from context_mode.cli import options
from context_mode.cli.escaping import one_line
from context_mode.cli.run.claude import ClaudeCode
from context_mode.cli.run.client import API, Client
from context_mode.cli.run.codex import Codex
from context_mode.cli.run.gemini import GeminiCLI
from context_mode.cli.run.opencode import Opencode
from context_mode.cli.run.process import run_to_end
from context_mode.errors import MissingExtraError
from context_mode.server.config import Config

_CLIENTS: dict[str, type[Client]] = {
    "claude": ClaudeCode,
    "codex": Codex,
    "gemini": GeminiCLI,
    "opencode": Opencode,
}
_MOST_WARNINGS = 10


class _NotFound(click.ClickException):
    exit_code = 127  # as in a shell


class _NotRunnable(click.ClickException):
    exit_code = 126


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND [ARGUMENT]...")
@options.budget
@options.window
@options.mode
@options.tokenizer
@click.option(
    "--observe",
    is_flag=True,
    help="Change no request, and report what would have been saved.",
)
@click.option(
    "--upstream",
    metavar="URL",
    help="The server for every API; by default where the command would have gone.",
)
@click.option("--anthropic-upstream", metavar="URL", help="The server for Messages.")
@click.option("--gemini-upstream", metavar="URL", help="The server for Gemini's API.")
def command(
    command: tuple[str, ...],
    upstream: str | None,
    anthropic_upstream: str | None,
    gemini_upstream: str | None,
    **settings: Any,
) -> None:
    """Run COMMAND through a private proxy, and report what was saved.

    It knows claude, codex, opencode and gemini. Any other command is given
    OPENAI_BASE_URL, ANTHROPIC_BASE_URL and GOOGLE_GEMINI_BASE_URL. No file is changed.
    """
    try:
        from context_mode.server.private import private_proxy
    except ModuleNotFoundError as error:
        raise MissingExtraError("server") from error
    urls = {
        API.OPENAI: upstream,
        API.ANTHROPIC: anthropic_upstream,
        API.GEMINI: gemini_upstream,
    }
    client = _client_for(command, [api for api in API if upstream or urls[api]])
    if not upstream:
        # Each is named, or else a server of OpenAI's API would be sent the others too.
        providers = Config().upstreams
        for api in API:
            provider = providers[api.name.lower()]
            urls[api] = urls[api] or client.upstreams.get(api) or provider.url
    given = {name: value for name, value in settings.items() if value is not None}
    config = Config(
        port=0,
        upstream=urls[API.OPENAI],
        anthropic_upstream=urls[API.ANTHROPIC],
        gemini_upstream=urls[API.GEMINI],
        cache_marks=client.cache_marks,
        **given,
    )

    for warning in client.warnings:
        _say(warning)
    with _held_warnings(), private_proxy(config) as proxy:
        _say(f"The dashboard is at {proxy.dashboard_url}")
        status = _run_through(client, proxy.url)
    if proxy.totals.requests or proxy.totals.failed:
        _say(proxy.totals.summary())
    else:
        _say(f"No request came through the proxy. {client.advice}")
    raise SystemExit(status)


def _client_for(command: tuple[str, ...], chosen: list[API]) -> Client:
    name, *arguments = command
    # On Windows this also finds the .cmd file that npm installs.
    program = shutil.which(name)
    if program is None and os.path.dirname(name) and os.path.exists(name):
        raise _NotRunnable(f"{name!r} is not an executable file")
    if program is None:
        raise _NotFound(
            f"the command {name!r} was not found. Install it, or give its full path; "
            "a shell's aliases and functions can't be run"
        )
    kind = _CLIENTS.get(Path(program).stem.lower(), Client)
    return kind(program, arguments, chosen)


def _run_through(client: Client, origin: str) -> int:
    command = [client.program, *client.flags(origin), *client.arguments]
    environment = os.environ | client.variables(origin) | _proxy_exemption(origin)
    try:
        # It stays open to our end, so that one Ctrl-C too many can't cost the report.
        context = click.get_current_context()
        return context.with_resource(run_to_end(command, environment))
    except OSError as error:
        raise _NotRunnable(
            f"{client.program!r} can't be run: {error.strerror}"
        ) from None


def _proxy_exemption(origin: str) -> dict[str, str]:
    """Return the variables that keep a network's proxy out of the calls to ours."""
    proxies = getproxies_environment()
    exempt = proxies.pop("no", "")
    if not proxies or exempt == "*":
        return {}
    hosts = ",".join(filter(None, [exempt, urlsplit(origin).hostname]))
    return {"NO_PROXY": hosts, "no_proxy": hosts}


class _WarningList(logging.Handler):
    """Keeps the first few distinct warnings."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if record.exc_info:
            message += f": {record.exc_info[1]!r}"
        if len(self.messages) < _MOST_WARNINGS and message not in self.messages:
            self.messages.append(message)


@contextmanager
def _held_warnings() -> Iterator[None]:
    """Show the proxy's warnings afterwards, since the command has the screen."""
    warnings = _WarningList()
    logging.root.addHandler(warnings)
    try:
        yield
    finally:
        logging.root.removeHandler(warnings)
        for message in warnings.messages:
            _say(message)


def _say(text: str) -> None:
    """Print a line on stderr, so that the command's output can be piped."""
    click.echo(f"context-mode: {one_line(text)}", err=True)
