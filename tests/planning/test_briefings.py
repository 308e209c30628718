"""What a coding agent says of the project, in its opening message, is never cut."""

import json

import pytest
from support.prompts import prose

import context_mode as cm
from context_mode.strategies.tool_output.steps.outcomes import outcome

CONVENTION = "Always write shipment ids in capitals."
TASK = "Find the failed shipment in the logs."
CLAUDE = f"<system-reminder>\nContents of CLAUDE.md:\n{CONVENTION}\n</system-reminder>"
CODEX = (
    f"# AGENTS.md instructions for /w\n\n<INSTRUCTIONS>\n{CONVENTION}\n</INSTRUCTIONS>"
)
GEMINI = f"<session_context>\n{CONVENTION}\n</session_context>"


def said(format, role, *texts):
    if format == "gemini":
        role = role.replace("assistant", "model")
        return {"role": role, "parts": [{"text": text} for text in texts]}
    kind = "text"
    if format == "responses":
        kind = "input_text" if role == "user" else "output_text"
    return {"role": role, "content": [{"type": kind, "text": text} for text in texts]}


OPENINGS = {
    "anthropic": [said("anthropic", "user", CLAUDE, TASK)],
    "responses": [said("responses", "user", CODEX), said("responses", "user", TASK)],
    "gemini": [said("gemini", "user", GEMINI, TASK)],
}


@pytest.mark.parametrize("format", OPENINGS)
def test_a_briefing_opens_every_prompt_and_is_no_rule(format):
    history = list(OPENINGS[format])
    for turn in range(40):
        history.append(said(format, "assistant", prose(6, turn)))
        history.append(said(format, "user", f"What about depot {turn}?"))
        prompt = cm.plan(history, budget=800, format=format)
        assert prompt.tokens <= 800
        opening, _, ours = json.dumps(prompt.messages).partition("<context-mode>")
        assert opening.count(CONVENTION) == 1
        assert CONVENTION not in ours
    assert prompt.compactions >= 2


def test_any_other_reminder_leaves_with_its_turn():
    reminder = "<system-reminder>The to-do list is empty.</system-reminder>"
    history = [said("anthropic", "user", reminder, TASK)]
    for turn in range(40):
        history.append(said("anthropic", "assistant", prose(6, turn)))
        history.append(said("anthropic", "user", f"What about depot {turn}?"))
    assert "to-do" not in json.dumps(cm.fit(history, budget=800, format="anthropic"))


@pytest.mark.parametrize(
    ("code", "told"), [(0, "3 report.txt"), (2, "exit 2: 3 report.txt")]
)
def test_a_steps_outcome_is_read_from_inside_codexs_json(code, told):
    wrapped = {"chunk_id": "d67170", "exit_code": code, "output": "3 report.txt\n"}
    assert outcome(f"Script completed\nOutput:\n\n{json.dumps(wrapped)}") == told
