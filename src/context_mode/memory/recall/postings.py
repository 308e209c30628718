"""The passages that hold each term."""

from array import array
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence, Set
from functools import partial
from itertools import repeat
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Numbers: TypeAlias = "array[int]"  # of passages, in order
Pairs = tuple[NDArray[np.uint64], NDArray[np.uintc]]  # the key of the term, and the passage, of each posting

NO_PASSAGES = array("I")

_LEAST_LOOSE = 4_000  # terms; fewer are not worth packing
_LOOSE_SHARE = 0.02  # of the packed postings: packing takes longer as they grow, so it comes more seldom


class Postings:
    """A dict is quickest, but takes 200 bytes a term, and most of the pairs of characters in Chinese occur once.

    So now and then those terms are packed into sorted arrays, at 12 bytes each.
    """

    def __init__(self) -> None:
        self._loose: defaultdict[str, Numbers] = defaultdict(partial(array, "I"))
        self._packed: _Packed | None = None
        self._pack_at = _LEAST_LOOSE

    def add(self, terms: Set[str], number: int) -> int:
        """Note the terms of the next passage, and say how many of them are new."""
        loose, known = self._loose, len(self._loose)
        if self._packed and not "".join(terms).isascii():
            known += self._packed.holds(_packable([term for term in terms if term not in loose]))
        deque(map(array.append, [*map(loose.__getitem__, terms)], repeat(number)), 0)  # twice as fast as a loop
        new = len(loose) - known
        if len(loose) > self._pack_at:
            self._pack()
        return new

    def of(self, terms: list[str], end: int | None) -> list[Numbers]:
        """For each term, its passages; with `end`, those before it. The caller does not change them."""
        found = list(map(self._loose.get, terms, repeat(NO_PASSAGES)))
        if self._packed and not "".join(terms).isascii():
            older = self._packed.of(_packable(terms))
            found = [older[term] + later if term in older else later for term, later in zip(terms, found, strict=True)]
        return found if end is None else [numbers[: bisect_left(numbers, end)] for numbers in found]

    def truncate(self, end: int, terms: Iterable[str]) -> None:
        """Forget the passages from `end` on, which hold these terms."""
        for term in terms:
            if numbers := self._loose.get(term):
                del numbers[bisect_left(numbers, end) :]
                if not numbers:
                    del self._loose[term]
        if self._packed and self._packed.last >= end:
            keys, older = self._packed.pairs()
            self._set_packed(keys[older < end], older[older < end])

    def _pack(self) -> None:
        if len(terms := _packable(self._loose)) >= _LEAST_LOOSE // 2:
            postings = list(map(self._loose.pop, terms))
            self._loose = self._loose.copy()  # a dict keeps the room of what it has lost
            pairs = _keys(terms).repeat(list(map(len, postings))), np.frombuffer(b"".join(postings), np.uintc)
            self._set_packed(*map(np.concatenate, zip(self._packed_pairs(), pairs, strict=True)))
        packed = len(self._packed.numbers) if self._packed else 0
        self._pack_at = len(self._loose) * 5 // 4 + max(_LEAST_LOOSE, int(_LOOSE_SHARE * packed))

    def _packed_pairs(self) -> Pairs:
        return self._packed.pairs() if self._packed else (np.empty(0, np.uint64), np.empty(0, np.uintc))

    def _set_packed(self, keys: NDArray[np.uint64], numbers: NDArray[np.uintc]) -> None:
        self._packed = _Packed(keys, numbers) if len(keys) else None


class _Packed:
    def __init__(self, keys: NDArray[np.uint64], numbers: NDArray[np.uintc]) -> None:
        """The postings of one key are in order."""
        order = keys.argsort(kind="stable")
        keys = keys[order]
        self._starts = np.concatenate([[True], keys[1:] != keys[:-1], [True]]).nonzero()[0].astype(np.uintc)
        self._keys = keys[self._starts[:-1]]
        self.numbers = array("I", numbers[order].tobytes())
        self.last = int(numbers.max())

    def pairs(self) -> Pairs:
        return self._keys.repeat(np.diff(self._starts)), np.frombuffer(self.numbers, np.uintc)

    def holds(self, terms: list[str]) -> int:
        """How many of them."""
        return int(np.count_nonzero(self._find(terms)[1])) if terms else 0

    def of(self, terms: list[str]) -> dict[str, Numbers]:
        if not terms:
            return {}
        places, held = self._find(terms)
        spans = zip(terms, self._starts[places].tolist(), self._starts.take(places + held).tolist(), strict=True)
        return {term: self.numbers[start:end] for term, start, end in spans}

    def _find(self, terms: list[str]) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        keys = _keys(terms)
        places = self._keys.searchsorted(keys)
        return places, self._keys.take(places, mode="clip") == keys


def _packable(terms: Iterable[str]) -> list[str]:
    return [term for term in terms if len(term) <= 2 and not term.isascii()]


def _keys(terms: Sequence[str]) -> NDArray[np.uint64]:
    """Two code points are one number."""
    return np.array(terms, "U2").view(np.uint64)
