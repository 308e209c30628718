"""Claude Code, which takes ANTHROPIC_BASE_URL with a key or a subscription alike."""

import json
import os
from pathlib import Path

from context_mode.cli.run.client import (
    API,
    Client,
    folders_upwards,
    parse_object,
    read_settings,
)
from context_mode.formats.provider import field_at

_VARIABLE = API.ANTHROPIC.value


class ClaudeCode(Client):
    apis = (API.ANTHROPIC,)
    advice = (
        "Claude Code passes the proxy by on Bedrock, Vertex and Foundry, and when a "
        f"project's or an administrator's settings set {_VARIABLE}."
    )

    def find_upstreams(self) -> None:
        folder = os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude"
        file = Path(folder, "settings.json")
        settings = parse_object(read_settings(file), file)
        # The `env` of a settings file outranks the environment.
        configured = field_at(settings, "env", _VARIABLE)
        # A project's URL is left to Claude Code, which first asks whether to trust it.
        self._overrides_settings = bool(configured) and not _project_sets_url(file)
        self.upstreams[API.ANTHROPIC] = configured or os.environ.get(_VARIABLE) or None

    def flags(self, origin: str) -> list[str]:
        if not self._overrides_settings:
            return []
        return ["--settings", json.dumps({"env": self.variables(origin)})]


def _project_sets_url(users_file: Path) -> bool:
    for folder in folders_upwards():
        for name in ("settings.json", "settings.local.json"):
            file = folder / ".claude" / name
            if file != users_file and _VARIABLE in read_settings(file):
                return True
    return False
