"""The command `context-mode serve`."""

import os
from typing import Any

import click
from click.core import ParameterSource

from context_mode.cli import options
from context_mode.errors import MissingExtraError
from context_mode.llm import Endpoint
from context_mode.server.config import Config
from context_mode.server.tokens import dashboard_link
from context_mode.text.times import DAY

_MEGABYTE = 1_000_000


@click.command("serve")
@click.option(
    "--host",
    default=Config.host,
    show_default=True,
    help="Any but a loopback address needs a token.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=Config.port,
    show_default=True,
    help="0 takes a free one.",
)
@click.option(
    "--upstream",
    envvar="OPENAI_BASE_URL",
    show_envvar=True,
    metavar="URL",
    help=(
        "The model server, such as http://localhost:8080/v1. It serves every API that "
        "has none of its own. Without it, each API goes to its provider."
    ),
)
@click.option("--anthropic-upstream", metavar="URL", help="The server of /v1/messages.")
@click.option("--gemini-upstream", metavar="URL", help="The server of Gemini's API.")
@click.option(
    "--observe",
    is_flag=True,
    help="Change no proxied request, and report what would have been saved.",
)
@click.option(
    "--cache-marks/--no-cache-marks",
    default=None,
    help="Whether a shortened request gets cache markers; by default, by its model.",
)
@options.model
@options.budget
@options.window
@options.system
@options.mode
@options.tokenizer
@options.summarizer
@options.store
@click.option(
    "--workers",
    type=click.IntRange(min=1),
    default=1,
    metavar="N",
    help="Processes, which share the store.",
)
@click.option(
    "--token",
    envvar="CONTEXT_MODE_TOKEN",
    show_envvar=True,
    help="What every caller must give as its API key.",
)
@click.option(
    "--allow-host",
    "allowed_hosts",
    multiple=True,
    metavar="NAME",
    help="A name by which callers reach it.",
)
@click.option(
    "--keep-proxied", is_flag=True, help="Write proxied conversations to the store too."
)
@click.option(
    "--cache-size",
    type=click.IntRange(min=1),
    default=Config.cache_size,
    show_default=True,
    metavar="MB",
    help="The memory in which each worker keeps the histories that it has read.",
)
@click.option(
    "--max-body",
    type=click.IntRange(min=1),
    default=Config.max_body // _MEGABYTE,
    show_default=True,
    metavar="MB",
    help="The largest request, once inflated.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, DAY, min_open=True),
    default=Config.timeout,
    show_default=True,
    metavar="SECONDS",
    help="How long the upstream may be silent.",
)
def command(max_body: int, **chosen: Any) -> None:
    """Run the proxy, the /chat API, and the dashboard.

    The proxy speaks the APIs of OpenAI, Anthropic and Gemini. The upstreams' keys are
    read from OPENAI_API_KEY, ANTHROPIC_API_KEY and GEMINI_API_KEY. The proxy uses them
    only for callers who have the token.
    """
    given = {name: value for name, value in chosen.items() if value is not None}
    config = Config(
        api_key=os.environ.get("OPENAI_API_KEY"),
        anthropic_api_key=os.environ.get("ANTHROPIC_API_KEY"),
        gemini_api_key=os.environ.get("GEMINI_API_KEY"),
        max_body=max_body * _MEGABYTE,
        share_upstream=not _is_remote_default(chosen["upstream"]),
        **given,
    )
    try:
        from context_mode.server.running import serve
    except ModuleNotFoundError as error:
        raise MissingExtraError("server") from error
    serve(config, _announce)


def _is_remote_default(upstream: str | None) -> bool:
    """Tell whether it is on another machine, and only OPENAI_BASE_URL named it."""
    source = click.get_current_context().get_parameter_source("upstream")
    if not upstream or source is not ParameterSource.ENVIRONMENT:
        return False
    return not Endpoint(upstream).is_loopback


def _announce(config: Config) -> None:
    host = config.host
    if ":" in host:
        # A URL has an IPv6 address in brackets.
        host = f"[{host}]"
    url = f"http://{host}:{config.port}"
    click.echo(f"Dashboard: {dashboard_link(url, config)}", err=True)
    click.echo(f"Base URL for OpenAI clients: {url}/v1", err=True)
    click.echo(f"Base URL for Anthropic and Gemini clients: {url}", err=True)
    shared = config.upstreams["openai"]
    click.echo(f"Upstream: {Endpoint(shared.url)}", err=True)
    for provider, upstream in config.upstreams.items():
        if upstream != shared:
            line = f"Upstream for {provider.title()}: {Endpoint(upstream.url)}"
            click.echo(line, err=True)
    if config.observe:
        click.echo("Observing: no proxied request is changed.", err=True)
