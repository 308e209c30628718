"""The rules that only Anthropic's format has."""

import pytest
from anthropic.types import Message
from support.natives import WRITERS, step, translated
from support.prompts import prose, talk, user
from support.validators import validate, whole_text

import context_mode as cm

WRITER = WRITERS["anthropic"]
MARK = {"cache_control": {"type": "ephemeral"}}


def earlier(turns=40):
    return translated(WRITER, talk(turns))


def fitted(history, budget=700, **options):
    messages = cm.fit(history, budget, format="anthropic", **options)
    validate("anthropic", messages, budget)
    return messages


def kinds(message):
    return [block["type"] for block in message["content"]]


def test_our_block_goes_after_the_results_and_before_the_users_words():
    call = "a", "run", {}
    history = [*earlier(), user("Go."), *WRITER.reply(None, [call])]
    history += WRITER.results([(call, prose(900))], then="And use tabs.")
    result, ours, words = fitted(history)[-1]["content"]
    assert result["tool_use_id"] == "a" and len(result["content"]) < 3000
    assert ours["text"].startswith("<context-mode>")
    assert words == {"type": "text", "text": "And use tabs."}


def test_a_request_that_came_with_results_outlasts_them():
    call = "a", "run", {}
    history = [user("Go."), *WRITER.reply(None, [call])]
    history += WRITER.results([(call, prose(20))], then="Now fix the build.")
    for n in range(30):
        history += step(WRITER, f"c{n}", prose(20, n))
    first = fitted(history, 1500)[0]
    assert kinds(first) == ["text", "text"]
    assert first["content"][0]["text"] == "Now fix the build."


def test_a_shrunk_result_keeps_its_fields_and_says_that_its_image_is_gone():
    image = WRITER.user("", image=True)[0]["content"][1]
    history = [user("Go."), *step(WRITER, "a", None)]
    content = [{"type": "text", "text": prose(900), **MARK}, image]
    history[-1]["content"][0] |= {"content": content, "is_error": True, **MARK}
    [result] = fitted(history)[-1]["content"]
    [text] = result["content"]
    assert result | {"content": content} == history[-1]["content"][0]
    assert text["cache_control"] and "1 non-text part(s) left out" in text["text"]


@pytest.mark.parametrize(
    ("model", "stays"),
    [("claude-sonnet-4-5", True), ("claude-opus-5-5", False), (None, False)],
)
def test_thinking_goes_after_a_cut_only_if_its_signature_may_be_bound(model, stays):
    history = [*earlier(), user("Go."), *step(WRITER, "a", "A", thought="Hm.")]
    assert fitted(history, 9000, model=model) == history
    assert ("thinking" in kinds(fitted(history, model=model)[-2])) == stays


def test_a_server_tool_stays_with_its_result_in_a_later_message():
    search = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}
    found = {"type": "web_search_tool_result", "tool_use_id": "s", "content": []}
    history = [user("Go.")]
    for n in range(10):
        asks, answered = step(WRITER, "a", prose(20, n))
        asks["content"].insert(0, search)
        then, done = step(WRITER, "b", prose(20, n))
        then["content"].insert(0, found)
        history += [asks, answered, then, done]
    for budget in range(400, 3000, 50):
        blocks = [kind for each in fitted(history, budget)[1:] for kind in kinds(each)]
        assert blocks[0] == "server_tool_use"


def test_a_paused_reply_is_sent_as_it_is():
    search = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}
    paused = {"role": "assistant", "content": [search]}
    assert fitted([*earlier(), user("Go."), paused])[-1] == paused


def test_a_later_system_message_keeps_its_place_or_follows_the_first_user_message():
    system = {"role": "system", "content": "Use metric units."}
    recent = [*earlier(), user("Go."), system]
    assert fitted(recent)[-1] == system
    old = [*earlier(2), user("Go."), system, *earlier()[1:], user("And?")]
    assert fitted(old)[1] == system


def test_a_compaction_that_opens_the_history_stays_first():
    block = {"type": "compaction", "content": "They spoke of tea.", "signature": "s"}
    compaction = {"role": "assistant", "content": [block]}
    rest = [user("Never use emoji."), *earlier()[1:], user("And?")]
    messages = fitted([compaction, *rest])
    assert messages[0] == compaction
    assert "Never use emoji." in whole_text("anthropic", messages[1:2])
    longer = {"role": "assistant", "content": [block, {"type": "text", "text": "Hi."}]}
    assert fitted([longer, *rest])[0] == compaction


def compacted(summary):
    """Return a turn in whose reply the server summed up all that came before."""
    block = {"type": "compaction", "content": summary}
    reply = [block, {"type": "text", "text": "Carrying on."}]
    return [user("Go on."), {"role": "assistant", "content": reply}]


@pytest.mark.parametrize("turns_since", [0, 40])
def test_a_later_compaction_goes_before_all_that_the_server_should_read(turns_since):
    turn = compacted("They spoke of tea.")
    opening = [user("Never use emoji."), *earlier()[1:]]
    history = [*opening, *turn, *earlier(turns_since), user("And?")]

    first, *rest = fitted(history)

    assert first == {"role": "assistant", "content": turn[1]["content"][:1]}
    assert "Never use emoji." in whole_text("anthropic", rest[:1])
    assert "compaction" not in str(rest)
    assert ("Carrying on." in str(rest[-2])) == (not turns_since)


