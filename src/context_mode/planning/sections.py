"""The sections that we add to a prompt, each written to fit a number of tokens."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import TYPE_CHECKING

from context_mode.planning import shares
from context_mode.planning.compaction_state import CompactionState
from context_mode.planning.draft import Borrowed, Section
from context_mode.planning.history_index import HistoryIndex
from context_mode.planning.memory_choice import choose_memories
from context_mode.planning.request import Document, Request
from context_mode.planning.settings import Settings
from context_mode.planning.states import Mode
from context_mode.planning.tasks import Task
from context_mode.strategies.rules import Rule
from context_mode.strategies.tool_output.shrink import shrink
from context_mode.strategies.user_facts import Memory
from context_mode.strategies.user_facts.withholding import Screen
from context_mode.text.labels import Labels, escape, speaker_name
from context_mode.text.sentences import Span

if TYPE_CHECKING:
    from context_mode.strategies.recall import Passage

HEADING_TOKENS = 9

_SOURCE_CHARACTERS = 200  # of a document's source, in its label
FOCUS_CHARACTERS = 1000  # of a request, for telling what it is about

_index = attrgetter("index")


def rules_in_force(history: HistoryIndex, request: Request) -> list[Rule]:
    """Return the found rules that were not unpinned or pinned. Don't change it."""
    forgotten = request.forgotten
    if not (request.unpinned or request.pins or forgotten):
        return history.rules.standing
    rules = []
    for rule in history.rules.standing:
        unpinned_at = request.unpinned.get((rule.index, rule.text), -1)
        said_since = rule.repeated_at >= unpinned_at  # that pins it again
        if not said_since or rule.text in request.pins:
            continue
        last_said = history.entries[max(rule.index, rule.repeated_at)].at
        if not (forgotten and forgotten.hides_rule(rule.text, last_said)):
            rules.append(rule)
    return rules


def unforgotten(
    history: HistoryIndex, request: Request, passages: list[Passage]
) -> list[Passage]:
    """Return passages of the conversation itself, less what was forgotten."""
    if request.forgotten is None:
        return passages
    screen = Screen(request.forgotten)
    shown = []
    for passage in passages:
        span = Span(passage.start, passage.end)
        spans = screen.shown(history.entries, passage.index, passage.source, span)
        shown += [replace(passage, start=start, end=end) for start, end in spans]
    return shown


