"""What a prompt depends on besides the log and the settings."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from context_mode.errors import InputError
from context_mode.messages.values import Payload, is_objects, listed, plain
from context_mode.planning.past import Past
from context_mode.strategies.user_facts import Memories
from context_mode.strategies.user_facts.withholding import Forgotten


class Document(NamedTuple):
    text: str
    source: str | None = None


class Summary(NamedTuple):
    """A summariser's verified answer about the messages from `start` to `end`."""

    start: int
    end: int
    text: str
    length: int  # of the log when it arrived: a later compaction adopts it


@dataclass(slots=True, kw_only=True)
class Request:
    # The call's arguments
    tools: Sequence[Payload] = ()
    instructions: str | None = None  # a system prompt that the caller sends apart
    documents: Sequence[Document] = ()
    takes_documents: bool = False  # the caller passed some, or an empty list
    max_tokens: int | None = None
    now: float | None = None  # only if the caller gave it
    as_given: bool = False  # a history that fits is returned unchanged
    mend: bool = True  # unless a call is parted from its result

    # A conversation's recorded decisions
    conversation: str | None = None
    pins: Sequence[str] = ()
    # By a rule's message and text, the log's length when it was unpinned.
    unpinned: Mapping[tuple[int, str], int] = field(default_factory=dict)
    summaries: Sequence[Summary] = ()
    switched: int = 0
    thaws: frozenset[int] = frozenset()

    # What is known of its user
    memories: Memories | None = None
    past: Past | None = None

    @property
    def forgotten(self) -> Forgotten | None:
        """What must leave the conversation's own lines too, if anything must."""
        if self.memories is None:
            return None
        return self.memories.forgotten.surely or None


def accept_tools(tools: Iterable[Any] | None) -> list[Payload]:
    if tools is None:
        return []
    accepted = listed(tools, "tools")
    try:
        json.dumps(accepted)  # most need no copy, and this is the quickest way to tell
    except (TypeError, ValueError, RecursionError):
        try:
            accepted = plain(accepted)
        except InputError as error:
            raise InputError(f"tools must be JSON schemas: {error}") from None
    if not is_objects(accepted):
        raise InputError("each of tools must be a schema (an object)")
    return accepted


def accept_documents(documents: Iterable[Any] | None) -> list[Document]:
    if documents is None:
        return []
    numbered = enumerate(listed(documents, "documents"), 1)
    return [_accept_document(given, number) for number, given in numbered]


def _accept_document(given: object, number: int) -> Document:
    if isinstance(given, str):
        return Document(given)
    if isinstance(given, Mapping):
        text = given.get("text")
        source = given.get("source")
    else:
        text = getattr(given, "text", None)
        source = getattr(given, "source", None)
    if not isinstance(text, str):
        raise InputError(
            f'document {number} must be a string, or an object with a string "text"'
        )
    if source is None:
        return Document(text)
    return Document(text, str(source))
