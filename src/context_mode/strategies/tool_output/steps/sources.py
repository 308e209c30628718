"""The names (ids, paths and symbols) in a text, and the context to quote for each."""

import re

from context_mode.strategies.tool_output.shrink import patterns
from context_mode.strategies.tool_output.shrink.fitting import Span, boundary

# All lengths are in characters.

# Read at the start and the end of a long text. More finds more names, and is slower.
_HEAD_LENGTH = 40_000
_TAIL_LENGTH = 8_000
# JSON opens within this much of the start. More allows for longer wrapping tags.
_JSON_START_LENGTH = 400
# A line up to this length is quoted whole. More gives more context, for fewer names.
_SHORT_LINE = 90
# Of a longer line, this much is quoted on either side of a name, with the same trade.
_MARGIN = 12
# A quote runs on by up to this much, to end at a field or word. More cuts fewer words.
_REACH = 24
# The same for the opening of a text, whose last word is often a path.
_OPENING_REACH = 3 * _REACH
# A longer word is data, not a name. More lets in keys and encoded files.
_LONGEST_NAME = 200
# In JSON, a word of this many capitals is a code. Less lets in words such as TRUE.
_SHORTEST_CODE = 5

_WORD = re.compile(r"\w[\w./-]{2,}\w", re.ASCII)
_NAME_LIKE = re.compile(r"[\d_/.]|[a-z][A-Z]")
_PROSE = re.compile(
    r"\d+-[a-z]+"  # 80-char
    r"|\d{1,4}"  # 2024
    r"|(?:[a-zA-Z]\.)+[a-zA-Z]"  # U.S.A
)
_JSON_START = re.compile(
    r"\s*+(?:<[^<>\n]*+>[^<>\n{\[]{0,20}\s*+){0,4}"  # a few tags, with short contents
    r"(?:\[\s*+)*+"  # arrays
    r'(?:\{\s*+["}]|(?<=\[)")'  # an object, or an array's first string
)
# The name of a field, such as address2, unlike a key that is an id, such as card_8812.
_FIELD_NAME = re.compile(r"[A-Za-z_]+\d?:")
_FIELD_EDGE = re.compile(r"[,{}\[\]]")
_WORD_END = re.compile(r"[\s,]|\\n")
_SPACE = re.compile(r"\s")
_ESCAPE = patterns.compiled("escape")


