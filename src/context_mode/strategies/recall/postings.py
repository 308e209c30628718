"""The passages that hold each term."""

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence, Set
from functools import partial
from itertools import accumulate, compress, filterfalse, pairwise, repeat
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from context_mode.strategies.recall.arrays import Integers
from context_mode.strategies.recall.inverting import Inverted
from context_mode.strategies.sharing import level
from context_mode.strategies.snapshot import Snapshot

Numbers: TypeAlias = "array[int]"  # of passages, in order
# The key of the term, and the passage, of each posting.
Pairs = tuple[NDArray[np.uint64], NDArray[np.uintc]]

NO_PASSAGES = array("I")

_LEAST_LOOSE = 4_000  # terms; fewer are not worth packing
# Packing takes longer as the packed postings grow, so it waits for this share of them.
_LOOSE_SHARE = 0.02


class Postings:
    """The passages of each term.

    A dict is quickest, but takes 200 bytes a term, and most of the pairs of characters
    in Chinese occur once. So now and then those terms are packed into sorted arrays, at
    12 bytes each.
    """

    def __init__(self) -> None:
        self._loose: defaultdict[str, Numbers] = defaultdict(partial(array, "I"))
        self._packed: _Packed | None = None
        self._pack_at = _LEAST_LOOSE

    def add(self, terms: Set[str], number: int) -> int:
        """Note the terms of the next passage, and say how many of them are new."""
        loose = self._loose
        known = len(loose) + len(self._only_packed(terms))
        # They are looked up in one go, so that cache misses overlap.
        for numbers in [*map(loose.__getitem__, terms)]:
            numbers.append(number)
        new = len(loose) - known
        self._pack_if_due()
        return new

    def add_inverted(self, inverted: Inverted, first: int) -> list[bool]:
        """Note the terms of the passages from `first` on, and tell which are new."""
        packed = self._only_packed(inverted.terms)
        is_new = [
            not (term in self._loose or term in packed) for term in inverted.terms
        ]
        numbers = (inverted.holders + first).astype(np.uintc)
        self._append(inverted.terms, inverted.bounds.tolist(), numbers)
        self._pack_if_due()
        return is_new

    def of(self, terms: list[str], end: int | None) -> list[Numbers]:
        """Return each term's passages, before any `end`. They are read-only."""
        found = list(map(self._loose.get, terms, repeat(NO_PASSAGES)))
        if self._packed and not "".join(terms).isascii():
            older = self._packed.of(_packable(terms))
            for place, term in enumerate(terms):
                if term in older:
                    found[place] = older[term] + found[place]
        if end is None:
            return found
        return [numbers[: bisect_left(numbers, end)] for numbers in found]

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

    def snapshot(self, start: int, end: int) -> Snapshot:
        """Return the postings of these passages."""
        recent = {
            term: numbers[bisect_left(numbers, start) : bisect_left(numbers, end)]
            for term, numbers in self._loose.items()
            if numbers[-1] >= start and numbers[0] < end
        }
        keys, older = self._packed_pairs()
        wanted = (older >= start) & (older < end)
        newer = _taken_from(recent, _packable(recent))
        keys, older = _concatenate_pairs((keys[wanted], older[wanted]), newer)
        return {
            "terms": list(recent),
            "term_counts": list(map(len, recent.values())),
            "term_passages": np.frombuffer(b"".join(recent.values()), np.uintc),
            "packed_keys": keys,
            "packed_passages": older,
        }

    def restore(self, snapshot: Snapshot) -> None:
        bounds = accumulate(snapshot["term_counts"], initial=0)
        self._append(snapshot["terms"], bounds, snapshot["term_passages"])
        self._set_packed(snapshot["packed_keys"], snapshot["packed_passages"])
        self._put_off_packing()

    def _append(
        self, terms: list[str], bounds: Iterable[int], passages: NDArray[np.uintc]
    ) -> None:
        numbers = array("I", passages.tobytes())
        postings = list(map(self._loose.__getitem__, terms))
        for held, (start, end) in zip(postings, pairwise(bounds), strict=True):
            held += numbers[start:end]

    def _only_packed(self, terms: Collection[str]) -> set[str]:
        if not self._packed or "".join(terms).isascii():
            return set()
        not_loose = filterfalse(self._loose.__contains__, terms)
        return self._packed.among(_packable(not_loose))

    def _pack_if_due(self) -> None:
        if len(self._loose) <= self._pack_at:
            return
        terms = _packable(self._loose)
        if len(terms) >= _LEAST_LOOSE // 2:
            newer = _taken_from(self._loose, terms)
            self._set_packed(*_concatenate_pairs(self._packed_pairs(), newer))
            # A dict keeps the room of what it has lost.
            self._loose = self._loose.copy()
        self._put_off_packing()

    def _put_off_packing(self) -> None:
        packed = len(self._packed.numbers) if self._packed else 0
        growth = max(_LEAST_LOOSE, int(_LOOSE_SHARE * packed))
        self._pack_at = len(self._loose) * 5 // 4 + growth

    def _packed_pairs(self) -> Pairs:
        if self._packed:
            return self._packed.pairs()
        return np.empty(0, np.uint64), np.empty(0, np.uintc)

    def _set_packed(self, keys: NDArray[np.uint64], numbers: NDArray[np.uintc]) -> None:
        self._packed = _Packed(keys, numbers) if len(keys) else None


