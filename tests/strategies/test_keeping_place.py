"""An agent keeps its task, plan and list, however its user and its tools word them."""

import json

import pytest
from support.natives import WRITERS, step
from support.prompts import MORNING, prose, talk, user

import context_mode as cm

CHAT = WRITERS["chat"]
TASK = "Move all scheduled jobs from cron to systemd timers."
ITEMS = [
    "Inventory every cron entry on the staging and the production machines",
    "Port the invoice mailer, and check that it fires under the right account",
    "Port the nightly vacuum, and compare how long it takes with last week",
    "Retire the old crontab once every timer has fired at least one time",
]
NUMBERED = "\n".join(f"{number}. {item}" for number, item in enumerate(ITEMS, 1))
ROWS = [{"content": item, "status": "pending"} for item in ITEMS]
PHONE = "415-555-0177"


def reads(count, start=0, writer=CHAT):
    numbers = range(start, start + count)
    steps = [step(writer, f"r{n}", prose(40, seed=n), path=f"m{n}.py") for n in numbers]
    return [message for each in steps for message in each]


def text_of(messages):
    return json.dumps(messages, ensure_ascii=False)


def standing(history):
    return text_of(cm.fit(history, budget=4000)).partition("# Finished steps")[0]


@pytest.mark.parametrize(
    "nudges",
    [
        ["keep at it", "don't stop", "ok next one", "finish the rest"],
        ["Good job, move on to the next file.", "keep going until you're done"],
        ["嗯，往下做", "别停", "下一个", "把剩下的做完"],
    ],
)
def test_the_task_outlasts_nudges_in_other_words(nudges):
    history = CHAT.user(TASK)
    for turn in range(12):
        history += reads(3, 3 * turn) + CHAT.reply("Read another batch.")
        history += CHAT.user(nudges[turn % len(nudges)])
    assert cm.fit(history, budget=4000)[0]["content"].startswith(TASK)


@pytest.mark.parametrize("request_", ["Don't stop the database.", "Finish the README."])
def test_a_short_request_is_no_nudge(request_):
    history = CHAT.user(TASK) + reads(3) + CHAT.reply("All are moved.")
    history += CHAT.user(request_) + reads(40, 3)
    assert cm.fit(history, budget=4000)[0]["content"].startswith(request_)


@pytest.mark.parametrize("writer", WRITERS.values(), ids=list(WRITERS))
@pytest.mark.parametrize("lead_in", ["Here's how I'd approach it:", "我打算分四步："])
def test_steps_that_work_began_on_are_a_plan_by_any_name(writer, lead_in):
    history = writer.user(TASK) + writer.reply(f"{lead_in}\n{NUMBERED}")
    history += writer.user("yep, ship it") + reads(40, writer=writer)
    assert all(item in standing(history) for item in ITEMS)


def test_advice_in_a_chat_is_no_plan():
    history = CHAT.user("Any tips?") + CHAT.reply(f"I'd try these:\n{NUMBERED}")
    assert ITEMS[3] not in standing([*history, user("ok"), *talk(90), user("Go on.")])


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("todo_write", {"merge": True, "todos": ROWS}),
        ("todo_list", {"command": "create", "about": "Timers " * 60, "tasks": ITEMS}),
        ("set_tasks", {"tasks": ITEMS}),
        ("board", {"rows": [{"title": item, "status": "待办"} for item in ITEMS]}),
        ("write_file", {"path": "docs/PLAN.md", "content": NUMBERED}),
    ],
)
def test_a_list_is_there_whole(tool, arguments):
    history = CHAT.user(TASK) + step(CHAT, "t", "ok", tool, **arguments) + reads(40)
    assert all(item in standing(history) for item in ITEMS)


def test_a_list_in_tags_is_there_whole():
    action = f"<track>\n<steps>{json.dumps(ROWS)}</steps>\n</track>"
    history = CHAT.user(TASK) + CHAT.reply(action) + CHAT.user("[track] Result:\nok")
    for number in range(40):
        history += CHAT.reply(f"<read>\n<path>m{number}.py</path>\n</read>")
        history += CHAT.user(f"[read] Result:\n{prose(40, seed=number)}")
    assert all(item in standing(history) for item in ITEMS)


@pytest.mark.parametrize("reads_since", [0, 40])
def test_rows_with_a_status_do_not_displace_the_list(reads_since):
    tickets = [{"title": "The printer is jammed", "status": "open"}]
    history = CHAT.user(TASK) + step(CHAT, "t", "ok", "TodoWrite", todos=ROWS)
    history += reads(40) + step(CHAT, "f", "ok", "file_tickets", tickets=tickets)
    history += reads(reads_since, 40)
    assert all(item in standing(history) for item in ITEMS)


