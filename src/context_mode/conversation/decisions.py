"""What was decided about a conversation, as events of its log, and their sum."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from context_mode.planning.request import Summary
from context_mode.stores.base import Event

# Every decision also has "length": the number of messages when it was made.
FIELDS: dict[str, dict[str, Any]] = {
    "settings": {"values": dict, "turn": int},
    "pin": {"text": str},
    "unpin": {"text": str, "message": int | None},  # where the rule was found
    "restore": {"text": str, "message": int},  # undoes the unpinning of a found rule
    "summary": {"start": int, "end": int, "text": str},
    "thaw": {},
    "sweep": {"at": int | float},
}


class Sweep(NamedTuple):
    length: int  # of the log
    at: float  # the time up to which it was idle


@dataclass(slots=True)
class Decisions:
    events: list[Event] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)  # replaced, never changed
    switched: int = 0  # the turn at which the mode was chosen
    pins: list[str] = field(default_factory=list)
    unpinned: dict[tuple[int, str], int] = field(default_factory=dict)
    summaries: list[Summary] = field(default_factory=list)
    thaws: frozenset[int] = frozenset()
    swept: Sweep | None = None

    @classmethod
    def of(cls, events: list[Event]) -> "Decisions":
        decisions = cls()
        for event in events:
            decisions.apply(event)
        return decisions

    def apply(self, event: Event) -> None:
        self.events.append(event)
        length = event["length"]
        match event["kind"]:
            case "settings":
                self._change_settings(event["values"], event["turn"])
            case "pin" if event["text"] not in self.pins:
                self.pins.append(event["text"])
            case "unpin" if event["message"] is not None:
                self.unpinned[event["message"], event["text"]] = length
            case "unpin":
                self.pins = [pin for pin in self.pins if pin != event["text"]]
            case "restore":
                self.unpinned.pop((event["message"], event["text"]), None)
            case "summary":
                summary = Summary(event["start"], event["end"], event["text"], length)
                self.summaries.append(summary)
            case "thaw":
                self.thaws |= {length}
            case "sweep":
                self.swept = Sweep(length, event["at"])

    def retracted(self, length: int) -> "Decisions":
        """Return them without those about the messages from `length` on.

        Settings, and pins made by hand, outlive a rewind.
        """
        kept = []
        for event in self.events:
            if _needed_length(event) <= length:
                kept.append(event | {"length": min(event["length"], length)})
        return Decisions.of(kept)

    def _change_settings(self, values: dict[str, Any], turn: int) -> None:
        merged = (self.settings | values).items()
        self.settings = {name: value for name, value in merged if value is not None}
        if "mode" in values:
            self.switched = turn


def _needed_length(event: Event) -> int:
    """Return how many messages the log must hold for a decision to make sense."""
    match event["kind"]:
        case "unpin" | "restore" if event["message"] is not None:
            return int(event["message"]) + 1
        case "summary":
            return int(event["end"])
        case "thaw" | "sweep":
            return int(event["length"])
    return 0