def concatenate(postings: list[Numbers]) -> Integers:
    """Return the passages of several terms as one array."""
    return np.frombuffer(b"".join(postings), np.uintc).astype(np.intp)


def latest(postings: list[Numbers], most: int) -> list[Numbers]:
    """Keep about `most` matches: all of the rare terms, and the others' latest."""
    sizes = list(map(len, postings))
    if sum(sizes) <= most:
        return postings
    cap = max(1, level(sizes, most))
    return [passages[-cap:] for passages in postings]


class _Packed:
    """Postings in sorted arrays. Those of one key must be given in order."""

    def __init__(self, keys: NDArray[np.uint64], numbers: NDArray[np.uintc]) -> None:
        order = keys.argsort(kind="stable")
        keys = keys[order]
        is_boundary = np.concatenate([[True], keys[1:] != keys[:-1], [True]])
        self._starts = is_boundary.nonzero()[0].astype(np.uintc)
        self._keys = keys[self._starts[:-1]]
        self.numbers = array("I", numbers[order].tobytes())
        self.last = int(numbers.max())

    def pairs(self) -> Pairs:
        keys = self._keys.repeat(np.diff(self._starts))
        return keys, np.frombuffer(self.numbers, np.uintc)

    def among(self, terms: list[str]) -> set[str]:
        """Return those of the terms that it holds."""
        _, held = self._find(_keys(terms))
        return set(compress(terms, held.tolist()))

    def of(self, terms: list[str]) -> dict[str, Numbers]:
        places, held = self._find(_keys(terms))
        spans = zip(
            terms,
            self._starts[places].tolist(),
            self._starts.take(places + held).tolist(),
            strict=True,
        )
        return {term: self.numbers[start:end] for term, start, end in spans}

    def _find(
        self, keys: NDArray[np.uint64]
    ) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        places = self._keys.searchsorted(keys)
        return places, self._keys.take(places, mode="clip") == keys


def _taken_from(postings: dict[str, Numbers], terms: list[str]) -> Pairs:
    """Remove these terms from the postings, and return what they had."""
    taken = list(map(postings.pop, terms))
    keys = _keys(terms).repeat(list(map(len, taken)))
    return keys, np.frombuffer(b"".join(taken), np.uintc)


def _concatenate_pairs(first: Pairs, second: Pairs) -> Pairs:
    return np.concatenate([first[0], second[0]]), np.concatenate([first[1], second[1]])


def _packable(terms: Iterable[str]) -> list[str]:
    return [term for term in terms if len(term) <= 2 and not term.isascii()]


def _keys(terms: Sequence[str]) -> NDArray[np.uint64]:
    """Return each term of up to two characters as one number."""
    return np.array(terms, "U2").view(np.uint64)
