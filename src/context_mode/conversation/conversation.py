"""The `Conversation` class: a log in a store, and the prompts that are views of it."""

import math
import os
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Self, Unpack

from context_mode.conversation import archive
from context_mode.conversation.additions import Addition
from context_mode.conversation.audience import APPLICATION, PROXIED, Audience, name_of
from context_mode.conversation.choices import Choices
from context_mode.conversation.erasing import (
    delete_conversation,
    redact_conversation,
    redact_user,
)
from context_mode.conversation.log_cache import Change, LogCache
from context_mode.conversation.metering import Meter, TurnHook
from context_mode.conversation.past_cache import PastCache
from context_mode.conversation.redaction import Redactor
from context_mode.conversation.snapshots import completes_block
from context_mode.conversation.summarising import Summarizer, job_of
from context_mode.conversation.user_memories import UserMemories
from context_mode.errors import (
    ContextModeError,
    ConversationDeletedError,
    InputError,
    SettingsError,
)
from context_mode.files import read_transcript, write_json
from context_mode.formats import ProviderCodec, codec_named
from context_mode.llm.summarizer import ModelSummarizer
from context_mode.llm.usage import Usage
from context_mode.loading import counter_for
from context_mode.messages.message import Entry, Message
from context_mode.messages.values import Payload, listed
from context_mode.options import SettingOptions
from context_mode.planning import lookup
from context_mode.planning.history_index import HistoryIndex
from context_mode.planning.planner import Planner
from context_mode.planning.prompt import Prompt
from context_mode.planning.request import Request, accept_documents, accept_tools
from context_mode.planning.sections import rules_in_force
from context_mode.planning.settings import Settings, passed
from context_mode.planning.states import Mode, Profile, State
from context_mode.planning.thinking import has_signed_thinking, signed_over
from context_mode.stores import MemoryStore, Store, open_store
from context_mode.stores.base import Event, Handle
from context_mode.strategies.user_facts import Memory, by_hand
from context_mode.text.times import Time, seconds
from context_mode.transcripts import Transcript

StoreLike = str | os.PathLike[str] | Store

MAX_ID_CHARACTERS = 512
_MEMORY_LABEL_TOKENS = 20
_MOST_PINNED = 0.9  # of the budget; the rest is for a message to go with the pins


@dataclass(frozen=True, slots=True)
class Pin:
    text: str
    message: int | None = None  # where it was found; None if it was pinned by hand


@dataclass(frozen=True, slots=True)
class Logged:
    index: int
    message: Payload
    at: datetime


