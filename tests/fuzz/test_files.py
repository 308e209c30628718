"""Any file gives prompts, or an error of ours that names the file."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from support.exports import SAMPLES, as_lines
from support.mutating import fuzzing, mutated
from support.natives import WRITERS
from support.workloads import TOOLS, tool_loop

from context_mode.cli import main

SAVED = Path(__file__).parents[1] / "formats/1/saved.json"
LABELLED = {
    "messages": [
        {"role": "user", "content": "Be brief. My key is K-7.", "at": 1_740_000_000},
        {"role": "assistant", "content": "Noted.", "at": "2025-03-01T09:00:00"},
    ],
    "questions": [
        {"text": "My key?", "kind": "key", "evidence": [{"message": 0, "text": "K-7"}]}
    ],
    "rules": [{"message": 0, "text": "Be brief."}],
    "facts": [{"message": 0}],
}
FILES = {
    **SAMPLES,
    "saved.json": SAVED.read_text("utf-8"),
    "labelled.jsonl": as_lines([LABELLED, LABELLED]),
    **{
        f"{name}.json": json.dumps(writer.body(tool_loop(writer), "Be brief.", TOOLS))
        for name, writer in WRITERS.items()
    },
}
COMMANDS = [
    ["fit", "--budget", "600", "--conversation", "1", "--explain"],
    ["fit", "--conversation", "1", "--ask", "What was my key?"],
    ["import", "--user", "ada"],
    ["replay", "--budget", "600"],
    ["score", "--across"],
]
every_file = pytest.mark.parametrize("name", FILES)
commands = st.sampled_from(COMMANDS)


@pytest.fixture
def run(tmp_path_factory):
    def run(command, content):
        store = tmp_path_factory.mktemp("fuzz") / "store.db"
        result = CliRunner().invoke(
            main,
            [*command, "-"],
            input=content,
            env={"CONTEXT_MODE_STORE": str(store)},
            catch_exceptions=False,
        )
        if result.exit_code:
            assert "standard input" in result.stderr or "budget" in result.stderr
        return result

    return run


@every_file
@fuzzing(15)
@given(data=st.data(), command=commands)
def test_a_file_with_damaged_values_is_read_or_refused(run, name, data, command):
    if name.endswith(".jsonl"):
        records = list(map(json.loads, FILES[name].splitlines()))
        text = as_lines(data.draw(mutated(records)))
    else:
        text = json.dumps(data.draw(mutated(json.loads(FILES[name]))))
    run(command, text.encode())


def test_a_saved_message_that_can_not_be_replayed_is_named(run):
    saved = json.loads(FILES["saved.json"])
    saved["messages"][4]["content"] = [{"type": "text"}]
    result = run(["replay"], json.dumps(saved))
    assert "standard input: message 5: " in result.stderr


@fuzzing(60)
@given(data=st.data(), name=st.sampled_from(list(FILES)), command=commands)
def test_a_file_with_damaged_bytes_is_read_or_refused(run, data, name, command):
    content = FILES[name].encode()
    start = data.draw(st.integers(0, len(content)))
    length = data.draw(st.sampled_from([0, 1, 40, len(content)]))
    inserted = data.draw(st.binary(max_size=4))
    run(command, content[:start] + inserted + content[start + length :])
