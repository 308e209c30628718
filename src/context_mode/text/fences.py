"""Marking text as data, which never becomes a rule or a memory."""

import re

from context_mode.text.labels import OPEN

_SHORTEST_FENCE = 3


def fenced(data: str) -> str:
    """Return the text in a fence that is longer than any inside, so none closes it."""
    # Our own blocks are found before fences are, so one would cut the fence in two.
    data = data.replace(OPEN, OPEN.replace("<", "‹"))
    longest_inside = max(map(len, re.findall("`+", data)), default=0)
    fence = "`" * max(_SHORTEST_FENCE, longest_inside + 1)
    return f"{fence}\n{data}\n{fence}"
