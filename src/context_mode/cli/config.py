"""The config file. Flags outrank the environment, which outranks the file."""

import os
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import platformdirs

from context_mode import Settings, SettingsError
from context_mode.cli.sampling import COMMON, Options, accept_options
from context_mode.files import decoded
from context_mode.llm import Endpoint

_PROVIDER_SETTINGS = ("model", "window", "tokenizer", "budget", "cache_marks")
_SERVER_TEXTS = ("base_url", "format", "api_key_env", "summarizer")
_OWN_TEXTS = ("provider", "store", "user")


@dataclass(frozen=True, slots=True)
class Provider:
    """A model server, with what the user chose for it."""

    name: str | None = None
    base_url: str = ""
    format: str = "chat"
    api_key_env: str | None = None  # the variable that holds the key of `base_url`
    summarizer: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    options: Options = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Config:
    top: Provider = field(default_factory=Provider)  # what is outside any provider
    providers: dict[str, Provider] = field(default_factory=dict)
    provider: str | None = None  # the name of the default one
    store: str | None = None
    user: str | None = None
    recall_all: bool = False  # what was said to other servers may be sent too

    @property
    def settings(self) -> dict[str, Any]:
        """The settings for new conversations, less the default provider's model."""
        return self.top.settings | {"model": None}


def config_path() -> Path:
    folder = platformdirs.user_config_path("context-mode", appauthor=False)
    return folder / "config.toml"


def read_config() -> Config:
    path = config_path()
    try:
        written = tomllib.loads(decoded(path.read_bytes()))
        return _accept_config(written, path.parent)
    except FileNotFoundError:
        return Config()
    except OSError as error:
        raise SettingsError(f"{path} can't be read: {error.strerror}") from None
    except UnicodeError:
        raise SettingsError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except ValueError as error:  # of the syntax or a setting
        raise SettingsError(f"{path}: {error}") from None


def _accept_config(written: dict[str, Any], folder: Path) -> Config:
    values = _with_underscores(written)
    texts = _take_texts(values, _OWN_TEXTS)
    if "store" in texts and "://" not in texts["store"]:
        # It must be the same file, whichever folder the command runs in.
        texts["store"] = str(folder / os.path.expanduser(texts["store"]))
    recall_all = values.pop("recall_all", False)
    if not isinstance(recall_all, bool):
        raise SettingsError(f"recall_all must be true or false, not {recall_all!r:.60}")
    if "provider" in texts and values.keys() & {"base_url", "format", "api_key_env"}:
        raise SettingsError(
            "with provider, put base_url, format and api_key_env in that provider's "
            "own table"
        )

    providers = {}
    tables = _take_table(values, "providers")
    for name in list(tables):
        try:
            providers[name] = _accept_named(name, _take_table(tables, name))
        except SettingsError as error:
            raise SettingsError(f"[providers.{name}]: {error}") from None
    top = _accept_provider(None, values)
    return Config(top, providers, recall_all=recall_all, **texts)


def _accept_named(name: str, written: dict[str, Any]) -> Provider:
    values = _with_underscores(written)
    allowed = (*_SERVER_TEXTS, *_PROVIDER_SETTINGS, "options")
    for key in values:
        if key not in (*allowed, "api_key", *COMMON):  # these get advice of their own
            raise SettingsError(
                f"a provider has no {key!r:.60}; it takes {', '.join(allowed)}. "
                "Other settings go above the first table"
            )
    provider = _accept_provider(name, values)
    if provider.base_url:
        Endpoint(provider.base_url, format=provider.format)  # refuses a bad one
    return provider


def _accept_provider(name: str | None, values: dict[str, Any]) -> Provider:
    if "api_key" in values:
        raise SettingsError(
            "a key is never kept in this file; put it in a variable, "
            "and name that with api_key_env"
        )
    texts = _take_texts(values, _SERVER_TEXTS)
    if name == "anthropic":
        texts.setdefault("format", "anthropic")
    options = accept_options(_take_table(values, "options"))
    for key in values:
        if key in COMMON:
            raise SettingsError(f"{key} belongs in the table of options")
    # The model is checked apart, since its window may be known only to its server.
    model = _take_texts(values, ("model",))
    Settings.of(values)  # refuses a bad one
    return Provider(name, settings=values | model, options=options, **texts)


def _with_underscores(written: dict[str, Any]) -> dict[str, Any]:
    """A name may also be spelt as its flag is."""
    return {name.replace("-", "_"): value for name, value in written.items()}


def _take_texts(values: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    texts = {name: values.pop(name) for name in names if name in values}
    for name, value in texts.items():
        if not (isinstance(value, str) and value.strip()):
            raise SettingsError(
                f"{name} must be a string that is not empty, not {value!r:.60}"
            )
    return texts


def _take_table(values: dict[str, Any], name: str) -> dict[str, Any]:
    table = values.pop(name, {})
    if not isinstance(table, dict):
        raise SettingsError(f"{name} must be a table, not {table!r:.60}")
    return table
