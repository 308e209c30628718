"""Replies in OpenAI's Responses format, as far as the proxy reads them."""

import json

from context_mode.formats.provider import field_at
from context_mode.formats.replies import Delta, Reply, ReplyStream, make_reply
from context_mode.formats.streams import objects_at
from context_mode.messages.values import Payload

# A server sends these before it has looked at the prompt.
_PREAMBLE = ("response.created", "response.queued", "response.in_progress")
_ENDINGS = ("response.completed", "response.incomplete", "response.done")


def read_response(content: object) -> Reply | None:
    """Return the text and usage of a parsed response, or None if it isn't one."""
    if not isinstance(field_at(content, "output"), list):
        return None
    return _reply_of(objects_at(content, "output"), content)


class ResponsesStream(ReplyStream):
    def __init__(self) -> None:
        super().__init__()
        self._items: list[Payload] = []
        self._response: object = None

    @property
    def is_cut_short(self) -> bool:
        return self.first_event is not None and not self.done

    def _read_data(self, data: str, event: object) -> list[Delta]:
        kind = field_at(event, "type")
        if kind in _PREAMBLE:
            self.is_in_preamble = True
            return []
        self.is_in_preamble = False
        if kind == "response.failed":
            error = field_at(event, "response", "error") or "the response failed"
            event = {"error": error}
            data = json.dumps(event)
        return super()._read_data(data, event)

    def _read_event(self, event: Payload) -> list[Delta]:
        kind = event.get("type")
        if kind == "response.output_item.done":
            self._items += objects_at([event.get("item")])
        elif kind in _ENDINGS:
            self._response = event.get("response")
            self.done = True
        return []

    def _reply(self) -> Reply:
        # Some servers leave the output out of the last event.
        items = objects_at(self._response, "output") or self._items
        return _reply_of(items, self._response)


def _reply_of(items: list[Payload], response: object) -> Reply:
    parts = []
    for item in items:
        if item.get("type") == "message":
            parts += objects_at(item, "content")
    usage = field_at(response, "usage")
    return make_reply({"content": parts}, usage, field_at(response, "status"))
