"""Replaying a recording on its own clock, with the prompt of every model call in it."""

import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from context_mode import BudgetError, Conversation, Prompt, State
from context_mode.evaluation.billing import RULES, ProviderCache
from context_mode.evaluation.recording import Recording, all_messages
from context_mode.evaluation.sliding_window import SlidingWindow
from context_mode.messages.message import Message


@dataclass(frozen=True, slots=True)
class Moment:
    turn: int
    step: int  # from 1: which model call of the turn it is, or leads to
    message: int  # the number of the latest message, from 1
    at: float

    @property
    def number(self) -> str:
        """Its turn, as the charts write it: "4.2" is the second step of turn 4."""
        if self.step == 1:
            return str(self.turn)
        return f"{self.turn}.{self.step}"


@dataclass(frozen=True, slots=True)
class ModelCall(Moment):
    """One call of the model. A tool loop makes several in a turn.

    The names are those of `TurnRecord`, which the charts read. "raw" is sending
    everything, "sent" is our prompt, and "window" is the sliding window's.
    """

    state: str
    budget: int
    compactions: int
    trimmed: int
    raw_tokens: int
    sent_tokens: int
    window_tokens: int
    raw_reused: int
    sent_reused: int
    window_reused: int
    build_seconds: float
    billed: dict[str, dict[str, int]]  # by approach, and then by cache rule


@dataclass(frozen=True, slots=True)
class Event(Moment):
    kind: str  # state, compaction, rule, retired or error
    text: str


@dataclass(slots=True)
class Replay:
    name: str
    messages: int
    timed: bool
    mode: str
    budget: int
    turns: int = 0
    calls: list[ModelCall] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    rules: list[str] = field(default_factory=list)  # in force at the end
    parts: dict[str, int] = field(default_factory=dict)  # of the last prompt

    @property
    def compactions(self) -> int:
        return sum(event.kind == "compaction" for event in self.events)

    @property
    def note(self) -> str | None:
        """What the totals would hide: that prompts were longer than the history."""
        added = sum(call.sent_tokens - call.raw_tokens for call in self.calls)
        if added <= 0:
            return None
        cause = "Little was cut"
        if not any(call.trimmed for call in self.calls):
            cause = "Everything fits the budget"
        return (
            f"{cause}, so there was nothing to save. Reminders of rules and other "
            f"notes added {added:,} tokens."
        )

    def to_dict(self) -> dict[str, Any]:
        derived = {
            "compactions": self.compactions,
            "note": self.note,
            "totals": totals_of(self.calls),
        }
        return asdict(self) | derived


def totals_of(calls: list[ModelCall]) -> dict[str, dict[str, Any]]:
    """Return each approach's tokens, the shares saved and reused, and its bills."""
    raw = sum(call.raw_tokens for call in calls)
    totals = {}
    for approach in ("raw", "sent", "window"):
        tokens = sum(getattr(call, f"{approach}_tokens") for call in calls)
        reused = sum(getattr(call, f"{approach}_reused") for call in calls)
        totals[approach] = {
            "tokens": tokens,
            "saved_percent": round(100 * max(0, raw - tokens) / (raw or 1), 1),
            "reused_percent": round(100 * reused / (tokens or 1), 1),
            "uncached_tokens": tokens - reused,
            "billed": _bills_of(calls, approach),
            "outgrown": _outgrown_shares(calls, approach),
        }
    return totals


def _bills_of(calls: list[ModelCall], approach: str) -> dict[str, dict[str, float]]:
    bills = {}
    for rule in RULES:
        tokens = sum(call.billed[approach][rule] for call in calls)
        raw = sum(call.billed["raw"][rule] for call in calls)
        bills[rule] = {"tokens": tokens, "percent": round(100 * tokens / (raw or 1), 1)}
    return bills


def _outgrown_shares(calls: list[ModelCall], approach: str) -> dict[str, float] | None:
    """Return a call's size and bills once the history has outgrown the budget.

    They are in percent of the budget. There are none if it never does.
    """
    outgrown = [call for call in calls if call.raw_tokens > call.budget]
    if not outgrown:
        return None
    sums = {"size": sum(getattr(call, f"{approach}_tokens") for call in outgrown)}
    for rule in RULES:
        sums[rule] = sum(call.billed[approach][rule] for call in outgrown)
    budgets = sum(call.budget for call in outgrown)
    return {name: round(100 * tokens / budgets, 1) for name, tokens in sums.items()}


def replay(
    recording: Recording,
    on_message: Callable[[], object] = lambda: None,
    **options: Any,
) -> Replay:
    """Run a recording in memory, with no model. `options` are `Conversation`'s."""
    player = _Player(recording, recording.empty_conversation(**options))
    messages = map(recording.codec.read, recording.messages)
    awaits_reply = False
    for message, at in zip(messages, recording.times, strict=True):
        if awaits_reply and message.role == "assistant":
            player.call_model()
            awaits_reply = False
        elif message.role in ("user", "tool"):
            awaits_reply = True
        player.add(message, at)
        on_message()
    if awaits_reply:
        player.call_model()
    return player.finish()


class _Reuse(NamedTuple):
    """The opening tokens of a prompt that are the same as in the call before."""

    raw: int = 0
    sent: int = 0
    window: int = 0


