"""Going on with a conversation at a server whose format is not the conversation's.

The log keeps its format. Only words, images and PDFs are sent in the other one.
"""

from collections.abc import Set

from context_mode import Prompt
from context_mode.formats import codec_named
from context_mode.formats.markers import new_marker
from context_mode.formats.provider import field_at
from context_mode.llm import Reply
from context_mode.messages.message import Media, Message
from context_mode.messages.models import CLAUDE_MARKER
from context_mode.messages.values import Payload

_PDF = "application/pdf"
_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details")
_REASONING_BLOCKS = ("thinking", "redacted_thinking")


def messages_of(prompt: Prompt) -> list[Payload]:
    """Return a prompt's messages, with its system prompt as the first in any format."""
    if prompt.system is None:
        return prompt.messages
    return [{"role": "system", "content": prompt.system}, *prompt.messages]


def messages_to_send(prompt: Prompt, format: str, foreign: Set[int]) -> list[Payload]:
    """Return a prompt's messages for a server that speaks `format`.

    `foreign` has the places in the log of the replies that other servers gave.
    """
    messages = messages_of(prompt)
    if prompt.format == format:
        start = len(messages) - len(prompt.messages)
        messages = list(messages)
        for place, origin in enumerate(prompt.origins, start):
            if not foreign.isdisjoint(origin.sources):
                messages[place] = _without_reasoning(messages[place])
        return messages
    source = codec_named(prompt.format)
    target = codec_named(format)
    converted = []
    for message in map(source.read, messages):
        plain = target.read(_converted(message, format))
        if source.markers_in(message, CLAUDE_MARKER):
            marker = new_marker(CLAUDE_MARKER)
            plain = target.with_marker(plain, CLAUDE_MARKER, marker) or plain
        converted.append(plain.payload)
    return converted


def message_to_store(reply: Reply, spoken: str, stored: str) -> Payload:
    """Return a reply that came in the format `spoken`, for a log in `stored`."""
    if spoken != stored:
        return {"role": "assistant", "content": reply.text}
    if stored == "chat":
        return reply.message
    # A local model's thinking has no signature, so Anthropic would refuse it later.
    blocks = [block for block in reply.message["content"] if not _is_unsigned(block)]
    return {"role": "assistant", "content": blocks}


def media_block(url: str, format: str) -> Payload:
    """Return the block for an image or a PDF, which is a data URL or a link."""
    is_pdf = url.startswith(f"data:{_PDF}")
    if format == "chat" and is_pdf:
        return {"type": "file", "file": {"filename": "file.pdf", "file_data": url}}
    if format == "chat":
        return {"type": "image_url", "image_url": {"url": url}}
    source = {"type": "url", "url": url}
    if url.startswith("data:"):
        media_type, _, data = url.removeprefix("data:").partition(";base64,")
        source = {"type": "base64", "media_type": media_type, "data": data}
    return {"type": "document" if is_pdf else "image", "source": source}


def _without_reasoning(message: Payload) -> Payload:
    """One server may refuse another's reasoning, for its field or its signature."""
    plain = {key: message[key] for key in message if key not in _REASONING_FIELDS}
    content = plain.get("content")
    if isinstance(content, list):
        said = [each for each in content if each.get("type") not in _REASONING_BLOCKS]
        plain["content"] = said or "…"
    return plain


def _converted(message: Message, format: str) -> Payload:
    """Calls and their results become text, and reasoning is left out."""
    role = message.role if message.role in ("system", "assistant") else "user"
    blocks = []
    texts = [message.full_text]
    for media in message.parts:
        if not isinstance(media, Media):
            continue
        if url := _url_of(media):
            blocks.append(media_block(url, format))
        else:
            texts.append(f"[{media.kind}]")
    # Both APIs refuse a text that is empty.
    text = "\n".join(texts).strip() or "…"
    if not blocks:
        return {"role": role, "content": text}
    return {"role": role, "content": [*blocks, {"type": "text", "text": text}]}


def _url_of(media: Media) -> str | None:
    """Return the link or data URL of media that both formats can carry."""
    url = media.data
    if media_type := field_at(media.payload, "source", "media_type"):
        url = f"data:{media_type};base64,{media.data}"
    if media.kind == "image" or url.startswith(f"data:{_PDF}"):
        return url
    return None


def _is_unsigned(block: Payload) -> bool:
    return block.get("type") == "thinking" and not block.get("signature")
