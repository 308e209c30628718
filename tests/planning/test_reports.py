"""Results that a harness sends as user messages are handled like any tool loop."""

import json

import pytest
from support.prompts import assistant, check, prose, system, text_of, user, whole_text

import context_mode as cm

TASK = "Find out why the nightly import fails."

# The reply that reads a file, the message with its text, and the step as it is listed.
SHAPES = {
    "cline": (
        "Next.\n<read_file>\n<path>PATH</path>\n</read_file>",
        "[read_file for 'PATH'] Result:\nTEXT\n"
        "<environment_details>\n# Current Mode\nACT MODE\n</environment_details>",
        "read_file(path: PATH)",
    ),
    "bare": (
        "I'll read the next file.",
        "[read_file for 'PATH'] Result:\nTEXT",
        "read_file('PATH')",
    ),
    "mini-swe-agent": (
        "THOUGHT: Next.\n\n```bash\ncat PATH\n```",
        "<returncode>0</returncode>\n<output>\nTEXT\n</output>",
        "bash(cat PATH) → exit 0",
    ),
    "react": (
        "Thought: Next.\nAction: read\nAction Input: PATH",
        "Observation: TEXT",
        "read(PATH)",
    ),
    "unknown action": ("I'll read PATH.", "Observation: TEXT", "(I'll read PATH.)"),
    "hermes": (
        '<tool_call>\n{"name": "read", "arguments": {"path": "PATH"}}\n</tool_call>',
        "<tool_response>\nTEXT\n</tool_response>",
        "read(path: PATH)",
    ),
    "openhands": (
        "<function=read>\n<parameter=path>PATH</parameter>\n</function>",
        "EXECUTION RESULT of [read]:\nTEXT",
        "read(path: PATH)",
    ),
}


def reported(shape, number, text=None):
    action, report, _ = SHAPES[shape]
    path = f"src/part_{number}.py"
    text = text or prose(5 + 7 * number % 30, number)
    report = report.replace("PATH", path).replace("TEXT", text)
    return [assistant(action.replace("PATH", path)), user(report)]


def loop(shape, steps, start=0):
    history = []
    for number in range(start, start + steps):
        history += reported(shape, number)
    return history


@pytest.mark.parametrize("shape", SHAPES)
def test_each_request_extends_the_last_and_lists_the_finished_steps(shape):
    history = [system("You are an agent."), user(TASK), *reported(shape, 2)]
    before = cm.plan(history, 4000)
    for number in range(3, 60):
        history += reported(shape, number)
        prompt = cm.plan(history, 4000)
        check(prompt.messages, 4000)
        assert prompt.messages[1]["content"].startswith(TASK)
        assert prompt.messages[-2:] == history[-2:]
        if prompt.compactions == before.compactions:
            assert prompt.messages[: len(before.messages)] == before.messages
        before = prompt

    assert 0 < prompt.compactions <= 12
    last_cut = 59 - (len(prompt.messages) - 2) // 2
    listed = SHAPES[shape][2].replace("PATH", f"src/part_{last_cut}.py")
    assert listed in prompt.messages[1]["content"]
    assert sum(prompt.explain().parts.values()) == prompt.tokens


@pytest.mark.parametrize("format", ["chat", "anthropic", "responses"])
def test_the_task_outlasts_nudges(format):
    history = [user(TASK)]
    for turn in range(12):
        history += loop("cline", 10, start=10 * turn)
        history += [assistant("Shall I go on?"), user("continue")]
    assert text_of(cm.fit(history, 4000, format=format)[0]).startswith(TASK)


@pytest.mark.parametrize("shape", ["cline", "react", "hermes"])
def test_a_large_result_is_shrunk_inside_its_frame(shape):
    rows = [{"order_id": f"A-{n}", "total_price": n} for n in range(120)]
    history = [user(TASK), *reported(shape, 0, json.dumps(rows, indent=2))]

    messages = cm.fit(history, 1500)

    check(messages, 1500)
    sent = messages[-1]["content"]
    before, after = history[-1]["content"].split(json.dumps(rows, indent=2))
    assert sent.startswith(before.strip())
    assert sent.endswith(after.strip())
    assert "all 120 objects, as a table" in sent


def test_a_users_shrinker_gets_the_result_of_its_tool():
    history = [user(TASK), *reported("hermes", 0, prose(900))]
    messages = cm.fit(history, 1000, shrinkers={"read": lambda text, _: text[:3]})
    assert messages[-1]["content"] == "<tool_response>\nThe\n</tool_response>"


def test_the_last_two_results_get_cache_markers():
    chat = cm.Conversation(format="anthropic", model="claude-sonnet-4-5", budget=4000)
    chat.add_messages([user(TASK), *loop("react", 40)])
    messages = chat.build_prompt().messages
    marked = ["cache_control" in json.dumps(message) for message in messages]
    assert marked[-3:] == [True, False, True]


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ("Anything else?", "Observation: my cat sleeps more in winter."),
        ("Anything else?", f"Observation: {prose(10)} Why is that?"),
        ("Go on.", "<tool_response>\nno such file\n</tool_response>\nWhat is this?"),
        (
            "<attempt_completion>\n<result>Done.</result>\n</attempt_completion>",
            "[attempt_completion] Result:\n<feedback>\nAdd a test.\n</feedback>",
        ),
    ],
)
def test_what_the_user_says_opens_a_turn(reply, said):
    history = [user("Hello."), assistant(reply), user(said)]
    first, *_ = cm.plan(history, 4000).explain().messages
    assert first.reason != "the latest turn"


def test_several_reports_may_answer_one_reply():
    history = [user(TASK)]
    for number in range(30):
        history += [*reported("hermes", number), reported("hermes", 99 + number)[1]]
    messages = cm.fit(history, 3000)
    check(messages, 3000)
    assert messages[0]["content"].startswith(TASK)
    assert history[-1]["content"] in messages[-1]["content"]


def test_a_report_that_was_only_tried_leaves_no_step():
    history = [user(TASK), *loop("react", 30)]
    warm = cm.Conversation(budget=2000)
    warm.add_messages(history[:-1], at=0)
    warm.build_prompt("Observation: never sent", now=0)
    cold = cm.Conversation(budget=2000)
    cold.add_messages(history[:-1], at=0)
    for chat in (warm, cold):
        chat.add_messages([user("Stop."), *loop("react", 9, start=40)], at=0)

    assert warm.build_prompt().messages == cold.build_prompt().messages
    assert "never sent" not in whole_text(warm.build_prompt().messages)


def test_a_harness_that_refuses_an_action_opens_no_turn():
    history = [user(TASK)]
    for count in range(2, 8):
        complaint = f"Please always provide EXACTLY ONE action, found {count} actions."
        history += loop("mini-swe-agent", 10, start=10 * count)
        history[-1] = user(complaint)
    opening = cm.fit(history, 3000)[0]["content"]
    assert opening.startswith(f"{TASK}\n\n<context-mode>")
