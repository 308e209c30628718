"""A prompt on its way: what was chosen for it, and then the messages made of that."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from context_mode.messages.message import Message
from context_mode.planning.compaction_state import CompactionState
from context_mode.planning.past import PastMessage
from context_mode.planning.request import Document
from context_mode.strategies.user_facts import Memory


class Borrowed(NamedTuple):
    """Words in a section that come from outside the conversation's own log."""

    text: str
    source: PastMessage | Memory


class Section(NamedTuple):
    """A heading of ours, and the lines under it."""

    part: str  # its name in `explain`
    text: str
    tokens: int
    sources: frozenset[int] = frozenset()  # the messages that it quotes
    borrowed: tuple[Borrowed, ...] = ()


@dataclass(slots=True)
class Draft:
    cut: int = 0
    limits: Mapping[int, int] = field(default_factory=dict)
    task: tuple[int, ...] = ()  # earlier requests that stay, though their turns are cut
    held: tuple[int, ...] = ()  # and the messages of earlier steps of `keep_tools`
    system: Section | None = None  # found rules, with rules_in="system"
    head: list[Section] = field(default_factory=list)
    tails: dict[int, list[Section]] = field(default_factory=dict)  # by user message
    documents: list[Document] = field(default_factory=list)

    @property
    def sections(self) -> list[Section]:
        """Those of the head and of the tails."""
        sections = list(self.head)
        for tail in self.tails.values():
            sections += tail
        return sections


class Provenance(NamedTuple):
    """Where a prompt's message came from. With no edits, it is its source as given."""

    sources: tuple[int, ...]  # indices in the history; none for a message that we wrote
    edits: tuple[
        str, ...
    ] = ()  # context, joined, split, shrunk, unsigned, quoted, added
    context: str = ""  # the text that we added to a user message


@dataclass(slots=True)
class Rendered:
    """One message of a prompt."""

    message: Message
    tokens: int
    provenance: Provenance
    standing: bool = False  # it is sent whatever is cut, so it is joined to nothing

    def edited(self, message: Message, tokens: int, edit: str) -> "Rendered":
        edits = (*self.provenance.edits, edit)
        provenance = self.provenance._replace(edits=edits)
        return Rendered(message, tokens, provenance, self.standing)


class Plan(NamedTuple):
    """All that was decided for one prompt."""

    compaction: CompactionState
    draft: Draft
    items: list[Rendered]
    tools: int  # the tokens of the tool schemas
    instructions: int  # and of a system prompt that the caller sends apart
    raw: int  # and of sending everything