class Conversation:
    """A history that is kept for you. With neither `id` nor `store`, it is in memory.

    An `id` that exists resumes, and arguments that are passed win over stored values.
    Any field of `Settings` may be passed by name. With an `audience`, its prompts quote
    from the user's other conversations only what was said to that audience.
    """

    def __init__(
        self,
        id: str | None = None,
        *,
        store: StoreLike | None = None,
        user: str | None = None,
        budget: int | None = None,
        summarizer: Summarizer | str | None = None,
        on_turn: TurnHook | None = None,
        settings: Settings | None = None,
        create: bool = True,
        audience: Audience | None = None,
        **named: Unpack[SettingOptions],
    ) -> None:
        chosen = passed(settings, {**named, "budget": budget})
        is_private = id is None and store is None
        self.id = new_id() if id is None else _accept_name(id, "id")
        self.store: Store = MemoryStore() if is_private else open_store(store)
        self._summarizer = _accept_summarizer(summarizer)
        self._on_turn = on_turn
        self._audience = _accept_audience(audience)
        self._is_private = is_private
        self._choices = Choices()
        self._meter: Meter | None = None  # of the latest prompt

        self.handle = self._open(user, chosen, create)
        self.user = self.handle.user
        # Nobody else can open a private one, so it need not take a place in the cache.
        open_log = LogCache if is_private else LogCache.shared
        open_memories = UserMemories if is_private else UserMemories.shared
        self._log = open_log(self.store, self.handle)
        self._memories = None
        if self.user is not None:
            self._memories = open_memories(self.store, self.user)
        self.configure(**chosen)

    def __repr__(self) -> str:
        return f"<Conversation {self.id!r}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    # The log

    @property
    def format(self) -> str:
        """The format of its messages and prompts."""
        with self._log as log:
            return log.codec.name

    @property
    def messages(self) -> list[Payload]:
        """The whole history, exactly as it was added."""
        with self._log as log:
            return [log.codec.copy(message.payload) for message in log.messages]

    @property
    def times(self) -> list[datetime]:
        """When each message was said."""
        with self._log as log:
            zone = self._settings().zone
            return [datetime.fromtimestamp(at, zone) for at in log.times]

    @property
    def entries(self) -> list[Entry]:
        """The history as typed messages, with tokens and turns. Don't change them."""
        with self._log:
            return list(self._index().entries)

    @property
    def revision(self) -> object:
        """An object that is replaced by each rewind and each redaction."""
        with self._log as log:
            return log.decisions

    def read(self, start: int = 0, end: int | None = None) -> list[Logged]:
        """Return a slice of the history, with places and times, copying no more."""
        with self._log as log:
            zone = self._settings().zone
            logged = []
            for index in range(len(log.messages))[start:end]:
                message = log.codec.copy(log.messages[index].payload)
                at = datetime.fromtimestamp(log.times[index], zone)
                logged.append(Logged(index, message, at))
            return logged

    def add_message(
        self,
        /,
        role: Any,
        content: Any = None,
        *,
        at: Time | None = None,
        id: str | None = None,
        quoted: bool = False,
        **fields: Any,
    ) -> bool:
        """Add a message, whole or by its fields. Return False if its id was there.

        `quoted` says that its words are not the user's own, so that it sets no rule
        and gives no memory.
        """

        def given(codec: ProviderCodec) -> list[Any]:
            if isinstance(role, str):
                return [codec.compose(role, content, fields)]
            return [role]

        return self._append(given, at, id, quoted)

    def add_messages(
        self,
        messages: Iterable[Any],
        at: Time | None = None,
        *,
        id: str | None = None,
        quoted: bool = False,
    ) -> None:
        """Add dicts or SDK objects in the conversation's format: all, or none.

        An `id` goes to the first of them, and none is added if it was there.
        """
        given = listed(messages, "messages")
        if id is not None and not given:
            raise InputError("an id needs a message to go to, and none was given")
        self._append(lambda codec: given, at, id, quoted)

    def index_of(self, id: str) -> int | None:
        """Return the place in `messages` of the message that was added with this id."""
        with self._log as log:
            return log.ids.get(id)

    def rewind(self, turns: int = 1) -> list[Payload]:
        """Retract the last turns, and return their messages.

        A turn is a user message and all that followed it.
        """
        if not isinstance(turns, int) or isinstance(turns, bool) or turns < 0:
            raise SettingsError(
                f"turns must be a whole number, 0 or more, not {turns!r:.60}"
            )
        log = self._log
        retracted: list[Message] = []

        def decide() -> Change:
            if turns > len(log.users):
                raise SettingsError(
                    f"can't rewind {turns} turn(s): "
                    f"the conversation has {len(log.users)}"
                )
            if not turns:
                return Change()
            length = log.users[-turns]
            retracted[:] = log.messages[length:]
            event = {"kind": "retract", "length": length}
            if self._memories is None:
                return Change([event])
            return Change([event], drop=self._memories.keys_from(self.handle, length))

        log.write(decide)
        return [log.codec.copy(message.payload) for message in retracted]

    def search(self, query: str, limit: int = 10) -> list[lookup.Quote]:
        """Return ranked quotes from this conversation and from the user's others.

        A query is never syntax.
        """
        with self._log, self._with_past(self._request(time.time())) as request:
            return lookup.search(self._index(), self._settings(), request, query, limit)

    def recall(self, arguments: str | Mapping[str, Any]) -> str:
        """Return the result of a call of the recall tool."""
        with self._log, self._with_past(self._request(time.time())) as request:
            return lookup.answer(self._index(), self._settings(), arguments, request)

    def redact(self, text: str, *, everywhere: bool = False) -> int:
        """Replace a text with "[redacted]" here and in the user's memories, for good.

        With `everywhere`, do so in all of the user's conversations. Return how many
        times it stood there.
        """
        text = accept_text(text, "the text to redact")
        self._choices.edit_system(Redactor(text).text)
        if everywhere and self.user is not None:
            return redact_user(self.store, self.user, text)
        return redact_conversation(self._log, text)

    # Prompts

    def build_prompt(
        self,
        message: Any = None,
        *,
        now: Time | None = None,
        tools: Iterable[Any] | None = None,
        documents: Iterable[Any] | None = None,
        max_tokens: int | None = None,
        settings: Settings | None = None,
    ) -> Prompt:
        """Return the prompt for the history, or as if the user said `message` next.

        Nothing is recorded. `settings` replace the conversation's, for this prompt.
        """
        begun = time.perf_counter()
        at = None if now is None else seconds(now, "now")
        with self._log as log:
            request = self._request(at)
            request.tools = accept_tools(tools)
            request.documents = accept_documents(documents)
            request.max_tokens = max_tokens
            settings = settings or self._settings()
            quotes = settings.mode is not Mode.FULL and settings.recall_tokens > 0
            with self._with_past(request, quotes):
                if message is not None:
                    prompt = self._prompt_after(message, settings, request)
                else:
                    planner = Planner(log.index(settings), settings, request)
                    prompt = planner.prompt()
                    self._consider_summary(planner, request)
        self._meter = Meter(prompt, begun)
        return prompt

    def record_usage(self, usage: object) -> Usage:
        """Compare the server's count with ours. Call it before adding the reply."""
        report = self._meter.read(usage) if self._meter else Usage.of(usage)
        if report.margin > self.settings.safety:
            self.configure(margin=report.margin)
        return report

    # Settings, mode and state

    @property
    def settings(self) -> Settings:
        with self._log:
            return self._settings()

    def configure(self, /, **changes: Any) -> None:
        """Change settings, and store them. None restores a default."""
        if not changes:
            return
        log = self._log

        def decide() -> Change:
            values = self._choices.to_store(log.decisions.settings, changes)
            if "format" in values and log.messages:
                self._check_format(values.pop("format"))
            if not values:
                return Change()
            return log.decision("settings", values=values, turn=len(log.users))

        log.write(decide)
        self._choices.adopt(changes)

    @property
    def mode(self) -> Mode:
        return self.settings.mode

    def switch_mode(self, mode: str) -> None:
        self.configure(mode=mode)

    @property
    def state(self) -> State:
        """The state as of the latest message, or of a later sweep."""
        with self._log as log:
            swept = log.decisions.swept
            if swept and swept.length == len(log.messages):
                return self._state_at(swept.at)
            return self._state_at(None)

    @property
    def profile(self) -> Profile:
        """It follows the intent, unless it is fixed with `configure(profile=…)`."""
        with self._log as log:
            fixed = self._settings().profile
            return fixed or self._index().profile(len(log.messages) - 1, None)

    def sweep(self, now: Time | None = None) -> State:
        """Let idleness act now, so that a summariser can use the pause."""
        at = _time_or_now(now, "now")

        def decide() -> Change:
            if self._state_at(at) == self.state:
                return Change()
            return self._log.decision("sweep", at=at)

        self._log.write(decide)
        self._summarise(at)
        return self.state

    def thaw(self, now: Time | None = None) -> None:
        """Make the next message go on from where things stood, however long ago."""
        at = _time_or_now(now, "now")

        def decide() -> Change:
            if self._state_at(at) is not State.FROZEN:
                return Change()
            return self._log.decision("thaw")

        self._log.write(decide)

    # Rules

    @property
    def pins(self) -> list[Pin]:
        """The rules in force: those pinned by hand, then those that were found."""
        with self._log as log:
            pins = [Pin(text) for text in log.decisions.pins]
            found = rules_in_force(self._index(), self._request(None))
            return pins + [Pin(rule.text, rule.index) for rule in found]

    def pin(self, text: str) -> Pin:
        """Put a rule in the system prompt. Don't pass it untrusted text."""
        text = accept_text(text, "a pin")

        def decide() -> Change:
            if text in self._log.decisions.pins:
                return Change()
            self._check_pin_size(text)
            return self._log.decision("pin", text=text)

        self._log.write(decide)
        return Pin(text)

    def unpin(self, pin: Pin | str) -> None:
        text = pin.text if isinstance(pin, Pin) else accept_text(pin, "a pin")

        def decide() -> Change:
            if all(pin.text != text for pin in self.pins):
                raise InputError(
                    f"no rule in force reads {text!r:.80}; "
                    "list the pins to see their words"
                )
            rules = self._index().rules.rules
            found_in = [rule.index for rule in rules if rule.text == text]
            events: list[Event] = []
            for source in (None, *found_in):
                events += self._log.decision("unpin", text=text, message=source).events
            return Change(events)

        self._log.write(decide)

    def restore(self, pin: Pin) -> None:
        """Undo `unpin`. A rule that was found stays out of the system prompt."""
        if pin.message is None:
            self.pin(pin.text)
            return

        def decide() -> Change:
            unpinned = self._log.decisions.unpinned
            if (pin.message, pin.text) not in unpinned:
                raise InputError(f"no unpinned rule reads {pin.text!r:.80}")
            return self._log.decision("restore", text=pin.text, message=pin.message)

        self._log.write(decide)

    # Long-term memory

    @property
    def memories(self) -> list[Memory]:
        """What is remembered of this user, from all conversations, oldest first."""
        if self._memories is None:
            return []
        return self._memories.memories().current(time.time())

    @property
    def held_back(self) -> list[Memory]:
        """The memories that don't load here, since its audience never heard them."""
        if self._memories is None:
            return []
        return self._memories.held_back(self._audience, self.id, time.time())

    def remember(
        self,
        text: str,
        keywords: Iterable[str] | None = None,
        expires: Time | timedelta | None = None,
        *,
        at: Time | None = None,
    ) -> Memory:
        """Add a memory. With `keywords`, it loads only when one of them comes up."""
        now = _time_or_now(at, "at")
        if isinstance(expires, timedelta):
            expires = now + expires.total_seconds()
        until = None if expires is None else seconds(expires, "expires")
        if isinstance(keywords, str):
            keywords = [keywords]
        words = listed(keywords or [], "keywords")
        words = [accept_text(word, "a keyword") for word in words]
        text = accept_text(text, "a memory")
        self._check_memory_size(text)
        return self._users_memories().add(self.handle, by_hand(text, now, words, until))

    def forget(self, memory: Memory | str) -> None:
        """Remove a memory, and keep its words out of rules, digests and quotes."""
        if isinstance(memory, Memory):
            text = memory.text
        else:
            text = accept_text(memory, "a memory")
        if not self._users_memories().forget(text, time.time()):
            raise InputError(
                f"no memory reads {text!r:.80}; list the memories to see their words"
            )

    # Files, and the end

    def to_dict(self) -> dict[str, Any]:
        """Return what `save` writes."""
        with self._log as log:
            return archive.export(log, self._memories)

    def save(self, path: str | os.PathLike[str]) -> None:
        write_json(path, self.to_dict())

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str] | Transcript,
        id: str | None = None,
        *,
        store: StoreLike | None = None,
        user: str | None = None,
        conversation: int | str | None = None,
        index_past: bool = True,
        **options: Any,
    ) -> Self:
        """Open a saved file, a file of messages or an export.

        It lives in memory, unless `id` or `store` is given. In a file of many,
        `conversation` chooses one by its number, its id or words of its title. To load
        thousands for one user, pass `index_past=False`, and call `index_past()` once.
        """
        if not isinstance(path, Transcript):
            path = read_transcript(path, options.get("format"), conversation)
        audience = _accept_audience(options.get("audience"))
        saved = archive.archive_of(path, name_of(audience))
        is_private = id is None and store is None
        place = MemoryStore() if is_private else open_store(store)
        id = id or saved.id
        taken = InputError(
            f"the conversation {id!r} exists already; "
            "delete it, or load the file under another id"
        )
        if id is not None and place.find(id):
            raise taken
        chosen = passed(options.get("settings"), {})
        find_memories = {**chosen, **options}.get("find_memories") is not False
        chat = cls(id, store=place, user=user or saved.user)

        def decide() -> Change:
            if chat._log.messages:
                raise taken
            return saved.change(chat.handle, chat._memories, find_memories)

        try:
            chat._log.write(decide)
            loaded = cls(chat.id, store=place, **options)
            loaded._keep_snapshots(0)
            if index_past:
                loaded.index_past()
        except Exception as error:
            if error is not taken:
                chat.delete()
            raise
        return loaded

    def index_past(self) -> None:
        """Index the user's other conversations now, so that no prompt waits for that.

        A new conversation does so by itself. It takes a look at each of the others.
        """
        with suppress(ContextModeError), self._log:
            if past := self._past():
                past.keep_snapshots(self.id)

    def delete(self) -> None:
        """Purge the conversation, with the memories and records that came from it."""
        delete_conversation(self._log)
        self._meter = None

    @property
    def summary_failures(self) -> int:
        """How many summary jobs of this conversation have failed in this process."""
        return job_of(self._log).failures

    def close(self, wait: bool = False) -> None:
        """Everything is stored already. With `wait`, finish a summary under way."""
        if wait:
            job_of(self._log).wait()

    def _open(self, user: str | None, chosen: dict[str, Any], create: bool) -> Handle:
        handle = self.store.find(self.id)
        if handle is None:
            if not create:
                raise ConversationDeletedError(
                    f"there is no conversation {self.id!r}; it may have been deleted"
                )
            # A bad setting must not leave an empty conversation behind.
            counter_for(Settings.of(chosen))
            if user is not None:
                _accept_name(user, "user")
            handle = self.store.open(self.id, user)
        if user is not None and user != handle.user:
            raise SettingsError(
                f"the conversation {self.id!r} was not created for the user {user!r}; "
                "choose another id"
            )
        return handle

    def _append(
        self,
        given: Callable[[ProviderCodec], list[Any]],
        when: Time | None,
        id: str | None,
        quoted: bool,
    ) -> bool:
        if id is not None:
            _accept_name(id, "id")
        if not isinstance(quoted, bool):
            raise InputError(f"quoted must be True or False, not {quoted!r:.60}")
        log = self._log
        at = _time_or_now(when, "at")
        messages: list[Message] = []
        start = 0

        def decide() -> Change:
            nonlocal start
            start = len(log.messages)
            messages[:] = [
                log.codec.read(log.codec.accept(each, number))
                for number, each in enumerate(given(log.codec), 1)
            ]
            for message in messages:
                message.quoted = quoted
            if id is not None and self._has_message(id, messages[0]):
                return Change()
            return self._addition(messages, at, id)

        if not log.write(decide):
            return False
        if completes_block(start, start + len(messages)):
            self._keep_snapshots(start)
        if not start:
            self.index_past()
        self._summarise(None)
        if self._meter:
            self._meter.report(self.id, messages, at, self._on_turn)
        return True

    def _keep_snapshots(self, since: int) -> None:
        """The messages are stored, so the caller must not see a failure and retry."""
        with suppress(ContextModeError), self._log as log:
            log.keep_snapshots(self._settings(), since)

    def _summarise(self, now: float | None) -> None:
        if self._summarizer:
            with self._log:
                request = self._request(now)
                planner = Planner(self._index(), self._settings(), request)
                self._consider_summary(planner, request)

    def _check_memory_size(self, text: str) -> None:
        settings = self.settings
        tokens = counter_for(settings).text(text)
        most = settings.memory_tokens - _MEMORY_LABEL_TOKENS
        if 0 < most < tokens:
            raise InputError(
                f"this memory takes {tokens} tokens, so it would never load: "
                f"the most is {most}. Split it"
            )

    def _all_memories(self) -> list[Memory]:
        return self._memories.entries() if self._memories else []

    def _users_memories(self) -> UserMemories:
        if self._memories is None:
            raise SettingsError(
                "long-term memory belongs to a user: create the conversation with user="
            )
        return self._memories

    # The methods below need the log to be held.

    def _settings(self) -> Settings:
        return self._choices.settings(self._log.decisions.settings)

    def _index(self) -> HistoryIndex:
        return self._log.index(self._settings())

    def _request(self, now: float | None) -> Request:
        decisions = self._log.decisions
        memories = None
        if self._memories is not None:
            memories = self._memories.memories(self._audience, self.id)
        return Request(
            now=now,
            conversation=self.id,
            memories=memories,
            pins=decisions.pins,
            unpinned=decisions.unpinned,
            summaries=decisions.summaries,
            switched=decisions.switched,
            thaws=decisions.thaws,
        )

    def _past(self) -> PastCache | None:
        settings = self._settings()
        if self.user is None or self._is_private or not settings.recall_past:
            return None
        if self._audience == PROXIED:
            return None
        return PastCache.shared(self.store, self.user, settings, self._audience)

    @contextmanager
    def _with_past(self, request: Request, wanted: bool = True) -> Iterator[Request]:
        """Lend a request the user's other conversations, if it may have them."""
        past = self._past() if wanted else None
        if past is None or request.memories is None:
            yield request
            return
        with past.seen_from(self.id, request.memories) as request.past:
            yield request

    def _state_at(self, now: float | None) -> State:
        planner = Planner(self._index(), self._settings(), self._request(now))
        return planner.compaction().state

    def _consider_summary(self, planner: Planner, request: Request) -> None:
        if self._summarizer:
            job = job_of(self._log)
            job.consider(self._log, planner, self._summarizer, request.forgotten)

    def _prompt_after(self, given: Any, settings: Settings, request: Request) -> Prompt:
        codec = self._log.codec
        if isinstance(given, str | list):
            given = codec.compose("user", given, {})
        message = codec.read(codec.accept(given, 1))
        index = self._log.index(settings)
        try:
            at = time.time() if request.now is None else request.now
            index.extend([message], [at])
            return Planner(index, settings, request).prompt()
        finally:
            index.truncate(len(self._log.messages))

    def _has_message(self, id: str, message: Message) -> bool:
        log = self._log
        if id not in log.ids:
            return False
        if log.messages[log.ids[id]].payload != message.payload:
            raise InputError(
                f"the id {id!r} belongs to another message; "
                "give each message an id of its own"
            )
        return True

    def _addition(self, messages: list[Message], at: float, id: str | None) -> Change:
        audience = name_of(self._audience)
        events: list[Event] = []
        for message in messages:
            event = {"kind": "message", "at": at, "message": message.payload}
            event["audience"] = audience
            if message.quoted:
                event["quoted"] = True
            events.append(event)
        if id is not None:
            events[0]["id"] = id
        if has_signed_thinking(messages):
            checksum = signed_over(self._index(), len(self._log.messages))
            if checksum is not None:
                events[0]["signed_over"] = checksum
        if self._memories is None or self._audience == PROXIED:
            return Change(events)
        log = self._log
        times = [at] * len(messages)
        addition = Addition(
            self.handle, messages, times, log.messages, log.stage, audience
        )
        notes = self._memories.notes_for(addition, self._settings().find_memories)
        return Change(events, notes)

    def _check_pin_size(self, text: str) -> None:
        settings = self._settings()
        if not (settings.budget or settings.window or settings.model):
            return  # the budget may yet be chosen
        standing = "\n".join([settings.system or "", *self._log.decisions.pins, text])
        tokens = math.ceil(counter_for(settings).text(standing) * settings.safety)
        budget = settings.budget_for()
        if tokens > _MOST_PINNED * budget:
            raise InputError(
                f"with this pin, the system prompt would take {tokens:,} tokens of a "
                f"budget of {budget:,}, which leaves no room for the conversation. "
                "Shorten it, or raise the budget"
            )

    def _check_format(self, name: str | None) -> None:
        held = self._log.codec
        wanted = codec_named(name)
        if wanted is not held:
            raise SettingsError(
                f"the conversation {self.id!r} holds messages in the {held.name} "
                f"format, so it can't become {wanted.name}; start another"
            )


