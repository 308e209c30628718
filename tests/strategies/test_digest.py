"""Where things stand: what is left of the turns that a prompt no longer has."""

import json
from datetime import timedelta

import pytest
from support.prompts import (
    MORNING,
    assistant,
    call,
    check,
    feed,
    prose,
    result,
    step,
    talk,
    user,
    whole_text,
)

import context_mode as cm
from context_mode.strategies.digest.cues import cues_of

PLAN = """Here is my plan:

1. Read the billing module
2. Map the old calls to new ones
3. Rewrite invoice.py
4. Update the tests
5. Run the suite"""
ITEMS = ["Read the billing module", "Rewrite the invoice code", "Run the whole suite"]


def reads(count, start=0):
    numbers = range(start, start + count)
    steps = [step(f"r{n}", prose(40, seed=n), path=f"src/m{n}.py") for n in numbers]
    return [message for each in steps for message in each]


def calling(name, output="OK", **arguments):
    made = call(name, name, **arguments)
    return [assistant(None, tool_calls=[made]), result(name, output)]


def sent(history, budget=2000, **settings):
    messages = cm.fit(history, budget=budget, **settings)
    check(messages, budget)
    return whole_text(messages)


def digest_of(history, budget=2000, **settings):
    """The section alone, after enough talk to cut all of the history."""
    text = sent([*history, *talk(60), user("Go on.")], budget, **settings)
    return text.partition("# Where things stand\n")[2].partition("</context-mode>")[0]


def test_the_task_outlasts_nudges_and_a_finished_request_has_its_outcome():
    history = [
        user("Delete the temp tables"),
        *calling("sql", query="DROP TABLE tmp_a"),
        assistant("Dropped tmp_a, the only one."),
        user("Now port the billing module to the new API."),
        assistant(PLAN),
        user("Looks good, go ahead"),
    ]
    for turn in range(12):
        history += [
            *reads(10, 10 * turn),
            assistant("So far so good."),
            user("continue"),
        ]
    text = sent(history, 4000)
    assert text.startswith("Now port the billing module to the new API.")
    assert "Delete the temp tables\nassistant: Dropped tmp_a, the only one." in text
    assert all(line in text for line in PLAN.splitlines())
    assert "user: continue" not in text


@pytest.mark.parametrize("nudge", ["Go on.", "more", "Next chapter", "继续"])
def test_a_request_without_tools_outlasts_nudges_too(nudge):
    request = "Write a story about a lighthouse keeper.\nEach part has one storm."
    history = [*talk(3), user(request)]
    for part in range(12):
        history += [assistant(prose(30, seed=part)), user(nudge)]
    shown = request.replace("\n", "\n ")
    assert shown in sent(history)


def test_a_short_follow_up_is_a_request_of_its_own():
    history = [*talk(40), user("And the price?"), assistant(prose(90)), user("Why?")]
    assert "Latest request" not in sent(history, 1200)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("TodoWrite", {"todos": [{"content": x, "status": "pending"} for x in ITEMS]}),
        ("track", {"plan": [{"step": x, "status": "in_progress"} for x in ITEMS]}),
        ("board", {"items": [{"title": x, "done": False} for x in ITEMS]}),
        ("set_todos", {"items": ITEMS}),
        ("write", {"path": "t.md", "text": "\n".join(f"- [ ] {x}" for x in ITEMS)}),
        ("ExitPlanMode", {"plan": "\n".join(ITEMS)}),
    ],
)
def test_the_latest_list_is_there_whole_whatever_the_tool_is_called(name, arguments):
    older = json.loads(json.dumps(arguments).replace("billing", "ancient"))
    history = [
        user("Port the module."),
        *calling(name, **older),
        *calling(name, **arguments),
        *reads(80),
    ]
    standing = sent(history, 4000).partition("# Finished steps")[0]
    assert all(item in standing for item in ITEMS)
    assert "ancient" not in standing


def test_a_list_that_is_changed_item_by_item_comes_with_its_changes():
    history = [
        user("Port the module."),
        *calling("TaskCreate", "Task #1 created", subject=ITEMS[0], tags=["a"]),
        *calling("TaskUpdate", taskId="1", status="completed"),
        *reads(80),
    ]
    standing = sent(history, 4000).partition("# Finished steps")[0]
    assert standing.index(ITEMS[0]) < standing.index('"status": "completed"')


def test_rows_with_a_status_are_no_list():
    rows = [{"id": "A-17", "status": "pending"}, {"id": "A-18", "status": "done"}]
    history = [user("Fix the orders."), *calling("put", rows=rows), *reads(80)]
    assert "to-do" not in sent(history, 4000)


