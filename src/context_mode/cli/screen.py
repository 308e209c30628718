"""What people read. All text here is made safe for the terminal, and is not markup."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import datetime

import click
from rich.console import Console
from rich.table import Table
from rich.text import Text

from context_mode.cli.escaping import error_line, one_line, printable
from context_mode.cli.markdown import MarkdownStream, render_lines
from context_mode.formats.provider import field_at
from context_mode.messages.message import Media, Message, Opaque, Part, Result

_ROLE_STYLES = {"user": "bold cyan", "assistant": "bold green"}
_PIPE_COLUMNS = 100_000  # a table that goes to a pipe is never wrapped
_LOCAL_MODES = 3  # their place in a list of terminal attributes


class Screen:
    """Prints results on stdout, styled only in a terminal, and notes on stderr."""

    def __init__(self) -> None:
        self._out = Console()
        self._err = Console(stderr=True)
        is_plain = self._out.is_dumb_terminal or self._out.legacy_windows
        self.styled = sys.stdout.isatty() and not is_plain

    def say(self, text: str = "", style: str = "") -> None:
        if self.styled:
            self._out.print(Text(printable(text), style))
        else:
            # This is far quicker than rich, which tells in a long conversation.
            click.echo(printable(text))

    def note(self, text: str, style: str = "dim") -> None:
        line = Text(printable(text), style)
        self._err.print(line, soft_wrap=not self._err.is_terminal)

    def suggest(self, lead: str, command: str) -> None:
        """Print a command with no line break in it, so that it can be copied."""
        self._err.print(Text(printable(f"{lead}: {command}"), "dim"), soft_wrap=True)

    def warn(self, text: str) -> None:
        self.note(f"! {_as_sentence(text)}", "yellow")

    def fail(self, error: Exception) -> None:
        self.note(f"! {_as_sentence(str(error))}", "red")

    def table(
        self,
        rows: Iterable[Sequence[str]],
        styles: Sequence[str],
        headings: Sequence[str] = (),
    ) -> None:
        """Print rows with a style for each column. A cell that is too wide wraps."""
        table = Table(
            *headings,
            box=None,
            show_header=bool(headings),
            pad_edge=False,
            header_style="bold",
        )
        for row in rows:
            table.add_row(*map(Text, map(printable, row), styles))
        for column in table.columns:
            column.overflow = "fold"
        console = self._out if self.styled else Console(width=_PIPE_COLUMNS)
        console.print(table)

    def message(
        self, message: Message, at: datetime | None = None, raw: bool = False
    ) -> None:
        """Print a message under its speaker. With `raw`, a reply is not Markdown."""
        self.say()
        self._heading(message, at)
        if message.role == "user":  # it may bring results beside the user's words
            for result in message.results:
                self.say(f"← {result.text}", "dim")
        if message.role == "assistant" and self.styled and not raw:
            lines = render_lines(self._out, message.text)
            self._out.file.writelines(f"{line}\n" for line in lines)
        elif message.text:
            self.say(message.text)
        for kind in _kinds_without_text(message.parts):
            self.say(f"[{kind}]", "dim")
        item_type = field_at(message.payload, "type")
        if item_type not in (None, "message") and not message.full_text:
            self.say(f"[{item_type}]", "dim")  # such as reasoning, in the Responses API
        for call in message.calls:
            self.say(f"→ {call.name}({call.arguments})", "dim")

    @contextmanager
    def reply(self) -> Iterator[Callable[[str, str], None]]:
        """Give a function that shows the next piece of a reply or its reasoning."""
        if self.styled:
            with _no_echo(), closing(MarkdownStream(self._out)) as stream:
                yield stream.add
            return
        ends_in_newline = True

        def write(text: str, reasoning: str) -> None:
            nonlocal ends_in_newline
            click.echo(printable(text.replace("\r", "")), nl=False)
            if text:
                ends_in_newline = text.endswith("\n")

        try:
            yield write
        finally:
            click.echo(nl=not ends_in_newline)

    def _heading(self, message: Message, at: datetime | None) -> None:
        speaker: str = message.role
        if message.name:
            speaker = one_line(f"{speaker} ({message.name})")
        when = f"  {at:%Y-%m-%d %H:%M}" if at else ""
        if self.styled:
            style = _ROLE_STYLES.get(message.role, "bold")
            self._out.print(Text.assemble((speaker, style), (when, "dim")))
        else:
            self.say(speaker + when)


def _kinds_without_text(parts: Iterable[Part]) -> Iterator[str]:
    """Yield the kind of each part that can't be printed, such as an image."""
    for part in parts:
        if isinstance(part, Result):
            yield from _kinds_without_text(part.content)
        elif isinstance(part, Media | Opaque) and part.payload is not None:
            kind = part.kind if isinstance(part, Media) else "not text"
            yield str(field_at(part.payload, "type") or kind)


def _as_sentence(text: str) -> str:
    line = error_line(text)
    if not line.endswith((".", "?")):
        line += "."
    return line[:1].upper() + line[1:]


@contextmanager
def _no_echo() -> Iterator[None]:
    """Hold back keys pressed during a reply, which would move the lines on screen."""
    if sys.platform == "win32" or not sys.stdin.isatty():
        yield
        return
    import termios

    before = termios.tcgetattr(sys.stdin)
    quiet = termios.tcgetattr(sys.stdin)
    quiet[_LOCAL_MODES] &= ~termios.ECHO
    termios.tcsetattr(sys.stdin, termios.TCSANOW, quiet)
    try:
        yield
    finally:
        with suppress(termios.error):  # the terminal was closed
            termios.tcsetattr(sys.stdin, termios.TCSANOW, before)
