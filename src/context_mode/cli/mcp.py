"""The command `context-mode mcp`."""

import click

from context_mode.cli import options
from context_mode.cli.config import read_config
from context_mode.cli.stores import chosen_store
from context_mode.cli.users import chosen_user
from context_mode.errors import MissingExtraError
from context_mode.mcp.user_history import UserHistory
from context_mode.planning.settings import Settings


@click.command("mcp")
@click.option(
    "--user",
    metavar="NAME",
    help="Whose conversations and memories; by default your login name.",
)
@click.option(
    "--recall-all",
    is_flag=True,
    help="Also search what was said in `context-mode chat`, to any server.",
)
@options.store
def command(user: str | None, recall_all: bool, store: str | None) -> None:
    """Serve the tools search, remember and forget to an MCP host, over stdio."""
    try:
        from context_mode.mcp.server import create_server
    except ModuleNotFoundError as error:
        raise MissingExtraError("mcp") from error
    config = read_config()
    history = UserHistory(
        chosen_store(store),
        chosen_user(user, config),
        Settings.of(config.settings),
        hears_all=recall_all or config.recall_all,
    )
    create_server(history).run()
