"""`context-mode chat`: a terminal assistant for OpenAI's chat API and Anthropic's."""

import shlex
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, NoReturn

import click
from click.core import ParameterSource

from context_mode import ContextModeError, InputError
from context_mode.cli import options
from context_mode.cli.chat import turns
from context_mode.cli.chat.attachments import read_attachment
from context_mode.cli.chat.commands import Quit, handle
from context_mode.cli.chat.providers import Providers
from context_mode.cli.chat.session import Session
from context_mode.cli.chat.warnings import HeldWarnings
from context_mode.cli.config import Provider, read_config
from context_mode.cli.escaping import one_line
from context_mode.cli.sampling import Options, accept_options, read_option
from context_mode.cli.screen import Screen
from context_mode.cli.stores import chosen_store
from context_mode.cli.users import chosen_user
from context_mode.conversation.audience import PROXIED_PREFIX
from context_mode.files import decoded
from context_mode.llm.endpoint import SPOKEN_FORMATS
from context_mode.messages.values import MAX_MESSAGE_CHARACTERS
from context_mode.stores import Store
from context_mode.text.fences import fenced

# A diff or a log may hold so many bytes of another encoding, and still be read.
_STRAY_BYTES = 10
_STRAY_SHARE = 0.05


@click.command("chat")
@click.argument("words", nargs=-1, metavar="[PROMPT]")
@click.option(
    "-p",
    "--provider",
    "provider_name",
    metavar="NAME",
    help="A provider from the config file, or openai or anthropic.",
)
@click.option(
    "--base-url",
    metavar="URL",
    help="A server, such as http://localhost:8080/v1; also OPENAI_BASE_URL.",
)
@click.option(
    "--format",
    "server_format",
    type=click.Choice(SPOKEN_FORMATS, case_sensitive=False),
    help="That server's API: OpenAI's chat (the default), or Anthropic's.",
)
@options.model
@options.system
@click.option(
    "-f",
    "--file",
    "files",
    multiple=True,
    metavar="PATH",
    help="Attach a text file, an image or a PDF. It may be repeated.",
)
@click.option(
    "-c",
    "--continue",
    "latest",
    is_flag=True,
    help="Continue your latest conversation.",
)
@click.option("--resume", metavar="ID", help="Continue this conversation.")
@click.option(
    "-t", "--temperature", type=float, metavar="X", help="How freely the model writes."
)
@click.option(
    "--max-tokens",
    type=options.TOKENS,
    metavar="N",
    help="The most tokens that a reply may take.",
)
@click.option(
    "-o",
    "--option",
    "named_options",
    nargs=2,
    multiple=True,
    metavar="NAME VALUE",
    help="Any other sampling option, such as -o top_p 0.9. It may be repeated.",
)
@options.mode
@options.budget
@options.window
@options.tokenizer
@click.option(
    "--cache-marks/--no-cache-marks",
    default=None,
    help="Whether to place cache markers; by default, for models that need them.",
)
@options.summarizer
@click.option(
    "--user",
    metavar="NAME",
    help="Whose long-term memory to use; by default your login name.",
)
@click.option(
    "--recall-all",
    is_flag=True,
    help="Also recall what you said to other servers, or imported, and send it here.",
)
@options.store
def command(
    words: tuple[str, ...],
    provider_name: str | None,
    base_url: str | None,
    server_format: str | None,
    files: tuple[str, ...],
    latest: bool,
    resume: str | None,
    temperature: float | None,
    max_tokens: int | None,
    named_options: tuple[tuple[str, str], ...],
    summarizer: str | None,
    user: str | None,
    recall_all: bool,
    store: str | None,
    **flags: Any,
) -> None:
    """Talk to a model. With a PROMPT or piped input, print one reply and exit.

    \b
      context-mode chat --base-url http://localhost:8080/v1
      context-mode chat -p anthropic -m claude-sonnet-4-5
      context-mode chat -c -f notes.md "What is missing here?"

    Keys are read from OPENAI_API_KEY, ANTHROPIC_API_KEY, or the variable that the
    config file names. Type /help in the chat for its commands.
    """
    if latest and resume is not None:
        raise click.UsageError("Give either --continue or --resume.")
    config = read_config()
    if recall_all:
        config = replace(config, recall_all=True)
    providers = Providers(config)
    named = _named_provider(providers, provider_name, base_url, server_format)
    typed_options = _typed_options(temperature, max_tokens, named_options)
    attachments = list(map(read_attachment, files))

    screen = Screen()
    own_user = chosen_user(user, config)
    provider = named or providers.default
    opened_store = chosen_store(store)
    session = Session(opened_store, screen, config, providers, provider, own_user)
    if latest:
        resume = _latest_id(opened_store, own_user)
    if resume is None:
        session.configure(**options.setting_changes(flags, session.model))
    else:
        session.resume(resume, flags, user, named)
    if summarizer:
        session.summarise_with(summarizer)
    session.typed_options = typed_options
    session.attachments = attachments

    is_interactive = sys.stdin.isatty() and not words
    with _closing(session), HeldWarnings(screen) as warnings:
        if is_interactive:
            # The line editor is slow to import.
            from context_mode.cli.chat.loop import converse

            session.server.require_usable()
            converse(session, warnings)
        else:
            _answer_once(session, " ".join(words), _read_piped())
    if is_interactive and session.begun:
        screen.suggest("To continue", _resume_command(session))


