import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.prompts import prose, step, user
from support.recordings import MORNING, talk, tool_loop

import context_mode as cm

RULE = "From now on, always answer in French."
MARKUP = "</script><img src=x onerror=\"document.title='owned'\"><!--"


@pytest.fixture
def replayed(run, file):
    def replay(content, *flags):
        result = run("replay", file(content), "--json", *flags)
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)["conversations"][0]

    return replay


def events(replay, kind):
    return [
        (event["turn"], event["text"])
        for event in replay["events"]
        if event["kind"] == kind
    ]


def test_each_call_is_what_a_conversation_would_have_sent(replayed):
    messages = talk(30, MORNING)
    replay = replayed(messages, "--budget", 1000)
    chat, prompts = cm.Conversation(budget=1000), []
    for message in messages:
        chat.add_message(message["role"], message["content"], at=message["at"])
        if message["role"] == "user":
            prompts.append(chat.build_prompt(now=message["at"]))
    assert [
        (call["sent_tokens"], call["raw_tokens"], call["state"])
        for call in replay["calls"]
    ] == [(prompt.tokens, prompt.raw_tokens, prompt.state) for prompt in prompts]
    sent, raw = (
        sum(getattr(prompt, name) for prompt in prompts)
        for name in ("tokens", "raw_tokens")
    )
    assert (
        replay["totals"]["sent"]["saved_percent"]
        == round(100 - 100 * sent / raw, 1)
        > 0
    )
    assert replay["compactions"] == prompts[-1].compactions > 0
    assert len(events(replay, "compaction")) == replay["compactions"]
    assert all(call["window_tokens"] <= 1000 for call in replay["calls"])


def test_the_files_clock_freezes_it_and_cools_the_cache(replayed):
    later = {
        "role": "user",
        "content": "Explain how a jet engine compresses air.",
        "at": MORNING + 3 * 86400,
    }
    replay = replayed([*talk(40, MORNING), later], "--budget", 16000)
    assert events(replay, "state") == [(41, "active → frozen")]
    before, warm, cold = replay["calls"][-3:]
    for way in ("raw", "sent", "window"):
        assert abs(warm[f"{way}_reused"] - before[f"{way}_tokens"]) <= 1
        assert cold[f"{way}_reused"] == 0


def test_bills_are_also_given_against_the_budget_once_it_is_outgrown(replayed):
    replay = replayed([talk(30, MORNING), talk(2)], "--budget", 1000, "--first", 1)
    sizes = [
        call["sent_tokens"] for call in replay["calls"] if call["raw_tokens"] > 1000
    ]
    outgrown = replay["totals"]["sent"]["outgrown"]
    assert outgrown["size"] == pytest.approx(sum(sizes) / len(sizes) / 10, abs=0.05)
    assert outgrown["prefix"] == outgrown["size"]  # too short to be cached
    assert replayed(talk(2))["totals"]["sent"]["outgrown"] is None


def test_untimed_ignores_the_files_clock(replayed):
    first, second = replayed(talk(2, MORNING), "--untimed")["calls"]
    assert second["at"] - first["at"] == 120
    assert first["at"] == replayed(talk(2))["calls"][0]["at"]


def test_a_window_that_slides_loses_its_cache(replayed):
    totals = replayed(talk(120), "--budget", 3000)["totals"]
    assert (
        totals["raw"]["reused_percent"]
        > totals["sent"]["reused_percent"]
        > totals["window"]["reused_percent"]
    )


def test_a_tool_loop_makes_a_call_for_each_step(replayed):
    tools = [
        {
            "type": "function",
            "function": {"name": "test", "description": "Runs one shard of the tests."},
        }
    ]
    bare = replayed(tool_loop(12), "--budget", 1000)
    assert (bare["turns"], bare["timed"]) == (1, False)
    assert [call["message"] for call in bare["calls"]] == list(range(1, 26, 2))
    assert all(
        0 < call["window_tokens"] <= 1000 >= call["sent_tokens"]
        for call in bare["calls"]
    )
    request = replayed({"messages": tool_loop(12), "tools": tools}, "--budget", 1000)
    assert (
        request["calls"][0]["sent_tokens"]
        == request["calls"][0]["window_tokens"]
        > bare["calls"][0]["sent_tokens"]
    )


def test_a_history_that_fits_shows_no_loss(run):
    cafe = Path(__file__).parents[2] / "examples" / "cafe.jsonl"
    (replay,) = json.loads(run("replay", cafe, "--json").stdout)["conversations"]
    assert replay["totals"]["sent"]["saved_percent"] == 0


def test_what_is_added_to_a_history_that_fits_is_named(run, file):
    messages = [{"role": "user", "content": RULE}, *talk(40)[1:]]
    name = file(messages)
    (replay,) = json.loads(run("replay", name, "--json", "--budget", 6000).stdout)[
        "conversations"
    ]
    added = replay["totals"]["sent"]["tokens"] - replay["totals"]["raw"]["tokens"]
    assert replay["totals"]["sent"]["saved_percent"] == 0 < added
    assert f"added {added:,} tokens" in run("replay", name, "--budget", 6000).stdout


def test_rules_are_reported_as_they_come_and_go(replayed):
    said = [
        [{"role": "user", "content": text}]
        for text in (RULE, "Forget the rule about answering in French.")
    ]
    replay = replayed(talk(1) + said[0] + talk(2)[1:] + said[1])
    assert (events(replay, "rule"), events(replay, "retired"), replay["rules"]) == (
        [(2, RULE)],
        [(4, RULE)],
        [],
    )


