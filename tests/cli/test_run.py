"""`context-mode run` as a process, with small programs in place of coding agents."""

import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.gemini_upstream import GeminiUpstream
from support.serving import talk, until

from context_mode.cli.run.claude import ClaudeCode
from context_mode.cli.run.client import API, Client
from context_mode.cli.run.codex import Codex
from context_mode.cli.run.gemini import GeminiCLI
from context_mode.cli.run.opencode import Opencode
from context_mode.errors import SettingsError

RUN = [sys.executable, "-m", "context_mode", "run"]
ORIGIN = "http://127.0.0.1:9"  # of a proxy that is never called
OWN = "https://gateway.example/v1"

# It calls the servers that its environment names, as the official SDKs would.
CALLER = """
import json, os, sys, httpx2
history = json.load(sys.stdin)
body = {"model": "m", "max_tokens": 50, "messages": history}
hello = {"contents": [{"role": "user", "parts": [{"text": "Hello"}]}]}
for variable, path, body in [
    ("OPENAI_BASE_URL", "/chat/completions", body),
    ("ANTHROPIC_BASE_URL", "/v1/messages", body),
    ("GOOGLE_GEMINI_BASE_URL", "/v1beta/models/m:generateContent", hello),
]:
    url = os.environ[variable] + path
    reply = httpx2.post(url, json=body, headers={"x-api-key": "k"}, timeout=60)
    print(reply.status_code)
"""


@pytest.fixture(autouse=True)
def _no_agent_settings(monkeypatch):
    prefixes = ("ANTHROPIC_", "GOOGLE_", "GEMINI_", "CODEX_", "CLAUDE_", "OPENCODE_")
    for name in list(os.environ):
        if name.startswith(prefixes) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


def run_python(program, *flags, input=""):
    command = [*RUN, *flags, "--", sys.executable, "-c", program]
    return subprocess.run(command, input=input, capture_output=True, text=True)


def write(path, text):
    file = Path(path)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file


def printing(text):
    """Return a program that prints a text, whatever it is asked."""
    write("answer", text)
    program = write("program", "#!/bin/sh\ncat answer\n")
    program.chmod(0o755)
    return str(program.resolve())


def test_each_api_goes_fitted_to_the_users_own_server(home, monkeypatch):
    with GeminiUpstream() as first, GeminiUpstream() as second:
        monkeypatch.setenv("OPENAI_BASE_URL", first.url)
        monkeypatch.setenv("ANTHROPIC_BASE_URL", second.origin)
        monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", second.origin)
        ended = run_python(CALLER, "--budget=600", input=json.dumps(talk(60)))

    assert ended.stdout.split() == ["200"] * 3, ended.stderr
    assert [len(first.requests), len(second.requests)] == [1, 2]
    for body in first.chats + second.messages:
        assert len(body["messages"]) < 30
        assert "A-1042" in json.dumps(body)
    assert second.requests[0].headers["x-api-key"] == "k"
    assert "Requests answered: 3. Of " in ended.stderr
    assert list(home.iterdir()) == []


def test_observing_changes_no_request():
    with GeminiUpstream() as server:
        flags = ["--observe", "--budget=600", f"--upstream={server.url}"]
        ended = run_python(CALLER, *flags, input=json.dumps(talk(60)))
    assert server.chats[0]["messages"] == server.messages[0]["messages"] == talk(60)
    assert "would have been sent" in ended.stderr


def test_the_status_is_passed_on_and_silence_is_reported():
    ended = run_python("print('out'); raise SystemExit(7)")
    assert ended.returncode == 7
    assert ended.stdout == "out\n"
    assert "No request came through the proxy" in ended.stderr


