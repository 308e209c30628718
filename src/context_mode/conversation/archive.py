"""A conversation as one JSON file. docs/files.md describes the format."""

import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import starmap, takewhile
from typing import Any, NamedTuple

from context_mode.conversation.additions import Addition
from context_mode.conversation.audience import audiences_in
from context_mode.conversation.decisions import FIELDS, Decisions
from context_mode.conversation.log_cache import Change, LogCache
from context_mode.conversation.mark_notes import loaded_notes, mark_fields
from context_mode.conversation.memory_notes import holds_memory
from context_mode.conversation.user_memories import UserMemories
from context_mode.errors import InputError, SettingsError
from context_mode.formats import codec_named
from context_mode.messages.values import plain
from context_mode.planning.settings import Settings
from context_mode.stores.base import Event, Handle, Note
from context_mode.strategies.user_facts import Memory
from context_mode.strategies.user_facts.forgetting import WHOLE_KINDS, Mark
from context_mode.strategies.user_facts.withholding import Forgotten
from context_mode.text.sentences import sentences
from context_mode.text.times import seconds
from context_mode.transcripts import Transcript

VERSION = 1

_HEADER_FIELDS: dict[str, Any] = {
    "id": str,
    "user": str | None,
    "ids": dict,
    "decisions": list,
    "memories": list,
}
_MEMORY_FIELDS: dict[str, Any] = {
    "text": str,
    "keywords": list,
    "expires": int | float | None,
    "at": int | float,
    "always": bool,
    "slot": str | None,
    "message": int | None,
    "speaker": str | None,
}
_MARK_FIELDS: dict[str, Any] = {
    "at": int | float,
    "fingerprint": str,
    "terms": list,
    "kind": str | None,
    "everything": bool,
    "is_sure": bool,
}


def export(log: LogCache, memories: UserMemories | None) -> dict[str, Any]:
    """Return a log, less retracted messages, with the memories that came from it."""
    known = memories.entries() if memories else []
    own = [memory for memory in known if memory.conversation == log.handle.id]
    saved = {
        "format": "context-mode",
        "version": VERSION,
        "id": log.handle.id,
        "user": log.handle.user,
        "messages": [log.codec.copy(message.payload) for message in log.messages],
        "times": list(log.times),
        "ids": dict(log.ids),
        "quoted": [index for index, each in enumerate(log.messages) if each.quoted],
        "decisions": plain(log.decisions.events),
        "memories": list(map(_export_memory, own)),
    }
    checksums = [message.signed_over for message in log.messages]
    if any(each is not None for each in checksums):
        saved["signed_over"] = checksums
    audiences = audiences_in(log.store.read(log.handle, 0))[: len(log.messages)]
    if any(audiences):
        saved["audiences"] = audiences
    if memories and (marks := _marks_on(log, memories)):
        saved["forgotten"] = list(map(mark_fields, marks))
    return saved


class Archive(NamedTuple):
    """A file that was checked, and can be written into an empty conversation."""

    format: str
    messages: list[Event]
    decisions: list[Event]
    id: str | None = None
    user: str | None = None
    memories: list[Memory] | None = None  # None if they are still to be extracted
    marks: Sequence[Mark] = ()

    def change(
        self, handle: Handle, memories: UserMemories | None, find_memories: bool
    ) -> Change:
        # The format is among the first decisions, and messages are read by it.
        first = _first_decisions(self.decisions)
        events = [*first, *self.messages, *self.decisions[len(first) :]]
        if memories is None:
            return Change(events)
        codec = codec_named(self.format)
        messages = [codec.read(event["message"]) for event in self.messages]
        for message, event in zip(messages, self.messages, strict=True):
            message.quoted = event.get("quoted", False)
        times = [event["at"] for event in self.messages]
        notes = memories.notes_for(Addition(handle, messages, times), find_memories)
        if self.memories is not None:
            # A file has its memories. Marks and news are made again from its messages.
            notes = [note for note in notes if not holds_memory(note)]
            notes += memories.notes(handle, self.memories)
        notes = list(map(self._with_audience, notes))
        return Change(events, notes + loaded_notes(self.marks, handle))

    def _with_audience(self, note: Note) -> Note:
        """Keep a memory from whoever may not hear the message that it came from."""
        index = note.value.get("message", -1)
        if index not in range(len(self.messages)) or "text" not in note.value:
            return note
        audience = self.messages[index].get("audience")
        return replace(note, value=note.value | {"audience": audience})


def archive_of(transcript: Transcript, audience: str) -> Archive:
    """Check everything, so that nothing of a bad file is stored.

    The messages count as said to `audience`, unless it is a saved conversation.
    """
    messages = _message_events(transcript)
    try:
        if transcript.saved:
            return _saved_archive(transcript, messages)
        messages = [event | {"audience": audience} for event in messages]
        return Archive(transcript.format, messages, _settings_decisions(transcript))
    except (InputError, SettingsError) as error:
        raise InputError(f"{transcript.name}: {error}") from None


def _marks_on(log: LogCache, memories: UserMemories) -> list[Mark]:
    """Return the marks that hide something in this log. The others stay private."""
    forgotten = Forgotten(memories.marks_from_elsewhere(log.handle))
    if not forgotten:
        return []
    hidden = [
        (sentence, message.role, at)
        for message, at in zip(log.messages, log.times, strict=True)
        for sentence in sentences(message.full_text)
        if forgotten.hides(sentence, message.role, at)
    ]
    return [
        mark
        for mark in forgotten.marks
        if any(starmap(Forgotten([mark]).hides, hidden))
    ]


