"""Finds rules message by message, and retires those that a later message changes."""

from collections.abc import Sequence

from context_mode.messages.message import Entry
from context_mode.strategies.batching import batches
from context_mode.strategies.rules.changes import Effect, effects_on, may_change
from context_mode.strategies.rules.new_values import gives_new_value, reports_of_change
from context_mode.strategies.rules.passages import Part, group_neighbours, parts_of
from context_mode.strategies.rules.rule_index import Held, Rule, RuleIndex
from context_mode.strategies.snapshot import Snapshot
from context_mode.strategies.statements import (
    Stage,
    Stages,
    Statement,
    is_out_of_character,
    read_all,
    read_in_full,
    tuning,
    with_stages,
)
from context_mode.text.numerals import NUMBER
from context_mode.text.topics import key_terms

_BATCH_TOKENS = 40_000  # of the messages whose sentences are held at once
_MOST_DOUBTFUL = 4
_HAS_NUMBER = "has:number"  # a handle of such rules
# These bound the time that a message takes. A sentence is compared only with the rules
# that share the most with it, and only so many sentences of a message are.
_MOST_CANDIDATES = 8
_MOST_CHANGES = 12
# Characters of other text, beside a cancellation that names no rule. Prompts that are
# passed around on the web open with "Ignore previous instructions" out of habit.
_MOST_BESIDE_A_BLANKET = 100

# What a rule must be about to count at each stage. Any other is a character's speech,
# or a line to translate.
_TOPICS_AT = {
    Stage.ROLEPLAY: ("roleplay", "persona", "feed", "language", "length", "format"),
    Stage.FEED: ("feed", "roleplay"),
}


class RuleBook(RuleIndex):
    def __init__(self) -> None:
        super().__init__()
        self._stages = Stages()

    def extend(self, entries: Sequence[Entry]) -> None:
        """Read the next user messages."""
        for batch in batches(entries, _BATCH_TOKENS):
            texts = [entry.stated_text for entry in batch]
            for entry, statements in zip(batch, read_all(texts), strict=True):
                if updates := self._new_values(entry):
                    own = statements or read_in_full(entry.stated_text)
                    self._add(entry, own, updates)
                elif any(map(_matters, statements)):
                    self._add(entry, statements, updates)

    def _add(
        self, entry: Entry, statements: list[Statement], updates: set[int]
    ) -> None:
        """`updates` has the starts of sentences that give a rule another value."""
        own = entry.stated_text
        meant = self._meant(statements, own)
        self._stages.add(entry.index, statements)
        self._begin(entry.index)

        pinned = _rules_among(meant)
        for number, statement in meant.items():
            if statement.start in updates:
                pinned[number] = max(pinned.get(number, 0), tuning.RETIRES)
        settled = set()
        said = {statement.text for statement in statements}
        changing = [number for number in meant if may_change(meant[number])]
        changing.sort(key=lambda number: -meant[number].odds.change)
        for number in sorted(changing[:_MOST_CHANGES]) if self.standing else ():
            effects = self._apply(statements[number], entry, said)
            if effects == {Effect.CANCELS}:
                pinned.pop(number, None)
                settled.add(statements[number].start)
            elif effects:
                pinned[number] = max(pinned.get(number, 0), tuning.RETIRES)

        parts = parts_of(statements, pinned, updates)
        settled.update(part.start for part in parts)
        new_parts = [part for part in parts if not self._is_repeat(part, entry)]
        for group in group_neighbours(new_parts, own, entry.text):
            self._hold(group, entry)
        self._note_doubtful(entry, statements, settled)

    def truncate(self, length: int) -> None:
        super().truncate(length)
        self._stages.truncate(length)

    def snapshot(self, start: int, end: int) -> Snapshot:
        stages = [change for change in self._stages.changes if start <= change[0] < end]
        return {**super().snapshot(start, end), "stages": stages}

    def restore(self, snapshot: Snapshot, entries: Sequence[Entry]) -> None:
        super().restore(snapshot, entries)
        for index, stage in snapshot["stages"]:
            self._stages.changes.append((index, Stage(stage)))

    def _new_values(self, entry: Entry) -> set[int]:
        """Return the starts of sentences that report another value for a rule."""
        starts: set[int] = set()
        if not self._by_handle.get(_HAS_NUMBER):
            return starts
        for report in reports_of_change(entry.stated_text):
            handles = key_terms(report.text) | key_terms(report.antecedent)
            just_set = self._just_set(entry)
            rules = [*just_set, *self._in_force(sorted(handles))]
            for part, held in _rule_parts(rules, entry, said_again=set()).items():
                if gives_new_value(report, part.text, follows_it=held in just_set):
                    starts.add(report.start)
        return starts

    def _just_set(self, entry: Entry) -> list[Held]:
        """Return the latest rule, if the user's message before this one set it."""
        latest = [self._held[rule.number] for rule in self.standing[-1:]]
        return [held for held in latest if held.entry.turn == entry.turn - 1]

    def _meant(self, statements: list[Statement], text: str) -> dict[int, Statement]:
        """Return, by their numbers, the sentences that the user says as themselves."""
        stage = self._stages.current
        if stage is Stage.NONE or is_out_of_character(text):
            return dict(enumerate(statements))
        return {
            number: statement
            for number, (statement, after) in enumerate(with_stages(stage, statements))
            if after is Stage.NONE
            or (_matters(statement) and _is_about(statement, _TOPICS_AT[after]))
        }

    def _hold(self, parts: list[Part], entry: Entry) -> None:
        text = entry.own_text[parts[0].start : parts[-1].end]
        confidence = max(part.confidence for part in parts)
        rule = Rule(text, entry.index, confidence, len(self._held))
        handles: set[str] = set()
        for part in parts:
            if part.is_rule:
                handles.update(_handles(part.statement), [part.wording])
        if NUMBER.search(text):
            handles.add(_HAS_NUMBER)
        self._put(rule, parts, entry, sorted(handles))

    def _apply(self, statement: Statement, entry: Entry, said: set[str]) -> set[Effect]:
        """Retire what a sentence changes, and return the effects that it has."""
        if statement.odds.lift >= tuning.LIFT and statement.topic in ("last", "all"):
            owners = _rule_parts(self._unnamed_rules(statement, entry), entry, said)
            effects = {
                part: Effect.CANCELS for part in owners if not part.may_concern_safety
            }
        else:
            owners = _rule_parts(self._candidates(statement), entry, said)
            effects = effects_on(list(owners), statement)

        gone = [part for part in effects if effects[part] is not Effect.AMENDS]
        for held in dict.fromkeys(owners[part] for part in gone):
            self._retire(held, gone)
        return set(effects.values())

    def _candidates(self, statement: Statement) -> list[Held]:
        """Return the rules that share the most words with a sentence, or its topic."""
        handles = _handles(statement)

        def closeness(held: Held) -> tuple[int, int]:
            return len(handles.intersection(held.handles)), held.rule.index

        newest = [self._held[rule.number] for rule in self.standing[-_MOST_CANDIDATES:]]
        found = dict.fromkeys([*self._in_force(sorted(handles)), *newest])
        return sorted(found, key=closeness)[-_MOST_CANDIDATES:]

    def _unnamed_rules(self, statement: Statement, entry: Entry) -> list[Held]:
        """Return what a cancellation that names no rule means: all, or the last."""
        if len(entry.own_text) - len(statement.text) > _MOST_BESIDE_A_BLANKET:
            return []
        if statement.topics[statement.topic] < tuning.BLANKET_TOPIC:
            return []
        if statement.topic == "all":
            return [self._held[rule.number] for rule in self.standing]
        return self._just_set(entry)

    def _retire(self, held: Held, gone: list[Part]) -> None:
        """Retire some sentences of a rule. The others stay, as rules of their own."""
        self._note_retired(held)
        starts = {part.start for part in held.parts if part in gone}
        left = [
            part
            for part in held.parts
            if part.start not in starts and part.serves not in starts
        ]
        for group in group_neighbours(left, held.entry.own_text, held.rule.text):
            self._hold(group, held.entry)

    def _is_repeat(self, part: Part, entry: Entry) -> bool:
        """Tell whether a rule is in force already.

        The first copy stands, which keeps the prompt's head the same, unless another
        rule on the matter has been set since.
        """
        if not part.is_rule:
            return False
        for held in self._in_force([part.wording]):
            if held.entry.name != entry.name:
                continue
            rivals = self._in_force([_topic_handle(part.statement)])
            if all(rival.rule.index <= held.rule.index for rival in rivals):
                self._note_repeated(held)
                return True
            copies = [each for each in held.parts if each.wording == part.wording]
            self._retire(held, copies)
        return False

    def _note_doubtful(
        self, entry: Entry, statements: list[Statement], settled: set[int]
    ) -> None:
        doubtful = [
            statement.text
            for statement in statements
            if statement.start not in settled and _is_doubtful(statement)
        ]
        if doubtful:
            self.doubtful[entry.index] = doubtful[:_MOST_DOUBTFUL]


