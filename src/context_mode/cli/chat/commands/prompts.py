"""The commands that show what went into a prompt, and why."""

from itertools import groupby

from context_mode import InputError, Prompt, Usage
from context_mode.cli.chat.conversion import messages_of
from context_mode.cli.chat.session import Session
from context_mode.cli.escaping import one_line
from context_mode.formats import codec_named

_MOST_WHY_ROWS = 30


def tokens(session: Session, _: str) -> None:
    prompt = session.chat.build_prompt(max_tokens=session.max_tokens)
    parts, _, _ = str(prompt.explain()).partition("\n\nmessages:")
    session.screen.say(parts)
    usage = session.last_usage
    if session.last_prompt and usage and usage.prompt_tokens:
        session.screen.say(f"\nThe server's count of the last turn: {_counts(usage)}.")


def _counts(usage: Usage) -> str:
    counts = {
        "in": usage.prompt_tokens,
        "of them read from its cache": usage.cached_tokens,
        "written to its cache": usage.cache_write_tokens,
        "out": usage.reply_tokens,
    }
    told = [f"{count:,} {label}" for label, count in counts.items() if count]
    return ", ".join(told)


def why(session: Session, _: str) -> None:
    explanation = _latest_prompt(session).explain()
    grouped = groupby(explanation.messages, lambda fate: (fate.fate, fate.reason))
    runs = [list(run) for _, run in grouped]
    is_shortened = len(runs) > _MOST_WHY_ROWS
    if is_shortened:
        runs = [run for run in runs if run[0].fate != "left out"]
    rows = []
    for run in runs:
        first = run[0]
        numbers = str(first.index + 1)
        if len(run) > 1:
            numbers += f"-{run[-1].index + 1}"
        rows.append((numbers, first.fate, first.reason, one_line(first.preview, 28)))

    screen = session.screen
    size = f"{explanation.tokens:,} of {explanation.budget:,} tokens"
    screen.say(f"The latest prompt took {size}.")
    headings = ("messages", "fate", "why", "starts with")
    screen.table(rows, ("dim", "cyan", "", "dim"), headings)
    if is_shortened:
        screen.say(
            "The other messages were left out. "
            "They are still in the log, where /search finds them."
        )


def show_prompt(session: Session, _: str) -> None:
    prompt = _latest_prompt(session)
    codec = codec_named(prompt.format)
    for message in messages_of(prompt):
        session.screen.message(codec.read(message), raw=True)


def _latest_prompt(session: Session) -> Prompt:
    if not session.has_messages:
        raise InputError("nothing has been said yet")
    if session.last_prompt:
        return session.last_prompt
    return session.chat.build_prompt(max_tokens=session.max_tokens)
