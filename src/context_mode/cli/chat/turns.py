"""One turn: store what was said, stream the reply, and learn from the server."""

from contextlib import closing

from context_mode import (
    BudgetError,
    Conversation,
    InputError,
    MemoryStore,
    ModelError,
    Prompt,
    Usage,
)
from context_mode.cli.chat.attachments import Attachment, user_message
from context_mode.cli.chat.conversion import message_to_store, messages_to_send
from context_mode.cli.chat.providers import said_elsewhere
from context_mode.cli.chat.session import Session
from context_mode.cli.chat.standing_rules import Chat
from context_mode.conversation.audience import Audience
from context_mode.conversation.past_cache import PastCache
from context_mode.llm import Overflow, Reply
from context_mode.stores import Handle, SnapshotStore, Store

STOPPED = "[The user stopped this reply before its end.]"

# The share of a refused prompt to send, when the server's numbers don't say how much.
_SHARE_AFTER_OVERFLOW = 0.7
_CUT_SHORT = {
    "length": "the reply was cut off at its limit; ask it to go on, or /set max_tokens",
    "content_filter": "the reply was cut off by the server's content filter",
}


def ask(session: Session, text: str) -> None:
    """Send a message. It is stored first, so that no failure loses it."""
    attachments = session.attachments
    message = user_message(text, attachments, session.chat.format)
    last = session.chat.read(-1)
    is_retry = bool(last) and last[0].message == message
    if not is_retry:
        session.chat.add_message(message)
    session.attachments = []
    try:
        _Turn(session, replaces_reply=False).run()
    except BudgetError:
        if not (text and any(each.text for each in attachments)):
            raise
        _ask_after_files(session, text, attachments)


def _ask_after_files(
    session: Session, text: str, attachments: list[Attachment]
) -> None:
    """Move files that don't fit to a message of their own, which may be shortened."""
    chat = session.chat
    files = [each for each in attachments if each.text]
    media = [each for each in attachments if not each.text]
    chat.rewind()
    chat.add_message(user_message("", files, chat.format), quoted=True)
    chat.add_message(user_message(text, media, chat.format))
    names = ", ".join(each.name for each in files)
    session.screen.warn(
        f"the budget has no room for all of {names}, so the model gets only parts, "
        "first those that match your message; /prompt shows them"
    )
    _Turn(session, replaces_reply=False).run()


def retry(session: Session) -> None:
    """Have the last message answered. An old reply stays until the new one is whole."""
    if not has_user_message(session):
        raise InputError("there is no message to answer yet")
    _Turn(session, replaces_reply=not is_unanswered(session)).run()


def has_user_message(session: Session) -> bool:
    return any(message["role"] == "user" for message in session.chat.messages)


def is_unanswered(session: Session) -> bool:
    if not session.begun:
        return False
    last = session.chat.read(-1)
    return bool(last) and last[0].message["role"] == "user"


