"""When a log is compacted: under pressure, after a pause, on a shift, or by mode."""

from context_mode.planning import shares
from context_mode.planning.compaction_state import CompactionInputs, CompactionState
from context_mode.planning.compactor import Compactor
from context_mode.planning.history_index import HistoryIndex
from context_mode.planning.states import TRANSITIONS, Mode, State, Trigger
from context_mode.text.references import refers_back, same_things, stands_alone


class Triggers:
    """Each method takes the state before a message, and returns the state after it."""

    def __init__(self, history: HistoryIndex, inputs: CompactionInputs) -> None:
        self.history = history
        self._inputs = inputs
        self._settings = inputs.settings
        self._mode = inputs.settings.mode
        self._compactor = Compactor(history, inputs)

    def before_reply(self, before: CompactionState, index: int) -> CompactionState:
        """Apply every trigger at a message after which the model is called."""
        entry = self.history.entries[index]
        after = before
        if entry.role == "user" and entry.turn > 1:
            after = self._linger(after, index)
            after = self._limit_turns(after, index)
            if self._mode is Mode.AUTO and not self.history.pairing.in_loop(index - 1):
                since = self.history.entries[index - 1].at
                after = self._idle(after, index, since, entry.at)
                after = self._thaw(after, index)
                after = self._shift(after, index)
        return self._pressure(after, index)

    def at_rest(
        self, before: CompactionState, index: int, now: float | None
    ) -> CompactionState:
        """Apply the triggers that act while a log waits for its next message."""
        after = before
        if self._mode is Mode.AUTO and not self.history.pairing.in_loop(index):
            after = self._idle(after, index, self.history.entries[index].at, now)
            if after.thaws_to and index + 1 in self._inputs.thaws:
                after = after.thaws_to
        return self._pressure(after, index)

    def _pressure(self, before: CompactionState, index: int) -> CompactionState:
        at = self.history.entries[index].at
        if self._compactor.size(before, index) <= self._threshold(before, index, at):
            return before
        return self._compactor.compact(before, index, Trigger.PRESSURE, at)

    def _threshold(
        self, before: CompactionState, index: int, at: float | None
    ) -> float:
        budget = self._inputs.budget
        if self._mode is Mode.FULL:
            return budget
        if before.state is not State.COMPRESSED and self._is_cooling(before, at):
            return budget
        fixed = self._compactor.fixed_tokens(index)
        least = fixed + shares.LEAST_GROWTH * (budget - fixed)
        threshold = max(self._settings.compact_at * budget, least)
        if self.history.in_same_loop(before.moment, index):
            grown = self._compactor.size(before, before.moment)
            grown += int(shares.LOOP_GROWTH * budget)
            return max(threshold, min(grown, shares.LOOP_FULL * budget))
        if self._follows_compaction(before, index):
            graced = threshold + shares.GRACE * budget
            return max(threshold, min(graced, shares.LOOP_FULL * budget))
        return threshold

    def _follows_compaction(self, state: CompactionState, index: int) -> bool:
        """Tell whether a chat was compacted only a few turns ago."""
        history = self.history
        if state.moment < 0 or history.pairing.in_loop(index):
            return False
        turns = history.entries[index].turn - history.entries[state.moment].turn
        return turns < shares.GRACE_TURNS

    def _idle(
        self,
        before: CompactionState,
        index: int,
        since: float | None,
        now: float | None,
    ) -> CompactionState:
        settings = self._settings
        if since is None or now is None or now - since < settings.idle_after:
            return before
        is_long = self.history.said_tokens(0, index + 1) > settings.freeze_tokens
        if is_long and now - since >= settings.freeze_after:
            return self._freeze(before, index, now)
        if self._is_half_full(before, index):
            return self._compactor.compact(before, index, Trigger.IDLE, now)
        return before

    def _freeze(
        self, before: CompactionState, index: int, now: float
    ) -> CompactionState:
        frozen = self._compactor.compact(before, index, Trigger.DORMANT, now)
        if before.thaws_to:  # it was frozen already, and has been used since
            before = before._replace(state=State.COMPRESSED, thaws_to=None)
        return frozen._replace(thaws_to=before)

    def _thaw(self, before: CompactionState, index: int) -> CompactionState:
        if before.thaws_to is None or not self._resumes(before, index):
            return before
        at = self.history.entries[index].at
        return before.thaws_to._replace(trigger=Trigger.THAW, changed_at=at)

    def _resumes(self, frozen: CompactionState, index: int) -> bool:
        """Tell whether a user message goes on from where a frozen log stood."""
        text = self.history.entries[index].own_text
        if index in self._inputs.thaws or refers_back(text):
            return True
        if frozen.moment != index:
            return False  # later messages lean on the new stretch, not the frozen one
        return not stands_alone(text) or same_things(text, self._texts_before(index))

    def _texts_before(self, index: int) -> list[str]:
        """Return the texts of recent requests, and then of the latest messages."""
        entries = self.history.entries
        turn = entries[index].turn
        latest = max(0, index - shares.THAW_MESSAGES)
        users = self.history.users[max(0, turn - shares.THAW_TURNS) : turn]
        earlier = [entries[user] for user in users if user < latest]
        earlier += entries[latest:index]
        return [entry.text for entry in earlier if entry.role != "system"]

    def _shift(self, before: CompactionState, index: int) -> CompactionState:
        if (before.state, Trigger.SHIFT) not in TRANSITIONS:
            return before
        if not self._is_half_full(before, index):
            return before
        if not (before.shift_held or self._intent_shifts(index)):
            return before
        at = self.history.entries[index].at
        if self._is_cooling(before, at):
            return before._replace(shift_held=True)
        return self._compactor.compact(before, index, Trigger.SHIFT, at)

    def _intent_shifts(self, index: int) -> bool:
        history = self.history
        earlier_turns = history.entries[index].turn - 1
        if earlier_turns < shares.INTENT_TURNS:
            return False
        previous = history.users[earlier_turns - shares.INTENT_TURNS : earlier_turns]
        intent = history.intent(index)
        differing = [user for user in previous if history.intent(user) != intent]
        return len(differing) > self._settings.shift_share * shares.INTENT_TURNS

    def _linger(self, before: CompactionState, index: int) -> CompactionState:
        """Leave the previous turn's tail in place, if a long tool loop followed it.

        Taking it off would make the provider read that whole turn again.
        """
        history = self.history
        if not before.cut or self._mode is Mode.FULL:
            return before
        if self._inputs.budget < self._settings.stable_budget:
            return before
        user = history.users[history.entries[index].turn - 2]
        if not history.pairing.has_results(user, index):
            return before
        loop = history.verbatim_tokens(max(user, before.cut), index, before.limits)
        if loop < 2 * self._settings.recall_tokens:
            return before
        return before._replace(lingering=(*before.lingering, user))

    def _limit_turns(self, before: CompactionState, index: int) -> CompactionState:
        turn = self.history.entries[index].turn
        kept = self._most_turns(turn)
        if kept >= turn:
            return before
        cut = self.history.pairing.last_stop(self.history.users[turn - kept])
        if cut <= before.cut:
            return before
        return self._compactor.cut_at(before, index, cut)

    def _most_turns(self, turn: int) -> int:
        settings = self._settings
        most = settings.max_turns or turn
        if self._mode is Mode.HYBRID:
            return settings.max_turns or shares.HYBRID_TURNS
        refreshes = (turn - self._inputs.switched) % settings.summary_turns == 0
        if self._mode is Mode.SUMMARY and refreshes:
            return min(most, shares.SUMMARY_TURNS)
        return most

    def _is_half_full(self, state: CompactionState, index: int) -> bool:
        return self._compactor.size(state, index) > self._inputs.budget / 2

    def _is_cooling(self, state: CompactionState, at: float | None) -> bool:
        if at is None or state.changed_at is None:
            return False
        return at - state.changed_at < self._settings.cooldown
