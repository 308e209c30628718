"""A conversation's model calls in the store.

A record holds figures, and the fates of messages as runs, but no text. The text of a
call's prompt and of its failure is kept apart, where an erasure reaches it.
"""

import time
from dataclasses import dataclass, fields
from functools import partial
from itertools import takewhile
from operator import attrgetter

from context_mode.conversation import sent_snapshots
from context_mode.conversation.conversation import Conversation
from context_mode.errors import BudgetError
from context_mode.llm.usage import TurnRecord
from context_mode.planning.explain import Explanation, Run, fates_of
from context_mode.planning.prompt import Prompt
from context_mode.planning.states import Mode, Profile, State
from context_mode.server.borrowed import Sources, without_borrowed
from context_mode.server.calls import ModelCall, Position, failed_calls, position_after
from context_mode.server.exchange import REFUSED, Failure
from context_mode.server.schemas import FailedCall
from context_mode.server.sent_prompts import SentPrompt
from context_mode.server.turn_views import TurnView, view_of
from context_mode.stores.base import Event

_FIGURES = frozenset(field.name for field in fields(TurnRecord))
_SAME_TIME_SECONDS = 1e-6  # a record may hold a time that was rounded to this


def add(
    conversation: Conversation, call: ModelCall, prompt: Prompt, sent: SentPrompt
) -> None:
    """Store a call, with what it takes to show and explain its prompt later."""
    store = conversation.store
    handle = conversation.handle
    entries = conversation.entries
    length = len(prompt.entries)
    event = {
        **call.record.to_dict(),
        **_written_runs(prompt.runs),
        "profile": prompt.profile.value,
        "parts": prompt.parts,
        "length": length,
        "last_said": entries[length - 1].at,
        "counted": call.counted,
        "observed": call.observed,
    }
    stamp = {"at": call.record.at}
    if call.failure is not None:
        event["failure"] = {"kind": call.failure.kind, "status": call.failure.status}
        # An error may echo the request.
        borrowed = tuple(each for section in sent.sections for each in section.borrowed)
        cause = {"cause": without_borrowed(call.failure.message, borrowed)}
        sent_snapshots.put(store, handle, "failed call", length, stamp | cause)
    sent_snapshots.put(store, handle, "sent prompt", length, stamp | sent.pack(entries))
    store.add_record(handle, event)


def add_refusal(
    conversation: Conversation, error: BudgetError, has_input: bool
) -> None:
    """Store a call that was never made, since nothing could fit. It has no prompt.

    Without `has_input`, it was for a message that the log does not hold.
    """
    entries = conversation.entries
    if has_input:
        position = position_after(entries, len(entries))
    else:
        position = Position(sum(entry.role == "user" for entry in entries) + 1, 1)
    # The error has numbers and no words of the conversation, so a record may hold it.
    failure = {"kind": REFUSED, "status": 400, "cause": str(error)}
    event = {"at": time.time(), "failure": failure, "refused": position._asdict()}
    conversation.store.add_record(conversation.handle, event)


def latest_compactions(conversation: Conversation) -> int:
    """Return the count of compactions in the latest record of an answered call."""
    for event in reversed(conversation.store.records(conversation.handle)):
        if "failure" not in event:
            return int(event["compactions"])
    return 0


@dataclass(slots=True, eq=False)
class StoredCall(ModelCall):
    event: Event


class StoredCalls:
    """The stored calls of one conversation, without those that were rewound."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        events = conversation.store.records(conversation.handle)
        self._entries = conversation.entries
        self._causes = self._snapshots_by_time("failed call")
        self.calls = [self._read(event) for event in events if self._is_current(event)]
        self._refusals = [event for event in events if "refused" in event]

    def failures(self) -> list[FailedCall]:
        """Return the calls that failed, and those that we refused to make, in order."""
        refused = [
            FailedCall(at=event["at"], **event["refused"], **event["failure"])
            for event in self._refusals
        ]
        return sorted([*failed_calls(self.calls), *refused], key=attrgetter("at"))

    def explanation_of(self, call: StoredCall) -> Explanation:
        event = call.event
        runs = []
        for number, length in event["runs"]:
            fate, reason = event["fates"][number]
            runs.append(Run(fate, reason, length))
        return Explanation(
            budget=event["budget"],
            tokens=event["sent_tokens"],
            raw_tokens=event["raw_tokens"],
            mode=Mode(event["mode"]),
            state=State(event["state"]),
            profile=Profile(event["profile"]),
            compactions=event["compactions"],
            parts=event["parts"],
            messages=fates_of(self._entries, runs),
        )

    def view_of(self, call: StoredCall) -> TurnView:
        later = self._entries[call.event["length"] :]
        reply = takewhile(lambda entry: entry.role == "assistant", later)
        answer = "\n".join(entry.message.full_text for entry in reply)
        return view_of(
            self._conversation.format,
            self.explanation_of(call),
            self._entries,
            self._sent_prompt(call.record.at),
            answer or None,
        )

    def _sent_prompt(self, at: float) -> SentPrompt | None:
        packed = self._snapshots_by_time("sent prompt").get(at)
        if packed is None:
            return None
        sources = Sources(self._conversation.store, self._conversation.user)
        return SentPrompt.unpack(packed, self._entries, partial(sources.join, at=at))

    def _snapshots_by_time(self, kind: sent_snapshots.Kind) -> dict[float, Event]:
        conversation = self._conversation
        values = sent_snapshots.read(conversation.store, conversation.handle, kind)
        return {value["at"]: value for value in values}

    def _is_current(self, event: Event) -> bool:
        length = event.get("length", 0)
        if not 0 < length <= len(self._entries):
            return False
        # Another message may have the place of a rewound one, but not its time.
        said = self._entries[length - 1].at or 0
        return bool(abs(said - event["last_said"]) < _SAME_TIME_SECONDS)

    def _read(self, event: Event) -> StoredCall:
        record = TurnRecord(**{name: event[name] for name in event.keys() & _FIGURES})
        failure = None
        if "failure" in event:
            cause = self._causes.get(record.at, {}).get("cause", "")
            failure = Failure(**event["failure"], message=cause)
        return StoredCall(
            position=position_after(self._entries, event["length"]),
            record=record,
            counted=event.get("counted"),
            failure=failure,
            observed=event.get("observed", False),
            event=event,
        )


def _written_runs(runs: list[Run]) -> Event:
    """Return runs in their stored form, which spells each fate and reason once."""
    numbers: dict[tuple[str, str], int] = {}
    written = []
    for run in runs:
        number = numbers.setdefault((run.fate, run.reason), len(numbers))
        written.append([number, run.length])
    return {"fates": [list(fate) for fate in numbers], "runs": written}