def test_a_networks_proxy_is_not_asked_for_ours(monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", ORIGIN)
    monkeypatch.setenv("no_proxy", "intranet")
    ended = run_python("import os; print(os.environ['NO_PROXY'])")
    assert ended.stdout == "intranet,127.0.0.1\n"


def test_a_command_that_cannot_start_is_named(run):
    assert (
        "'no-such-agent' was not found"
        in run("run", "no-such-agent", status=127).output
    )
    write("notes.txt", "")
    assert "not an executable" in run("run", "./notes.txt", status=126).output
    assert "Missing argument" in run("run", status=2).output


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_reaches_the_command(number):
    with subprocess.Popen(
        [*RUN, "--", "sh", "-c", "sleep 0.5; echo ready; exec sleep 60"],
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(30) == 128 + number


INTERACTIVE = """
import os, signal, sys, time
signal.signal(signal.SIGINT, lambda *_: os.write(1, b"interrupted"))
time.sleep(0.5)
print("ready", sys.stdin.isatty())
print("read", input())
os.kill(os.getpid(), signal.SIGSTOP)
print("resumed")
"""


def test_in_a_terminal_ctrl_c_comes_once_and_suspending_works():
    pid, terminal = pty.fork()
    if not pid:
        os.execv(sys.executable, [*RUN, "--", sys.executable, "-c", INTERACTIVE])
    screen = bytearray()

    def shows(text):
        screen.extend(os.read(terminal, 4096))
        return text in screen

    until(lambda: shows(b"ready True"))
    os.write(terminal, b"\x03")
    until(lambda: shows(b"interrupted"))
    os.write(terminal, b"hello\n")
    assert os.WIFSTOPPED(os.waitpid(pid, os.WUNTRACED)[1])
    os.kill(pid, signal.SIGCONT)
    until(lambda: shows(b"No request came"))
    assert os.waitpid(pid, 0)[1] == 0
    os.close(terminal)
    assert screen.count(b"interrupted") == 1
    assert b"read hello\r\nresumed" in screen


@pytest.mark.parametrize(
    ("kind", "file"), [(Client, ".env"), (GeminiCLI, ".gemini/.env")]
)
def test_a_url_in_a_dotenv_file_is_not_overridden(kind, file):
    write(file, f"export GOOGLE_GEMINI_BASE_URL={OWN}\n")
    client = kind("program", [], chosen=[])
    assert "GOOGLE_GEMINI_BASE_URL" not in client.variables(ORIGIN)
    assert file in client.warnings[0]
    chosen = kind("program", [], chosen=[API.GEMINI])
    assert chosen.variables(ORIGIN)["GOOGLE_GEMINI_BASE_URL"] == ORIGIN


def test_claudes_own_settings_are_overridden_but_not_a_projects(home, monkeypatch):
    settings = json.dumps({"env": {"ANTHROPIC_BASE_URL": OWN}})
    write(".claude/settings.json", settings)
    write("project/README", "")
    monkeypatch.chdir("project")
    client = ClaudeCode("program", [], chosen=[])
    assert client.upstreams == {API.ANTHROPIC: OWN}
    assert ORIGIN in client.flags(ORIGIN)[1]

    write(".claude/settings.json", settings.replace("gateway", "other"))
    client = ClaudeCode("program", [], chosen=[])
    assert client.upstreams == {API.ANTHROPIC: OWN}
    assert client.flags(ORIGIN) == []

    write(home / ".claude/settings.json", "{")
    with pytest.raises(SettingsError, match=r"settings\.json is not valid JSON"):
        ClaudeCode("program", [], chosen=[])


def test_codex_goes_where_its_login_is_good(monkeypatch):
    with_key = Codex(printing("Logged in using an API key"), [], chosen=[])
    assert with_key.upstreams == {API.OPENAI: None}
    assert with_key.flags(ORIGIN) == ["-c", f'openai_base_url="{ORIGIN}/v1"']

    monkeypatch.setenv("OPENAI_BASE_URL", OWN)
    subscribed = Codex(printing("Logged in using ChatGPT"), [], chosen=[])
    assert subscribed.upstreams[API.OPENAI].endswith("/backend-api/codex")
    assert subscribed.cache_marks is False


@pytest.mark.parametrize(
    "arguments", [["--profile", "work"], ["exec", "-c", "model_provider=own", "Hi"]]
)
def test_codex_may_choose_its_provider_by_a_flag(arguments):
    write(".codex/config.toml", f'[model_providers.own]\nbase_url = "{OWN}"\n')
    write(".codex/work.config.toml", 'model_provider = "own"\n')
    client = Codex("program", arguments, chosen=[])
    assert client.upstreams == {API.OPENAI: OWN}
    assert client.flags(ORIGIN)[1].startswith("model_providers.own.base_url=")


def test_opencode_keeps_its_inline_settings_and_gains_no_provider(monkeypatch):
    monkeypatch.setenv("OPENCODE_CONFIG_CONTENT", '{"share": "disabled"}')
    own = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": OWN}}
    program = printing(json.dumps({"model": "own/m", "provider": {"own": own}}))
    client = Opencode(program, [], chosen=[])
    assert client.upstreams == {API.OPENAI: OWN, API.ANTHROPIC: None}
    variables = client.variables(ORIGIN)
    assert json.loads(variables.pop("OPENCODE_CONFIG_CONTENT")) == {
        "share": "disabled",
        "provider": {"own": {"options": {"baseURL": f"{ORIGIN}/v1"}}},
    }
    assert variables == {"ANTHROPIC_BASE_URL": f"{ORIGIN}/v1"}
