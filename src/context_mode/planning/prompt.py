"""A finished prompt, and how it came to be."""

import math
from typing import Any

from context_mode.messages.counting import REQUEST_FRAMING
from context_mode.messages.message import Entry
from context_mode.messages.models import facts_of
from context_mode.planning.caching import PrefixEnd, stable_ends
from context_mode.planning.draft import Plan, Provenance, Rendered, Section
from context_mode.planning.explain import Explanation, Run, fates_of, parts_of, runs_of
from context_mode.planning.history_index import HistoryIndex
from context_mode.planning.prefixes import Prefix, extended_key
from context_mode.planning.request import Document
from context_mode.planning.settings import Settings
from context_mode.planning.states import Mode, Profile, State
from context_mode.planning.thinking import needs_checksum, remember_prompt


class Prompt:
    """`messages` is ready to send, and `origins` says where each of them came from.

    In a format that keeps the system prompt outside the list, that is `system`.
    """

    def __init__(
        self, history: HistoryIndex, settings: Settings, budget: int, plan: Plan
    ) -> None:
        codec = history.codec
        listed = plan.items
        self.format = codec.name
        self.system: Any = None
        if codec.system_apart and listed and _is_system_prompt(listed[0]):
            self.system = codec.system_prompt(listed[0].message)
            listed = listed[1:]
        self.messages: list[Any] = [codec.copy(item.message.payload) for item in listed]
        self.origins: list[Provenance] = [item.provenance for item in listed]
        self.documents: list[Document] = plan.draft.documents

        # By our tokenizer, without the safety margin.
        self.counted = REQUEST_FRAMING + plan.tools + plan.instructions
        self.counted += sum(item.tokens for item in plan.items)
        self.tokens = min(budget, math.ceil(self.counted * settings.safety))
        self.raw_tokens = math.ceil(plan.raw * settings.safety)  # of sending everything
        self.budget = budget

        self.mode: Mode = settings.mode
        self.state: State = plan.compaction.state
        self.profile: Profile = history.profile(len(history) - 1, settings.profile)
        self.compactions = plan.compaction.compactions  # so far in this conversation
        # `plan` gives the same object for as long as a list only grows.
        self.lineage: object = None

        self._plan = plan
        self._safety = settings.safety
        self._counter = history.counter
        self._entries = history.entries
        self._length = len(history)
        if needs_checksum(history, facts_of(settings.model), plan.draft):
            remember_prompt(history, plan.items)

    def __repr__(self) -> str:
        size = f"{self.tokens} of {self.budget} tokens"
        return f"<Prompt: {len(self.messages)} messages, {size}, {self.state}>"

    @property
    def trimmed(self) -> int:
        """How many messages of the history are not in the prompt whole."""
        whole: set[int] = set()
        for item in self._plan.items:
            if "shrunk" not in item.provenance.edits:
                whole.update(item.provenance.sources)
        return self._length - len(whole)

    @property
    def least_counted(self) -> int:
        """`counted`, less what it has in case the model's vocabulary is small."""
        texts = (item.message.full_text for item in self._plan.items)
        return self.counted - sum(map(self._counter.allowance, texts))

    @property
    def entries(self) -> list[Entry]:
        """The history that it was made from. Don't change them."""
        return self._entries[: self._length]

    @property
    def sections(self) -> list[Section]:
        """What we wrote into it."""
        draft = self._plan.draft
        if draft.system:
            return [draft.system, *draft.sections]
        return draft.sections

    @property
    def parts(self) -> dict[str, int]:
        """Tokens by part."""
        return parts_of(self.entries, self._plan, self.counted, self.tokens)

    @property
    def runs(self) -> list[Run]:
        """The fates of all messages, in a form that stays small however many."""
        return runs_of(self.entries, self._plan, self.mode)

    def prefixes(self) -> list[Prefix]:
        """Return the places at which a provider's cache may have an entry.

        They are the end of each message, and that of a task before our sections.
        """
        plan = self._plan
        ends = stable_ends(plan.items, plan.draft, self._entries)
        with_task = [end.place for end in ends if end.parts]
        counted = REQUEST_FRAMING + plan.tools + plan.instructions
        key = 0
        prefixes = []
        for place, item in enumerate(plan.items):
            if place in with_task:
                task = self._entries[item.provenance.sources[0]]
                alone = Rendered(task.message, task.tokens, Provenance((task.index,)))
                tokens = self._with_margin(counted + task.tokens)
                prefixes.append(Prefix(extended_key(key, alone), tokens, True))
            counted += item.tokens
            key = extended_key(key, item)
            is_marked = PrefixEnd(place) in ends
            prefixes.append(Prefix(key, self._with_margin(counted), is_marked))
        return prefixes

    def explain(self) -> Explanation:
        """Return where the budget went, and what became of each message."""
        return Explanation(
            budget=self.budget,
            tokens=self.tokens,
            raw_tokens=self.raw_tokens,
            mode=self.mode,
            state=self.state,
            profile=self.profile,
            compactions=self.compactions,
            parts=self.parts,
            messages=fates_of(self.entries, self.runs),
        )

    def _with_margin(self, counted: int) -> int:
        return min(self.tokens, math.ceil(counted * self._safety))


def _is_system_prompt(item: Rendered) -> bool:
    return item.message.role == "system" and not item.standing
