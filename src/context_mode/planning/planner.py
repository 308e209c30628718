"""Makes one prompt: finds the cut, has a draft made and rendered, and checks it."""

import math

from context_mode.errors import BudgetError
from context_mode.messages.counting import MESSAGE_FRAMING, REQUEST_FRAMING
from context_mode.planning import shares
from context_mode.planning.allocation import Allocation, whole_history
from context_mode.planning.compaction import compaction_state
from context_mode.planning.compaction_state import CompactionInputs, CompactionState
from context_mode.planning.draft import Draft, Plan, Rendered
from context_mode.planning.history_index import REPAIR_TOKENS, HistoryIndex
from context_mode.planning.later_systems import lapses_of, system_room
from context_mode.planning.prompt import Prompt
from context_mode.planning.render import Renderer
from context_mode.planning.request import Request
from context_mode.planning.sections import Sections
from context_mode.planning.settings import Settings
from context_mode.planning.shrinking import limits_for
from context_mode.planning.states import Mode
from context_mode.planning.thinking import doubt_earlier_turns
from context_mode.strategies.tool_output.shrink.fitting import fits
from context_mode.strategies.tool_output.steps.writing import unlisted_lines

_LEAST_STEP = 4  # tokens, by which a draft that is too large is made smaller
_OVERHEAD_STEPS = 200  # the overhead is rounded up to this part of the budget
_SAMPLED_DOCUMENTS = 50
_MOST_CHARACTERS_PER_TOKEN = 10


