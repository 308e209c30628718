"""Cache markers: where ours go, and how they live with the caller's."""

import copy
import json
import re

import pytest
from support.natives import WRITERS, step, translated
from support.prompts import prose, system, talk, user
from support.validators import marker_places, unmarked, validate

import context_mode as cm

CLAUDE = "claude-sonnet-4-5"
FIELDS = {CLAUDE: "cache_control", "gpt-5.6": "prompt_cache_breakpoint"}
MARKED = [
    ("chat", CLAUDE),
    ("anthropic", CLAUDE),
    ("chat", "gpt-5.6"),
    ("responses", "gpt-5.6"),
]
MINUTES = {"type": "ephemeral", "ttl": "5m"}
HOUR = {"type": "ephemeral", "ttl": "1h"}


def marked_text(text, marker=MINUTES):
    return [{"type": "text", "text": text, "cache_control": marker}]


def markers_of(value):
    """Return the values of all of Claude's markers, in their order."""
    found = re.findall(r'"cache_control": (\{.*?\})', json.dumps(value))
    return list(map(json.loads, found))


@pytest.mark.parametrize(("format", "model"), MARKED)
def test_each_turn_marks_again_what_the_turn_before_had_cached(format, model):
    writer = WRITERS[format]
    chat = cm.Conversation(format=format, model=model, budget=9000)
    chat.add_messages(translated(writer, talk(300)))
    before = None
    hits = 0
    for n in range(8):
        chat.add_messages(writer.user(f"Tell me about item {n}."))
        prompt = chat.build_prompt()
        places = marker_places(prompt.messages, FIELDS[model])
        assert "<context-mode>" in json.dumps(prompt.messages[-1])
        assert len(prompt.messages) - 3 <= places[-1] < len(prompt.messages) - 1
        if before is not None and before.compactions == prompt.compactions:
            end = marker_places(before.messages, FIELDS[model])[-1]
            assert end in places
            assert unmarked(prompt.messages[: end + 1]) == unmarked(
                before.messages[: end + 1]
            )
            hits += 1
        if (format, model) != (
            "chat",
            CLAUDE,
        ):  # OpenAI's types lack the gateways' field
            validate(format, prompt.messages, 9000)
        before = prompt
        chat.add_messages(writer.reply(prose(2, n)))
    assert hits >= 6
    assert not marker_places(chat.messages, FIELDS[model])


@pytest.mark.parametrize(("format", "model"), MARKED)
def test_a_tool_loop_marks_its_last_result_and_the_one_before(format, model):
    writer = WRITERS[format]
    chat = cm.Conversation(format=format, model=model, budget=9000)
    chat.add_messages([*writer.user("Go."), *step(writer, "a", "A")])
    chat.add_messages(step(writer, "b", "B"))
    messages = chat.build_prompt().messages
    assert marker_places(messages, FIELDS[model]) == [2, 4]
    assert unmarked(messages) == unmarked(chat.messages)


@pytest.mark.parametrize(
    ("format", "options"),
    [
        ("chat", {}),
        ("chat", {"model": "gpt-5.5"}),
        ("chat", {"model": "gpt-4o", "cache_marks": True}),
        ("chat", {"model": "my-alias"}),
        ("chat", {"model": CLAUDE, "cache_marks": False}),
        ("responses", {"model": CLAUDE, "cache_marks": True}),
        ("anthropic", {"model": "gpt-5.6"}),
        ("gemini", {"model": CLAUDE, "cache_marks": True}),
    ],
)
def test_no_marker_goes_where_it_may_be_refused(format, options):
    history = translated(WRITERS[format], [*talk(60), user("And?")])
    sent = json.dumps(cm.fit(history, 900, format=format, **options))
    assert not any(field in sent for field in FIELDS.values())


def test_an_unknown_model_is_marked_on_request():
    history = [*talk(60), user("And?")]
    assert markers_of(cm.fit(history, 900, model="my-alias", cache_marks=True))
    with pytest.raises(cm.SettingsError, match="cache_marks must be True or False"):
        cm.Settings(cache_marks="yes")


@pytest.mark.parametrize("mode", ["auto", "hybrid"])
def test_fit_leaves_a_history_that_fits_unchanged(mode):
    history = [*talk(2), user("And?")]
    assert cm.fit(history, 9000, model=CLAUDE, mode=mode) == history


