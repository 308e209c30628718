"""A conversation to measure: its messages, its clock, and how it was set up."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Self

from context_mode import (
    Conversation,
    InputError,
    MemoryStore,
    Prompt,
    Settings,
    SettingsError,
)
from context_mode.evaluation.material import LANGUAGES
from context_mode.formats import ProviderCodec, codec_named
from context_mode.messages.values import Payload
from context_mode.planning.request import accept_tools
from context_mode.text.identification import language_of
from context_mode.transcripts import Transcript

START = datetime(2025, 3, 3, 9, tzinfo=UTC).timestamp()
PACE = 60.0  # seconds from one message to the next, where the file has no times


@dataclass(slots=True)
class Recording:
    name: str
    messages: list[Payload] = field(default_factory=list)
    times: list[float] = field(default_factory=list)
    timed: bool = True  # False if the times are ours
    tools: list[Any] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    pins: list[str] = field(default_factory=list)  # those that were pinned by hand

    @classmethod
    def of(cls, transcript: Transcript, use_times: bool = True) -> Self:
        recording = cls(transcript.name, transcript.messages)
        # Loading checks a saved file, and gives a time to each message that lacks one.
        loaded = Conversation.load(transcript, store=MemoryStore())
        recording.timed = use_times and any(at is not None for at in transcript.times)
        if recording.timed:
            recording.times = [at.timestamp() for at in loaded.times]
        else:
            recording.times = paced(START, len(transcript.messages))
        recording.settings = loaded.settings.chosen()
        if transcript.saved:
            recording.pins = [pin.text for pin in loaded.pins if pin.message is None]
        loaded.delete()
        try:
            if transcript.saved:
                # Loading asks less of a saved message than adding it again will.
                for number, message in enumerate(transcript.messages, 1):
                    recording.codec.accept(message, number)
            recording.tools = accept_tools(transcript.tools)
            recording.settings |= Settings(system=transcript.system).chosen()
        except (InputError, SettingsError) as error:
            raise InputError(f"{transcript.name}: {error}") from None
        return recording

    @property
    def codec(self) -> ProviderCodec:
        return codec_named(self.settings.get("format"))

    @property
    def language(self) -> str:
        """Of the languages that have plants, the one that the user writes in most."""
        messages = map(self.codec.read, self.messages)
        counts = Counter(
            language_of(message.own_text)
            for message in messages
            if message.role == "user" and message.own_text
        )
        return max(LANGUAGES, key=counts.__getitem__)

    @property
    def has_calls(self) -> bool:
        return any(self.codec.read(message).calls for message in self.messages)

    def empty_conversation(self, **changes: Any) -> Conversation:
        """Return one in memory that is set up as this one was, but for `changes`."""
        chat = Conversation(**self.settings | changes)
        for text in self.pins:
            chat.pin(text)
        return chat


def paced(start: float, count: int) -> list[float]:
    return [start + PACE * number for number in range(count)]


def texts_of(messages: list[Payload], codec: ProviderCodec) -> list[str]:
    """Return all that can be read in each message, calls and results included."""
    return [codec.read(message).full_text for message in messages]


def all_messages(prompt: Prompt) -> list[Payload]:
    """Return a prompt as one list, also where its system prompt is sent apart."""
    if prompt.system is None:
        return prompt.messages
    system = codec_named(prompt.format).compose("system", prompt.system, {})
    return [system, *prompt.messages]
