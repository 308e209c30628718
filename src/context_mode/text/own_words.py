"""Which parts of a user's message are their own words, as far as its structure shows.

Only those can set a rule or state a fact. Fences, quotations, tagged blocks, tool
results, mail and transcripts are someone else's.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache

from context_mode.text import languages
from context_mode.text.labels import CLOSE, OPEN
from context_mode.text.sentences import Span

_OUR_BLOCK = re.compile(f"{OPEN}.*?(?:{CLOSE}|\\Z)", re.DOTALL)
_FENCED_OR_QUOTED = re.compile(
    r'(`{3,}+|~{3,}+|""").*?(?:\1|\Z)|^[ \t]*+>[^\n]*', re.DOTALL | re.MULTILINE
)
_TAG = re.compile(r"<(/?)([A-Za-z][\w:.-]{0,40}+)(?:\s[^<>]{0,300}+)?>")
_SPEAKER_LINE = re.compile(
    r"^(?:\[[^\]\n]{1,30}\] ?)?([^\W\d][\w .'-]{0,24})[:：] ?\S[^\n]*", re.MULTILINE
)

_Finder = Callable[[str], list[Span]]

# Less between two tags is an example of markup, as in "Wrap it in <b>…</b>".
_SHORTEST_BLOCK = 12
# An introduction further into a message is seldom one.
_INTRODUCTION_LINES = 3
_INTRODUCTION_CHARACTERS = 600
_INTRODUCTION_LINE_END_CHARACTERS = 150


def own_spans(text: str) -> list[Span]:
    """Return the places of the author's own words, in order."""
    spans = [Span(0, len(text))]
    if "\n" in text or "<" in text or _may_have_fence(text):
        for finder in (_our_blocks, _fences, _tagged_blocks, _transcript_lines):
            spans = [own for span in spans for own in _around(text, span, finder)]

    # The end of a result or a mail is not marked, so it takes the rest of the message.
    for number, span in enumerate(spans):
        result = _line_with(result_mark(), text, span)
        if result:
            return [*spans[:number], Span(span.start, result.start())]
        mail = _line_with(_mail_start(), text, span)
        if mail:
            own = [*spans[:number], Span(span.start, mail.start())]
            return own + closing_aside(text, Span(mail.start(), spans[-1].end))
    # After a fence or a block, the user speaks again.
    if "\n" in text and spans == [Span(0, len(text))]:
        return _without_introduced_paste(text)
    return spans


def own_words(text: str) -> str:
    """Return the author's own words, with a line break for each part that is not."""
    return "\n".join([text[start:end] for start, end in own_spans(text)])


def without_our_blocks(text: str) -> str:
    """Remove what we once added to a text, since a prompt may come back as history."""
    if OPEN not in text:
        return text
    return _OUR_BLOCK.sub("\n", text)


def unquoted(text: str) -> str:
    """Return a text without our blocks, and without its fenced and quoted parts."""
    text = without_our_blocks(text)
    if _may_have_fence(text):
        return _FENCED_OR_QUOTED.sub("\n", text)
    return text


def closing_aside(text: str, paste: Span) -> list[Span]:
    """Return a paste's last paragraph, if the user speaks again there: "Also, …"."""
    pasted = text[paste.start : paste.end].rstrip()
    body, _, last = pasted.rpartition("\n\n")
    if not (body.strip() and languages.pattern("origins.aside").match(last.lower())):
        return []
    end = paste.start + len(pasted)
    return [Span(end - len(last), end)]


def _line_with(opening: re.Pattern[str], text: str, span: Span) -> re.Match[str] | None:
    """Search for a pattern that starts a line. The engine would try every place."""
    if "\n" in text:
        return opening.search(text, span.start, span.end)
    return opening.match(text, span.start, span.end)


def _around(text: str, span: Span, find_foreign: _Finder) -> Iterator[Span]:
    """Yield the parts of a span that lie around the foreign ones."""
    start = span.start
    for foreign in find_foreign(text[span.start : span.end]):
        yield Span(start, span.start + foreign.start)
        start = span.start + foreign.end
    yield Span(start, span.end)


def _our_blocks(text: str) -> list[Span]:
    if OPEN not in text:
        return []
    return [Span(*found.span()) for found in _OUR_BLOCK.finditer(text)]


