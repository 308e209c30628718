"""One agent's run of the task. It refuses to start unless loopback is all there is."""

import json
import os
import socket
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

from clients import task
from clients.agents import AGENTS
from clients.provider import Provider
from support.validators import unmarked

_SECONDS = 600
_LEAST_COMPACTIONS = 3
_NO_WINDOW = 10**9
_LATEST_ITEMS = 3  # hold a step's results, and what the agent adds after them


def run_trial(name, packages, folder, observe):
    """Run the task, and then a follow-up in a new process. Return a line of figures."""
    interfaces = [name for _, name in socket.if_nameindex()]
    if interfaces != ["lo"]:
        raise SystemExit(f"refusing to start an agent with the interfaces {interfaces}")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)

    agent = AGENTS[name](folder / "home")
    agent.project.mkdir(parents=True)
    task.write_project(agent.project)
    command = [sys.executable, "-m", "context_mode", "run", f"--budget={agent.budget}"]
    window = agent.budget
    if observe:
        command.append("--observe")
        window = _NO_WINDOW
    command += ["--", packages / "node_modules" / agent.program]

    with Provider(agent, window) as provider:
        environment = {name: os.environ[name] for name in ("PATH", "PYTHONPATH")}
        environment["HOME"] = str(agent.home)
        environment |= agent.set_up(provider.url.removesuffix("/v1"))
        try:
            report = _ask(agent, command, environment, task.TASK, resume=False)
            _ask(agent, command, environment, task.FOLLOW_UP, resume=True)
        finally:
            _keep_requests(provider, folder / "requests")
            assert not provider.faults, provider.faults

    task.check_project(agent.project)
    _check_prompts(provider.received)
    *loop, _ = provider.received
    compactions = _count_compactions(loop)
    if observe:
        assert compactions == 0, "a request was changed"
    else:
        assert compactions >= _LEAST_COMPACTIONS, f"{compactions} compactions"
    sizes = [each.size for each in loop]
    return (
        f"{name}: {task.STEPS} steps, {provider.side_requests} side requests, "
        f"{compactions} compactions, {sum(sizes):,} tokens, prompts of {sizes[0]:,} "
        f"to {max(sizes):,} with a budget of {agent.budget:,}\n  {report}"
    )


def _ask(agent, command, environment, prompt, resume):
    """Run the agent to its answer, and return the last line that `run` printed."""
    ended = subprocess.run(
        [*command, *agent.arguments(prompt, resume)],
        cwd=agent.project,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=_SECONDS,
    )
    output = ended.stdout[-2000:] + ended.stderr[-2000:]
    assert ended.returncode == 0, output
    assert task.DONE in ended.stdout, output
    assert "No request came through" not in ended.stderr, output
    return ended.stderr.splitlines()[-1]


def _keep_requests(provider, folder):
    folder.mkdir()
    posted = [each for each in provider.requests if each.method == "POST"]
    for number, request in enumerate(posted):
        (folder / f"{number:03}.json").write_text(json.dumps(request.json, indent=1))


def _check_prompts(received):
    """Check what the model could read at each step."""
    assert len(received) == task.STEPS + 2, f"{len(received)} requests"
    *loop, follow_up = received
    for number, each in enumerate(loop):
        text = json.dumps(each.body)
        for needed in (task.TASK, task.CONVENTION):
            assert needed in text, f"request {number} lacks {needed!r}"
    for step, each in zip(task.steps(), loop[1:], strict=True):
        latest = json.dumps(each.history[-_LATEST_ITEMS:])
        assert step.shows in latest, f"{step.shows!r} is not in {latest[-1500:]}"
    text = json.dumps(follow_up.body)
    for needed in (task.FOLLOW_UP, task.RULE, task.CONVENTION, task.failed_shipment(3)):
        assert needed in text, f"the follow-up lacks {needed!r}"


def _count_compactions(received):
    """Count the requests that do not extend the one before, and so miss the cache."""
    histories = [unmarked(each.history) for each in received]
    return sum(after[: len(before)] != before for before, after in pairwise(histories))


if __name__ == "__main__":
    name, packages, folder, *flags = sys.argv[1:]
    print(run_trial(name, Path(packages), Path(folder), "--observe" in flags))
