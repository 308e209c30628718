"""The list of finished steps: what was called, how it ended, what it turned up."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from operator import attrgetter

from context_mode.messages.message import Entry
from context_mode.messages.pairing import CallPairing
from context_mode.strategies.tool_output.shrink.fitting import Count, fullest
from context_mode.strategies.tool_output.steps import tuning
from context_mode.strategies.tool_output.steps.choosing import Chooser
from context_mode.strategies.tool_output.steps.mentions import MentionCache
from context_mode.strategies.tool_output.steps.needs import needed_names
from context_mode.strategies.tool_output.steps.view import View
from context_mode.strategies.tool_output.steps.writing import Screen, Writer
from context_mode.text.labels import Labels


class FinishedSteps:
    def __init__(self, count: Count, pairing: CallPairing) -> None:
        self._count = count
        self._pairing = pairing
        self._mentions = MentionCache()

    def write(
        self,
        entries: Sequence[Entry],
        cut: int,
        moment: int,
        tokens: int,
        labels: Labels,
        shrunk: Mapping[int, str],
        anchor: int | None = None,
        screen: Screen | None = None,
    ) -> tuple[str, list[int]]:
        """Return the list of the steps before the cut, and the messages that it uses.

        The messages from `cut` to `moment` are still in the prompt, those in `shrunk`
        with the text given there, and so is `anchor`. What they show is not repeated.
        """
        moment = min(moment, len(entries) - 1)
        if tokens <= 0 or not self._pairing.steps_before(moment + 1):
            return "", []
        self._mentions.entries = entries
        view = View(self._pairing, self._mentions, cut, moment, anchor, shrunk)
        names = tokens // tuning.TOKENS_PER_NAME + tuning.EXTRA_NAMES
        wanted = needed_names(view, min(names, tuning.MOST_NAMES))
        picks = Chooser(view, wanted).picks(
            room=int(tuning.USUAL_TOKEN_LENGTH * tokens),
            most=int(tuning.MOST_TOKEN_LENGTH * tokens),
        )

        writer = Writer(view, labels, screen)
        sources_by_text: dict[str, list[int]] = {"": []}

        def render(room: int) -> str:
            fitting = bisect_right(picks, room, key=attrgetter("length"))
            text, sources = writer.write(picks[:fitting])
            sources_by_text[text] = sources
            return text

        text = fullest(render, tokens, self._count) or ""
        return text, sources_by_text[text]

    def truncate(self, length: int) -> None:
        """Forget what is cached for the messages from `length` on."""
        self._mentions.truncate(length)
