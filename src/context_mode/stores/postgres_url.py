"""Reads a Postgres URL, and refuses a bad one without quoting its password."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict

from context_mode.errors import SettingsError
from context_mode.stores.common import POSTGRES_SCHEMES, check_switch
from context_mode.stores.sql import check_timeout

_OWN_DEFAULTS = {
    "schema": "context_mode",
    "timeout": 10.0,
    "pool_size": 10,
    "scrub": "true",
}

# The URL's query may change these. Longer times would ride out a slow network, and
# keep a turn waiting for longer on a dead server.
_LIBPQ_DEFAULTS = {
    "connect_timeout": "3",
    "keepalives_idle": "10",
    "tcp_user_timeout": "15000",  # milliseconds
    "fallback_application_name": "context-mode",
}

# Postgres would cut a longer name, so that two stores might become one.
_SCHEMA_NAME = re.compile(r"[A-Za-z0-9_-]{1,63}")
_PORTS = re.compile(r"[0-9,]*")
_CREDENTIALS = re.compile(r"[^/?@]*@")


@dataclass(frozen=True, slots=True)
class Options:
    schema: str
    timeout: float
    pool_size: int
    scrub: bool
    libpq: dict[str, Any] = field(repr=False)

    @property
    def place(self) -> str:
        """The server's URL, without credentials or options."""
        host = self.libpq.get("host", "")
        if ":" in host:  # an IPv6 address
            host = f"[{host}]"
        if "port" in self.libpq:
            host += f":{self.libpq['port']}"
        return f"postgresql://{host}/{self.libpq.get('dbname', '')}"


def read_url(url: str, **arguments: object) -> Options:
    """Return a URL's options. Arguments that are not None win over its query."""
    if not isinstance(url, str) or not url.startswith(POSTGRES_SCHEMES):
        raise SettingsError("a Postgres URL must start with postgresql://")
    address, _, query = url.partition("?")
    own: dict[str, Any] = dict(_OWN_DEFAULTS)
    others = []
    for option in filter(None, query.split("&")):
        name, _, value = option.partition("=")
        if name in own:
            own[name] = _like(_OWN_DEFAULTS[name], unquote(value))
        else:
            others.append(option)
    own |= {name: value for name, value in arguments.items() if value is not None}

    libpq = _libpq_options(f"{address}?{'&'.join(others)}")
    return Options(
        schema=_check_schema(own["schema"]),
        timeout=check_timeout(own["timeout"]),
        pool_size=_check_pool_size(own["pool_size"]),
        scrub=check_switch("scrub", own["scrub"]),
        libpq=_LIBPQ_DEFAULTS | libpq,
    )


def _like(default: object, text: str) -> object:
    """Convert a text to the type of a default. If that fails, a check will name it."""
    kind: Any = type(default)
    try:
        return kind(text)
    except ValueError:
        return text


def _libpq_options(url: str) -> dict[str, Any]:
    # The error is raised outside this block, since libpq's own quotes the URL.
    with suppress(psycopg.Error, ValueError):
        options: dict[str, Any] = conninfo_to_dict(url)
        if _is_split_as_meant(url) and _PORTS.fullmatch(options.get("port", "")):
            return options
    raise SettingsError(
        "the Postgres URL is malformed, or has an unknown option. Write "
        "postgresql://user:password@host:5432/database, and percent-encode any of "
        "@ / ? % and spaces in the password."
    )


def _is_split_as_meant(url: str) -> bool:
    """Tell that no piece of a password will be taken for the address, and shown."""
    _, _, rest = url.partition("://")
    credentials = _CREDENTIALS.match(rest)
    if credentials:
        rest = rest[credentials.end() :]
    return "@" not in rest


def _check_schema(schema: object) -> str:
    if not (isinstance(schema, str) and _SCHEMA_NAME.fullmatch(schema)):
        raise SettingsError(
            f"schema must be 1 to 63 letters, digits, - or _, not {schema!r:.80}"
        )
    return schema


def _check_pool_size(size: object) -> int:
    if isinstance(size, bool) or not isinstance(size, int) or size < 1:
        raise SettingsError(
            f"pool_size must be a whole number, 1 or more, not {size!r:.80}"
        )
    return size
