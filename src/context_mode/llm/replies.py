"""Turns a model server's response into a reply or a ModelError, without I/O."""

import zlib
from collections.abc import Mapping
from typing import Any

from context_mode.formats.replies import END_OF_STREAM, Delta, Reply
from context_mode.formats.reply_formats import REPLY_FORMATS
from context_mode.formats.streams import parse_json, reports_error
from context_mode.llm.bodies import Inflater
from context_mode.llm.endpoint import Endpoint
from context_mode.llm.failures import ModelError, failure_of

MAX_RESPONSE_BYTES = 64_000_000


class ResponseReader:
    """Reads a response as its bytes arrive, streamed or not, compressed or not.

    Give `feed` each chunk until `done` or the end of the body, then call `reply` or
    `json`. Only those two raise, so the proxy can read along while it relays.
    """

    def __init__(
        self,
        status: int,
        headers: Mapping[str, str],
        endpoint: Endpoint,
        *,
        asked_to_stream: bool = False,
        format: str = "chat",
    ) -> None:
        self.failed = status >= 300
        self.is_stream = not self.failed and _is_stream(headers, asked_to_stream)
        self._is_all_space = True
        self._status = status
        self._headers = headers
        self._endpoint = endpoint
        encoding = headers.get("content-encoding", "")
        self._inflater = Inflater(encoding, MAX_RESPONSE_BYTES)
        self._format = REPLY_FORMATS[format]
        self._stream = self._format.new_stream()
        self._body = bytearray()
        self._received = 0
        self._at_end = False
        self._garbled = False

    @property
    def is_blank(self) -> bool:
        """Whether nothing has come yet that tells an answer from an error."""
        return self._is_all_space or self._stream.is_in_preamble

    @property
    def done(self) -> bool:
        """Whether no more bytes would help, though the connection may have some."""
        return self._at_end or self._stream.done or self._garbled or self._is_too_long

    @property
    def said_nothing(self) -> bool:
        """Whether a 200 has ended without one event or byte of an answer."""
        if self._status != 200 or not self.done or self._garbled:
            return False
        if self.is_stream:
            return self._stream.first_event in (None, END_OF_STREAM)
        return self.is_blank

    def feed(self, chunk: bytes, *, last: bool = False) -> list[Delta]:
        """Take the next bytes, as they came, and return what they add to a stream."""
        self._at_end = last
        self._received += len(chunk)
        try:
            plain = self._inflater.feed(chunk)
        except zlib.error:
            self._garbled = True
            return []
        if self._is_all_space and plain.strip():
            self._is_all_space = False
        if self.is_stream:
            return self._stream.feed(plain)
        self._body += plain
        return []

    def opening_error(self) -> ModelError | None:
        """Return the error with which the response opens, whatever its status."""
        # A stream has no plain body, and any other response has no events.
        opening = self._stream.first_event or bytes(self._body)
        if self.failed or reports_error(parse_json(opening)):
            return self._failure(opening)
        return None

    def json(self) -> Any:
        """Return the JSON of a successful response, or None if it is something else."""
        self._check_response()
        return parse_json(bytes(self._body))

    def reply(self) -> Reply:
        """Return the model's answer, or raise the reason why there is none."""
        reply = self.any_reply()
        _check_answer(reply)
        return reply

    def any_reply(self) -> Reply:
        """Do as `reply` does, but also return one that has neither text nor a call."""
        if self.is_stream:
            return self._streamed_reply()
        return self._plain_reply()

    @property
    def _is_too_long(self) -> bool:
        return self._inflater.is_over_limit or self._received > MAX_RESPONSE_BYTES

    def _check_response(self) -> None:
        answer = f"the answer from {self._endpoint}"
        if self._is_too_long:
            cause = f"{answer} is over {MAX_RESPONSE_BYTES:,} bytes"
            raise ModelError("malformed", cause)
        if self._garbled:
            raise ModelError("malformed", f"{answer} can't be decompressed")
        if self.failed:
            raise self._failure(bytes(self._body))

    def _streamed_reply(self) -> Reply:
        self._check_response()
        reply = self._stream.finish()
        if self._stream.error_event is not None:
            raise self._failure(self._stream.error_event)
        if self.said_nothing:
            raise _empty_answer()
        if self._stream.is_cut_short:
            cause = "the model server's reply broke off before its end"
            raise ModelError("broken", cause, status=200)
        return reply

    def _plain_reply(self) -> Reply:
        content = self.json()
        if not self._body:
            raise _empty_answer()
        if reports_error(content):
            raise self._failure(content)
        reply = self._format.read_whole(content)
        if reply is None:
            cause = f"the model server's answer is not {self._format.noun}"
            raise ModelError("malformed", cause, status=200)
        return reply

    def _failure(self, body: object) -> ModelError:
        return failure_of(self._status, body, self._headers, self._endpoint)


def _is_stream(headers: Mapping[str, str], asked_to_stream: bool) -> bool:
    media_type = headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type == "text/event-stream":
        return True
    # Some servers don't stream when asked, and some mislabel their streams.
    return asked_to_stream and media_type not in ("application/json", "text/html")


def _empty_answer() -> ModelError:
    return ModelError("empty", "the model's answer was empty", status=200)


def _check_answer(reply: Reply) -> None:
    if reply.finish_reason == "error":
        cause = "the model server ended its reply with an error"
        raise ModelError("broken", cause, status=200)
    has_calls = reply.message.get("tool_calls") or reply.finish_reason == "tool_use"
    if reply.text.strip() or has_calls:
        return
    if reply.finish_reason == "content_filter":
        cause = "the model server's content filter withheld the answer"
        raise ModelError("refused", cause, status=200)
    if reply.reasoning and reply.finish_reason == "length":
        cause = "the model spent all its output on reasoning"
        raise ModelError("empty", cause, status=200)
    raise _empty_answer()
