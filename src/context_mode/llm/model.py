"""The blocking client of a model server: models, completions and streams."""

import math
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self

from context_mode.errors import SettingsError
from context_mode.formats.provider import field_at
from context_mode.formats.replies import Delta, Reply
from context_mode.formats.streams import objects_at
from context_mode.llm import bodies
from context_mode.llm.endpoint import Endpoint
from context_mode.llm.failures import ModelError, timeout_error
from context_mode.llm.replies import ResponseReader
from context_mode.messages.values import Payload

if TYPE_CHECKING:
    import httpx2

    from context_mode.llm.transport import HTTPClient


class ModelClient:
    """A client that threads may share. Every failure is a ModelError; none is retried.

    `timeout` is in seconds: for a whole plain reply, or for a silence within a stream.
    A local model may take minutes to read a long prompt. Messages and replies are in
    the server's `format`, and in each a system prompt is the first message.
    """

    def __init__(
        self,
        base_url: str,
        api_key: str | None = None,
        timeout: float = 600.0,
        format: str = "chat",
    ) -> None:
        if not (isinstance(timeout, int | float) and 0 < timeout < math.inf):
            raise SettingsError(
                f"timeout is {timeout!r}; it must be a positive number of seconds"
            )
        self.endpoint = Endpoint(base_url, api_key, format)
        self.timeout = timeout
        self._http: HTTPClient | None = None
        self._lock = threading.Lock()

    def __repr__(self) -> str:
        return f"ModelClient({str(self.endpoint)!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            if self._http is not None:
                self._http.close()
                self._http = None

    def models(self) -> list[str]:
        """Return the names of the server's models."""
        query = b""
        if self.endpoint.format == "anthropic":
            query = b"limit=1000"  # its pages have only 20 by default
        listing = self.get(self.endpoint.target("/models", query))
        has_data = isinstance(field_at(listing, "data"), list)
        if not has_data and field_at(listing, "object") != "list":
            cause = f"the answer from {self.endpoint} is not a list of models"
            raise ModelError("malformed", cause, status=200)
        names = [model.get("id") for model in objects_at(listing, "data")]
        return [name for name in names if isinstance(name, str)]

    def get(self, target: str) -> Any:
        """Return the JSON at one of the endpoint's targets, or None if it has none."""
        headers = bodies.COMMON_HEADERS | self.endpoint.headers
        with self._connect().request("GET", target, headers) as response:
            reader = self._reader_for(response)
            self._read_whole(response, reader)
        return reader.json()

    def complete(
        self, messages: Sequence[Payload], model: str | None, **fields: object
    ) -> Reply:
        """Return the model's reply. `fields` that are not None go into the request."""
        with self._post(messages, model, fields, stream=False) as response:
            reader = self._reader_for(response)
            self._read_whole(response, reader)
        return reader.reply()

    def stream(
        self, messages: Sequence[Payload], model: str | None, **fields: object
    ) -> Generator[Delta | Reply, None, None]:
        """Yield each Delta as it arrives, then the Reply.

        Closing the generator hangs up, which stops the model.
        """
        with self._post(messages, model, fields, stream=True) as response:
            reader = self._reader_for(response, asked_to_stream=True)
            if reader.is_stream:
                yield from _read_deltas(response, reader)
            else:
                self._read_whole(response, reader)
        reply = reader.reply()
        if not reader.is_stream:
            yield Delta(reply.text, reply.reasoning)
        yield reply

    def _connect(self) -> "HTTPClient":
        # httpx2 is slow to import, and most uses of the library never call a model.
        from context_mode.llm.transport import HTTPClient

        with self._lock:
            if self._http is None:
                self._http = HTTPClient(self.endpoint, self.timeout)
            return self._http

    @contextmanager
    def _post(
        self,
        messages: Sequence[Payload],
        model: str | None,
        fields: dict[str, object],
        *,
        stream: bool,
    ) -> Iterator["httpx2.Response"]:
        if self.endpoint.format == "anthropic":
            target = self.endpoint.target(bodies.MESSAGES_ROUTE)
            body = bodies.anthropic_body(messages, model, fields, stream=stream)
        else:
            target = self.endpoint.target(bodies.CHAT_ROUTE)
            body = bodies.chat_body(messages, model, fields, stream=stream)
        headers = bodies.JSON_HEADERS | self.endpoint.headers
        with self._connect().request("POST", target, headers, body) as response:
            yield response

    def _reader_for(
        self, response: "httpx2.Response", *, asked_to_stream: bool = False
    ) -> ResponseReader:
        return ResponseReader(
            response.status_code,
            response.headers,
            self.endpoint,
            asked_to_stream=asked_to_stream,
            format=self.endpoint.format,
        )

    def _read_whole(self, response: "httpx2.Response", reader: ResponseReader) -> None:
        # A server that trickles keep-alive bytes never trips the time-out of one read.
        deadline = time.monotonic() + self.timeout
        for chunk in response.iter_raw():
            reader.feed(chunk)
            if reader.done:
                return
            if time.monotonic() > deadline:
                raise timeout_error(self.endpoint, self.timeout)


def _read_deltas(
    response: "httpx2.Response", reader: ResponseReader
) -> Iterator[Delta]:
    for chunk in response.iter_raw():
        yield from reader.feed(chunk)
        if reader.done:
            return
