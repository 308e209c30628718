"""Keeps Python's garbage collector from stopping a worker to walk the whole cache."""

import gc
import time

_OLDEST_GENERATION = 2
# More often would free the rare old cycle sooner, and stop a full worker more often:
# for about 1.5 ms for each 1,000 messages in its cache.
_WALK_ALL_SECONDS = 30 * 60


def collect_incrementally() -> None:
    """Leave what has survived one full collection out of the next ones.

    Cached histories hold no cycles, so they are freed when they are evicted anyway.
    """
    walked_all_at = time.monotonic()

    def on_collection(phase: str, details: dict[str, int]) -> None:
        nonlocal walked_all_at
        if details["generation"] != _OLDEST_GENERATION:
            return
        if phase == "stop":
            gc.freeze()
        elif time.monotonic() - walked_all_at > _WALK_ALL_SECONDS:
            walked_all_at = time.monotonic()
            gc.unfreeze()

    gc.freeze()
    gc.callbacks.append(on_collection)
