"""Conversations with labels, as `context-mode score` reads them.

docs/evaluation.md describes the format.
"""

import unicodedata
from dataclasses import dataclass
from typing import NamedTuple

from context_mode.errors import InputError
from context_mode.evaluation.recording import Recording, texts_of
from context_mode.formats.exports.fields import (
    label_field,
    located,
    objects_field,
    require,
    text_field,
    time_field,
)
from context_mode.messages.values import Payload
from context_mode.transcripts import Source


class Label(NamedTuple):
    message: int  # its index
    text: str


class Question(NamedTuple):
    text: str
    evidence: tuple[Label, ...] = ()  # none if the history has nothing to do with it
    kind: str | None = None
    at: float | None = None  # None for the time of the last message


@dataclass(slots=True)
class Labelled:
    """A conversation and its labels.

    `rules` and `facts` are None if nobody looked for them, and empty if there are none.
    """

    recording: Recording
    questions: list[Question]
    rules: list[Label] | None
    facts: list[Label] | None
    arguable: list[Label]

    @property
    def has_statements(self) -> bool:
        return self.rules is not None or self.facts is not None


def read_labelled(source: Source) -> Labelled:
    transcript = source.read()
    recording = Recording.of(transcript)
    texts = texts_of(recording.messages, recording.codec)
    fields = transcript.header
    with located(source.place):
        if not texts:
            raise InputError("it holds no messages")
        questions = []
        for number, question in enumerate(objects_field(fields, "questions"), 1):
            with located(f"question {number}"):
                questions.append(_read_question(question, texts))
        return Labelled(
            recording,
            questions,
            rules=_read_labels(fields, "rules", texts),
            facts=_read_labels(fields, "facts", texts),
            arguable=_read_labels(fields, "arguable", texts) or [],
        )


def without_spaces(text: str) -> str:
    """Return a text in the form in which it is compared, since quoting rewraps it."""
    # A label that was typed has composed accents, and its message may not.
    return "".join(unicodedata.normalize("NFC", text).split())


def _read_question(fields: Payload, texts: list[str]) -> Question:
    text = text_field(fields, "text")
    if not text.strip():
        raise InputError('it has no "text"')
    evidence = _read_labels(fields, "evidence", texts)
    if evidence is None:
        raise InputError('it has no "evidence"; write [] if the history holds none')
    kind = label_field(fields, "kind")
    return Question(text, tuple(evidence), kind, time_field(fields))


def _read_labels(holder: Payload, name: str, texts: list[str]) -> list[Label] | None:
    if holder.get(name) is None:
        return None
    labels = []
    for number, fields in enumerate(objects_field(holder, name), 1):
        with located(f'item {number} of "{name}"'):
            labels.append(_read_label(fields, texts))
    return labels


def _read_label(fields: Payload, texts: list[str]) -> Label:
    require(fields, "message")
    index = fields["message"]
    if type(index) is not int or not 0 <= index < len(texts):
        raise InputError(
            f'"message" is {index!r:.60}; it must be the index of a message, '
            f"from 0 to {len(texts) - 1}"
        )
    text = text_field(fields, "text") or texts[index]
    if not text.strip():
        raise InputError("it has no words to look for")
    if without_spaces(text) not in without_spaces(texts[index]):
        raise InputError(
            f"{text!r:.60} is not in message {index}, which reads "
            f"{texts[index]!r:.60}; messages are counted from 0"
        )
    return Label(index, text)
