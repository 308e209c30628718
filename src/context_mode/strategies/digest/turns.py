"""Where a turn begins and ends, and what came of its request."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from operator import attrgetter

from context_mode.messages.message import Entry
from context_mode.strategies.digest import tuning
from context_mode.strategies.digest.cues import is_question
from context_mode.strategies.digest.judging import quotable_text
from context_mode.strategies.digest.lines import Line
from context_mode.strategies.digest.reader import Reader
from context_mode.strategies.digest.scope import Scope
from context_mode.strategies.tool_output.shrink.fitting import clip
from context_mode.text.references import is_filler, is_nudge
from context_mode.text.sentences import sentences

_turn = attrgetter("turn")


def turn_of(scope: Scope, turn: int) -> range:
    """Return the indices of a turn's messages, as far as the scope has them."""
    end = scope.moment + 1
    start = bisect_left(scope.entries, turn, hi=end, key=_turn)
    return range(start, bisect_right(scope.entries, turn, start, end, key=_turn))


def requests_before(scope: Scope, end: int) -> Iterator[Entry]:
    """Yield the user's messages before an index, the latest first."""
    while end > 0 and scope.entries[end - 1].turn:
        end = turn_of(scope, scope.entries[end - 1].turn).start
        yield scope.entries[end]


def used_tools(scope: Scope, request: Entry) -> bool:
    if not scope.pairing.results:
        return False
    turn = turn_of(scope, request.turn)
    return scope.pairing.has_results(turn.start + 1, turn.stop)


def last_reply(scope: Scope, turn: int) -> Entry | None:
    """Return the reply that ended a turn, unless the turn was cut short."""
    for index in reversed(turn_of(scope, turn)):
        entry = scope.entries[index]
        if entry.role in ("system", "other"):
            continue
        is_final = entry.role == "assistant" and not entry.message.calls
        return entry if is_final and entry.text.strip() else None
    return None


def outcome_of(scope: Scope, reader: Reader, request: Entry) -> Line | None:
    """Return the sentence that says how a request ended, if it has ended.

    Work with tools may go on through nudges, and then ends with the last of them.
    """
    turn = request.turn
    if used_tools(scope, request):
        while following := turn_of(scope, turn + 1):
            if not is_nudge(scope.entries[following.start].own_text):
                break
            if not used_tools(scope, scope.entries[following.start]):
                break
            turn += 1
    reply = last_reply(scope, turn)
    if reply is None:
        return None
    return reader.memo(reply.index, "lead", lambda: _lead(reply))


def _lead(reply: Entry) -> Line | None:
    """Return the first sentence that says something. A reply leads with its point."""
    text = quotable_text(reply)
    said = sentences(text[: 2 * tuning.LONGEST_SENTENCE])
    said = [each for each in said if not is_question(each)]
    if not said:
        return None
    plain = (each for each in said if not is_filler(each) and each[-1] not in "!！")
    sentence = next(plain, said[0])
    start = text.find(sentence)
    if sentence.endswith((":", "：")):  # it only introduces the point
        sentence += " …"
    return Line(reply.index, start, clip(sentence, tuning.LONGEST_SENTENCE))
