"""What a provider's response is made of: server-sent events, and loose JSON.

No server guarantees the shape of its JSON, so the readers here never raise.
"""

import codecs
import json
from typing import Any

from context_mode.formats.provider import field_at


class EventParser:
    """Reads server-sent events from bytes that may be split anywhere."""

    def __init__(self) -> None:
        self._line = bytearray()
        self._data: list[str] = []
        self._ended_in_return = False

    def feed(self, chunk: bytes) -> list[str]:
        """Return the data of each event that this chunk completes."""
        if not chunk:
            return []
        if self._ended_in_return:
            # The two bytes of one line ending may come in two chunks.
            chunk = chunk.removeprefix(b"\n")
        self._ended_in_return = chunk.endswith(b"\r")

        events = []
        for piece in chunk.splitlines(keepends=True):
            self._line += piece
            if not piece.endswith((b"\n", b"\r")):
                break
            line = self._line.rstrip(b"\r\n").removeprefix(codecs.BOM_UTF8)
            self._line.clear()
            if line:
                self._read_field(line.decode(errors="replace"))
            elif self._data:
                events.append("\n".join(self._data))
                self._data.clear()
        return events

    def finish(self) -> list[str]:
        """Return the data of a last event that lacks its blank line."""
        return self.feed(b"\n\n")

    def _read_field(self, line: str) -> None:
        name, _, value = line.partition(":")
        if name == "data":
            self._data.append(value.removeprefix(" "))
        elif name == "error":
            # This is how older llama.cpp builds report one.
            self._data.append('{"error":' + value + "}")


def parse_json(body: object) -> Any:
    """Return the JSON in bytes or text, or None. A parsed value passes through."""
    if isinstance(body, bytes):
        body = as_text(body)
    if not isinstance(body, str):
        return body
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return None


def as_text(body: object) -> str:
    """Return a body as text, whether it is bytes, text or parsed JSON."""
    if isinstance(body, bytes):
        return body.decode("utf-8-sig", "replace")
    if isinstance(body, str):
        return body
    return json.dumps(body, ensure_ascii=False)


def objects_at(value: Any, *path: str) -> list[dict[str, Any]]:
    """Return the objects in the list at a path of keys."""
    items = field_at(value, *path)
    if not isinstance(items, list):
        return []
    return [item for item in items if isinstance(item, dict)]


def reports_error(content: object) -> bool:
    """Tell whether a parsed body or event is an error, whatever its status said."""
    if isinstance(content, list) and content:
        # Gemini streams a list, which an error ends.
        content = content[-1]
    if not isinstance(content, dict):
        return False
    if content.get("error"):
        return True
    return "error" in (content.get("object"), content.get("type"))