@pytest.mark.parametrize("theirs", range(5))
def test_ours_give_way_to_the_callers_anywhere_in_a_body(theirs):
    body = {
        "model": CLAUDE,
        "system": [{"type": "text", "text": "Be brief."}],
        "tools": [{"name": "run", "input_schema": {"type": "object"}}],
        "messages": [*talk(60), user([{"type": "text", "text": "And?"}])],
    }
    places = [body["system"][0], body, body["messages"][-1]["content"][0]]
    for holder in [*places, body["tools"][0]][:theirs]:
        holder["cache_control"] = MINUTES
    given = copy.deepcopy(body)
    fitted = cm.fit_request(body, 1500)
    assert len(markers_of(fitted)) == min(4, theirs + 2)
    assert fitted | {"messages": None} == given | {"messages": None}
    assert fitted["messages"][-1]["content"][-1:] == given["messages"][-1]["content"]
    assert body == given


def test_ours_last_as_long_as_a_later_one_of_the_callers():
    history = [*talk(60), user(marked_text("And?", HOUR))]
    assert markers_of(cm.fit(history, 1500, model=CLAUDE)) == [HOUR] * 3
    body = {"model": CLAUDE, "messages": [*talk(60), user("?")], "cache_control": HOUR}
    assert markers_of(cm.fit_request(body, 1500)) == [HOUR] * 3


def test_of_the_markers_that_a_log_collects_the_system_prompts_and_the_newest_stay():
    chat = cm.Conversation(model=CLAUDE, budget=9000)
    chat.add_message(system(marked_text("Be brief.")))
    for n in range(6):
        chat.add_message("assistant" if n % 2 else "user", marked_text(f"Line {n}."))
    chat.add_message("user", marked_text("And?"))
    assert marker_places(chat.build_prompt().messages, "cache_control") == [0, 5, 6, 7]
    assert len(markers_of(chat.messages)) == 8


def test_a_long_system_prompt_is_marked_since_it_outlasts_a_compaction():
    chat = cm.Conversation(
        format="anthropic", model=CLAUDE, budget=9000, system=prose(150)
    )
    chat.add_messages([*talk(3), user("And?")])
    assert markers_of(chat.build_prompt().system)


def test_thinking_and_empty_text_are_never_marked():
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
    history = [*talk(60), user("Go."), {"role": "assistant", "content": [thinking]}]
    messages = cm.fit([*history, user("And?")], 1500, model=CLAUDE, format="anthropic")
    assert messages[-2] == history[-1] and markers_of(messages[-3])


@pytest.mark.parametrize("format", ["chat", "anthropic"])
def test_the_callers_marker_stays_on_a_shrunk_result(format):
    output = [*marked_text(prose(500), HOUR), {"type": "text", "text": prose(500, 1)}]
    history = [user("Go."), *step(WRITERS[format], "a", output)]
    messages = cm.fit(history, 700, format=format)
    assert markers_of(messages) == markers_of(messages[-1]) == [HOUR]


@pytest.mark.parametrize(
    ("own", "turns", "is_marked"),
    [(prose(150), 300, True), (prose(150), 3, False), ("Be brief.", 300, False)],
    ids=["long", "request fits", "short"],
)
def test_a_bodys_long_system_prompt_is_marked_with_its_history(own, turns, is_marked):
    history = [*talk(turns), user("And?")]
    body = {"model": CLAUDE, "max_tokens": 9, "system": own, "messages": history}
    fitted = cm.fit_request(body, 6000)
    expected = marked_text(own, {"type": "ephemeral"}) if is_marked else own
    assert fitted["system"] == expected
    assert len(markers_of(fitted)) <= 4
    assert body["system"] == own


@pytest.mark.parametrize(("format", "model"), MARKED)
def test_a_long_task_is_marked_before_our_sections(format, model):
    writer = WRITERS[format]
    task = f"Fix the build. {prose(150)}"
    history = writer.user(task)
    for n in range(30):
        history += step(writer, f"c{n}", prose(20, n), path=f"part_{n}.py")

    messages = cm.fit(history, 5000, format=format, model=model)

    request, sections = messages[0]["content"]
    assert request["text"] == task
    assert FIELDS[model] in request
    assert "Finished steps" in sections["text"]
    assert FIELDS[model] not in sections