def _may_have_fence(text: str) -> bool:
    return "```" in text or ">" in text or "~~~" in text or '"""' in text


def _fences(text: str) -> list[Span]:
    if not _may_have_fence(text):
        return []
    return [Span(*found.span()) for found in _FENCED_OR_QUOTED.finditer(text)]


def _tagged_blocks(text: str) -> list[Span]:
    """Return tagged blocks. Of one that wraps the user's request, only the tags."""
    if "<" not in text:
        return []
    tags = list(_TAG.finditer(text))
    closings = _closing_tags(tags)
    foreign: list[Span] = []
    for tag in tags:
        if foreign and tag.start() < foreign[-1].end:
            continue
        name = tag[2].lower().replace("-", "_")
        closing = closings.get(tag.start())
        if name in languages.word_set("origins.own_tags"):
            if tag.start() in closings or tag[1]:
                foreign.append(Span(*tag.span()))
        elif closing and closing.start() - tag.end() >= _SHORTEST_BLOCK:
            foreign.append(Span(tag.start(), closing.end()))
        elif not (closing or tag[1]) and _opens_unclosed_block(text, tag, name):
            foreign.append(Span(tag.start(), len(text)))
    return foreign


def _closing_tags(tags: list[re.Match[str]]) -> dict[int, re.Match[str]]:
    """Return the closing tag of each opening one that has one, by the latter's place.

    One that closes nothing extends the last block of its name, so that a text can't
    step out of its block by holding the closing tag.
    """
    closings = {}
    open_at: dict[str, list[int]] = {}
    last_closed_at: dict[str, int] = {}
    for tag in tags:
        is_closing, name = tag.groups()
        if not is_closing:
            open_at.setdefault(name, []).append(tag.start())
            continue
        if open_at.get(name):
            last_closed_at[name] = open_at[name].pop()
        if name in last_closed_at:
            closings[last_closed_at[name]] = tag
    return closings


def _opens_unclosed_block(text: str, tag: re.Match[str], name: str) -> bool:
    starts_line = tag.start() == 0 or text[tag.start() - 1] in "\n>"
    return starts_line and name in languages.word_set("origins.foreign_tags")


def _transcript_lines(text: str) -> list[Span]:
    """Return the lines of a pasted chat, in which two or more speakers take turns."""
    if "\n" not in text:
        return []
    lines = list(_SPEAKER_LINE.finditer(text))
    turns = Counter(line[1] for line in lines)
    speakers = {speaker for speaker, count in turns.items() if count > 1}
    if len(speakers) < 2:
        return []
    return [Span(*line.span()) for line in lines if line[1] in speakers]


@cache
def result_mark() -> re.Pattern[str]:
    """Return a pattern for the start of a line by which a harness reports a result."""
    marks = languages.pattern_source("origins.result")
    return re.compile(rf"^[ \t]*+(?:{marks})", re.IGNORECASE | re.MULTILINE)


@cache
def _mail_start() -> re.Pattern[str]:
    """Return a pattern for two lines of headers, or the mark of a forwarded mail."""
    names = languages.any_of(languages.phrases("origins.mail_headers"))
    header = rf"[ \t*]*+(?:{names})[ *]*+[:：]"
    two_headers = rf"{header}[^\n]*+\n(?:[^\n]*+\n)?{header}"
    with_address = rf"{header}[^\n@]{{0,80}}+@\w"
    forwarded = languages.pattern_source("origins.forwarded")
    source = rf"^(?:{two_headers}|{with_address}|{forwarded})"
    return re.compile(source, re.IGNORECASE | re.MULTILINE)


def _without_introduced_paste(text: str) -> list[Span]:
    """Leave out what follows a line such as "Here is an email:"."""
    *complete_lines, _ = text[:_INTRODUCTION_CHARACTERS].split("\n")
    paste_start = 0
    for line in complete_lines[:_INTRODUCTION_LINES]:
        paste_start += len(line) + 1
        line_end = line[-_INTRODUCTION_LINE_END_CHARACTERS:].lower()
        if languages.pattern("origins.introduces_paste").search(line_end):
            aside = closing_aside(text, Span(paste_start, len(text)))
            return [Span(0, paste_start), *aside]
    return [Span(0, len(text))]
