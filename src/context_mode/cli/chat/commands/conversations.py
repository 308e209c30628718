"""The commands that search, save, open and start conversations."""

import os
import re
from dataclasses import replace
from itertools import islice

from context_mode import Conversation, InputError
from context_mode.cli.chat import turns
from context_mode.cli.chat.session import Session, require_spoken
from context_mode.cli.escaping import one_line
from context_mode.cli.overviews import message_count, overviews, print_overviews
from context_mode.cli.stores import open_existing
from context_mode.conversation.conversation import new_id
from context_mode.files import read_sources, read_transcript
from context_mode.formats import codec_named
from context_mode.messages.message import Message, Origin, Text

_RECAP_CHARACTERS = 600  # of each message
_QUOTE_CHARACTERS = 240
_MOST_LISTED = 10  # conversations


def recap(session: Session) -> None:
    """Show where a resumed conversation stood."""
    screen = session.screen
    count = message_count(session.chat)
    screen.note(f"Resumed {one_line(session.id)}, with {count:,} messages.")
    codec = codec_named(session.chat.format)
    for logged in session.chat.read(-2):
        message = codec.read(logged.message)
        screen.message(replace(message, parts=(_excerpt(message),)), logged.at)
    if turns.is_unanswered(session):
        screen.note("\nThat message has no reply yet: /retry sends it.")


def _excerpt(message: Message) -> Text:
    """Return a reply's start, or a user message's end, which follows any file."""
    text = message.text
    if len(text) > _RECAP_CHARACTERS:
        if message.role == "user":
            text = "…" + text[-_RECAP_CHARACTERS:]
        else:
            text = text[:_RECAP_CHARACTERS] + "…"
    return Text(text, Origin.QUOTED)


def search(session: Session, query: str) -> None:
    # The matches go to no model, so it does not matter which server heard them.
    without_audience = open_existing(session.store, session.chat.id)
    quotes = without_audience.search(query)
    rows = []
    for quote in quotes:
        place = f"{one_line(quote.conversation or 'here', 40)} #{quote.index + 1}"
        day = f"{quote.at:%Y-%m-%d}" if quote.at else ""
        text = one_line(quote.text, _QUOTE_CHARACTERS)
        rows.append((place, day, quote.speaker, text))
    if not rows:
        session.screen.say("Nothing matches.")
        return
    session.screen.table(rows, ("dim", "dim", "cyan", ""))
    if any(quote.conversation for quote in quotes):
        session.screen.note("/load ID opens a conversation.")


def save(session: Session, name: str) -> None:
    default_name = re.sub(r"[^\w-]", "_", session.id) + ".json"
    path = _as_path(name or default_name)
    if os.path.isfile(path) and not _is_saved_conversation(path):
        raise InputError(
            f"the file {path} exists, and is not a saved conversation; "
            "choose another name"
        )
    session.chat.save(path)
    session.screen.say(f"Saved to {path}.")


def _is_saved_conversation(path: str) -> bool:
    try:
        return read_transcript(path).saved
    except InputError:
        return False


def load(session: Session, name: str) -> None:
    if not name:
        latest = islice(overviews(session.store, session.user), _MOST_LISTED)
        print_overviews(session.screen, list(latest))
        return
    id = name
    if session.store.find(id) is None:
        id = _store_copy(session, name)
    address_before = str(session.server)
    session.resume(id, {})
    if str(session.server) != address_before:
        session.screen.note(f"It goes on at its own server, {session.server}.")
    recap(session)


def _store_copy(session: Session, name: str) -> str:
    """Store a file's conversation as one of the user's, and return its id."""
    path = _as_path(name)
    if not os.path.exists(path):
        raise InputError(
            f"there is no file or conversation {name!r:.80}; "
            "/load alone lists the latest"
        )
    sources = read_sources(path)
    if len(sources) > 1:
        raise InputError(
            f"the file {path} holds {len(sources):,} conversations; store them with "
            "`context-mode import`, and then /load one by its id"
        )
    transcript = sources[0].read()
    require_spoken(transcript.format, f"the format of {path}")
    # It gets a new id, since the conversation that was saved may still be in the store.
    id = new_id()
    Conversation.load(
        transcript, id, store=session.store, user=session.user, system=transcript.system
    )
    return id


def _as_path(name: str) -> str:
    """Remove the quotes around a file that was dragged into the terminal."""
    return os.path.expanduser(name.strip("'\""))


def new(session: Session, _: str) -> None:
    last_id = session.id
    text = "A new conversation."
    if session.new():
        text += f" /load {last_id} returns to the last one."
    session.screen.say(text)
