"""What a strategy must offer.

`RuleFinder` and `Retriever` are for users' own objects. The rest is what planning
asks of rules and of recall, which ours and the adapters of those objects both provide.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol, runtime_checkable

if TYPE_CHECKING:
    from context_mode.messages.message import Entry
    from context_mode.strategies.recall.passages import Passage
    from context_mode.strategies.rules.rule_index import Rule
    from context_mode.strategies.snapshot import Snapshot
    from context_mode.strategies.user_facts.withholding import Disclosure

RECALL_NAME = "recall"  # of the tool with which a model searches the history


class RuleChanges(NamedTuple):
    """What one message does to the rules.

    Each `added` text is a piece of the message, word for word. Each `retired` text is
    one of the rules in force.
    """

    added: Sequence[str] = ()
    retired: Sequence[str] = ()


@runtime_checkable
class RuleFinder(Protocol):
    """Decides which of the user's words are standing rules."""

    def find(self, text: str, rules: Sequence[str]) -> RuleChanges:
        """Return what a message does to the `rules` in force, which are oldest first.

        `text` is the user's own words, without what is fenced, quoted or pasted. A
        message is read again whenever its conversation is reopened, so the same
        arguments should give the same answer.
        """


@dataclass(frozen=True, slots=True)
class Candidate:
    """An earlier message, as a retriever sees it."""

    index: int  # its place in the history, and so in the retriever's `messages`
    role: str
    text: str  # empty if there is nothing to quote, as for a system message
    at: float | None  # epoch seconds; a plain list has no times


@runtime_checkable
class Retriever(Protocol):
    """Decides which earlier messages are worth quoting."""

    def search(
        self, query: str, messages: Sequence[Candidate], limit: int
    ) -> Iterable[int]:
        """Return the indices of the messages that bear on a query, best first.

        Only the first `limit` are read. Each call brings all the earlier messages, so
        one object can serve many conversations. `messages` is a read-only view that
        is good until the call returns.
        """


class RuleTracker(Protocol):
    """The rules of one log, as planning and the digest use them."""

    @property
    def rules(self) -> list[Rule]:
        """Every rule in log order, retired ones too."""

    @property
    def standing(self) -> list[Rule]:
        """The rules in force, in log order."""

    @property
    def doubtful(self) -> dict[int, list[str]]:
        """The sentences that may be rules but are not pinned, by message in order."""

    def extend(self, entries: Sequence[Entry]) -> None:
        """Read the next user messages."""

    def changed_by(self, index: int) -> tuple[list[Rule], list[Rule]]:
        """Return the rules that a message added, and those that it retired."""

    def said_in(self, index: int) -> list[str]:
        """Return a message's rules, retired or not, and its doubtful sentences."""

    def truncate(self, length: int) -> None:
        """Undo the messages from this index on."""

    def snapshot(self, start: int, end: int) -> Snapshot:
        """Return what these messages did to the rules."""

    def restore(self, snapshot: Snapshot, entries: Sequence[Entry]) -> None:
        """Fill an empty tracker from the snapshot of a log's first messages."""


class Found(Protocol):
    """The passages that were found for one query."""

    @property
    def reaches_back(self) -> bool:
        """Whether the answer likely lies before the last few messages."""

    def take(self, before: int, tokens: int, budget: int) -> list[Passage]:
        """Return passages of the messages before an index, the most valuable first.

        Their quotes take about `tokens` at most. `budget` is that of the whole prompt.
        """


class SearchIndex(Protocol):
    """The searchable form of one log, as planning uses it."""

    def __len__(self) -> int:
        """Return how many messages it holds."""

    def extend(self, entries: Sequence[Entry]) -> None:
        """Add the next messages of the log, of every role."""

    def truncate(self, length: int) -> None:
        """Keep only the first messages."""

    def rank(
        self,
        query: str,
        upto: int,
        now: float | None = None,
        disclosure: Disclosure | None = None,
    ) -> Found:
        """Find what to quote for a query, among the first `upto` messages.

        The result is good until the next `truncate`. An embedder or a retriever reads
        only what the `disclosure` leaves.
        """

    def search(
        self, query: str, limit: int, disclosure: Disclosure | None = None
    ) -> list[Passage]:
        """Return the passages that match a query, best first, with their scores."""

    def snapshot(self, start: int, end: int) -> Snapshot:
        """Return what was derived from these messages."""

    def restore(self, snapshot: Snapshot, entries: Sequence[Entry]) -> None:
        """Fill an empty index from a log's first messages and their snapshot."""
