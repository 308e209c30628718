"""One proxied call to a model once it is over, whether it was answered or failed."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from context_mode.llm.usage import Usage
from context_mode.messages.values import Payload
from context_mode.planning.prompt import Prompt

REFUSED = "budget"  # the kind of failure when nothing could fit, so nothing was sent


class Failure(NamedTuple):
    kind: str  # that of a ModelError, or REFUSED
    status: int | None
    message: str  # with keys hidden


@dataclass(kw_only=True, slots=True)
class Exchange:
    format: str
    model: str | None
    user: str | None
    scope: Hashable  # the same for requests with one key, user and session header
    # The lineage of the earlier request that this one continues or edits, if any.
    follows: object = None
    instructions: str | None  # a system prompt that came outside the history
    tools: Sequence[Payload]
    request_bytes: int
    observed: bool  # the request went on as it came, whatever `prompt` holds
    prompt: Prompt
    is_shortened: bool  # `prompt` differs from the history
    build_seconds: float
    latency_seconds: float
    reply_text: str = ""
    usage: Usage
    failure: Failure | None
