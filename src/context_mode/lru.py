"""The one eviction policy of all our caches: the least recently used goes first."""

import math
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class LRUCache(Generic[K, V]):
    """A mapping bounded by its number of entries and, optionally, by their weight.

    The latest `spared` entries stay, whatever they weigh. `on_evict` is told of each
    entry that the bounds push out. It takes no lock: threads must bring their own.
    """

    def __init__(
        self,
        max_entries: float = math.inf,
        *,
        max_weight: float = math.inf,
        spared: int = 0,
        on_evict: Callable[[K, V], object] | None = None,
    ) -> None:
        self._max_entries = max_entries
        self._max_weight = max_weight
        self._spared = spared
        self._on_evict = on_evict
        self._values: OrderedDict[K, V] = OrderedDict()
        self._weights: dict[K, int] = {}
        self._weight = 0

    def __len__(self) -> int:
        return len(self._values)

    def __contains__(self, key: K) -> bool:
        return key in self._values

    def __iter__(self) -> Iterator[K]:
        """Iterate over the keys, from the least recently used."""
        return iter(self._values)

    def values(self) -> list[V]:
        """Return the values, from the least recently used. This is not a use."""
        return list(self._values.values())

    def get(self, key: K) -> V | None:
        value = self._values.get(key)
        if value is not None:
            self._values.move_to_end(key)
        return value

    def get_or_make(self, key: K, make: Callable[[], V]) -> V:
        value = self.get(key)
        if value is None:
            value = make()
            self.put(key, value)
        return value

    def put(self, key: K, value: V, weight: int = 0) -> None:
        self._values[key] = value
        self._values.move_to_end(key)
        if self._weights:
            self._weight -= self._weights.pop(key, 0)
        if weight:
            self._weights[key] = weight
            self._weight += weight
        while self._is_over_bounds():
            self._evict_oldest()

    def pop(self, key: K) -> V | None:
        self._weight -= self._weights.pop(key, 0)
        return self._values.pop(key, None)

    def discard_where(self, condition: Callable[[K], bool]) -> None:
        # Going through an OrderedDict in its order would hash every key again.
        for key in list(filter(condition, dict.keys(self._values))):
            self.pop(key)

    def clear(self) -> None:
        self._values.clear()
        self._weights.clear()
        self._weight = 0

    def _is_over_bounds(self) -> bool:
        if len(self._values) > self._max_entries:
            return True
        return self._weight > self._max_weight and len(self._values) > self._spared

    def _evict_oldest(self) -> None:
        key, value = self._values.popitem(last=False)
        self._weight -= self._weights.pop(key, 0)
        if self._on_evict is not None:
            self._on_evict(key, value)
