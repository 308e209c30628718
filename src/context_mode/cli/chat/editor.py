"""The input line: editing, history, completion and the status line."""

from collections.abc import AsyncGenerator, Iterable, Iterator

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import (
    CompleteEvent,
    Completer,
    Completion,
    PathCompleter,
)
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.history import History
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.output import create_output
from prompt_toolkit.styles import Style

from context_mode import input_history
from context_mode.cli.chat.commands import COMMANDS
from context_mode.cli.chat.session import Session
from context_mode.messages.values import well_formed

_STYLE = Style.from_dict(
    {"prompt": "ansicyan bold", "bottom-toolbar": "noreverse ansibrightblack"}
)


class Editor:
    def __init__(self, session: Session) -> None:
        self._input: PromptSession[str] = PromptSession(
            [("class:prompt", "› ")],
            prompt_continuation="  ",
            history=_History(session),
            completer=_Completer(session),
            complete_while_typing=Condition(self._is_typing_command),
            key_bindings=_key_bindings(),
            style=_STYLE,
            enable_open_in_editor=True,
            enable_suspend=True,
            output=create_output(always_prefer_tty=True),
        )

    def read(self, status: str) -> str:
        """Return the next line that the user sends.

        Ctrl-C on an empty line raises KeyboardInterrupt, and Ctrl-D raises EOFError.
        """
        return self._input.prompt(bottom_toolbar=status)

    def _is_typing_command(self) -> bool:
        return self._input.default_buffer.text.startswith("/")


class _History(History):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session

    async def load(self) -> AsyncGenerator[str, None]:
        """Read the files for each input line, so that an erased text is not kept."""
        for line in self.load_history_strings():
            yield line

    def load_history_strings(self) -> Iterator[str]:
        lines = input_history.lines(self._session.user)
        return map(well_formed, reversed(lines))

    def store_string(self, string: str) -> None:
        input_history.record(self._session.user, self._session.id, string)


class _Completer(Completer):
    def __init__(self, session: Session) -> None:
        self._session = session

    def get_completions(
        self, document: Document, complete_event: CompleteEvent
    ) -> Iterator[Completion]:
        if not document.text.startswith("/"):
            return
        name, space, argument = document.text_before_cursor[1:].partition(" ")
        if not space:
            yield from _complete_name(name)
        elif name in COMMANDS:
            command = COMMANDS[name]
            if "FILE" in command.argument:
                yield from _complete_path(argument, complete_event)
            yield from _complete_choice(command.choices(self._session), argument)


def _complete_name(start: str) -> Iterator[Completion]:
    for name, command in COMMANDS.items():
        if name.startswith(start):
            yield Completion(f"/{name}", -len(f"/{start}"), display_meta=command.help)


def _complete_path(typed: str, event: CompleteEvent) -> list[Completion]:
    """Complete one path that may hold spaces, or else the last of several."""
    if not event.completion_requested:
        return []  # files are listed only for Tab, and not at every key
    paths = PathCompleter(expanduser=True)
    found = list(paths.get_completions(Document(typed), event))
    last_word = typed.rpartition(" ")[2]
    return found or list(paths.get_completions(Document(last_word), event))


def _complete_choice(choices: Iterable[str], start: str) -> Iterator[Completion]:
    for choice in choices:
        if choice.startswith(start):
            yield Completion(str(choice), -len(start))


def _key_bindings() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("escape", "enter")
    def add_line(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    @keys.add("c-c")
    def clear_or_interrupt(event: KeyPressEvent) -> None:
        if event.current_buffer.text:
            event.current_buffer.reset(append_to_history=True)  # so Up brings it back
        else:
            event.app.exit(exception=KeyboardInterrupt)

    return keys
