"""Passes a request on and its response back, less what belongs to one connection."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from urllib.parse import unquote

from fastapi import Request

from context_mode.llm import Endpoint, ModelError
from context_mode.llm.transport import AsyncResponse
from context_mode.server.callers import Caller
from context_mode.server.errors import malformed, to_api_error
from context_mode.server.metrics import Metrics
from context_mode.server.responses import Header, ResponseWriter
from context_mode.server.upstreams import Upstream

OUR_PREFIX = b"x-context-mode"

_HOP_BY_HOP = {
    b"connection",
    b"keep-alive",
    b"proxy-authenticate",
    b"proxy-authorization",
    b"proxy-connection",
    b"te",
    b"trailer",
    b"transfer-encoding",
    b"upgrade",
}
_NOT_SENT = _HOP_BY_HOP | {
    b"content-length",
    # A browser's cookies for this host are those of other local applications.
    b"cookie",
    b"expect",
    b"host",
    b"origin",
    b"referer",
}
_NOT_RETURNED = _HOP_BY_HOP | {
    b"alt-svc",
    b"date",
    b"server",
    b"set-cookie",
    b"strict-transport-security",
}
# The dashboard shares this origin, so a file from the upstream must not run as a page.
_SANDBOX_HEADERS = [
    (b"content-security-policy", b"sandbox; default-src 'none'"),
    (b"x-content-type-options", b"nosniff"),
]
# Some server takes each of these for the end of a path's segment.
_SEGMENT_END = re.compile(r"[/\\;]")


def upstream_target(request: Request, upstream: Endpoint) -> str:
    """Return the upstream's path and query for a request under /v1 or /v1beta."""
    path: str = request.scope["path"]
    query: bytes = request.scope["query_string"]
    # A gateway and the server behind it may each decode the path.
    segments = _SEGMENT_END.split(unquote(unquote(path)))
    if ".." in segments or "#" in path or b"#" in query:
        raise malformed("the path may not lead out of the API")
    if path.startswith("/v1/"):
        return upstream.target(path.removeprefix("/v1"), query)
    return upstream.native_target(path, query)


def request_headers(
    request: Request, caller: Caller, without: Iterable[bytes] = ()
) -> list[Header]:
    """Return the headers to send upstream, with the key that this caller may use."""
    credentials = [
        (name.encode(), value.encode()) for name, value in caller.credentials.items()
    ]
    connection = request.headers.get("connection", "").encode("latin-1")
    dropped = set(_NOT_SENT)
    dropped.update(without)
    dropped.update(connection.lower().replace(b",", b" ").split())
    dropped.update(name for name, _ in credentials)

    headers = []
    for name, value in request.headers.raw:
        if name not in dropped and not name.startswith(OUR_PREFIX):
            headers.append((name, value.strip()))
    return headers + credentials


def response_headers(response: AsyncResponse) -> list[Header]:
    """Return the upstream's headers that the caller may have."""
    headers = list(_SANDBOX_HEADERS)
    for name, value in response.headers.raw:
        name = name.lower()
        if name in _NOT_RETURNED or name.startswith((b"access-control-", OUR_PREFIX)):
            continue
        headers.append((name, value))
    return headers


async def copy_body(response: AsyncResponse, writer: ResponseWriter) -> None:
    """Relay what is left of a body, each chunk as it comes."""
    while not response.at_end:
        await writer.write(await response.read())


async def copy_response(
    response: AsyncResponse, writer: ResponseWriter, our_headers: Iterable[Header] = ()
) -> None:
    await writer.start(response.status, [*response_headers(response), *our_headers])
    await copy_body(response, writer)


@contextmanager
def reporting_failures(
    writer: ResponseWriter, upstream: Upstream, metrics: Metrics
) -> Iterator[None]:
    """Count a failure of the upstream, and let the caller know of it.

    Once the status has gone out, the only way is to break the caller's connection too.
    """
    try:
        yield
    except ModelError as error:
        metrics.count_fault(error.kind)
        if not writer.started:
            raise to_api_error(error, upstream.option) from None
        writer.abort()
