"""Makes a tool result, or the arguments of a finished call, fit a number of tokens.

JSON stays whole if it fits without white space, or with its arrays as tables
(tables.py). Otherwise a result is rendered as a sample of its JSON (structured.py) or
an excerpt of its lines (lines.py), in a room measured in characters. fitting.py then
searches for the room whose rendering best fills the limit. The numbers are in
tuning.py, and the words and patterns in patterns.toml.
"""

from collections.abc import Callable, Iterator
from functools import partial

from context_mode.strategies.sharing import level
from context_mode.strategies.tool_output.shrink import tuning
from context_mode.strategies.tool_output.shrink.fitting import (
    CUT,
    Count,
    fits,
    fullest,
    with_note,
)
from context_mode.strategies.tool_output.shrink.focus import Focus
from context_mode.strategies.tool_output.shrink.json_text import (
    WrappedValue,
    compact,
    decoded,
    find_value,
    is_strict,
    long_strings,
    replace_long_strings,
)
from context_mode.strategies.tool_output.shrink.lines import Excerpt
from context_mode.strategies.tool_output.shrink.markup import page_text
from context_mode.strategies.tool_output.shrink.structured import Sample
from context_mode.strategies.tool_output.shrink.tables import with_tables

__all__ = ["shrink", "shrink_arguments", "shrink_strings"]

_Fits = Callable[[str], bool]


def shrink(
    text: str, limit: int, count: Count, *, focus: str = "", hint: str = ""
) -> str:
    """Shorten a text to at most `limit` tokens, in the way that suits its kind.

    Each cut is marked, and what matches `focus` is favoured. `hint` says how to get the
    original, and is added if it takes at most a third of the limit.
    """
    if fits(text, limit, count):
        return text

    wrapped = find_value(text)
    if wrapped is not None:
        for whole in _lossless_forms(wrapped, limit):
            if fits(whole, limit, count):
                return whole

    hints = [""]
    if hint and tuning.LIMIT_PER_HINT * count(hint) <= limit:
        hints = [hint, ""]

    room = _estimate_room(text, limit, count)
    does_fit = partial(fits, limit=limit, count=count)
    for renderer in _renderers(text, wrapped, Focus(focus), room, does_fit):
        for shown_hint in hints:
            shrunk = fullest(partial(renderer.render, hint=shown_hint), limit, count)
            if shrunk is not None:
                return shrunk

    if count(CUT) <= limit:
        return CUT
    return ""


def shrink_arguments(arguments: str, limit: int, count: Count) -> str:
    """Shorten a finished call's arguments to a JSON object of at most `limit` tokens.

    Arguments that are not an object go under the key "input".
    """
    value = decoded(arguments)
    if isinstance(value, dict):
        if fits(arguments, limit, count) and is_strict(arguments):
            return arguments
    elif arguments.strip():
        value = {"input": value}
    else:
        value = {}

    sample = Sample(value, Focus(""))
    return fullest(sample.render, limit, count) or "{}"


def shrink_strings(arguments: str, limit: int, count: Count) -> str:
    """Shorten only the long strings of a JSON text, to `limit` tokens in all.

    Every key and item stays, so the arguments keep to their schema.
    """
    cap = level(list(map(count, long_strings(arguments))), limit)

    def shorten(written: str) -> str:
        if fits(written, cap, count):
            return written
        sample = Sample(decoded(written), Focus(""))
        return fullest(sample.render, cap, count) or '"…"'

    return replace_long_strings(arguments, shorten)


class _JsonRenderer:
    """Renders a result as a sample of its JSON value, with what stands around it."""

    def __init__(self, wrapped: WrappedValue, focus: Focus, does_fit: _Fits) -> None:
        self._wrapped = wrapped
        self._sample = Sample(wrapped.value, focus, table_fits=does_fit)

    def render(self, room: int, hint: str) -> str:
        sample = self._sample.render(room, hint)
        return self._wrapped.before + sample + self._wrapped.after


class _TextRenderer:
    """Renders a result as an excerpt of its lines, or of a page's readable text."""

    def __init__(self, text: str, focus: Focus, room: int) -> None:
        self._notes = []
        if page := page_text(text):
            text = page
            self._notes.append("HTML markup")
        self._excerpt = Excerpt(text, focus, room)

    def render(self, room: int, hint: str) -> str:
        notes = self._notes
        if hint:
            notes = [*notes, hint]
        return with_note(self._excerpt.render(room), "; ".join(notes))


def _lossless_forms(wrapped: WrappedValue, limit: int) -> Iterator[str]:
    """Yield a value without white space and then with tables, unless it is huge."""
    room = tuning.WHOLE_CHARS_PER_TOKEN * limit
    plain = compact(wrapped.value, room)
    if plain is None:
        return
    yield wrapped.before + plain + wrapped.after
    tabulated = compact(with_tables(wrapped.value, room), room)
    if tabulated is not None and tabulated != plain:
        yield wrapped.before + tabulated + wrapped.after


def _renderers(
    text: str, wrapped: WrappedValue | None, focus: Focus, room: int, does_fit: _Fits
) -> Iterator[_JsonRenderer | _TextRenderer]:
    """Yield the ways to render a text, best first. Each is made only if needed."""
    if wrapped is not None:
        yield _JsonRenderer(wrapped, focus, does_fit)
    yield _TextRenderer(text, focus, room)


def _estimate_room(text: str, limit: int, count: Count) -> int:
    """Estimate how many characters of this text make `limit` tokens.

    It is measured because Chinese has far fewer characters to a token than English.
    """
    start = text[: tuning.DENSITY_SAMPLE]
    chars_per_token = len(start) / max(count(start), 1)
    return int(limit * min(chars_per_token, tuning.MAX_CHARS_PER_TOKEN))
