"""The commands that choose the provider, the model and the settings."""

import json

from context_mode import InputError, Mode, Profile
from context_mode.cli.chat.providers import DEFAULT, address_of
from context_mode.cli.chat.session import Session
from context_mode.cli.config import config_path
from context_mode.cli.escaping import one_line
from context_mode.cli.options import setting_changes
from context_mode.cli.sampling import COMMON, read_option
from context_mode.llm.summarizer import OPENAI_URL

_MOST_DIGITS = 11  # of a number of tokens
_MODE_HELP = {
    Mode.AUTO: (
        "everything while it fits, then rules, a digest, recent turns and recall"
    ),
    Mode.FULL: "the history as it was said; the oldest turns drop if it overflows",
    Mode.SUMMARY: "rules, a short digest, recall and the last two turns",
    Mode.HYBRID: "rules, a digest, recall and up to five turns",
}


def choose_mode(session: Session, name: str) -> None:
    if name:
        session.configure(mode=name.lower())
        mode = session.settings.mode
        session.screen.say(f"Mode {mode}: {_MODE_HELP[mode]}.")
        return
    current = session.settings.mode
    rows = [(_mark(mode, current), mode, text) for mode, text in _MODE_HELP.items()]
    session.screen.table(rows, ("green", "cyan", ""))


def choose_profile(session: Session, name: str) -> None:
    choice = name.lower()
    if choice == "auto":
        session.configure(profile=None)
    elif choice in list(Profile):
        session.configure(profile=choice)
    elif choice:
        raise InputError(
            f"the profile must be one of {', '.join(Profile)} or auto, not {name!r:.40}"
        )
    how = "following what you ask"
    if session.settings.profile:
        how = "fixed; /profile auto frees it"
    session.screen.say(f"Profile {session.chat.profile} ({how}).")


def choose_provider(session: Session, name: str) -> None:
    if not name:
        _list_providers(session)
        return
    address_before = str(session.server)
    session.switch(session.providers.get(name))
    screen = session.screen
    screen.say(f"Provider {name}, at {session.server}.")
    if session.has_messages and str(session.server) != address_before:
        screen.note(
            "Your next message takes this conversation there. /new starts without it."
        )
    session.connect()
    screen.say(f"Model {session.model}.")


def _list_providers(session: Session) -> None:
    present = session.server.provider
    listed = list(session.providers.named.values())
    default = session.providers.default
    if default.name is None and (default.base_url != OPENAI_URL or not present.name):
        listed.insert(0, default)
    rows = []
    for each in listed:
        mark = _mark(each.name, present.name)
        model = each.settings.get("model", "")
        name = each.name or DEFAULT
        rows.append((mark, name, each.format, address_of(each), model))
    session.screen.table(rows, ("green", "cyan", "dim", "", ""))
    session.screen.note(f"Add your own as [providers.NAME] in {config_path()}.")


def choose_model(session: Session, name: str) -> None:
    if name:
        session.configure(**setting_changes({"model": name}, session.model))
        session.connect()
        session.screen.say(f"Model {name}.")
        return
    models = session.server.models()
    rows = [(_mark(model, session.model), one_line(model)) for model in models]
    session.screen.table(rows, ("green", ""))


def set_system(session: Session, text: str) -> None:
    if text == "--clear":
        session.configure(system=None)
        session.screen.say("There is no system prompt now.")
    elif text:
        session.configure(system=text)
        session.screen.say("The system prompt is set.")
    else:
        advice = "There is no system prompt. /system TEXT sets one."
        session.screen.say(session.settings.system or advice)


def set_option(session: Session, argument: str) -> None:
    """Set a sampling option if one is given, and list them all."""
    if argument:
        name, *value = argument.split(maxsplit=1)
        if not value:
            raise InputError(f"give {name:.40} a value, or null to leave it unset")
        option = read_option(name, value[0])
        session.settings.budget_for(option.get("max_tokens"))  # refuses one too large
        session.typed_options |= option
    rows = [
        (name, json.dumps(value, ensure_ascii=False))
        for name, value in session.options.items()
    ]
    if rows:
        session.screen.table(rows, ("cyan", ""))
    else:
        session.screen.say(f"No option is set. Common ones: {', '.join(COMMON)}.")


def set_size(setting: str, session: Session, number: str) -> None:
    digits = number.replace(",", "")
    if not digits.isdecimal() or len(digits) > _MOST_DIGITS:
        raise InputError(
            f"the {setting} must be a number of tokens, such as 8000, "
            f"not {number!r:.40}"
        )
    session.configure(**setting_changes({setting: int(digits)}, None))
    session.connected = False  # the server's real window still outranks it
    session.screen.say(f"The budget is {session.settings.budget_for():,} tokens.")


def _mark(choice: str | None, current: str | None) -> str:
    return "●" if choice == current else ""
