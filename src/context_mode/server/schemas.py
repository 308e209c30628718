"""The bodies of our own routes. Their docstrings end up in the OpenAPI description.

Requests are pydantic models, which check them. Responses are plain dataclasses, which
`JSONResponse` writes.
"""

from dataclasses import dataclass, field
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from context_mode.conversation.conversation import MAX_ID_CHARACTERS, Pin
from context_mode.llm.usage import TurnRecord
from context_mode.planning.explain import Explanation
from context_mode.planning.request import Document, accept_documents
from context_mode.planning.states import Mode, State

# The answer's id is made from it, and must be within MAX_ID_CHARACTERS too.
_MAX_MESSAGE_ID_CHARACTERS = 256
# A model's name is a key of what we remember, so its length is bounded.
MAX_MODEL_CHARACTERS = 256


def _check_not_blank(text: str) -> str:
    # pydantic's own constraints refuse a lone surrogate, which users' text may hold.
    if not text.strip():
        raise ValueError("it must not be empty")
    return text


def _check_documents(documents: list[Any]) -> list[Any]:
    accept_documents(documents)
    return documents


Text = Annotated[str, AfterValidator(_check_not_blank)]
Parts = Annotated[list[dict[str, Any]], Field(min_length=1)]
Documents = Annotated[list[Any], AfterValidator(_check_documents)]
Name = Annotated[str, Field(min_length=1, max_length=MAX_ID_CHARACTERS)]
MessageId = Annotated[str, Field(min_length=1, max_length=_MAX_MESSAGE_ID_CHARACTERS)]
ModelName = Annotated[str, Field(min_length=1, max_length=MAX_MODEL_CHARACTERS)]
Count = Annotated[int, Field(gt=0)]
Number = Annotated[float, Field(allow_inf_nan=False)]


class _StrictModel(BaseModel):
    model_config = ConfigDict(
        strict=True, extra="forbid", use_attribute_docstrings=True
    )


class PromptRequest(_StrictModel):
    message: Text | Parts | None = None
    """As if the user said this next: text, or OpenAI's list of parts."""
    documents: Documents | None = None
    """Passages, best first: strings, or objects with "text" and "source"."""
    system: Text | None = None
    """The system prompt, in place of the server's."""
    model: ModelName | None = None
    tools: list[dict[str, Any]] | None = None
    """In OpenAI's format."""
    max_tokens: Count | None = None
    max_completion_tokens: Count | None = None

    @property
    def reply_tokens(self) -> int | None:
        return self.max_completion_tokens or self.max_tokens


class SamplingFields(_StrictModel):
    """The fields that go to the model as they are."""

    temperature: Number | None = None
    top_p: Number | None = None
    top_k: int | None = None
    min_p: Number | None = None
    frequency_penalty: Number | None = None
    presence_penalty: Number | None = None
    logit_bias: dict[str, Number] | None = None
    seed: int | None = None
    stop: str | list[str] | None = None
    reasoning_effort: str | None = None
    verbosity: str | None = None
    response_format: dict[str, Any] | None = None
    tool_choice: str | dict[str, Any] | None = None
    parallel_tool_calls: bool | None = None


class ToolResult(_StrictModel):
    tool_call_id: str
    content: str | Parts


class ChatRequest(PromptRequest, SamplingFields):
    conversation_id: Name
    message: Text | Parts | None = None
    """What the user says: text, or OpenAI's list of parts."""
    tool_results: Annotated[list[ToolResult], Field(min_length=1)] | None = None
    """In place of `message`: one result for each call of the last answer."""
    user: Name | None = None
    """Whose long-term memory to use. It is fixed when the conversation is created."""
    message_id: MessageId | None = None
    """With it, a retry returns the stored answer."""
    stream: bool | None = None
    """Send events: {"delta": …} for each piece, then the whole answer, then [DONE]."""

    @model_validator(mode="after")
    def _check_input(self) -> Self:
        if (self.message is None) == (self.tool_results is None):
            raise ValueError('it must have either "message" or "tool_results"')
        return self

    @property
    def upstream_fields(self) -> dict[str, Any]:
        names = [*SamplingFields.model_fields, "max_tokens", "max_completion_tokens"]
        fields = {name: getattr(self, name) for name in names}
        return fields | {"tools": self.tools or None}


class NewMessages(_StrictModel):
    messages: list[dict[str, Any]]
    """In OpenAI's format. With none, the conversation is only created."""
    user: Name | None = None
    quoted: bool = False
    """They are not the user's own words, so they set no rule and give no memory."""


class ModeChoice(_StrictModel):
    mode: Annotated[Mode, Field(strict=False)]


class Rewind(_StrictModel):
    turns: Count = 1


class Wording(_StrictModel):
    text: Text


class NewPin(Wording):
    message: Annotated[int, Field(ge=0)] | None = None
    """To restore an unpinned rule: the place of the message where it was found."""


class Redaction(Wording):
    everywhere: bool = False
    """Erase it from all the conversations of this one's user."""


class NewMemory(Wording):
    keywords: list[Text] | None = None
    """With these, it loads only when one of them comes up."""
    expires: str | float | None = None
    """An ISO time or an epoch number."""


@dataclass(frozen=True, slots=True)
class ChatAnswer:
    """A turn's outcome. A `replayed` one is from the store, and has no `turn`."""

    answer: str
    conversation_id: str
    message_id: str | None
    replayed: bool
    finish_reason: str | None = None
    usage: dict[str, Any] | None = None
    turn: TurnRecord | None = None
    tool_calls: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class BuiltPrompt:
    """A prompt that was built but not sent, with the documents that got into it."""

    messages: list[dict[str, Any]]
    system: str | list[dict[str, Any]] | None  # in a format that sends it apart
    tokens: int
    documents: list[Document]
    explanation: Explanation


@dataclass(frozen=True, slots=True)
class Redacted:
    """How many times the text was replaced."""

    count: int


@dataclass(frozen=True, slots=True)
class Listed:
    """A conversation in a list. `updated` is in seconds since the epoch."""

    id: str
    user: str | None
    updated: float


@dataclass(frozen=True, slots=True, kw_only=True)
class AnsweredCall(TurnRecord):
    """A call's record, with its place and its price in uncached tokens."""

    turn: int
    step: int
    sent_bill: int
    raw_bill: int


@dataclass(frozen=True, slots=True)
class FailedCall:
    """A call that gave no answer. `cause` is empty once its text is no longer kept."""

    turn: int
    step: int
    at: float
    kind: str
    status: int | None
    cause: str


@dataclass(frozen=True, slots=True)
class Overview:
    """A conversation, with its latest model calls: those answered are `turns`."""

    id: str
    user: str | None
    model: str | None
    mode: Mode
    state: State
    pins: list[Pin]
    proxied: bool  # its client holds the history, so pins and the mode have no effect
    observed: bool  # its requests went on unchanged, and its prompts were not sent
    turns: list[AnsweredCall]
    failures: list[FailedCall]


@dataclass(frozen=True, slots=True)
class ErrorDetails:
    """What went wrong. `param` names the field at fault, if one is."""

    message: str
    type: str
    code: str
    param: str | None


@dataclass(frozen=True, slots=True)
class ErrorBody:
    """A failure, in OpenAI's shape."""

    error: ErrorDetails
