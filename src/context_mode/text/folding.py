"""Folding: the one form of a text in which its words are compared."""

import re
import unicodedata
from functools import cache, lru_cache
from pathlib import Path

CHARACTERS_FILE = Path(__file__).parent / "data" / "characters.txt"

# Arabic's marks of vowels count as accents, since most people leave them out.
_ACCENTS = re.compile("[\u0300-\u036f\u064b-\u0655]")
# Several readers fold the same sentence, one after the other.
_RECENT_TEXTS = 16
_LONGEST_RECENT = 1_000


def folded(text: str) -> str:
    """Return a text in lower case and simplified Chinese characters.

    Accents are dropped, and full-width letters and punctuation become ASCII.
    """
    if text.isascii():
        return text.lower()
    if len(text) > _LONGEST_RECENT:
        return _fold(text)
    return _fold_recent(text)


def _fold(text: str) -> str:
    unaccented = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    lowered = unicodedata.normalize("NFC", unaccented).casefold()
    # Most texts need no replacing, and a search is ten times as fast.
    if not _replaceable().search(lowered):
        return lowered
    return lowered.translate(_replacements())


_fold_recent = lru_cache(maxsize=_RECENT_TEXTS)(_fold)


@cache
def _replacements() -> dict[int, str]:
    _credit, _, pairs = CHARACTERS_FILE.read_text(encoding="utf-8").partition("\n")
    replacements = {ord(pair[0]): pair[1] for pair in pairs.split()}
    replacements[ord("’")] = "'"
    return replacements


@cache
def _replaceable() -> re.Pattern[str]:
    # The engine would try characters beyond U+FFFF one by one, so they are one range.
    common = "".join(chr(code) for code in _replacements() if code <= 0xFFFF)
    return re.compile(f"[{common}\U00010000-\U0010ffff]")
