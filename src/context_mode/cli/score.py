"""`context-mode score`: measure the prompts against the labels of conversations."""

from typing import Any

import click

from context_mode import InputError
from context_mode.cli import options
from context_mode.cli.escaping import one_line, print_json
from context_mode.cli.reporting import Progress
from context_mode.cli.score_report import FileScores, report_lines
from context_mode.evaluation.labels import Labelled, Question, read_labelled
from context_mode.evaluation.questions import ask_all
from context_mode.evaluation.steps import check_steps
from context_mode.files import name_of, read_sources

_DEFAULT_BUDGET = 2000


@click.command("score")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option(
    "--budget",
    type=options.TOKENS,
    default=_DEFAULT_BUDGET,
    show_default=True,
    metavar="N",
    help="The most tokens that a prompt may take.",
)
@click.option(
    "--across",
    is_flag=True,
    help="Make each sitting, and each question, a new conversation of one user.",
)
@click.option(
    "--unrelated",
    multiple=True,
    metavar="TEXT",
    help="Also ask this, to see what is recalled needlessly; repeat it for more.",
)
@click.option("--misses", is_flag=True, help="List the questions that were missed.")
@options.first
@options.model
@options.mode
@options.tokenizer
@options.format
@options.conversation
@options.as_json
def command(
    files: tuple[str, ...],
    across: bool,
    unrelated: tuple[str, ...],
    misses: bool,
    first: int | None,
    format: str | None,
    conversation: str | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Score labelled conversations and agents' runs, beside the alternatives.

    A conversation's "questions" count if all their evidence is in the prompt. Its
    "rules" and "facts" are compared with what was pinned and remembered. A step with
    tool calls counts if the prompt showed the identifiers that it used.

    No model is called, FILE is only read (- is standard input), and nothing is stored.
    """
    if not all(text.strip() for text in unrelated):
        raise click.UsageError("--unrelated needs some text.")
    # Every file is checked first, so that a bad label does not end a long run.
    conversations = {}
    for argument in files:
        file = options.input_file(argument)
        sources = read_sources(file, format, conversation)[:first]
        conversations[name_of(file)] = list(map(read_labelled, sources))
    for name, labelled in conversations.items():
        for each in labelled:
            each.questions += map(Question, unrelated)
        if not any(map(_can_be_scored, labelled)):
            raise InputError(
                f"{name}: there is nothing to score; a conversation needs "
                '"questions", "rules" or "facts" beside its "messages", or tool calls'
            )

    scores = []
    with Progress(sum(map(len, conversations.values())), "conversation") as progress:
        for name, labelled in conversations.items():
            scores.append(FileScores(name))
            for each in labelled:
                progress.step(one_line(name, 60))
                _score(each, scores[-1], across, flags)
    if as_json:
        results = [each.to_dict() for each in scores]
        print_json({"budget": flags["budget"], "across": across, "files": results})
    else:
        click.echo("\n".join(report_lines(scores, flags["budget"], misses)))


def _can_be_scored(labelled: Labelled) -> bool:
    has_labels = bool(labelled.questions) or labelled.has_statements
    return has_labels or labelled.recording.has_calls


def _score(
    labelled: Labelled, scores: FileScores, across: bool, flags: dict[str, Any]
) -> None:
    recording = labelled.recording
    changes = options.setting_changes(flags, recording.settings.get("model"))
    if labelled.questions:
        scores.asked += ask_all(recording, labelled.questions, across, **changes)
    if labelled.has_statements:
        scores.statements.add(labelled, **changes)
    if recording.has_calls:
        scores.has_calls = True
        scores.steps += check_steps(recording, **changes)