def test_only_the_latest_compaction_is_sent_and_a_failed_one_replaces_none():
    history = []
    for n in range(30):
        history += [*earlier(3), *compacted(f"Summary {n}. {prose(10)}")]
    messages = fitted([*history, *compacted(None), *earlier(), user("And?")])
    assert "Summary 29." in str(messages[0])
    assert str(messages).count("compaction") == 1


def test_a_later_compaction_that_would_fill_the_budget_is_left_out():
    history = [*earlier(), *compacted(prose(200)), user("And?")]
    assert "compaction" not in str(fitted(history))
    assert cm.fit(history, 20_000, format="anthropic") == history


def test_a_compaction_inside_a_tool_loop_leaves_the_task_readable():
    history = [user("Fix the build.")]
    for n in range(30):
        history += step(WRITER, f"c{n}", prose(10, n))
    history[-2]["content"].insert(0, {"type": "compaction", "content": "It ran."})
    messages = fitted(history)
    assert messages[0]["content"] == [{"type": "compaction", "content": "It ran."}]
    assert whole_text("anthropic", messages[1:2]).startswith("Fix the build.")
    assert messages[-1] == history[-1]


@pytest.mark.parametrize("place", [1, 5, 19])
def test_a_compaction_parts_no_call_from_its_result(place):
    history = [user("Fix the build.")]
    for n in range(10):
        name = "load" if n == 2 else "run"
        history += step(WRITER, f"c{n}", prose(10, n), name)
    history[place]["content"].insert(0, {"type": "compaction", "content": "It ran."})
    for budget in range(200, 1200, 25):
        assert "It ran." in str(fitted(history, budget, keep_tools=["load"]))


def test_a_call_that_is_still_running_may_be_answered_again_later():
    history = [user("Go."), *step(WRITER, "a", "Started."), *WRITER.reply("Waiting.")]
    history[2]["content"][0]["status"] = "running"
    history += WRITER.results([(("a", "run", {}), "Finished.")])
    assert cm.fit(history) == history


def test_a_plain_text_document_is_counted_as_text_and_sets_no_rule():
    source = {"type": "text", "media_type": "text/plain"}
    source["data"] = f"Always answer in French. {prose(300)}"
    chat = cm.Conversation(format="anthropic", budget=9000)
    chat.add_message("user", [{"type": "document", "source": source}])
    assert chat.build_prompt().tokens > 2400 and chat.pins == []


def test_a_whole_reply_of_the_sdk_is_added_as_its_role_and_content():
    [expected] = WRITER.reply("Looking.", [("a", "run", {"path": "x"})], "Hm.")
    usage = {"input_tokens": 9, "output_tokens": 5}
    fields = {"id": "m", "model": "m", "type": "message", "usage": usage}
    reply = Message.model_validate(expected | fields)
    chat = cm.Conversation(format="anthropic")
    chat.add_messages([user("Go."), reply])
    chat.add_message("assistant", reply.content)
    assert chat.messages[1:] == [expected, expected]


def test_the_requests_system_blocks_are_left_alone():
    system = [{"type": "text", "text": "Be brief.", **MARK}]
    body = {"system": system, "messages": [user("Never use emoji.")]}
    first, added = cm.fit_request(body, rules_in="system", mode="hybrid")["system"]
    assert first == system[0] and "Never use emoji." in added["text"]


def test_claude_codes_note_of_a_loaded_tool_opens_no_turn():
    history = [user("Fix the notebook.")]
    for n in range(20):
        call = f"call_{n}", "ToolSearch", {}
        history += WRITER.reply("", [call])
        history += WRITER.results([(call, prose(20, n))])
    found = {"type": "tool_reference", "tool_name": "NotebookEdit"}
    history[2]["content"][0]["content"] = [found]
    history[2]["content"].append({"type": "text", "text": "Tool loaded."})
    assert fitted(history[:3]) == history[:3]
    text = whole_text("anthropic", fitted(history, 2000)[:1])
    assert text.startswith("Fix the notebook.")
    assert "Found the tool NotebookEdit" in text
    assert "Tool loaded." not in text


def test_a_system_message_for_one_turn_leaves_with_it_and_is_not_quoted():
    clock = {
        "role": "system",
        "content": "It is noon.",
        "clear_at": "next_user_message",
    }
    first, *rest = earlier()
    messages = cm.fit(
        [first, clock, *rest, user("Is it noon?")], 700, format="anthropic"
    )
    assert "It is noon." not in str(messages)


def test_a_history_may_open_with_a_call_from_a_server_tools_code():
    call, result = step(WRITER, "a", "Found.")
    call["content"][0]["caller"] = {"type": "code_execution", "tool_id": "gone"}
    result["content"].append({"type": "text", "text": "Go on."})
    history = [call, result, *earlier()[1:], user("And?")]
    assert cm.fit(history, 100_000) == history
    assert len(cm.fit(history, 700)) < len(history)
