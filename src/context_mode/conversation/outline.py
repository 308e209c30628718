"""What a list of conversations shows of each, found without reading its whole log.

Now and then a write adds the log's outline to its last event. A reader starts from the
latest of those, and reads on to the end.
"""

from collections.abc import Sequence
from typing import NamedTuple

from context_mode.conversation.damage import reading_stored
from context_mode.formats import codec_named
from context_mode.stores.base import Event, Handle, SeekingStore, Store

OUTLINE_FIELD = "outline"

# An outline is among the last so many events. With fewer, a log would be larger.
_EVENTS_APART = 16
_OPENING_MESSAGES = 10  # the opening is looked for among so many


class Outline(NamedTuple):
    """Its fields are stored in this order. They hold no text, so none is redacted."""

    messages: int = 0
    format: str | None = None
    # The first message in the user's own words: its place, and that of its event.
    opening: int | None = None
    opening_event: int | None = None

    def after(self, events: Sequence[Event], start: int) -> "Outline":
        """Return it with these events, the first of which has the position `start`."""
        messages, format, opening, opening_event = self
        for position, event in enumerate(events, start):
            if event["kind"] == "message":
                is_sought = opening is None and messages < _OPENING_MESSAGES
                if is_sought and _own_text(event, format):
                    opening = messages
                    opening_event = position
                messages += 1
            elif event["kind"] == "retract":
                messages = event["length"]
                if opening is not None and opening >= messages:
                    opening = None
                    opening_event = None
            elif event["kind"] == "settings":
                format = event["values"].get("format", format)
        return Outline(messages, format, opening, opening_event)

    def stamped(self, events: Sequence[Event], start: int) -> Sequence[Event]:
        """Return the events to write next, with an outline if one is due."""
        if start // _EVENTS_APART == (start + len(events)) // _EVENTS_APART:
            return events
        outline = list(self.after(events, start))
        return [*events[:-1], events[-1] | {OUTLINE_FIELD: outline}]


def count_and_opening(store: Store, handle: Handle, length: int) -> tuple[int, str]:
    """Return the number of a log's messages, and the first words of its user.

    The log must have at least `length` events.
    """
    with reading_stored("the conversation", handle.id):
        outline = _read_outline(store, handle, length)
        if outline.opening_event is None:
            return outline.messages, ""
        if isinstance(store, SeekingStore):
            event = store.read_event(handle, outline.opening_event)
        else:
            event = store.read(handle, outline.opening_event)[0]
        return outline.messages, _own_text(event, outline.format)


def _read_outline(store: Store, handle: Handle, length: int) -> Outline:
    start = max(0, length - _EVENTS_APART)
    events = store.read(handle, start)
    for place in reversed(range(len(events))):
        if OUTLINE_FIELD in events[place]:
            outline = Outline(*events[place][OUTLINE_FIELD])
            return outline.after(events[place + 1 :], start + place + 1)
    if start:  # an earlier release wrote it
        events = store.read(handle, 0)
    return Outline().after(events, 0)


def _own_text(event: Event, format: str | None) -> str:
    message = codec_named(format).read(event["message"])
    if message.role != "user":
        return ""
    return message.own_text
