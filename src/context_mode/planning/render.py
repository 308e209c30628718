"""Turns a draft into the messages of a prompt."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

from context_mode.messages.counting import MESSAGE_FRAMING
from context_mode.messages.editing import concatenate, prepend_text, split_results
from context_mode.messages.message import Message, Origin, Text
from context_mode.messages.models import facts_of
from context_mode.messages.origins import split_briefing
from context_mode.planning.caching import CacheMarking
from context_mode.planning.draft import Draft, Provenance, Rendered, Section
from context_mode.planning.history_index import HistoryIndex
from context_mode.planning.lookup import is_recall_tool
from context_mode.planning.repairs import Repairer, join_messages
from context_mode.planning.request import Request
from context_mode.planning.server_summaries import split_off_summary, summaries_of
from context_mode.planning.settings import Settings
from context_mode.planning.shrinking import Shrinker
from context_mode.planning.tasks import Task
from context_mode.planning.thinking import was_ever_rewritten, without_void_thinking
from context_mode.text.identification import language_of
from context_mode.text.labels import CLOSE, OPEN, Labels

_ADDED = Provenance((), ("added",))
_LEAST_CACHED_TOKENS = 1024  # few models cache less


class Renderer:
    def __init__(
        self,
        history: HistoryIndex,
        settings: Settings,
        request: Request,
        lapsed: Container[int],
    ) -> None:
        self._lapsed = lapsed  # system messages that have given way to later ones
        self._history = history
        self._codec = history.codec
        self._count = history.counter.message
        self._settings = settings
        self._request = request
        self._binds_thinking = facts_of(settings.model).binds_thinking
        self._system = self._system_prompt(rules=None)
        self.system_tokens = self._system.tokens if self._system else 0
        can_recall = any(map(is_recall_tool, request.tools))
        self.shrinker = Shrinker(history, settings.shrinkers, can_recall)

    def as_given(self, tokens: int) -> list[Rendered] | None:
        """Return the history unchanged, if it fits with nothing to add or mend."""
        history = self._history
        pairing = history.pairing
        if self._settings.system or (self._codec.system_apart and history.systems):
            return None
        if self._request.mend and (pairing.faults or pairing.waiting):
            return None
        # This is quicker than the sum below. With faults, it counts their repair too.
        if not pairing.faults and history.said_tokens(0, len(history)) > tokens:
            return None
        if sum(entry.tokens for entry in history.entries) > tokens:
            return None
        items = [
            Rendered(entry.message, entry.tokens, _untouched(entry.index))
            for entry in history.entries
        ]
        if self._binds_thinking and was_ever_rewritten(history):
            return without_void_thinking(history, items)
        return items

    def render(self, draft: Draft) -> list[Rendered]:
        """Return the prompt's messages, with the system prompt first if it has one."""
        system = self._system
        if draft.system:
            system = self._system_prompt(draft.system)
        items = [system] if system else []
        if len(self._history) == len(self._history.systems):
            return items
        items += self._turns(draft)
        if self._binds_thinking:
            # A system prompt of the settings is the same in every request.
            may_vary = self._history.systems or self._request.pins or draft.system
            constant = 0
            if system and not may_vary:
                constant = 1
            items = without_void_thinking(self._history, items, constant)
        marking = CacheMarking(self._history, self._settings, self._request)
        return marking.apply(items, draft)

    # The system prompt

    def _system_prompt(self, rules: Section | None) -> Rendered | None:
        """Return the application's prompt, the log's system messages and the pins."""
        history = self._history
        indices = tuple(index for index in history.systems if index not in self._lapsed)
        logged = [history.entries[index] for index in indices]
        before = [self._settings.system] if self._settings.system else []
        after = self._pin_list()
        if rules:
            after.append(rules.text.strip())
        if len(logged) == 1 and not (before or after):
            entry = logged[0]
            return Rendered(entry.message, entry.tokens, _untouched(entry.index))

        messages = [self._codec.new_message("system", text) for text in before]
        messages += [entry.message for entry in logged]
        messages += [self._codec.new_message("system", text) for text in after]
        if not messages:
            return None
        distinct = {_content_key(message): message for message in messages}
        message = join_messages(history, list(distinct.values()))
        provenance = _ADDED
        if logged:
            provenance = Provenance(indices, ("joined",))
        return Rendered(message, self._count_repeated(message), provenance)

    def _pin_list(self) -> list[str]:
        pins = self._request.pins
        if not pins:
            return []
        heading = Labels(language_of(" ".join(pins)) or "en").word("pins")
        return ["\n".join([heading, *(f"- {pin}" for pin in pins)])]

    def _count_repeated(self, message: Message) -> int:
        """Count a message that is likely to be the same in the next prompt."""
        parts = message.parts
        if len(parts) == 1 and isinstance(parts[0], Text) and not message.name:
            return MESSAGE_FRAMING + self._history.count_line(parts[0].text)
        return self._count(message)

    # The turns

    def _turns(self, draft: Draft) -> list[Rendered]:
        repairer = Repairer(self._history, draft.cut)
        kept: Iterable[Rendered] = self._kept(draft)
        summary: list[Rendered] = []
        if draft.cut and summaries_of(self._history):
            summary, kept = split_off_summary(self._history, kept, self._lapsed)
        turns = summary + repairer.pair_calls(kept)
        head = draft.head
        first = _first_spoken(turns)
        if first is not None and turns[first].message.role == "assistant":
            turns.insert(first, self._opening(head))
            head = []
        return self._with_context(repairer.arrange(turns), head, draft)

    def _kept(self, draft: Draft) -> Iterator[Rendered]:
        history = self._history
        yield from self._kept_before_cut(draft.cut, draft.held)
        standing = {item.index for item in history.standing}
        for entry in history.entries[draft.cut :]:
            index = entry.index
            stands = index in standing
            if entry.role == "system" and (index in self._lapsed or not stands):
                continue
            if index in draft.limits:
                message, tokens = self.shrinker.shrunk(index, draft.limits[index])
                message = self._with_markers_of(entry.message, message)
                yield Rendered(
                    message, tokens, Provenance((index,), ("shrunk",)), stands
                )
            else:
                yield Rendered(entry.message, entry.tokens, _untouched(index), stands)

    def _with_markers_of(self, whole: Message, shrunk: Message) -> Message:
        """Put back the caller's cache marker, if it left with the block that had it."""
        codec = self._codec
        for field in codec.marker_fields:
            given = codec.markers_in(whole, field)
            if given and not codec.markers_in(shrunk, field):
                marked = codec.with_marker(shrunk, field, given[-1]) or shrunk
                shrunk = replace(marked, role=shrunk.role)
        return shrunk

    def _kept_before_cut(self, cut: int, held: tuple[int, ...]) -> list[Rendered]:
        """Return standing messages, held steps and the turn's request, in order."""
        history = self._history
        items = []
        for index in held:
            entry = history.entries[index]
            items.append(Rendered(entry.message, entry.tokens, _untouched(index)))
        for each in history.standing:
            if each.index < cut and each.index not in self._lapsed:
                items.append(
                    self._remainder(
                        each.index, each.carried, each.tokens, standing=True
                    )
                )
        anchor = history.anchor(cut)
        if anchor is not None:
            items.append(self._request_alone(anchor))
        return sorted(items, key=lambda item: item.provenance.sources)

    def _request_alone(self, user: int) -> Rendered:
        """Return a user message without its briefing, or results whose calls left."""
        message = self._history.entries[user].message
        tokens = self._history.entries[user].tokens
        _, said = split_results(message.parts)
        if user in self._history.briefings:
            _, said = split_briefing(said)
        if len(said) < len(message.parts):
            message = self._codec.with_parts(message, said)
            tokens = self._count(message)
        return self._remainder(user, message, tokens, standing=False)

    def _remainder(
        self, index: int, message: Message, tokens: int, standing: bool
    ) -> Rendered:
        provenance = _untouched(index)
        if message is not self._history.entries[index].message:
            provenance = Provenance((index,), ("split",))
        return Rendered(message, tokens, provenance, standing)

    # Our sections

    def _with_context(
        self, turns: list[Rendered], head: list[Section], draft: Draft
    ) -> list[Rendered]:
        """Put the head with the first user message, and each tail with its own."""
        first = _first_spoken(turns)
        if first is None:
            return turns
        blocks = {first: head}
        for user, tail in draft.tails.items():
            place = _last_place_of(user, turns)
            blocks[place] = blocks.get(place, []) + tail
        for place, sections in blocks.items():
            if not sections:
                continue
            if place == first and self._opens_with_loop(turns[first], draft):
                turns[place] = self._suffixed(turns[place], sections)
            else:
                turns[place] = self._prefixed(turns[place], sections)
        if draft.task:
            turns[first] = self._after_task(draft.task, turns[first])
        turns[first] = self._after_briefings(draft.cut, turns[first])
        return turns

    def _after_briefings(self, cut: int, item: Rendered) -> Rendered:
        """Return the first user message, with the briefings of cut turns in front."""
        briefings = self._history.briefings
        indices = [index for index in briefings if index < cut]
        if not indices:
            return item
        carried = [briefings[index].carried for index in indices]
        message = join_messages(self._history, [*carried, item.message])
        sources, edits, context = item.provenance
        sources = tuple(dict.fromkeys((*indices, *sources)))
        edits = tuple(dict.fromkeys(("joined", *edits)))
        provenance = Provenance(sources, edits, context)
        return Rendered(message, self._count(message), provenance)

    def _opens_with_loop(self, first: Rendered, draft: Draft) -> bool:
        """Tell whether the first request's own steps have been cut or shrunk.

        Our sections then follow it, so that it stays cached when they change.
        """
        history = self._history
        if not history.users or not (draft.cut or draft.limits):
            return False
        user = history.first_user_kept(draft.cut)
        if user is None:
            return False
        if any(history.user_at(each) != user for each in first.provenance.sources):
            return False  # it is joined to a later request, which must come last
        if user < draft.cut:
            return history.pairing.has_results(user + 1, draft.cut)
        shrunk = min(draft.limits, default=user)
        is_own = shrunk > user and history.user_at(shrunk) == user
        return not draft.cut and is_own and history.pairing.in_loop(shrunk)

    def _after_task(self, task: Task, item: Rendered) -> Rendered:
        """Return the first user message, with earlier requests in front of it."""
        requests = [self._request_alone(user).message for user in task]
        message = join_messages(self._history, [*requests, item.message])
        if self._history.user_tokens(task[0]) >= _LEAST_CACHED_TOKENS:
            # It stays a block of its own, since some caches end only where one does.
            rest = join_messages(self._history, [*requests[1:], item.message])
            parts = (*requests[0].parts, *prepend_text(rest.parts, "\n\n"))
            message = self._codec.with_parts(message, parts)
        sources, edits, context = item.provenance
        edits = tuple(dict.fromkeys(("joined", *edits)))
        provenance = Provenance((*task, *sources), edits, context)
        return Rendered(message, self._count(message), provenance)

    def _opening(self, head: list[Section]) -> Rendered:
        """Return a user message for a prompt in which the assistant speaks first."""
        text = "".join(section.text for section in head)
        if not text:
            text = Labels(self._history.language(0)).word("opening") + "\n"
        message = self._codec.new_message("user", f"{OPEN}\n{text}{CLOSE}")
        return Rendered(message, self._count(message), _ADDED)

    def _prefixed(self, item: Rendered, sections: list[Section]) -> Rendered:
        context = f"{_block(sections)}\n\n"
        parts = prepend_text(item.message.parts, context)
        message = self._codec.with_parts(item.message, parts)
        if self._adds_up(item.message):
            count_line = self._history.count_line
            tokens = item.tokens + sum(section.tokens for section in sections)
            tokens += count_line(f"{OPEN}\n") + count_line(f"{CLOSE}\n\n")
            tokens += len(message.parts) - 1  # the separator of two blocks
        else:
            tokens = self._count(message)
        sources, edits, _ = item.provenance
        provenance = Provenance(sources, (*edits, "context"), context)
        return Rendered(message, tokens, provenance)

    def _suffixed(self, item: Rendered, sections: list[Section]) -> Rendered:
        context = _block(sections)
        parts = item.message.parts
        ours = Text(context, Origin.HARNESS)
        if item.tokens >= _LEAST_CACHED_TOKENS:
            parts = (*parts, ours)  # some caches can end only where a block does
        else:
            parts = concatenate([parts, (ours,)])
        message = self._codec.with_parts(item.message, parts)
        sources, edits, _ = item.provenance
        provenance = Provenance(sources, (*edits, "context"), context)
        return Rendered(message, self._count(message), provenance)

    def _adds_up(self, message: Message) -> bool:
        """Tell whether the counts of our sections and of a message can be added."""
        if not self._history.counter.lines_add_up or len(message.parts) != 1:
            return False
        part = message.parts[0]
        return isinstance(part, Text) and part.text[:1].isalnum()


@lru_cache(maxsize=1 << 15)
def _untouched(index: int) -> Provenance:
    return Provenance((index,))


def _block(sections: list[Section]) -> str:
    return f"{OPEN}\n{''.join(section.text for section in sections)}{CLOSE}"


def _content_key(message: Message) -> object:
    """Return what is the same for two system messages that say the same."""
    if all(isinstance(part, Text) for part in message.parts):
        return message.text
    return message


def _first_spoken(turns: list[Rendered]) -> int | None:
    """Return the place of the first message that is part of a turn."""
    for place, item in enumerate(turns):
        if not item.standing and item.message.role != "other":
            return place
    return None


def _last_place_of(index: int, turns: list[Rendered]) -> int:
    places = range(len(turns) - 1, -1, -1)
    return next(place for place in places if index in turns[place].provenance.sources)
