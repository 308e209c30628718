"""The commands for rules and long-term memories."""

from typing import TypeVar

from context_mode import InputError, Memory, Pin, input_history
from context_mode.cli.chat.session import Session
from context_mode.cli.stored import redaction_report

_Entry = TypeVar("_Entry", Pin, Memory)


def pins(session: Session, _: str) -> None:
    standing = session.chat.standing_rules
    rows = []
    for number, rule in enumerate(_rules(session), 1):
        if rule in standing:
            source = "every conversation"
        elif rule.message is None:
            source = "pinned"
        else:
            source = f"found in #{rule.message + 1}"
        rows.append((str(number), source, rule.text))
    if rows:
        session.screen.table(rows, ("cyan", "dim", ""))
    else:
        session.screen.say("No rules yet. State one in a message, or /pin it.")


def pin(session: Session, argument: str) -> None:
    everywhere, text = _split_all(argument, "pin")
    if everywhere:
        _require_user(session)
        rule = session.chat.pin_everywhere(text)
        session.screen.say(f"Pinned in every conversation: {rule.text}")
    else:
        rule = session.chat.pin(text)
        session.screen.say(f"Pinned: {rule.text}")


def unpin(session: Session, choice: str) -> None:
    chat = session.chat
    rule = _choose_entry(_rules(session), choice, "/pins")
    label = "Unpinned"
    if rule in chat.standing_rules:
        chat.forget(rule.text)
        label = "Unpinned in every conversation"
    if rule in chat.pins:
        chat.unpin(rule)
    session.screen.say(f"{label}: {rule.text}")


def memories(session: Session, _: str) -> None:
    held_back = {memory.text for memory in session.chat.held_back}
    rows = []
    for number, memory in enumerate(session.chat.memories, 1):
        loads = "always" if memory.always else "when relevant"
        if memory.text in held_back:
            loads = "held back"
        rows.append((str(number), loads, memory.text))
    if rows:
        session.screen.table(rows, ("cyan", "dim", ""))
    else:
        session.screen.say("Nothing is remembered yet. /remember adds something.")
    if held_back:
        session.screen.note(
            "What is held back was not said to this server. /remember TEXT tells every "
            "server, and --recall-all allows all of it."
        )


def remember(session: Session, text: str) -> None:
    _require_user(session)
    memory = session.chat.remember(text)
    label = "Remembered" if memory.always else "Remembered, for when it is relevant"
    session.screen.say(f"{label}: {memory.text}")


def forget(session: Session, choice: str) -> None:
    memory = _choose_entry(session.chat.memories, choice, "/memories")
    session.chat.forget(memory)
    session.screen.say(f"Forgotten: {memory.text}")


def redact(session: Session, argument: str) -> None:
    everywhere, text = _split_all(argument, "redact")
    session.last_prompt = None
    input_history.redact(session.user, None if everywhere else [session.id], text)
    count = session.chat.redact(text, everywhere=everywhere)
    session.screen.say(redaction_report(count))


def _rules(session: Session) -> list[Pin]:
    chat = session.chat
    return list(dict.fromkeys([*chat.standing_rules, *chat.pins]))


def _split_all(argument: str, command: str) -> tuple[bool, str]:
    """Return whether an argument opens with --all, and its text."""
    option, *rest = argument.split(maxsplit=1)
    if option != "--all":
        return False, argument
    if not rest:
        raise InputError(f"usage: /{command} --all TEXT")
    return True, rest[0]


def _require_user(session: Session) -> None:
    if session.user is None:
        raise InputError(
            "this conversation has no user, so it has no long-term memory; "
            "/new starts one of yours"
        )


def _choose_entry(entries: list[_Entry], choice: str, listing: str) -> _Entry:
    """Return the entry with this number or text, or the only one with these words."""
    if choice.isdecimal():
        numbered = enumerate(entries, 1)
        found = [entry for number, entry in numbered if str(number) == choice]
    else:
        for entry in entries:
            if entry.text == choice:
                return entry
        words = choice.casefold()
        found = [entry for entry in entries if words in entry.text.casefold()]
    if len(found) != 1:
        raise InputError(
            f"{len(found) or 'no'} entries match {choice!r:.60}; "
            f"{listing} shows their numbers"
        )
    return found[0]
