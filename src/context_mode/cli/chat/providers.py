"""Which model server the chat talks to, and which key may go there.

An address comes only from a flag, the environment or the config file. One that is
stored in a conversation is compared with those, so a file can't redirect a key.
"""

import os
from dataclasses import replace
from typing import Any

from context_mode import Conversation, SettingsError
from context_mode.cli.config import Config, Provider, config_path
from context_mode.llm import Endpoint
from context_mode.llm.summarizer import OPENAI_URL

ANTHROPIC_URL = "https://api.anthropic.com/v1"
OWN_URLS = {"chat": OPENAI_URL, "anthropic": ANTHROPIC_URL}  # by the format

DEFAULT = "default"  # what users call the default provider, which may have no name

# These describe one model, so they never follow the user to another provider.
MODEL_SETTINGS = ("model", "window", "tokenizer", "margin")


class Providers:
    """The providers of the config file, and the two that need no configuration."""

    def __init__(self, config: Config) -> None:
        self._top = config.top
        self.named = _built_in()
        for name, provider in config.providers.items():
            self.named[name] = self._completed(name, provider)
        self._configured_names = list(config.providers)

        self.default = self.at(None, None)
        if config.provider is not None:
            chosen = self._as_default(self.get(config.provider))
            self.named[config.provider] = chosen
            if not os.environ.get("OPENAI_BASE_URL"):
                self.default = chosen

    def get(self, name: str) -> Provider:
        if name == DEFAULT and name not in self.named:
            return self.default
        if name not in self.named:
            names = ", ".join(self.named)
            raise SettingsError(
                f"there is no provider {name!r:.60}; there are {names}. "
                f"Add one as a table [providers.NAME] in {config_path()}"
            )
        return self.named[name]

    def at(self, base_url: str | None, format: str | None) -> Provider:
        """Return the server that has no name, from the flags that were given."""
        top = self._top
        if format != "anthropic":
            base_url = base_url or os.environ.get("OPENAI_BASE_URL")
        if format is None:
            is_the_files = not base_url or base_url == top.base_url
            format = top.format if is_the_files else "chat"
        if not base_url and format == top.format:
            base_url = top.base_url
        base_url = base_url or _built_in_for(format).base_url
        key_variable = self._key_variable(base_url, format)
        return self._as_default(Provider(None, base_url, format, key_variable))

    def last_used(
        self, chat: Conversation, address: str | None, present: Provider
    ) -> Provider | None:
        """Return the provider at a conversation's last address, if one is known."""

        def likeness(provider: Provider) -> tuple[bool, bool]:
            has_model = provider.settings.get("model", "") == chat.settings.model
            return provider.format == chat.format, has_model

        known = [present, self.default, *self._configured, *self.named.values()]
        there = [each for each in known if address_of(each) == address]
        return max(there, key=likeness, default=None)

    def changes_for(self, provider: Provider, last: Provider | None) -> dict[str, Any]:
        """Return the changes of settings that go with a move to a provider."""
        changes: dict[str, Any] = {}
        if last is not None:
            changes = {name: self._top.settings.get(name) for name in last.settings}
        changes |= dict.fromkeys(MODEL_SETTINGS)
        if provider.name and "window" in provider.settings:
            changes["budget"] = None  # it would outrank the window
        return changes | provider.settings

    @property
    def _configured(self) -> list[Provider]:
        return [self.named[name] for name in self._configured_names]

    def _completed(self, name: str, provider: Provider) -> Provider:
        """Give a table that names no server the address of the built-in provider."""
        if provider.base_url:
            return provider
        if name not in self.named:
            raise SettingsError(f"{config_path()}: [providers.{name}] needs a base_url")
        built_in = self.named[name]
        key_variable = provider.api_key_env or built_in.api_key_env
        return replace(provider, base_url=built_in.base_url, api_key_env=key_variable)

    def _as_default(self, provider: Provider) -> Provider:
        """Give a provider the models that the top of the file names, if it has none."""
        top = self._top
        settings = provider.settings
        if "model" not in settings:
            inherited = top.settings.keys() & MODEL_SETTINGS
            settings = {name: top.settings[name] for name in inherited} | settings
        summarizer = provider.summarizer or top.summarizer
        return replace(provider, summarizer=summarizer, settings=settings)

    def _key_variable(self, base_url: str, format: str) -> str | None:
        top = self._top
        files_url = top.base_url or OWN_URLS.get(top.format)
        if top.api_key_env and base_url == files_url:
            return top.api_key_env
        address = address_of(Provider(None, base_url, format))
        for provider in self._configured:
            if address_of(provider) == address:
                return provider.api_key_env
        built_in = _built_in_for(format)
        # OPENAI_API_KEY is the usual variable for any server with OpenAI's API.
        if format == "chat" or address_of(built_in) == address:
            return built_in.api_key_env
        return None


def address_of(provider: Provider) -> str:
    """Return a provider's URL as messages are stored with it: without any secret."""
    try:
        return str(Endpoint(provider.base_url, format=provider.format))
    except SettingsError:  # a bad URL matters only once its provider is chosen
        return ""


def last_address(chat: Conversation) -> str | None:
    """Return the address of the server that a conversation was last sent to."""
    for event in reversed(chat.store.read(chat.handle, 0)):
        if event.get("audience"):
            return str(event["audience"])
    return None


def needs_other_model(
    provider: Provider, last_used: Provider | None, address: str | None
) -> bool:
    """Tell whether the model of a conversation that is resumed is another provider's.

    Between two servers that have no name it is kept, as when one has changed its port.
    """
    if address is None:
        return bool(provider.name and "model" in provider.settings)
    last_name = last_used.name if last_used else None
    if address_of(provider) == address:
        return bool(provider.name and last_name and provider.name != last_name)
    return bool(provider.name or last_name or provider.format != "chat")


def _built_in() -> dict[str, Provider]:
    """A key's variable goes with its address's, as in the providers' own clients."""
    openai_url = os.environ.get("OPENAI_BASE_URL") or OPENAI_URL
    anthropic_url = os.environ.get("ANTHROPIC_BASE_URL") or ANTHROPIC_URL
    return {
        "openai": Provider("openai", openai_url, "chat", "OPENAI_API_KEY"),
        "anthropic": Provider(
            "anthropic", anthropic_url, "anthropic", "ANTHROPIC_API_KEY"
        ),
    }


def _built_in_for(format: str) -> Provider:
    return _built_in()["anthropic" if format == "anthropic" else "openai"]
