"""The interactive chat: read a line, act on it, and say what changed."""

from context_mode import (
    BudgetError,
    ContextModeError,
    ConversationDeletedError,
    Memory,
    Mode,
    Prompt,
    State,
)
from context_mode.cli.chat import turns
from context_mode.cli.chat.commands import Quit, handle
from context_mode.cli.chat.commands.conversations import recap
from context_mode.cli.chat.editor import Editor
from context_mode.cli.chat.session import Session
from context_mode.cli.chat.warnings import HeldWarnings
from context_mode.cli.escaping import one_line
from context_mode.formats import codec_named
from context_mode.messages.message import Media
from context_mode.strategies.user_facts import wording


def converse(session: Session, warnings: HeldWarnings) -> None:
    _greet(session)
    editor = Editor(session)
    was_interrupted = False
    while True:
        try:
            warnings.show()
            session.screen.note("")
            line = editor.read(_status_line(session))
            was_interrupted = False
            if line.strip():
                _act(session, line)
        except ConversationDeletedError:
            session.screen.warn(
                "this conversation was deleted elsewhere, so a new one begins; "
                "Up recalls your line"
            )
            session.new()
        except KeyboardInterrupt:
            if was_interrupted:
                return
            was_interrupted = True
            session.screen.note("Ctrl-C again quits.")
        except (EOFError, Quit):
            return


def _greet(session: Session) -> None:
    screen = session.screen
    failure = None
    try:
        session.connect()
    except ContextModeError as error:
        failure = error
    model = one_line(session.model or "no model yet")
    place = str(session.server)
    if name := session.server.provider.name:
        place = f"{one_line(name)} ({place})"
    screen.note(f"context-mode · {model} at {place}", "bold")
    screen.note("/help lists the commands. Ctrl-D quits.")
    if session.begun:
        recap(session)

    offered = session.server_window
    if failure:
        screen.fail(failure)
    elif not session.knows_budget:
        screen.warn("the server has not told the model's window yet; /window gives it")
    elif offered and offered > (session.settings.window or 0):
        screen.note(
            "The server has a larger window than is used here: "
            f"/window {offered} takes all of it."
        )


def _act(session: Session, line: str) -> None:
    id = session.id
    prompt_before = session.last_prompt
    lasting_before = _lasting_texts(session)
    memories_before = session.chat.memories if session.begun else []
    try:
        handle(session, line)
    except ConversationDeletedError:
        raise
    except ContextModeError as error:
        session.screen.fail(error)
        was_sent = session.last_prompt not in (None, prompt_before)
        was_sending = was_sent or line.strip() == "/retry" or not line.startswith("/")
        if turns.is_unanswered(session) and was_sending:
            _report_unanswered(session)
    except KeyboardInterrupt:
        session.screen.warn("stopped; /retry asks again")
        raise
    if session.id == id and session.last_prompt not in (None, prompt_before):
        _report_changes(session, prompt_before, lasting_before)
        _report_forgotten(session, memories_before)


def _report_unanswered(session: Session) -> None:
    screen = session.screen
    screen.note("Your message is kept: /retry sends it again, and /undo takes it back.")
    (last,) = session.chat.read(-1)
    parts = codec_named(session.chat.format).read(last.message).parts
    if any(isinstance(part, Media) for part in parts):
        screen.note(
            "If this model can't read images or PDFs, use /undo: the file would go "
            "with your next messages too."
        )


def _report_forgotten(session: Session, before: list[Memory]) -> None:
    """Tell of each memory that a message has hidden, which may have been a mistake."""
    kept = {wording(memory.text) for memory in session.chat.memories}
    for memory in before:
        if wording(memory.text) not in kept:
            text = one_line(memory.text, 100)
            session.screen.note(f"· Forgotten (/undo brings it back): {text}")


def _report_changes(
    session: Session, before: Prompt | None, lasting_before: dict[str, str]
) -> None:
    """Tell of each new rule, memory and compaction, which the user may overrule."""
    for text, label in _lasting_texts(session).items():
        if text not in lasting_before:
            session.screen.note(f"· {label}: {one_line(text, 100)}")
    after = session.last_prompt
    was_compacted = before and after and after.compactions > before.compactions
    if was_compacted and session.settings.mode is Mode.AUTO:
        session.screen.note(
            "· Older turns were compacted. They are still in the log; "
            "/why shows what was kept."
        )


def _lasting_texts(session: Session) -> dict[str, str]:
    """Return the texts that outlast their turn, each with the label that says how."""
    if not session.begun:
        return {}
    chat = session.chat
    labels = {}
    for memory in chat.memories:
        if memory.conversation == chat.id:
            labels[memory.text] = "Remembered"
    for pin in chat.pins:
        labels[pin.text] = "Kept as a rule"
    return labels


def _status_line(session: Session) -> str:
    settings = session.settings
    state = State.ACTIVE
    tokens = "0"
    if session.begun:
        state = session.chat.state
        try:
            tokens = f"{session.chat.build_prompt().tokens:,}"
        except BudgetError:
            tokens = "over"
    budget = f"{settings.budget_for():,}" if session.knows_budget else "?"
    model = one_line(session.model or "no model", 30)
    if name := session.server.provider.name:
        model = f"{one_line(name, 20)}: {model}"
    facts = [f"mode {settings.mode}", state, f"{tokens}/{budget} tokens", model]
    if session.attachments:
        facts.append(f"{len(session.attachments)} attached")
    return " · ".join(facts)
