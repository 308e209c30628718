"""The commands that attach to, repeat, take back or copy a message."""

import os
import re
import shlex

from markdown_it import MarkdownIt

from context_mode import InputError
from context_mode.cli.chat import clipboard, turns
from context_mode.cli.chat.attachments import read_attachment
from context_mode.cli.chat.session import Session
from context_mode.cli.escaping import one_line, printable
from context_mode.formats import codec_named
from context_mode.text.own_words import own_words

_BEFORE_MESSAGE = re.compile(r"\s--(?:\s+|$)")


def attach(session: Session, argument: str) -> None:
    """Attach files to the next message, which may follow them after "--"."""
    screen = session.screen
    if argument == "--clear":
        session.attachments = []
    elif argument:
        paths, *message = _BEFORE_MESSAGE.split(argument, maxsplit=1)
        files = [read_attachment(path) for path in _split_paths(paths)]
        # A file that is attached again has changed, or else is the same.
        by_path = {each.path: each for each in [*session.attachments, *files]}
        session.attachments = list(by_path.values())
        if any(message):
            turns.ask(session, message[0])
            return
    if not session.attachments:
        screen.say("Nothing is attached. /file PATH attaches a text, image or PDF.")
        return
    listed = [f"{each.name} ({each.size})" for each in session.attachments]
    screen.say(f"Attached to your next message: {', '.join(listed)}.")


def _split_paths(typed: str) -> list[str]:
    """Read paths as a shell would, unless the whole is one path with spaces in it."""
    if os.path.exists(os.path.expanduser(typed)):
        return [typed]
    try:
        paths = shlex.split(typed, posix=os.name == "posix")
    except ValueError:  # it has a lone quote
        return [typed]
    return [path.strip('"') for path in paths]


def retry(session: Session, _: str) -> None:
    turns.retry(session)


def undo(session: Session, _: str) -> None:
    turn = turns.undo(session)
    text = codec_named(session.chat.format).read(turn[0]).text
    words = own_words(text).strip() or text
    session.screen.say(f"Took back: {one_line(words, 60)}")


def copy(session: Session, part: str) -> None:
    if part not in ("", "code"):
        raise InputError("usage: /copy [code]")
    text = _last_reply(session)
    subject = "the last reply"
    if part:
        text = _last_code_block(text)
        subject = "the last code block"
    # Control characters would act when the text is pasted into a terminal.
    text = printable(text)
    screen = session.screen
    if clipboard.copy_with_program(text):
        screen.say(f"Copied {subject}.")
    elif screen.styled:
        clipboard.ask_terminal_to_copy(text)
        screen.say(
            f"Asked the terminal to copy {subject}, since no clipboard program works "
            "here. If nothing pastes, install wl-clipboard or xclip."
        )
    else:
        raise InputError(
            "no clipboard program works here; install wl-clipboard or xclip"
        )


def _last_reply(session: Session) -> str:
    codec = codec_named(session.chat.format)
    for message in map(codec.read, reversed(session.chat.messages)):
        if message.role == "assistant" and message.text:
            text = message.text.removesuffix(turns.STOPPED)
            return text.removesuffix(turns.BROKE_OFF).rstrip()
    raise InputError("there is no reply to copy yet")


def _last_code_block(reply: str) -> str:
    tokens = MarkdownIt("commonmark", {"html": False}).parse(reply)
    for token in reversed(tokens):
        if token.type in ("fence", "code_block"):
            # With its last line break, a command would run as it is pasted.
            return token.content.rstrip("\n")
    raise InputError("the last reply has no code block; /copy alone copies all of it")