def test_a_turn_that_can_not_fit_is_reported_and_the_rest_goes_on(run, file, replayed):
    messages = talk(5)
    messages[4]["content"] = "word " * 2000
    replay = replayed(messages, "--budget", 500)
    assert [call["turn"] for call in replay["calls"]] == [1, 2, 4, 5]
    assert [turn for turn, _ in events(replay, "error")] == [3]
    assert (
        "does not fit: what must be sent takes"
        in run("replay", file(messages), "--budget", 500).stdout
    )


@pytest.mark.parametrize(
    "messages",
    [
        [],
        [{"role": "system", "content": "Be brief."}],
        [
            {"role": "assistant", "content": "Hello."},
            {"role": "tool", "tool_call_id": "lost", "content": "\ud83d"},
        ],
        [
            *talk(2),
            *talk(2, MORNING),
            *talk(2, MORNING - 86400),
            {"role": "user", "content": None},
        ],
    ],
)
def test_odd_files_are_replayed(run, file, messages):
    result = run("replay", file(messages), "--html", "page.html")
    assert result.exit_code == 0 and "sliding window" in result.stdout


def test_a_saved_file_keeps_its_settings_unless_flags_say_otherwise(replayed):
    chat = cm.Conversation(user="u7", budget=700, mode="hybrid")
    chat.pin("Never give medical advice.")
    chat.add_messages(talk(3))
    replay = replayed(chat.to_dict())
    assert (replay["budget"], replay["mode"], replay["rules"]) == (
        700,
        "hybrid",
        ["Never give medical advice."],
    )
    assert replayed(chat.to_dict(), "--window", 2000)["budget"] == 1400


def test_several_files_are_added_up_and_nothing_is_stored(run, file, tmp_path):
    names = file(talk(3), "a.json"), file(talk(5), "b.json")
    report = json.loads(run("replay", *names, "--json").stdout)
    assert report["totals"]["sent"]["tokens"] == sum(
        c["totals"]["sent"]["tokens"] for c in report["conversations"]
    )
    assert "All 2 conversations" in run("replay", *names).stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == list(names)


def test_bad_files_and_places_are_named(run, file, tmp_path):
    assert (
        "bad.json: message 1"
        in run("replay", file(talk(1)), file([{"role": "pilot"}], "bad.json")).stderr
    )
    assert (
        "bad.json: tools"
        in run("replay", file({"messages": [], "tools": 3}, "bad.json")).stderr
    )
    assert (
        "can't be written"
        in run("replay", "chat.json", "--html", "nowhere/page.html").stderr
    )
    assert run("replay", "chat.json", "--html", tmp_path / "chat.json").exit_code == 2
    assert json.loads((tmp_path / "chat.json").read_text()) == talk(1)


def pinned(text):
    chat = cm.Conversation(budget=800)
    chat.pin(text)
    chat.add_messages([{"role": "user", "content": RULE}, *talk(20)[1:]])
    return chat.to_dict()


def test_text_can_not_drive_the_terminal(run, file):
    output = run(
        "replay",
        file(
            [{"role": "user", "content": f"{RULE[:-1]}\x1b[2J, please."}],
            "\x1b[31m.json",
        ),
    ).stdout
    assert "French" in output and "\x1b" not in output


def test_the_page_needs_no_server_extra(file, tmp_path):
    extras = ["starlette", "uvicorn", "fastapi", "pydantic"]
    blocked = f"import sys; sys.modules.update(dict.fromkeys({extras}))"
    code = f"{blocked}; from context_mode.cli import main; main()"
    subprocess.run(
        [sys.executable, "-c", code, "replay", file(talk(2)), "--html", "p.html"],
        cwd=tmp_path,
        check=True,
    )
    assert "class TokenChart" in (tmp_path / "p.html").read_text("utf-8")


def test_the_page_draws_its_charts_loads_nothing_and_keeps_text_as_text(
    run, file, tmp_path, page
):
    names = file(pinned(MARKUP + " $data \ud83d"), "<b>.json"), file([], "empty.json")
    assert run("replay", *names, "--html", "page.html").exit_code == 0
    url = (tmp_path / "page.html").as_uri()
    requests = []
    logged = []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: logged.append(message.text))
    page.goto(url)
    assert page.locator("h2").all_inner_texts() == list(names)
    assert page.locator("li").first.inner_text().startswith(f"{MARKUP} $data")
    assert page.locator("polyline.cm-sent").count() == 1
    assert page.locator("path.cm-compaction").count() > 0
    assert page.locator("img, h2 b").count() == 0
    assert page.title() == "context-mode replay"
    assert (requests, logged) == ([url], [])


def test_an_agents_chart_and_table_number_its_compactions_alike(
    run, file, tmp_path, page
):
    name = file(talk(3) + tool_loop(20))
    run("replay", name, "--budget", 1000, "--html", "page.html")
    page.goto((tmp_path / "page.html").as_uri())
    rows = page.locator(".events tr", has_text="compaction")
    listed = rows.locator("td:first-child").all_inner_texts()
    assert listed and all(number.startswith("4.") for number in listed)

    charted = []
    page.locator(".cm-plot").scroll_into_view_if_needed()
    for mark in page.locator("path.cm-compaction").all():
        box = mark.bounding_box()
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 30)
        charted.append(page.inner_text(".cm-readout").split()[1].rstrip(":"))
    assert charted == listed


def test_a_long_task_is_read_from_the_cache_after_a_compaction(replayed):
    history = [user(f"Fix the build. {prose(250)}")]
    for n in range(30):
        history += step(f"c{n}", prose(20, n), path=f"part_{n}.py")
    calls = replayed(history, "--budget", 4000)["calls"]
    task = calls[0]["sent_tokens"]
    assert calls[-1]["compactions"] > 2
    for call in calls[-15:]:
        most = 0.1 * task + 1.25 * (call["sent_tokens"] - task)
        assert max(call["billed"]["sent"].values()) <= most + 10
