"""`list`, `show`, `export`, `redact` and `delete`: commands on stored conversations."""

import sys
from dataclasses import asdict
from itertools import islice

import click

from context_mode import InputError, input_history
from context_mode.cli import options
from context_mode.cli.escaping import one_line, print_json
from context_mode.cli.overviews import overviews, print_overviews
from context_mode.cli.screen import Screen
from context_mode.cli.stores import chosen_store, open_existing
from context_mode.conversation.conversation import accept_text
from context_mode.conversation.erasing import redact_user
from context_mode.files import text_in
from context_mode.formats import codec_named
from context_mode.formats.exports.fields import located
from context_mode.stores import Store


@click.command("list")
@options.store
@click.option("--user", metavar="NAME", help="Only this user's.")
@click.option(
    "-n",
    "--limit",
    type=click.IntRange(1, sys.maxsize),
    metavar="N",
    help="Only the latest N.",
)
@options.as_json
def list_command(
    store: str | None, user: str | None, limit: int | None, as_json: bool
) -> None:
    """List the stored conversations, the latest first."""
    found = list(islice(overviews(chosen_store(store), user), limit))
    if as_json:
        rows = [asdict(each) | {"updated": each.updated.isoformat()} for each in found]
        print_json(rows)
    elif found:
        print_overviews(Screen(), found)
    else:
        Screen().note("No conversations are stored. `context-mode chat` starts one.")


@click.command("show")
@click.argument("id")
@options.store
@options.as_json
def show_command(id: str, store: str | None, as_json: bool) -> None:
    """Print the whole history of the conversation ID."""
    chat = open_existing(chosen_store(store), id)
    if as_json:
        print_json(chat.messages)
        return
    screen = Screen()
    codec = codec_named(chat.format)
    settings = chat.settings
    history = chat.read()

    facts = [chat.id, chat.user, settings.model]
    if codec.name != "chat":
        facts.append(f"{codec.name} format")
    facts += [f"mode {chat.mode}", chat.state, f"{len(history):,} messages"]
    screen.say(one_line(" · ".join(filter(None, facts))), "dim")
    for pin in chat.pins:
        screen.say(f"rule: {one_line(pin.text)}", "dim")
    if settings.system:
        screen.message(codec.new_message("system", settings.system))
    for logged in history:
        screen.message(codec.read(logged.message), logged.at)


@click.command("export")
@click.argument("id")
@click.option(
    "-o",
    "--output",
    default="-",
    metavar="FILE",
    help="Where to write it; by default, stdout.",
)
@options.store
def export_command(id: str, output: str, store: str | None) -> None:
    """Write the conversation ID as JSON, with times, settings, pins and memories."""
    chat = open_existing(chosen_store(store), id)
    if output == "-":
        print_json(chat.to_dict())
    else:
        chat.save(output)


@click.command("redact")
@click.argument("text")
@click.argument("ids", nargs=-1, metavar="[ID]...")
@click.option(
    "--user", metavar="NAME", help="Erase it from all the conversations of this user."
)
@options.store
def redact_command(
    text: str, ids: tuple[str, ...], user: str | None, store: str | None
) -> None:
    """Replace TEXT with [redacted] in conversations and in their users' memories.

    It can't be undone. With - for TEXT, it is read from standard input, which keeps it
    out of your shell's history.
    """
    if bool(ids) == bool(user):
        raise click.UsageError("Give either the ids of conversations, or --user.")
    if text == "-":
        with located("standard input"):
            text = text_in(sys.stdin.buffer.read())
    text = accept_text(text, "the text to redact")
    opened_store = chosen_store(store)
    count = 0
    if user:
        _require_user(opened_store, user)
        input_history.redact(user, None, text)
        count = redact_user(opened_store, user, text)
    # All are opened first, so that none is changed if one id is wrong.
    for chat in [open_existing(opened_store, id) for id in dict.fromkeys(ids)]:
        input_history.redact(chat.user, [chat.id], text)
        count += chat.redact(text)
    click.echo(redaction_report(count), err=True)


def redaction_report(count: int) -> str:
    if not count:
        return "That text was not found. It must match exactly, capitals included."
    return f"Redacted it in {count:,} {'place' if count == 1 else 'places'}."


@click.command("delete")
@click.argument("ids", nargs=-1, metavar="[ID]...")
@click.option(
    "--user",
    metavar="NAME",
    help="Purge all the conversations and memories of this user instead.",
)
@click.option("-y", "--yes", is_flag=True, help="Don't ask before purging a user.")
@options.store
def delete_command(
    ids: tuple[str, ...], user: str | None, yes: bool, store: str | None
) -> None:
    """Purge conversations, with the memories from them and the lines typed in them.

    It can't be undone.
    """
    if bool(ids) == bool(user):
        raise click.UsageError("Give either the ids of conversations, or --user.")
    if user:
        _delete_user(chosen_store(store), user, yes)
    else:
        _delete_conversations(chosen_store(store), ids)


def _delete_conversations(store: Store, ids: tuple[str, ...]) -> None:
    # All are opened first, so that none is deleted if one id is wrong.
    chats = [open_existing(store, id) for id in dict.fromkeys(ids)]
    for chat in chats:
        chat.delete()
        input_history.purge(chat.user, chat.id)
        click.echo(f"Deleted {one_line(chat.id)}.", err=True)


def _require_user(store: Store, user: str) -> None:
    _, notes = store.notes(user)
    if not (store.conversations(user) or notes or input_history.lines(user)):
        raise InputError(
            f"nothing is stored for the user {user!r:.80}; "
            "`context-mode list` shows the users"
        )


def _delete_user(store: Store, user: str, confirmed: bool) -> None:
    _require_user(store, user)
    count = len(store.conversations(user))
    noun = "conversation" if count == 1 else "conversations"
    what = f"{count} {noun} and all the memories of {one_line(user)}"
    if not confirmed:
        if not sys.stdin.isatty():
            raise click.UsageError(f"This would delete {what}. Add --yes to go ahead.")
        click.confirm(f"Delete {what}?", abort=True, err=True)
    store.delete_user(user)
    input_history.purge_user(user)
    click.echo(f"Deleted {what}.", err=True)
