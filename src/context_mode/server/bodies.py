"""Reads the bodies of requests: bounded, inflated, and as JSON."""

import asyncio
import json
import zlib
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any

import zstandard
from fastapi import Request, Response
from fastapi.routing import APIRoute
from starlette.datastructures import MutableHeaders

from context_mode.llm.bodies import COMPRESSIONS, Inflater
from context_mode.server.errors import APIError, malformed


@dataclass(frozen=True, slots=True)
class RequestBody:
    raw: bytes  # as it came
    plain: bytes  # inflated


class JSONRoute(APIRoute):
    """A route that gets its body from `read_body`, as JSON whatever its Content-Type.

    `curl -d` labels JSON as a form. FastAPI minds that because a foreign page can send
    a form, but the guard has refused such pages already.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        if self.body_field is None:
            return handle

        async def read_and_handle(request: Request) -> Response:
            body = await read_body(request)
            return await handle(_JSONRequest(request, body.plain or b"{}"))

        return read_and_handle


class _JSONRequest(Request):
    """A request whose body has been read, and is a JSON object."""

    def __init__(self, request: Request, body: bytes) -> None:
        MutableHeaders(scope=request.scope)["content-type"] = "application/json"
        super().__init__(request.scope, request.receive)
        self._plain = body
        self._fields = parse_object(body)

    async def body(self) -> bytes:
        return self._plain

    async def json(self) -> Any:
        return self._fields


async def read_body(request: Request) -> RequestBody:
    """Read a body that is within --max-body, both as it is sent and once inflated."""
    limit: int = request.app.state.services.config.max_body
    if int(request.headers.get("content-length", 0)) > limit:
        raise _too_large(limit)
    chunks = []
    size = 0
    async for chunk in request.stream():
        size += len(chunk)
        if size > limit:
            raise _too_large(limit)
        chunks.append(chunk)
    raw = b"".join(chunks)

    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding == "identity" or not raw:
        return RequestBody(raw, raw)
    plain = await asyncio.to_thread(_inflate, raw, encoding, limit)
    return RequestBody(raw, plain)


def parse_object(body: bytes) -> dict[str, Any]:
    """Parse a JSON object. Unlike faster parsers, `json` takes lone surrogates."""
    try:
        value = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise malformed(f"the body is not JSON: {error}") from None
    if not isinstance(value, dict):
        raise malformed(f"the body must be a JSON object, not {type(value).__name__}")
    return value


def _inflate(raw: bytes, encoding: str, limit: int) -> bytes:
    if encoding == "zstd":
        return _inflate_zstd(raw, limit)
    if encoding not in COMPRESSIONS:
        raise APIError(
            415,
            "encoding",
            f"Content-Encoding is {encoding!r:.40}; it must be gzip, deflate, zstd or "
            "absent",
        )
    inflater = Inflater(encoding, limit)
    try:
        plain = inflater.feed(raw)
    except zlib.error as error:
        problem = f"the body is not {encoding}, as Content-Encoding says: {error}"
        raise malformed(problem) from None
    if inflater.is_over_limit:
        raise _too_large(limit)
    if not inflater.is_complete:
        raise malformed(f"the body is not one complete {encoding} stream")
    return plain


def _inflate_zstd(raw: bytes, limit: int) -> bytes:
    reader = zstandard.ZstdDecompressor().stream_reader(raw, read_across_frames=True)
    try:
        plain = reader.read(limit + 1)
    except zstandard.ZstdError as error:
        problem = f"the body is not zstd, as Content-Encoding says: {error}"
        raise malformed(problem) from None
    if len(plain) > limit:
        raise _too_large(limit)
    return plain


def _too_large(limit: int) -> APIError:
    message = f"the body is over {limit:,} bytes; send less, or raise --max-body"
    return APIError(413, "too_large", message)
