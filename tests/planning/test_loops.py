"""A tool loop keeps its task, is never refused, and seldom rewrites its prompt."""

import json

import pytest
from support.prompts import (
    assistant,
    call,
    check,
    prose,
    result,
    size,
    step,
    system,
    text_of,
    user,
    whole_text,
)

import context_mode as cm

BRIEF = f"Fix the failing build. {prose(130, seed=1000)}"


def steps(count, start=0, sentences=20):
    history = []
    for n in range(start, start + count):
        history += step(f"c{n}", prose(sentences, n), path=f"src/part_{n}.py")
    return history


def test_a_long_reply_before_a_call_is_shrunk():
    thought = f"I'll begin with the lock file.\n{prose(600)}\nSo I'll run the tests."
    reply = assistant(thought, tool_calls=[call("a", command="pytest -x")])
    history = [user("Fix the build."), reply, result("a", "1 failed")]

    messages = cm.fit(history, budget=2000)

    check(messages, 2000)
    assert messages[1]["content"].startswith("I'll begin with the lock file.")
    assert messages[1]["content"].endswith("So I'll run the tests.")
    assert messages[1]["tool_calls"] == reply["tool_calls"]
    assert messages[2] == history[2]


@pytest.mark.parametrize("between", [[], [user("Go ahead.")]], ids=["own", "agreed"])
def test_a_long_reply_in_an_earlier_message_than_its_call_is_shrunk(between):
    plan = assistant(f"Here is my plan.\n{prose(600)}")
    history = [user("Fix the build."), plan, *between, *step("a", "1 failed")]
    prompt = cm.plan(history, 2000)
    check(prompt.messages, 2000)
    assert prompt.messages[1]["content"].startswith("Here is my plan.")
    assert prompt.tokens > 900


def test_rows_fill_the_room_when_their_table_is_just_too_large():
    rows = [{"order_id": f"A-{n}", "total_price": n} for n in range(160)]
    history = [user("List them."), *step("a", json.dumps(rows))]
    prompt = cm.plan(history, 1100)
    assert "as a table" not in prompt.messages[-1]["content"]
    assert prompt.tokens > 900


def test_a_result_that_is_just_too_long_keeps_most_of_itself():
    log = "\n".join(prose(1, n) for n in range(400))
    history = [user("Read the log."), *step("a", log)]
    budget = cm.plan(history, 100_000).tokens - 1
    assert len(cm.fit(history, budget)[-1]["content"]) > 0.85 * len(log)


@pytest.mark.parametrize("budget", [4000, 8000])
def test_each_request_extends_the_last_and_opens_with_the_task(budget):
    history = [system("You are an agent."), user(BRIEF)]
    before = cm.plan(history, budget)
    for n in range(80):
        history += steps(1, start=n, sentences=5 + 7 * n % 30)
        prompt = cm.plan(history, budget)
        check(prompt.messages, budget)
        if prompt.compactions == before.compactions:
            assert prompt.messages[: len(before.messages)] == before.messages
        if prompt.compactions:
            task, ours = prompt.messages[1]["content"]
            assert task == {"type": "text", "text": BRIEF}
            assert "Finished steps" in ours["text"]
        before = prompt
    assert 0 < prompt.compactions <= 64_000 // budget


@pytest.mark.parametrize(
    ("task", "between"),
    [
        ("Fix the failing build.", [user("Use the staging database instead.")]),
        ("Fix the failing build.", [assistant("Shall I go on?"), user("Continue.")]),
        (BRIEF, [assistant("Hmm."), user("Every reply needs exactly one command.")]),
    ],
    ids=["interruption", "nudge", "remark"],
)
def test_the_task_outlasts_later_messages(task, between):
    history = [user(task)]
    for n in range(12):
        history += [*steps(10, start=10 * n), *between]
    history += steps(30, start=200)

    prompt = cm.plan(history, 4000)

    check(prompt.messages, 4000)
    assert text_of(prompt.messages[0]).startswith(task)
    assert between[-1]["content"] in text_of(prompt.messages[0])
    assert sum(prompt.explain().parts.values()) == prompt.tokens


def test_a_new_request_takes_the_place_of_a_finished_one():
    request = "Write a README for the billing service."
    history = [user("Delete the temp tables."), *steps(10), assistant("Done.")]
    history += [user(request), *steps(40, start=10)]
    assert cm.fit(history, 3000)[0]["content"].startswith(request)


def test_a_nudge_goes_on_with_the_request_that_followed_a_brief():
    request = "Write a README for the billing service."
    history = [user(BRIEF), *steps(10), assistant("Done."), user(request)]
    history += [*steps(30, start=10), assistant("More?"), user("Continue.")]
    history += steps(30, start=40)
    brief, rest = cm.fit(history, 4000)[0]["content"]
    assert brief["text"] == BRIEF  # a part of its own, so that it stays cached
    assert rest["text"].startswith(f"\n\n{request}\n\nContinue.")


def test_a_brief_leaves_after_several_other_requests():
    history = [user(BRIEF)]
    for n, service in enumerate(["billing", "search", "login"]):
        history += [*steps(10, start=10 * n), assistant("Done.")]
        history.append(user(f"Write a README for the {service} service."))
    history += steps(30, start=100)
    assert BRIEF not in whole_text(cm.fit(history, 4000))


def test_an_earlier_task_gives_way_when_it_has_no_room():
    history = [user(BRIEF), *steps(5), user("Continue."), *steps(5, start=5)]
    messages = cm.fit(history, 1000)
    check(messages, 1000)
    assert messages[-2:] == history[-2:]


def test_a_call_in_a_script_is_listed_by_its_arguments():
    history = [user("Read the logs.")]
    for n in range(20):
        script = f'text(await tools.exec_command({{"cmd": "cat logs/day-{n}.log"}}));'
        custom = {"name": "exec", "input": script}
        calls = [{"id": "a", "type": "custom", "custom": custom}]
        history += [assistant(None, tool_calls=calls), result("a", prose(40, n))]
    assert "exec(cmd: cat logs/day-15.log)" in cm.fit(history, 1500)[0]["content"]


def test_a_pasted_text_keeps_what_the_next_message_asks_about():
    crates = "\n".join(f"Crate {n} holds {7 * n} bolts." for n in range(2000))
    chat = cm.Conversation(budget=1400, recall_tokens=0)
    chat.add_message("user", crates)
    for crate in (1234, 567):
        prompt = chat.build_prompt(f"What does crate {crate} hold?")
        assert f"Crate {crate} holds {7 * crate}" in whole_text(prompt.messages)


@pytest.mark.parametrize("room", range(80, 260, 12))
def test_steps_that_were_left_out_are_counted_however_little_room_is_left(room):
    history = [user(BRIEF), *steps(8)]
    budget = size(history[:1]) + room

    messages = cm.fit(history, budget=budget)

    check(messages, budget)
    assert "# Finished steps" in text_of(messages[0])


def test_the_count_of_left_out_steps_never_causes_a_refusal():
    history = [user(BRIEF), *steps(8)]
    budget = size(history[:1]) + 45
    check(cm.fit(history, budget=budget), budget)
