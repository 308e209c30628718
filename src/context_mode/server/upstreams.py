"""The model servers behind this one, each with the operator's key for it."""

from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import urlsplit

from context_mode.llm import Endpoint
from context_mode.llm.summarizer import OPENAI_URL


class _Provider(NamedTuple):
    url: str
    option: str  # that names another server
    key_variable: str
    key_header: str


_PROVIDERS = {
    "openai": _Provider(OPENAI_URL, "--upstream", "OPENAI_API_KEY", "authorization"),
    "anthropic": _Provider(
        "https://api.anthropic.com/v1",
        "--anthropic-upstream",
        "ANTHROPIC_API_KEY",
        "x-api-key",
    ),
    "gemini": _Provider(
        "https://generativelanguage.googleapis.com/v1",
        "--gemini-upstream",
        "GEMINI_API_KEY",
        "x-goog-api-key",
    ),
}


@dataclass(frozen=True, slots=True)
class Upstream:
    """A model server. Its URL stands for our /v1, and /v1beta is beside that."""

    provider: str  # whose option named it, which may not be the only API that it serves
    url: str
    key: str | None = field(repr=False)

    @property
    def option(self) -> str:
        return _PROVIDERS[self.provider].option

    @property
    def key_variable(self) -> str:
        return _PROVIDERS[self.provider].key_variable

    @property
    def is_provider(self) -> bool:
        """Whether it is the provider's own server, which reports no loaded window."""
        return self.url == _PROVIDERS[self.provider].url

    @property
    def credentials(self) -> dict[str, str]:
        """The header that carries the operator's key, if there is one."""
        key = (self.key or "").strip()
        if not key:
            return {}
        header = _PROVIDERS[self.provider].key_header
        if header == "authorization":
            return {header: f"Bearer {key}"}
        return {header: key}


def shared_upstream(url: str | None, key: str | None) -> Upstream:
    """Return the server of OpenAI's API, and of any other that has none of its own."""
    return Upstream("openai", url or OPENAI_URL, key)


def own_upstream(provider: str, url: str | None, key: str | None) -> Upstream:
    """Return the server of one provider's API. Its URL may lack the version."""
    if not url:
        return Upstream(provider, _PROVIDERS[provider].url, key)
    Endpoint(url)  # this checks it
    parts = urlsplit(url.strip())
    root = parts.path.rstrip("/").removesuffix("/v1beta").removesuffix("/v1")
    return Upstream(provider, parts._replace(path=f"{root}/v1").geturl(), key)