class Source:
    """A text to quote from: a result, a call's arguments or what someone said.

    JSON is read as one line, without its quotation marks. `places` has each name, with
    the place in `text` of its first mention.
    """

    __slots__ = ("_quotes", "_unescaped", "is_json", "places", "text")

    def __init__(self, text: str) -> None:
        text = _without_middle(text)
        self.is_json = _JSON_START.match(text, 0, _JSON_START_LENGTH) is not None
        if self.is_json:
            self.text = _flatten_json(text)
            # Two spaces keep the places, and keep the n of \n out of the next word.
            self._unescaped = _ESCAPE.sub("  ", self.text)
        else:
            self.text = text
            self._unescaped = text

        self._quotes: dict[str, tuple[Span, tuple[str, ...]]] = {}
        self.places: dict[str, int] = {}
        for found in _WORD.finditer(self._unescaped):
            word = found[0]
            if word not in self.places and self._is_name(word, found.start()):
                self.places[word] = found.start()

    def quote(self, name: str) -> tuple[Span, tuple[str, ...]]:
        """Return the span that shows a name in context, and the names that it shows."""
        if name not in self._quotes:
            start = self.places[name]
            span = self._context(start, start + len(name))
            distinct_names = dict.fromkeys([name, *self.names_in(span)])
            self._quotes[name] = (span, tuple(distinct_names))
        return self._quotes[name]

    def names_in(self, span: Span) -> list[str]:
        """List the names that stand far enough inside a span to have their context."""
        inner_start, inner_end = span
        if not self.starts_line(inner_start):
            inner_start += _MARGIN
        if not self.ends_line(inner_end):
            inner_end -= _MARGIN

        names = []
        for found in _WORD.finditer(self._unescaped, *span):
            is_inside = inner_start <= found.start() and found.end() <= inner_end
            if is_inside and found[0] in self.places:
                names.append(found[0])
        return names

    def opening(self, length: int) -> Span:
        """Return the span of about the first `length` characters, to a word's end."""
        if len(self.text) <= length + _REACH:
            return 0, len(self.text)
        latest = length + _OPENING_REACH
        # The space lets the end of the text count as the end of a word.
        word_end = _WORD_END.search(self.text[:latest] + " ", length, latest)
        if word_end is not None:
            return 0, word_end.start()
        return 0, boundary(self.text, length)

    def starts_line(self, at: int) -> bool:
        """Tell whether only indentation stands before this place in its line."""
        before = self.text[max(at - _SHORT_LINE, 0) : at].rstrip(" \t")
        return not before or before[-1] in "\r\n"

    def ends_line(self, at: int) -> bool:
        """Tell whether a line, or the text, ends at this place."""
        return at >= len(self.text) or self.text[at] in "\r\n"

    def _is_name(self, word: str, at: int) -> bool:
        if len(word) > _LONGEST_NAME or _PROSE.fullmatch(word):
            return False
        if self.is_json:
            if _FIELD_NAME.match(self.text, at) and self._starts_field(at):
                return False
            # A booking code need not have a digit.
            if len(word) >= _SHORTEST_CODE and word.isupper():
                return True
        return _NAME_LIKE.search(word) is not None

    def _starts_field(self, at: int) -> bool:
        # Flattened JSON has at most one space between a field and the sign before it.
        before = self.text[max(at - 2, 0) : at].rstrip()
        return not before or before[-1] in "{,"

    def _context(self, start: int, end: int) -> Span:
        """Widen a name's span to its line if that is short, or else to its margins."""
        line_start = self.text.rfind("\n", 0, start) + 1
        # Far into a line, the quote can't reach the indentation anyway.
        if start - line_start < 2 * _SHORT_LINE:
            line_start = start - len(self.text[line_start:start].lstrip())
        line_end = self.text.find("\n", end)
        if line_end < 0:
            line_end = len(self.text)

        if line_end - line_start <= _SHORT_LINE and not self.is_json:
            return line_start, line_end
        quote_start = self._edge_before(start - _MARGIN, line_start)
        quote_end = self._edge_after(end + _MARGIN, line_end)
        return quote_start, quote_end

    def _edge_before(self, at: int, line_start: int) -> int:
        """Move the start of a quote back to the start of a field, word or line."""
        if at - line_start <= _MARGIN // 2:
            return line_start
        before = self.text[max(at - _REACH, line_start) : at + 1]
        distance = self._distance_to_edge(before[::-1])
        if distance is None:
            return boundary(self.text, at)
        return at + 1 - distance

    def _edge_after(self, at: int, line_end: int) -> int:
        """Move the end of a quote on to the end of a field, word or line."""
        if line_end - at <= _MARGIN // 2:
            return line_end
        after = self.text[at : min(at + _REACH, line_end)]
        distance = self._distance_to_edge(after)
        if distance is None:
            return boundary(self.text, at)
        return at + distance

    def _distance_to_edge(self, characters: str) -> int | None:
        """Find the first edge of a JSON field among these, or else the first space."""
        edge = None
        if self.is_json:
            edge = _FIELD_EDGE.search(characters)
        if edge is None:
            edge = _SPACE.search(characters)
        if edge is None:
            return None
        return edge.start()


def _without_middle(text: str) -> str:
    if len(text) <= _HEAD_LENGTH + _TAIL_LENGTH:
        return text
    head_end = boundary(text, _HEAD_LENGTH)
    tail_start = boundary(text, len(text) - _TAIL_LENGTH)
    return f"{text[:head_end]}…\n…{text[tail_start:]}"


def _flatten_json(text: str) -> str:
    """Put JSON on one line, without its quotation marks and outermost braces."""
    # A NUL stands in for each quotation mark inside a string, so that those stay.
    protected = text.replace('\\"', "\0")
    unquoted = protected.replace('"', "").replace("\0", '"')
    line = " ".join(unquoted.split())
    if line.startswith("{") and line.endswith("}"):
        return line[1:-1].strip()
    return line