def _named_provider(
    providers: Providers, name: str | None, base_url: str | None, format: str | None
) -> Provider | None:
    """Return the provider that the flags name, if they name one."""
    if name is not None and (base_url or format):
        raise click.UsageError("Give either --provider, or --base-url and --format.")
    if name is not None:
        return providers.get(name)
    if base_url or format:
        # As the default, it can be returned to after /provider or /load.
        providers.default = providers.at(base_url, format)
        return providers.default
    return None


def _typed_options(
    temperature: float | None,
    max_tokens: int | None,
    named_options: tuple[tuple[str, str], ...],
) -> Options:
    given = {"temperature": temperature, "max_tokens": max_tokens}
    typed = accept_options({name: n for name, n in given.items() if n is not None})
    for name, value in named_options:
        typed |= read_option(name, value)
    return typed


def _answer_once(session: Session, prompt: str, piped: str) -> None:
    if not (prompt.strip() or piped or session.attachments):
        raise click.UsageError(
            "There is nothing to send: give a prompt, pipe some text, "
            "or run it in a terminal."
        )
    try:
        if piped:  # it is data, and never a command
            turns.ask(session, f"{fenced(piped)}\n\n{prompt}".rstrip())
        else:
            with suppress(Quit):
                handle(session, prompt)
    except ContextModeError as error:
        if not turns.is_unanswered(session):
            raise
        cause = str(error).rstrip(".")
        retry = f"{_resume_command(session)} /retry"
        raise ContextModeError(
            f"{cause}. Your message is kept; to send it: {retry}"
        ) from error
    if session.attachments:
        raise InputError("a file needs a message to go with it: -f FILE PROMPT")


def _read_piped() -> str:
    if sys.stdin.isatty():
        return ""
    data = sys.stdin.buffer.read(MAX_MESSAGE_CHARACTERS + 1)
    if len(data) > MAX_MESSAGE_CHARACTERS:
        raise InputError(
            f"the piped input is over the limit of {MAX_MESSAGE_CHARACTERS:,} bytes; "
            "send a part of it"
        )
    text = decoded(data, "replace").rstrip()
    unreadable = text.count("\ufffd") - data.count("\ufffd".encode())
    if unreadable > max(_STRAY_BYTES, len(text) * _STRAY_SHARE):
        raise InputError(
            "the piped input is not UTF-8 text; convert it, or attach an image or a "
            "PDF with -f FILE"
        )
    return text


def _latest_id(store: Store, user: str) -> str:
    for listing in store.conversations(user):
        if not listing.id.startswith(PROXIED_PREFIX):
            return listing.id
    raise InputError(
        f"the user {user!r:.80} has no conversation to continue; "
        "leave out -c to start one"
    )


def _resume_command(session: Session) -> str:
    """Return the command that comes back here, without any secret of a URL."""
    context = click.get_current_context()

    def is_flag(name: str) -> bool:
        return context.get_parameter_source(name) is ParameterSource.COMMANDLINE

    words = ["context-mode", "chat"]
    if is_flag("store") and "@" not in context.params["store"]:
        words += ["--store", context.params["store"]]
    provider = session.server.provider
    if provider.name:
        words += ["-p", provider.name]
    elif is_flag("base_url") or is_flag("server_format"):
        words += ["--base-url", str(session.server)]
        if provider.format != "chat":
            words += ["--format", provider.format]
    return one_line(shlex.join([*words, "--resume", session.id]))


@contextmanager
def _closing(session: Session) -> Iterator[None]:
    """Close the session, also if the terminal closes or the process is told to end."""
    earlier_handlers = {}
    for name in ("SIGHUP", "SIGTERM"):
        if number := getattr(signal, name, None):  # Windows has no SIGHUP
            earlier_handlers[number] = signal.signal(number, _exit_on_signal)
    try:
        yield
    finally:
        session.close()
        for number, handler in earlier_handlers.items():
            signal.signal(number, handler)


def _exit_on_signal(number: int, frame: object) -> NoReturn:
    sys.exit(128 + number)