class Sections:
    def __init__(
        self,
        history: HistoryIndex,
        settings: Settings,
        request: Request,
        compaction: CompactionState,
    ) -> None:
        self.history = history
        self.settings = settings
        self.compaction = compaction
        self.in_force = rules_in_force(history, request)
        self.request = request
        self._entries = history.entries
        self.moment = compaction.moment  # the head depends on no later message
        if self.moment < 0:
            self.moment = len(history) - 1
        self._labels_by_index: dict[int, Labels] = {}
        self.head_labels = self._labels(self.moment)

    # Rules

    def rule_tokens(self, rules: Sequence[Rule]) -> int:
        if not rules:
            return 0
        return HEADING_TOKENS + sum(rule.tokens for rule in rules)

    def rules(self, cut: int, tokens: int, task: Task = ()) -> Section | None:
        """List the rules whose message has left; or all, for the system message."""
        rules = self.in_force
        if self.settings.rules_in == "user":
            shown = {self.history.anchor(cut), *task}
            rules = rules[: bisect_left(rules, cut, key=_index)]
            rules = [rule for rule in rules if rule.index not in shown]
        return self._rule_list("rules", self.head_labels, rules, tokens)

    def reminders(self, user: int, cut: int, tokens: int) -> Section | None:
        """List the rules whose message is there but far back: models heed the end."""
        if self.settings.rules_in == "system":
            return None
        if self.settings.mode is Mode.FULL and not cut:
            return None
        anchor = self.history.anchor(cut)
        start = bisect_left(
            self.in_force, cut if anchor is None else anchor, key=_index
        )
        rules = []
        for rule in self.in_force[start:]:
            is_shown = rule.index >= cut or rule.index == anchor
            if is_shown and rule.index < user and self._is_far_back(rule, user, cut):
                rules.append(rule)
        return self._rule_list("reminders", self._labels(user), rules, tokens)

    def _is_far_back(self, rule: Rule, user: int, cut: int) -> bool:
        turns = self._entries[user].turn - self._entries[rule.index].turn
        if turns >= shares.FAR_BACK_TURNS:
            return True
        start = max(rule.index + 1, min(cut, user))
        return self.history.said_tokens(start, user) >= shares.FAR_BACK_TOKENS

    def _surest(self, rules: list[Rule], tokens: int) -> list[Rule]:
        """Return the surest and newest rules that fit, in the order they were given."""
        if self.rule_tokens(rules) <= tokens:
            return rules
        chosen = set()
        left = tokens - HEADING_TOKENS
        for rule in sorted(rules, key=attrgetter("confidence", "index"), reverse=True):
            if rule.tokens <= left:
                chosen.add(rule)
                left -= rule.tokens
        return [rule for rule in rules if rule in chosen]

    def _rule_list(
        self, heading: str, labels: Labels, rules: list[Rule], tokens: int
    ) -> Section | None:
        rules = self._surest(rules, tokens)
        if not rules:
            return None

        def write() -> Section | None:
            lines = []
            for rule in rules:
                entry = self._entries[rule.index]
                speaker = f"{labels.speaker(entry)}: " if entry.name else ""
                lines.append(f"- {speaker}{escape(rule.text)}")
            sources = frozenset(map(_index, rules))
            return self.section("rules", labels.word(heading), lines, sources)

        key = heading, labels.language, *rules
        return self.history.memo(rules[-1].index, key, write)

    # The tail

    def memories(self, user: int, cut: int, tokens: int) -> Section | None:
        entry = self._entries[user]
        if self.request.memories is None or entry.at is None:
            return None
        labels = self._labels(user)
        rules = "\n".join(rule.text for rule in self.in_force)

        def line_of(memory: Memory) -> str:
            speaker = f"{speaker_name(memory.speaker)}: " if memory.speaker else ""
            return f"- [{labels.date(memory.at)}] {speaker}{escape(memory.text)}"

        def cost_of(memory: Memory) -> int:
            if self._is_in_prompt(memory, user, cut, rules):
                return 0
            return self.history.count_line(line_of(memory)) + 1

        room = tokens - HEADING_TOKENS
        memories = self.request.memories
        chosen = choose_memories(memories, entry.own_text, entry.at, room, cost_of)
        lines = list(map(line_of, chosen))
        section = self.section("memories", labels.word("memories"), lines)
        borrowed = tuple(Borrowed(memory.text, memory) for memory in chosen)
        return section and section._replace(borrowed=borrowed)

    def _is_in_prompt(self, memory: Memory, user: int, cut: int, rules: str) -> bool:
        if memory.text in self.request.pins:
            return True
        if memory.conversation != self.request.conversation or memory.message is None:
            return False
        return memory.message >= cut or memory.message == user or memory.text in rules

    def recall(self, user: int, passages: list[Passage], tokens: int) -> Section | None:
        from context_mode.strategies.recall import quote  # it brings NumPy

        labels = self._labels(user)

        def write(kept: list[Passage]) -> str:
            return quote(kept, self._entries, labels)

        shown = unforgotten(self.history, self.request, passages)
        return self._fitted("recall", labels, shown, write, tokens)

    def past(self, user: int, tokens: int, budget: int) -> Section | None:
        """Quote the user's other conversations."""
        past = self.request.past
        if past is None or tokens < shares.LEAST_RECALL_TOKENS:
            return None
        labels = self._labels(user)
        passages = past.take(self._entries, user, tokens - HEADING_TOKENS, budget)

        def write(kept: list[Passage]) -> str:
            return past.quote(kept, labels)

        section = self._fitted("past", labels, passages, write, tokens)
        borrowed = tuple(Borrowed(each.text, past.source(each)) for each in passages)
        # Its sources are no messages of this log.
        return section and section._replace(sources=frozenset(), borrowed=borrowed)

    def documents(
        self, user: int, tokens: int
    ) -> tuple[Section | None, list[Document]]:
        """Write as many as fit, whole and in order. Shorten an oversized first one."""
        if not self.request.documents:
            return None, []
        count = self.history.counter.text
        sent = []
        lines = []
        left = tokens - 2 * HEADING_TOKENS
        for number, document in enumerate(self.request.documents, 1):
            line = _document_label(number, document) + escape(document.text)
            cost = count(line) + 1
            if cost > left:
                break
            sent.append(document)
            lines.append(line)
            left -= cost
        if not sent:
            first = self.request.documents[0]
            label = _document_label(1, first)
            room = left - count(label) - 2
            if room >= shares.LEAST_SECTION_TOKENS:
                focus = self._entries[user].own_text[:FOCUS_CHARACTERS]
                text = shrink(escape(first.text), room, count, focus=focus)
                sent.append(first._replace(text=text))
                lines.append(label + escape(text))
        heading = self._labels(user).word("documents")
        return self.section("documents", heading, lines), sent

    def clock(self, user: int, anything_cut: bool) -> Section | None:
        at, paused = self._time_of(user)
        if not (anything_cut or (paused and self.settings.mode is not Mode.FULL)):
            return None
        text = self._labels(user).clock(at) + "\n"
        return Section("clock", text, self.history.count_line(text))

    def _time_of(self, user: int) -> tuple[float | None, bool]:
        """Return the time to show, and whether a pause came before it.

        It is that of the user's message, so that it stays the same through a tool loop.
        """
        gap = self.settings.idle_after
        at = self._entries[user].at
        before = self._entries[user - 1].at if user else None
        paused = at is not None and before is not None and at - before >= gap

        now = self.request.now
        last = self._entries[-1]
        if now is None or last.turn != self._entries[user].turn:
            return at, paused
        if self.history.pairing.in_loop(last.index):
            return at, paused
        if last.at is None:
            return now, paused
        if now - last.at >= gap:
            return now, True
        return at, paused

    # Writing

    def _labels(self, index: int) -> Labels:
        if index not in self._labels_by_index:
            language = self.history.language(index)
            self._labels_by_index[index] = Labels(language, self.settings.zone)
        return self._labels_by_index[index]

    def _fitted(
        self,
        part: str,
        labels: Labels,
        items: list[Passage],
        write: Callable[[list[Passage]], str],
        tokens: int,
    ) -> Section | None:
        """Count items chosen by estimates, and drop the last until they fit."""
        items = list(items)
        while True:
            sources = frozenset(map(_index, items))
            section = self.section(part, labels.word(part), [write(items)], sources)
            if section is None or section.tokens <= tokens:
                return section
            if not items:
                return None
            excess = (section.tokens - tokens) * len(section.text) / section.tokens
            while items and excess > 0:
                excess -= len(items.pop().text)

    def section(
        self,
        part: str,
        heading: str,
        lines: list[str],
        sources: frozenset[int] = frozenset(),
    ) -> Section | None:
        body = "\n".join(lines)
        if not body:
            return None
        text = f"# {heading}\n{body.rstrip()}\n"
        return Section(part, text, self.history.counter.text(text), sources)


def _document_label(number: int, document: Document) -> str:
    if not document.source:
        return f"[{number}] "
    source = " ".join(escape(document.source[:_SOURCE_CHARACTERS]).split())
    return f"[{number} {source}] "
