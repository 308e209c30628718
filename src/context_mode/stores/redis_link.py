"""The connection to Redis: its URL, its script, and errors that hide the password.

redis-py is an extra, so it is imported only once a URL asks for it.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, urlsplit

from context_mode.errors import (
    MissingExtraError,
    SettingsError,
    StoreError,
    StoreUnavailableError,
)
from context_mode.stores.common import REDIS_SCHEMES, without_password

Argument = bytes | str | float

_SCRIPT_PATH = Path(__file__).with_name("redis.lua")
_OWN_OPTIONS = ("prefix", "retention", "allow_volatile", "scrub")

# The URL's query may change these. Longer timeouts, in seconds, would ride out a slow
# server, and keep a turn waiting for longer on a dead one.
_DEFAULT_OPTIONS = {
    "socket_connect_timeout": 2.0,
    "socket_timeout": 3.0,
    "max_connections": 10_000,  # a full pool refuses a call; it does not queue it
    "protocol": 2,
}

# Refusals that pass by themselves, and that redis-py has no class for.
_TEMPORARY_REFUSALS = ("BUSY", "MISCONF", "NOREPLICAS")
# The script's own refusal, which goes on with the format found and the one it reads.
_FORMAT_REFUSAL = "FORMAT "


class RedisLink:
    """A pool of connections that run redis.lua.

    It connects at the first call, and again after a failure or a fork.
    """

    def __init__(self, url: str) -> None:
        _check_scheme(url)
        try:
            import redis
            from redis.backoff import NoBackoff
            from redis.retry import Retry
        except ImportError as error:
            raise MissingExtraError("redis") from error

        options: dict[str, Any] = _DEFAULT_OPTIONS | _parse_url(url)
        self.own_options: dict[str, str] = {
            name: options.pop(name) for name in _OWN_OPTIONS if name in options
        }
        self.place = _public_url(urlsplit(url).scheme, options)
        self._password = options.get("password")

        # Never send a call twice. If only its answer was lost, a second append would
        # report False for events that were written.
        options["retry"] = Retry(NoBackoff(), 0)
        options["decode_responses"] = False
        try:
            self._pool = redis.ConnectionPool(**options)
            # This does not connect. It checks the options, to name a bad one at once.
            self._pool.connection_class(**self._pool.connection_kwargs)
        except (TypeError, ValueError, redis.RedisError) as error:
            cause = without_password(str(error), self._password)
            raise SettingsError(
                f"the Redis URL has an option that can't be used: {cause}"
            ) from None

        self._client = redis.Redis(connection_pool=self._pool)
        self._script = self._client.register_script(_SCRIPT_PATH.read_bytes())
        self._failures = (redis.RedisError, OSError)

    def run(self, *arguments: Argument) -> Any:
        """Run the script once, and return its answer."""
        with self.client():
            return self._script(args=arguments)

    @contextmanager
    def client(self) -> Iterator[Any]:
        """Lend redis-py's client. Whatever goes wrong with it is a StoreError."""
        try:
            yield self._client
        except self._failures as error:
            # Not chained, since redis-py's own error might quote the password.
            raise self._explain(error) from None

    def close(self) -> None:
        # Other threads may be in the middle of a call.
        self._pool.disconnect(inuse_connections=False)

    def _explain(self, error: Exception) -> StoreError:
        """Translate an error of redis-py or the system into one with the way out."""
        from redis.exceptions import (
            AuthenticationError,
            NoPermissionError,
            OutOfMemoryError,
        )

        cause = without_password(str(error), self._password)
        if isinstance(error, AuthenticationError | NoPermissionError):
            return StoreError(
                f"Redis at {self.place} refused access: {cause}. "
                "Check the URL's user and password."
            )
        if isinstance(error, OutOfMemoryError):
            return StoreUnavailableError(
                f"Redis at {self.place} is out of memory. "
                "Raise its maxmemory, or delete some conversations."
            )
        if _is_temporary(error):
            return StoreUnavailableError(
                f"Redis at {self.place} is unavailable: {cause}. "
                "Try again when it is back."
            )
        if str(error).startswith(_FORMAT_REFUSAL):
            formats = str(error).removeprefix(_FORMAT_REFUSAL)
            found, _, known = formats.rpartition(" ")
            return StoreError(
                f"the keys in Redis at {self.place} have format {found}, but this "
                f"context-mode reads format {known}, so they were left as they are. "
                "Upgrade context-mode, or choose another prefix."
            )
        return StoreError(
            f"Redis at {self.place} refused a call: {cause}. "
            "It must be Redis 7 or later, not a cluster."
        )


def _is_temporary(error: Exception) -> bool:
    from redis import exceptions

    outages = (
        exceptions.ConnectionError,
        exceptions.MasterDownError,
        exceptions.ReadOnlyError,
        exceptions.TimeoutError,
        OSError,
    )
    return isinstance(error, outages) or str(error).startswith(_TEMPORARY_REFUSALS)


def _check_scheme(url: object) -> None:
    if not isinstance(url, str) or not url.startswith(REDIS_SCHEMES):
        raise SettingsError(
            "a Redis URL must start with redis://, rediss:// or unix://"
        )


def _parse_url(url: str) -> dict[str, Any]:
    """Return the options that a URL gives, or refuse it without quoting it."""
    from redis.connection import parse_url

    # The error is raised outside this block, since a ValueError quotes the URL.
    with suppress(ValueError):
        options: dict[str, Any] = parse_url(url)  # type: ignore[no-untyped-call]
        if _is_well_formed(urlsplit(url)):
            return options
    raise SettingsError(
        "the Redis URL is malformed. Write redis://user:password@host:6379/0 or "
        "unix:///path/to/socket, and percent-encode any of @ / ? # [ ] in the password."
    )


def _is_well_formed(url: SplitResult) -> bool:
    """Tell whether a URL was split where its writer meant.

    A "/", "?" or "#" in a password ends the host early, and a piece of the password is
    then taken for the address.
    """
    if url.scheme == "unix":
        _, _, host = url.netloc.rpartition("@")
        return url.path != "" and host == ""
    if "@" in url.query or "@" in url.fragment:
        return False
    database = url.path.strip("/")
    return database == "" or database.isdecimal()


def _public_url(scheme: str, options: dict[str, Any]) -> str:
    """Write the server's URL, without credentials or options."""
    database = options.get("db", 0)
    if scheme == "unix":
        return f"unix://{options['path']}?db={database}"
    host = options.get("host", "localhost")
    if ":" in host:  # an IPv6 address
        host = f"[{host}]"
    port = options.get("port", 6379)
    return f"{scheme}://{host}:{port}/{database}"
