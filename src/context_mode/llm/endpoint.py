"""Where a model server is, and the key that it takes."""

import base64
import ipaddress
import string
from typing import NamedTuple
from urllib.parse import SplitResult, quote, unquote, urlsplit

from context_mode.errors import SettingsError

_DEFAULT_PORTS = {"http": 80, "https": 443}
# Local servers take placeholders such as "x". Hiding those would garble every message.
_SHORTEST_SECRET = 6
_ANTHROPIC_VERSION = "2023-06-01"

SPOKEN_FORMATS = ("chat", "anthropic")  # those in which we write requests ourselves


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int


class Endpoint:
    """A checked base URL and key, and the format of the API there.

    As text it is the URL without its password and its query, where keys also travel.
    """

    def __init__(
        self, base_url: str, api_key: str | None = None, format: str = "chat"
    ) -> None:
        if format not in SPOKEN_FORMATS:
            raise SettingsError(
                f"a model server's format must be {' or '.join(SPOKEN_FORMATS)}, "
                f"not {format!r:.60}"
            )
        self.format = format
        parts = _split_url(base_url)
        if parts is None:
            raise SettingsError(
                "the base URL must be an http:// or https:// address, such as "
                "http://localhost:8080/v1"
            )
        self._parts = parts
        self._path = parts.path.rstrip("/")
        if format == "anthropic":
            # Anthropic's own clients take a base URL without the version.
            self._path = self._path.removesuffix("/v1") + "/v1"
        self._key = (api_key or "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise SettingsError(
                "the API key holds a line break or a character outside ASCII: "
                "copy it again"
            )

    def __repr__(self) -> str:
        return f"{self._parts.scheme}://{self.authority}{self._path}"

    @property
    def authority(self) -> str:
        """The host and the port, as the URL has them."""
        return self._parts.netloc.rpartition("@")[2]

    @property
    def origin(self) -> Origin:
        scheme = self._parts.scheme
        port = self._parts.port or _DEFAULT_PORTS[scheme]
        return Origin(scheme, self._parts.hostname or "", port)

    @property
    def is_loopback(self) -> bool:
        host = self.origin.host
        try:
            address = ipaddress.ip_address(host)
        except ValueError:
            return host == "localhost" or host.endswith(".localhost")
        # Servers print 0.0.0.0 as their address, and people paste it.
        return address.is_loopback or address.is_unspecified

    @property
    def credentials(self) -> dict[str, str]:
        """The header that carries the URL's user and password, or else the key."""
        user = self._parts.username or ""
        password = self._parts.password or ""
        if user or password:
            login = unquote(f"{user}:{password}").encode()
            return {"authorization": f"Basic {base64.b64encode(login).decode()}"}
        if not self._key:
            return {}
        if self.format == "anthropic":
            return {"x-api-key": self._key}
        return {"authorization": f"Bearer {self._key}"}

    @property
    def headers(self) -> dict[str, str]:
        """The headers that the API needs on every request."""
        if self.format == "anthropic":
            return self.credentials | {"anthropic-version": _ANTHROPIC_VERSION}
        return self.credentials

    def target(self, route: str, query: bytes = b"") -> str:
        """Return the path and query for a route of the API, such as "/models"."""
        return self._join_target(self._path + route, query)

    def native_target(self, route: str, query: bytes = b"") -> str:
        """Return the path and query for a server's own route, which is beside /v1."""
        return self._join_target(self._path.removesuffix("/v1") + route, query)

    def redact(self, text: str) -> str:
        """Hide our secrets in a text, since some servers quote a refused key."""
        key_in_query = self._parts.query.rpartition("key=")[2].partition("&")[0]
        for secret in (self._key, self._parts.password, key_in_query):
            if secret and len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, "[key]")
        return text

    def _join_target(self, path: str, query: bytes) -> str:
        target = path.encode()
        queries = [part for part in (self._parts.query.encode(), query) if part]
        if queries:
            target += b"?" + b"&".join(queries)
        # Only what HTTP can't carry is escaped, so a relayed target stays as it came.
        return quote(target, safe=string.punctuation)


def _split_url(base_url: object) -> SplitResult | None:
    """Return the parts of a URL, or None unless it is a usable HTTP address."""
    if not isinstance(base_url, str) or not base_url.strip().isprintable():
        return None
    try:
        parts = urlsplit(base_url.strip())
        port = parts.port
    except ValueError:
        return None
    if parts.scheme not in _DEFAULT_PORTS or not parts.hostname or port == 0:
        return None
    return parts