def _export_memory(memory: Memory) -> dict[str, Any]:
    fields = plain(asdict(memory))
    return {name: fields[name] for name in _MEMORY_FIELDS}


def _message_events(transcript: Transcript) -> list[Event]:
    """A message with no time has that of the one before, or else the first known."""
    known = [at for at in transcript.times if at is not None]
    at = known[0] if known else time.time()
    events: list[Event] = []
    for message, given in zip(transcript.messages, transcript.times, strict=True):
        if given is not None:
            at = given
        events.append({"kind": "message", "at": at, "message": message})
    return events


def _settings_decisions(transcript: Transcript) -> list[Event]:
    """Return the decision that sets a file's format and its system prompt, if any."""
    values = Settings(system=transcript.system).chosen()
    if transcript.format != "chat":
        values["format"] = transcript.format
    if not values:
        return []
    return [{"kind": "settings", "length": 0, "values": values, "turn": 0}]


def _saved_archive(transcript: Transcript, messages: list[Event]) -> Archive:
    header = transcript.header
    version = header.get("version")
    if version != VERSION:
        raise InputError(
            f"it has format {version!r:.20}, and this release reads {VERSION}; "
            "upgrade context-mode"
        )
    _check_fields(header, _HEADER_FIELDS, "the file")
    for id, index in header["ids"].items():
        if not (isinstance(index, int) and 0 <= index < len(messages)):
            raise InputError(
                f'"ids" gives {id!r:.60} the message {index!r:.20}, '
                "which does not exist"
            )
        messages[index]["id"] = id
    for index in _quoted_places(header, len(messages)):
        messages[index]["quoted"] = True
    checksums = _for_each_message(header, "signed_over", int, "a number")
    for event, checksum in zip(messages, checksums, strict=False):
        if checksum is not None:
            event["signed_over"] = checksum
    audiences = _for_each_message(header, "audiences", str, "a name")
    for event, audience in zip(messages, audiences, strict=False):
        if audience:
            event["audience"] = audience

    decisions = plain(header["decisions"])
    for number, decision in enumerate(decisions, 1):
        _check_decision(decision, f"decision {number}", len(messages))
    _check_settings(decisions)
    numbered = enumerate(header["memories"], 1)
    memories = [_read_memory(value, f"memory {number}") for number, value in numbered]
    return Archive(
        transcript.format,
        messages,
        decisions,
        header["id"],
        header["user"],
        memories,
        _read_marks(header.get("forgotten", [])),
    )


def _read_marks(values: Any) -> list[Mark]:
    if not isinstance(values, list):
        raise InputError('"forgotten" must be a list')
    marks = []
    for number, value in enumerate(values, 1):
        name = f'item {number} of "forgotten"'
        _check_fields(value, _MARK_FIELDS, name)
        if value["kind"] not in (None, *WHOLE_KINDS):
            raise InputError(f"{name} is of the unknown kind {value['kind']!r:.60}")
        fields = {field: value[field] for field in _MARK_FIELDS}
        fields["at"] = seconds(value["at"], f"the time of {name}")
        fields["terms"] = frozenset(map(str, value["terms"]))
        marks.append(Mark(**fields))
    return marks


def _quoted_places(header: dict[str, Any], length: int) -> list[int]:
    places = header.get("quoted", [])
    if not isinstance(places, list) or not all(
        isinstance(index, int) and 0 <= index < length for index in places
    ):
        raise InputError('"quoted" must list the places of messages that exist')
    return places


def _for_each_message(
    header: dict[str, Any], field: str, kind: type, noun: str
) -> list[Any]:
    values = header.get(field, [])
    if not isinstance(values, list) or not all(
        each is None or isinstance(each, kind) for each in values
    ):
        raise InputError(f'"{field}" must list {noun} or null for each message')
    return values


def _check_decision(decision: Event, name: str, length: int) -> None:
    _check_fields(decision, {"kind": str, "length": int}, name)
    kind = decision["kind"]
    if kind not in FIELDS:
        raise InputError(f"{name} is of the unknown kind {kind!r:.60}")
    _check_fields(decision, FIELDS[kind], name)
    if kind == "summary" and not 0 <= decision["start"] < decision["end"] <= length:
        raise InputError(f"{name} covers messages that do not exist")
    if kind == "sweep":
        decision["at"] = seconds(decision["at"], f"the time of {name}")


def _check_settings(decisions: list[Event]) -> None:
    Settings.of(Decisions.of(decisions).settings)
    for decision in decisions[len(_first_decisions(decisions)) :]:
        if decision["kind"] == "settings" and "format" in decision["values"]:
            raise InputError("its decisions set the format after the first message")


def _first_decisions(decisions: list[Event]) -> list[Event]:
    """Return those that were made before any message was added."""
    return list(takewhile(lambda event: not event["length"], decisions))


def _read_memory(value: Any, name: str) -> Memory:
    if isinstance(value, dict):
        value = {"speaker": None, **value}  # a file may leave it out
    _check_fields(value, _MEMORY_FIELDS, name)
    fields = {field: value[field] for field in _MEMORY_FIELDS}
    fields["at"] = seconds(value["at"], f"the time of {name}")
    fields["keywords"] = list(map(str, value["keywords"]))
    return Memory(**fields)


def _check_fields(value: object, fields: dict[str, Any], name: str) -> None:
    given = value if isinstance(value, dict) else {}
    for field, kind in fields.items():
        if field not in given or not isinstance(given[field], kind):
            raise InputError(f'{name} lacks a valid "{field}"')
