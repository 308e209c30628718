"""Threads in which a small piece of work never queues behind a large one."""

import asyncio
from bisect import bisect
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

# The sizes in bytes at which the next lane starts. With more lanes, work waits behind
# less that is larger, and more threads compete with the event loop.
_BOUNDS = (16_000, 128_000, 1_000_000, 8_000_000)
# Small work may still prove slow, as when a history is cut for the first time.
_THREADS_FOR_SMALL_WORK = 4


class Lanes:
    """A queue for each order of size.

    Python runs one thread at a time. So giving each long history a thread would finish
    none of them sooner, and would leave the other requests a sliver of the time.
    """

    def __init__(self, name: str) -> None:
        self._lanes = [ThreadPoolExecutor(_THREADS_FOR_SMALL_WORK, name)]
        self._lanes += [ThreadPoolExecutor(1, name) for _ in _BOUNDS]

    async def run(self, size: int, work: Callable[[], T]) -> T:
        """Do work on so many bytes. If cancelled while it waits, it is dropped."""
        lane = self._lanes[bisect(_BOUNDS, size)]
        return await asyncio.wrap_future(lane.submit(work))

    def close(self) -> None:
        for lane in self._lanes:
            lane.shutdown(wait=False, cancel_futures=True)
