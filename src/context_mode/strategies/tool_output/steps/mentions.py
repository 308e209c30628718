"""What each message of a log mentions. It is read once, when it is first needed."""

import re
from collections.abc import Sequence

from context_mode.lru import LRUCache
from context_mode.messages.message import Call, Entry, join_texts
from context_mode.messages.pairing import Step
from context_mode.strategies.tool_output.steps import tuning
from context_mode.strategies.tool_output.steps.outcomes import outcome, printed_output
from context_mode.strategies.tool_output.steps.sources import Source
from context_mode.text.own_words import without_our_blocks

_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT")
_FILE = re.compile(
    r"/|\.(?:[a-z]{1,2}|txt|json|ya?ml|toml|ini|cfg|csv|html?|css|[jt]sx|java|cpp"
    r"|log|sql|xml|png|pdf|rst)$"
)
# Codex calls a tool from a script: text(await tools.exec_command({"cmd": …}));
_SCRIPTED_CALL = re.compile(r"[\w =(]{0,40}await tools\.\w+\(")
_MOST_KEPT = 2000


class Mentions:
    """The names (ids, paths and symbols) in one message, and where each stands."""

    __slots__ = ("arguments", "names", "outcomes", "results", "said", "weights")

    def __init__(self, entry: Entry) -> None:
        message = entry.message
        said = "" if entry.role == "tool" else join_texts(message.parts)
        results = [result.text for result in message.results]
        calls = message.calls
        if message.report:
            results = [message.report.result.strip()]
            calls = [message.report.call]
        self.said = Source(without_our_blocks(said))
        self.arguments = [Source(_arguments(call)) for call in calls]
        shown = [printed_output(text) or text for text in results]
        self.results = [Source(without_our_blocks(text)) for text in shown]
        self.outcomes = [outcome(text) for text in results]

        weights: dict[str, float] = {}
        _add_weights(weights, [self.said], tuning.SAID)
        _add_weights(weights, self.results, tuning.RETURNED)
        _add_weights(weights, self.arguments, tuning.PASSED)
        self.names = frozenset(weights)
        self.weights = sorted(weights.items(), key=lambda item: -item[1])


class MentionCache:
    def __init__(self) -> None:
        self.entries: Sequence[Entry] = ()
        self._mentions: LRUCache[int, Mentions] = LRUCache(_MOST_KEPT)

    def of(self, index: int) -> Mentions:
        return self._mentions.get_or_make(index, lambda: Mentions(self.entries[index]))

    def arguments_of(self, step: Step) -> Source:
        if step.reported and step.result is not None:
            return self.of(step.result).arguments[0]
        return self.of(step.index).arguments[step.position]

    def said_with(self, step: Step) -> Source:
        """Return what the assistant said as it made a call, there or just before."""
        said = self.of(step.index).said
        if said.text or not step.index:
            return said
        before = self.entries[step.index - 1]
        if before.role == "assistant" and not before.message.calls:
            return self.of(before.index).said
        return said

    def result_of(self, step: Step, moment: int) -> tuple[Source, str] | None:
        """Return a step's result and its outcome, if that had come by a message."""
        index = step.result_by(moment)
        if index is None:
            return None
        mentions = self.of(index)
        position = step.result_position
        return mentions.results[position], mentions.outcomes[position]

    def truncate(self, length: int) -> None:
        self._mentions.discard_where(lambda index: index >= length)


def _arguments(call: Call) -> str:
    """Return a call's arguments, from where they begin to tell it from others."""
    if call.free_text and (script := _SCRIPTED_CALL.match(call.arguments)):
        return call.arguments[script.end() :].rstrip(");\n")
    return call.arguments


def _add_weights(weights: dict[str, float], sources: list[Source], base: float) -> None:
    for source in sources:
        crowding = min(1.0, tuning.FEW_NAMES / max(len(source.places), 1))
        attention = base * crowding**0.5
        for name in source.places:
            weights[name] = weights.get(name, 0.0) + attention * _kind_weight(name)


def _kind_weight(name: str) -> float:
    if _FILE.search(name):
        return tuning.PATH
    if _TIMESTAMP.match(name):
        return tuning.TIMESTAMP
    return 1.0
