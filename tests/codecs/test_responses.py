"""The rules that only the Responses API has."""

import pytest
from openai.types.responses import ResponseFunctionToolCall
from support.natives import WRITERS, step, translated
from support.prompts import prose, talk, user
from support.validators import check_types, validate

import context_mode as cm

WRITER = WRITERS["responses"]


def earlier(turns=40):
    return translated(WRITER, talk(turns))


def test_reasoning_is_kept_or_cut_with_its_reply_at_every_budget():
    history = [user("Go.")]
    for n in range(12):
        calls = [(f"{n}{id}", "run", {}) for id in "ab"]
        history += WRITER.reply("Looking.", calls, thought="e" * 200)
        history += WRITER.results([(call, prose(5, n)) for call in calls])
    for budget in range(300, 2500, 40):
        fitted = cm.fit(history, budget)
        validate("responses", fitted, budget)
        assert fitted[1]["type"] == "reasoning"


@pytest.mark.parametrize(
    "item",
    [
        {"type": "compaction", "encrypted_content": "e" * 200},
        {"type": "additional_tools", "role": "developer", "tools": []},
        {"type": "mcp_list_tools", "id": "l", "server_label": "s", "tools": []},
        {"type": "configuration_update", "reasoning": {"effort": "low"}},
        {"type": "tool_search_output", "tools": []},
    ],
    ids=lambda item: item["type"],
)
def test_an_item_that_says_what_is_in_force_is_never_cut(item):
    old = cm.fit([*earlier(2), item, *earlier(), user("And?")], 600)
    validate("responses", old, 600)
    assert old[0] == item
    assert cm.fit([*earlier(), item, user("And?")], 600)[-2] == item


def test_a_tool_search_stays_with_its_output_and_its_reasoning():
    search = [
        {"type": "reasoning", "id": "rs", "summary": []},
        {"type": "tool_search_call", "id": "after_rs", "arguments": {}},
        {"type": "tool_search_output", "tools": []},
    ]
    fitted = cm.fit([user("Go."), *search, *earlier(), user("And?")], 600)
    validate("responses", fitted, 600, cut=False)
    assert fitted[:3] == search


def test_a_compaction_trigger_stays_last_after_a_repair():
    trigger = {"type": "compaction_trigger"}
    abandoned = WRITER.reply(None, [("a", "run", {})])
    fitted = cm.fit([*earlier(), user("Go."), *abandoned, trigger], 600)
    validate("responses", fitted, 600)
    assert fitted[-1] == trigger


def test_a_shrunk_reply_keeps_its_id_and_phase_and_loses_its_annotations():
    [reply] = WRITER.reply(prose(900))
    note = {"type": "file_path", "file_id": "f", "index": 9000}
    reply["content"][0]["annotations"] = [note]
    reply["phase"] = "final_answer"
    fitted = cm.fit([user("Write."), reply, user("Go on.")], 900)
    validate("responses", fitted, 900)
    assert fitted[1] | {"content": reply["content"]} == reply
    assert fitted[1]["content"][0]["annotations"] == []


@pytest.mark.parametrize(
    "call",
    [
        {"type": "custom_tool_call", "name": "patch", "input": "*** Begin"},
        {"type": "shell_call", "action": {"commands": ["make"]}},
        {
            "type": "apply_patch_call",
            "status": "completed",
            "operation": {"type": "delete_file", "path": "a"},
        },
    ],
    ids=lambda call: call["type"],
)
def test_an_abandoned_call_of_any_kind_is_answered_in_its_own_kind(call):
    fitted = cm.fit([user("Go."), call | {"call_id": "a"}, user("Stop.")])
    check_types("responses", fitted)
    assert (fitted[2]["type"], fitted[2]["call_id"]) == (f"{call['type']}_output", "a")


def test_an_asynchronous_call_may_be_answered_turns_later():
    fields = {"type": "function_call", "call_id": "a", "name": "run", "arguments": "{}"}
    call = ResponseFunctionToolCall.model_validate(fields | {"async": True})
    late = WRITER.results([(("a", "run", {}), "Finished.")])
    history = [user("Go."), call, user("Meanwhile?"), *step(WRITER, "b", "B"), *late]
    assert cm.fit(history) == [history[0], fields | {"async": True}, *history[2:]]
    fitted = cm.fit([*history[:2], *earlier(), user("And?"), *late], 600)
    validate("responses", fitted, 600)
    assert "Finished." in fitted[-1]["content"]


