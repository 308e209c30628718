"""The real coding agents: their packages, how each is started, and its own tools.

An agent's `set_up` points it at the test server as its user would, so `run` has to find
that address for itself.
"""

import base64
import json
import platform
from datetime import UTC, datetime

from clients.provider import KEY

_CPU = {"x86_64": "x64", "aarch64": "arm64"}.get(platform.machine())


def _write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def _base64(value):
    return base64.urlsafe_b64encode(json.dumps(value).encode()).decode().rstrip("=")


class Agent:
    # About 8,000 tokens more than its system prompt and tools take.
    budget = 20_000

    def __init__(self, home):
        self.home = home
        self.project = home / "project"


class ClaudeCode(Agent):
    package = "@anthropic-ai/claude-code"
    version = "2.1.358"
    program = f"@anthropic-ai/claude-code-linux-{_CPU}/claude"
    budget = 32_000

    def set_up(self, origin):
        return {"ANTHROPIC_BASE_URL": origin, "ANTHROPIC_API_KEY": KEY}

    def arguments(self, prompt, resume):
        flags = ["--permission-mode", "default", "--allowedTools", "Bash,Read,Write"]
        if resume:
            flags.append("--continue")
        return ["-p", prompt, *flags]

    def shell(self, command):
        return "Bash", {"command": command}

    def read(self, path):
        return "Read", {"file_path": str(self.project / path)}

    def write(self, path, text):
        return "Write", {"file_path": str(self.project / path), "content": text}

    def prepare(self, plan):
        return "ToolSearch", {"query": "select:NotebookEdit"}


class ClaudeCodeWithLogin(ClaudeCode):
    """It has a subscription's token, and its base URL is in its settings file."""

    def set_up(self, origin):
        settings = {"env": {"ANTHROPIC_BASE_URL": origin}}
        _write(self.home / ".claude/settings.json", json.dumps(settings))
        return {"CLAUDE_CODE_OAUTH_TOKEN": KEY}


class Codex(Agent):
    package = "@openai/codex"
    version = "0.177.4"
    program = ".bin/codex"
    budget = 24_000

    def set_up(self, origin):
        _write(self.home / ".codex/config.toml", f'openai_base_url = "{origin}/v1"\n')
        return {"CODEX_API_KEY": KEY}

    def arguments(self, prompt, resume):
        # Its own sandbox can't be nested in ours.
        flags = ["--skip-git-repo-check", "-c", 'sandbox_mode="danger-full-access"']
        if resume:
            return ["exec", "resume", "--last", *flags, prompt]
        return ["exec", *flags, prompt]

    def shell(self, command):
        return self._call("exec_command", {"cmd": command, "login": False})

    def read(self, path):
        return self.shell(f"cat {path}")

    def write(self, path, text):
        patch = f"*** Begin Patch\n*** Add File: {path}\n+{text}\n*** End Patch\n"
        return self._call("apply_patch", patch)

    def prepare(self, plan):
        return self._call("clock__curr_time", {})

    def _call(self, tool, argument):
        """Its model calls every tool from a script."""
        return "exec", f"text(await tools.{tool}({json.dumps(argument)}));"


class CodexWithLogin(Codex):
    """It has a made-up ChatGPT login, with which it compresses its requests."""

    def set_up(self, origin):
        super().set_up(origin)
        account = {"chatgpt_plan_type": "plus", "chatgpt_account_id": "made-up"}
        claims = {"exp": 2**32, "https://api.openai.com/auth": account}
        token = ".".join([_base64({"alg": "none"}), _base64(claims), KEY])
        tokens = {"id_token": token, "access_token": token, "refresh_token": KEY}
        login = {
            "auth_mode": "chatgpt",
            "tokens": tokens | {"account_id": "made-up"},
            "last_refresh": datetime.now(UTC).isoformat(),
        }
        _write(self.home / ".codex/auth.json", json.dumps(login))
        return {}


class CodexWithProvider(Codex):
    """It has a provider of the user's own."""

    def set_up(self, origin):
        settings = (
            'model_provider = "own"\n[model_providers.own]\nname = "Own"\n'
            f'base_url = "{origin}/v1"\nenv_key = "OWN_KEY"\n'
        )
        _write(self.home / ".codex/config.toml", settings)
        return {"OWN_KEY": KEY}


class Opencode(Agent):
    package = "opencode-ai"
    version = "1.19.5"
    program = f"opencode-linux-{_CPU}/bin/opencode"
    model = "anthropic/claude-sonnet-5-5"
    budget = 22_000

    def set_up(self, origin):
        return {"ANTHROPIC_BASE_URL": f"{origin}/v1", "ANTHROPIC_API_KEY": KEY}

    def arguments(self, prompt, resume):
        flags = ["--model", self.model]
        if resume:
            flags.append("--continue")
        return ["run", *flags, prompt]

    def shell(self, command):
        return "bash", {"command": command}

    def read(self, path):
        return "read", {"filePath": str(self.project / path)}

    def write(self, path, text):
        return "write", {"filePath": str(self.project / path), "content": text}

    def prepare(self, plan):
        item = {"content": plan, "status": "in_progress", "priority": "high"}
        return "todowrite", {"todos": [item]}


class OpencodeWithProvider(Opencode):
    """It has a local server, which answers chat completions."""

    model = "own/local-model"
    budget = 16_000

    def set_up(self, origin):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{origin}/v1", "apiKey": KEY},
            "models": {"local-model": {}},
        }
        settings = json.dumps({"provider": {"own": provider}})
        _write(self.home / ".config/opencode/opencode.json", settings)
        return {}


class GeminiCLI(Agent):
    package = "@google/gemini-cli"
    version = "0.72.0"
    program = ".bin/gemini"

    def set_up(self, origin):
        settings = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
        _write(self.home / ".gemini/settings.json", json.dumps(settings))
        return {
            "GOOGLE_GEMINI_BASE_URL": origin,
            "GEMINI_API_KEY": KEY,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        }

    def arguments(self, prompt, resume):
        flags = ["--yolo"]
        if resume:
            flags += ["--resume", "latest"]
        return [*flags, "-p", prompt]

    def shell(self, command):
        return "run_shell_command", {"command": command}

    def read(self, path):
        return "read_file", {"file_path": path}

    def write(self, path, text):
        return "write_file", {"file_path": path, "content": text}

    def prepare(self, plan):
        return "update_topic", {"title": plan, "strategic_intent": plan}


AGENTS = {
    "claude": ClaudeCode,
    "claude-login": ClaudeCodeWithLogin,
    "codex": Codex,
    "codex-login": CodexWithLogin,
    "codex-provider": CodexWithProvider,
    "opencode": Opencode,
    "opencode-provider": OpencodeWithProvider,
    "gemini": GeminiCLI,
}
