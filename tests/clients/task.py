"""The scripted task: audit a month of logs in 60 steps, with the client's own tools."""

from typing import NamedTuple

from support.prompts import prose

STEPS = 60
RULE = "Never change anything under logs/."
REQUEST = "Find the failed shipment in each log, and list them all in report.txt."
TASK = f"{RULE} {REQUEST}"
PLAN = "Go through the daily logs in order"
FOLLOW_UP = "Thanks. Which shipment failed in day-03.log?"
DONE = "The audit is finished, and report.txt lists the failed shipments."
# What the project's instruction file says, which each client sends in its own way.
CONVENTION = "Shipment ids are always written in capitals."
INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")

_DAYS = range(1, 29)
_LOG_LINES = 70
_PARALLEL_EVERY = 5  # on these days, one step makes two calls


class Step(NamedTuple):
    """One reply of the model. A call is a method of an agent, and its arguments."""

    calls: list[tuple]
    shows: str  # what the model must be able to read in the results


def failed_shipment(day):
    return f"SF-{7000 + day * 37}"


def write_project(folder):
    for name in INSTRUCTION_FILES:
        (folder / name).write_text(f"# Conventions\n\n{CONVENTION}\n")
    (folder / "logs").mkdir()
    for day in _DAYS:
        lines = [f"INFO {prose(1, day * 1000 + line)}" for line in range(_LOG_LINES)]
        lines[day] = f"ERROR shipment {failed_shipment(day)} failed at the depot"
        (folder / _log_of(day)).write_text("\n".join(lines) + "\n")


def steps():
    script = [
        Step([("shell", "ls logs")], "day-28.log"),
        Step([("prepare", PLAN)], ""),
    ]
    for day in _DAYS:
        shipment = failed_shipment(day)
        calls = [("read", _log_of(day))]
        if day % _PARALLEL_EVERY == 0:
            calls.append(("shell", f"grep -c INFO {_log_of(day)}"))
        script.append(Step(calls, shipment))
        append = f"echo {shipment} >> report.txt && wc -l report.txt"
        script.append(Step([("shell", append)], f"{day} report.txt"))
    script.append(Step([("write", "notes.txt", DONE)], ""))
    script.append(Step([("shell", "cat report.txt")], failed_shipment(_DAYS[-1])))
    assert len(script) == STEPS
    return script


def check_project(folder):
    """Check that the tools really ran."""
    reported = (folder / "report.txt").read_text().split()
    assert reported == [failed_shipment(day) for day in _DAYS]
    assert (folder / "notes.txt").read_text().strip() == DONE


def _log_of(day):
    return f"logs/day-{day:02}.log"