def after_forgetting_the_phone(work):
    chat = cm.Conversation("c", store=cm.MemoryStore(), user="u", budget=4000)
    chat.add_messages(CHAT.user(f"My phone number is {PHONE}.") + CHAT.reply("Saved."))
    chat.add_messages(CHAT.user(TASK) + work)
    chat.forget(chat.memories[0])
    chat.add_messages(reads(16))
    return text_of(chat.build_prompt().messages)


def test_a_forgotten_number_takes_only_its_own_item_from_a_list():
    rows = [*ROWS, {"content": f"Text {PHONE} the result", "status": "pending"}]
    sent = after_forgetting_the_phone(step(CHAT, "t", "ok", "TodoWrite", todos=rows))
    assert PHONE not in sent
    assert all(item in sent for item in ITEMS)


def test_a_forgotten_number_stays_out_of_the_steps_as_the_work_goes_on():
    sent = after_forgetting_the_phone(step(CHAT, "s", "sent", "send_sms", to=PHONE))
    assert PHONE not in sent
    assert "1. send_sms(…)" in sent


def test_a_bare_number_is_quoted_with_its_question():
    history = CHAT.user("I need a callback.")
    history += CHAT.reply("Where can we reach you?") + CHAT.user("0161 496 0733")
    history += CHAT.reply("Thanks.") + CHAT.user("My sister wants one too.")
    history += CHAT.reply("And her line?") + CHAT.user("0161 496 0911")
    history += [*CHAT.reply("Thanks."), *talk(60), user("who has 0911")]
    quotes = cm.fit(history, budget=1500)[-1]["content"]
    said = ["we reach you?", "0161 496 0733", "And her line?", "0161 496 0911"]
    places = [quotes.index(text) for text in said]
    assert places == sorted(places)


@pytest.mark.parametrize(
    "middle", ["", "The vendor's page was slow, and I had to sign in twice. " * 3]
)
def test_a_finished_request_has_the_outcome_that_its_report_ends_with(middle):
    outcome = "The cancellation failed, since the deposit is not refundable."
    history = CHAT.user("Cancel the DJ.") + step(CHAT, "c", "409", "cancel")
    history += CHAT.reply(f"Let me explain what happened. {middle}{outcome}")
    assert outcome in standing([*history, *CHAT.user(TASK), *reads(40)])


def test_an_instruction_outlasts_routine_messages_that_open_like_it():
    instruction = "You must never quote a price in dollars."
    history = [*talk(1), *CHAT.system(instruction)]
    for number in range(300):
        history += talk(1) + CHAT.system(f"You must note the time: {number}.")
    assert instruction in text_of(cm.fit([*history, user("So?")], budget=2000))


def test_a_trial_prompt_in_the_middle_of_a_turn_leaves_no_trace():
    def prompt(with_trial):
        chat = cm.Conversation(budget=600)
        chat.add_messages([*talk(3), user("the blue one")], at=MORNING)
        chat.add_message("assistant", prose(40), at=MORNING)
        if with_trial:
            chat.build_prompt(prose(45), now=MORNING)
        chat.add_messages(step(CHAT, "r", "ok") + CHAT.reply("Done."), at=MORNING)
        chat.add_message("user", "Now write it up.", at=MORNING)
        chat.add_message("assistant", prose(150), at=MORNING)
        return chat.build_prompt("Go on.", now=MORNING).messages

    assert prompt(with_trial=True) == prompt(with_trial=False)


def test_what_the_user_answered_through_a_tool_stays():
    asked = step(CHAT, "q", "Tallinn", "AskUserQuestion", question="Which time zone?")
    text = standing(CHAT.user(TASK) + asked + reads(80))
    assert text.index("Which time zone?") < text.index("Tallinn")


def test_a_list_that_was_emptied_does_not_look_pending():
    history = CHAT.user(TASK) + step(CHAT, "t", "ok", "TodoWrite", todos=ROWS)
    history += step(CHAT, "u", "ok", "TodoWrite", todos=[]) + reads(40)
    assert "pending" not in standing(history)


@pytest.mark.parametrize(
    ("tool", "output", "path", "heading"),
    [
        ("write_file", "Error: the disk is full", "a.py", "Written"),
        ("write_file", "ok", "skills/tidy/SKILL.md", "Skills"),
        ("list_skills", "tidy", "all", "Skills"),
        ("read_file", "Error: no such file", "skills/tidy/SKILL.md", "Skills"),
    ],
)
def test_no_heading_claims_what_did_not_happen(tool, output, path, heading):
    history = CHAT.user(TASK) + step(CHAT, "w", output, tool, path=path) + reads(40)
    assert heading not in standing(history)
