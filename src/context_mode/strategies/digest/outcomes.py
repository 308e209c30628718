"""What came of a request."""

from context_mode.messages.message import Entry
from context_mode.strategies.digest import tuning
from context_mode.strategies.digest.cues import cues_of, is_question
from context_mode.strategies.digest.judging import quotable_text
from context_mode.strategies.digest.lines import Line, Note
from context_mode.strategies.digest.reader import Reader
from context_mode.strategies.digest.scope import Scope
from context_mode.strategies.tool_output.shrink.fitting import clip
from context_mode.text.identification import language_of
from context_mode.text.languages import DEFAULT_LANGUAGE
from context_mode.text.references import is_filler, only_urges
from context_mode.text.sentences import sentences


def last_reply(scope: Scope, turn: int) -> Entry | None:
    """Return the reply that ended a turn, unless the turn was cut short."""
    for index in reversed(scope.turn(turn)):
        entry = scope.entries[index]
        if entry.role in ("system", "other"):
            continue
        is_final = entry.role == "assistant" and not entry.message.calls
        return entry if is_final and entry.text else None
    return None


def outcome_of(scope: Scope, reader: Reader, request: Entry) -> Note:
    """Return the sentences that say how a request ended, if it has ended.

    Work with tools may go on through nudges, and then ends with the last of them.
    """
    turn = request.turn
    while following := scope.turn(turn + 1):
        nudge = scope.entries[following.start]
        if not (scope.used_tools(nudge) and only_urges(nudge.own_text)):
            break
        turn += 1
    reply = last_reply(scope, turn)
    if reply is None:
        return ()
    lead = reader.memo(reply.index, "lead", _lead, reply)
    if not scope.used_tools(request):
        return (lead,)
    return (lead, *reader.memo(reply.index, "report", _rest_of_report, reply, lead))


def _rest_of_report(reply: Entry, lead: Line) -> list[Line]:
    """Return what follows the lead if that is short, or else its first finding.

    A report of work often tells the steps in order, and so ends with its point.
    """
    text = quotable_text(reply)[: tuning.LONG_REPLY]
    language = language_of(text) or DEFAULT_LANGUAGE
    said = sentences(text)
    if len(text) == tuning.LONG_REPLY:
        said = said[:-1]  # it may be incomplete
    lines = [
        Line(reply.index, text.find(each), each)
        for each in said
        if text.find(each) > lead.place and not (is_filler(each) or is_question(each))
    ]
    if len(text) <= tuning.SHORT_REPORT:
        return lines
    return [line for line in lines if "result" in cues_of(line.text, language)][:1]


def _lead(reply: Entry) -> Line:
    """Return the first sentence that says something. A reply leads with its point."""
    text = quotable_text(reply)
    said = sentences(text[: 2 * tuning.LONGEST_SENTENCE])
    said = [each for each in said if not is_question(each)]
    if not said:  # it is all code, or it only asks back
        return Line(reply.index, 0, clip(reply.text.strip(), tuning.LONGEST_NAME))
    # An exclamation or a heading in bold is no answer.
    plain = (each for each in said if not is_filler(each) and each[-1] not in "!！*")
    sentence = next(plain, said[0])
    start = text.find(sentence)
    if sentence.endswith((":", "：")):  # it only introduces the point
        sentence += " …"
    return Line(reply.index, start, clip(sentence, tuning.LONGEST_SENTENCE))
