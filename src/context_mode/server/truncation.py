"""Guessing the window of a server that drops part of a long prompt without a word."""

from context_mode.formats import codec_named
from context_mode.llm.usage import Usage
from context_mode.messages.message import Call, Message, Result, Text
from context_mode.planning.prompt import Prompt

# A count below this is more likely made up than the size of a window.
_LEAST_WINDOW = 1024


def truncating_window(usage: Usage, prompt: Prompt) -> int | None:
    """Return what the server read of a prompt, if only its window explains so little.

    That is a guess. Use it only while nobody has stated the window.
    """
    if not usage.truncated or (usage.prompt_tokens or 0) < _LEAST_WINDOW:
        return None
    messages = map(codec_named(prompt.format).read, prompt.messages)
    # We can only estimate media, and a chat template may leave reasoning out.
    if not all(map(_is_all_text, messages)):
        return None
    return usage.prompt_tokens


def _is_all_text(message: Message) -> bool:
    in_results = [part for result in message.results for part in result.content]
    parts = [*message.parts, *in_results]
    return all(isinstance(part, Text | Call | Result) for part in parts)
