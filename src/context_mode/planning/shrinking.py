"""How far messages can be shrunk, and the shrunk form of a message.

What may give way in a message is its calls' arguments, its results and its content.
The words of a user who also sends results never do.
"""

import logging
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from context_mode.messages.editing import Parts
from context_mode.messages.message import (
    Call,
    Content,
    Entry,
    Message,
    Origin,
    Part,
    Report,
    Result,
    Text,
    join_texts,
)
from context_mode.messages.pairing import Step
from context_mode.planning.history_index import HistoryIndex
from context_mode.strategies.sharing import level
from context_mode.strategies.tool_output.shrink import (
    shrink,
    shrink_arguments,
    shrink_strings,
)
from context_mode.strategies.tool_output.shrink.fitting import clip
from context_mode.strategies.tool_output.shrink.json_text import long_strings

P = TypeVar("P", bound=Part)
Shrinkers = Mapping[str, Callable[[str, int], str]]

logger = logging.getLogger("context_mode")

LEAST_TOKENS = 12  # of a text: enough to say that it was cut

_FOCUS_CHARACTERS = 1000
_MOST_FRAME = 0.3  # of a shrunk report: for the harness's words around the result
_ATTEMPTS = 3  # a format may escape a text, so that it takes more than was counted


def limits_for(
    history: HistoryIndex,
    start: int,
    end: int,
    tokens: int,
    whole: int | None,
    spared: Container[int] = (),
) -> dict[int, int]:
    """Return limits that bring these messages down to `tokens`, as far as they can.

    The largest give way first. The user message `whole` is neither counted nor shrunk,
    apart from any results that it holds. The messages in `spared` are counted, but not
    shrunk.
    """
    least = {}
    for entry in history.entries[start:end]:
        if entry.role == "system":
            continue
        if entry.index == whole:
            if whole not in history.pairing.answers:
                continue
            tokens += history.user_tokens(whole)
        if entry.index in spared:
            least[entry.index] = entry.tokens
        else:
            least[entry.index] = least_tokens(history, entry)
    elastic = {index: history.entries[index].tokens - least[index] for index in least}
    cap = level(list(elastic.values()), max(0, tokens - sum(least.values())))
    return {index: least[index] + cap for index in least if elastic[index] > cap}


def least_tokens(history: HistoryIndex, entry: Entry) -> int:
    """Return the fewest tokens that a message can be shrunk to."""
    least = _rigid_tokens(history, entry) + LEAST_TOKENS * len(_pieces(entry.message))
    return min(least, entry.tokens)


