"""The latest request, and the assistant's questions that the user has not answered."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from context_mode.messages.message import Entry
from context_mode.strategies.digest import tuning
from context_mode.strategies.digest.judging import closing_question
from context_mode.strategies.digest.lines import Line, Note, Part
from context_mode.strategies.digest.reader import Reader
from context_mode.strategies.digest.scope import Scope
from context_mode.strategies.digest.turns import requests_before
from context_mode.text.folding import folded
from context_mode.text.languages import pattern
from context_mode.text.own_words import without_our_blocks
from context_mode.text.references import is_nudge
from context_mode.text.topics import key_terms


def latest_request(scope: Scope) -> Line | None:
    """Return the latest request that is more than a nudge, if the prompt lacks it."""
    for request in requests_before(scope, scope.moment + 1):
        if is_nudge(request.own_text):
            continue
        if request.index >= scope.cut or request.index in scope.shown:
            return None
        text = without_our_blocks(request.own_text).strip()
        return Line(request.index, 0, text, Part.REQUEST)
    return None


def open_questions(scope: Scope, reader: Reader) -> Iterator[Note]:
    """Yield questions that the user passed over and never came back to, latest first.

    In doubt a question counts as answered, since one that is wrongly listed would be
    asked again.
    """
    since: set[str] = set()
    requests = requests_before(scope, scope.moment + 1)
    for request in islice(requests, tuning.QUESTION_TURNS):
        since |= _terms_of(reader, request)
        if not 0 < request.index <= scope.cut:
            continue
        question = _waiting_question(reader, scope.entries[request.index - 1])
        if question is None or not since.isdisjoint(question.terms):
            continue
        if _passes_over(reader.lines(scope, request.index)):
            yield (question,)


def _terms_of(reader: Reader, request: Entry) -> frozenset[str]:
    return reader.memo(
        request.index, "terms", lambda: key_terms(request.own_text[: tuning.USER_END])
    )


def _waiting_question(reader: Reader, reply: Entry) -> Line | None:
    def find() -> Line | None:
        question = closing_question(reply)
        if question is None or not question.terms:
            return None
        if not pattern("digest.waits").search(folded(question.text)):
            return None
        return replace(question, part=Part.OPEN)

    return reader.memo(reply.index, "question", find)


def _passes_over(lines: list[Line]) -> bool:
    """Tell whether a message puts a question off, or only asks for something else."""
    if not lines:
        return False
    if "open" in lines[0].cues:
        return True
    return all(not line.cues.isdisjoint(("question", "command")) for line in lines)
