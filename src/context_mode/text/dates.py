"""The days and months that a text names, such as "on 7 July" or "两周前".

Each function takes folded text. A day is a number: the days since 1 January 1970.
"""

import calendar
import re
from collections.abc import Iterable
from datetime import date
from functools import cache

from context_mode.text.folding import folded
from context_mode.text.languages import any_of, languages, patterns, table
from context_mode.text.numerals import spelled_numbers

Days = tuple[int, int]  # the first and the last

_EPOCH = date(1970, 1, 1)
_NUMERIC_DATE = re.compile(r"(?P<year>\d{4})[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)")
_ISO_MONTH = re.compile(r"(?<!\d)\d{4}-(?P<month>\d\d)-")


def months_in(text: str) -> list[int]:
    """Return the numbers of the months that a text names."""
    return [
        _month_number(mention["month"])
        for pattern in (_ISO_MONTH, _day_and_month(), *patterns("dates.month_mention"))
        for mention in pattern.finditer(text)
    ]


def days_named(text: str, today: int) -> Days | None:
    """Return the first and last day of the time that a text names, if any."""
    forms = [_NUMERIC_DATE, *patterns("dates.calendar"), _day_and_month()]
    found = _first_match(forms, text)
    if found:
        return _calendar_days(found.groupdict(), today)
    return _days_ago(text, today) or _past_weekday(text, today) or _period(text, today)


def _calendar_days(parts: dict[str, str], today: int) -> Days | None:
    """Return a day, or a whole month. Without a year, it is the latest such."""
    month = _month_number(parts["month"])
    day = _number(parts.get("day") or "")
    try:
        now = date.fromordinal(_EPOCH.toordinal() + today)
        if parts.get("year"):
            year = int(parts["year"])
        elif (month, day) > (now.month, now.day):
            year = now.year - 1
        else:
            year = now.year
        first = (date(year, month, day or 1) - _EPOCH).days
    except ValueError:  # such as 31 February
        return None
    if day:
        return first, first
    _, days_in_month = calendar.monthrange(year, month)
    return first, first + days_in_month - 1


def _days_ago(text: str, today: int) -> Days | None:
    """Read such a time as "two weeks ago", give or take half of its unit."""
    found = _first_match(patterns("dates.ago"), text)
    if not found:
        return None
    count = _number(found["count"])
    if not count:
        return None
    unit = table("dates.unit_days")[found["unit"]]
    middle = today - count * unit
    return middle - unit // 2, middle + unit // 2


def _past_weekday(text: str, today: int) -> Days | None:
    found = _first_match(patterns("dates.past_weekday"), text)
    if not found:
        return None
    monday = today - (today + _EPOCH.weekday()) % 7
    day = monday + table("dates.weekdays")[found["weekday"]]
    if day >= today or found.groupdict().get("last_week"):
        day -= 7
    return day, day


def _period(text: str, today: int) -> Days | None:
    """Read such a time as "yesterday" or "last month"."""
    found = _period_name().search(text)
    if not found:
        return None
    began_days_ago, ended_days_ago = table("dates.periods")[found[0]]
    return today - began_days_ago, today - ended_days_ago


@cache
def _period_name() -> re.Pattern[str]:
    return re.compile(any_of(table("dates.periods")))


@cache
def _months() -> dict[str, int]:
    return {folded(name): number for name, number in table("dates.months").items()}


@cache
def _day_and_month() -> re.Pattern[str]:
    """Return a pattern for dates such as "14 juillet" and "3 de mayo de 2026".

    It is for the languages that have no patterns of their own. Without its day, a
    month's name is too often another language's word.
    """
    names = [
        folded(name)
        for language in languages().values()
        if not language.get("dates.calendar")
        for name in language.get("dates.months", {})
    ]
    little_word = r"(?:\w\w )?"
    return re.compile(
        rf"(?<!\d)(?P<day>\d\d?)\.? {little_word}(?P<month>{any_of(names)})(?!\w)"
        rf"(?: {little_word}(?P<year>\d{{4}}))?"
    )


def _first_match(tried: Iterable[re.Pattern[str]], text: str) -> re.Match[str] | None:
    for pattern in tried:
        found = pattern.search(text)
        if found:
            return found
    return None


def _month_number(word: str) -> int:
    named = _months().get(word) or table("dates.short_months").get(word)
    return named or _number(word)


def _number(word: str) -> int:
    """Return the value of a number in figures or words, or 0 for any other word."""
    if word.isdecimal():
        return int(word)
    rough_counts: dict[str, int] = table("dates.rough_counts")
    if word in rough_counts:
        return rough_counts[word]
    values = spelled_numbers(word)
    return values[0] if values else 0
