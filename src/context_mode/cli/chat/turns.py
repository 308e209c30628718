"""One turn: store what was said, stream the reply, and learn from the server."""

from contextlib import closing

from context_mode import (
    BudgetError,
    InputError,
    ModelError,
    Prompt,
    Usage,
)
from context_mode.cli.chat.attachments import Attachment, user_message
from context_mode.cli.chat.conversion import message_to_store, messages_to_send
from context_mode.cli.chat.retrying import copy_without_reply
from context_mode.cli.chat.session import Session
from context_mode.cli.overviews import message_count
from context_mode.formats import codec_named
from context_mode.llm import Overflow, Reply
from context_mode.messages.values import Payload

STOPPED = "[The user stopped this reply before its end.]"
BROKE_OFF = "[This reply broke off before its end.]"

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
    has_broken_reply = _has_broken_reply(session)
    end = session.chat.read(-2 if has_broken_reply else -1)
    is_retry = bool(end) and end[0].message == message
    if not is_retry:
        session.chat.add_message(message)
    session.attachments = []
    try:
        _Turn(session, replaces_reply=is_retry and has_broken_reply).run()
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
    id = _files_id(message_count(chat))
    chat.add_message(user_message("", files, chat.format), id=id, quoted=True)
    chat.add_message(user_message(text, media, chat.format))
    names = ", ".join(each.name for each in files)
    session.screen.warn(
        f"the budget has no room for all of {names}, so the model gets only parts, "
        "first those that match your message; /prompt shows them"
    )
    _Turn(session, replaces_reply=False).run()


def _files_id(place: int) -> str:
    """Return the id of a message that holds only the files of the next."""
    return f"files at {place}"


def undo(session: Session) -> list[Payload]:
    """Retract the last turn with any files that went apart, and return the turn."""
    if not has_user_message(session):
        raise InputError("there is nothing to undo")
    chat = session.chat
    turn = chat.rewind()
    if chat.index_of(_files_id(message_count(chat) - 1)) is not None:
        chat.rewind()
    session.last_prompt = None
    return turn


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


def _has_broken_reply(session: Session) -> bool:
    codec = codec_named(session.chat.format)
    for last in session.chat.read(-1):
        message = codec.read(last.message)
        return message.role == "assistant" and message.text.endswith(BROKE_OFF)
    return False


class _Turn:
    def __init__(self, session: Session, replaces_reply: bool) -> None:
        self._session = session
        self._replaces_reply = replaces_reply
        self._pieces: list[str] = []  # of the reply, as far as it was shown

    def run(self) -> None:
        session = self._session
        session.begin_turn()
        session.tell_of_held_back()
        try:
            reply = self._request_reply()
        except ModelError:
            session.connected = False
            if self._store_partial(BROKE_OFF):
                session.screen.warn("that reply is incomplete; /retry replaces it")
            elif self._pieces and self._replaces_reply:
                session.screen.warn("that reply is incomplete, so the old one stays")
            raise
        except BaseException:  # Ctrl-C, a signal, or a terminal or pipe that closed
            self._store_partial(STOPPED)
            raise
        self._store(reply)

    def _store_partial(self, last_line: str) -> bool:
        """Store what was shown, which the user may refer to. Tell whether it was."""
        partial = "".join(self._pieces).rstrip()
        if not partial or self._replaces_reply:
            return False
        return self._session.chat.add_message("assistant", f"{partial}\n\n{last_line}")

    def _store(self, reply: Reply) -> None:
        session = self._session
        chat = session.chat
        if self._replaces_reply:
            chat.retract_reply()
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
        foreign = session.chat.said_elsewhere()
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
            chat = copy_without_reply(chat, session.audience)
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
