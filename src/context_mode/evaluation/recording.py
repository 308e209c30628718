"""A conversation to measure: its messages, its clock, and how it was set up."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from context_mode import Conversation, MemoryStore
from context_mode.core.messages import Message, text_of
from context_mode.files import Transcript
from context_mode.memory.text import language_of

START = datetime(2025, 3, 3, 9, tzinfo=UTC).timestamp()
PACE = 60.0  # seconds from one message to the next, where nothing says

_SIZING = ("budget", "window", "model")


@dataclass(slots=True)
class Recording:
    name: str
    messages: list[Message] = field(default_factory=list)
    times: list[float] = field(default_factory=list)
    timed: bool = True  # False if the times are ours
    tools: Any = None
    settings: dict[str, Any] = field(default_factory=dict)
    pins: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, transcript: Transcript) -> "Recording":
        timed = any(at is not None for at in transcript.times)
        loaded = Conversation.load(transcript, store=MemoryStore())
        times = [at.timestamp() for at in loaded.times] if timed else paced(START, len(transcript.messages))
        recording = cls(transcript.name, transcript.messages, times, timed, transcript.header.get("tools"))
        if transcript.saved:
            recording.settings = loaded.settings.chosen()
            recording.pins = [pin.text for pin in loaded.pins if pin.message is None]
        loaded.delete()
        return recording

    @property
    def language(self) -> str:
        """The one that most of the user's messages are in."""
        languages = [language_of(text_of(message)) for message in self.messages if message["role"] == "user"]
        return "zh" if languages.count("zh") > languages.count("en") else "en"

    def blank(self, **options: Any) -> Conversation:
        """An empty conversation in memory that is set up as this one was, but for the options that are not None."""
        given = {name: value for name, value in options.items() if value is not None}
        # A saved budget would silently overrule a window or a model that was asked for.
        overruled = ("budget", "window") if any(name in given for name in _SIZING) else ()
        chat = Conversation(**{name: value for name, value in self.settings.items() if name not in overruled} | given)
        for text in self.pins:
            chat.pin(text)
        return chat


def paced(start: float, count: int) -> list[float]:
    return [start + PACE * number for number in range(count)]
