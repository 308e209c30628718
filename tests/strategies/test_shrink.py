"""Each kind of tool result keeps what suits it."""

import json

import pytest
from support.prompts import count

from context_mode.strategies.tool_output.shrink import shrink, shrink_arguments

HINT = "recall(message=7) has it all"


def short(text, limit, **options):
    result = shrink(text, limit, count, **options)
    assert count(result) <= limit
    assert "…" in result
    return result


def log(lines, **special):
    return "\n".join(
        special.get(f"at{i}", f"12:00:{i % 60:02} INFO request {i} served")
        for i in range(lines)
    )


def orders(number):
    return [
        {"id": f"A-{i}", "state": "sent", "note": "Leave it at the door. " * 4}
        for i in range(number)
    ]


def test_a_text_that_fits_is_returned_as_it_is():
    for text in ("", '{ "a":  1 }', "<p>Hi</p>", " " * 4000):
        assert shrink(text, 50, count, hint=HINT) == text


@pytest.mark.parametrize("lines", [400, 100_000])
def test_a_log_keeps_its_ends_its_error_and_the_line_asked_for(lines):
    text = log(
        lines,
        at150="ERROR disk full on /dev/sda1",
        **{f"at{lines // 2 + 50}": "invoice INV-77 queued"},
    )
    result = short(text, 150, focus='{"query": "INV-77"}')
    assert result.startswith("12:00:00 INFO request 0 served")
    assert result.endswith(f"request {lines - 1} served")
    assert "ERROR disk full on /dev/sda1" in result
    assert "invoice INV-77 queued" in result


def test_a_mark_says_how_many_lines_it_stands_for():
    text = log(300)
    result = short(text, 120).split("\n")
    (mark,) = [line for line in result if line.startswith("[…")]
    assert mark == f"[… {300 - len(result) + 1} lines]"
    assert set(result) - {mark} <= set(text.split("\n"))


def test_a_repeated_error_does_not_crowd_out_a_different_one():
    lines = [f"ERROR retry {i} of the upload" for i in range(500)]
    lines[260] = "FATAL certificate expired"
    assert "FATAL certificate expired" in short("\n".join(lines), 100)


def test_a_count_of_no_errors_is_not_an_error():
    assert "0 errors" not in short(log(400, at200="checked, 0 errors"), 100)


def test_a_python_trace_keeps_the_exception_and_the_frames_of_own_code():
    frames = [
        f'  File "/env/site-packages/lib/m{i}.py", line {i}, in step\n    return go()'
        for i in range(80)
    ]
    frames[40] = '  File "/app/billing.py", line 12, in charge\n    total = add(tax)'
    trace = ["Traceback (most recent call last):", *frames, "KeyError: 'vat'", log(50)]
    result = short("\n".join(trace), 200)
    for kept in ("Traceback", "KeyError: 'vat'", "/app/billing.py", "m79.py"):
        assert kept in result


def test_a_java_trace_keeps_its_cause():
    frames = [f"\tat org.lib.Part{i}.run(Part{i}.java:{i})" for i in range(100)]
    cause = [
        "Caused by: java.io.IOException: pipe closed",
        "\tat com.shop.Cart.save(Cart.java:9)",
    ]
    trace = ["java.lang.IllegalStateException: no cart", *frames, *cause, *frames]
    result = short("\n".join(trace), 150)
    assert "no cart" in result
    assert "\n".join(cause) in result


def test_code_keeps_its_definitions_and_the_body_that_was_asked_for():
    body = (
        "    if not items:\n        raise ValueError('none')\n"
        + "    items = sorted(items)\n" * 8
    )
    text = "import os\n" + "\n".join(
        f"def part_{i}(items):\n    size = {i}\n{body}" for i in range(12)
    )
    result = short(text, 260, focus="fix part_7")
    assert all(f"def part_{i}(items):" in result for i in range(12))
    assert "def part_7(items):\n    size = 7" in result


