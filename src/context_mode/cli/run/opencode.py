"""opencode, which has many providers, and takes more settings in a variable."""

import json
import os
from typing import Any

from context_mode.cli.run.client import API, Client, parse_object
from context_mode.errors import SettingsError
from context_mode.formats.provider import field_at

_INLINE_CONFIG = "OPENCODE_CONFIG_CONTENT"
_BUILT_IN = {API.OPENAI: "openai", API.ANTHROPIC: "anthropic", API.GEMINI: "google"}
# The packages with which a provider of the user's own can speak an API that we know.
_PACKAGES = {
    "@ai-sdk/openai": API.OPENAI,
    "@ai-sdk/openai-compatible": API.OPENAI,
    "@ai-sdk/anthropic": API.ANTHROPIC,
    "@ai-sdk/google": API.GEMINI,
}
# Unlike the official SDKs, these packages add no version to a base URL.
_VERSIONS = {API.OPENAI: "/v1", API.ANTHROPIC: "/v1", API.GEMINI: "/v1beta"}


class Opencode(Client):
    advice = (
        "opencode uses the proxy for anthropic and openai, and for the model that it "
        "starts with if that is google's, or its provider has an npm package and a "
        "baseURL in opencode.json. Other providers and logins pass it by."
    )

    def find_upstreams(self) -> None:
        config = self._resolved_config()
        models = [config.get("model") or "", *self.flag_values("-m", "--model")]
        in_use = models[-1].partition("/")[0]
        providers = dict(_BUILT_IN)
        package = field_at(config, "provider", in_use, "npm")
        if package in _PACKAGES and _base_url(config, in_use):
            # The proxy has one upstream for each API.
            providers[_PACKAGES[package]] = in_use

        # Naming a provider in the settings turns it on, so a variable is preferred.
        self._in_settings: dict[API, str] = {}
        for api, name in providers.items():
            own = _base_url(config, name)
            # Google's package reads no variable.
            if own or name == in_use == "google":
                self._in_settings[api] = name
                self.upstreams[api] = own or None
            elif api is not API.GEMINI:
                self.upstreams[api] = os.environ.get(api.value) or None

    def variables(self, origin: str) -> dict[str, str]:
        variables = {}
        config = parse_object(os.environ.get(_INLINE_CONFIG, ""), _INLINE_CONFIG)
        for api in self.upstreams:
            url = origin + _VERSIONS[api]
            if name := self._in_settings.get(api):
                provider = config.setdefault("provider", {}).setdefault(name, {})
                provider.setdefault("options", {})["baseURL"] = url
                variables[_INLINE_CONFIG] = json.dumps(config)
            else:
                variables[api.value] = url
        return variables

    def _resolved_config(self) -> dict[str, Any]:
        """Ask for its settings, which it merges from many files and variables."""
        asked = f"`{self.program} debug config`"
        answer = self.ask("debug", "config")
        if answer.returncode:
            raise SettingsError(f"{asked} failed: {answer.stderr.strip():.500}")
        return parse_object(answer.stdout, f"the output of {asked}")


def _base_url(config: dict[str, Any], provider: str) -> str | None:
    url: str | None = field_at(config, "provider", provider, "options", "baseURL")
    return url
