"""The upstream's response to a proxied call, on its way to the caller."""

import asyncio

from context_mode.llm import ModelError
from context_mode.llm.replies import ResponseReader
from context_mode.llm.transport import AsyncResponse
from context_mode.server import relay
from context_mode.server.apis import API
from context_mode.server.errors import to_api_error
from context_mode.server.responses import Header, ResponseWriter
from context_mode.server.tasks import stop

# A 200 may turn out to be an overflow, so the status waits for the first bytes. A
# longer wait would allow more retries, and leave the caller in doubt for longer.
_OPENING_SECONDS = 2.0


class RelayedReply:
    """Relays a response, while `reader` reads along."""

    def __init__(
        self,
        api: API,
        response: AsyncResponse,
        reader: ResponseReader,
        writer: ResponseWriter,
        our_headers: list[Header],
    ) -> None:
        self._api = api
        self._response = response
        self._reader = reader
        self._writer = writer
        self._headers = relay.response_headers(response) + our_headers
        self._unsent = bytearray()

    async def read_opening(self) -> None:
        """Read all of a failed response, or else the first bytes that say something."""
        if self._reader.failed:
            while not self._reader.done:
                await self._read()
            return
        # A time-out would cancel the read, and that closes the connection.
        reading = asyncio.create_task(self._read_while_blank())
        try:
            await asyncio.wait([reading], timeout=_OPENING_SECONDS)
            if not reading.done():
                await self._flush()
            await reading
        finally:
            await stop(reading)

    async def relay_answer(self) -> None:
        """Relay the response until its answer is complete, or proves to be empty."""
        while not self._reader.said_nothing:
            await self._flush()
            if self._reader.done:
                return
            await self._read()

    async def relay_rest(self) -> None:
        """Relay what follows the answer. If there was none, tell the caller so."""
        if self._reader.said_nothing:
            cause = "the model server answered 200 and then said nothing"
            error = ModelError("empty", cause)
            if not self._writer.started:
                raise error
            if self._can_add_event():
                event = self._api.error_event(to_api_error(error))
                await self._writer.write(b"\n\n" + event)
                return
            await self._flush()
        await relay.copy_body(self._response, self._writer)

    def _can_add_event(self) -> bool:
        headers = self._response.headers
        is_fixed = "content-length" in headers or "content-encoding" in headers
        return self._reader.is_stream and not is_fixed

    async def _read_while_blank(self) -> None:
        while self._reader.is_blank and not self._reader.done:
            await self._read()
            if self._writer.started:
                return

    async def _read(self) -> None:
        chunk = await self._response.read()
        self._reader.feed(chunk, last=self._response.at_end)
        self._unsent += chunk

    async def _flush(self) -> None:
        """Send what has been read, after the status if that has not gone out yet."""
        if not self._writer.started:
            await self._writer.start(self._response.status, self._headers)
        chunk = bytes(self._unsent)
        self._unsent.clear()
        await self._writer.write(chunk)
