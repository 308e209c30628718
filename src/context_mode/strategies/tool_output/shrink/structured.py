"""A shorter JSON value of the same shape.

It has the value's keys, a sample of each long array, and excerpts of long strings.
"""

from collections.abc import Callable
from itertools import islice
from typing import Any

from context_mode.strategies.tool_output.shrink import patterns, tuning
from context_mode.strategies.tool_output.shrink.fitting import (
    CUT,
    clip,
    mark,
    with_note,
)
from context_mode.strategies.tool_output.shrink.focus import Focus
from context_mode.strategies.tool_output.shrink.json_text import (
    compact,
    literal,
    quoted,
)
from context_mode.strategies.tool_output.shrink.kinds import is_error
from context_mode.strategies.tool_output.shrink.lines import Excerpt
from context_mode.strategies.tool_output.shrink.markup import page_text
from context_mode.strategies.tool_output.shrink.named import named_items
from context_mode.strategies.tool_output.shrink.tables import as_table

_NAMING_KEY = patterns.compiled("naming_key")
_ERROR_HINTS = patterns.words("error_hints")
_KEY_PUNCTUATION = len('"":,')


class Sample:
    """A JSON value that can be rendered in any room.

    With `table_fits`, an array of like objects becomes a table if that says that all
    of it then fits. A table takes more tokens for its length than objects do, so the
    room alone can't tell.
    """

    def __init__(
        self, value: Any, focus: Focus, table_fits: Callable[[str], bool] | None = None
    ) -> None:
        self._table_fits = table_fits
        self._value = value
        self._focus = focus
        # Work that each rendering would repeat. The key is the id of a part of the
        # value, which lives as long as this object does.
        self._excerpts: dict[int, Excerpt] = {}
        self._rankings: dict[int, list[int]] = {}
        self._named: dict[int, list[int]] = {}

    def render(self, room: int, hint: str = "") -> str:
        """Write the value in about `room` characters, with the hint if it is cut."""
        written = compact(self._value, room)
        if written is not None:
            return written
        return self._cut(self._value, room, depth=0, hint=hint)

    def _render_part(self, value: Any, room: int, depth: int) -> str:
        written = compact(value, max(room, tuning.UNCUT_VALUE), depth)
        if written is not None:
            return written
        return self._cut(value, room, depth, hint="")

    def _cut(self, value: Any, room: int, depth: int, hint: str) -> str:
        """Write a value that does not fit whole."""
        if isinstance(value, str):
            return self._cut_string(value, room, hint)
        if not isinstance(value, dict | list):
            return _clipped_string(literal(value), room, hint)

        if depth >= tuning.MAX_DEPTH:
            room = 0
        if isinstance(value, dict):
            return self._cut_object(value, room, depth + 1, hint)
        return self._cut_array(value, room, depth + 1, hint)

    def _cut_string(self, text: str, room: int, hint: str) -> str:
        if room < tuning.MIN_EXCERPT_ROOM:
            return _clipped_string(text, room, hint)
        if id(text) not in self._excerpts:
            self._excerpts[id(text)] = Excerpt(_readable(text), self._focus, room)
        excerpt = self._excerpts[id(text)].render(room)
        return quoted(with_note(excerpt, hint))

    # Objects

    def _cut_object(
        self, value: dict[str, Any], room: int, depth: int, hint: str
    ) -> str:
        """Write as many keys as fit, and then as much of their values.

        Short values stay whole, and long ones share what is left.
        """
        written, long_keys = self._choose_keys(value, room, depth)
        for key in [*written, *long_keys]:
            room -= len(key) + _KEY_PUNCTUATION
        room -= sum(map(len, written.values()))
        if long_keys:
            written |= self._render_long_values(value, long_keys, room, depth)
        return _write_object(value, written, hint)

    def _choose_keys(
        self, value: dict[str, Any], room: int, depth: int
    ) -> tuple[dict[str, str], list[str]]:
        """Return the short values to keep, as written, and the keys of long ones."""
        keys = list(value)
        short_values = {}
        long_keys = []
        for i in self._ranking(value, depth):
            key = keys[i]
            written = compact(value[key], tuning.SHORT_VALUE, depth)
            room -= len(key) + _KEY_PUNCTUATION
            if written is None:
                room -= tuning.LONG_VALUE_RESERVE
            else:
                room -= len(written)
            if room < 0:
                break

            if written is None:
                long_keys.append(key)
            else:
                short_values[key] = written
        return short_values, long_keys

    def _render_long_values(
        self, value: dict[str, Any], keys: list[str], room: int, depth: int
    ) -> dict[str, str]:
        """Share a room among the values of these keys.

        Those that fit an equal share go first, so that the rest get what they leave.
        """
        equal_share = room // len(keys)
        written = {}
        keys_to_cut = []
        for key in keys:
            whole = compact(value[key], equal_share, depth)
            if whole is None:
                keys_to_cut.append(key)
            else:
                written[key] = whole
                room -= len(whole)

        for done, key in enumerate(keys_to_cut):
            share = max(room, 0) // (len(keys_to_cut) - done)
            written[key] = self._render_part(value[key], share, depth)
            room -= len(written[key])
        return written

    # Arrays

    def _cut_array(self, value: list[Any], room: int, depth: int, hint: str) -> str:
        """Write whole items for as long as they fit.

        If every record can be named in brief, room is kept for that.
        """
        if self._table_fits and (table := as_table(value, room)):
            whole = compact(table, room)
            if whole is not None and self._table_fits(whole):
                return whole

        written = self._write_named_items(value, room, depth)
        room_left = room - sum(map(len, written.values()))
        reserve = _reserve_per_record(value, room_left)
        for i in self._ranking(value, depth):
            if i in written:
                continue
            done = len(written)
            items_left = len(value) - done
            available = room_left - reserve * (items_left - 1)
            item = compact(value[i], available, depth)
            if item is None:
                if not reserve and room_left < _room_for_a_cut_item(room, done):
                    break
                share = available // min(items_left, tuning.CUT_ITEM_SHARES)
                item = self._render_part(value[i], max(share, reserve), depth)
            written[i] = item
            room_left -= len(item) + len(",")
        return _write_array(len(value), written, hint)

    def _write_named_items(
        self, value: list[Any], room: int, depth: int
    ) -> dict[int, str]:
        """Write the items that the focus names, as far as they fit whole."""
        if depth > tuning.MAX_RANKED_DEPTH or not self._focus.weights:
            return {}
        if id(value) not in self._named:
            self._named[id(value)] = named_items(value, self._focus)
        written = {}
        for i in self._named[id(value)]:
            item = compact(value[i], room, depth)
            if item is not None:
                written[i] = item
                room -= len(item) + len(",")
        return written

    def _ranking(self, value: dict[str, Any] | list[Any], depth: int) -> list[int]:
        """Return the indexes of the keys or items, the most useful first."""
        if depth > tuning.MAX_RANKED_DEPTH:
            return _in_order(value)
        if id(value) not in self._rankings:
            if isinstance(value, dict):
                self._rankings[id(value)] = _rank_keys(value, self._focus)
            else:
                self._rankings[id(value)] = _rank_items(value, self._focus)
        return self._rankings[id(value)]


