"""Chooses where a prompt gets cache markers, for the models that need them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from context_mode.formats import markers
from context_mode.messages.message import Entry, Message, Role, join_texts
from context_mode.messages.models import facts_of
from context_mode.planning.draft import Draft, Rendered
from context_mode.planning.history_index import HistoryIndex
from context_mode.planning.request import Request
from context_mode.planning.settings import Settings

MARKED = "marked"  # the edit, which changes nothing that the model reads

_LEAST_SYSTEM_TOKENS = 1024  # few models cache less
_MOST_SKIPPED = 20  # messages that can't hold a marker, as far as a provider looks back


class PrefixEnd(NamedTuple):
    place: int  # of a message of the prompt
    parts: int = 0  # if it is inside that message, how many of its parts come before


class CacheMarking:
    def __init__(
        self, history: HistoryIndex, settings: Settings, request: Request
    ) -> None:
        self._codec = history.codec
        self._entries = history.entries
        self._settings = settings
        self._request = request

    def apply(self, items: list[Rendered], draft: Draft) -> list[Rendered]:
        """Return the messages with our markers, and no more in all than is allowed."""
        if self._request.as_given and _is_whole_history(items, draft):
            return items
        field = self._field()
        if field is None:
            return items
        items = items.copy()
        room = self._make_room(items, field)
        ends = stable_ends(items, draft, self._entries)
        for end in ends[: self._codec.most_added_markers]:
            if room <= 0:
                break
            if end.parts:
                is_added = self._mark_inside(items, end, field)
            else:
                is_added = self._mark(items, end.place, field)
            if is_added:
                room -= 1
        markers.settle([item.message.payload for item in items])
        return items

    def _field(self) -> str | None:
        """Return the marker's field, if the model needs one and the format has it."""
        wanted = self._settings.cache_marks
        if wanted is False:
            return None
        facts = facts_of(self._settings.model)
        fields = self._codec.marker_fields
        if facts.marker in fields:
            return facts.marker
        if facts.marker and self._codec.converts_markers:
            return fields[0]
        is_unknown = self._settings.model is None or facts.window is None
        if wanted and is_unknown and fields:
            return fields[0]
        return None

    def _make_room(self, items: list[Rendered], field: str) -> int:
        """Return how many markers are free, once the caller's are within the limit.

        A log collects the markers of every turn. The oldest go, but not the system
        prompt's.
        """
        held = [len(self._codec.markers_in(item.message, field)) for item in items]
        in_tools = list(markers.holders(self._request.tools, field))
        room = markers.MOST_MARKERS[field] - len(in_tools) - sum(held)
        if self._request.as_given:
            return room  # a cut adds none, so any excess was the caller's to send
        for place, item in enumerate(items):
            if room >= 0:
                break
            if held[place] and item.message.role != "system":
                dropped = min(held[place], -room)
                message = self._codec.without_markers(item.message, field, dropped)
                items[place] = _remarked(item, message)
                room += dropped
        return room

    def _mark(self, items: list[Rendered], end: int, field: str) -> bool:
        """Mark the last message up to `end` that can be. Tell whether one was added."""
        for place in range(end, max(-1, end - _MOST_SKIPPED), -1):
            item = items[place]
            if self._codec.markers_in(item.message, field):
                return False
            marker = markers.new_marker(field)
            if message := self._codec.with_marker(item.message, field, marker):
                items[place] = _remarked(item, message)
                return True
        return False

    def _mark_inside(self, items: list[Rendered], end: PrefixEnd, field: str) -> bool:
        """Mark the first parts of a message. Tell whether a marker was added."""
        item = items[end.place]
        parts = item.message.parts
        opening = self._codec.with_parts(item.message, parts[: end.parts])
        if self._codec.markers_in(opening, field):
            return False
        marked = self._codec.with_marker(opening, field, markers.new_marker(field))
        if marked is None:
            return False
        message = self._codec.with_parts(marked, (*marked.parts, *parts[end.parts :]))
        items[end.place] = _remarked(item, message)
        return True


def stable_ends(
    items: list[Rendered], draft: Draft, entries: Sequence[Entry]
) -> list[PrefixEnd]:
    """Return the places at which a prefix is worth caching, the best first.

    The first is written for the next request. The others were written for earlier
    ones, and a provider may find an entry only where it is marked again.
    """
    roles = [item.message.acts_as for item in items]
    users = [place for place, role in enumerate(roles) if role == "user"]
    reply = _start_of_last_reply(roles)
    answered = [place for place in users if place < reply]

    ends = [PrefixEnd(len(items) - 1)]
    has_tail = bool(draft.tails and draft.tails[max(draft.tails)])
    if has_tail and len(users) > len(answered):
        ends = [PrefixEnd(users[-1] - 1)]  # its tail will be gone in the next turn
    if reply > 0 and roles[reply - 1] == "tool":
        ends.append(PrefixEnd(reply - 1))
    if users and (parts := _task_parts(items[users[0]], entries)):
        ends.append(PrefixEnd(users[0], parts))
    if answered:
        ends.append(PrefixEnd(answered[-1] - 1))
    if roles[:1] == ["system"] and items[0].tokens >= _LEAST_SYSTEM_TOKENS:
        ends.append(PrefixEnd(0))  # it outlasts a compaction
    return [end for end in dict.fromkeys(ends) if end.place >= 0]


def _task_parts(item: Rendered, entries: Sequence[Entry]) -> int:
    """Return how many parts of a user message are a request that our sections follow.

    That request stays as it is through the compactions of a tool loop.
    """
    sources, _, context = item.provenance
    if not (sources and context):
        return 0
    request = entries[sources[0]].message.parts
    parts = item.message.parts
    if len(parts) <= len(request):
        return 0
    if join_texts(parts[: len(request)]) != join_texts(request):
        return 0
    return len(request)


def _remarked(item: Rendered, message: Message) -> Rendered:
    """Return an item with its message written anew, with other markers."""
    message = replace(message, report=item.message.report)
    return item.edited(message, item.tokens, MARKED)


def _is_whole_history(items: list[Rendered], draft: Draft) -> bool:
    turns = [item for item in items if item.message.role != "system"]
    return not (draft.cut or any(item.provenance.edits for item in turns))


def _start_of_last_reply(roles: list[Role]) -> int:
    """Return the place of the last reply's first message, or -1 if there is none."""
    place = len(roles) - 1
    while place >= 0 and roles[place] != "assistant":
        place -= 1
    while place > 0 and roles[place - 1] == "assistant":
        place -= 1
    return place
