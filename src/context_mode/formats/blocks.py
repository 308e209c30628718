"""Content that is a string or a list of typed blocks, as all but Gemini have it."""

import json
from collections.abc import Collection, Sequence
from typing import Any

from context_mode.formats.provider import ShapeError, field_at
from context_mode.messages.message import (
    Content,
    Media,
    MediaKind,
    Opaque,
    Part,
    Role,
    Text,
)
from context_mode.messages.origins import origin_of
from context_mode.messages.values import Payload, as_json, is_objects

OPENAI_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
}
MEDIA_KINDS: dict[str, MediaKind] = {
    "image": "image",
    "image_url": "image",
    "input_image": "image",
    "computer_screenshot": "image",
    "input_audio": "audio",
    "audio": "audio",
    "audio_url": "audio",
    "input_audio_url": "audio",
    "video": "video",
    "input_video": "video",
    "video_url": "video",
    "file": "file",
    "input_file": "file",
    "document": "file",
}

_DATA_FIELDS = ("url", "image_url", "audio_url", "video_url", "data", "file_data")
TEXT_BLOCKS = ("text", "input_text", "output_text")
_THINKING_BLOCKS = ("thinking", "redacted_thinking")
# Calls and results of other libraries. Passed on unpaired, a cut would part them.
_FOREIGN_BLOCKS = (
    "tool-",
    "tool_call",
    "toolCall",
    "toolUse",
    "toolResult",
    "function",
)


def check_role(role: object, roles: Collection[str]) -> None:
    if not isinstance(role, str) or role not in roles:
        names = ", ".join(roles)
        raise ShapeError(f'"role" is {role!r:.60}; it must be one of {names}')


def check_content(content: object, name: str = "content") -> None:
    if not (content is None or isinstance(content, str) or is_objects(content)):
        raise ShapeError(
            f'"{name}" must be a string, null or a list of parts (objects)'
        )


def check_blocks(content: Any) -> None:
    """Refuse a block that is not ours. One of a new type is counted as its JSON."""
    for block in content if isinstance(content, list) else ():
        kind = block.get("type")
        if not isinstance(kind, str):
            raise ShapeError('a part of its content has no "type"')
        if kind.startswith(_FOREIGN_BLOCKS):
            raise ShapeError(f"a part of its content has the type {kind!r:.60}")
        if kind in TEXT_BLOCKS and not isinstance(block.get("text"), str):
            raise ShapeError(f'a part of the type "{kind}" needs a string "text"')


def read_content(content: Any, role: Role) -> tuple[Content, ...]:
    if isinstance(content, str):
        return (Text(content, origin_of(content, role)),)
    return tuple(read_block(block, role) for block in content or ())


def read_block(block: Payload, role: Role) -> Content:
    kind = str(block.get("type"))
    text = block.get("text")
    if kind == "document" and field_at(block, "source", "type") in ("text", "content"):
        return _read_unknown(block)  # it is not a file, so its words are counted
    if kind in MEDIA_KINDS:
        return read_media(block, MEDIA_KINDS[kind])
    if isinstance(text, str):
        return Text(text, origin_of(text, role), block)
    if kind not in _THINKING_BLOCKS and _media_in(block):
        return _read_unknown(block)
    thought = read_thought(block)
    thought.required = kind in _THINKING_BLOCKS
    return thought


def _read_unknown(block: Payload) -> Opaque:
    """Read a block that is counted as its JSON, apart from the media inside it."""
    media = tuple(_media_in(block))
    text = as_json(block)
    for each in media:
        text = text.replace(each.data, "", 1)
    return Opaque(text, block, required=False, media=media)


def _media_in(value: object) -> list[Media]:
    """Return the media at any depth, such as the PDF in a fetched page's result."""
    if isinstance(value, dict):
        kind = MEDIA_KINDS.get(str(value.get("type")))
        if kind and field_at(value, "source", "type") not in ("text", "content"):
            return [read_media(value, kind)]
        value = list(value.values())
    if not isinstance(value, list):
        return []
    return [media for item in value for media in _media_in(item)]


def read_media(block: Payload, kind: MediaKind) -> Media:
    """Read a block whose data is in itself, under its type's name, or in `source`."""
    holder = block.get(str(block.get("type"))) or block.get("source") or block
    if not isinstance(holder, dict):
        holder = {"url": holder}
    data = ""
    for name in _DATA_FIELDS:
        if isinstance(holder.get(name), str) and holder[name]:
            data = holder[name]
            break
    return Media(kind, data, holder.get("detail"), block)


def media_kind(mime_type: object) -> MediaKind:
    """Return the kind for a type such as "image/png", or for its first half."""
    family, _, _ = str(mime_type).partition("/")
    return MEDIA_KINDS.get(family, "file")


def read_thought(value: Any) -> Opaque:
    """Read reasoning in any of the forms that providers and gateways give it."""
    if isinstance(value, str):
        return Opaque(value, value)
    signed = is_signed_thinking(value)
    if isinstance(value, dict):
        for name in ("text", "thinking"):
            if isinstance(value.get(name), str):
                return Opaque(value[name], value, signed=signed)
        if value.get("type") == "redacted_thinking":
            return Opaque("", value, sealed=len(str(value.get("data"))), signed=signed)
    return Opaque(as_json(value), value, signed=signed)


def is_signed_thinking(block: object) -> bool:
    """Tell Claude's thinking, in its own form or OpenRouter's, from other reasoning."""
    if not isinstance(block, dict):
        return False
    if block.get("type") in _THINKING_BLOCKS:
        return bool(block.get("signature") or block.get("data"))
    if source := block.get("format"):
        return str(source).startswith("anthropic")
    return block.get("type") == "reasoning.text" and bool(block.get("signature"))


def write_content(parts: Sequence[Part], text_type: str = "text") -> str | list[Any]:
    """Return a string for one bare text or for nothing, and else a list of blocks."""
    if not parts:
        return ""
    if len(parts) == 1 and isinstance(parts[0], Text) and parts[0].payload is None:
        return parts[0].text
    return [write_block(part, text_type) for part in parts]


def write_block(part: Part, text_type: str = "text") -> Any:
    if not isinstance(part, Text):
        return part.payload
    if part.payload is None:
        return {"type": text_type, "text": part.text}
    if part.payload["text"] == part.text:
        return part.payload
    block = part.payload | {"text": part.text}
    if block.get("annotations"):
        block["annotations"] = []  # they point into the old text
    return block


def arguments_text(arguments: object) -> str:
    if isinstance(arguments, str):
        return arguments
    return as_json(arguments)


def arguments_like(original: object, arguments: str) -> Any:
    """Return arguments as an object or as text, whichever the original was."""
    if arguments == arguments_text(original):
        return original
    if isinstance(original, str):
        return arguments
    return json.loads(arguments)  # shrinking leaves an object an object
