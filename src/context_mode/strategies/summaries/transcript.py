"""Messages as the plain text that a summary is made from and checked against."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from context_mode.messages.message import Message
from context_mode.messages.values import Payload
from context_mode.text.own_words import without_our_blocks

Messages = Sequence[Message]

_ASCII_RUN = re.compile(r"[!-~]*+")


class Speech(NamedTuple):
    """What one message says."""

    role: str
    text: str  # with its tool calls, and without what we once added to it
    name: str = ""


def read_transcript(messages: Messages) -> list[Speech]:
    return [_speech_of(message) for message in messages]


def as_messages(transcript: Iterable[Speech]) -> list[Payload]:
    """Return a text-only message for each speech that is not empty."""
    return [
        {"role": speech.role, "content": speech.text}
        for speech in transcript
        if speech.text
    ]


def head(text: str, characters: int) -> str:
    """Return the start of a text, cut where it splits no word, number or identifier."""
    if len(text) <= characters:
        return text
    # Find the word at the cut by reading backwards from the first dropped character.
    split_word = _ASCII_RUN.match(text[characters::-1])
    end = characters
    if split_word and split_word[0]:
        end -= len(split_word[0]) - 1
    kept = text[:end].rstrip()
    return f"{kept}…" if kept else ""


def _speech_of(message: Message) -> Speech:
    text = without_our_blocks(message.full_text).strip()
    # What nobody here said, such as the report of another agent, counts as a tool's.
    role = "tool" if message.role == "other" else message.role
    return Speech(role, text, message.name or "")