def test_a_diff_keeps_its_files_and_changes_before_its_context():
    context = " unchanged line of the file\n" * 30
    text = ""
    for i in range(4):
        text += f"diff --git a/f{i}.py b/f{i}.py\n--- a/f{i}.py\n+++ b/f{i}.py\n"
        text += f"@@ -1,61 +1,61 @@\n{context}-old = {i}\n+new = {i}\n{context}"
    result = short(text, 240)
    assert all(
        f"b/f{i}.py" in result and f"-old = {i}\n+new = {i}" in result for i in range(4)
    )


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("id,city,sum", "{0},City{0},9"),
        ("id\tcity", "{0}\tCity{0}"),
        ("| id | city |\n|---|---|", "| {0} | City{0} |"),
    ],
)
def test_a_table_keeps_its_header_and_whole_rows(header, row):
    rows = [row.format(i) for i in range(900)]
    result = short(
        "\n".join(["status: ok", "rows follow", header, *rows]), 120, focus="City431"
    )
    assert header in result
    assert {rows[0], rows[431], rows[-1]} <= set(result.split("\n"))


def test_a_page_becomes_its_text():
    page = (
        "HTTP/1.1 200 OK\n\n<!DOCTYPE html><html>"
        "<head><title>Shop</title><style>p{color:red}</style>"
        f"<script>{'track(1<2);' * 300}</script></head>"
        "<body><nav>Home</nav><h1>Tea &amp; cake</h1>"
        "<p>Open <b>daily</b>,\n see <a href='https://example.org/map'>the map</a></p>"
        "<ul><li>One<li>Two</ul>"
        "<table><tr><td>Tea</td><td>3</td></tr></table>"
        "<pre>if a:\n  b</pre></body></html>"
    )
    assert short(page, 200, hint=HINT).split("\n") == [
        "HTTP/1.1 200 OK",
        "Shop",
        "# Tea & cake",
        "Open daily, see the map (https://example.org/map)",
        "- One",
        "- Two",
        "Tea | 3",
        "if a:",
        "  b",
        f"[… HTML markup; {HINT}]",
    ]


@pytest.mark.parametrize(
    "icon", ["<svg-icon name='a'></svg-icon>", '<svg class="a"/>', "<svg>a</svg>"]
)
def test_an_icon_does_not_hide_the_rest_of_a_page(icon):
    page = f"<html><h1>Shop</h1>{icon}{'<div></div>' * 300}<p>Open daily.</p></html>"
    assert short(page, 100).split("\n")[:2] == ["# Shop", "Open daily."]


def test_a_source_file_with_markup_keeps_the_function_that_was_named():
    script = [f"function step{n}() {{\n  return {n};\n}}" for n in range(30)]
    rows = [f"<p>{{{{ row{n} }}}}</p>" for n in range(400)]
    lines = ["<script>", *script, "</script>"]
    component = "\n".join(["<template>", *rows, "</template>", *lines])
    page = "\n".join(["<!DOCTYPE html>", *lines, *rows]).split("\n")
    numbered = "\n".join(f"{n:6}\t{line}" for n, line in enumerate(page, 1))
    for source in (component, numbered):
        assert "return 17;" in short(source, 150, focus="Fix step17.")


def test_the_cells_of_a_long_table_stay_apart():
    page = "<html><table>" + "".join(
        f"<tr><td>item{i}</td><td>{i}</td></tr>" for i in range(3000)
    )
    assert "item2222 | 2222" in short(page, 100, focus="item2222")


def test_code_that_holds_tags_is_not_a_page():
    text = "".join(
        f"def cell_{i}():\n    return '<html><p>{i}</p></html>'\n" for i in range(200)
    )
    assert "<p>199</p>" in short(text, 200)


def test_json_keeps_its_keys_and_a_sample():
    value = {"total": 5000, "orders": orders(5000), "next": "cursor_9"}
    result = json.loads(
        short(json.dumps(value, indent=2), 250, focus="where is A-3107?", hint=HINT)
    )
    assert result.pop("…") == HINT
    assert result | {"orders": value["orders"]} == value
    kept = [item for item in result["orders"] if isinstance(item, dict)]
    assert all(value["orders"][i] in kept for i in (0, 3107, -1))
    marks = [item for item in result["orders"] if isinstance(item, str)]
    left_out = sum(int(mark.split()[1]) for mark in marks)
    assert len(kept) + left_out == 5000


def test_every_record_of_a_short_array_is_named():
    records = [item | {"note": item["note"] * 5} for item in orders(8)]
    result = json.loads(short(json.dumps(records), 350))
    assert [item["id"] for item in result] == [f"A-{i}" for i in range(8)]


