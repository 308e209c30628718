"""What a summariser is given, and whether its answer can be trusted."""

from collections.abc import Sequence

from context_mode.core.messages import Message, text_of
from context_mode.errors import SummaryError


def verify(answer: object, messages: Sequence[Message]) -> str:
    if not isinstance(answer, str) or not answer.strip():
        raise SummaryError("the summariser returned no text")
    if len(answer) >= sum(len(text_of(message)) for message in messages):
        raise SummaryError("the summary is no shorter than what it covers")
    return answer.strip()