class Shrinker:
    """A shrunk message is the same in every prompt.

    It depends on nothing later, but for a question that follows a pasted text.
    """

    def __init__(
        self, history: HistoryIndex, shrinkers: Shrinkers, can_recall: bool
    ) -> None:
        self._history = history
        self._count = history.counter.text
        self._shrinkers = shrinkers
        self._can_recall = can_recall

    def shrunk(self, index: int, limit: int) -> tuple[Message, int]:
        """Return the message in at most `limit` tokens, and its count."""
        steps = self._history.pairing.answers.get(index, ())
        custom = [self._shrinkers.get(step.call.name) for step in steps if step]
        key = "shrunk", index, limit, self._can_recall, *map(id, custom)

        def make() -> tuple[tuple[Message, int], object]:
            # The shrinkers are kept with their work, so that none can lose its id.
            return self._shrink_message(self._history.entries[index], limit), custom

        last_read = self._question_after(index) or index
        shrunk, _ = self._history.memo(last_read, key, make)
        return shrunk

    def _shrink_message(self, entry: Entry, limit: int) -> tuple[Message, int]:
        history = self._history
        rigid = _rigid_tokens(history, entry)
        room = limit - rigid
        for _ in range(_ATTEMPTS):
            parts = self._shrink_parts(entry, room)
            message = history.codec.with_parts(entry.message, parts)
            tokens = history.counter.message(message)
            if tokens <= limit or room <= LEAST_TOKENS:
                break
            room = room * (limit - rigid) // (tokens - rigid)
        # A harness's text that lost its closing tag must not be read as the user's.
        whole = entry.message
        return replace(message, role=whole.role, report=whole.report), tokens

    def _shrink_parts(self, entry: Entry, room: int) -> Parts:
        pieces = _pieces(entry.message)
        if len(pieces) == 1:
            sizes = [entry.tokens]
        else:
            sizes = [
                self._history.counter.parts(_content_of(piece)) for piece in pieces
            ]
        cap = max(LEAST_TOKENS, level(sizes, max(0, room)))
        answers = self._history.pairing.answers.get(entry.index, ())
        steps = dict(zip(entry.message.results, answers, strict=False))
        shrunk: dict[Parts, Part] = {}
        for piece, size in zip(pieces, sizes, strict=True):
            first = piece[0]
            if size <= cap:
                continue
            if isinstance(first, Result):
                shrunk[piece] = self._shrink_result(entry, first, steps[first], cap)
            else:
                shrunk[piece] = self._shrink_piece(entry, piece, cap)
        return _replaced(entry.message.parts, shrunk)

    def _shrink_piece(self, entry: Entry, piece: Parts, tokens: int) -> Part:
        first = piece[0]
        if isinstance(first, Call):
            return replace(first, arguments=self._shrink_call(first, tokens))
        if report := entry.message.report:
            return _text_for(piece, self._shrink_report(entry, report, tokens))
        text, ending = self._split_ending(_readable(piece), tokens)
        if ending:
            tokens -= self._count(ending) + 2
            ending = f"\n{ending}"
        return _text_for(piece, self._shrink_text(entry, text, tokens) + ending)

    def _shrink_call(self, call: Call, tokens: int) -> str:
        if call.rigid:
            return shrink_strings(call.arguments, tokens, self._count)
        if call.free_text:
            return shrink(call.arguments, tokens, self._count)
        return shrink_arguments(call.arguments, tokens, self._count)

    def _shrink_result(
        self, entry: Entry, result: Result, step: Step | None, tokens: int
    ) -> Result:
        elastic = _elastic(result.content)
        text = _readable(elastic)
        if step is None:
            text = self._shrink_text(entry, text, tokens)
        else:
            text = self._shrink_output(entry, step.call, text, tokens)
        short = _text_for(elastic, text)
        return replace(result, content=_replaced(result.content, {elastic: short}))

    def _shrink_report(self, entry: Entry, report: Report, tokens: int) -> str:
        """Shorten the result, and keep the harness's frame as far as there is room."""
        before = report.opening.strip()
        after = report.closing.strip()
        if self._count(before + after) > _MOST_FRAME * tokens:
            after = ""
            before = clip(before, tokens)
        tokens -= self._count(f"{before}\n\n{after}") + 1
        text = report.result.strip("\r\n") + _left_out(_elastic(entry.message.parts))
        text = self._shrink_output(entry, report.call, text, tokens)
        return "\n".join(filter(None, (before, text, after)))

    def _shrink_output(self, entry: Entry, call: Call, text: str, tokens: int) -> str:
        if custom := self._shrinkers.get(call.name):
            text = _apply_users_shrinker(custom, text, tokens)
        return self._shrink_text(entry, text, tokens, call.arguments)

    def _shrink_text(
        self, entry: Entry, text: str, tokens: int, arguments: str = ""
    ) -> str:
        """Shorten a text, favouring what the call and the user's requests mention."""
        task = "\n".join(self._requests(entry.index))
        focus = f"{arguments[:_FOCUS_CHARACTERS]}\n{task[:_FOCUS_CHARACTERS]}"
        hint = ""
        if self._can_recall:
            hint = f"recall(message={entry.index + 1}) has it all"
        tokens = max(tokens, LEAST_TOKENS)
        return shrink(text, tokens, self._count, focus=focus, hint=hint)

    def _requests(self, index: int) -> list[str]:
        """Return the turn's request, and then the earlier ones that it carries on."""
        history = self._history
        if question := self._question_after(index):
            return [history.entries[question].own_text]
        user = history.user_at(index)
        if user is None:
            return []
        users = [user, *history.task_before(user, index)]
        return [history.entries[each].own_text for each in users]

    def _question_after(self, index: int) -> int | None:
        """Return the user message that follows a pasted text, and asks about it."""
        roles = [entry.role for entry in self._history.entries[index : index + 2]]
        if roles == ["user", "user"]:
            return index + 1
        return None

    def _split_ending(self, text: str, tokens: int) -> tuple[str, str]:
        """Set apart the last lines: a reply is continued from them, a request ends so.

        They get as many characters as there are tokens, about a quarter of the room.
        """
        line_break = text.find("\n", max(0, len(text) - tokens))
        ending = text[line_break + 1 :]
        if line_break < 0 or self._count(ending) >= tokens / 2:
            return text, ""
        return text[:line_break], ending


