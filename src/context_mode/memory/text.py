"""Sentences, language, and which part of a message is its author's own words."""

import re

from context_mode.core.labels import CLOSE, OPEN

HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"

_HAN_RUN = re.compile(f"[{HAN}]+")
_LATIN_WORD = re.compile(r"[A-Za-z]+")
_OUR_BLOCK = re.compile(f"{OPEN}.*?(?:{CLOSE}|\\Z)", re.DOTALL)
_FENCED = re.compile(r'(`{3,}+|~{3,}+|""").*?(?:\1|\Z)|^[ \t]*+>[^\n]*', re.DOTALL | re.MULTILINE)
_ABBREVIATIONS = ("Mr", "Mrs", "Ms", "Dr", "St", "vs", "Prof", r"e\.g", r"i\.e", r"[A-Z]")
_SENTENCE_END = re.compile(
    r"[.!?。！？\n](?:(?<=\n)|(?<=[。！？])[。！？”’」）)]*+|"
    + "".join(rf"(?<!\b{word}\.)" for word in _ABBREVIATIONS)
    + r"(?<!^\d\.)(?<!^\d\d\.)"  # the number of a list item
    + rf"""["”’)]?(?=\s|(?<=[!?])[{HAN}]))""",
    re.MULTILINE,
)


def sentences(text: str) -> list[str]:
    """The sentences and lines of a text, each a piece of it as it stands, without white space at its ends."""
    ends = [0, *(found.end() for found in _SENTENCE_END.finditer(text)), len(text)]
    return [sentence for i in range(1, len(ends)) if (sentence := text[ends[i - 1] : ends[i]].strip())]


def language_of(text: str) -> str | None:
    """zh or en, or None for a text without words. Chinese often borrows English words, and seldom the reverse."""
    start = text[:400]
    if start.isascii() or not (han := sum(map(len, _HAN_RUN.findall(start)))):
        return "en" if _LATIN_WORD.search(start) else None
    return "zh" if 2 * han >= len(_LATIN_WORD.findall(start)) else "en"


def without_our_blocks(text: str) -> str:
    """A prompt may be fed back as history. What we added to it is never indexed or digested."""
    return _OUR_BLOCK.sub("\n", text) if OPEN in text else text


def own_words(text: str) -> str:
    """The text without fenced and quoted parts: those are data, and never become rules or memories."""
    text = without_our_blocks(text)
    return _FENCED.sub("\n", text) if "```" in text or ">" in text or "~~~" in text or '"""' in text else text
