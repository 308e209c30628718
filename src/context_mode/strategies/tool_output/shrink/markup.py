"""The readable text of an HTML page."""

import re

from context_mode.strategies.tool_output.shrink import tuning
from context_mode.strategies.tool_output.shrink.fitting import CUT

_PAGE_START = re.compile(
    r"^(?:[^\n<\"'`]{0,40}|<\w+>)"  # a label or a wrapping tag, but no quotation mark
    r"<(?:!doctype html|html|head|body)[\s>]",
    re.IGNORECASE | re.MULTILINE,
)
# This is how coding agents show a file, whose markup is then what they asked for.
_NUMBERED_LINE = re.compile(r"^ *+\d++[\t:|→ ]++<", re.MULTILINE)
_CLOSING_TAG = re.compile(
    r"</(?:div|p|span|a|li|td|tr|h[1-6]|section|article)>", re.IGNORECASE
)
_REMOVED_BEFORE_PARSING = re.compile(
    r"<!--.*?(?:-->|\Z)"
    r"|<svg\s[^<>]*/>"
    r"|<(script|style|svg|template|noscript)[\s>].*?(?:</\1\s*+>|\Z)"
    # Left open, these make a parser copy them into every paragraph that follows.
    r"|</?(?:b|i|u|s|em|strong|font|code|small|big|tt|nobr|strike)(?:\s[^<>]*+)?>",
    re.IGNORECASE | re.DOTALL,
)
_BATCH = re.compile(r"[^<]*+(?:<[^<]*+){1," + str(tuning.TAGS_PER_BATCH) + r"}|[^<]++")

_UNREAD_TAGS = ["nav", "footer", "iframe"]
_HEADING_TAGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_BLOCK_SELECTOR = (
    "p, div, br, tr, dt, dd, section, article, header, aside, table, ul, ol, "
    "blockquote, title, option, h1, h2, h3, h4, h5, h6"
)

# Two code points that no text holds stand for the line breaks and spaces that must
# stay when white space is collapsed.
_BREAK = "\ufdd0"
_SPACE = "\ufdd1"


def page_text(text: str) -> str | None:
    """Return the readable text of a page, or None if it is no page or has no text."""
    if not _is_html(text):
        return None
    return _text_of_html(text) or None


def _is_html(text: str) -> bool:
    """Tell whether a text is a page or a part of one, perhaps under status lines.

    Code that only holds some tags is neither, nor is a listing with line numbers.
    """
    if _NUMBERED_LINE.search(text, 0, tuning.PAGE_START_CHARS):
        return False
    if _PAGE_START.search(text, 0, tuning.PAGE_START_CHARS):
        return True
    start = text[: tuning.FRAGMENT_CHARS]
    tagged_lines = [line for line in start.split("\n") if line.lstrip().startswith("<")]
    if sum(map(len, tagged_lines)) <= tuning.FRAGMENT_MIN_SHARE * len(start):
        return False
    return len(_CLOSING_TAG.findall(start)) >= tuning.FRAGMENT_MIN_TAGS


def _text_of_html(page: str) -> str:
    """Convert a page to text, with a line for each block.

    Headings, list items, table cells and the addresses of absolute links still show.
    """
    batches = _split_into_batches(_REMOVED_BEFORE_PARSING.sub("", page))
    if len(batches) > tuning.HEAD_BATCHES + tuning.TAIL_BATCHES:
        head = batches[: tuning.HEAD_BATCHES]
        tail = batches[-tuning.TAIL_BATCHES :]
        batches = [*head, f"<p>{CUT}</p>", *tail]
    text = "".join(_text_of_batch(batch) for batch in batches)

    lines = []
    for block in text.split(_BREAK):
        line = " ".join(block.split()).removesuffix(" |")
        if line.strip("-#| "):  # an empty element leaves nothing but our own signs
            lines.append(line)
    return "\n".join(lines).replace(_SPACE, " ")


def _split_into_batches(page: str) -> list[str]:
    """Split a page into parts that are each quick to parse."""
    batches = []
    in_table = False
    for batch in _BATCH.findall(page):
        if in_table:
            # Outside a table, a parser ignores rows and cells.
            batches.append("<table>" + batch)
        else:
            batches.append(batch)

        last_opening = batch.rfind("<table")
        last_closing = batch.rfind("</table")
        if last_opening >= 0 or last_closing >= 0:
            in_table = last_opening > last_closing
    return batches


def _text_of_batch(batch: str) -> str:
    from selectolax.lexbor import LexborHTMLParser

    tree = LexborHTMLParser(batch.encode(errors="replace"))
    tree.strip_tags(_UNREAD_TAGS, recursive=True)
    for node in tree.css("pre"):
        preformatted = node.text().replace("\n", _BREAK).replace(" ", _SPACE)
        node.replace_with(_BREAK + preformatted + _BREAK)
    for node in tree.css(_BLOCK_SELECTOR):
        if node.tag in _HEADING_TAGS:
            node.insert_before(_BREAK + "# ")
        else:
            node.insert_before(_BREAK)
        node.insert_after(_BREAK)
    for node in tree.css("li"):
        node.insert_before(_BREAK + "- ")
    for node in tree.css("td, th"):
        node.insert_after(" | ")
    for node in tree.css('a[href^="http"]'):
        node.insert_after(f" ({node.attributes['href']})")

    if tree.root is None:
        return ""
    return tree.root.text()
