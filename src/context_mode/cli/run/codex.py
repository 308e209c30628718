"""Codex CLI, which reads no variable for its base URL but takes settings as flags."""

import json
import os
import tomllib
from pathlib import Path
from typing import Any

from context_mode.cli.run.client import API, Client, read_settings
from context_mode.errors import SettingsError
from context_mode.formats.provider import field_at

_CHATGPT_URL = "https://chatgpt.com/backend-api/codex"
_SYSTEM_FILE = Path("/etc/codex/config.toml")


class Codex(Client):
    apis = (API.OPENAI,)
    advice = (
        "Codex passes the proxy by with --oss, with a provider that has no base_url "
        "in its config.toml, and when an administrator's settings give one."
    )

    def find_upstreams(self) -> None:
        self._layers = self._read_layers()
        provider = self._setting("model_provider") or "openai"
        if provider == "openai":
            self._key = "openai_base_url"
            own = self._setting(self._key) or self._url_for_login()
        else:
            self._key = f"model_providers.{provider}.base_url"
            own = self._setting(self._key)
            if own is None:
                return
        self.upstreams[API.OPENAI] = own

    def variables(self, origin: str) -> dict[str, str]:
        return {}

    def flags(self, origin: str) -> list[str]:
        if not self.upstreams:
            return []
        return ["-c", f"{self._key}={json.dumps(API.OPENAI.base_url(origin))}"]

    def _url_for_login(self) -> str | None:
        if not os.environ.get("CODEX_API_KEY"):
            # The login may be in the system's keyring, so only Codex can tell.
            status = self.ask("login", "status")
            if "using ChatGPT" in status.stdout + status.stderr:
                self.cache_marks = False
                return _CHATGPT_URL
        return os.environ.get(API.OPENAI.value) or None

    def _read_layers(self) -> list[dict[str, Any]]:
        """Return its settings from each source, the one that wins first."""
        home = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
        files = [_SYSTEM_FILE, home / "config.toml"]
        for profile in self.flag_values("-p", "--profile"):
            files.append(home / f"{profile}.config.toml")
        layers = list(map(_parse_file, files))
        layers += map(_parse_override, self.flag_values("-c", "--config"))
        return layers[::-1]

    def _setting(self, dotted_key: str) -> str | None:
        for layer in self._layers:
            if value := field_at(layer, *dotted_key.split(".")):
                return str(value)
        return None


def _parse_file(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_settings(file))
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{file} is not valid TOML: {error}") from None


def _parse_override(assignment: str) -> dict[str, Any]:
    """Read a flag's key=value. To Codex, a value that is not TOML is a string."""
    dotted_key, _, text = assignment.partition("=")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text.strip()
    for name in reversed(dotted_key.strip().split(".")):
        value = {name: value}
    return dict(value)
