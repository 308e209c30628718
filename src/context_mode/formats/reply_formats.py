"""The readers of each format's replies, by the format's name."""

from collections.abc import Callable
from typing import NamedTuple

from context_mode.formats.anthropic_replies import AnthropicStream, read_message
from context_mode.formats.chat_replies import ChatStream, read_completion
from context_mode.formats.gemini_replies import GeminiStream, read_generated
from context_mode.formats.replies import Reply, ReplyStream
from context_mode.formats.responses_replies import ResponsesStream, read_response


class ReplyFormat(NamedTuple):
    new_stream: Callable[[], ReplyStream]
    read_whole: Callable[[object], Reply | None]
    noun: str  # for an error about an answer that is something else


REPLY_FORMATS = {
    "chat": ReplyFormat(ChatStream, read_completion, "a chat completion"),
    "anthropic": ReplyFormat(AnthropicStream, read_message, "an Anthropic message"),
    "responses": ReplyFormat(ResponsesStream, read_response, "a response"),
    "gemini": ReplyFormat(GeminiStream, read_generated, "a reply of Gemini's"),
}