class _Turn:
    def __init__(self, session: Session, replaces_reply: bool) -> None:
        self._session = session
        self._replaces_reply = replaces_reply
        self._pieces: list[str] = []  # of the reply, as far as it was shown

    def run(self) -> None:
        session = self._session
        session.begin_turn()
        try:
            reply = self._request_reply()
        except KeyboardInterrupt:
            partial = "".join(self._pieces).rstrip()
            if partial and not self._replaces_reply:
                # The user has read it, and may refer to it.
                session.chat.add_message("assistant", f"{partial}\n\n{STOPPED}")
            raise
        except ModelError:
            session.connected = False
            if self._pieces:
                session.screen.warn("that reply is incomplete, and was not kept")
            raise
        self._store(reply)

    def _store(self, reply: Reply) -> None:
        session = self._session
        chat = session.chat
        if self._replaces_reply:
            _drop_reply(chat)
            chat.build_prompt()  # the server's count is compared with the latest one
        usage = chat.record_usage(reply.usage)
        session.last_usage = usage
        chat.add_message(message_to_store(reply, session.server.format, chat.format))
        if reply.finish_reason in _CUT_SHORT:
            session.screen.warn(_CUT_SHORT[reply.finish_reason])
        # Ollama tells its window only once the model is loaded.
        if usage.truncated or not session.knows_budget:
            session.connected = False

    def _request_reply(self) -> Reply:
        self._session.connect()
        prompt = self._build_prompt()
        try:
            return self._stream(prompt)
        except ModelError as error:
            if error.overflow is None or self._pieces:
                raise
            prompt = self._smaller_prompt(prompt, error.overflow)
        self._session.screen.warn(
            "the server found the prompt too long; "
            f"trying again with {prompt.tokens:,} tokens"
        )
        return self._stream(prompt)

    def _stream(self, prompt: Prompt) -> Reply:
        session = self._session
        session.last_prompt = prompt
        session.last_usage = None
        server = session.server
        foreign = said_elsewhere(session.chat, session.audience.name)
        messages = messages_to_send(prompt, server.format, foreign)
        with (
            session.screen.reply() as show,
            closing(server.stream(messages, session.model, session.options)) as stream,
        ):
            while not isinstance(item := next(stream), Reply):
                if item.text:
                    self._pieces.append(item.text)
                show(item.text, item.reasoning)
        return item

    def _build_prompt(self) -> Prompt:
        session = self._session
        chat = session.chat
        if self._replaces_reply:
            chat = _copy_without_reply(chat, session.audience)
        try:
            prompt = chat.build_prompt(max_tokens=session.max_tokens)
        except BudgetError:
            if session.knows_budget:
                raise
            raise session.unknown_window_error() from None
        if prompt.trimmed and not session.knows_budget:
            raise session.unknown_window_error()
        return prompt

    def _smaller_prompt(self, refused: Prompt, overflow: Overflow) -> Prompt:
        """Learn the real window, and how much more the server counts than we do."""
        session = self._session
        margin = Usage.of({"prompt_tokens": overflow.sent}, refused).margin
        if overflow.limit:
            session.limit_to(overflow.limit)
        if margin > session.settings.safety:
            session.configure(margin=margin)
        prompt = self._build_prompt()
        if prompt.counted < refused.counted:
            return prompt

        budget = session.settings.budget
        session.configure(budget=max(1, int(prompt.tokens * _SHARE_AFTER_OVERFLOW)))
        try:
            return self._build_prompt()
        except BudgetError:
            # A guess that did not help must not outlive this message.
            session.configure(budget=budget)
            raise


class _ScratchStore(MemoryStore):
    """Holds a copy of a conversation, which borrows the original's snapshots."""

    def __init__(self, original: Conversation) -> None:
        super().__init__()
        self._original = original

    def snapshots(self, handle: Handle, kind: str) -> list[bytes]:
        store = self._original.store
        if not isinstance(store, SnapshotStore):
            return []
        return store.snapshots(self._original.handle, kind)

    def put_snapshot(
        self, handle: Handle, kind: str, start: int, end: int, data: bytes
    ) -> None:
        """Keep nothing, since a copy is used once."""


class _Copy(Chat):
    """A copy of a conversation, which recalls the others from the original's store."""

    def __init__(
        self, original: Conversation, store: Store, audience: Audience
    ) -> None:
        self._original = original
        super().__init__(original.id, store=store, audience=audience)

    def _past(self) -> PastCache | None:
        return self._original._past()


def _copy_without_reply(chat: Conversation, audience: Audience) -> Chat:
    """Return a copy in memory, as it was before the last reply."""
    events = chat.store.read(chat.handle, 0)
    notes = None
    if chat.user:
        _, notes = chat.store.notes(chat.user)
    store = _ScratchStore(chat)
    store.append(store.open(chat.id, chat.user), 0, events, notes or ())
    copy = _Copy(chat, store, audience)
    _drop_reply(copy)
    return copy


def _drop_reply(chat: Conversation) -> None:
    """Retract the last reply, and leave the message that it answered."""
    times = chat.times
    pins = chat.pins
    # A rewind takes the whole turn, so its user message is put back with its time.
    turn = chat.rewind()
    chat.add_message(turn[0], at=times[-len(turn)])
    # That brings back any rule in it that the user had unpinned.
    for pin in chat.pins:
        if pin not in pins:
            chat.unpin(pin)
