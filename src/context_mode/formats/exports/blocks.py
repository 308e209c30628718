"""Content blocks as Claude's export and Claude Code write them."""

from context_mode.formats.blocks import TEXT_BLOCKS
from context_mode.formats.exports.builder import ChatBuilder, attachment, image_part
from context_mode.formats.exports.fields import (
    blocks_field,
    object_field,
    require,
    text_field,
)
from context_mode.messages.values import Payload

# Thinking is signed for its provider, and the others only steer the application.
_LEFT_OUT = ("thinking", "redacted_thinking", "token_budget", "flag")
_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use")


def add_reply_blocks(builder: ChatBuilder, blocks: list[Payload]) -> None:
    """Add a reply. In Claude's export, it holds its tools' results too."""
    for block in blocks:
        kind = text_field(block, "type")
        if kind in _CALLS:
            name = text_field(block, "name")
            builder.add_call(name, block.get("input"), text_field(block, "id"))
        elif kind.endswith("tool_result"):
            add_result_block(builder, block)
        elif kind not in _LEFT_OUT:
            builder.extend_reply(block_text(block))


def add_result_block(builder: ChatBuilder, block: Payload) -> None:
    if isinstance(block.get("content"), dict):  # as a server's tool returns an error
        text = block_text(block["content"])
    else:
        text = content_text(block, "content")
    builder.add_result(text, text_field(block, "tool_use_id"))


def user_piece(block: Payload) -> str | Payload:
    """Return a block of a user's message as a text, or as an image if it holds one."""
    if block.get("type") == "image":
        source = object_field(block, "source")
        if data := text_field(source, "data"):
            return image_part(f"data:{text_field(source, 'media_type')};base64,{data}")
        if url := text_field(source, "url"):
            return image_part(url)
    return block_text(block)


def content_text(holder: Payload, name: str) -> str:
    """Return a field that is a string or a list of blocks, as one text."""
    return "\n".join(map(block_text, blocks_field(holder, name)))


def block_text(block: Payload) -> str:
    """Return a block's text. One that has none, such as an image, leaves a marker."""
    kind = text_field(block, "type") or "attachment"
    if "text" in block or kind in TEXT_BLOCKS:
        require(block, "text")
        return text_field(block, "text")
    name = text_field(block, "title") or text_field(block, "url")
    return attachment(kind, name)