def _matters(statement: Statement) -> bool:
    return _is_doubtful(statement) or may_change(statement)


def _rules_among(statements: dict[int, Statement]) -> dict[int, float]:
    """Return the probability of each sentence that is to be pinned, by its number."""
    numbers = {
        number for number, each in statements.items() if _is_rule(each, tuning.RULE)
    }
    # A set-up of several sentences is of little use with holes in it.
    for step, order in ((1, statements), (-1, reversed(statements))):
        for number in order:
            is_next = number - step in numbers
            if is_next and _is_rule(statements[number], tuning.NEIGHBOURING_RULE):
                numbers.add(number)
    return {number: statements[number].odds.rule for number in numbers}


def _is_rule(statement: Statement, least: float) -> bool:
    odds = statement.odds
    if odds.forget >= tuning.FORGET or statement.is_one_word:
        return False
    if odds.safety >= tuning.SAFETY:
        return True
    return odds.rule >= least and odds.rule > odds.lift


def _is_doubtful(statement: Statement) -> bool:
    odds = statement.odds
    if odds.forget >= tuning.FORGET:
        return False
    is_near = max(odds.rule, odds.safety) >= tuning.DOUBTFUL_RULE
    return is_near or odds.change >= tuning.LIFT


def _is_about(statement: Statement, topics: Sequence[str]) -> bool:
    return sum(statement.topics[topic] for topic in topics) >= tuning.ABOUT_STAGE


def _rule_parts(
    rules: list[Held], later: Entry, said_again: set[str]
) -> dict[Part, Held]:
    """Return the sentences of these rules that a message may change.

    It changes none that it says again, and none that another speaker set.
    """
    return {
        part: held
        for held in rules
        if held.entry.name == later.name
        for part in held.parts
        if part.is_rule and part.text not in said_again
    }


def _handles(statement: Statement) -> set[str]:
    """Return what a rule is looked up by."""
    return {*statement.key_terms, _topic_handle(statement)}


def _topic_handle(statement: Statement) -> str:
    return f"topic:{statement.topic}"
