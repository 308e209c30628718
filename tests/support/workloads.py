"""Valid histories that reach the planner's readers, with places for any text."""

import json

from support.natives import step
from support.prompts import prose

TOOLS = [{"name": "run", "parameters": {"type": "object", "properties": {}}}]
PLAN = "Here is the plan:\n1. Read the parser.\n2. Fix the dates.\n3. Run the tests."
_ROWS = json.dumps({"rows": [{"id": number, "ok": True} for number in range(40)]})
_ACTIONS = [
    (
        '<tool_call>{"name": "run", "arguments": {"command": "ls %s"}}</tool_call>',
        "<tool_response>\n%s\n</tool_response>",
    ),
    (
        "<read_file>\n<path>%s</path>\n</read_file>",
        "[read_file for 'a.py'] Result:\n%s",
    ),
    ("Action: search\nAction Input: %s", "Observation: %s"),
    ("```bash\ncat %s\n```", "<returncode>0</returncode>\n<output>\n%s\n</output>"),
]


def chat(writer, text="My order number is A-10423."):
    history = writer.user("Always answer in French.", image=True)
    history += writer.reply(text, thought="They want French.")
    history += writer.user(text)
    for seed in range(3):
        history += writer.reply(prose(12, seed)) + writer.user(prose(2, 10 + seed))
    return history + writer.reply("Noted.") + writer.user("What was my order number?")


def tool_loop(writer, text="src/dates.py"):
    """Return an agent's run with a plan, a to-do list and parallel calls."""
    todos = [
        {"content": "Read the parser", "status": "completed"},
        {"content": f"Fix {text}", "status": "in_progress"},
    ]
    history = writer.user("Fix the dates in the parser.")
    history += writer.reply(f"{PLAN} {text}") + writer.user("Yes, go ahead.")
    history += step(writer, "a", "Saved.", name="todo_write", todos=todos)
    history += step(writer, "b", text, thought="Read it first.", path=text)
    calls = [("c", "query", {"sql": "select *"}), ("d", "run", {"command": "pytest"})]
    history += writer.reply("I will check both.", calls)
    reminder = "<system-reminder>\nThe file changed.\n</system-reminder>"
    history += writer.results(zip(calls, [_ROWS, prose(25)], strict=True), reminder)
    return history + step(writer, "e", f"{text}\n{prose(25, 1)}", command="git diff")


def reported_loop(writer, text="src/dates.py"):
    """Return a run whose harness sends each result as a user message."""
    history = writer.user("Fix the dates in the parser.")
    for seed, (action, result) in enumerate(_ACTIONS):
        history += writer.reply(action % text)
        history += writer.user(result % f"{text}\n{prose(12, seed)}")
    return history


WORKLOADS = {"chat": chat, "tool loop": tool_loop, "reported loop": reported_loop}
