"""Reads the messages that are being added to a log, for what the user says in them."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from context_mode.messages.message import Message
from context_mode.stores.base import Handle
from context_mode.strategies.statements import Stage, Statement, read_all, stage_after
from context_mode.strategies.user_facts.extraction import Memory, states_facts
from context_mode.strategies.user_facts.forgetting import requests_in
from context_mode.strategies.user_facts.news import news_in

_BATCH = 200  # messages that the sentence model reads at once; more take more memory


class Addition(NamedTuple):
    """Messages that are about to be added to a log."""

    handle: Handle
    messages: Sequence[Message]
    times: Sequence[float]
    earlier: Sequence[Message] = ()  # those that the log holds
    # It may read the whole log, so it is called only if need be.
    stage_before: Callable[[], Stage] = lambda: Stage.NONE
    audience: str | None = None  # its name, as the messages are stored with it


class UserTurn(NamedTuple):
    """A message in the user's own words."""

    source: Memory  # the whole message, in the form of a memory
    previous: str  # the user's message before it
    statements: list[Statement]
    asks_to_forget: bool
    states_facts: bool
    news: list[tuple[str, set[str]]]

    @property
    def is_notable(self) -> bool:
        return self.asks_to_forget or self.states_facts or bool(self.news)


def notable_turns(
    addition: Addition, find_memories: bool
) -> Iterator[tuple[UserTurn, Stage]]:
    """Yield the turns that may give notes, each with the stage before it."""
    turns = list(_user_turns(addition, find_memories))
    if not any(turn.is_notable for turn in turns):
        return
    stage = addition.stage_before()
    for turn in turns:
        if turn.is_notable:
            yield turn, stage
        stage = stage_after(stage, turn.statements)


def _user_turns(addition: Addition, find_memories: bool) -> Iterator[UserTurn]:
    texts = [message.stated_text for message in addition.messages]
    readings = _read_in_batches([text for text in texts if text])
    said = (each for each in reversed(addition.earlier) if each.role == "user")
    previous = next((message.text for message in said), "")
    rows = zip(addition.messages, texts, addition.times, strict=True)
    for index, (message, text, at) in enumerate(rows, len(addition.earlier)):
        if text:
            statements = next(readings)
            yield UserTurn(
                Memory(text, at=at, message=index, speaker=message.name),
                previous,
                statements,
                asks_to_forget=bool(requests_in(text, statements)),
                states_facts=find_memories and states_facts(statements),
                news=news_in(text, statements) if find_memories else [],
            )
        if message.role == "user":
            previous = message.text


def _read_in_batches(texts: list[str]) -> Iterator[list[Statement]]:
    for start in range(0, len(texts), _BATCH):
        yield from read_all(texts[start : start + _BATCH])
