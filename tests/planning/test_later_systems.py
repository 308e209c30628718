"""System messages inside a history stay, until there are too many of them."""

import json

import pytest
from support.prompts import prose, system, talk, user
from support.validators import validate

import context_mode as cm

LASTING = "From now on, quote prices in euros."
NOTES = {
    "same": lambda turn: "Be concise.",
    "time": lambda turn: f"Current time: step {turn}.",
    "search": lambda turn: f"{prose(20, turn)} Step {turn}.",
}


def with_notes(note, turns, format):
    history = [system("You sell tea.")]
    messages = talk(turns)
    for turn in range(turns):
        question, answer = messages[2 * turn : 2 * turn + 2]
        notes = [system(note(turn))]
        if turn == 40:
            notes.append(system(LASTING))
        if format == "anthropic":
            history += [question, *notes, answer]
        else:
            history += [*notes, question, answer]
    return history[:-1]


@pytest.mark.parametrize("format", ["chat", "anthropic", "responses"])
@pytest.mark.parametrize("kind", NOTES)
def test_one_on_each_turn_leaves_room_for_the_talk(kind, format):
    history = with_notes(NOTES[kind], 300, format)
    prompt = cm.plan(history, 2000, format=format, recall_tokens=0)

    validate(format, prompt.messages)
    sent = json.dumps([prompt.system, prompt.messages])
    assert "You sell tea." in sent
    assert NOTES[kind](299) in sent
    assert LASTING in sent
    assert prompt.parts["system"] < 600
    assert prompt.parts["recent"] > 300


def test_a_few_large_ones_all_stay():
    notes = [prose(30, seed) for seed in range(3)]
    history = []
    for note in notes:
        history += [*talk(50), system(note)]
    opening = cm.fit([*history, user("And?")], 2000)[0]["content"]
    assert all(note in opening for note in notes)


def test_none_lapses_while_the_history_fits():
    chat = cm.Conversation(budget=8000)
    chat.add_messages(with_notes(NOTES["search"], 20, "chat"))
    assert chat.build_prompt().trimmed == 0


def test_a_growing_history_gives_the_same_prompt_as_a_new_one():
    history = with_notes(NOTES["time"], 120, "anthropic")
    for end in range(3, len(history), 9):
        cm.plan(history[:end], 1500, format="anthropic")
    warm = cm.plan(history, 1500, format="anthropic")
    cold = cm.plan(history, 1500, format="anthropic", scope="cold")
    assert warm.messages == cold.messages


def test_one_before_the_first_reply_never_lapses():
    setup = f"The folder is /shop. {prose(40)}"
    history = with_notes(NOTES["time"], 300, "anthropic")
    history.insert(2, system(setup))
    assert system(setup) in cm.plan(history, 2000, format="anthropic").messages