def test_codexs_opening_items_keep_their_order_and_their_ids():
    def said(role, id, text):
        content = [{"type": "input_text", "text": text}]
        notes = {"turn_id": "t", "content_item_kinds": ["text"]}
        item = {"type": "message", "id": id, "role": role, "content": content}
        return item | {"internal_chat_message_metadata_passthrough": notes}

    opening = [
        {"type": "additional_tools", "role": "developer", "tools": []},
        said("developer", "msg_1", "You are Codex."),
        said("developer", "msg_2", "The sandbox is read-only."),
    ]
    history = [*opening, said("user", "msg_3", "Always run the tests.")]
    for n in range(12):
        calls = [(f"call_{n}", "run", {})]
        history += WRITER.reply("Looking.", calls)
        history += WRITER.results([(calls[0], prose(20, n))])

    fitted = cm.fit(history, 900)
    assert fitted[:3] == opening
    assert len(fitted[3]["content"]) == 2
    assert fitted[3]["internal_chat_message_metadata_passthrough"] == {"turn_id": "t"}


def task_from_parent(text):
    content = [{"type": "input_text", "text": f"Message Type: NEW_TASK\n{text}"}]
    route = {"author": "/root", "recipient": "/root/probe"}
    return {"type": "agent_message", **route, "content": content}


def reads(numbers):
    return [item for n in numbers for item in step(WRITER, f"c{n}", prose(30, n))]


@pytest.mark.parametrize("opening", [[], [user("Read AGENTS.md.")]])
def test_a_subagent_keeps_its_task_through_a_long_loop(opening):
    task = task_from_parent("Find out why the import fails.")
    task["content"].append({"type": "encrypted_content", "encrypted_content": "gAA"})
    fitted = cm.fit([*opening, task, *reads(range(60))], 2000)
    assert task in fitted
    assert len(fitted) < 30


def test_a_subagents_old_tasks_give_way_to_its_latest():
    history = [user("Read AGENTS.md.")]
    for n in range(100):
        latest = task_from_parent(prose(4, n))
        latest["content"].append(
            {"type": "encrypted_content", "encrypted_content": "gA"}
        )
        history += [latest, *reads([n]), *WRITER.reply("Done.")]
    fitted = cm.fit([*history[:-1], *reads(range(100, 140))], 2000)
    assert latest in fitted
    assert sum(item.get("type") == "agent_message" for item in fitted) < 10


def test_a_subagents_report_is_shrunk_and_recalled():
    finding = "The import fails because libzorp is missing."
    report = task_from_parent("")
    report["content"][0]["text"] = f"{prose(200, 1)}\n{finding}\n{prose(200, 2)}"
    history = [user("Have an agent look into it."), *reads([0]), report]

    shrunk = cm.fit(history, 1000)[-1]
    assert shrunk | {"content": None} == report | {"content": None}
    assert [block["type"] for block in shrunk["content"]] == ["input_text"]

    history += [*reads(range(1, 30)), *WRITER.reply("Done."), user("Why libzorp?")]
    assert finding in cm.fit(history, 2000)[-1]["content"]


SCRIPT = "".join(f'print("row {n}")\n' for n in range(3000))


@pytest.mark.parametrize(
    ("call", "output"),
    [
        (
            {
                "type": "apply_patch_call",
                "status": "completed",
                "operation": {"type": "create_file", "path": "a.py", "diff": SCRIPT},
            },
            {"status": "completed", "output": "Done."},
        ),
        (
            {"type": "shell_call", "action": {"commands": [SCRIPT, "a.py", SCRIPT]}},
            {"output": []},
        ),
    ],
    ids=["apply_patch", "shell"],
)
@pytest.mark.parametrize("budget", [200, 500, 2000])
def test_a_built_in_call_is_shrunk_within_its_schema(call, output, budget):
    result = {"type": f"{call['type']}_output", **output}
    history = [user("Go."), call | {"call_id": "a"}, result | {"call_id": "a"}]
    prompt = cm.plan(history, budget)
    check_types("responses", prompt.messages)
    assert budget / 2 < prompt.tokens <= budget
    assert "'a.py'" in str(prompt.messages[1])
    assert "row 0" in str(prompt.messages[1])
