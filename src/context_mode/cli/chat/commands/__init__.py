"""The slash commands. One table defines them, their help and their completion."""

import difflib
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from context_mode import InputError, Mode, Profile
from context_mode.cli import sampling
from context_mode.cli.chat import turns
from context_mode.cli.chat.commands import (
    conversations,
    memory,
    messages,
    prompts,
    settings,
)
from context_mode.cli.chat.session import Session

KEYS = (
    "Enter sends, Alt-Enter adds a line, Tab completes, Up recalls. "
    "Ctrl-C stops a reply, and twice quits."
)

# A name must end at a space, so that "/etc/hosts is empty" is a message.
_COMMAND = re.compile(r"/([A-Za-z]+|\?|$)(?:\s+(.*))?", re.DOTALL)


class Quit(Exception):
    """The user asked to leave."""


@dataclass(frozen=True, slots=True)
class Command:
    run: Callable[[Session, str], object]
    argument: str  # as the help shows it; in brackets if it may be left out
    help: str
    choices: Callable[[Session], Iterable[str]] = lambda session: ()  # to complete

    def takes(self, argument: str) -> bool:
        is_optional = self.argument.endswith("]")
        return is_optional or bool(argument) == bool(self.argument)


def handle(session: Session, line: str) -> None:
    """Run a command, or send a message."""
    found = _COMMAND.fullmatch(line.rstrip())
    if not found:
        turns.ask(session, line.strip("\n").rstrip())
        return
    name = _full_name(found[1].lower())
    argument = found[2] or ""
    command = COMMANDS[name]
    if not command.takes(argument):
        raise InputError(f"usage: /{name} {command.argument}".rstrip())
    command.run(session, argument)


def _full_name(typed: str) -> str:
    """Return the command that was meant. A unique start of its name is enough."""
    typed = _ALIASES.get(typed, typed)
    if typed in COMMANDS:
        return typed
    candidates = [name for name in COMMANDS if name.startswith(typed)]
    if len(candidates) == 1:
        return candidates[0]
    candidates = candidates or difflib.get_close_matches(typed, COMMANDS, 1)
    hint = "/help lists them. To send it, start with a space"
    if candidates:
        hint = f"did you mean /{' or /'.join(candidates)}?"
    raise InputError(f"there is no command /{typed:.40}; {hint}")


def _help(session: Session, _: str) -> None:
    rows: list[tuple[str, str]] = []
    for heading, commands in _GROUPS.items():
        rows.append((heading, ""))
        for name, command in commands.items():
            rows.append((f"  /{name} {command.argument}", command.help))
    session.screen.table(rows, ("cyan", ""))
    session.screen.say(f"\n{KEYS}", "dim")


def _quit(session: Session, _: str) -> None:
    raise Quit


def _words(*words: str) -> Callable[[Session], Iterable[str]]:
    return lambda session: words


_GROUPS = {
    "Messages": {
        "file": Command(
            messages.attach,
            "[FILE…]",
            "Attach a text, image or PDF; --clear drops them",
        ),
        "copy": Command(
            messages.copy,
            "[code]",
            "Copy the last reply, or its last code block",
            _words("code"),
        ),
        "retry": Command(messages.retry, "", "Have the last message answered again"),
        "undo": Command(messages.undo, "", "Take back the last message and its reply"),
    },
    "Conversations": {
        "new": Command(conversations.new, "", "Start a new one with these settings"),
        "search": Command(conversations.search, "WORDS", "Search all of yours"),
        "load": Command(
            conversations.load, "[FILE|ID]", "Open one, or list the latest"
        ),
        "save": Command(conversations.save, "[FILE]", "Write this one as JSON"),
    },
    "The model": {
        "provider": Command(
            settings.choose_provider,
            "[NAME]",
            "List the providers, or switch to one",
            lambda session: session.providers.named,
        ),
        "model": Command(
            settings.choose_model,
            "[NAME]",
            "List the server's models, or switch to one",
        ),
        "system": Command(
            settings.set_system,
            "[TEXT]",
            "Show or set the system prompt; --clear drops it",
        ),
        "set": Command(
            settings.set_option,
            "[NAME VALUE]",
            "Show or set sampling options, such as temperature",
            _words(*sampling.COMMON),
        ),
    },
    "Rules and memories": {
        "pins": Command(memory.pins, "", "List the rules in force"),
        "pin": Command(
            memory.pin, "[--all] TEXT", "Add a rule here, or in every conversation"
        ),
        "unpin": Command(memory.unpin, "N|WORDS", "Retire a rule"),
        "memories": Command(memory.memories, "", "List what is remembered about you"),
        "remember": Command(memory.remember, "TEXT", "Add a memory"),
        "forget": Command(memory.forget, "N|WORDS", "Remove a memory"),
        "redact": Command(
            memory.redact, "[--all] TEXT", "Erase a text for good, here or everywhere"
        ),
    },
    "The prompt": {
        "tokens": Command(prompts.tokens, "", "Show where the budget goes"),
        "why": Command(prompts.why, "", "Show what became of each message, and why"),
        "prompt": Command(
            prompts.show_prompt, "", "Show the latest prompt, word for word"
        ),
        "mode": Command(
            settings.choose_mode,
            "[MODE]",
            "Show or switch what a prompt holds",
            _words(*Mode),
        ),
        "profile": Command(
            settings.choose_profile,
            "[PROFILE]",
            "Show or fix the shares: chat, qa, task or auto",
            _words(*Profile, "auto"),
        ),
        "budget": Command(
            partial(settings.set_size, "budget"),
            "N",
            "Set the most tokens that a prompt may take",
        ),
        "window": Command(
            partial(settings.set_size, "window"), "N", "Give the model's window"
        ),
    },
    "The chat": {
        "help": Command(_help, "", "Show this list"),
        "quit": Command(_quit, "", "Leave; so does Ctrl-D"),
    },
}
COMMANDS = {
    name: command for group in _GROUPS.values() for name, command in group.items()
}
_ALIASES = {"": "help", "?": "help", "exit": "quit"}
