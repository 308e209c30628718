"""Replies in Gemini's format, as far as the proxy reads them."""

from context_mode.formats.provider import field_at
from context_mode.formats.replies import Delta, Reply, ReplyStream, make_reply
from context_mode.formats.streams import objects_at
from context_mode.messages.values import Payload

_REPLY_FIELDS = ("candidates", "promptFeedback", "usageMetadata")


def read_generated(content: object) -> Reply | None:
    """Return the text and usage of a parsed reply, or None if it isn't one.

    Unless it is asked for events, Gemini streams a reply as a list of such pieces.
    """
    pieces = objects_at(content if isinstance(content, list) else [content])
    if not any(name in piece for piece in pieces for name in _REPLY_FIELDS):
        return None
    stream = GeminiStream()
    for piece in pieces:
        stream._read_event(piece)
    return stream.finish()


class GeminiStream(ReplyStream):
    """No event marks the end of this stream: usage may follow the finish reason."""

    def __init__(self) -> None:
        super().__init__()
        self._parts: list[Payload] = []
        self._usage: object = None
        self._finish_reason: object = None

    @property
    def is_cut_short(self) -> bool:
        return self.first_event is not None and not self._finish_reason

    def _read_event(self, event: Payload) -> list[Delta]:
        self._usage = event.get("usageMetadata") or self._usage
        reason = field_at(event, "promptFeedback", "blockReason")
        for candidate in objects_at(event, "candidates"):
            if candidate.get("index"):
                # Of several candidates, the first is the reply.
                continue
            reason = candidate.get("finishReason")
            parts = objects_at(candidate, "content", "parts")
            self._parts += [part for part in parts if not part.get("thought")]
        self._finish_reason = reason or self._finish_reason
        return []

    def _reply(self) -> Reply:
        return make_reply({"content": self._parts}, self._usage, self._finish_reason)
