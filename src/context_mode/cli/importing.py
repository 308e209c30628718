"""`context-mode import`: store every conversation of some files.

Each conversation is stored in one write, under an id that is the same on every run. So
a broken one spoils no other, and an import that was stopped can be run again.
"""

import hashlib
import json
import os
import sys
from collections import Counter
from enum import StrEnum

import click

from context_mode import Conversation, InputError, SettingsError
from context_mode.cli import options
from context_mode.cli.escaping import error_line, one_line
from context_mode.cli.reporting import Progress
from context_mode.cli.stores import chosen_store
from context_mode.files import read_sources
from context_mode.formats.exports.fields import located
from context_mode.stores import Store
from context_mode.transcripts import Source, Transcript

_ID_DIGITS = 16


class Outcome(StrEnum):
    IMPORTED = "imported"
    EXTENDED = "extended"
    UNCHANGED = "already stored"
    EMPTY = "empty"
    FAILED = "failed"


@click.command("import")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option(
    "--id",
    metavar="ID",
    help="For one conversation. By default its own, or one made from its content.",
)
@click.option(
    "--user",
    metavar="NAME",
    help="Whose long-term memory it joins; by default a saved conversation's own user.",
)
@options.format
@options.conversation
@options.store
def command(
    files: tuple[str, ...],
    id: str | None,
    user: str | None,
    format: str | None,
    conversation: str | None,
    store: str | None,
) -> None:
    """Store every conversation of each FILE, and print their ids.

    It reads the same files as fit; - is standard input. Running it again duplicates
    and overwrites nothing. A broken conversation is reported and the others are
    stored; the exit status is then 1.
    """
    if id is not None and len(files) > 1:
        raise click.UsageError("--id names one conversation; give one FILE.")
    importer = Importer(chosen_store(store), user)
    for number, file in enumerate(files, 1):
        try:
            sources = read_sources(options.input_file(file), format, conversation)
        except InputError as error:
            if len(files) == 1:
                raise
            importer.report(error)
            continue
        if len(files) == 1 and len(sources) == 1:
            importer.import_one(sources[0], id)
            importer.index_users()
            return
        if id is not None:
            raise click.UsageError(
                f"--id names one conversation, but the file holds {len(sources):,}; "
                "choose one with --conversation."
            )
        label = one_line(os.path.basename(file), 40)
        if len(files) > 1:
            label += f" (file {number:,} of {len(files):,})"
        importer.import_many(sources, label)
    importer.index_users()
    click.echo(importer.summary(), err=True)
    if importer.outcomes[Outcome.FAILED]:
        sys.exit(1)


class Importer:
    def __init__(self, store: Store, user: str | None) -> None:
        self._store = store
        self._user = user
        self.outcomes: Counter[Outcome] = Counter()
        self._latest: dict[str | None, Conversation] = {}  # that was made for each user

    def import_one(self, source: Source, id: str | None) -> None:
        """Import a conversation that is alone, where any failure is the command's."""
        transcript = source.read()
        if not transcript.messages:
            raise InputError(
                f"{source.name}: it holds no messages, so there is nothing to import"
            )
        if id is not None or transcript.saved:
            # Somebody chose this id, so finding it taken is an error.
            click.echo(one_line(self._create(transcript, id).id))
            return
        id = transcript.id or self._content_id(transcript)
        outcome = self._import(transcript, id)
        click.echo(one_line(id))
        if outcome is not Outcome.IMPORTED:
            click.echo(f"The conversation was {outcome}.", err=True)

    def import_many(self, sources: list[Source], label: str) -> None:
        """Import one file's conversations. Only a failure of the store stops it."""
        copies: Counter[str] = Counter()
        with Progress(len(sources), "conversation") as progress:
            for source in sources:
                progress.step(label)
                try:
                    transcript = source.read()
                    id = transcript.id or self._id_among(transcript, copies)
                    outcome = self._import(transcript, id)
                except (InputError, SettingsError) as error:
                    progress.clear()
                    self.report(error)
                    continue
                self.outcomes[outcome] += 1
                if outcome is not Outcome.EMPTY:
                    progress.echo(one_line(id))

    def index_users(self) -> None:
        """Prepare recall across each user's conversations, once for all of them."""
        for chat in self._latest.values():
            chat.index_past()

    def report(self, error: Exception) -> None:
        self.outcomes[Outcome.FAILED] += 1
        click.echo(f"Error: {error_line(error)}", err=True)

    def summary(self) -> str:
        counts = [f"{self.outcomes[Outcome.IMPORTED]:,} {Outcome.IMPORTED}"]
        for outcome in Outcome:
            if outcome is not Outcome.IMPORTED and self.outcomes[outcome]:
                counts.append(f"{self.outcomes[outcome]:,} {outcome}")
        return f"Conversations: {', '.join(counts)}."

    def _import(self, transcript: Transcript, id: str) -> Outcome:
        if not transcript.messages:
            return Outcome.EMPTY
        try:
            if self._store.find(id):
                with located(transcript.name):
                    return self._extend(transcript, id)
            self._create(transcript, id)
        except SettingsError as error:
            raise InputError(f"{transcript.name}: {error}") from None
        return Outcome.IMPORTED

    def _create(self, transcript: Transcript, id: str | None) -> Conversation:
        chat = Conversation.load(
            transcript,
            id,
            store=self._store,
            user=self._user,
            system=transcript.system,
            index_past=False,
        )
        self._latest[chat.user] = chat
        return chat

    def _extend(self, transcript: Transcript, id: str) -> Outcome:
        """Add what a stored conversation lacks, if the file only goes on from it."""
        chat = Conversation(id, store=self._store, user=self._user, create=False)
        stored = chat.messages
        if not stored and not self._store.read(chat.handle, 0):
            # An earlier import was stopped between making it and writing to it.
            chat.delete()
            self._create(transcript, id)
            return Outcome.IMPORTED
        shared = min(len(stored), len(transcript.messages))
        is_longer = len(transcript.messages) > len(stored)
        # A saved conversation's pins and memories can't be added to another's.
        can_extend = not transcript.saved and transcript.format == chat.format
        differs = stored[:shared] != transcript.messages[:shared]
        if differs or (is_longer and not can_extend):
            raise InputError(
                f"the conversation {id!r} exists already, with other messages; "
                "delete it, or import this one alone with --id"
            )
        if not is_longer:
            return Outcome.UNCHANGED
        at = None
        for index, message in enumerate(transcript.messages):
            at = transcript.times[index] or at
            if index >= shared:
                chat.add_message(message, at=at)
        return Outcome.EXTENDED

    def _id_among(self, transcript: Transcript, copies: Counter[str]) -> str:
        """Return a content id that tells a file's identical conversations apart."""
        id = self._content_id(transcript)
        copies[id] += 1
        if copies[id] > 1:
            return f"{id}-{copies[id]}"
        return id

    def _content_id(self, transcript: Transcript) -> str:
        content = [
            self._user,
            transcript.title,
            transcript.system,
            transcript.messages,
            transcript.times,
        ]
        digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode())
        return digest.hexdigest()[:_ID_DIGITS]
