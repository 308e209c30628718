"""The rule book that asks a user's own finder."""

import pytest
from support.recalling import entry, user, with_harness_text

from context_mode.errors import SettingsError
from context_mode.strategies.protocols import RuleChanges
from context_mode.strategies.rules import RuleBook, new_rule_book


class Commands:
    """A line that starts with + adds a rule, and one with - retires it."""

    def __init__(self):
        self.calls = []

    def find(self, text, rules):
        self.calls.append((text, list(rules)))
        lines = text.splitlines()
        return RuleChanges(
            added=[line[1:] for line in lines if line.startswith("+")],
            retired=[line[1:] for line in lines if line.startswith("-")],
        )


class Answers:
    def __init__(self, *answers):
        self.answers = list(answers)

    def find(self, text, rules):
        answer = self.answers.pop(0)
        if isinstance(answer, Exception):
            raise answer
        return answer


def book_of(finder, *texts):
    book = new_rule_book(finder)
    for index, text in enumerate(texts):
        book.extend([entry(index, user(text), turn=index + 1)])
    return book


def texts(rules):
    return [rule.text for rule in rules]


def test_without_a_finder_the_book_is_ours():
    assert isinstance(new_rule_book(None), RuleBook)


def test_rules_are_added_and_retired():
    finder = Commands()
    book = book_of(finder, "+tabs\n+French", "-tabs\n+spaces")
    assert finder.calls[1] == ("-tabs\n+spaces", ["tabs", "French"])
    assert texts(book.standing) == ["French", "spaces"]
    assert [texts(rules) for rules in book.changed_by(1)] == [["spaces"], ["tabs"]]
    assert book.said_in(0) == ["tabs", "French"]


def test_our_own_finder_adds_nothing():
    assert not book_of(Commands(), "Never use emojis.").rules


def test_the_finder_sees_only_the_users_own_words():
    finder = Commands()
    book = book_of(finder, "+tabs\n```\n+pasted\n```", "> +quoted")
    book.extend([with_harness_text(2, "+French", "+reminder")])
    assert [text.strip() for text, _ in finder.calls] == ["+tabs", "+French"]


def test_rules_keep_the_order_of_their_message_and_come_once():
    finder = Answers(RuleChanges(added=("second", "first", "second")))
    assert texts(book_of(finder, "first, second").standing) == ["first", "second"]


def test_a_repeat_leaves_the_first_copy():
    (rule,) = book_of(Commands(), "+tabs", "+tabs").rules
    assert (rule.index, rule.repeated_at) == (0, 1)


def test_a_rule_that_is_retired_and_added_at_once_moves():
    (rule,) = book_of(Commands(), "+tabs", "-tabs\n+tabs").standing
    assert rule.index == 1


def test_truncating_undoes_changes_without_asking_again():
    finder = Commands()
    book = book_of(finder, "+tabs", "-tabs\n+spaces")
    book.truncate(1)
    assert texts(book.standing) == texts(book.rules) == ["tabs"]
    assert len(finder.calls) == 2


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (None, "must return a RuleChanges, not NoneType"),
        (["spaces"], "must return a RuleChanges, not list"),
        (RuleChanges(added="spaces"), "list of strings as `added`, not str"),
        (RuleChanges(retired=None), "list of strings as `retired`, not NoneType"),
        (RuleChanges(added=[3]), "only strings in `added`, not int"),
        (RuleChanges(added=[" "]), "blank"),
        (RuleChanges(added=["Spaces"], retired=["tabs"]), "not a piece of the message"),
        (RuleChanges(added=["spaces"], retired=["tab"]), "not one of the 1 rules"),
    ],
)
def test_a_wrong_answer_is_refused_and_changes_nothing(answer, cause):
    book = book_of(Answers(RuleChanges(added=["tabs"]), answer), "use tabs")
    with pytest.raises(SettingsError, match=cause):
        book.extend([entry(1, user("use spaces"))])
    assert texts(book.standing) == texts(book.rules) == ["tabs"]


def test_the_finders_own_error_passes_through():
    with pytest.raises(TypeError, match="theirs"):
        book_of(Answers(TypeError("theirs")), "use tabs")
