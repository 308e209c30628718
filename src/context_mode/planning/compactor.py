"""How far a compaction goes. It works on token counts alone, and writes no text."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from typing import NamedTuple

from context_mode.planning import shares
from context_mode.planning.compaction_state import CompactionInputs, CompactionState
from context_mode.planning.history_index import HistoryIndex
from context_mode.planning.later_systems import lapses_of
from context_mode.planning.rereads import superseded
from context_mode.planning.shrinking import least_tokens, limits_for
from context_mode.planning.states import TRANSITIONS, Mode, Profile, State, Trigger
from context_mode.planning.tasks import Task

# Of the room that the task leaves: what the steps of `keep_tools` may take once the cut
# has passed them. More holds more of them, and leaves less for the step under way.
_MOST_HELD = 0.5
_MOST_HELD_ALONE = 0.8  # for the latest of them
_MOST_HELD_STEPS = 100

# A long reply that led to a loop stays, shortened, while the loop's steps are few.
_FEW_STEPS = 0.25  # of the room
_EXCHANGE_IN_LOOP = 0.7  # of what it would have without them


class _Target(NamedTuple):
    """What one compaction aims at, in tokens."""

    floor: int  # the furthest cut, which keeps only the step under way
    least: int  # what that cut leaves
    room: int  # what the budget has beyond that
    goal: int  # what the verbatim messages should come down to


class _Outcome(NamedTuple):
    cut: int
    limits: Mapping[int, int]
    spare: int = 0  # tokens that the head may have beyond its quota, or must give up


class Compactor:
    """In each method, `index` is the last message of the prompt that is planned for."""

    def __init__(self, history: HistoryIndex, inputs: CompactionInputs) -> None:
        self._history = history
        self._inputs = inputs
        self._settings = inputs.settings
        self._mode = inputs.settings.mode
        self._lapses = lapses_of(history, inputs.system_room)

    def size(self, state: CompactionState, index: int) -> int:
        """Return what a prompt takes, with its head and tails at their quotas."""
        tokens = self.fixed_tokens(index) + self._inputs.reserve
        tokens += state.head + state.tail * (1 + len(state.lingering))
        tokens += self._history.task_tokens(state.task)
        tokens += self._history.tokens_of(state.held)
        if state.cut or self._mode is not Mode.FULL:
            tokens += self._rule_tokens(index)
        verbatim = self._history.verbatim_tokens(state.cut, index + 1, state.limits)
        return tokens + verbatim

    def fixed_tokens(self, index: int) -> int:
        later = self._history.later_fixed_tokens(index + 1)
        return self._inputs.overhead + later - self._lapses.tokens(index + 1)

    def compact(
        self, before: CompactionState, index: int, trigger: Trigger, at: float | None
    ) -> CompactionState:
        """Shrink older results and then advance the cut, until the goal is reached."""
        floor = self._history.pairing.last_stop(index)
        limits = {i: limit for i, limit in before.limits.items() if i < floor}
        limits |= self._limits_for_step(floor, index)
        target = self._target(floor, index, limits, trigger)
        if self._mode is not Mode.FULL:
            limits |= self._limits_for_old_results(before.cut, index, limits, target)
        outcome = self._advance_cut(before.cut, index, limits, target)

        after = self._next_state(before, index, trigger, at, outcome, target.room)
        unchanged = outcome.cut == before.cut and outcome.limits == before.limits
        if not unchanged or trigger is Trigger.DORMANT:
            return after
        if after.head < before.head and self._overflows_loop(before, index):
            return after  # otherwise the head would be squeezed anew at every step
        return before

    def cut_at(self, before: CompactionState, index: int, cut: int) -> CompactionState:
        """Move the cut to where the mode wants it, whatever the size."""
        entry = self._history.entries[index]
        room = self._inputs.budget - self.fixed_tokens(index) - entry.tokens
        outcome = _Outcome(cut, before.limits)
        return self._next_state(before, index, Trigger.MODE, entry.at, outcome, room)

    def _overflows_loop(self, state: CompactionState, index: int) -> bool:
        if not self._history.pairing.in_loop(index):
            return False
        return self.size(state, index) > shares.LOOP_FULL * self._inputs.budget

    def _available(self, index: int) -> int:
        """Return the tokens for the turns, the head and the tail."""
        floor = self._history.pairing.last_stop(index)
        held = self._history.tokens_of(self._held(floor, index))
        return self._beside_task(floor, index) - held

    def _beside_task(self, cut: int, index: int) -> int:
        task = self._task(cut, index)
        return self._unreserved(index) - self._history.task_tokens(task)

    def _unreserved(self, index: int) -> int:
        return self._inputs.budget - self.fixed_tokens(index) - self._inputs.reserve

    def _task(self, cut: int, index: int) -> Task:
        """Return the earlier requests that stay before a cut, as room allows."""
        history = self._history
        if history.profile(index, None) is not Profile.TASK:
            return ()
        task = history.task_before(cut, index)
        room = self._unreserved(index) - history.user_tokens(history.user_at(index))
        while task and history.task_tokens(task) > shares.MOST_TASK * room:
            task = task[1:]
        return task

    def _held(self, cut: int, index: int) -> tuple[int, ...]:
        """Return the messages of the steps of `keep_tools` that stay before a cut.

        The latest steps come first, and one that is too large is passed over.
        """
        history = self._history
        names = self._settings.keep_tools
        if not names:
            return ()
        floor = history.pairing.last_stop(index)
        room = self._beside_task(floor, index)
        room -= history.user_tokens(history.user_at(index))
        if self._of_kept_tools(floor, index):  # it is not shrunk for older ones
            room -= history.said_tokens(floor, index + 1)
        held: set[int] = set()
        for step in history.pairing.latest_steps(names, floor, _MOST_HELD_STEPS):
            more = held.union(history.messages_of(step))
            share = _MOST_HELD if held else _MOST_HELD_ALONE
            if history.tokens_of(more) <= share * room:
                held = more
        return tuple(message for message in sorted(held) if message < cut)

    def _rule_tokens(self, index: int) -> int:
        most = int(shares.MOST_RULES * (self._inputs.budget - self.fixed_tokens(index)))
        return min(self._history.rule_tokens(index + 1), most)

    def _limits_for_step(self, floor: int, index: int) -> dict[int, int]:
        """Return limits for the step under way, if it is too large to stay whole."""
        history = self._history
        user = history.first_user_kept(floor)
        asked = history.user_tokens(user)
        room = self._available(index) - asked
        step = history.verbatim_tokens(floor, index + 1, {}) - asked
        small = min(shares.EXCHANGE * self._inputs.budget, room)
        older = history.said_tokens(0, index + 1) - step - asked
        unneeded = int(shares.LONE_STEP * room) - older - shares.BESIDE_EXCHANGE_TOKENS
        if step <= max(shares.WHOLE_STEP * room, small, unneeded):
            return {}
        tokens = max(int(shares.WHOLE_STEP * room), unneeded)
        spared = self._of_kept_tools(floor, index)
        limits = limits_for(history, floor, index + 1, tokens, user, spared)
        most = room - shares.BESIDE_EXCHANGE_TOKENS
        if spared and history.verbatim_tokens(floor, index + 1, limits) - asked > most:
            # Even a kept tool gives way before the prompt is refused.
            return limits_for(history, floor, index + 1, max(tokens, most), user)
        return limits

    def _of_kept_tools(self, start: int, index: int) -> set[int]:
        """Return the messages from `start` with a call or result of `keep_tools`."""
        names = self._settings.keep_tools
        if not names:
            return set()
        pairing = self._history.pairing
        first = pairing.steps_before(start)
        messages = set()
        for step in pairing.steps[first : pairing.steps_before(index + 1)]:
            if step.call.name not in names:
                continue
            messages.add(step.index)
            if (result := step.result_by(index)) is not None:
                messages.add(result)
        return messages

    def _target(
        self, floor: int, index: int, limits: Mapping[int, int], trigger: Trigger
    ) -> _Target:
        least = self._history.verbatim_tokens(floor, index + 1, limits)
        room = max(0, self._available(index) - least)
        return _Target(floor, least, room, least + self._kept(index, trigger, room))

    def _kept(self, index: int, trigger: Trigger, room: int) -> int:
        """Return the tokens of older turns that stay verbatim."""
        if trigger is Trigger.DORMANT:
            return 0
        share = self._settings.compact_to
        if self._mode is Mode.FULL:
            share = shares.FULL_MODE_KEEPS
        elif trigger is not Trigger.PRESSURE:
            share *= shares.DEEPER
        elif self._history.pairing.in_loop(index):
            share *= shares.LOOP_KEEPS
        head, tail = self._quotas(index, room)
        return max(0, int(share * room) - head - tail - self._rule_tokens(index))

    def _limits_for_old_results(
        self, cut: int, index: int, limits: Mapping[int, int], target: _Target
    ) -> dict[int, int]:
        """Return limits for as many results as it takes.

        Reads that were done again go first, and then the rest from the oldest.
        """
        history = self._history
        results = history.pairing.results
        shown = results[bisect_left(results, cut) : bisect_right(results, index)]
        stale = superseded(history, shown)
        spared = self._of_kept_tools(cut, index)
        old = [i for i in shown if i < target.floor and i not in spared]
        old.sort(key=lambda result: result not in stale)
        small = max(
            shares.LEAST_OLD_RESULT_TOKENS, int(shares.OLD_RESULT * target.room)
        )
        size = history.verbatim_tokens(cut, index + 1, limits)
        added = {}
        for result in old:
            if size <= target.goal:
                break
            entry = history.entries[result]
            each = shares.LEAST_OLD_RESULT_TOKENS if result in stale else small
            limit = each * len(history.pairing.answers[result])
            tokens = limits.get(result, entry.tokens)
            if result in limits or tokens <= limit:
                continue
            limit = max(limit, least_tokens(history, entry))
            if tokens > limit:
                added[result] = limit
                size -= tokens - limit
        return added

    def _advance_cut(
        self, cut: int, index: int, limits: Mapping[int, int], target: _Target
    ) -> _Outcome:
        history = self._history
        user = history.user_at(index)
        stops = history.pairing.stops
        first = max(1, bisect_right(stops, cut))
        size = history.verbatim_tokens(cut, index + 1, limits)
        for stop in stops[first : bisect_right(stops, target.floor)]:
            if size <= target.goal:
                break
            if self._keeps_exchange(cut, index, size - target.least, target.room):
                break
            if stop == index == user:
                shortened = self._limits_for_exchange(cut, index, target.room)
                if shortened:
                    return _Outcome(cut, {**limits, **shortened})
            elif stop == user and (outcome := self._before_loop(cut, index, target)):
                return outcome._replace(limits={**limits, **outcome.limits})
            if self._may_cut_at(stop, user):
                cut = stop
                size = history.verbatim_tokens(cut, index + 1, limits)
        return _Outcome(cut, limits, spare=max(0, target.goal - size))

    def _may_cut_at(self, stop: int, user: int | None) -> bool:
        """Full mode drops whole turns, and cuts inside none but the latest."""
        if self._mode is not Mode.FULL:
            return True
        return self._history.entries[stop].role == "user" or stop > (user or 0)

    def _keeps_exchange(self, cut: int, index: int, tokens: int, room: int) -> bool:
        """Tell whether only the latest exchange is left to cut, and it can stay.

        A follow-up needs it. `tokens` is what it takes.
        """
        history = self._history
        entry = history.entries[index]
        cut_turn = history.entries[cut].turn
        exchange_turn = entry.turn if entry.role == "assistant" else entry.turn - 1
        if cut_turn < exchange_turn:
            return False
        if entry.role == "tool" and self._crowds_loop(index, tokens, room):
            return False
        is_cut_already = cut_turn == entry.turn and history.anchor(cut) is not None
        if entry.role == "tool" and is_cut_already:
            return tokens <= shares.LATEST_STEPS * room
        if entry.role == "user" and cut >= history.pairing.last_stop(index - 1):
            left = room - self._rule_tokens(index) - shares.BESIDE_EXCHANGE_TOKENS
            return tokens <= left
        return tokens <= min(room, shares.EXCHANGE * self._inputs.budget)

    def _crowds_loop(self, index: int, tokens: int, room: int) -> bool:
        """Tell whether keeping these tokens would bring the next compaction at once."""
        head, tail = self._quotas(index, room)
        free = room - head - tail - self._rule_tokens(index)
        return tokens > shares.MOST_KEPT * free

    def _limits_for_exchange(self, cut: int, index: int, room: int) -> dict[int, int]:
        """Return limits for a latest exchange that is too long to stay whole.

        "Continue" is of no use without any of it.
        """
        history = self._history
        tokens = int(shares.SHRUNK_EXCHANGE * (room - self._rule_tokens(index)))
        tokens -= history.user_tokens(history.anchor(cut))
        if self._mode is Mode.FULL or tokens < shares.LEAST_EXCHANGE_TOKENS:
            return {}
        if any(message >= cut for message in self._held(index, index)):
            return {}  # it stays whole behind the cut
        limits = limits_for(history, cut, index, tokens, whole=None)
        shortened = history.verbatim_tokens(cut, index, limits)
        if shortened > room - shares.BESIDE_EXCHANGE_TOKENS:
            return {}
        return limits

    def _before_loop(self, cut: int, index: int, target: _Target) -> _Outcome | None:
        """Shorten the long reply that a young loop acts on, at the head's expense."""
        history = self._history
        user = history.users[history.entries[index].turn - 1]
        steps = history.said_tokens(user + 1, index + 1)
        if not history.pairing.in_loop(index) or steps > _FEW_STEPS * target.room:
            return None
        room = int(_EXCHANGE_IN_LOOP * (target.room - steps))
        limits = self._limits_for_exchange(cut, user, room)
        if not limits:
            return None
        head, _ = self._quotas(index, target.room)
        as_in_chat = shares.head_tokens(Profile.CHAT, target.room)
        return _Outcome(cut, limits, spare=min(0, as_in_chat - head))

    def _quotas(self, index: int, room: int) -> tuple[int, int]:
        """Return the tokens for the head and for the tail."""
        if self._mode is Mode.FULL and self._history.entries[index].role != "tool":
            return 0, 0
        room = max(0, room - self._rule_tokens(index))
        profile = self._history.profile(index, self._settings.profile)
        head = min(shares.head_tokens(profile, room), self._most_head(profile))
        share = shares.SHARES[profile].tail
        if (
            self._history.pairing.in_loop(index)
            and self._history.entries[index].turn > 1
        ):
            share = shares.LOOP_TAIL
        return head, min(int(share * room), self._settings.recall_tokens)

    def _most_head(self, profile: Profile) -> int:
        if profile is Profile.TASK:
            return shares.MOST_HEAD_TOKENS[self._mode]
        return shares.MOST_DIGEST_TOKENS[self._mode]

    def _next_state(
        self,
        before: CompactionState,
        index: int,
        trigger: Trigger,
        at: float | None,
        outcome: _Outcome,
        room: int,
    ) -> CompactionState:
        cut, limits, spare = outcome
        state = TRANSITIONS[before.state, trigger]
        profile = self._history.profile(index, self._settings.profile)
        head, tail = self._quotas(index, max(0, room))
        head = min(head + spare, self._most_head(profile))
        task = self._task(cut, index)
        held = self._held(cut, index)
        if state is State.FROZEN:
            head = shares.FROZEN_HEAD_TOKENS
            task = ()
            held = ()
        if not cut:
            tail = 0
        if not (cut or limits):
            head = 0
        return CompactionState(
            cut=cut,
            limits={i: limit for i, limit in limits.items() if i >= cut},
            task=task,
            held=held,
            state=state,
            trigger=trigger,
            moment=index,
            profile=profile,
            head=head,
            tail=tail,
            compactions=before.compactions + 1,
            changed_at=before.changed_at if state is before.state else at,
        )
