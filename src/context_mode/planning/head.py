"""Writes the digest and the finished steps, which share the room of the head."""

from collections.abc import Callable, Sequence

from context_mode.planning import shares
from context_mode.planning.draft import Section
from context_mode.planning.request import Summary
from context_mode.planning.sections import FOCUS_CHARACTERS, HEADING_TOKENS, Sections
from context_mode.planning.states import Mode, State, Trigger
from context_mode.planning.tasks import Task
from context_mode.strategies import digest
from context_mode.strategies.user_facts.withholding import Screen
from context_mode.text.labels import escape
from context_mode.text.sentences import Span
from context_mode.text.terms import terms


class Head:
    """The head for one cut. `task` has the requests that stay, though they are cut."""

    def __init__(self, sections: Sections, cut: int, task: Task) -> None:
        self._sections = sections
        self._history = sections.history
        self._entries = sections.history.entries
        self._settings = sections.settings
        self._compaction = sections.compaction
        self._forgotten = sections.request.forgotten
        self._labels = sections.head_labels
        self._cut = cut
        self._scope = digest.Scope(
            self._entries,
            self._history.users,
            self._history.pairing,
            cut,
            max(sections.moment, cut),
            (self._history.anchor(cut), *task),
            self._labels,
            self._is_forgotten if self._forgotten else None,
        )

    def needed_tokens(self, most: int) -> int:
        """Return how much of `most` the digest needs, for all that likely matters."""
        most = min(most, shares.MOST_DIGEST_TOKENS[self._settings.mode])
        key = "head's need", self._cut, most, self._scope.shown, self._forgotten
        return self._history.memo(self._scope.moment, key, lambda: self._need(most, 1))

    def write(
        self, tokens: int, growth: int, shrunk_texts: Callable[[], dict[int, str]]
    ) -> list[Section]:
        """Write both. The digest may have `growth` too, for what is likely needed.

        `shrunk_texts` gives what the prompt shows of shrunk messages.
        """
        if tokens < shares.LEAST_SECTION_TOKENS:
            return []
        compaction = self._compaction
        summaries = tuple(
            summary
            for summary in self._sections.request.summaries
            if summary.length <= compaction.moment and summary.end <= self._cut
        )

        def write() -> list[Section]:
            steps = self._steps(tokens, shrunk_texts)
            left = tokens - steps.tokens if steps else tokens
            left = min(left, shares.MOST_DIGEST_TOKENS[self._settings.mode])
            sections = self._digest(left + growth, growth, summaries), steps
            return [section for section in sections if section]

        key = (
            "head",
            self._sections.moment,
            self._cut,
            self._scope.shown,
            tokens,
            growth,
            self._settings,
            compaction.state,
            compaction.trigger,
            compaction.profile,
            summaries,
            self._forgotten,
            *compaction.limits.items(),
        )
        return self._history.memo(self._scope.moment, key, write)

    def _need(self, most: int, statements_share: float) -> int:
        room = most - HEADING_TOKENS
        if not self._cut or room < shares.LEAST_SECTION_TOKENS:
            return 0
        statements = int(statements_share * room)
        tokens = self._history.digest.needed_tokens(self._scope, room, statements)
        if not tokens:
            return 0
        return tokens + HEADING_TOKENS

    def _steps(
        self, tokens: int, shrunk_texts: Callable[[], dict[int, str]]
    ) -> Section | None:
        if self._compaction.state is State.FROZEN:
            return None
        if not self._history.pairing.has_results(0, self._sections.moment + 1):
            return None
        if self._cut and self._settings.mode is not Mode.FULL:
            share = shares.SHARES[self._compaction.profile].steps
            most = min(tokens, shares.MOST_DIGEST_TOKENS[self._settings.mode])
            needed = self._need(most, shares.STATEMENTS_BESIDE_STEPS)
            tokens = min(int(share * tokens), tokens - needed)
        tokens -= HEADING_TOKENS
        if tokens < shares.LEAST_SECTION_TOKENS:
            return None
        text, sources = self._history.finished_steps.write(
            self._entries,
            self._cut,
            self._scope.moment,
            tokens,
            self._labels,
            shrunk_texts(),
            self._history.anchor(self._cut),
            self._less_forgotten,
        )
        heading = self._labels.word("steps")
        return self._sections.section("steps", heading, [text], frozenset(sources))

    def _digest(
        self, tokens: int, growth: int, summaries: Sequence[Summary]
    ) -> Section | None:
        left = tokens - HEADING_TOKENS
        if not self._cut or left < shares.LEAST_SECTION_TOKENS:
            return None
        if self._compaction.state is State.FROZEN:
            notes = self._history.digest.last_word(self._scope, left)
            return self._fitted("", notes, tokens)

        prose = left - growth
        if self._settings.mode is Mode.SUMMARY:
            prose = self._settings.summary_tokens
        # A third of the digest is kept for the conversation's own words.
        written, used = self._summaries(summaries, min(prose, left - tokens // 3))
        notes = self._history.digest.choose(
            self._scope,
            left - used,
            prose_tokens=prose - used,
            favoured=self._favoured_terms(),
        )
        return self._fitted(written, notes, tokens)

    def _fitted(
        self, summaries: str, notes: list[digest.Note], tokens: int
    ) -> Section | None:
        """Count notes chosen by estimates, and drop the last until they fit."""
        heading = self._labels.word("digest")
        while True:
            text = summaries + digest.write(notes, self._entries, self._labels)
            sources = frozenset(line.index for note in notes for line in note)
            section = self._sections.section("digest", heading, [text], sources)
            if section is None or section.tokens <= tokens:
                return section
            if not notes:
                return None
            excess = section.tokens - tokens
            while notes and excess > 0:
                excess -= sum(line.tokens for line in notes.pop())

    def _less_forgotten(self, text: str, index: int) -> str:
        """Screen a text that was derived from a message, or from those since."""
        if not self._forgotten:
            return text
        return self._forgotten.without(text, self._entries[index].at)

    def _is_forgotten(self, line: digest.Line) -> bool:
        if self._forgotten is None:
            return False
        text = self._entries[line.index].text
        start = text.find(line.text)
        if start < 0:  # it was shortened, or comes from a call
            text = line.text
            start = 0
        span = Span(start, start + len(line.text))
        shown = Screen(self._forgotten).shown(self._entries, line.index, text, span)
        return shown != [span]

    def _summaries(self, summaries: Sequence[Summary], tokens: int) -> tuple[str, int]:
        """Return the latest summaries that fit, and the tokens that they take."""
        written = ""
        used = 0
        for summary in reversed(summaries):
            text = escape(self._less_forgotten(summary.text, summary.start))
            when = self._labels.when(self._entries[summary.end - 1])
            line = f"[{when}] {self._labels.word('summary')}: {text}\n"
            cost = self._history.counter.text(line)
            if text not in written and used + cost <= tokens:
                written = line + written
                used += cost
        return written, used

    def _favoured_terms(self) -> set[str]:
        """Return, after a shift, the terms of recent requests with the new intent."""
        if self._compaction.trigger is not Trigger.SHIFT:
            return set()
        history = self._history
        moment = self._sections.moment
        turn = self._entries[moment].turn
        intent = history.intent(moment)
        favoured: set[str] = set()
        for user in history.users[max(0, turn - shares.FAVOURED_TURNS) : turn]:
            if history.intent(user) == intent:
                favoured.update(terms(self._entries[user].own_text[:FOCUS_CHARACTERS]))
        return favoured
