"""What the operator chose, checked once at the start."""

import ipaddress
import re
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import parse_qs, urlsplit

from context_mode.errors import SettingsError
from context_mode.llm import Endpoint
from context_mode.planning.settings import Settings
from context_mode.server.upstreams import Upstream, own_upstream, shared_upstream
from context_mode.stores import Store

_VISIBLE_ASCII = re.compile(r"[!-~]+")


@dataclass(frozen=True, kw_only=True)
class Config:
    """The server's options, as docs/server.md describes them. Times are in seconds."""

    host: str = "127.0.0.1"
    port: int = 8000
    workers: int = 1
    upstream: str | None = None
    anthropic_upstream: str | None = None
    gemini_upstream: str | None = None
    # With False, an API that has no server of its own is refused, and `upstream` gets
    # neither its requests nor its callers' keys.
    share_upstream: bool = True
    # The operator's key for each of those.
    api_key: str | None = field(default=None, repr=False)
    anthropic_api_key: str | None = field(default=None, repr=False)
    gemini_api_key: str | None = field(default=None, repr=False)
    # What every caller must show to this server.
    token: str | None = field(default=None, repr=False)
    # Without that, this one guards what users said. By default it is kept in a file.
    owner_token: str | None = field(default=None, repr=False)
    allowed_hosts: tuple[str, ...] = ()
    model: str | None = None
    budget: int | None = None
    window: int | None = None
    system: str | None = None
    mode: str = "auto"
    tokenizer: str | None = None
    summarizer: str | None = None
    # A store's URL may hold a password.
    store: str | Store | None = field(default=None, repr=False)
    keep_proxied: bool = False
    observe: bool = False
    cache_marks: bool | None = None
    cache_size: int = 1600  # in megabytes
    max_body: int = 32_000_000
    timeout: float = 600.0
    sweep_every: float = 20 * 60

    def __post_init__(self) -> None:
        # Making the settings checks them.
        Settings.of({"budget": self.budget, "window": self.window, "mode": self.mode})
        self._check_access()
        for upstream in self.upstreams.values():
            self._check_upstream(upstream)

    @cached_property
    def upstreams(self) -> dict[str, Upstream]:
        """Where the requests in each provider's API go, if they go anywhere."""
        shared = shared_upstream(self.upstream, self.api_key)
        upstreams = {"openai": shared}
        for provider, url, key in (
            ("anthropic", self.anthropic_upstream, self.anthropic_api_key),
            ("gemini", self.gemini_upstream, self.gemini_api_key),
        ):
            if url or not self.upstream:
                upstreams[provider] = own_upstream(provider, url, key)
            elif self.share_upstream:
                upstreams[provider] = shared
        return upstreams

    def _check_access(self) -> None:
        for token in (self.token, self.owner_token):
            if token is not None and not _VISIBLE_ASCII.fullmatch(token):
                raise SettingsError(
                    "the token must be printable ASCII without spaces, since it "
                    "travels in a header"
                )
        if not self.token and not is_loopback(self.host):
            raise SettingsError(
                f"anyone who can reach {self.host or 'this machine'} could call the "
                "model. Set a token (CONTEXT_MODE_TOKEN or --token), or listen "
                "on 127.0.0.1."
            )

    def _check_upstream(self, upstream: Upstream) -> None:
        endpoint = Endpoint(upstream.url, upstream.key)
        parts = urlsplit(upstream.url.strip())
        has_key = any(name.lower().endswith("key") for name in parse_qs(parts.query))
        if has_key or "@" in parts.netloc:
            raise SettingsError(
                "the upstream's URL holds a password or a key, which every caller "
                f"would borrow; put the key in {upstream.key_variable} instead"
            )
        if endpoint.is_loopback and endpoint.origin.port == self.port:
            raise SettingsError(
                f"the upstream {endpoint} has this server's own port, so it would "
                f"call itself. Give the model server's URL in {upstream.option}, or "
                "choose another --port."
            )


def is_address(host: str) -> bool:
    """Tell whether a host is an IP address rather than a name."""
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
