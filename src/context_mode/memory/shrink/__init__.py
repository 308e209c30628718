"""Making a tool result, or the arguments of a finished call, fit a number of tokens."""

import json
from collections.abc import Callable


def shrink(text: str, limit: int, count: Callable[[str], int], *, focus: str = "", hint: str = "") -> str:
    """The text in at most `limit` tokens, with each cut marked."""
    if count(text) <= limit:
        return text
    keep = min(2 * limit, len(text) // 2)
    while keep:
        short = f"{text[:keep]}[…{hint if limit > 80 else ''}]{text[-keep:]}"
        if count(short) <= limit:
            return short
        keep = keep * 3 // 4
    return "[…]"


def shrink_arguments(arguments: str, limit: int, count: Callable[[str], int]) -> str:
    """A finished call's arguments as a JSON object of at most `limit` tokens."""
    if count(arguments) <= limit:
        return arguments
    short = json.dumps({"…": shrink(arguments, max(12, limit // 2), count)}, ensure_ascii=False)
    return short if count(short) <= limit else "{}"
