"""Reads each message for the digest once, and only when it is needed."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

from context_mode.lru import LRUCache
from context_mode.messages.message import Entry
from context_mode.strategies.digest.judging import has_identifier, lines_of
from context_mode.strategies.digest.lines import Line
from context_mode.strategies.digest.scope import Scope
from context_mode.strategies.protocols import RuleTracker

T = TypeVar("T")

_MOST_READINGS = 4000


class Reader:
    def __init__(self, rules: RuleTracker) -> None:
        self._rules = rules
        self._readings: LRUCache[tuple[int, Hashable], Any] = LRUCache(_MOST_READINGS)
        self._end = 0  # no message from here on has a reading
        self._lasting: list[int] = []  # among the first `_scanned` messages
        self._scanned = 0

    def truncate(self, length: int) -> None:
        """Forget the messages from this index on."""
        if length < self._end:
            self._readings.discard_where(lambda key: key[0] >= length)
            self._end = length
        del self._lasting[bisect_left(self._lasting, length) :]
        self._scanned = min(self._scanned, length)

    def memo(self, index: int, key: Hashable, make: Callable[[], T]) -> T:
        """Remember a value that depends on `key`, and on no message after `index`."""
        self._end = max(self._end, index + 1)
        # In a tuple, since the cache can't hold None.
        reading: tuple[T] = self._readings.get_or_make((index, key), lambda: (make(),))
        return reading[0]

    def lines(self, scope: Scope, index: int) -> list[Line]:
        """Return the scored sentences of a message. The caller doesn't change them."""
        last = min(index + 1, scope.moment)

        def read() -> list[Line]:
            entries = scope.entries
            previous = entries[index - 1] if index else None
            following = entries[last] if last > index else None
            return lines_of(entries[index], previous, following, self._rules)

        return self.memo(last, index, read)

    def lasting(self, entries: Sequence[Entry], end: int, most: int) -> list[int]:
        """Return the latest messages before `end` with an identifier or a likely rule.

        Such a message competes however old it is.
        """
        for entry in entries[self._scanned : end]:
            if entry.index in self._rules.doubtful or has_identifier(entry):
                self._lasting.append(entry.index)
        self._scanned = max(self._scanned, end)
        count = bisect_left(self._lasting, end)
        return self._lasting[max(0, count - most) : count]
