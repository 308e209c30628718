"""Who calls, as far as the upstream is concerned."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field

from context_mode.server.errors import malformed

_KEY_HEADERS = ("authorization", "api-key", "x-api-key", "x-goog-api-key")
_SALT = os.urandom(16)


@dataclass(frozen=True, slots=True)
class Caller:
    # A salted hash of the caller's key, which is all of it that outlasts the request.
    scope: bytes
    # The headers that carry a key upstream.
    credentials: dict[str, str] = field(repr=False)

    @classmethod
    def of(
        cls, headers: Mapping[str, str], query_key: str | None, lent: Mapping[str, str]
    ) -> "Caller":
        """Read a request's keys. One that brings none gets the `lent` headers.

        Gemini's API also takes a key in the query, which is relayed as it came.
        """
        credentials = {}
        for name in _KEY_HEADERS:
            value = headers.get(name)
            if value is None:
                continue
            if not (value.isascii() and value.isprintable()):
                raise malformed(
                    "the API key holds a character outside ASCII: copy it again"
                )
            credentials[name] = value.strip()

        keys = repr((credentials, query_key)).encode()
        digest = hashlib.blake2b(keys, key=_SALT, digest_size=16)
        if not credentials and not query_key:
            credentials = dict(lent)
        return cls(digest.digest(), credentials)

    @property
    def key(self) -> str | None:
        """The first of the keys, without its "Bearer"."""
        if not self.credentials:
            return None
        first, *_ = self.credentials.values()
        return first.rpartition(" ")[2]