def test_skills_and_written_files_are_named():
    history = [
        user("Port the module."),
        *calling("Skill", prose(200), skill="api-migration"),
        *calling("read", prose(200), path="skills/pdf-forms/SKILL.md"),
        *calling("write_file", path="out/a.py", text="1"),
        *calling("write_file", path="out/a.py", text="2"),
        *calling("text_editor", command="view", path="out/b.py"),
        *reads(80),
    ]
    standing = sent(history, 4000).partition("# Finished steps")[0]
    assert "api-migration" in standing
    assert "pdf-forms" in standing
    assert "out/a.py (version 2)" in standing
    assert "out/b.py" not in standing


def test_a_draft_is_named_with_its_version():
    history = [
        user("Write a notice about the lift."),
        assistant(prose(20)),
        user("Make it shorter"),
        assistant(prose(15)),
        *talk(25, sentences=12),
        user("Go on."),
    ]
    assert "“Write a notice about the lift.” (version 2)" in sent(history)


def test_a_short_answer_comes_with_its_question():
    history = [
        user("We are moving the shop's database."),
        assistant("Which region should it run in?"),
        user("Frankfurt"),
        assistant("Noted."),
    ]
    assert "Which region should it run in?\nuser: Frankfurt" in digest_of(history)


def test_a_question_that_was_passed_over_is_open_until_it_is_taken_up():
    asked = [user("Set up the backups."), assistant("Which bucket should I use?")]
    later = talk(8, sentences=30)
    heading = "## Questions with no answer so far"
    text = sent([*asked, *later, user("Go on.")], 1500)
    assert f"{heading}\n[turn 1] assistant: Which bucket should I use?" in text
    assert heading not in sent([*asked, *later, user("Use the blue bucket.")], 1500)


def test_filler_and_questions_without_answers_are_left_out():
    history = [
        user("The deposit is $450, due on 3 May."),
        assistant("That's really encouraging to hear! How do you feel about it?"),
        user("That's really encouraging to hear!"),
        assistant("I'm glad."),
    ]
    digest = digest_of(history)
    assert "The deposit is $450, due on 3 May." in digest
    assert "encouraging" not in digest
    assert "feel" not in digest


def test_an_older_value_never_comes_without_the_change():
    history = [
        user("The launch party is on 14 March."),
        assistant("Noted."),
        *talk(5),
        user("Actually the launch party moved to 21 March."),
        assistant("Noted."),
    ]
    for budget in range(300, 1200, 60):
        digest = digest_of(history, budget, find_rules=False)
        assert "14 March" not in digest or "21 March" in digest
    assert "21 March" in digest


def test_earlier_sittings_get_a_dated_line():
    chat = cm.Conversation(budget=3000, tz="UTC", freeze_after=10**9)
    questions = [
        "How do I feed a sourdough starter?",
        "Why does my sourdough starter smell?",
        "Can sourdough starter be frozen?",
    ]
    sitting = [m for text in questions for m in (user(text), assistant(prose(20)))]
    feed(chat, sitting)
    end = feed(chat, talk(50), start=MORNING + timedelta(days=2))
    text = whole_text(chat.build_prompt("Go on.", now=end).messages)
    assert "## Earlier topics\n[2025-03-01] sourdough, starter\n" in text


def test_what_a_harness_added_is_not_quoted_as_the_users():
    said = (
        "The parcel is A-1042.\n<system-reminder>The build is B-7730.</system-reminder>"
    )
    digest = digest_of([user(said), assistant("Noted.")])
    assert "A-1042" in digest
    assert "B-7730" not in digest


def test_a_rewound_list_or_statement_does_not_come_back():
    def history(word):
        todos = [{"content": f"Paint the {word}", "status": "pending"}]
        return [
            user("Start."),
            assistant("Ready."),
            user(f"The {word} code is QX-48213."),
            *calling("todo_write", todos=todos),
            assistant("Listed."),
            user("Now read everything."),
            *reads(40),
        ]

    assert "Paint the porch" in sent(history("porch"))
    text = sent(history("fence"))
    assert "Paint the fence" in text
    assert "porch" not in text


def test_what_is_said_beside_a_call_is_left_out():
    finding = "I found that `CreateFermion` is fixed, and the tests passed."
    history = [
        user("Repair the fermion operators in the physics module."),
        assistant(finding, tool_calls=[call("edit", "edit", path="ops.py")]),
        result("edit", "OK"),
        assistant("I reverted the edit."),
    ]
    digest, _, _steps = digest_of(history).partition("\n# ")
    assert "Repair the fermion operators" in digest
    assert "CreateFermion" not in digest


def test_a_sentence_that_may_be_a_rule_outranks_identifiers():
    doubtful = "allways show your working, my teacher gives marks for method."
    history = [*talk(2), user(f"{doubtful} whats 3/4 of 60"), assistant("45")]
    for number in range(60):
        history += [user(f"Order KX-{4000 + number} is late."), assistant("Noted.")]
    assert doubtful in sent([*history, user("What else should I know?")], 700)


@pytest.mark.parametrize("path", ["D:/报表/汇总", "C:\\Users\\Public"])
def test_a_path_on_a_drive_is_an_identifier(path):
    assert "identifier" in cues_of(f"It goes to {path}", "en")
