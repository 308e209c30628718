"""The `context-mode` command. A subcommand's module is imported only when it runs."""

import importlib
import io
import sys
from typing import Any, NamedTuple

import click

from context_mode.cli.escaping import error_line
from context_mode.errors import ContextModeError

INTERRUPTED = 130  # as a shell reports Ctrl-C


class _Subcommand(NamedTuple):
    module: str
    summary: str  # its line in --help
    attribute: str = "command"


_SUBCOMMANDS = {
    "chat": _Subcommand(
        "chat", "Talk to a local or hosted model, with a memory that lasts."
    ),
    "fit": _Subcommand("fit", "Print the prompt that a conversation file becomes."),
    "list": _Subcommand("stored", "List the stored conversations.", "list_command"),
    "show": _Subcommand("stored", "Print a stored conversation.", "show_command"),
    "export": _Subcommand(
        "stored", "Write a stored conversation as JSON.", "export_command"
    ),
    "import": _Subcommand("importing", "Store the conversations of a file or export."),
    "redact": _Subcommand(
        "stored", "Erase a text from conversations and memories.", "redact_command"
    ),
    "delete": _Subcommand(
        "stored",
        "Purge conversations, or all that is kept of a user.",
        "delete_command",
    ),
    "serve": _Subcommand("serve", "Run the proxy, the HTTP API and the dashboard."),
    "run": _Subcommand("run", "Run a coding agent through a private proxy."),
    "mcp": _Subcommand("mcp", "Serve search, remember and forget to an MCP host."),
    "replay": _Subcommand(
        "replay", "Replay a conversation file, and report what each prompt costs."
    ),
    "eval": _Subcommand(
        "evaluate", "Measure what the prompts remember, beside the alternatives."
    ),
    "score": _Subcommand("score", "Score labelled conversations and agents' runs."),
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_SUBCOMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        subcommand = _SUBCOMMANDS.get(cmd_name)
        if subcommand is None:
            return None
        module = importlib.import_module(f"{__name__}.{subcommand.module}")
        command: click.Command = getattr(module, subcommand.attribute)
        return command

    def format_commands(
        self, ctx: click.Context, formatter: click.HelpFormatter
    ) -> None:
        rows = [(name, each.summary) for name, each in _SUBCOMMANDS.items()]
        with formatter.section("Commands"):
            formatter.write_dl(rows)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            result = super().invoke(ctx)
            # click is quiet about a closed pipe here, but not as Python exits.
            sys.stdout.flush()
        except ContextModeError as error:
            raise click.ClickException(error_line(error)) from error
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)
        return result


@click.group(
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="context-mode-llm", prog_name="context-mode")
def main() -> None:
    """Decide what goes into each prompt of a long LLM conversation."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # An old locale can't spell every reply.
        sys.stdout.reconfigure(errors="replace")
