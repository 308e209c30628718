"""Have real coding agents complete a long task through `context-mode run`.

    PYTHONPATH=tests python -m clients.prove [--observe] [--keep FOLDER] [AGENT ...]

It needs Linux, npm, unshare and ip. The agents are installed in .clients/, or in the
folder that CONTEXT_MODE_CLIENTS names. They only ever run in a network namespace that
has nothing but loopback, with a scratch home folder and a made-up key.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from clients.agents import AGENTS

import context_mode

_TESTS = Path(__file__).resolve().parents[1]
PACKAGES = Path(os.environ.get("CONTEXT_MODE_CLIENTS", _TESTS.parent / ".clients"))
# With its own process ids too, nothing that an agent starts can outlive the trial.
_UNSHARE = "unshare --map-root-user --net --pid --fork --kill-child --mount-proc"
_SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"


def is_installed(name):
    agent = AGENTS[name]
    manifest = PACKAGES / "node_modules" / agent.package / "package.json"
    if not manifest.exists():
        return False
    return json.loads(manifest.read_text())["version"] == agent.version


def install(name):
    if is_installed(name):
        return
    agent = AGENTS[name]
    # A package's install script could start the agent, outside the namespace.
    flags = ["--ignore-scripts", "--save-exact", "--no-package-lock", "--no-audit"]
    wanted = f"{agent.package}@{agent.version}"
    subprocess.run(["npm", "install", "--prefix", PACKAGES, *flags, wanted], check=True)


def can_isolate():
    if not shutil.which("unshare", path=_SYSTEM_PATH):
        return False
    return _isolated(["ip", "link", "set", "lo", "up"]).returncode == 0


def prove(name, folder, observe=False):
    """Run one agent's trial, and return the finished process."""
    command = [sys.executable, "-m", "clients.trial", name, PACKAGES.resolve(), folder]
    if observe:
        command.append("--observe")
    return _isolated(command)


def _isolated(command):
    path = _SYSTEM_PATH
    if node := shutil.which("node"):
        path = f"{Path(node).parent}:{path}"
    source = Path(context_mode.__file__).parents[1]
    return subprocess.run(
        [*_UNSHARE.split(), *command],
        env={"PATH": path, "PYTHONPATH": f"{source}:{_TESTS}"},
        capture_output=True,
        text=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "agents", nargs="*", help=f"of {', '.join(AGENTS)}; all if none"
    )
    parser.add_argument("--observe", action="store_true", help="change no request")
    parser.add_argument("--keep", type=Path, help="a new folder for the requests")
    given = parser.parse_args()
    if unknown := set(given.agents) - set(AGENTS):
        parser.error(f"there is no agent {min(unknown)!r}")
    if not can_isolate():
        parser.error("a network namespace can't be made here, so no agent is started")

    failed = []
    with tempfile.TemporaryDirectory() as scratch:
        for name in given.agents or AGENTS:
            install(name)
            folder = Path(given.keep or scratch).resolve() / name
            ended = prove(name, folder, given.observe)
            print(ended.stdout + ended.stderr, end="", flush=True)
            if ended.returncode:
                failed.append(name)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
