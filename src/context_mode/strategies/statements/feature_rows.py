"""Finds the row of a feature among the model's weights."""

from bisect import bisect_left
from collections.abc import Callable
from itertools import count

import numpy as np
from numpy.typing import NDArray

# So many searches take about as long as making the dict.
_MOST_SEARCHES = 10_000


class FeatureRows:
    """The features, given as sorted lines of UTF-8.

    A dict of them all takes a tenth of a second to make, and a new process that reads
    one message needs only a few. So the first ones are searched for.
    """

    def __init__(self, lines: NDArray[np.uint8]) -> None:
        self.get: Callable[[str], int | None] = self._search
        self._lines = lines.tobytes()
        breaks = np.flatnonzero(lines == ord("\n"))
        self._starts = np.concatenate([[0], breaks + 1, [len(lines) + 1]]).data
        self._rows = range(len(self._starts) - 1)
        self._searches = count(1)

    def _search(self, feature: str) -> int | None:
        if next(self._searches) == _MOST_SEARCHES:
            features = self._lines.decode().split("\n")
            self.get = dict(zip(features, self._rows, strict=True)).get
        wanted = feature.encode(errors="surrogatepass")
        row = bisect_left(self._rows, wanted, key=self._line)
        if row in self._rows and self._line(row) == wanted:
            return row
        return None

    def _line(self, row: int) -> bytes:
        return self._lines[self._starts[row] : self._starts[row + 1] - 1]
