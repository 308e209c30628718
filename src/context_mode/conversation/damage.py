"""Names the cause when what a store returns is not what we wrote to it."""

from collections.abc import Iterator
from contextlib import contextmanager

from context_mode.errors import StoreError
from context_mode.text.times import YEAR_3000

_SHAPE_ERRORS = (AttributeError, LookupError, TypeError, ValueError)


@contextmanager
def reading_stored(what: str, name: str) -> Iterator[None]:
    """Raise StoreError for a value that is still JSON, but has lost its shape."""
    try:
        yield
    except _SHAPE_ERRORS as error:
        raise StoreError(
            f"can't read {what} {name!r}: the stored data is damaged, or was written "
            f"by a later release ({type(error).__name__}). Restore a backup, or "
            "upgrade context-mode."
        ) from error


def stored_time(at: float) -> float:
    """Return a time, or refuse now one that would fail when it is shown as a date."""
    if not 0 <= at < YEAR_3000:
        raise ValueError(f"{at} is not a time")
    return at
