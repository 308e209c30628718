"""The latest proxied conversations, for the dashboard, in one worker's memory."""

import uuid
from collections import deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple, Self

from context_mode.conversation.audience import PROXIED_PREFIX
from context_mode.lru import LRUCache
from context_mode.messages.message import Entry
from context_mode.planning.prompt import Prompt
from context_mode.server.calls import ModelCall
from context_mode.server.errors import APIError
from context_mode.server.sent_prompts import SentPrompt

# Each of these trades memory for how far back the dashboard can look.
MAX_SESSIONS = 200
MAX_CALLS = 200  # of one session
MAX_PROMPT_BYTES = 32_000_000

# What a prompt's objects take, beside the text of its request.
_BYTES_PER_PROMPT = 20_000
_BYTES_PER_MESSAGE = 300


def new_id() -> str:
    return PROXIED_PREFIX + uuid.uuid4().hex[:10]


def is_proxied(id: str) -> bool:
    return id.startswith(PROXIED_PREFIX)


def refuse_if_proxied(id: str) -> None:
    """Refuse a change that no prompt of a proxied conversation would follow."""
    if is_proxied(id):
        raise APIError(
            409,
            "proxied",
            f'an id that starts with "{PROXIED_PREFIX}" is that of a proxied '
            "conversation, whose client decides its history, rules and mode",
        )


@dataclass(frozen=True, slots=True)
class CallText:
    # It is kept to be explained on request, which is too slow to do at every call.
    prompt: Prompt
    sent: SentPrompt
    answer: str


@dataclass(slots=True, eq=False)
class ProxiedCall(ModelCall):
    text: CallText | None = None  # None once it has left memory


class Reply(NamedTuple):
    """Which reply stands where in a history, without its text."""

    place: int
    text_hash: int

    @classmethod
    def of(cls, place: int, text: str) -> Self:
        return cls(place, hash(text.strip()))


class History:
    """The history of a request, as far as it tells one conversation from another."""

    def __init__(self, entries: Sequence[Entry], instructions: str | None) -> None:
        self._entries = entries
        opening = list(takewhile(lambda entry: entry.role == "system", entries))
        self._start = len(opening)
        self.system = hash((instructions, *(entry.text for entry in opening)))
        self.length = len(entries) - self._start  # without the system prompt
        self.last_reply = self._find_last_reply()

    def fingerprint(self, length: int) -> int:
        """Return a hash of its first messages. A sample is enough, and is quick."""
        places = sorted({0, 1, length // 2, length - 2, length - 1})
        sample = [self._entries[self._start + at] for at in places if 0 <= at < length]
        return hash(tuple((entry.role, entry.text) for entry in sample))

    def _find_last_reply(self) -> Reply | None:
        entries = self._entries
        end = len(entries)
        while end and entries[end - 1].role != "assistant":
            end -= 1
        start = end
        while start and entries[start - 1].role == "assistant":
            start -= 1
        if start == end:
            return None
        text = "".join(entry.text for entry in entries[start:end])
        return Reply.of(start - self._start, text)


@dataclass(frozen=True, slots=True)
class LastRequest:
    """What it takes to recognise the request that follows, without any text."""

    length: int
    fingerprint: int
    system: int
    is_opening: bool  # the assistant had not spoken yet
    reply: Reply | None  # None if the call failed

    def likeness(self, history: History) -> tuple[bool, bool, int] | None:
        """Return how surely a history follows this request, or None if it does not."""
        if history.length < self.length:
            return None
        if history.fingerprint(self.length) != self.fingerprint:
            return None
        has_system = history.system == self.system
        has_reply = self.reply is not None and history.last_reply == self.reply
        if history.length == self.length:
            # It is a retry, unless it is another chat that opens with the same words.
            follows = has_system and (self.reply is None or not self.is_opening)
        else:
            # Many applications write their system prompt anew for each request.
            follows = has_system or has_reply or not self.is_opening
        if not follows:
            return None
        return has_system, has_reply, self.length


@dataclass(slots=True)
class ProxySession:
    """Requests that each continue the one before. An edit starts a new session."""

    scope: Hashable
    id: str = field(default_factory=new_id)
    model: str | None = None
    user: str | None = None  # as its requests name them
    calls: deque[ProxiedCall] = field(default_factory=lambda: deque(maxlen=MAX_CALLS))
    compactions: int = 0
    last: LastRequest | None = None
    stored_id: str | None = None  # with --keep-proxied


class ProxySessions:
    """A worker's sessions. They take no lock, so only the event loop may use them."""

    def __init__(self) -> None:
        self._sessions = LRUCache[str, ProxySession](MAX_SESSIONS)
        self._texts = LRUCache[ProxiedCall, CallText](
            max_weight=MAX_PROMPT_BYTES, on_evict=_forget_text
        )

    def advance(
        self, scope: Hashable, history: History, reply: str | None
    ) -> ProxySession:
        """Return the session that a request continues, or a new one, and note it there.

        `reply` is None if the call failed.
        """
        session = self._best_match(scope, history) or ProxySession(scope)
        session.last = LastRequest(
            length=history.length,
            fingerprint=history.fingerprint(history.length),
            system=history.system,
            is_opening=history.last_reply is None,
            reply=None if reply is None else Reply.of(history.length, reply),
        )
        self._sessions.put(session.id, session)
        return session

    def add_call(
        self, session: ProxySession, call: ProxiedCall, text: CallText, size: int
    ) -> None:
        """Keep a call and, while there is room, its text. `size` is the request's."""
        call.text = text
        session.calls.append(call)
        overhead = _BYTES_PER_PROMPT + _BYTES_PER_MESSAGE * len(text.prompt.entries)
        self._texts.put(call, text, weight=size + overhead)

    def drop_user(self, user: str) -> None:
        """Forget the calls of a user's sessions."""
        for session in self._sessions.values():
            if session.user == user:
                for call in session.calls:
                    self._texts.pop(call)
                session.calls.clear()

    def latest_first(self) -> list[ProxySession]:
        sessions = reversed(self._sessions.values())
        return [session for session in sessions if session.calls]

    def find(self, id: str) -> ProxySession | None:
        for session in self.latest_first():
            if session.id == id:
                return session
        return None

    def _best_match(self, scope: Hashable, history: History) -> ProxySession | None:
        matches = {}
        for session in self._sessions.values():
            if session.scope != scope or session.last is None:
                continue
            if likeness := session.last.likeness(history):
                matches[likeness] = session
        if not matches:
            return None
        return matches[max(matches)]


def _forget_text(call: ProxiedCall, text: CallText) -> None:
    call.text = None
