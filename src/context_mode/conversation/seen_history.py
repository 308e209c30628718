"""Recognises a list that was planned before, so that only its new part is read.

Messages are compared with copies, which is far cheaper than hashing them. Identity
would not do: frameworks rebuild their messages, and users change them in place.
"""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from context_mode.cache import cache
from context_mode.conversation.indexed_log import IndexedLog
from context_mode.errors import BudgetError, InputError
from context_mode.formats import CHAT, CODECS, Codec, markers
from context_mode.formats.detection import FormatSigns, format_of
from context_mode.messages.message import Media, Message

Times = list[float | None] | None

_STRIDE = 64  # messages compared at once, in looking for the first that differs
_LEAST_EDITED = 4  # an edit among so many last messages, or the last tenth, is followed
_OPENING = slice(1, 8)  # where chats that open alike most often part


class Match(NamedTuple):
    """How a history stands to one that was planned before."""

    shared: int = 0  # the messages that need not be read again
    continues: bool = False  # otherwise it is an edit
    lineage: object = None


@contextmanager
def seen_history(
    history: list[Any],
    times: Times,
    codec: Codec | None,
    scope: Hashable,
    *,
    is_frozen: bool = False,
) -> Iterator["SeenHistory"]:
    """Lend what is known of a history, brought up to date.

    With no codec, the format is told from the messages. If the history `is_frozen`,
    nobody will change its messages. They are then kept in place of copies, and are
    recognised at once when the same objects come again.
    """
    given = _GivenHistory(history, codec)
    key = _key_of(history, times, codec, scope)
    seen: SeenHistory = cache.borrow(key, given.rate) or SeenHistory(codec)
    seen.catch_up(given, times, is_frozen)
    # It goes back after no other error, which may have left it half updated.
    try:
        yield seen
    except BudgetError:
        cache.put(key, seen, seen.log.characters)
        raise
    cache.put(key, seen, seen.log.characters)


def best_match(history: list[Any], codec: Codec, scope: Hashable) -> Match:
    """Tell how much `seen_history` would know of a history, without reading it."""
    given = _GivenHistory(history, codec)
    seen = cache.peek(_key_of(history, None, codec, scope), given.rate)
    return given.matches.get(seen, Match())


class _GivenHistory:
    """The caller's list, while it is compared with those that are known."""

    def __init__(self, history: list[Any], codec: Codec | None) -> None:
        self.history = history
        self.views = codec.views(history) if codec else history
        self.matches: dict[SeenHistory, Match] = {}
        self._messages: dict[tuple[Codec, int], Message | None] = {}

    def rate(self, known: "SeenHistory") -> int:
        """Rate a longer match higher. An edit counts half, since it may be a fork."""
        match = known.match(self)
        if match is None:
            return 0
        self.matches[known] = match
        if match.continues:
            return 1 + 2 * match.shared
        return match.shared

    def message_at(self, place: int, codec: Codec) -> Message | None:
        """Return one message as this codec reads it, or None if it can't."""
        if (codec, place) not in self._messages:
            try:
                message = codec.read(codec.accept(self.history[place], place + 1))
            except (IndexError, InputError):
                message = None
            self._messages[codec, place] = message
        return self._messages[codec, place]


