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
            plan = _plan_in(scope, reader, scope.entries[index], request)
            if plan is None:
                continue
            if _is_taken_up(scope, plan, request, answer):
                return plan, True
            proposal = proposal or plan
        answer = request
        end = request.index
    if proposal is None:
        return None
    return proposal, False


def _plan_in(scope: Scope, reader: Reader, entry: Entry, request: Entry) -> Line | None:
    if entry.role not in ("user", "assistant") or not entry.text:
        return None
    return reader.memo(entry.index, "plan", _read_plan, entry, request)


def _read_plan(entry: Entry, request: Entry) -> Line | None:
    """Return a list that is called a plan, from its lead-in to its last item."""
    text = quotable_text(entry)[:_LONGEST_READ]
    items = _item_starts(text)
    if len(items) < _LEAST_ITEMS:
        return None
    first = items[0]
    lead_in = text[max(0, first - _LEAD_IN) : first]
    named_in = folded(f"{lead_in}\n{request.own_text[:_LEAD_IN]}")
    if not (pattern("digest.plan").search(named_in) or _has_checkbox(text)):
        return None
    start = text.rfind("\n", 0, len(text[:first].rstrip())) + 1
    end = text.find("\n\n", items[-1])
    if end < 0:
        end = len(text)
    return Line(entry.index, start, text[start:end].strip(), Part.PLAN)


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
    if plan.index == request.index:
        return True
    if scope.pairing.has_results(plan.index, scope.turn(request.turn).stop):
        return True
    if answer is None:
        return False
    opening = folded(answer.own_text[:_APPROVAL])
    return scope.used_tools(answer) or bool(pattern("digest.approves").search(opening))
