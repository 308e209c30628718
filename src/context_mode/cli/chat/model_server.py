"""The server of the provider in use: its key, its models and their windows."""

import os
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from context_mode import ModelError, ModelSummarizer, SettingsError, probe
from context_mode.cli.chat.providers import OWN_URLS
from context_mode.cli.config import Provider, config_path
from context_mode.cli.sampling import Options
from context_mode.llm import Delta, ModelClient, Reply
from context_mode.llm.summarizer import OPENAI_URL
from context_mode.messages.models import facts_of
from context_mode.messages.values import Payload

_MOST_NAMED = 12  # models, in an error that asks for a choice


class ModelServer:
    def __init__(self, provider: Provider) -> None:
        self.provider = provider
        self.format = provider.format
        self._url = provider.base_url
        self._key = os.environ.get(provider.api_key_env or "", "")
        self._client = ModelClient(self._url, self._key, format=self.format)

    def __str__(self) -> str:
        return str(self._client.endpoint)

    @property
    def is_local(self) -> bool:
        return self._client.endpoint.is_loopback

    @property
    def _lacks_key(self) -> bool:
        """Whether it is OpenAI or Anthropic, which would only refuse what is sent."""
        endpoint = self._client.endpoint
        return str(self) in OWN_URLS.values() and not endpoint.credentials

    def require_usable(self) -> None:
        """Keep the words of someone who chose no server from going to OpenAI."""
        if not self._lacks_key:
            return
        if self.provider.name or self.provider.api_key_env != "OPENAI_API_KEY":
            raise SettingsError(f"{self} needs a key. {self._key_advice()}")
        raise SettingsError(
            "no model server is named. Give --base-url (llama.cpp: "
            "http://localhost:8080/v1, Ollama: http://localhost:11434/v1). For OpenAI, "
            "set OPENAI_API_KEY; for Claude, set ANTHROPIC_API_KEY and give "
            f"-p anthropic. To make it last, put base_url in {config_path()}"
        )

    def models(self) -> list[str]:
        self.require_usable()
        with self._advising():
            return self._client.models()

    def only_model(self) -> str:
        names = self.models()
        if len(names) == 1:
            return names[0]
        if not names:
            raise SettingsError(
                f"the server at {self} lists no models; "
                "load one there, or name one with -m"
            )
        shown = ", ".join(names[:_MOST_NAMED])
        if len(names) > _MOST_NAMED:
            shown += ", …"
        raise SettingsError(
            f"the server has {len(names)} models ({shown}); "
            "choose one with -m, or /model in the chat"
        )

    def window(self, model: str) -> int | None:
        """Return the window that the model was loaded with, if we need to ask."""
        if facts_of(model).window and not self.is_local:
            return None  # it is a hosted model that we know
        return probe(self._url, model, api_key=self._key, format=self.format)

    def summarizer(self) -> ModelSummarizer | None:
        model = self.provider.summarizer
        if model is None or self._lacks_key:
            return None
        return ModelSummarizer(
            model, base_url=self._url, api_key=self._key, format=self.format
        )

    def stream(
        self, messages: list[Payload], model: str | None, options: Options
    ) -> Generator[Delta | Reply, None, None]:
        fields = {self._field_for(name): value for name, value in options.items()}
        with self._advising():
            yield from self._client.stream(messages, model, **fields)

    def _field_for(self, option: str) -> str:
        """Return the name that this server has for a sampling option."""
        if option == "stop" and self.format == "anthropic":
            return "stop_sequences"
        is_openai = self._client.endpoint.origin.host == urlsplit(OPENAI_URL).hostname
        if option == "max_tokens" and is_openai:
            # OpenAI's newer models refuse the name that every other server expects.
            return "max_completion_tokens"
        return option

    @contextmanager
    def _advising(self) -> Iterator[None]:
        """Make an error's advice name this provider's own variable and table."""
        name = self.provider.name
        try:
            yield
        except ModelError as error:
            if error.kind == "key":
                error.advice = self._key_advice()
            elif error.kind == "unreachable" and name:
                error.advice = f"Start it, or correct the base URL of {name}."
            elif error.kind in ("route", "malformed") and self.format == "anthropic":
                error.advice = "Check that the base URL is that of Anthropic's API."
            raise

    def _key_advice(self) -> str:
        variable = self.provider.api_key_env
        if variable is None:
            return (
                "Put its key in a variable, and name that with api_key_env beside its "
                f"base_url in {config_path()}."
            )
        if not self._key:
            return f"Set {variable} to its key."
        return f"Check the key in {variable}, and that it belongs to this server."
