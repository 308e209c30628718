"""The process's one cache of derived state. All of it can be made again from a log."""

import os
import random
import sys
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from itertools import islice
from typing import Any

# Values are weighed in characters of text. With its indexes, each takes about so much.
BYTES_PER_CHARACTER = 4
MOST_CHARACTERS = 64_000_000  # unless the cache is resized

# The cache holds one small value for each so many characters of its size. A shared
# value weighs at least that, since it keeps its store open.
_SLOT_CHARACTERS = 125_000
# Values below this weight are quick to make again. However many there are, they push
# out only each other.
_SMALL_CHARACTERS = 32_000
# One request may use so many values. They must not push each other out, however large.
_SPARED = 2
# A value that has not been used for this long is taken to be of an ended conversation.
_IDLE_SECONDS = 600.0
_READERS_OF_TEXT = (
    "context_mode.text",
    "context_mode.strategies",
    "context_mode.planning",
)

Rating = Callable[[Any], int]


@dataclass(slots=True)
class _Entry:
    key: Hashable
    least_characters: int = 0
    characters: int = 0
    used_at: float = 0.0


class Cache:
    """Holds values under keys. A key may have several, and threads may share the cache.

    When it is full, idle values go first, and then any at random. Conversations take
    turns, so the least recently used is the next to be needed: evicting that one would
    turn every hit into a miss as soon as there was one conversation too many.
    """

    def __init__(self) -> None:
        self._most_characters = MOST_CHARACTERS
        self._random = random.Random(0)
        self.clear()

    def clear(self) -> None:
        """Start afresh, with a new lock, since after a fork the old may be held."""
        self._lock = threading.Lock()
        self._by_key: dict[Hashable, list[Any]] = {}
        # By value, from the least recently used.
        self._entries: OrderedDict[Any, _Entry] = OrderedDict()
        self._small: OrderedDict[Any, _Entry] = OrderedDict()
        self._characters = 0

    def resize(self, megabytes: float) -> None:
        """Set about how much memory the values may take."""
        with self._lock:
            self._most_characters = int(megabytes * 1_000_000 / BYTES_PER_CHARACTER)
            self._evict()

    def shared(self, key: Hashable, make: Callable[[], Any]) -> Any:
        """Return the one value of this key, making it if there is none."""
        with self._lock:
            if key not in self._by_key:
                self._add(make(), _Entry(key, _SLOT_CHARACTERS), characters=0)
            return self._by_key[key][0]

    def peek(self, key: Hashable, rate: Rating) -> Any:
        """Return the value that `borrow` would, and leave it in place."""
        with self._lock:
            return self._best(key, rate)

    def borrow(self, key: Hashable, rate: Rating) -> Any:
        """Take out the value of this key that rates highest above 0, or return None.

        Of equals, it is the latest. Nobody else gets it until it is put back.
        """
        with self._lock:
            value = self._best(key, rate)
            self._drop(value)
            return value

    def put(self, key: Hashable, value: Any, characters: int) -> None:
        """Add a value to those of a key, or put back one that was borrowed."""
        with self._lock:
            self._drop(value)
            self._add(value, _Entry(key), characters)

    def touch(self, value: Any, characters: int) -> None:
        """Note that a value was used, and how large it is now."""
        with self._lock:
            if value in self._entries:
                self._touch(value, characters)

    def drop(self, value: Any) -> None:
        """Remove a value, if it is held."""
        with self._lock:
            self._drop(value)

    def drop_unused(self, seconds: float) -> None:
        """Remove the values that have not been used for so long."""
        since = time.monotonic() - seconds
        with self._lock:
            for value, entry in list(self._entries.items()):
                if entry.used_at <= since:
                    self._drop(value)

    # The methods below need the lock to be held.

    def _best(self, key: Hashable, rate: Rating) -> Any:
        best = None
        best_rating = 0
        for value in reversed(self._by_key.get(key, ())):
            rating = rate(value)
            if rating > best_rating:
                best = value
                best_rating = rating
        return best

    def _add(self, value: Any, entry: _Entry, characters: int) -> None:
        self._by_key.setdefault(entry.key, []).append(value)
        self._entries[value] = entry
        self._touch(value, characters)

    def _touch(self, value: Any, characters: int) -> None:
        entry = self._entries[value]
        characters = max(characters, entry.least_characters)
        self._characters += characters - entry.characters
        entry.characters = characters
        entry.used_at = time.monotonic()
        self._entries.move_to_end(value)
        self._small.pop(value, None)
        if characters < _SMALL_CHARACTERS:
            self._small[value] = entry
        self._evict()

    def _evict(self) -> None:
        most_small = max(_SPARED, self._most_characters // _SLOT_CHARACTERS)
        while len(self._small) > most_small:
            self._drop(self._victim_among(self._small))
        while self._characters > self._most_characters and len(self._entries) > _SPARED:
            self._drop(self._victim_among(self._entries))

    def _victim_among(self, entries: OrderedDict[Any, _Entry]) -> Any:
        oldest = next(iter(entries))
        if time.monotonic() - entries[oldest].used_at > _IDLE_SECONDS:
            return oldest
        place = self._random.randrange(len(entries) - _SPARED)
        return next(islice(entries, place, None))

    def _drop(self, value: Any) -> None:
        entry = self._entries.pop(value, None)
        if entry is None:
            return
        self._small.pop(value, None)
        self._characters -= entry.characters
        values = self._by_key[entry.key]
        values.remove(value)
        if not values:
            del self._by_key[entry.key]


def drop_texts(unused_seconds: float = 0) -> None:
    """Let go of people's words, which may have been erased from their store since.

    Beside the cache, they are in the functions that remember their latest results.
    """
    cache.drop_unused(unused_seconds)
    for name, module in list(sys.modules.items()):
        if name.startswith(_READERS_OF_TEXT):
            for member in list(vars(module).values()):
                # One with no limit holds a model or a pattern, and nobody's words.
                if hasattr(member, "cache_info") and member.cache_info().maxsize:
                    member.cache_clear()


cache = Cache()
if hasattr(os, "register_at_fork"):
    # The parent's threads may hold the cache's lock, or that of any value in it.
    os.register_at_fork(after_in_child=cache.clear)
