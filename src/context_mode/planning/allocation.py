"""Shares out the room that the required messages leave, in order of priority."""

from __future__ import annotations

from bisect import bisect_left
from functools import partial
from typing import TYPE_CHECKING

from context_mode.planning import shares
from context_mode.planning.draft import Draft, Section
from context_mode.planning.head import Head
from context_mode.planning.sections import HEADING_TOKENS, Sections
from context_mode.planning.shrinking import Shrinker
from context_mode.planning.states import Mode, Profile, State
from context_mode.text.references import is_filler, only_urges, stands_alone

if TYPE_CHECKING:
    from context_mode.strategies.recall import Found, Passage

_BLOCK_TOKENS = 10  # our two delimiters
_CLOCK_TOKENS = 30  # about what it takes, which the dates of quotes need
# Of the room for quotes, what other conversations may take when this one has answers
# too. What they leave goes to this one.
_PAST_SHARE = 0.5


class TokenBudget:
    def __init__(self, tokens: int) -> None:
        self.left = max(0, tokens)

    def take(self, tokens: float) -> int:
        """Take as much of this as is left, and return how much that was."""
        taken = max(0, min(self.left, int(tokens)))
        self.left -= taken
        return taken

    def take_all(self, tokens: int) -> bool:
        """Take these tokens if all of them are left, and tell whether they were."""
        if tokens > self.left:
            return False
        self.left -= tokens
        return True

    def pay(self, section: Section | None) -> Section | None:
        """Return the section if there is enough left for all of it, and take that."""
        if section is None or not self.take_all(section.tokens):
            return None
        return section


def whole_history(sections: Sections, budget: int, free: int) -> Draft | None:
    """Keep everything, with a tail in the free tokens. None if documents need more."""
    draft = Draft()
    settings = sections.settings
    tokens = TokenBudget(free - _BLOCK_TOKENS)
    if not sections.history.users:
        return draft
    user = sections.history.users[-1]
    rule_quota = int(settings.rules_share * budget)
    if settings.rules_in == "system":
        draft.system = tokens.pay(sections.rules(0, min(rule_quota, tokens.left)))

    under_threshold = tokens.left - int((1 - settings.compact_at) * budget)
    quota = max(under_threshold, int(settings.documents_share * budget))
    documents, draft.documents = sections.documents(user, quota)
    if documents and not tokens.pay(documents):
        return None

    quota = min(settings.memory_tokens, tokens.left)
    memories = tokens.pay(sections.memories(user, 0, quota))
    clock = tokens.pay(sections.clock(user, anything_cut=False))
    reminders = tokens.pay(sections.reminders(user, 0, min(rule_quota, tokens.left)))

    quota = tokens.left if clock else tokens.left - _CLOCK_TOKENS
    quota = min(quota, _past_quota(sections, user))
    past = tokens.pay(sections.past(user, quota, budget))
    if past and not clock:
        clock = tokens.pay(sections.clock(user, anything_cut=True))
    draft.tails[user] = _present(memories, past, documents, reminders, clock)
    return draft


def _past_reaches_back(sections: Sections, user: int) -> bool:
    past = sections.request.past
    return past is not None and past.reaches_back(sections.history.entries, user)


def _past_quota(sections: Sections, user: int) -> int:
    if sections.request.past is None:
        return 0
    return _recall_quota(sections, user, _past_reaches_back(sections, user))


def _recall_quota(sections: Sections, user: int, reaches_back: bool) -> int:
    """Return a quota that is the same all through a turn, until a compaction."""
    settings = sections.settings
    if sections.compaction.moment > user:
        profile = sections.compaction.profile
    elif settings.profile is None and reaches_back:
        return settings.recall_tokens
    else:
        profile = sections.history.profile(user, settings.profile)
    return int(settings.recall_tokens * shares.SHARES[profile].recall)


