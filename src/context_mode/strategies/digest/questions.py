"""The latest request, and the assistant's questions that the user has not answered."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from context_mode.messages.message import Entry
from context_mode.strategies.digest import tuning
from context_mode.strategies.digest.cues import cues_of
from context_mode.strategies.digest.judging import closing_question, quotable_text
from context_mode.strategies.digest.lines import Line, Note, Part
from context_mode.strategies.digest.reader import Reader
from context_mode.strategies.digest.scope import Scope
from context_mode.text.folding import folded
from context_mode.text.languages import pattern
from context_mode.text.own_words import without_our_blocks
from context_mode.text.references import is_nudge, only_urges
from context_mode.text.sentences import sentences
from context_mode.text.topics import key_terms


def latest_request(scope: Scope, reader: Reader) -> Line | None:
    """Return the latest request that is more than a nudge, if the prompt lacks it."""
    for request in scope.requests_before(scope.moment + 1):
        if _is_bare_nudge(scope, reader, request):
            continue
        if request.index >= scope.cut or request.index in scope.shown:
            return None
        text = without_our_blocks(request.own_text).strip()
        return Line(request.index, 0, text, Part.REQUEST)
    return None


def _is_bare_nudge(scope: Scope, reader: Reader, request: Entry) -> bool:
    """Tell "More", or "Next chapter" said again and again, from "And the price?"."""
    text = request.own_text
    if not reader.memo(request.index, "nudge", is_nudge, text):
        return False
    if only_urges(text) or not reader.memo(request.index, "terms", _terms_of, request):
        return True
    turns = scope.turn(request.turn + 1), scope.turn(max(1, request.turn - 1))
    neighbours = {turn.start for turn in turns if turn} - {request.index}
    return any(scope.entries[index].own_text == text for index in neighbours)


def open_questions(scope: Scope, reader: Reader) -> Iterator[Note]:
    """Yield questions that the user passed over and never came back to, latest first.

    In doubt a question counts as answered, since one that is wrongly listed would be
    asked again.
    """
    since: list[Entry] = []
    for request in islice(
        scope.requests_before(scope.moment + 1), tuning.QUESTION_TURNS
    ):
        since.append(request)
        if not 0 < request.index <= scope.cut:
            continue
        reply = scope.entries[request.index - 1]
        language = scope.labels.language
        key = "passed over", language
        question = reader.memo(
            request.index, key, _passed_over, reply, request, language
        )
        if question is None:
            continue
        terms = (reader.memo(each.index, "terms", _terms_of, each) for each in since)
        if all(map(question.terms.isdisjoint, terms)):
            yield (question,)


def _terms_of(request: Entry) -> frozenset[str]:
    return key_terms(request.own_text[: tuning.USER_END])


def _passed_over(reply: Entry, request: Entry, language: str) -> Line | None:
    """Return a reply's question if the user put it off, or asked for something else."""
    question = closing_question(reply)
    if question is None or not question.terms:
        return None
    if not pattern("digest.waits").search(folded(question.text)):
        return None
    said = sentences(quotable_text(request)[: tuning.LONG_REQUEST])
    cues = [cues_of(each, language) for each in said if not only_urges(each)]
    if not cues:
        return None
    if "open" in cues[0] or all(each & {"question", "command"} for each in cues):
        return replace(question, part=Part.OPEN)
    return None