class _Player:
    def __init__(self, recording: Recording, chat: Conversation) -> None:
        self._chat = chat
        self._tools = recording.tools
        self._settings = chat.settings
        self._window = SlidingWindow(chat, recording.tools)
        self._now = Moment(turn=0, step=1, message=0, at=0.0)
        self._step = 1  # of the next call
        self._last_prompt: Prompt | None = None
        self._last_window_start = 0
        self._caches = {name: ProviderCache(rule) for name, rule in RULES.items()}
        self._replay = Replay(
            name=recording.name,
            messages=len(recording.messages),
            timed=recording.timed,
            mode=chat.mode.value,
            budget=chat.settings.budget_for(),
            rules=list(recording.pins),
        )

    def add(self, message: Message, at: float) -> None:
        self._chat.add_message(message.payload, at=at)
        self._window.add(message.payload)
        if message.role == "user":
            self._replay.turns += 1
            self._step = 1
        self._now = Moment(self._replay.turns, self._step, self._now.message + 1, at)
        if message.role == "user":
            self._record_rule_changes()

    def call_model(self) -> None:
        self._step += 1
        begun = time.perf_counter()
        try:
            prompt = self._chat.build_prompt(now=self._now.at, tools=self._tools)
        except BudgetError as error:
            self._record("error", str(error))
            return
        build_seconds = time.perf_counter() - begun

        self._record_changes(prompt)
        window_start = self._window.start()
        reuse = self._reuse(prompt, window_start)
        call = ModelCall(
            **asdict(self._now),
            state=prompt.state.value,
            budget=prompt.budget,
            compactions=prompt.compactions,
            trimmed=prompt.trimmed,
            raw_tokens=prompt.raw_tokens,
            sent_tokens=prompt.tokens,
            window_tokens=self._window.tokens(window_start),
            raw_reused=reuse.raw,
            sent_reused=reuse.sent,
            window_reused=reuse.window,
            build_seconds=round(build_seconds, 6),
            billed=self._bills(prompt, window_start),
        )
        self._replay.calls.append(call)
        self._last_prompt = prompt
        self._last_window_start = window_start

    def finish(self) -> Replay:
        if self._last_prompt:
            self._replay.parts = self._last_prompt.parts
        return self._replay

    def _bills(self, prompt: Prompt, window_start: int) -> dict[str, dict[str, int]]:
        """Return this call's bills. The other two approaches mark each prompt's end."""
        at = self._now.at
        prefixes = prompt.prefixes()
        raw = prompt.raw_tokens
        window = self._window.tokens(window_start)
        bills: dict[str, dict[str, int]] = {"raw": {}, "sent": {}, "window": {}}
        for name, rule in RULES.items():
            read = self._reuse_by_others(window_start, rule.lifetime)
            bills["raw"][name] = rule.bill(raw, read.raw, cached=raw)
            bills["sent"][name] = self._caches[name].bill(prefixes, prompt.tokens, at)
            bills["window"][name] = rule.bill(window, read.window, cached=window)
        return bills

    def _reuse(self, prompt: Prompt, window_start: int) -> _Reuse:
        reuse = self._reuse_by_others(window_start, self._settings.idle_after)
        if self._last_prompt is None or not reuse.raw:
            return reuse
        sent = prompt.tokens - self._fresh_tokens(self._last_prompt, prompt)
        return reuse._replace(sent=max(0, sent))

    def _reuse_by_others(self, window_start: int, lifetime: float) -> _Reuse:
        if self._last_prompt is None:
            return _Reuse()
        last_call = self._replay.calls[-1]
        if self._now.at - last_call.at >= lifetime:
            return _Reuse()  # the provider's cache has gone cold
        window = last_call.window_tokens
        if window_start != self._last_window_start:
            window = self._window.fixed_tokens
        return _Reuse(raw=last_call.raw_tokens, window=window)

    def _fresh_tokens(self, before: Prompt, after: Prompt) -> int:
        """Return the tokens of a prompt, from its first message that has changed."""
        messages = all_messages(after)
        same = 0
        for old, new in zip(all_messages(before), messages, strict=False):
            if old != new:
                break
            same += 1
        counted = sum(map(self._window.count, messages[same:]))
        return math.ceil(counted * self._settings.safety)

    def _record_changes(self, prompt: Prompt) -> None:
        last = self._last_prompt
        state = last.state if last else State.ACTIVE
        if prompt.state is not state:
            self._record("state", f"{state} → {prompt.state}")
        if prompt.compactions > (last.compactions if last else 0):
            text = f"{prompt.tokens:,} tokens sent of {prompt.raw_tokens:,}"
            self._record("compaction", text)

    def _record_rule_changes(self) -> None:
        before = dict.fromkeys(self._replay.rules)
        self._replay.rules = [pin.text for pin in self._chat.pins]
        after = dict.fromkeys(self._replay.rules)
        for text in before:
            if text not in after:
                self._record("retired", text)
        for text in after:
            if text not in before:
                self._record("rule", text)

    def _record(self, kind: str, text: str) -> None:
        self._replay.events.append(Event(**asdict(self._now), kind=kind, text=text))