class Allocation:
    """Starts from the least that must be sent, and adds to it while the room lasts.

    When all fits, it ends at the compaction's own cut and head, so the start of the
    prompt stays as it was.
    """

    def __init__(
        self,
        sections: Sections,
        shrinker: Shrinker,
        budget: int,
        least: Draft,
        room: int,
    ) -> None:
        self._sections = sections
        self._history = sections.history
        self._settings = sections.settings
        self._compaction = sections.compaction
        self._shrinker = shrinker
        self._budget = budget
        self._room = room
        self._tokens = TokenBudget(room - 2 * _BLOCK_TOKENS)

        self._draft = least
        self._kept_tokens = self._verbatim_tokens(least.cut)
        most = max(int(shares.MOST_RULES * room), shares.LEAST_RULE_TOKENS)
        self._rules_need = min(sections.rule_tokens(sections.in_force), most)
        self._rule_tokens = 0  # set aside, for the head and the tail together
        self._least_head = 0  # neither recall nor older turns may have this

        self._is_displaced = False  # recall may take the room of older turns
        self._memories: Section | None = None
        self._documents: Section | None = None
        self._clock: Section | None = None
        self._past: Section | None = None
        self._recall: Section | None = None
        self._passages: list[Passage] = []

    def fill(self) -> Draft:
        users = self._history.users
        tokens = self._tokens
        quota = max(self._settings.rules_share * self._room, shares.LEAST_RULE_TOKENS)
        self._rule_tokens = tokens.take(min(self._rules_need, quota))
        self._add_task()
        self._add_held_steps()
        if users:
            self._add_tail(users[-1])
        unmet = self._rules_need - self._rule_tokens
        self._rule_tokens += tokens.take(min(unmet, tokens.left - self._least_head))
        head = self._head_quota()
        self._add_older_turns(head)
        self._add_head(head)
        if users:
            self._finish_tail(users[-1])
            self._add_lingering_tails()
        return self._draft

    # Verbatim turns

    def _verbatim_tokens(self, cut: int) -> int:
        history = self._history
        return history.verbatim_tokens(cut, len(history), self._draft.limits)

    def _cost(self, cut: int) -> int:
        """Return what it takes to move the draft's cut back to this one."""
        if cut == self._draft.cut:
            return 0
        return self._verbatim_tokens(cut) - self._kept_tokens

    def _keep_from(self, cut: int) -> None:
        cost = self._cost(cut)
        self._tokens.take(cost)
        self._kept_tokens += cost
        self._draft.cut = cut

    def _add_task(self) -> None:
        task = self._compaction.task
        if self._tokens.take_all(self._history.task_tokens(task)):
            self._draft.task = task

    def _add_held_steps(self) -> None:
        held = self._compaction.held
        if self._tokens.take_all(self._history.tokens_of(held)):
            self._draft.held = held

    def _add_latest_exchange(self, user: int, displaces: bool) -> None:
        history = self._history
        start = self._compaction.cut
        if len(history.users) > 2:
            start = max(start, history.pairing.last_stop(history.users[-2]))
        cost = self._cost(start)
        if cost > self._tokens.left:
            return
        if cost > shares.EXCHANGE * self._budget:
            if not history.ends_with_user():
                return
            if displaces and stands_alone(history.entries[user].own_text):
                return
        self._keep_from(start)

    def _add_older_turns(self, head: int) -> None:
        """Share what is left with the head. Finished steps come before older turns."""
        left = self._tokens.left
        cut = self._compaction.cut
        if self._cost(cut) + head <= left:
            self._keep_from(cut)
            return
        if self._history.pairing.results:
            held = min(head, left)
        else:
            held = min(head, max(self._least_head, left // 2))
        stops = self._history.pairing.stops
        places = range(bisect_left(stops, cut), bisect_left(stops, self._draft.cut))
        for place in reversed(places):
            stop = stops[place] if place else 0
            if self._cost(stop) > self._tokens.left - held:
                break
            self._keep_from(stop)

    # The head

    def _head_quota(self) -> int:
        compaction = self._compaction
        if compaction.head or compaction.cut or self._cost(0) <= self._tokens.left:
            return max(compaction.head, self._least_head)
        return shares.head_tokens(compaction.profile, self._room)

    def _head_growth(self) -> int:
        """Return what the digest may have beyond its quota, from room that is free.

        It is all or nothing, so that the head has one form between two compactions.
        """
        if not self._is_head_elastic() or self._compaction.profile is Profile.TASK:
            return 0
        growth = int(shares.HEAD_GROWTH * self._budget)
        if growth > self._tokens.left or self._budget >= shares.GROWS_UNDER_BUDGET:
            return 0
        left_out = self._history.said_tokens(0, self._compaction.cut)
        if left_out > shares.GROWS_UP_TO * self._budget:
            return 0
        return self._tokens.take(growth)

    def _is_head_elastic(self) -> bool:
        """Tell whether memory outranks the cache, as it does under a small budget."""
        if self._settings.mode is not Mode.AUTO or not self._compaction.cut:
            return False
        is_small = self._budget < self._settings.stable_budget
        return is_small and self._compaction.state is not State.FROZEN

    def _need_after_nudge(self, user: int) -> int:
        """Return what the digest needs when the message gives recall nothing to go on.

        In work with tools the head stays as it is, since the next step would undo this.
        """
        history = self._history
        if not (self._is_head_elastic() and history.ends_with_user()):
            return 0
        if history.profile(user, None) is Profile.TASK:
            return 0
        if not only_urges(history.entries[user].own_text):
            return 0
        unmet = self._rules_need - self._rule_tokens
        head = Head(self._sections, self._draft.cut, self._draft.task)
        return head.needed_tokens(self._tokens.left - unmet)

    def _add_head(self, head: int) -> None:
        draft = self._draft
        rules = self._sections.rules(draft.cut, self._rule_tokens, draft.task)
        if rules:
            self._rule_tokens -= rules.tokens
        if self._settings.rules_in == "system":
            draft.system = rules
        elif rules:
            draft.head.append(rules)
        cut = draft.cut
        if self._is_displaced and not self._history.pairing.results:
            # The quotes answer this one question. Beside them the digest keeps its cut
            # and has one of a few sizes, so that it need not be written anew.
            cut = self._compaction.cut
            head = self._halved_to_fit(head)
        tokens = self._tokens.take(head)
        growth = self._head_growth()
        writer = Head(self._sections, cut, draft.task)
        draft.head += writer.write(tokens, growth, self._shrunk_texts)

    def _halved_to_fit(self, tokens: int) -> int:
        while tokens > self._tokens.left:
            tokens //= 2
        return max(tokens, self._least_head)

    def _shrunk_texts(self) -> dict[int, str]:
        texts = {}
        for index, limit in self._draft.limits.items():
            if index >= self._draft.cut:
                message, _ = self._shrinker.shrunk(index, limit)
                texts[index] = message.text
        return texts

    # The tail

    def _add_tail(self, user: int) -> None:
        """Add the latest exchange, documents, memories, the clock, and then recall."""
        settings = self._settings
        sections = self._sections
        tokens = self._tokens
        cut = self._compaction.cut
        ranking = self._ranking(user)
        displaces = self._displaces(ranking)
        self._is_displaced = displaces

        self._add_latest_exchange(user, displaces)
        verbatim_from = self._draft.cut if displaces else cut

        quota = min(tokens.left, int(settings.documents_share * self._budget))
        documents, self._draft.documents = sections.documents(user, quota)
        self._documents = tokens.pay(documents)

        most = int(shares.MOST_MEMORIES * self._room)
        quota = min(tokens.left, settings.memory_tokens, most)
        self._memories = tokens.pay(sections.memories(user, verbatim_from, quota))

        anything_cut = cut > 0 or self._cost(0) > tokens.left
        self._clock = tokens.pay(sections.clock(user, anything_cut))

        if not displaces:
            self._least_head = self._need_after_nudge(user)
        if ranking is None and sections.request.past is None:
            return
        if displaces:
            self._least_head = self._doubtful_rule_tokens()
            promised = self._least_head
        else:
            unmet = self._rules_need - self._rule_tokens
            head = max(self._compaction.head, self._least_head)
            promised = unmet + head + self._cost(cut)
        room = min(self._most_quotes(user), tokens.left - promised)
        self._past = tokens.pay(self._past_quotes(user, ranking, room))
        if self._past and not self._clock:
            self._clock = tokens.pay(sections.clock(user, anything_cut=True))
        if ranking is None:
            return
        quota = self._own_quota(user, ranking, self._past)
        quota = min(quota, tokens.left - promised)
        self._passages = self._take_passages(ranking, verbatim_from, quota)
        self._recall = tokens.pay(sections.recall(user, self._passages, quota))

    def _past_quotes(
        self, user: int, ranking: Found | None, room: int
    ) -> Section | None:
        if ranking is not None and ranking.reaches_back:
            room = int(_PAST_SHARE * room)
        quota = min(room, _past_quota(self._sections, user))
        return self._sections.past(user, quota, self._budget)

    def _own_quota(self, user: int, ranking: Found, past: Section | None) -> int:
        quota = _recall_quota(self._sections, user, ranking.reaches_back)
        left = self._most_quotes(user)
        if past is not None:
            left -= past.tokens
        return min(quota, left)

    def _most_quotes(self, user: int) -> int:
        """Return the tokens for quotes. A compacted loop will need all the others."""
        compaction = self._compaction
        if compaction.moment > user and self._history.pairing.in_loop(
            compaction.moment
        ):
            return compaction.tail
        return self._settings.recall_tokens

    def _displaces(self, ranking: Found | None) -> bool:
        """Tell whether recall may take the place of older turns and of the digest."""
        if ranking is None or not ranking.reaches_back:
            return False
        is_small = self._budget < self._settings.stable_budget
        return is_small and self._history.ends_with_user()

    def _doubtful_rule_tokens(self) -> int:
        history = self._history
        tokens = history.digest.doubtful_tokens(history.entries, self._compaction.cut)
        if not tokens:
            return 0
        return min(tokens + 2 * HEADING_TOKENS, self._compaction.head)

    def _finish_tail(self, user: int) -> None:
        cut = self._draft.cut
        recall = self._recall
        if recall and max(recall.sources) >= cut:  # some turns are verbatim after all
            outside = [passage for passage in self._passages if passage.index < cut]
            recall = self._sections.recall(user, outside, recall.tokens)
        quota = self._rule_tokens + self._tokens.take(HEADING_TOKENS)
        reminders = self._sections.reminders(user, cut, quota)
        self._draft.tails[user] = _present(
            self._memories, self._past, recall, self._documents, reminders, self._clock
        )

    def _add_lingering_tails(self) -> None:
        compaction = self._compaction
        if self._draft.cut != compaction.cut:
            return
        for user in compaction.lingering:
            key = "tail", user, self._settings, compaction.cut, *self._known()
            make = partial(self._tail_as_sent, user)
            tail = self._history.memo(max(user, compaction.moment), key, make)
            tokens = sum(section.tokens for section in tail) + _BLOCK_TOKENS
            if tokens <= self._tokens.left:
                self._tokens.take(tokens)
                self._draft.tails[user] = tail

    def _known(self) -> tuple[object, object]:
        """Return what changes when something known of the user has to leave a tail."""
        request = self._sections.request
        return request.memories, request.past and request.past.version

    def _tail_as_sent(self, user: int) -> list[Section]:
        sections = self._sections
        cut = self._compaction.cut
        recall = None
        ranking = self._ranking(user)
        past = self._past_quotes(user, ranking, self._most_quotes(user))
        if ranking:
            quota = self._own_quota(user, ranking, past)
            passages = self._take_passages(ranking, cut, quota)
            recall = sections.recall(user, passages, quota)
        return _present(
            sections.memories(user, cut, self._settings.memory_tokens),
            past,
            recall,
            sections.reminders(user, cut, self._rules_need),
            sections.clock(user, anything_cut=True),
        )

    def _ranking(self, user: int) -> Found | None:
        settings = self._settings
        if settings.mode is Mode.FULL or not settings.recall_tokens:
            return None
        if not self._compaction.cut:
            return None
        said = self._history.entries[user].own_text
        if only_urges(said) and not is_filler(said):
            return None  # "Go on" names nothing to look for
        return self._history.ranking(user, self._sections.request.forgotten)

    def _take_passages(self, ranking: Found, before: int, quota: int) -> list[Passage]:
        if quota < shares.LEAST_RECALL_TOKENS:
            return []
        return ranking.take(before, quota - HEADING_TOKENS, self._budget)


def _present(*sections: Section | None) -> list[Section]:
    return [section for section in sections if section is not None]
