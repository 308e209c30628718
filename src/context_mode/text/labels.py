"""The wording of what we add to a prompt, and the escaping of what we quote in it."""

import re
from datetime import datetime, tzinfo
from functools import cache, lru_cache

from context_mode.messages.message import Entry
from context_mode.text.languages import DEFAULT_LANGUAGE, setting

OPEN = "<context-mode>"
CLOSE = "</context-mode>"

_DELIMITER_START = re.compile(r"<(?=\s*+/?\s*+context-mode)", re.IGNORECASE)
_NOT_IN_A_NAME = re.compile(r"[\s\[\]<>:#]+")
_LONGEST_NAME = 64
# In every zone a day begins on a quarter of an hour, so a quarter has one date.
_QUARTER_SECONDS = 15 * 60


def escape(text: str) -> str:
    """Return a text in a form that can't close our block, or start a line of it.

    Only our own lines begin at the margin.
    """
    text = text.strip()
    if "<" in text:
        text = _DELIMITER_START.sub("‹", text)
    return "\n ".join(filter(None, text.splitlines()))


def speaker_name(name: str) -> str:
    """Return a name in a form that can't pass for a date, a heading or a delimiter."""
    return _NOT_IN_A_NAME.sub(" ", name[:_LONGEST_NAME])


class Labels:
    """Headings, speakers and times, in one language and time zone.

    A label that the language lacks is in English. Without `tz`, times are local.
    """

    __slots__ = ("_date_of", "_words", "language", "tz")

    def __init__(
        self, language: str = DEFAULT_LANGUAGE, tz: tzinfo | None = None
    ) -> None:
        self.language = language
        self.tz = tz
        self._words = _words_of(language)
        # dateutil's zones are not hashable, so they can't be part of a cache's key.
        self._date_of = _cached_date_of if type(tz).__hash__ else _date_of

    def word(self, key: str) -> str:
        return self._words[key]

    def speaker(self, entry: Entry) -> str:
        if entry.name:
            return speaker_name(entry.name)
        if entry.role == "other":
            return self._words["tool"]  # such as the report of another agent
        return self._words[entry.role]

    def date(self, at: float) -> str:
        return self._date_of(at // _QUARTER_SECONDS, self.tz)

    def when(self, entry: Entry) -> str:
        """Return a message's ISO date or, in a plain list, the number of its turn."""
        if entry.at is None:
            return self._words["turn"].format(entry.turn)
        return self.date(entry.at)

    def clock(self, at: float | None) -> str:
        """Return the line that gives the time, and says that newer statements win."""
        if at is None:
            return self._words["newer"]
        local = datetime.fromtimestamp(at, self.tz)
        weekday = self._words["weekdays"].split()[local.weekday()]
        now = f"{local.date()} {weekday} {local.hour:02}:{local.minute:02}"
        return self._words["clock"].format(now) + self._words["newer"]


@cache
def _words_of(language: str) -> dict[str, str]:
    return {**setting(DEFAULT_LANGUAGE, "labels"), **setting(language, "labels")}


def _date_of(quarter: float, tz: tzinfo | None) -> str:
    return datetime.fromtimestamp(quarter * _QUARTER_SECONDS, tz).date().isoformat()


_cached_date_of = lru_cache(maxsize=4096)(_date_of)
