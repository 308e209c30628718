"""The rule book behind `rule_finder=`: the user's object decides, and we keep track."""

from collections.abc import Iterable, Sequence

from context_mode.errors import SettingsError
from context_mode.messages.message import Entry
from context_mode.strategies.protocols import RuleChanges, RuleFinder
from context_mode.strategies.rules.rule_index import Rule, RuleIndex
from context_mode.text.own_words import own_words

# All are equally sure, so the newest stay when rules outgrow their quota.
_CONFIDENCE = 1.0


class CustomRuleBook(RuleIndex):
    def __init__(self, finder: RuleFinder) -> None:
        super().__init__()
        self._finder = finder

    def extend(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            self._add(entry)

    def _add(self, entry: Entry) -> None:
        """Read the next user message. If that raises, the rules stay as they were."""
        text = own_words(entry.stated_text)
        if not text.strip():
            return
        in_force = {rule.text: self._held[rule.number] for rule in self.standing}
        rules = tuple(in_force)
        added, retired = _checked(self._finder.find(text, rules), text, rules)

        self._begin(entry.index)
        for rule_text in retired:
            self._note_retired(in_force.pop(rule_text))
        for rule_text in sorted(added, key=text.index):
            if rule_text in in_force:
                self._note_repeated(in_force[rule_text])
                continue
            rule = Rule(rule_text, entry.index, _CONFIDENCE, len(self._held))
            self._put(rule, parts=[], entry=entry, handles=())


def _checked(changes: object, text: str, rules: tuple[str, ...]) -> RuleChanges:
    """Return a finder's answer without repeats, or raise SettingsError."""
    if not isinstance(changes, RuleChanges):
        raise SettingsError(
            "rule_finder.find must return a RuleChanges, "
            f"not {type(changes).__name__}; RuleChanges() says that nothing changes"
        )
    added = _distinct_texts(changes.added, "added")
    retired = _distinct_texts(changes.retired, "retired")
    # Errors may be logged, so these give a text's length and not the user's words.
    for rule_text in added:
        if not rule_text.strip():
            raise SettingsError("rule_finder.find added a rule that is blank")
        if rule_text not in text:
            raise SettingsError(
                f"rule_finder.find added a text of {len(rule_text)} characters that is "
                "not a piece of the message; a rule must be in the user's exact words"
            )
    for rule_text in retired:
        if rule_text not in rules:
            raise SettingsError(
                f"rule_finder.find retired a text of {len(rule_text)} characters that "
                f"is not one of the {len(rules)} rules in force that it was given"
            )
    return RuleChanges(added, retired)


def _distinct_texts(value: object, field: str) -> list[str]:
    if isinstance(value, str) or not isinstance(value, Iterable):
        raise SettingsError(
            f"rule_finder.find must give a list of strings as `{field}`, "
            f"not {type(value).__name__}"
        )
    texts = list(value)
    for text in texts:
        if not isinstance(text, str):
            raise SettingsError(
                f"rule_finder.find must give only strings in `{field}`, "
                f"not {type(text).__name__}"
            )
    return list(dict.fromkeys(texts))
