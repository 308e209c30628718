"""Looking things up in the log: `search` for people, the `recall` tool for models."""

import json
import math
from dataclasses import dataclass, replace
from datetime import datetime
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from context_mode.errors import InputError
from context_mode.formats import codec_named
from context_mode.messages.message import Entry
from context_mode.messages.values import Payload, clone
from context_mode.planning.history_index import HistoryIndex
from context_mode.planning.request import Request
from context_mode.planning.sections import unforgotten
from context_mode.planning.settings import Settings
from context_mode.strategies.protocols import RECALL_NAME
from context_mode.text.labels import Labels, escape

if TYPE_CHECKING:
    from context_mode.strategies.recall import Passage

RECALL_DESCRIPTION = (
    "Search this conversation's whole history, "
    "or read a shortened message again, page by page."
)
RECALL_PARAMETERS: Payload = {
    "type": "object",
    "properties": {
        "query": {
            "type": "string",
            "description": "Words or identifiers to search for.",
        },
        "message": {
            "type": "integer",
            "description": "The number of a message to read instead.",
        },
        "page": {"type": "integer", "description": "From 1."},
    },
}

_USAGE = (
    'Give {"query": "words"} to search, '
    'or {"message": number, "page": 1} to read a message.'
)
_PAGE_SHARE = 0.2  # of the budget, so that a page is not shrunk in its turn
_LEAST_PAGE_TOKENS = 50
_MOST_PAGE_TOKENS = 4000
_MOST_MATCHES = 40


@dataclass(frozen=True, slots=True)
class Quote:
    text: str
    index: int  # of its message in its conversation
    role: str
    speaker: str
    at: datetime | None
    score: float
    conversation: str | None = None  # its id, if it is another of the user's


def recall_tool(format: str = "chat") -> Payload:
    """Return the declaration of the recall tool, for a request in this format."""
    parameters = clone(RECALL_PARAMETERS)
    return codec_named(format).tool(RECALL_NAME, RECALL_DESCRIPTION, parameters)


RECALL_TOOL = recall_tool()


def is_recall_tool(tool: Payload) -> bool:
    """Tell whether a request's tool, in any format, is or includes ours."""
    schemas = tool.get("functionDeclarations") or tool.get("function_declarations")
    if not isinstance(schemas, list):
        schemas = [tool.get("function", tool)]
    for schema in schemas:
        is_named = isinstance(schema, dict) and schema.get("name") == RECALL_NAME
        if is_named and "'message'" in repr(schema):
            return True
    return False


def search(
    history: HistoryIndex, settings: Settings, request: Request, query: str, limit: int
) -> list[Quote]:
    """Return the best matches of this conversation and of the user's others."""
    if not isinstance(query, str):
        raise InputError(f"the query must be a string, not {type(query).__name__}")
    forgotten = request.forgotten
    disclosure = forgotten.disclosure(history.entries) if forgotten else None
    found = history.recall_index(len(history)).search(query, limit, disclosure)
    quotes = [
        _quote(passage, history.entries[passage.index], settings)
        for passage in unforgotten(history, request, found)
    ]
    past = request.past
    if past is None:
        return quotes[:limit]
    for passage in past.search(query, limit, request.now or 0):
        source = past.source(passage)
        quote = _quote(passage, past.entry(passage), settings)
        quotes.append(replace(quote, index=source.place, conversation=source.log.id))
    return sorted(quotes, key=attrgetter("score"), reverse=True)[:limit]


def _quote(passage: "Passage", entry: Entry, settings: Settings) -> Quote:
    from context_mode.strategies.recall.sources import leading_results  # with NumPy

    at = None
    if entry.at is not None:
        at = datetime.fromtimestamp(entry.at, settings.zone)
    role = entry.role
    speaker = Labels().speaker(entry)
    if passage.start < len(leading_results(entry)):
        role = speaker = "tool"
    return Quote(passage.text, entry.index, role, speaker, at, float(passage.score))


def answer(
    history: HistoryIndex,
    settings: Settings,
    arguments: Any,
    request: Request | None = None,
) -> str:
    """Return the result of a call of the recall tool. A bad call is told the usage."""
    request = request or Request()
    try:
        if isinstance(arguments, str):
            arguments = json.loads(arguments)
        query = arguments.get("query")
        number = int(arguments.get("message") or 0)
        page = int(arguments.get("page") or 1)
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError):
        return _USAGE
    tokens = int(_PAGE_SHARE * settings.budget_for())
    tokens = max(_LEAST_PAGE_TOKENS, min(_MOST_PAGE_TOKENS, tokens))
    if number:
        return _read_page(history, request, number, page, tokens)
    if isinstance(query, str) and query.strip():
        quotes = search(history, settings, request, query, _MOST_MATCHES)
        return _page_of_matches(history, settings, quotes, page, tokens)
    return _USAGE


def _read_page(
    history: HistoryIndex, request: Request, number: int, page: int, tokens: int
) -> str:
    if not 1 <= number <= len(history):
        return f"There is no message {number}: they run from 1 to {len(history)}."
    entry = history.entries[number - 1]
    text = entry.message.full_text
    if request.forgotten:
        text = request.forgotten.without(text, entry.at)
    size = max(1, len(text) * tokens // max(entry.tokens, 1))
    pages = max(1, math.ceil(len(text) / size))
    if not 1 <= page <= pages:
        return f"Message {number} has pages 1 to {pages}."
    heading = f"[message {number}, {entry.role}, page {page} of {pages}]"
    return f"{heading}\n{text[(page - 1) * size : page * size]}"


def _page_of_matches(
    history: HistoryIndex,
    settings: Settings,
    quotes: list[Quote],
    page: int,
    tokens: int,
) -> str:
    labels = Labels(tz=settings.zone)
    pages: list[list[str]] = []
    left = 0
    for quote in quotes:
        if quote.conversation is not None and quote.at is not None:
            source = f"another conversation, {quote.at.date()}"
        elif _is_recalled(history, quote.index):
            continue
        else:
            when = labels.when(history.entries[quote.index])
            source = f"message {quote.index + 1}, {when}"
        line = f"[{source}] {quote.speaker}: {escape(quote.text)}"
        cost = history.counter.text(line)
        if cost > left:
            pages.append([])
            left = tokens
        pages[-1].append(line)
        left -= cost
    if not pages:
        return "Nothing in the history matches."
    if not 1 <= page <= len(pages):
        return f"The matches have pages 1 to {len(pages)}."
    heading = f"[matches, best first, page {page} of {len(pages)}]"
    return "\n".join([heading, *pages[page - 1]])


def _is_recalled(history: HistoryIndex, index: int) -> bool:
    """Tell whether a message is only this tool's copy of something else in the log."""
    if history.entries[index].role != "tool":
        return False
    steps = history.pairing.answers[index]
    return all(step and step.call.name == RECALL_NAME for step in steps)
