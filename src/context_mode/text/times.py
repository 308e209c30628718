"""Times as users give them. Inside, a time is epoch seconds."""

from datetime import datetime

from context_mode.errors import InputError

Time = datetime | float | str

DAY = 86_400

YEAR_3000 = 32_503_680_000
_UNITS_IN_A_SECOND = (1, 1e3, 1e6, 1e9)
_COMPACT_DATE_LENGTH = len("20250301")


def seconds(value: object, name: str) -> float:
    """Convert a time to epoch seconds. `name` is what an error calls it.

    The time is a datetime (a naive one is local), an ISO string, or an epoch number in
    seconds or a finer unit.
    """
    try:
        result = _convert(value)
    except (ValueError, OverflowError, OSError):
        result = None
    if result is None or not 0 <= result < YEAR_3000:
        raise InputError(
            f"{name} is {value!r:.60}; it must be a datetime, an ISO time such as "
            "2025-03-01T09:00:00 or an epoch number, from 1970 on"
        )
    return result


def _convert(value: object) -> float | None:
    if isinstance(value, str):
        value = _parse(value.strip())
    if isinstance(value, datetime):
        return value.timestamp()
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    # The unit is the coarsest in which the number is a likely time.
    for units in _UNITS_IN_A_SECOND:
        if value / units < YEAR_3000:
            return value / units
    return None


def _parse(text: str) -> float | datetime:
    is_number = text.replace(".", "", 1).isdigit()
    if is_number and len(text) > _COMPACT_DATE_LENGTH:
        return float(text)
    return datetime.fromisoformat(text)
