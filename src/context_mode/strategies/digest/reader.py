"""Remembers what the digest has read of each message, so that it reads it once."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")

_MOST_READINGS = 3000


class Reader:
    def __init__(self) -> None:
        self._readings: dict[tuple[int, Hashable], Any] = {}
        self._end = 0  # no message from here on has a reading

    def truncate(self, length: int) -> None:
        """Forget the messages from this index on."""
        if length < self._end:
            readings = self._readings.items()
            self._readings = {key: value for key, value in readings if key[0] < length}
            self._end = length

    def memo(self, index: int, key: Hashable, make: Callable[..., T], *given: Any) -> T:
        """Remember `make(*given)`, which depends on no message after `index`."""
        if (index, key) not in self._readings:
            if len(self._readings) == _MOST_READINGS:
                self._readings.clear()
            self._readings[index, key] = make(*given)
            self._end = max(self._end, index + 1)
        value: T = self._readings[index, key]
        return value