def _reserve_per_record(items: list[Any], room: int) -> int:
    """Return the room that names one record in brief, or 0 unless all of them fit."""
    if not items or not isinstance(items[0], dict | list):
        return 0
    reserve = tuning.BRIEF_RECORD
    if isinstance(items[0], list):  # each item is itself a list of records
        reserve *= len(items[0])
    if reserve * len(items) > room:
        return 0
    return reserve


def _room_for_a_cut_item(array_room: int, items_written: int) -> int:
    """Return the least room in which a part of one more item is worth showing."""
    if items_written == 0:
        return tuning.UNCUT_VALUE
    return max(array_room // tuning.CUT_ITEM_DIVISOR, tuning.BRIEF_RECORD)


# Writing


def _readable(text: str) -> str:
    if page := page_text(text):
        return f"{page}\n{CUT}"
    return text


def _clipped_string(text: str, room: int, hint: str) -> str:
    return quoted(with_note(clip(text, room), hint, separator=" "))


def _write_object(value: dict[str, Any], written: dict[str, str], hint: str) -> str:
    """Put the written values in the object's own order, and count the missing keys."""
    members = [f"{quoted(key)}:{written[key]}" for key in value if key in written]
    notes = []
    if len(written) < len(value):
        notes.append(f"{len(value) - len(written)} more")
    if hint:
        notes.append(hint)
    if notes:
        members.append('"…":' + quoted("; ".join(notes)))
    return "{" + ",".join(members) + "}"


def _write_array(length: int, written: dict[int, str], hint: str) -> str:
    """Put the written items in the array's own order, with a mark for each gap."""
    items = []
    position = 0
    for i in sorted(written):
        if i > position:
            items.append(_missing_items(i - position))
        items.append(written[i])
        position = i + 1
    if length > position:
        items.append(_missing_items(length - position))
    if hint:
        items.append(quoted(mark(hint)))
    return "[" + ",".join(items) + "]"


def _missing_items(count: int) -> str:
    return '"' + mark(f"{count} more") + '"'


# Ranking


def _rank_keys(value: dict[str, Any], focus: Focus) -> list[int]:
    """Rank keys: those asked for, those that name the record, and then the rest."""
    asked = []
    if len(value) > tuning.FEW_KEYS:
        asked = [i for i, key in enumerate(value) if key.lower() in focus.weights]

    naming = []
    for i, key in enumerate(islice(value, tuning.NAMING_KEYS_READ)):
        if _NAMING_KEY.search(key[-tuning.KEY_ENDING_CHARS :]):
            naming.append(i)

    favoured = asked[: tuning.MAX_ASKED_KEYS] + naming[: tuning.MAX_NAMING_KEYS]
    return _without_repeats(favoured + _in_order(value))


def _rank_items(items: list[Any], focus: Focus) -> list[int]:
    """Rank items: the first, those that match or have failed, the last, the rest."""
    if len(items) <= 2:
        return _in_order(items)

    texts = _searchable_texts(items)
    scores = focus.scores(texts)
    failed = _find_failed(texts)
    # Where most have failed, a failure does not stand out.
    if len(failed) <= tuning.MAX_FAILED_SHARE * len(items):
        for i in failed[: tuning.MAX_FAILED_ITEMS]:
            scores[i] += tuning.FAILED_ITEM_SCORE

    matching = [i for i, score in enumerate(scores) if score > tuning.MATCH_THRESHOLD]
    matching.sort(key=scores.__getitem__, reverse=True)
    favoured = [0, *matching[: tuning.MAX_RANKED], len(items) - 1]
    return _without_repeats(favoured + _in_order(items))


def _searchable_texts(items: list[Any]) -> list[str]:
    try:
        return list(map(str, items[: tuning.SEARCHED_ITEMS]))
    except RecursionError:
        return [""] * len(items)


def _find_failed(texts: list[str]) -> list[int]:
    """Return the indexes of the first items that report an error."""
    # A search for plain words is much quicker than is_error, and rules out most items.
    lowered = list(map(str.lower, texts))
    suspects: set[int] = set()
    for word in _ERROR_HINTS:
        suspects.update(i for i, text in enumerate(lowered) if word in text)
    checked = sorted(suspects)[: tuning.CHECKED_ITEMS]
    return [i for i in checked if is_error(texts[i][: tuning.CHECKED_ITEM_CHARS])]


def _in_order(value: dict[str, Any] | list[Any]) -> list[int]:
    return list(range(min(len(value), tuning.MAX_RANKED)))


def _without_repeats(indexes: list[int]) -> list[int]:
    return list(dict.fromkeys(indexes))
