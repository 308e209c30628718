"""The latest plan that was written out in a message."""

import re
from itertools import islice

from context_mode.messages.message import Entry
from context_mode.strategies.digest import tuning
from context_mode.strategies.digest.judging import quotable_text
from context_mode.strategies.digest.lines import Line, Part
from context_mode.strategies.digest.reader import Reader
from context_mode.strategies.digest.scope import Scope
from context_mode.text.folding import folded
from context_mode.text.languages import pattern

CHECKBOX = re.compile(r"^[ \t]*(?:[-*]|\d\d?\.)? ?\[[ xX~✓-]\] \S", re.MULTILINE)
# A line break is found far sooner than the start of a line, so a text is given one.
_ITEM = re.compile(
    r"\n[ \t#*]{0,8}(?:[-*•] |\[[ xX]\] |(?:\w{1,6} )?\d\d?[.)、）:：](?!\d))"
)
_ITEM_IN_A_LINE = re.compile(r"(?<![\w.])\(?\d[.)、）](?!\d)")
_ITEM_NUMBER = re.compile(r"\d[.)、）]")  # which is found far sooner
_LEAST_ITEMS = 3
_LEAD_IN = 200  # characters before the first item
_LONGEST_READ = 12_000
_APPROVAL = 120  # characters at the start of the user's answer


def latest_plan(scope: Scope, reader: Reader) -> tuple[Line, bool] | None:
    """Return the latest plan, and whether it was taken up. One that was comes first."""
    proposal = None
    end = scope.moment + 1
    answer = None
    for request in islice(scope.requests_before(end), tuning.PLAN_TURNS):
        for index in reversed(range(request.index, end)):
            found = _plan_in(reader, scope.entries[index], request)
            if found is None:
                continue
            plan, is_named = found
            if not (is_named or _has_led_to_work(scope, plan, request, answer)):
                continue
            if _is_taken_up(scope, plan, request, answer):
                return plan, True
            proposal = proposal or plan
        answer = request
        end = request.index
    if proposal is None:
        return None
    return proposal, False


def _plan_in(reader: Reader, entry: Entry, request: Entry) -> tuple[Line, bool] | None:
    if entry.role not in ("user", "assistant") or not entry.text:
        return None
    return reader.memo(entry.index, "plan", _read_plan, entry, request)


def _read_plan(entry: Entry, request: Entry) -> tuple[Line, bool] | None:
    """Return a list of things to do, and whether it is called a plan."""
    text = quotable_text(entry)[:_LONGEST_READ]
    items = _item_starts(text)
    if len(items) < _LEAST_ITEMS:
        return None
    first = items[0]
    lead_in = text[max(0, first - _LEAD_IN) : first]
    named_in = folded(f"{lead_in}\n{request.own_text[:_LEAD_IN]}")
    is_named = bool(pattern("digest.plan").search(named_in)) or _has_checkbox(text)
    if not (is_named or pattern("digest.intends").search(folded(lead_in))):
        return None
    start = text.rfind("\n", 0, len(text[:first].rstrip())) + 1
    end = text.find("\n\n", items[-1])
    if end < 0:
        end = len(text)
    return Line(entry.index, start, text[start:end].strip(), Part.PLAN), is_named


def _item_starts(text: str) -> list[int]:
    items = list(_ITEM.finditer("\n" + text))
    if not items and _ITEM_NUMBER.search(text):
        items = list(_ITEM_IN_A_LINE.finditer(text))
    return [item.start() for item in items]


def _has_checkbox(text: str) -> bool:
    return "] " in text and bool(CHECKBOX.search(text))


def _is_taken_up(
    scope: Scope, plan: Line, request: Entry, answer: Entry | None
) -> bool:
    """Tell whether the user wrote or approved a plan, or tools have been run since."""
    if plan.index == request.index or _has_led_to_work(scope, plan, request, answer):
        return True
    if answer is None:
        return False
    opening = folded(answer.own_text[:_APPROVAL])
    return bool(pattern("digest.approves").search(opening))


def _has_led_to_work(
    scope: Scope, plan: Line, request: Entry, answer: Entry | None
) -> bool:
    """Tell whether tools were run after a plan, in its own turn or in the next."""
    if scope.pairing.has_results(plan.index, scope.turn(request.turn).stop):
        return True
    return answer is not None and scope.used_tools(answer)