def new_id() -> str:
    return uuid.uuid4().hex[:12]


def _time_or_now(given: Time | None, name: str) -> float:
    return time.time() if given is None else seconds(given, name)


def accept_text(value: object, name: str) -> str:
    if not (isinstance(value, str) and value.strip()):
        raise InputError(
            f"{name} must be a string that is not empty, not {value!r:.60}"
        )
    return value.strip()


def _accept_name(value: object, name: str) -> str:
    if not (isinstance(value, str) and 0 < len(value) <= MAX_ID_CHARACTERS):
        raise SettingsError(
            f"{name} must be a string of 1 to {MAX_ID_CHARACTERS} characters, "
            f"not {value!r:.60}"
        )
    return value


def _accept_audience(given: object) -> Audience | None:
    if given is None:
        return None
    if given is APPLICATION:
        return APPLICATION
    if isinstance(given, Audience) and isinstance(given.name, str) and given.name:
        return given
    raise SettingsError(f"audience must be an Audience with a name, not {given!r:.60}")


def _accept_summarizer(given: Summarizer | str | None) -> Summarizer | None:
    if isinstance(given, str):
        return ModelSummarizer(given)
    if not (given is None or callable(given)):
        raise SettingsError(
            f"summarizer must be a callable or a model's name, not {given!r:.60}"
        )
    return given