def _pieces(message: Message) -> list[Parts]:
    """Return the groups of parts that are each shortened as one text."""
    pieces: list[Parts]
    if calls := message.calls:
        pieces = [(call,) for call in calls if not call.rigid or _elastic_text(call)]
        said = tuple(part for part in message.parts if isinstance(part, Text))
        if join_texts(said).strip():
            pieces.append(said)
        return pieces
    results = message.results
    pieces = [(result,) for result in results if _elastic(result.content)]
    content = _elastic(message.parts)
    if content and not (results and message.role == "user"):
        pieces.append(content)
    return pieces


def _elastic(parts: Sequence[Part]) -> tuple[Content, ...]:
    content = [part for part in parts if isinstance(part, Content)]
    return tuple(
        part for part in content if isinstance(part, Text) or not part.required
    )


def _elastic_text(call: Call) -> str:
    """Return what may be shortened of a call's arguments."""
    if call.rigid:
        return "".join(long_strings(call.arguments))
    return call.arguments


def _content_of(piece: Parts) -> Parts:
    first = piece[0]
    if isinstance(first, Call):
        return (Text(_elastic_text(first), Origin.ASSISTANT),)
    if isinstance(first, Result):
        return _elastic(first.content)
    return piece


def _rigid_tokens(history: HistoryIndex, entry: Entry) -> int:
    """Return the tokens of a message apart from what may be shrunk."""

    def count() -> int:
        counter = history.counter
        pieces = _pieces(entry.message)
        if entry.message.calls:
            sizes = [counter.parts(_content_of(piece)) for piece in pieces]
            # Arguments that follow a name take a token less than they do alone.
            return entry.tokens - sum(sizes) + len(sizes)
        if not pieces:
            return entry.tokens
        emptied = {piece: _emptied(piece) for piece in pieces}
        parts = _replaced(entry.message.parts, emptied)
        return counter.message(history.codec.with_parts(entry.message, parts))

    return history.memo(entry.index, "rigid", count)


def _emptied(piece: Parts) -> Part:
    first = piece[0]
    if not isinstance(first, Result):
        return _text_for(piece, "")
    elastic = _elastic(first.content)
    content = _replaced(first.content, {elastic: _text_for(elastic, "")})
    return replace(first, content=content)


def _replaced(parts: Sequence[P], changes: Mapping[Parts, P]) -> tuple[P, ...]:
    """Return the parts with each piece made one new part, in its last one's place."""
    by_last = {piece[-1]: new for piece, new in changes.items()}
    gone = {part for piece in changes for part in piece[:-1]}
    return tuple(by_last.get(part, part) for part in parts if part not in gone)


def _text_for(piece: Sequence[Part], text: str) -> Text:
    """Return a text with the fields of the last one, such as its cache marker."""
    for part in reversed(piece):
        if isinstance(part, Text):
            return replace(part, text=text)
    return Text(text, Origin.HARNESS)


def _readable(piece: Parts) -> str:
    return join_texts(piece) + _left_out(piece)


def _left_out(piece: Parts) -> str:
    others = [part for part in piece if not isinstance(part, Text)]
    if not others:
        return ""
    return f"\n[{len(others)} non-text part(s) left out]"


def _apply_users_shrinker(
    shrinker: Callable[[str, int], str], text: str, limit: int
) -> str:
    try:
        result = shrinker(text, limit)
        if not isinstance(result, str):
            raise TypeError(f"it returned {type(result).__name__}, not a string")
    except Exception:  # the user's code must not stop their agent
        logger.exception("a shrinker failed, so the built-in one was used")
        return text
    return result
