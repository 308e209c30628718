"""Erasing a text from the events of a log, so that what is left can still be sent."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from context_mode.planning.thinking import UNKNOWN_PROMPT
from context_mode.stores.base import Event

REDACTED = "[redacted]"

# These give a message its shape, or hold encoded data. Nobody said them.
_STRUCTURAL_FIELDS = frozenset(
    [
        "role",
        "type",
        "id",
        "call_id",
        "tool_call_id",
        "tool_use_id",
        "status",
        "detail",
        "format",
        "media_type",
        "mime_type",
        "mimeType",
        "file_id",
        "file_data",
        "signature",
        "thoughtSignature",
        "thought_signature",
        "encrypted_content",
        "cache_control",
        "inline_data",
        "inlineData",
        "input_audio",
    ]
)
# These hold a tool's own data, in which no field has a meaning to us.
_DATA_FIELDS = frozenset(["input", "args", "response"])
_NOT_IN_A_NAME = re.compile(r"[\[\]]")  # providers refuse such a name


def has_redaction(events: Sequence[Event]) -> bool:
    """Tell whether these events say that earlier ones of their log were replaced."""
    return any(event["kind"] == "redact" for event in events)


class Redactor:
    """Replaces one text wherever it stands, and counts how often it did."""

    def __init__(self, text: str) -> None:
        self.count = 0
        self.edited: set[str] = set()  # the texts that held it, as they were
        # A tool's result often holds JSON, where the text may be escaped.
        escaped = {json.dumps(text, ensure_ascii=each)[1:-1] for each in (True, False)}
        forms = sorted({text, REDACTED, *escaped}, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, forms)))

    def events(self, events: Sequence[Event]) -> dict[int, Event]:
        """Return the events that change, by position. Rewound ones are among them."""
        changed = {}
        for position, event in enumerate(events):
            count = self.count
            redacted = self._event(event)
            if self.count > count:
                changed[position] = redacted
            if changed and "signed_over" in event:
                # That prompt may have held the text, which its checksum would betray.
                changed[position] = redacted | {"signed_over": UNKNOWN_PROMPT}
        return changed

    def text(self, text: str) -> str:
        redacted = self._pattern.sub(self._replacement, text)
        if redacted != text:
            self.edited.add(text)
        return redacted

    def _replacement(self, found: re.Match[str]) -> str:
        # An earlier redaction is matched only so that no part of it is replaced.
        if found[0] != REDACTED:
            self.count += 1
        return REDACTED

    def _event(self, event: Event) -> Event:
        if event["kind"] == "message":
            return event | {"message": TextEditor(self.text).message(event["message"])}
        if event["kind"] == "settings" and event["values"].get("system"):
            system = self.text(event["values"]["system"])
            return event | {"values": event["values"] | {"system": system}}
        if "text" in event:  # a pin or a summary
            return event | {"text": self.text(event["text"])}
        return event


class TextEditor:
    """Edits all that is said in a message of any format, and keeps its shape."""

    def __init__(self, edit: Callable[[str], str]) -> None:
        self._edit = edit

    def message(self, message: dict[str, Any]) -> Any:
        edited = self._part(message)
        name = message.get("name")
        if isinstance(name, str) and message.get("role") in ("user", "assistant"):
            new_name = self._edit(name)
            if new_name != name:
                edited["name"] = _NOT_IN_A_NAME.sub("", new_name)
        return edited

    def _part(self, value: Any) -> Any:
        if isinstance(value, str):
            is_encoded = value.startswith("data:") and ";base64," in value[:200]
            return value if is_encoded else self._edit(value)
        if isinstance(value, list):
            return list(map(self._part, value))
        if not isinstance(value, dict) or _is_encoded(value):
            return value
        edited = {name: self._field(name, item) for name, item in value.items()}
        if edited != value and value.get("type") == "thinking":
            # Its signature no longer holds, and the provider would refuse it.
            return {"type": "text", "text": REDACTED}
        return edited

    def _field(self, name: str, value: Any) -> Any:
        if name in _STRUCTURAL_FIELDS or name == "name":
            return value
        if name in _DATA_FIELDS:
            return self._data(value)
        if name == "arguments" and isinstance(value, str):
            return self._arguments(value)
        return self._part(value)

    def _arguments(self, text: str) -> str:
        """Edit a call's arguments so that they are still JSON, if they were."""
        try:
            data = json.loads(text)
        except (ValueError, RecursionError):
            return self._edit(text)
        edited = self._data(data)
        if edited == data:
            return text
        return json.dumps(edited, ensure_ascii=False)

    def _data(self, value: Any) -> Any:
        if isinstance(value, list):
            return list(map(self._data, value))
        if isinstance(value, dict):
            return {self._edit(key): self._data(item) for key, item in value.items()}
        if value is None or isinstance(value, bool):
            return value
        edited = self._edit(str(value))
        if edited == str(value):
            return value
        return edited


def _is_encoded(part: dict[str, Any]) -> bool:
    return part.get("type") in ("base64", "redacted_thinking")