class Planner:
    """Tokens here are by our tokenizer. The safety margin is applied at the edges."""

    def __init__(
        self, history: HistoryIndex, settings: Settings, request: Request
    ) -> None:
        self.history = history
        self._settings = settings
        self._request = request
        self._end = len(history)
        self._budget = settings.budget_for(request.max_tokens)
        self._limit = int(self._budget / settings.safety)

        self._tools = history.counter.tools(request.tools)
        self._instructions = 0
        if request.instructions:
            self._instructions = history.count_line(request.instructions)
            self._instructions += MESSAGE_FRAMING
        # What a request takes outside its list, and then with what every list holds.
        self._outside = REQUEST_FRAMING + self._tools + self._instructions
        self._system_room = system_room(history, settings, self._limit, self._outside)
        lapses = lapses_of(history, self._system_room)
        self._lapsed_tokens = lapses.tokens(self._end)
        self._renderer = Renderer(history, settings, request, lapses.indices)
        self._fixed = self._outside + self._renderer.system_tokens
        self._fixed += sum(item.tokens for item in history.briefings.values())
        for item in history.standing:
            if item.index not in lapses.indices:
                self._fixed += item.tokens
        said = history.said_tokens(0, self._end)
        self._raw = self._fixed + self._lapsed_tokens + said

    def prompt(self) -> Prompt:
        request = self._request
        # In a history that must be cut, such thinking is left out in any case.
        if request.takes_documents and self._raw <= self._limit:
            doubt_earlier_turns(self.history)
        if self._prefers_whole() and request.as_given:
            items = self._renderer.as_given(self._limit - self._outside)
            if items is not None:
                return self._prompt(CompactionState(), Draft(), items)

        if self._prefers_whole() and self._raw <= self._limit:
            compaction = CompactionState()
        else:
            compaction = self.compaction()

        # A draft is made from estimates. If they were short, try again with less. A
        # small step often gives the same draft, so each is twice the last or more.
        allowance = self._limit
        step = 0
        while True:
            draft = self._draft(compaction, allowance)
            items = self._renderer.render(draft)
            counted = self._outside + sum(item.tokens for item in items)
            if counted <= self._limit:
                return self._prompt(compaction, draft, items)
            if not allowance:
                raise self._too_large(counted)
            step = max(counted - self._limit, 2 * step, _LEAST_STEP)
            allowance = max(0, allowance - step)

    def compaction(self) -> CompactionState:
        return compaction_state(self.history, self.inputs(), self._request.now)

    def inputs(self) -> CompactionInputs:
        overhead = self._fixed - self.history.later_fixed_tokens(self._end)
        overhead += self._lapsed_tokens
        # Rounded, so that a system prompt with today's date in it moves no cut.
        grain = max(1, self._limit // _OVERHEAD_STEPS)
        return CompactionInputs(
            self._settings,
            self._limit,
            overhead=math.ceil(overhead / grain) * grain,
            reserve=self._document_reserve(),
            switched=self._request.switched,
            thaws=self._request.thaws,
            system_room=self._system_room,
        )

    def _prefers_whole(self) -> bool:
        """Tell whether the history is sent whole if it fits, whatever the triggers."""
        settings = self._settings
        if self._request.documents:
            return False
        if settings.max_turns and len(self.history.users) > settings.max_turns:
            return False
        if settings.mode is Mode.AUTO:
            return self._request.as_given
        return settings.mode is Mode.FULL

    def _document_reserve(self) -> int:
        """Return the tokens to hold back, counting only enough documents to tell."""
        most = _MOST_CHARACTERS_PER_TOKEN * self._limit
        documents = self._request.documents[:_SAMPLED_DOCUMENTS]
        text = "\n".join(document.text[:most] for document in documents)
        spare = shares.SPARE_FOR_DOCUMENTS
        if not text or fits(text, int(spare * self._limit), self.history.counter.text):
            return 0
        return max(0, int((self._settings.documents_share - spare) * self._limit))

    def _draft(self, compaction: CompactionState, allowance: int) -> Draft:
        history = self.history
        if not history.pairing.stops:
            return Draft()
        sections = Sections(history, self._settings, self._request, compaction)
        available = allowance - self._fixed
        limits = compaction.limits
        if compaction.moment < 0:
            free = available - history.verbatim_tokens(0, self._end, limits)
            if free >= 0 and (draft := whole_history(sections, self._limit, free)):
                return draft

        floor = history.pairing.last_stop(self._end - 1)
        room = available - history.verbatim_tokens(floor, self._end, limits)
        if room < 0:
            user = history.first_user_kept(floor)
            step = available - history.user_tokens(user) - REPAIR_TOKENS
            limits = {**limits, **limits_for(history, floor, self._end, step, user)}
        least = Draft(cut=floor, limits=limits)
        shrinker = self._renderer.shrinker
        draft = Allocation(sections, shrinker, self._limit, least, max(0, room)).fill()
        if allowance:  # the last attempt sends only what it must
            self._count_left_out_steps(sections, draft)
        return draft

    def _count_left_out_steps(self, sections: Sections, draft: Draft) -> None:
        """Say that a loop's steps are missing, if there was no room to list them.

        The step under way gives way to this line, or the model would begin again.
        """
        pairing = self.history.pairing
        if not pairing.in_loop(sections.moment):
            return
        if any(section.part == "steps" for section in draft.head):
            return
        labels = sections.head_labels
        lines = unlisted_lines(pairing.calls_by_tool(before=draft.cut), labels)
        if section := sections.section("steps", labels.word("steps"), lines):
            draft.head.append(section)

    def _prompt(
        self, compaction: CompactionState, draft: Draft, items: list[Rendered]
    ) -> Prompt:
        plan = Plan(
            compaction, draft, items, self._tools, self._instructions, self._raw
        )
        return Prompt(self.history, self._settings, self._budget, plan)

    def _too_large(self, counted: int) -> BudgetError:
        history = self.history
        asked = history.user_tokens(history.user_at(self._end - 1))
        parts = {
            "system prompt and pins": self._fixed - REQUEST_FRAMING - self._tools,
            "tool schemas": self._tools,
            "latest user message": asked,
            "the step under way": counted - self._fixed - asked,
        }
        safety = self._settings.safety
        details = [
            f"{name} {math.ceil(tokens * safety)}"
            for name, tokens in parts.items()
            if tokens > 0
        ]
        return BudgetError(
            math.ceil(counted * safety), self._budget, ", ".join(details)
        )
