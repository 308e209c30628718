"""Shares out the budget by priority, renders the result, and checks that it fits."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from functools import partial

from context_mode.core.counting import REQUEST_FRAMING
from context_mode.core.messages import text_of
from context_mode.core.settings import Settings
from context_mode.core.states import Mode
from context_mode.engine import shares
from context_mode.engine.fold import Frame, Position, fold_of
from context_mode.engine.ledger import REPAIR_TOKENS, Ledger
from context_mode.engine.prompt import Prompt
from context_mode.engine.render import Draft, Renderer, Rendering
from context_mode.engine.request import Request
from context_mode.engine.sections import Section, Sections
from context_mode.engine.shrinking import step_limits
from context_mode.errors import BudgetError
from context_mode.memory.recall import Passage

_BLOCK_TOKENS = 10  # our two delimiters
_ATTEMPTS = 6
_SPARE = 0.1  # of the budget: documents up to this size fit above the threshold, and need no reserve


class Purse:
    """Tokens that are handed out in order of priority."""

    def __init__(self, tokens: int) -> None:
        self.left = max(0, tokens)

    def take(self, tokens: float) -> int:
        taken = max(0, min(self.left, int(tokens)))
        self.left -= taken
        return taken

    def pay(self, section: Section | None) -> Section | None:
        return section if section and section.tokens <= self.left and self.take(section.tokens) else None


class Planner:
    """Makes one prompt. Inside, tokens are as our tokenizer counts them; the safety margin is applied at the edges."""

    def __init__(self, ledger: Ledger, settings: Settings, request: Request) -> None:
        self.ledger, self.settings, self.request = ledger, settings, request
        self.end = len(ledger)
        self.budget = settings.budget_for(request.max_tokens)
        self.limit = int(self.budget / settings.safety)
        self.renderer = Renderer(ledger, settings, request)
        self.tools = ledger.counter.tools(request.tools)
        self.fixed = REQUEST_FRAMING + self.tools + self.renderer.system_tokens

    def frame(self) -> Frame:
        # Rounded up, so that a system prompt with today's date in it doesn't move the cuts.
        grain = max(1, self.limit // 200)
        overhead = math.ceil((self.fixed - self.ledger.later_system_tokens(self.end)) / grain) * grain
        reserve = 0
        if (
            sum(len(document.text.encode(errors="replace")) for document in self.request.documents)
            > 3 * _SPARE * self.limit
        ):
            reserve = max(0, int((self.settings.documents_share - _SPARE) * self.limit))
        return Frame(self.settings, self.limit, overhead, reserve, self.request.switched, self.request.thaws)

    def position(self) -> Position:
        return fold_of(self.ledger, self.frame()).position(self.ledger, self.request.now)

    def prompt(self) -> Prompt:
        settings, request = self.settings, self.request
        whole = settings.mode is Mode.FULL or (request.as_given and settings.mode is Mode.AUTO)
        whole = whole and (settings.max_turns or self.end) >= len(self.ledger.users)
        if whole and request.as_given and not request.documents:
            given = self.renderer.as_given(self.limit - REQUEST_FRAMING - self.tools)
            if given:
                return self._prompt(Position(), Draft(), given)
        whole = whole and self.fixed + self.ledger.said(0, self.end) <= self.limit and not request.documents
        position = Position() if whole else self.position()
        allowance = self.limit
        for attempt in range(1, _ATTEMPTS + 1):
            draft = self._draft(position, allowance if attempt < _ATTEMPTS else 0)
            rendering = self.renderer.render(draft)
            excess = REQUEST_FRAMING + self.tools + rendering.tokens - self.limit
            if excess <= 0:
                return self._prompt(position, draft, rendering)
            allowance -= excess * attempt
        raise self._too_large(rendering)

    def _prompt(self, position: Position, draft: Draft, rendering: Rendering) -> Prompt:
        raw = self.fixed + self.ledger.said(0, self.end)
        profile = self.settings.profile or (self.ledger.profile(self.end - 1) if self.end else position.profile)
        return Prompt(
            self.ledger.entries, self.settings, self.budget, position, profile, draft, rendering, self.tools, raw
        )

    def _too_large(self, rendering: Rendering) -> BudgetError:
        user = self.ledger.entries[self.ledger.users[-1]].tokens if self.ledger.users else 0
        system = self.renderer.system_tokens
        parts = {
            "system prompt and pins": system,
            "tool schemas": self.tools,
            "latest user message": user,
            "the step under way": rendering.tokens - system - user,
        }
        detail = ", ".join(f"{name} {self._scaled(tokens)}" for name, tokens in parts.items() if tokens > 0)
        return BudgetError(self._scaled(REQUEST_FRAMING + self.tools + rendering.tokens), self.budget, detail)

    def _scaled(self, tokens: int) -> int:
        return math.ceil(tokens * self.settings.safety)

    def _draft(self, position: Position, allowance: int) -> Draft:
        ledger = self.ledger
        if not ledger.stops:
            return Draft()
        sections = Sections(ledger, self.settings, self.request, position)
        free = allowance - self.fixed - ledger.verbatim(position.cut, self.end, position.limits)
        if position.moment < 0 and free >= 0 and (draft := self._everything(sections, free)):
            return draft
        floor, limits = ledger.last_stop(self.end - 1), position.limits
        room = allowance - self.fixed - ledger.verbatim(floor, self.end, limits)
        if room < 0:
            step = ledger.verbatim(floor, self.end, limits) - (
                ledger.entries[ledger.users[-1]].tokens if ledger.users else 0
            )
            limits = {**limits, **step_limits(ledger, floor, self.end, step + room - REPAIR_TOKENS)}
        return self._by_priority(sections, floor, limits, max(0, room))

    def _everything(self, sections: Sections, free: int) -> Draft | None:
        """The whole history with its tail, unless documents or rules need more than is free."""
        draft, settings, purse = Draft(), self.settings, Purse(free - _BLOCK_TOKENS)
        if not self.ledger.users:
            return draft
        user, quota = self.ledger.users[-1], int(settings.rules_share * self.limit)
        draft.system = purse.pay(sections.rules(0, min(quota, purse.left))) if settings.rules_in == "system" else None
        documents = None
        if self.request.documents:
            unused = purse.left - int((1 - settings.compact_at) * self.limit)
            documents, draft.documents = sections.documents(
                user, max(unused, int(settings.documents_share * self.limit))
            )
            if documents and not purse.pay(documents):
                return None
        memories = purse.pay(sections.memories(user, 0, min(settings.memory_tokens, purse.left)))
        clock = purse.pay(sections.clock(user, anything_cut=False))
        reminders = sections.reminders(user, 0, min(quota, purse.left))
        draft.tails[user] = _present(memories, documents, reminders, clock)
        return draft

    def _by_priority(self, sections: Sections, floor: int, limits: Mapping[int, int], room: int) -> Draft:
        """P0 is paid for, and `room` is left. When all fits, the cut and the head are the position's own."""
        ledger, settings, position = self.ledger, self.settings, sections.position
        user = ledger.users[-1] if ledger.users else None
        draft, purse = Draft(cut=floor, limits=limits), Purse(room - 2 * _BLOCK_TOKENS)

        def cost(cut: int) -> int:
            return ledger.verbatim(cut, self.end, limits) - ledger.verbatim(draft.cut, self.end, limits)

        def keep_from(cut: int) -> None:
            purse.take(cost(cut))
            draft.cut = cut

        rules_need = min(
            sections.rule_tokens(sections.in_force), max(int(shares.MOST_RULES * room), shares.LEAST_RULE_TOKENS)
        )
        rules = purse.take(min(rules_need, max(settings.rules_share * room, shares.LEAST_RULE_TOKENS)))
        passages: list[Passage] = []
        recall = documents = memories = clock = None
        if user is not None:
            ranking = ledger.ranking(user) if floor and position.cut and self._recalls() else None
            reaches = ranking is not None and ranking.reaches_back
            displaces = reaches and self.budget < settings.stable_budget and user == self.end - 1
            exchange = max(position.cut, ledger.users[-2] if len(ledger.users) > 2 else 0)
            if cost(exchange) <= purse.left and (
                cost(exchange) <= shares.EXCHANGE * self.limit or (user == self.end - 1 and not displaces)
            ):
                keep_from(exchange)
            if self.request.documents:
                documents, draft.documents = sections.documents(
                    user, min(purse.left, int(settings.documents_share * self.limit))
                )
                documents = purse.pay(documents)
            memories = purse.pay(
                sections.memories(
                    user,
                    draft.cut if displaces else position.cut,
                    min(purse.left, settings.memory_tokens, int(shares.MOST_MEMORIES * room)),
                )
            )
            clock = purse.pay(
                sections.clock(user, anything_cut=floor > 0 and (position.cut > 0 or cost(0) > purse.left))
            )
            if ranking:
                spoken_for = 0 if displaces else rules_need - rules + position.head + cost(position.cut)
                tokens = min(self._recall_tokens(position, user, reaches), purse.left - spoken_for)
                passages = ranking.take(draft.cut if displaces else position.cut, tokens - 9) if tokens > 30 else []
                recall = purse.pay(sections.recall(user, passages, tokens))

        rules += purse.take(rules_need - rules)
        head_need = position.head or (int(shares.SHARES[position.profile].head * room) if cost(0) > purse.left else 0)
        if cost(position.cut) + head_need <= purse.left:
            keep_from(position.cut)
        else:  # the digest and the older turns share what is left
            spare = purse.left - min(head_need, purse.left if ledger.results else purse.left // 2)
            for stop in reversed(
                ledger.stops[bisect_left(ledger.stops, position.cut) : bisect_right(ledger.stops, draft.cut - 1)]
            ):
                stop = ledger.last_stop(stop)
                if cost(stop) > spare:
                    break
                spare -= cost(stop)
                keep_from(stop)

        head_rules = sections.rules(draft.cut, rules)
        if settings.rules_in == "system":
            draft.system = head_rules
        elif head_rules:
            draft.head.append(head_rules)
        draft.head += sections.head(draft.cut, purse.take(head_need), lambda: self._shown(draft))
        if user is not None:
            if recall and max(recall.sources) >= draft.cut:
                recall = sections.recall(
                    user, [passage for passage in passages if passage.index < draft.cut], recall.tokens
                )
            reminders = sections.reminders(
                user, draft.cut, rules - (head_rules.tokens if head_rules else 0) + purse.take(9)
            )
            draft.tails[user] = _present(memories, recall, documents, reminders, clock)
            for earlier in position.lingering if draft.cut == position.cut else ():
                as_sent = partial(self._tail_as_sent, sections, earlier, rules)
                tail = ledger.memo(max(earlier, position.moment), ("tail", earlier, settings, position.cut), as_sent)
                if purse.take(sum(section.tokens for section in tail) + _BLOCK_TOKENS) and purse.left:
                    draft.tails[earlier] = tail
        return draft

    def _recalls(self) -> bool:
        return self.settings.mode is not Mode.FULL and self.settings.recall_tokens > 0

    def _recall_tokens(self, position: Position, user: int, reaches_back: bool) -> int:
        """The same all through a turn, until a compaction."""
        profile = position.profile if position.moment > user else self.settings.profile or self.ledger.profile(user)
        light = not reaches_back or position.moment > user or self.settings.profile is not None
        return int(self.settings.recall_tokens * (shares.SHARES[profile].recall if light else 1))

    def _tail_as_sent(self, sections: Sections, user: int, rules: int) -> list[Section]:
        position, recall = sections.position, None
        if self._recalls():
            ranking = self.ledger.ranking(user)
            tokens = self._recall_tokens(position, user, ranking.reaches_back)
            recall = sections.recall(user, ranking.take(position.cut, tokens - 9), tokens)
        memories = sections.memories(user, position.cut, self.settings.memory_tokens)
        return _present(memories, recall, sections.reminders(user, position.cut, rules), sections.clock(user, True))

    def _shown(self, draft: Draft) -> dict[int, str]:
        return {i: text_of(self.renderer.shrunk(i, limit)[0]) for i, limit in draft.limits.items() if i >= draft.cut}


def _present(*sections: Section | None) -> list[Section]:
    return [section for section in sections if section]
