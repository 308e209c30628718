"""A prompt's start changes only at a compaction, so the provider's cache hits."""

from datetime import timedelta

import pytest
from support.prompts import MORNING, assistant, prose, step, system, talk, user

import context_mode as cm
from context_mode.messages.counting import Counter


def through_conversation(budget):
    chat = cm.Conversation(budget=budget)

    def build(history):
        added = len(chat.messages)
        chat.add_messages(history[added:], at=MORNING + timedelta(minutes=added))
        return chat.build_prompt()

    return build


def through_fit(budget):
    return lambda history: cm.plan(history, budget)


def last_user(messages):
    return max(i for i, message in enumerate(messages) if message["role"] == "user")


@pytest.mark.parametrize("through", [through_conversation, through_fit])
def test_three_hundred_turns(through):
    history = talk(300, sentences=20)
    for turn, rule in {
        5: "Never use emoji.",
        85: "Always answer in French.",
        200: "I'm allergic to peanuts.",
    }.items():
        history[2 * turn] = user(rule)
    build, before, changes = through(16_000), None, 0
    for end in range(1, len(history), 2):
        prompt = build(history[:end])
        if before and prompt.compactions == before.compactions:
            shared = last_user(before.messages)
            assert prompt.messages[:shared] == before.messages[:shared]
        changes += bool(before and prompt.compactions != before.compactions)
        before = prompt
    assert 3 <= changes <= 12


@pytest.mark.parametrize("through", [through_conversation, through_fit])
def test_a_tool_loop_only_grows_between_compactions_and_its_tail_then_stays(through):
    history, build = (
        [*talk(240, sentences=20), user("Which garden shelters the violin?")],
        through(32_000),
    )
    before, lingered = build(history), 0
    for n in range(90):
        history += step(f"c{n}", prose(25, n), path=f"src/{n}.py")
        if n % 20 == 19:
            history += [assistant("Done."), user("Which canal follows the lantern?")]
        prompt = build(history)
        if prompt.compactions == before.compactions:
            assert prompt.messages[: len(before.messages)] == before.messages
            lingered += n % 20 == 19
        before = prompt
    assert lingered


def test_fit_counts_only_what_is_new_even_when_the_system_prompt_changes():
    counted = []

    def tokenizer(text):
        counted.append(text)
        return Counter().text(text)

    history = talk(200, sentences=8)
    cm.fit([system("It is 09:00."), *history[:-3]], budget=2000, tokenizer=tokenizer)
    counted.clear()
    fitted = cm.fit(
        [system("It is 09:01."), *history[:-1]], budget=2000, tokenizer=tokenizer
    )
    assert fitted[0] == system("It is 09:01.")
    assert [m for m in history[1:-20:2] if m["content"] in counted] == []


def compacting_turns(turns, opening=(), **settings):
    history = [*opening, *talk(turns, sentences=62)]  # about 530 tokens a turn
    ends = range(len(opening) + 1, len(history), 2)
    counts = [cm.plan(history[:end], 4000, **settings).compactions for end in ends]
    return len(set(counts)) - 1


def test_long_turns_are_compacted_at_most_every_fourth_turn():
    assert compacting_turns(60) <= 15


def test_many_rules_do_not_bring_a_compaction_at_every_turn():
    class EveryOrder:
        def find(self, text, rules):
            return cm.RuleChanges(added=[text] if text.startswith("Never") else [])

    rules = []
    for n in range(60):
        rules += [user(f"Never say: {prose(2, n)}"), assistant("Fine.")]
    assert compacting_turns(40, rules, rule_finder=EveryOrder()) <= 20
