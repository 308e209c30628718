"""Everything that is derived from a log, kept up to date as the log grows."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

from context_mode.formats.codec import Codec
from context_mode.lru import LRUCache
from context_mode.messages.counting import MESSAGE_FRAMING, Counter
from context_mode.messages.editing import split_results
from context_mode.messages.message import Entry, Message, Opaque, Part, Text
from context_mode.messages.origins import split_briefing
from context_mode.messages.pairing import CallPairing, Step
from context_mode.planning.states import PROFILES, Profile
from context_mode.planning.tasks import Task, Tasks
from context_mode.strategies.digest import Digest
from context_mode.strategies.protocols import Found, Retriever, RuleFinder, SearchIndex
from context_mode.strategies.rules import new_rule_book
from context_mode.strategies.snapshot import Snapshot
from context_mode.strategies.tool_output.reports import read_report
from context_mode.strategies.tool_output.steps import FinishedSteps
from context_mode.strategies.user_facts.withholding import Forgotten
from context_mode.text.identification import language_of
from context_mode.text.intent import Intent, intent_of
from context_mode.text.own_words import without_our_blocks

if TYPE_CHECKING:
    from context_mode.planning.compaction import CompactionLog
    from context_mode.strategies.recall import Embedder

T = TypeVar("T")

# About what it takes to quote a result without a call, or to answer an abandoned call.
REPAIR_TOKENS = 24

_LIST_MARK_TOKENS = 2
_TOOL_TURNS = 4  # a tool used within so many turns makes the work a task
_LANGUAGE_TURNS = 3  # so that one pasted text doesn't change the language
_MOST_MEMOS = 256
_MOST_CHECKSUMS = 4096
_MOST_COUNTED_LINES = 4096
_MOST_COMPACTION_LOGS = 4  # one for each budget, mode and set of tools in use


@dataclass(frozen=True, slots=True)
class Standing:
    """A message that is sent even when its turn is cut."""

    index: int
    carried: Message  # what is sent of it then
    tokens: int
    since: int  # the message that made it stand, which may be a later one


class HistoryIndex:
    """Every list of indices is in order. Every part can be truncated, for a rewind."""

    def __init__(
        self,
        codec: Codec,
        counter: Counter,
        *,
        find_rules: bool = True,
        rule_finder: RuleFinder | None = None,
        embedder: Embedder | None = None,
        retriever: Retriever | None = None,
    ) -> None:
        self.codec = codec
        self.counter = counter
        # For the texts that come up turn after turn.
        self.count_line = lru_cache(maxsize=_MOST_COUNTED_LINES)(counter.text)
        self.entries: list[Entry] = []
        self.users: list[int] = []
        self.systems: list[int] = []  # those that join the system prompt
        self.later_systems: list[int] = []  # those that may give way to later ones
        self.standing: list[Standing] = []
        # What stands of the user messages that open a coding agent's history.
        self.briefings: dict[int, Standing] = {}
        self.pairing = CallPairing(codec.shape)
        self.rules = new_rule_book(rule_finder)
        self.digest = Digest(counter.text, self.rules)
        self.finished_steps = FinishedSteps(counter.text, self.pairing)
        self.compaction_logs: LRUCache[Hashable, CompactionLog]
        self.compaction_logs = LRUCache(_MOST_COMPACTION_LOGS)
        # Of the prompts that were made, for thinking.py. Only these are not derived.
        self.sent_checksums: LRUCache[Hashable, int] = LRUCache(_MOST_CHECKSUMS)
        self.sent_rewritten = False

        self._find_rules = find_rules
        self._embedder = embedder
        self._retriever = retriever
        self._recall: SearchIndex | None = None
        self._tasks = Tasks(self.users, self.pairing)
        self._first_system_with: dict[str, int] = {}  # by its text
        self._memos: LRUCache[tuple[int, Hashable], Any] = LRUCache(_MOST_MEMOS)
        # Running totals of tokens, by the number of messages.
        self._said_totals = [0]
        self._fixed_totals = [0]
        self._rule_totals = [0]

    def __len__(self) -> int:
        return len(self.entries)

    # Growing and shrinking

    def extend(
        self, messages: Sequence[Message], times: Sequence[float | None]
    ) -> None:
        counts = map(self.counter.message, messages)
        self._read_rules(list(map(self._enter, messages, times, counts)))

    def replace_opening(self, system: Message) -> None:
        """Replace the opening system message, which many write anew for each call."""
        entry = Entry(0, system, self.counter.message(system), at=None, turn=0)
        self.entries = [entry, *self.entries[1:]]

    def truncate(self, length: int) -> None:
        """Go back to how things stood after the first `length` messages."""
        if length >= len(self.entries):
            return
        # A new list, since earlier prompts explain themselves from the old one.
        self.entries = self.entries[:length]
        for indices in (self.users, self.systems, self.later_systems):
            del indices[bisect_left(indices, length) :]
        while self.standing and self.standing[-1].since >= length:
            self.standing.pop()
        firsts = self._first_system_with
        while firsts and next(reversed(firsts.values())) >= length:
            firsts.popitem()
        while self.briefings and max(self.briefings) >= length:
            self.briefings.popitem()
        self._tasks.truncate(len(self.users))
        for totals in (self._said_totals, self._fixed_totals, self._rule_totals):
            del totals[length + 1 :]
        self.finished_steps.truncate(length)
        self.pairing.truncate(length)
        self.rules.truncate(length)
        self.digest.truncate(length)
        for log in self.compaction_logs.values():
            log.truncate(length)
        if self._recall is not None and len(self._recall) > length:
            self._recall.truncate(length)
        self._memos.discard_where(lambda key: key[0] >= length)

    def snapshot(self, start: int, end: int) -> Snapshot:
        """Return what takes long to derive from these messages."""
        return {
            "tokens": [entry.tokens for entry in self.entries[start:end]],
            "rule_tokens": self._rule_totals[start + 1 : end + 1],
            **self.rules.snapshot(start, end),
            **self.recall_index(end).snapshot(start, end),
        }

    def restore(
        self,
        snapshot: Snapshot,
        messages: Sequence[Message],
        times: Sequence[float | None],
    ) -> None:
        """Fill an empty index with the first messages, which the snapshot covers."""
        for index, tokens in enumerate(snapshot["tokens"]):
            self._enter(messages[index], times[index], tokens)
        self._rule_totals += snapshot["rule_tokens"]
        self.rules.restore(snapshot, self.entries)
        self.recall_index(0).restore(snapshot, self.entries)

    # Tokens

    def said_tokens(self, start: int, end: int) -> int:
        """Return the tokens of these messages, less what every prompt carries."""
        return self._said_totals[end] - self._said_totals[start]

    def verbatim_tokens(self, cut: int, end: int, limits: Mapping[int, int]) -> int:
        """Return the tokens that a cut leaves, with some messages shrunk to limits."""
        tokens = self.said_tokens(cut, end) + self.user_tokens(self.anchor(cut))
        for index, limit in limits.items():
            if cut <= index < end:
                tokens -= self.entries[index].tokens - limit
        return tokens

    def user_tokens(self, user: int | None) -> int:
        """Return the tokens of a user message, without its results or its briefing."""
        if user is None:
            return 0
        entry = self.entries[user]
        if user in self.briefings:
            return entry.tokens - self.briefings[user].tokens
        if user not in self.pairing.answers:
            return entry.tokens
        _, said = split_results(entry.message.parts)
        return self.memo(
            user, "user tokens", lambda: MESSAGE_FRAMING + self.counter.parts(said)
        )

    def tokens_of(self, indices: Iterable[int]) -> int:
        return sum(self.entries[index].tokens for index in indices)

    def later_fixed_tokens(self, end: int) -> int:
        """Return what system and standing messages add to the opening system prompt."""
        return self._fixed_totals[end]

    def rule_tokens(self, end: int) -> int:
        """Return the tokens of the rules in force when the log had this length."""
        return self._rule_totals[end]

    # Turns

    def user_at(self, index: int) -> int | None:
        """Return the user message that opened the turn of this message."""
        if index < 0 or not self.entries[index].turn:
            return None
        return self.users[self.entries[index].turn - 1]

    def anchor(self, cut: int) -> int | None:
        """Return the user message that stays because the cut is inside its turn."""
        if cut == 0 or self.entries[cut].role == "user":
            return None
        return self.user_at(cut)

    def task_before(self, cut: int, index: int) -> Task:
        """Return the requests that a message still serves, and that a cut drops."""
        turn = self.entries[index].turn
        if not turn:
            return ()
        anchor = self.anchor(cut)
        task = self._tasks.of_turn(turn, self.entries)
        return tuple(user for user in task if user < cut and user != anchor)

    def task_tokens(self, task: Task) -> int:
        return sum(map(self.user_tokens, task))

    def messages_of(self, step: Step) -> list[int]:
        """Return the reply and the results of a step that a legal cut follows.

        There are none if they can't be sent apart from the messages around them.
        """
        stops = self.pairing.stops
        after = bisect_right(stops, step.index)
        span = range(stops[after - 1], stops[after])
        if step.result is None or step.result not in span:
            return []
        if self.entries[step.result].role != "tool":
            return []
        faults = self.pairing.faults
        if bisect_left(faults, span.start) < bisect_left(faults, span.stop):
            return []
        if span.stop in self.pairing.abandoned:
            return []
        standing = {item.index for item in self.standing}
        if any(self.entries[index].message.calls for index in standing & set(span)):
            return []  # only a part of that message is carried past the cut
        entries = [self.entries[index] for index in span if index not in standing]
        return [each.index for each in entries if each.role not in ("user", "system")]

    def first_user_kept(self, cut: int) -> int | None:
        """Return the user message that a prompt with this cut opens with."""
        return self.user_at(max(cut, self.pairing.stops[0]))

    def ends_with_user(self) -> bool:
        """Tell whether neither a reply nor a result follows the latest user message."""
        for entry in reversed(self.entries):
            if entry.role not in ("system", "other"):
                return entry.role == "user"
        return False

    def in_same_loop(self, earlier: int, later: int) -> bool:
        """Tell whether one turn's tool loop was under way after both messages."""
        if earlier < 0 or self.entries[earlier].turn != self.entries[later].turn:
            return False
        return self.pairing.in_loop(earlier) and self.pairing.in_loop(later)

    def awaits_reply(self, index: int) -> bool:
        """Tell whether a model would be called after this message."""
        role = self.entries[index].role
        if role == "tool":
            return not self.pairing.is_waiting_after(index)
        return role == "user"

    def intent(self, user: int) -> Intent:
        return self.memo(user, "intent", lambda: intent_of(self.entries[user].own_text))

    def profile(self, index: int, fixed: Profile | None) -> Profile:
        """Return the fixed profile, or the one that the work at a message calls for."""
        if fixed or index < 0:
            return fixed or Profile.CHAT
        turn = self.entries[index].turn
        recent = self.users[turn - _TOOL_TURNS] if turn >= _TOOL_TURNS else 0
        if self.pairing.has_results(recent, index + 1):
            return Profile.TASK
        if not turn:
            return Profile.CHAT
        return PROFILES[self.intent(self.users[turn - 1])]

    def language(self, index: int) -> str:
        """Return the language of most recent user messages, the latest on a tie."""
        turn = self.entries[index].turn
        recent = self.users[max(0, turn - _LANGUAGE_TURNS) : turn]
        known = list(filter(None, map(self._language_of, recent)))
        return max(reversed(known), key=known.count, default="en")

    # Recall

    def recall_index(self, length: int) -> SearchIndex:
        """Return the recall index, extended now to at least `length` messages."""
        if self._recall is None:
            # It is imported late, since it brings NumPy.
            from context_mode.strategies.recall import new_recall_index

            self._recall = new_recall_index(
                self.counter.text, self._embedder, self._retriever
            )
        if len(self._recall) < length:
            self._recall.extend(self.entries[len(self._recall) : length])
        return self._recall

    def ranking(self, user: int, forgotten: Forgotten | None = None) -> Found:
        """Rank all that came before a user message against it."""
        entry = self.entries[user]
        query = without_our_blocks(entry.own_text)
        disclosure = forgotten.disclosure(self.entries) if forgotten else None
        return self.recall_index(user).rank(query, user, entry.at, disclosure)

    def memo(self, index: int, key: Hashable, make: Callable[[], T]) -> T:
        """Remember a value that depends on `key`, and on no message after `index`."""
        value: T = self._memos.get_or_make((index, key), make)
        return value

    def _language_of(self, user: int) -> str:
        """Return the language of a user message, or "" if its words don't tell."""
        text = self.entries[user].own_text
        return self.memo(
            user, "language", lambda: language_of(without_our_blocks(text)) or ""
        )

    def _enter(self, message: Message, at: float | None, tokens: int) -> Entry:
        index = len(self.entries)
        message = self._with_report(message)
        if message.acts_as == "user":
            self.users.append(index)
        entry = Entry(index, message, tokens, at, turn=len(self.users))
        self.entries.append(entry)

        repairs = self.pairing.append(message)
        self._add_to_totals(entry, repairs)
        return entry

    def _add_to_totals(self, entry: Entry, repairs: int) -> None:
        """Divide a message's tokens between its turn and what every prompt carries."""
        index = entry.index
        if entry.role == "system" and self._may_lapse(entry.message):
            self.later_systems.append(index)
        said = entry.tokens + REPAIR_TOKENS * repairs
        fixed = 0
        if self.codec.stands(entry.message, is_first=index == len(self.systems)):
            fixed = self._add_standing(entry)
            said -= self.standing[-1].tokens
        elif entry.role == "user" and self._is_opening(entry):
            fixed = self._add_briefing(entry)
            said -= fixed
        elif entry.role == "system":
            self.systems.append(index)
            said = 0
            # The opening one may be replaced, and a repeated one is sent only once.
            if index and self._first_system_with.setdefault(entry.text, index) == index:
                fixed = entry.tokens
        self._said_totals.append(self._said_totals[-1] + said)
        self._fixed_totals.append(self._fixed_totals[-1] + fixed)

    def _with_report(self, message: Message) -> Message:
        """Return the next message, marked if it only reports an action's result."""
        reply = self.pairing.plain_reply()
        if message.role != "user" or message.results or reply is None or not self.users:
            return message
        before = self.entries[max(0, reply - 1)].message
        report = read_report(message, self.entries[reply].text, before)
        if report is None:
            return message
        return replace(message, report=report)

    def _may_lapse(self, system: Message) -> bool:
        """Tell whether a system message follows a reply, and changes no setting."""
        parts = system.parts
        if not (parts and all(map(_is_wording, parts))):
            return False
        return any(entry.role == "assistant" for entry in self.entries)

    def _is_opening(self, entry: Entry) -> bool:
        """Tell whether no user message but briefings comes before this one."""
        return entry.turn == len(self.briefings) + 1 and not entry.message.results

    def _add_briefing(self, entry: Entry) -> int:
        """Make a message's briefing stand, if it has one, and count it."""
        parts, _ = split_briefing(entry.message.parts)
        if not parts:
            return 0
        carried = self.codec.with_parts(entry.message, parts)
        tokens = self.counter.parts(parts)
        index = entry.index
        self.briefings[index] = Standing(index, carried, tokens, since=index)
        return tokens

    def _add_standing(self, entry: Entry) -> int:
        """Make a message stand, with any reasoning that led to it, and count them."""
        start = entry.index
        if entry.role == "assistant":
            least = self.standing[-1].index + 1 if self.standing else 0
            while start > least and self.entries[start - 1].message.is_only_reasoning:
                start -= 1
        total = 0
        for each in self.entries[start:]:
            carried = self.codec.carry_over(each.message)
            tokens = self.counter.message(carried)
            self.standing.append(Standing(each.index, carried, tokens, entry.index))
            total += tokens
        return total

    def _read_rules(self, entries: list[Entry]) -> None:
        if self._find_rules:
            self.rules.extend([entry for entry in entries if entry.role == "user"])
        for entry in entries:
            self._rule_totals.append(self._rule_totals[-1] + self._rule_growth(entry))

    def _rule_growth(self, entry: Entry) -> int:
        """Count a message's rules, and return by how many tokens all have grown."""
        added, retired = self.rules.changed_by(entry.index)
        if not (added or retired):
            return 0
        for rule in added:
            rule.tokens = self.counter.text(rule.text) + _LIST_MARK_TOKENS
        return sum(rule.tokens for rule in added) - sum(rule.tokens for rule in retired)


def _is_wording(part: Part) -> bool:
    """Tell whether a part is text, plain or encrypted."""
    return isinstance(part, Text) or (isinstance(part, Opaque) and part.sealed > 0)