def test_json_that_fits_without_its_white_space_loses_nothing():
    text = (
        json.dumps({"prices": list(range(40))}, indent=8)[:-1]
        + ', "sum": 19.90, "big": 1e999}'
    )
    assert shrink(text, 110, count).endswith('38,39],"sum":19.90,"big":1e999}')


def test_a_log_inside_json_is_shrunk_as_a_log():
    result = json.loads(
        short(json.dumps({"stdout": log(900, at400="error: no space"), "code": 1}), 120)
    )
    assert result["code"] == 1
    assert "\nerror: no space\n" in result["stdout"]


@pytest.mark.parametrize(
    ("before", "after"),
    [("<code>0</code>\n<out>\n", "\n</out>"), ("[200] OK: ", "\ndone")],
)
def test_wrapped_json_is_recognised(before, after):
    result = short(before + json.dumps(orders(200)) + after, 150)
    assert (
        json.loads(result.removeprefix(before).removesuffix(after))[0] == orders(1)[0]
    )


def test_prose_is_cut_between_sentences():
    for sentence, middle in (
        ("The plan has {} parts to it. ", "Refunds take a week. "),
        ("计划分{}步。", "退款要一周。"),
    ):
        text = "".join(middle if i == 150 else sentence.format(i) for i in range(300))
        result = short(text, 200, focus="refunds 退款")
        assert middle.strip() in result
        assert all(part.rstrip()[-1] in ".。" for part in result.split("[…]"))


@pytest.mark.parametrize(
    "text", [log(500), json.dumps(orders(90)), json.dumps("word " * 900)], ids=range(3)
)
def test_the_hint_appears_once_if_there_is_room(text):
    assert short(text, 100, hint=HINT).count(HINT) == 1
    assert HINT not in short(text, 12, hint=HINT)


@pytest.mark.parametrize(
    "character", ["👨‍👩‍👧", "e\u0301", "🇩🇪", "👍🏽", "\ud83d\ude00"], ids=range(5)
)
def test_no_cut_falls_inside_a_character(character):
    for limit in range(12, 120, 9):
        result = short(character * 900, limit)
        assert result.replace(character, "").replace("[…]", "") == ""


AWKWARD = {
    "one letter": lambda: "a" * 1_000_000,
    "spaces": lambda: " " * 1_000_000,
    "line breaks": lambda: "x\r\n" * 300_000,
    "open brackets": lambda: "[" * 1_000_000,
    "deep JSON": lambda: '{"a":[' * 300 + json.dumps(orders(900)) + "]}" * 300,
    "half of JSON": lambda: json.dumps(orders(9000))[:-9],
    "a huge integer": lambda: "[" + "7" * 100_000 + "]",
    "deep HTML": lambda: "<html>" + "<div><b>x" * 100_000,
    "open scripts": lambda: "<html>" + "<script" * 100_000,
    "control characters": lambda: "\0\ud83d\x1b" * 100_000,
}


@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_input_fits(kind):
    for limit in (12, 500):
        short(AWKWARD[kind](), limit, focus="find a in x", hint=HINT)


def test_little_of_a_huge_text_is_counted():
    counted = []

    def recording_count(text):
        counted.append(len(text))
        return count(text)

    shrink(log(100_000), 200, recording_count)
    assert sum(counted) < 20_000


def test_arguments_keep_their_keys_and_short_values():
    arguments = {"content": log(500), "path": "/srv/app/notes.txt", "overwrite": True}
    result = shrink_arguments(json.dumps(arguments), 80, count)
    assert count(result) <= 80
    assert json.loads(result) | {"content": arguments["content"]} == arguments
    assert json.loads(result)["content"].startswith("12:00:00 INFO request 0")


def test_short_arguments_stay_as_written():
    assert shrink_arguments('{ "a": 1.50 }', 40, count) == '{ "a": 1.50 }'


@pytest.mark.parametrize(
    ("given", "read"),
    [
        ("", {}),
        ("[1]", {"input": [1]}),
        ('{"a": ', {"input": '{"a": '}),
        ('{"a": NaN}', {"a": "NaN"}),
    ],
)
def test_arguments_that_are_no_json_object_become_one(given, read):
    assert json.loads(shrink_arguments(given, 40, count)) == read
