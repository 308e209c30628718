"""What one digest is made from."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from context_mode.messages.message import Entry
from context_mode.messages.pairing import CallPairing
from context_mode.strategies.digest.lines import Line
from context_mode.text.labels import Labels


class Scope(NamedTuple):
    """A log as one prompt shows it. Nothing after `moment` may be read."""

    entries: Sequence[Entry]
    users: Sequence[int]  # the message that opens each turn
    pairing: CallPairing
    cut: int  # the messages from here to `moment` are still in the prompt
    moment: int
    shown: tuple[int | None, ...]  # and so are these requests from before the cut
    labels: Labels
    is_forgotten: Callable[[Line], bool] | None  # None if nothing is

    def hides(self, line: Line) -> bool:
        return self.is_forgotten is not None and self.is_forgotten(line)

    def turn(self, number: int) -> range:
        """Return the indices of a turn's messages, as far as they may be read."""
        end = self.moment + 1
        if number > len(self.users):
            return range(0)
        if number < len(self.users):
            end = min(end, self.users[number])
        return range(self.users[number - 1], end)

    def requests_before(self, end: int) -> Iterator[Entry]:
        """Yield the user's messages before an index, the latest first."""
        for place in reversed(range(bisect_left(self.users, end))):
            yield self.entries[self.users[place]]

    def used_tools(self, request: Entry) -> bool:
        if not self.pairing.results:
            return False
        turn = self.turn(request.turn)
        return self.pairing.has_results(turn.start + 1, turn.stop)
