"""Where a log stands: its cut, its state and its quotas."""

import sys
from collections.abc import Mapping
from typing import NamedTuple

from context_mode.planning.settings import Settings
from context_mode.planning.states import Profile, State, Trigger


class CompactionInputs(NamedTuple):
    """What the compactions of a log depend on, besides the log."""

    settings: Settings
    budget: int
    overhead: int  # what every prompt carries: the system prompt, pins and tools
    reserve: int = 0  # held back for documents
    switched: int = 0  # the turn at which the mode was chosen
    thaws: frozenset[int] = frozenset()  # the log's lengths when it was thawed by hand
    system_room: int = sys.maxsize  # what later system messages have a share of


class CompactionState(NamedTuple):
    cut: int = 0  # before it is the digest, and from it on the verbatim turns
    limits: Mapping[int, int] = {}  # the tokens that a shrunk message may take
    task: tuple[int, ...] = ()  # earlier requests that stay, though their turns are cut
    held: tuple[int, ...] = ()  # and the messages of earlier steps of `keep_tools`
    state: State = State.ACTIVE
    trigger: Trigger | None = None
    moment: int = -1  # the message at which the latest compaction happened
    profile: Profile = Profile.CHAT
    head: int = 0  # tokens for the digest and the finished steps
    tail: int = 0  # tokens held back for recall
    compactions: int = 0
    changed_at: float | None = None  # when the state last changed
    shift_held: bool = False  # by the cooldown
    lingering: tuple[int, ...] = ()  # earlier user messages whose tail stays in place
    thaws_to: "CompactionState | None" = None
