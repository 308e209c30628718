"""Which results give way first, and which last."""

import json

import pytest
from support.natives import WRITERS, translated
from support.prompts import assistant, call, check, prose, result, step, user
from support.validators import validate

import context_mode as cm

GUIDE = prose(100, seed=500)
LOADING = [assistant(None, tool_calls=[call("g", "load_guide")]), result("g", GUIDE)]


def contents(messages):
    return [message["content"] for message in messages]


@pytest.mark.parametrize("format", WRITERS)
@pytest.mark.parametrize("budget", [2500, 6000])
def test_a_kept_step_stays_whole_while_later_steps_leave(format, budget):
    history = [user("Fix the build."), *step("a", "ok"), *LOADING]
    for n in range(40):
        history += step(f"c{n}", prose(60 + 400 * (n == 20), n), path=f"part_{n}.py")
        if n % 15 == 14:
            history += [assistant("Done."), user(f"Now document module {n}.")]
        native = translated(WRITERS[format], history)
        prompt = cm.plan(native, budget, format=format, keep_tools=["load_guide"])
        validate(format, prompt.messages)
        assert json.dumps(prompt.messages).count(GUIDE) == 1
    assert prompt.trimmed > 50
    assert sum(prompt.parts.values()) == prompt.tokens


def test_of_many_kept_steps_the_latest_stay():
    history = [user("Fix the build.")]
    for n in range(30):
        loading = assistant(None, tool_calls=[call(f"g{n}", "load_guide")])
        history += [loading, result(f"g{n}", prose(50, 500 + n))]
    for n in range(30):
        history += step(f"c{n}", prose(60, n))
    messages = cm.fit(history, 4000, keep_tools=["load_guide"])
    check(messages, 4000)
    guides = [n for n in range(30) if prose(50, 500 + n) in contents(messages)]
    assert guides == [26, 27, 28, 29]


def test_the_other_result_of_a_step_gives_way_to_a_kept_one():
    reply = assistant(None, tool_calls=[call("g", "load_guide"), call("a")])
    history = [user("Go."), reply, result("g", GUIDE), result("a", prose(300))]
    assert GUIDE not in contents(cm.fit(history, 1300))
    assert GUIDE in contents(cm.fit(history, 1300, keep_tools={"load_guide"}))


def test_a_kept_result_is_shrunk_rather_than_refused():
    check(cm.fit([user("Go."), *LOADING], 400, keep_tools=["load_guide"]), 400)


@pytest.mark.parametrize("given", ["load_guide", [len], 3])
def test_keep_tools_takes_a_list_of_names(given):
    with pytest.raises(cm.SettingsError, match="keep_tools must be a list of tool"):
        cm.fit([user("Go.")], keep_tools=given)


@pytest.mark.parametrize(
    ("arguments", "again", "goes_first"),
    [
        ({"path": "cart.py"}, prose(300, 2), True),
        ({"path": "cart.py"}, "Unchanged.", False),
        ({"action": "next page"}, prose(300, 2), False),
    ],
    ids=["read again", "short answer", "no file"],
)
def test_an_older_read_of_a_file_goes_first(arguments, again, goes_first):
    oldest = prose(100)
    history = [user("Fix the cart."), *step("a", oldest, path="tax.py")]
    history += step("b", prose(500, 1), **arguments)
    history += step("c", again, **arguments)
    history += [*step("d", "ok"), assistant("Done."), user("Is the tax right?")]
    budget = cm.plan(history, 100_000).tokens - 1
    messages = cm.fit(history, budget, compact_at=1, compact_to=0.85)
    assert (oldest in contents(messages)) == goes_first
    assert history[4] not in messages


def test_a_function_named_before_a_nudge_stays_whole():
    body = "".join(f"    total += rate({line})\n" for line in range(30))
    code = "\n".join(f"def part_{n}(total):\n{body}" for n in range(40))
    history = [user("Speed up part_21."), *step("a", "ok"), assistant("More?")]
    history += [user("Continue."), *step("b", code)]
    assert f"def part_21(total):\n{body}" in cm.fit(history, 1500)[-1]["content"]
