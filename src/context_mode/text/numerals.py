"""Numbers, in digits and in words. Each function takes folded text."""

import re
from functools import cache

from context_mode.text.languages import any_of, pattern, pattern_source, table

NUMBER = re.compile(r"\d\d*(?:[.,]\d+)*")  # the engine skips to a lone \d faster
_FIGURES = r"(?<![\d.])(\d{1,9}(?:\.\d{1,6})?)"


def has_digit(term: str) -> bool:
    """Tell a value from a word. `isalpha` would not: Hindi's vowels are no letters."""
    return bool(NUMBER.search(term))


def spelled_numbers(text: str) -> list[int]:
    """Return the values of such numbers as "twelve hundred" and 三万五千."""
    return [_value_of(spelled) for spelled in pattern("numbers.spelled").findall(text)]


def scaled_numbers(text: str) -> list[int]:
    """Return the values of such numbers as "2 million", "40k" and 3.5万."""
    scales = {
        **table("numbers.abbreviations"),
        **table("numbers.factors"),
        **table("numbers.groups"),
    }
    return [
        round(float(figures) * scales[scale])
        for figures, scale in _scaled_number().findall(text)
    ]


def _value_of(spelled: str) -> int:
    digits = table("numbers.digits")
    factors = table("numbers.factors")
    groups = table("numbers.groups")
    total = 0  # of the finished groups, such as the thousands
    group = 0  # of the hundreds and the like since then
    units = 0  # of the digits that nothing has multiplied yet
    for word in _number_word().findall(spelled):
        if word in groups:
            total += (group + units or 1) * groups[word]
            group = units = 0
        elif word in factors:
            group += (units or 1) * factors[word]
            units = 0
        else:
            units += digits[word]
    return total + group + units


@cache
def _number_word() -> re.Pattern[str]:
    words = [
        *table("numbers.digits"),
        *table("numbers.factors"),
        *table("numbers.groups"),
    ]
    return re.compile(any_of(words))


@cache
def _scaled_number() -> re.Pattern[str]:
    return re.compile(f"{_FIGURES} ?({pattern_source('numbers.scale')})")
