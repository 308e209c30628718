"""A conversation's model calls, stored or proxied, and how they are numbered."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from context_mode.evaluation.billing import bills_of
from context_mode.llm.usage import TurnRecord
from context_mode.messages.message import Entry
from context_mode.planning.prompt import Prompt
from context_mode.server.errors import not_found
from context_mode.server.exchange import Failure
from context_mode.server.schemas import AnsweredCall, FailedCall


class Position(NamedTuple):
    """Where a call stands in its conversation.

    A turn opens with a user message, and each call of its tool loop is a step. A call
    that is tried again keeps its position.
    """

    turn: int
    step: int


@dataclass(slots=True, eq=False)
class ModelCall:
    position: Position
    record: TurnRecord
    counted: int | None  # the prompt's tokens, by the provider
    failure: Failure | None
    observed: bool  # the request went on as it came, in place of our prompt


Call = TypeVar("Call", bound=ModelCall)


def position_after(entries: Sequence[Entry], length: int) -> Position:
    """Return the position of a call that follows the first `length` messages."""
    step = 1
    for index in range(length - 1, 0, -1):
        if entries[index].role == "user":
            break
        # One reply may be several messages.
        if (
            entries[index].role == "assistant"
            and entries[index - 1].role != "assistant"
        ):
            step += 1
    return Position(max(1, entries[length - 1].turn), step)


def position_of(prompt: Prompt) -> Position:
    entries = prompt.entries
    return position_after(entries, len(entries))


def find_call(calls: Sequence[Call], turn: int, step: int | None) -> Call:
    """Return the latest call at a position. Without `step`, that of the whole turn."""
    for call in reversed(calls):
        if call.position.turn == turn and step in (None, call.position.step):
            return call
    raise not_found(f"record of a model call at turn {turn}")


def answered_calls(calls: Sequence[ModelCall], model: str | None) -> list[AnsweredCall]:
    answered = [call for call in calls if call.failure is None]
    records = [call.record for call in answered]
    bills = bills_of(records, [call.counted for call in answered], model)
    return [
        AnsweredCall(
            **call.record.to_dict(),
            turn=call.position.turn,
            step=call.position.step,
            sent_bill=bill.sent,
            raw_bill=bill.raw,
        )
        for call, bill in zip(answered, bills, strict=True)
    ]


def failed_calls(calls: Sequence[ModelCall]) -> list[FailedCall]:
    return [
        FailedCall(
            turn=call.position.turn,
            step=call.position.step,
            at=call.record.at,
            kind=call.failure.kind,
            status=call.failure.status,
            cause=call.failure.message,
        )
        for call in calls
        if call.failure is not None
    ]
