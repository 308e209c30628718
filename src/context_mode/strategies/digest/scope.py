"""What one digest is made from."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from context_mode.messages.message import Entry
from context_mode.messages.pairing import CallPairing
from context_mode.strategies.digest.lines import Line
from context_mode.text.labels import Labels


class Scope(NamedTuple):
    """A log as one prompt shows it. Nothing after `moment` may be read."""

    entries: Sequence[Entry]
    pairing: CallPairing
    cut: int  # the messages from here to `moment` are still in the prompt
    moment: int
    shown: tuple[int | None, ...]  # and so are these requests from before the cut
    labels: Labels
    is_forgotten: Callable[[Line], bool]
