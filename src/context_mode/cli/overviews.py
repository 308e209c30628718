"""The rows of a list of stored conversations."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from context_mode import Conversation, ConversationDeletedError
from context_mode.cli.escaping import one_line
from context_mode.cli.screen import Screen
from context_mode.conversation.outline import count_and_opening
from context_mode.stores import Store
from context_mode.text.own_words import own_words

_TITLE_CHARACTERS = 60


@dataclass(frozen=True, slots=True)
class Overview:
    id: str
    user: str | None
    updated: datetime
    messages: int
    title: str


def overviews(store: Store, user: str | None) -> Iterator[Overview]:
    """Yield an overview of each conversation, the latest first."""
    for listing in store.conversations(user):
        handle = store.find(listing.id)
        if handle is None or handle.user != listing.user:
            continue  # it was deleted meanwhile
        with suppress(ConversationDeletedError):
            length, opening = count_and_opening(store, handle, listing.events)
            updated = datetime.fromtimestamp(round(listing.updated)).astimezone()
            yield Overview(listing.id, listing.user, updated, length, _title(opening))


def print_overviews(screen: Screen, found: list[Overview]) -> None:
    rows = [
        (
            one_line(overview.id),
            one_line(overview.user or "-"),
            f"{overview.updated:%Y-%m-%d %H:%M}",
            f"{overview.messages:8,}",
            overview.title,
        )
        for overview in found
    ]
    headings = ("id", "user", "updated", "messages", "opening")
    screen.table(rows, ("cyan", "", "dim", "", ""), headings)


def message_count(chat: Conversation) -> int:
    """Return how many messages there are, without copying them all."""
    last = chat.read(-1)
    return last[0].index + 1 if last else 0


def _title(opening: str) -> str:
    """Return the start of the first thing that the user said."""
    return one_line(own_words(opening).strip() or opening, _TITLE_CHARACTERS)
