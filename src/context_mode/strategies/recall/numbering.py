"""Numbers the words of many lines, and makes a string only for each distinct one.

That takes under half the time of splitting the lines and looking each word up.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from context_mode.strategies.recall.arrays import Integers

_BLOCK = 8  # bytes that are read as one number
# By the bytes of a word that are left: the bits of a block that belong to it.
_MASKS = np.array([256**size - 1 for size in range(_BLOCK + 1)], np.uint64)
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Numbered(NamedTuple):
    """What `str.split` makes of each line, with numbers in place of the words."""

    words: list[str]  # each once, by its number
    numbers: Integers  # of the words of all lines, in order
    lengths: Integers  # how many words each line has


def number_words(lines: Sequence[str]) -> Numbered:
    """Split lines in which the only white space within ASCII is the space."""
    encoded = [_with_plain_spaces(line).encode() for line in lines]
    text = b" ".join([b"", *encoded, b" " * _BLOCK])
    is_space = np.frombuffer(text, np.uint8) == ord(" ")
    edges = np.flatnonzero(is_space[1:] != is_space[:-1]) + 1
    starts = edges[::2]
    ends = edges[1::2]

    keys, numbers = np.unique(_hashes(text, starts, ends), return_inverse=True)
    examples = np.empty(len(keys), np.intp)
    examples[numbers] = np.arange(len(numbers))
    spans = zip(starts[examples].tolist(), ends[examples].tolist(), strict=True)
    words = [text[start:end].decode() for start, end in spans]

    line_starts = list(accumulate((len(line) + 1 for line in encoded), initial=0))
    return Numbered(words, numbers, np.diff(starts.searchsorted(line_starts)))


def _with_plain_spaces(line: str) -> str:
    if line.isascii():
        return line
    return " ".join(line.split())


def _hashes(text: bytes, starts: Integers, ends: Integers) -> NDArray[np.uint64]:
    """Hash each word a block at a time. Most words are one block, which is the hash."""
    # The block that begins at each byte.
    blocks = np.ndarray(len(text) - _BLOCK + 1, "<u8", text, strides=(1,))

    def first_blocks(starts: Integers, ends: Integers) -> NDArray[np.uint64]:
        found: NDArray[np.uint64] = blocks[starts]
        return found & _MASKS.take(ends - starts, mode="clip")

    hashes = first_blocks(starts, ends)
    longer = np.flatnonzero(ends - starts > _BLOCK)
    done = _BLOCK
    while len(longer):
        mixed = hashes[longer] * _MIXER
        mixed ^= mixed >> 32
        hashes[longer] = mixed * _MIXER
        hashes[longer] += first_blocks(starts[longer] + done, ends[longer])
        done += _BLOCK
        longer = longer[ends[longer] - starts[longer] > done]
    return hashes
