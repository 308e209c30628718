"""`context-mode replay`: run recorded conversations, and report what they cost."""

from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import click

from context_mode import InputError
from context_mode.cli import options
from context_mode.cli.escaping import one_line, print_json
from context_mode.cli.reporting import Progress, table
from context_mode.evaluation.billing import RULES
from context_mode.evaluation.page import page_of
from context_mode.evaluation.recording import PACE, Recording
from context_mode.evaluation.replay import Event, ModelCall, Replay, replay, totals_of
from context_mode.files import read_sources

_APPROACHES = {"sent": "context-mode", "window": "sliding window", "raw": "everything"}
_EVENT_LABELS = {
    "state": "",
    "compaction": "compacted: ",
    "rule": "rule found: ",
    "retired": "rule retired: ",
    "error": "does not fit: ",
}
_MOST_EVENTS = 60


@click.command("replay")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@options.budget
@options.window
@options.model
@options.mode
@options.system
@options.tokenizer
@click.option(
    "--untimed",
    is_flag=True,
    help="Ignore the file's times, and take a message to come every minute.",
)
@options.first
@options.format
@options.conversation
@options.as_json
@click.option(
    "--html",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write one self-contained page with charts.",
)
def command(
    files: tuple[str, ...],
    untimed: bool,
    first: int | None,
    format: str | None,
    conversation: str | None,
    as_json: bool,
    html: Path | None,
    **flags: Any,
) -> None:
    """Run each conversation of each FILE turn by turn, on its own clock.

    It reports state changes, tokens saved, cache reuse and rules. A prompt is built
    wherever the recording has a model call, in tool loops too. No model is called,
    FILE is only read (- is standard input), and nothing is stored.
    """
    recordings = []
    for file in files:
        sources = read_sources(options.input_file(file), format, conversation)
        for source in sources[:first]:
            recordings.append(Recording.of(source.read(), use_times=not untimed))
    if html and _is_among(html, files):
        raise click.UsageError(
            "--html names a file that is being replayed; "
            "choose another name for the page"
        )
    replays = _replay_all(recordings, flags)
    calls = [call for each in replays for call in each.calls]
    if as_json:
        conversations = [each.to_dict() for each in replays]
        print_json({"conversations": conversations, "totals": totals_of(calls)})
    else:
        blocks = list(map(_report, replays))
        if len(replays) > 1:
            blocks.append([f"All {len(replays)} conversations", "", *_costs(calls)])
        click.echo("\n\n".join("\n".join(lines) for lines in blocks))
    if html:
        _write_page(html, replays)


def _is_among(page: Path, files: tuple[str, ...]) -> bool:
    paths = [Path(file).expanduser() for file in files if file != "-"]
    return page.exists() and any(map(page.samefile, paths))


def _replay_all(recordings: list[Recording], flags: dict[str, Any]) -> list[Replay]:
    total = sum(len(recording.messages) for recording in recordings)
    replays = []
    with Progress(total, "message", terminal_only=True) as progress:
        for recording in recordings:
            step = partial(progress.step, one_line(recording.name, 40))
            changes = options.setting_changes(flags, recording.settings.get("model"))
            replays.append(replay(recording, step, **changes))
    return replays


def _write_page(path: Path, replays: list[Replay]) -> None:
    try:
        path.write_text(page_of(replays), "utf-8", newline="\n")
    except OSError as error:
        raise InputError(f"{path} can't be written: {error.strerror}") from error


def _report(replay: Replay) -> list[str]:
    lines = [
        f"{one_line(replay.name)}: mode {replay.mode}, budget {replay.budget:,}",
        f"messages {replay.messages:,}, turns {replay.turns:,}, "
        f"model calls {len(replay.calls):,}, compactions {replay.compactions:,}, "
        f"rules in force {len(replay.rules):,}",
    ]
    if not replay.timed:
        lines.append(
            f"With no times, its messages are taken to be {PACE:g} seconds apart."
        )
    if replay.note:
        lines.append(replay.note)
    if failed := sum(event.kind == "error" for event in replay.events):
        lines.append(
            "Further calls that did not fit the budget, "
            f"and are in none of the figures: {failed:,}."
        )
    lines += ["", *_costs(replay.calls)]
    if replay.events:
        lines.append("")
    for event in replay.events[:_MOST_EVENTS]:
        lines.append(_event_line(event, replay.timed))
    unlisted = len(replay.events) - _MOST_EVENTS
    if unlisted > 0:
        lines.append(f"and {unlisted:,} more events, which --json and --html list")
    return lines


def _costs(calls: list[ModelCall]) -> list[str]:
    totals = totals_of(calls)
    rows: list[list[object]] = [
        ["", "tokens", "saved", "cache reuse", "uncached tokens"]
    ]
    for approach, name in _APPROACHES.items():
        figures = totals[approach]
        saved = f"{figures['saved_percent']:.1f}%"
        reused = f"{figures['reused_percent']:.1f}%"
        rows.append(
            [name, figures["tokens"], saved, reused, figures["uncached_tokens"]]
        )
    return [*table(rows), "", *_bills(totals), *_outgrown(totals)]


def _bills(totals: dict[str, dict[str, Any]]) -> list[str]:
    rows: list[list[object]] = [["billed, by cache rule", *RULES]]
    for approach, name in _APPROACHES.items():
        bills = totals[approach]["billed"].values()
        cells = [f"{bill['tokens']:,} ({bill['percent']:.0f}%)" for bill in bills]
        rows.append([name, *cells])
    return table(rows)


def _outgrown(totals: dict[str, dict[str, Any]]) -> list[str]:
    if totals["sent"]["outgrown"] is None:
        return []
    rows: list[list[object]] = [["", "size", *RULES]]
    for approach, name in _APPROACHES.items():
        shares = totals[approach]["outgrown"].values()
        rows.append([name, *(f"{share:.0f}%" for share in shares)])
    title = "A call's size and bill against the budget, once the history is over it:"
    return ["", title, *table(rows)]


def _event_line(event: Event, timed: bool) -> str:
    when = f"{datetime.fromtimestamp(event.at):%Y-%m-%d %H:%M}  " if timed else ""
    label = _EVENT_LABELS[event.kind]
    return f"turn {event.number:<5} {when}{label}{one_line(event.text, 300)}"
