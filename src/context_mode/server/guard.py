"""Who may call: the checks of each request's Host, Origin and token."""

import hmac
from urllib.parse import quote, unquote_to_bytes, urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from context_mode.server.config import Config, is_address, is_loopback
from context_mode.server.errors import APIError

CHALLENGE = {"www-authenticate": "Bearer"}

_OWN_HEADER = b"x-context-mode-token"
# The headers in which the SDKs send an API key, and what comes before the key.
_KEY_PREFIXES = {
    b"authorization": b"Bearer ",
    b"api-key": b"",
    b"x-api-key": b"",
    b"x-goog-api-key": b"",
}
# What the owner's token guards. /chat asks for it only of a conversation with a user.
_OWNER_ROUTES = ("/conversations", "/proxied", "/users")
_HAS_TOKEN = "context_mode.has_token"  # a key of the ASGI scope


def has_token(scope: Scope) -> bool:
    """Tell whether this request showed the server's token."""
    return bool(scope.get(_HAS_TOKEN))


def token_needed(what: str) -> APIError:
    message = (
        f"{what} needs the server's token: give it as the API key, or as "
        '"Authorization: Bearer TOKEN". Without --token, it is in the dashboard link '
        "that the server printed."
    )
    return APIError(401, "token", message, headers=CHALLENGE)


class Guard:
    """Refuses foreign requests, and takes the token out of the rest.

    Nothing behind it sees the token, so nothing can send it on.
    """

    def __init__(self, app: ASGIApp, config: Config, token: str) -> None:
        self._app = app
        self._config = config
        self._token = token.encode()
        self._allowed_names = {_hostname(host) for host in config.allowed_hosts}
        self._allowed_names.discard("")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            self._check_source(Headers(scope=scope))
            _take_from_headers(scope, self._token)
            _take_from_query(scope, self._token)
            if not has_token(scope) and self._is_guarded(scope["path"]):
                raise token_needed("this route")
        await self._app(scope, receive, send)

    def _is_guarded(self, path: str) -> bool:
        if self._config.token:
            return not _is_public(path)
        return path.startswith(_OWNER_ROUTES)

    def _check_source(self, headers: Headers) -> None:
        # A web page can reach loopback, directly or by pointing its own name there.
        host = headers.get("host", "")
        if not self._is_our_name(_hostname(host)):
            raise APIError(
                403,
                "foreign_host",
                f"the Host {host!r:.80} is not this server; if it is, add --allow-host",
            )
        origin = headers.get("origin")
        if origin is not None and not self._is_our_page(origin, host):
            message = f"a page from {origin!r:.80} may not call this server"
            raise APIError(403, "foreign_origin", message)

    def _is_our_name(self, name: str) -> bool:
        if not name:
            return False
        if is_loopback(name) or name in self._allowed_names:
            return True
        if name == self._config.host.lower():
            return True
        # Unlike a name, an address can't have been pointed here by someone else.
        return is_address(name) and not is_loopback(self._config.host)

    def _is_our_page(self, origin: str, host: str) -> bool:
        authority = origin.partition("://")[2]
        if authority.lower() == host.lower():
            return True
        return _hostname(authority) in self._allowed_names


def _take_from_headers(scope: Scope, token: bytes) -> None:
    """Remove every header that holds the token, but for a key that follows it."""
    headers = []
    for name, value in scope["headers"]:
        own_key = _after_token(value, token)
        if own_key is None or name == b"host":
            headers.append((name, value))
            continue
        if name == _OWN_HEADER:
            name = b"authorization"
        if name in _KEY_PREFIXES:
            scope[_HAS_TOKEN] = True
            if own_key:
                headers.append((name, _KEY_PREFIXES[name] + own_key))
    scope["headers"] = headers


def _take_from_query(scope: Scope, token: bytes) -> None:
    """Do the same for `key=`, where Gemini's API also takes a key."""
    pairs = []
    for pair in scope["query_string"].split(b"&"):
        name, _, value = pair.partition(b"=")
        own_key = _after_token(unquote_to_bytes(value), token)
        if name != b"key" or own_key is None:
            pairs.append(pair)
            continue
        scope[_HAS_TOKEN] = True
        if own_key:
            pairs.append(b"key=" + quote(own_key).encode())
    scope["query_string"] = b"&".join(pairs)


def _after_token(value: bytes, token: bytes) -> bytes | None:
    """Return the KEY of "TOKEN:KEY", no bytes for "TOKEN", and None for all else."""
    scheme, space, credentials = value.partition(b" ")
    if space and scheme.lower() == b"bearer":
        value = credentials.strip()
    if not hmac.compare_digest(value[: len(token)], token):
        return None
    rest = value[len(token) :]
    if rest and not rest.startswith(b":"):
        return None
    return rest.removeprefix(b":")


def _is_public(path: str) -> bool:
    return path in ("/", "/healthz") or path.startswith("/static/")


def _hostname(authority: str) -> str:
    """Return the name in "name:port", or "" if the text holds anything more."""
    try:
        parts = urlsplit(f"//{authority}")
    except ValueError:
        return ""
    if parts.netloc != authority or "@" in authority:
        return ""
    return parts.hostname or ""
