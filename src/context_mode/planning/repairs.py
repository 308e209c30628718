"""Puts kept messages in a shape that providers accept. The log is never changed."""

from collections.abc import Iterable, Sequence

from context_mode.messages.editing import (
    Parts,
    concatenate,
    prepend_text,
    split_results,
)
from context_mode.messages.message import Message, Result
from context_mode.messages.pairing import Step, has_misplaced_text
from context_mode.planning.draft import Provenance, Rendered
from context_mode.planning.history_index import HistoryIndex
from context_mode.text.labels import CLOSE, OPEN, Labels, escape, speaker_name

# A message with one of these edits is ours, or is a piece of the caller's.
_REPAIRS = frozenset(("added", "quoted", "split"))


class Repairer:
    def __init__(self, history: HistoryIndex, cut: int) -> None:
        self._history = history
        self._codec = history.codec
        self._cut = cut
        self._out: list[Rendered] = []
        self._orphans: list[Rendered] = []  # they wait, so as not to part a step

    def pair_calls(self, kept: Iterable[Rendered]) -> list[Rendered]:
        """Return the messages with every call answered and stray results quoted."""
        pairing = self._history.pairing
        for item in kept:
            index = item.provenance.sources[0]
            if self._interrupts_step(item, index):
                self._orphans.append(item)
            elif index < self._cut or item.message.role in ("system", "other"):
                self._out.append(item)
            elif item.message.results:
                self._add_results(item, index)
            else:
                self._close_step(pairing.abandoned.get(index, ()))
                self._out.append(item)
        self._close_step(pairing.waiting)
        return self._out

    def arrange(self, items: list[Rendered]) -> list[Rendered]:
        """Return the messages in a legal order, with neighbours joined where needed."""
        if self._codec.shape.system_after_user and self._history.standing:
            items = _system_after_user(items)
        return self._join_neighbours(self._last_message_last(items))

    def _interrupts_step(self, item: Rendered, index: int) -> bool:
        """Tell whether a system message would come between calls and their results."""
        if item.message.role != "system" or self._codec.shape.system_after_user:
            return False  # with that rule, `arrange` moves it
        return index >= self._cut and self._history.pairing.is_waiting_after(index)

    def _add_results(self, item: Rendered, index: int) -> None:
        pairing = self._history.pairing
        message = item.message
        paired = []
        for result, step in zip(message.results, pairing.answers[index], strict=True):
            if step is not None and step.index >= self._cut:
                paired.append(result)
            else:
                self._orphans.append(self._quoted(item, result))
        abandoned = pairing.abandoned.get(index, ())

        is_sound = len(paired) == len(message.results)
        is_sound = is_sound and not has_misplaced_text(message, self._codec.shape)
        if message.role == "user":
            is_sound = is_sound and not (abandoned or self._orphans)
        if is_sound:
            self._out.append(item)
            return

        _, rest = split_results(message.parts)
        if paired:
            self._out.append(self._piece(item, tuple(paired)))
        if message.role == "user":
            self._close_step(abandoned)
            self._out.append(self._piece(item, rest))
        elif rest and self._codec.shape.results_together:
            self._orphans.append(self._piece(item, rest))

    def _close_step(self, abandoned: Iterable[Step]) -> None:
        for step in abandoned:
            if step.index >= self._cut:
                answer = self._codec.new_result(step.call, self._word("abandoned"))
                self._out.append(self._written(answer, Provenance((), ("added",))))
        self._out += self._orphans
        self._orphans.clear()

    def _quoted(self, item: Rendered, result: Result) -> Rendered:
        """Return a result whose call is missing as a quote in a user message."""
        heading = self._word("orphan")
        text = f"{OPEN}\n# {heading}\n {escape(result.text)}\n{CLOSE}"
        edits = ("quoted", *item.provenance.edits)
        provenance = Provenance(item.provenance.sources, edits)
        return self._written(self._codec.new_message("user", text), provenance)

    def _piece(self, item: Rendered, parts: Parts) -> Rendered:
        message = self._codec.with_parts(item.message, parts)
        return item.edited(message, self._history.counter.message(message), "split")

    def _written(self, message: Message, provenance: Provenance) -> Rendered:
        return Rendered(message, self._history.counter.message(message), provenance)

    def _word(self, key: str) -> str:
        return Labels(self._history.language(self._cut)).word(key)

    def _last_message_last(self, items: list[Rendered]) -> list[Rendered]:
        last = self._history.entries[-1].message
        if not self._codec.goes_last(last):
            return items
        return sorted(items, key=lambda item: item.message is last)

    def _join_neighbours(self, items: list[Rendered]) -> list[Rendered]:
        runs: list[list[Rendered]] = []
        for item in items:
            run = [item]
            # A call may need to be one with several replies that were not joined.
            while runs and self._joins(runs[-1], item):
                earlier = runs.pop()
                earlier += run
                run = earlier
                if item.message.role != "assistant":
                    break
            runs.append(run)
        return [run[0] if len(run) == 1 else self._joined(run) for run in runs]

    def _joins(self, run: list[Rendered], item: Rendered) -> bool:
        previous = run[-1]
        first = previous.message
        second = item.message
        if second.role == "assistant":
            if first.role != "assistant" or previous.standing or item.standing:
                return False
            if self._codec.joins_replies(run[0].message, second):
                return True
            return self._codec.joins_replies(first, second)
        if first.role == second.role == "user":
            return True  # strict chat templates refuse two in a row
        if first.role != "tool" or second.role not in ("tool", "user"):
            return False
        shape = self._codec.shape
        if second.results:
            return shape.results_together
        edits = (*previous.provenance.edits, *item.provenance.edits)
        return shape.text_after_results and not _REPAIRS.isdisjoint(edits)

    def _joined(self, run: list[Rendered]) -> Rendered:
        message = join_messages(self._history, [item.message for item in run])
        sources: dict[int, None] = {}
        edits = {"joined": None}
        for item in run:
            sources |= dict.fromkeys(item.provenance.sources)
            edits |= dict.fromkeys(item.provenance.edits)
        return self._written(message, Provenance(tuple(sources), tuple(edits)))


def join_messages(history: HistoryIndex, messages: Sequence[Message]) -> Message:
    """Return one message with the content of all, naming speakers if they differ."""
    if len(messages) == 1:
        return messages[0]
    speakers_differ = len({message.name for message in messages}) > 1
    contents = []
    for message in messages:
        parts = message.parts
        if speakers_differ and message.name:
            parts = prepend_text(parts, f"{speaker_name(message.name)}: ")
        contents.append(parts)
    return history.codec.merge(messages, concatenate(contents))


def _system_after_user(items: list[Rendered]) -> list[Rendered]:
    """Move each system message on to where a user's turn ends, or back to the last."""
    out: list[Rendered] = []
    held: list[Rendered] = []
    end_of_turn = 0
    for item in items:
        role = item.message.role
        if role == "system":
            held.append(item)
            continue
        if role == "assistant" and out and end_of_turn == len(out):
            out += held
            held = []
        out.append(item)
        if role != "assistant":
            end_of_turn = len(out)
    if not end_of_turn:
        return [*out, *held]
    while end_of_turn < len(out) and out[end_of_turn].message.role == "system":
        end_of_turn += 1
    return [*out[:end_of_turn], *held, *out[end_of_turn:]]
