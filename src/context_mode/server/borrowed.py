"""Stores a section's quotes of memories and of other conversations as references.

No copy of those words is made, so once their source is forgotten, redacted, deleted or
expired, nothing is left to find and erase.
"""

import re
import zlib
from functools import cached_property
from typing import TypedDict

from context_mode.conversation.log_cache import LogCache
from context_mode.conversation.user_memories import UserMemories
from context_mode.errors import ConversationDeletedError
from context_mode.planning.draft import Borrowed
from context_mode.planning.past import PastMessage
from context_mode.stores import Store
from context_mode.stores.common import encode
from context_mode.strategies.user_facts.withholding import Forgotten
from context_mode.text.labels import escape

ERASED = "[erased since]"


class Reference(TypedDict):
    conversation: str | None  # with `message`, the source; None for a memory
    message: int
    stamp: list[float]  # of the source's whole text
    start: int
    end: int


Piece = str | Reference


def to_pieces(text: str, borrowed: tuple[Borrowed, ...]) -> list[Piece]:
    """Split a text into its own words, and references to those that it borrows."""
    references: dict[str, Reference] = {}
    for each in borrowed:
        for line in each.text.splitlines():
            if line.strip():
                references[escape(line)] = _reference(line.strip(), each)
    if not references:
        return [text]
    longest_first = sorted(references, key=len, reverse=True)
    pattern = "|".join(map(re.escape, longest_first))
    pieces = re.split(f"({pattern})", text)
    return [references.get(piece, piece) for piece in pieces]


def without_borrowed(text: str, borrowed: tuple[Borrowed, ...]) -> str:
    """Return a text with an ellipsis for any borrowed words that it repeats."""
    pieces = to_pieces(text, borrowed)
    return "".join(piece if isinstance(piece, str) else "…" for piece in pieces)


class Sources:
    """A user's memories and conversations as they are now, to read references from."""

    def __init__(self, store: Store, user: str | None) -> None:
        self._store = store
        self._user = user
        self._forgotten = Forgotten(())
        if user is not None:
            self._forgotten = UserMemories.shared(store, user).memories().forgotten

    def join(self, pieces: list[Piece], at: float) -> str:
        """Return the text of a prompt built `at`, less what has been erased since."""
        words = []
        for piece in pieces:
            if isinstance(piece, str):
                words.append(piece)
            else:
                words.append(self._unforgotten(self._quote(piece), at))
        lines = "".join(words).split("\n")
        return "\n".join(self._unforgotten(line, at) for line in lines)

    def _unforgotten(self, text: str, at: float) -> str:
        left = self._forgotten.without(text, at)
        if left == text:
            return text
        return f"{left.rstrip()} {ERASED}".lstrip()

    def _quote(self, reference: Reference) -> str:
        for text, at in self._candidates(reference):
            if _stamp(text, at) == reference["stamp"]:
                return escape(text[reference["start"] : reference["end"]])
        return ERASED

    def _candidates(self, reference: Reference) -> list[tuple[str, float]]:
        """Return the text and the time of whatever a reference may stand for."""
        if reference["conversation"] is None:
            return self._memories
        handle = self._store.find(reference["conversation"])
        if handle is None or handle.user != self._user:
            return []
        index = reference["message"]
        try:
            with LogCache.shared(self._store, handle) as log:
                if index >= len(log.messages):
                    return []
                return [(log.messages[index].full_text, log.times[index])]
        except ConversationDeletedError:
            return []

    @cached_property
    def _memories(self) -> list[tuple[str, float]]:
        _, notes = self._store.notes(self._user or "")
        values = [note.value for note in notes or ()]
        return [(value["text"], value["at"]) for value in values if "text" in value]


def _reference(line: str, borrowed: Borrowed) -> Reference:
    source = borrowed.source
    text = source.text
    conversation = None
    message = 0
    if isinstance(source, PastMessage):
        text = source.message.full_text
        conversation = source.log.id
        message = source.place
    start = text.find(line)
    return Reference(
        conversation=conversation,
        message=message,
        stamp=_stamp(text, source.at),
        start=start,
        end=start + len(line),
    )


def _stamp(text: str, at: float) -> list[float]:
    """Return what tells a text from its neighbours, and from itself once redacted.

    It has only eight bits of a checksum, since more would let erased words be guessed.
    """
    return [at, len(text), zlib.crc32(encode(text)) & 0xFF]