class SeenHistory:
    """A wrong guess that it leads to a history costs time, and changes no prompt."""

    def __init__(self, codec: Codec | None) -> None:
        self.log = IndexedLog(codec or CHAT)
        self.lineage = object()  # replaced when the history does more than grow
        self._signs = None if codec else FormatSigns()
        self._views: list[Any] = []
        # Where the last edit was, and the view that it replaced.
        self._left_branch: tuple[int, list[Any]] | None = None

    def match(self, given: _GivenHistory) -> Match | None:
        """Return how a history follows from this one, or None if it is another."""
        length = len(self._views)
        settled = length - max(_LEAST_EDITED, length // 10)
        if settled > 1 and not self._may_share(given.views, settled):
            return None
        shared = self._shared_length(given)
        if shared < settled:
            return None
        if self._says_the_same(given, shared):
            return Match(shared, True, self.lineage)
        if settled <= 1 or self._is_left_branch(given.views):
            return None
        return Match(shared, False, self.lineage)

    def catch_up(self, given: _GivenHistory, times: Times, is_frozen: bool) -> None:
        history = given.history
        views = given.views
        shared, continues, _ = given.matches.get(self, Match(0, True))
        if not continues:
            self.lineage = object()
            self._left_branch = (shared, self._views[shared : shared + 1])
        if times and times[:shared] != self.log.times[:shared]:
            self.lineage = object()
            shared = 0
        if self._signs is not None:
            self._signs.extend(history[shared:], shared)
            if self._signs.format != self.log.codec.name:
                self.log = IndexedLog(CODECS[self._signs.format])
                shared = 0

        log = self.log
        codec = log.codec
        log.truncate(shared)
        del self._views[shared:]
        if shared and not _equal(self._views[:1], views[:1]):
            payload = codec.accept(history[0], 1)
            log.replace_opening(codec.read(payload))
            self._views[0] = codec.remember(views[0], payload)
        if is_frozen:
            # The latest messages are parsed anew, and the next request shares these.
            self._views[:shared] = views[:shared]
        for place in range(shared, len(history)):
            payload = codec.accept(history[place], place + 1)
            log.append(codec.read(payload), times[place] if times else None)
            view = views[place]
            self._views.append(view if is_frozen else codec.remember(view, payload))

    def _may_share(self, views: list[Any], length: int) -> bool:
        """Sample the first `length` messages, which rules out most other histories."""
        last = slice(length - 1, length)
        if not _equal(self._views[last], views[last]):
            return False
        return length < _OPENING.stop or _equal(self._views[_OPENING], views[_OPENING])

    def _shared_length(self, given: _GivenHistory) -> int:
        """Return how many messages are the same, an opening system message aside."""
        views = given.views
        end = min(len(views), len(self._views))
        if not end:
            return 0
        place = 1 if self._opens_with_system(given) else 0
        if _equal(self._views[place:end], views[place:end]):
            return end
        for stride in (_STRIDE, 1):
            while place + stride <= end:
                stretch = slice(place, place + stride)
                if not _equal(self._views[stretch], views[stretch]):
                    break
                place += stride
        return place

    def _opens_with_system(self, given: _GivenHistory) -> bool:
        """Tell whether both histories do. Many write it anew for every request."""
        if self.log.messages[0].role != "system":
            return False
        codec = self.log.codec
        opening = given.message_at(0, codec)
        if opening is None or opening.role != "system":
            return False
        return not codec.stands(opening, is_first=True)

    def _says_the_same(self, given: _GivenHistory, start: int) -> bool:
        """Compare the messages from `start` on, allowing for markers that moved."""
        for place in range(start, len(self._views)):
            known = self.log.messages[place]
            message = given.message_at(place, self.log.codec)
            if message is None or _content_of(message) != _content_of(known):
                return False
        return True

    def _is_left_branch(self, views: list[Any]) -> bool:
        """Tell whether both sides of an edit go on, so that each needs an entry."""
        if self._left_branch is None:
            return False
        place, replaced = self._left_branch
        return _equal(replaced, views[place : place + 1])


def _content_of(message: Message) -> tuple[str, str, list[Any]]:
    """Return what a message says and attaches, without its cache markers."""
    attached = []
    for part in message.parts:
        if isinstance(part, Media) and isinstance(part.payload, dict):
            attached.append(part.payload | dict.fromkeys(markers.FIELDS))
    return message.role, message.full_text, attached


def _key_of(
    history: list[Any], times: Times, codec: Codec | None, scope: Hashable
) -> Hashable:
    return "history", scope, codec, times is None, _opening_hash(history, codec)


def _opening_hash(history: list[Any], codec: Codec | None) -> int:
    """Return a hash of the first message after any system message, to file it under."""
    opening = history[:2]
    codec = codec or CODECS[format_of(opening)]
    for number, given in enumerate(opening, 1):
        try:
            message = codec.read(codec.accept(given, number))
        except InputError:
            break  # it is refused, or read as it should be, once the format is known
        if message.role != "system":
            return hash(message.text)
    return 0


def _equal(first: list[Any], second: list[Any]) -> bool:
    try:
        return first == second
    except Exception:  # such as an array, whose comparison has no single answer
        return False
