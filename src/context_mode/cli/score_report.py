"""The report of `context-mode score`, as text and as JSON."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from context_mode.cli.escaping import one_line
from context_mode.cli.reporting import table
from context_mode.evaluation import questions, steps
from context_mode.evaluation.questions import Asked
from context_mode.evaluation.statements import Findings, StatementScores

_Rows = list[list[object]]


@dataclass(slots=True)
class FileScores:
    name: str
    asked: list[Asked] = field(default_factory=list)
    statements: StatementScores = field(default_factory=StatementScores)
    has_calls: bool = False
    steps: list[dict[str, bool]] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """Return the figures. A part is None if the file had nothing for it."""
        related = [each for each in self.asked if each.question.evidence]
        unrelated = [each for each in self.asked if not each.question.evidence]
        return {
            "file": self.name,
            "questions": _questions(related),
            "unrelated": _unrelated(unrelated),
            "rules": _findings(self.statements.rules),
            "facts": _findings(self.statements.facts),
            "steps": _shares(self.steps, steps.APPROACHES) if self.has_calls else None,
        }


def report_lines(scores: list[FileScores], budget: int, misses: bool) -> list[str]:
    files = {one_line(each.name): each.to_dict() for each in scores}
    tables = {
        "Percent of questions whose evidence is all in the prompt": _question_rows,
        "Mean tokens for questions that have no evidence": _unrelated_rows,
        "Percent of labels that were found, and of finds that are right": _label_rows,
        "Percent of steps whose prompt showed the identifiers they used": _step_rows,
    }
    lines = [f"The budget is {budget:,} tokens."]
    for title, rows_of in tables.items():
        rows = rows_of(files)
        if len(rows) > 1:
            lines += ["", f"{title}:", *table(rows)]
    if misses:
        lines += _missed_lines(files)
    return lines


# The figures


def _questions(asked: list[Asked]) -> dict[str, Any] | None:
    if not asked:
        return None
    by_kind = defaultdict(list)
    for each in asked:
        if each.question.kind:
            by_kind[each.question.kind].append(each.found)
    kinds = {
        kind: _shares(by_kind[kind], questions.APPROACHES) for kind in sorted(by_kind)
    }
    missed = [_miss(each) for each in asked if not each.found["context-mode"]]
    overall = _shares([each.found for each in asked], questions.APPROACHES)
    return overall | {"kinds": kinds, "missed": missed}


def _miss(asked: Asked) -> dict[str, Any]:
    return {
        "conversation": asked.conversation,
        "question": asked.question.text,
        "evidence": [label._asdict() for label in asked.question.evidence],
    }


def _unrelated(asked: list[Asked]) -> dict[str, int] | None:
    if not asked:
        return None
    return {
        "count": len(asked),
        "last_message_tokens": round(fmean(each.last_tokens for each in asked)),
        "prompt_tokens": round(fmean(each.tokens for each in asked)),
    }


def _findings(findings: Findings) -> dict[str, Any] | None:
    if not findings.user_messages:
        return None
    return {
        "user_messages": findings.user_messages,
        "labelled_messages": len(findings.found),
        "found": _percent(findings.found),
        "finds": len(findings.right),
        "right": _percent(findings.right),
    }


def _shares(results: list[dict[str, bool]], names: Sequence[str]) -> dict[str, Any]:
    percent = {name: _percent([each[name] for each in results]) for name in names}
    return {"count": len(results), "percent": percent}


def _percent(shares: Sequence[float]) -> float | None:
    return round(100 * fmean(shares), 1) if shares else None


# The text


def _question_rows(files: dict[str, Any]) -> _Rows:
    rows: _Rows = [["", "questions", *questions.APPROACHES]]
    for name, figures in _parts(files, "questions").items():
        rows.append(_share_row(name, figures))
        if len(files) == 1 and len(figures["kinds"]) > 1:
            for kind, shares in figures["kinds"].items():
                rows.append(_share_row(f"  {one_line(kind, 40)}", shares))
    return rows


def _unrelated_rows(files: dict[str, Any]) -> _Rows:
    rows: _Rows = [["", "questions", "last message", "whole prompt"]]
    for name, figures in _parts(files, "unrelated").items():
        rows.append([name, *figures.values()])
    return rows


def _label_rows(files: dict[str, Any]) -> _Rows:
    rows: _Rows = [["", "user messages", "labelled", "found", "finds", "right"]]
    for kind in ("rules", "facts"):
        for name, figures in _parts(files, kind).items():
            rows.append([f"{name}: {kind}", *map(_cell, figures.values())])
    return rows


def _step_rows(files: dict[str, Any]) -> _Rows:
    rows: _Rows = [["", "steps over budget", *steps.APPROACHES]]
    for name, figures in _parts(files, "steps").items():
        rows.append(_share_row(name, figures))
    return rows


def _missed_lines(files: dict[str, Any]) -> list[str]:
    lines = []
    for figures in _parts(files, "questions").values():
        for miss in figures["missed"]:
            lines += ["", one_line(f"{miss['conversation']}: {miss['question']}")]
            for label in miss["evidence"]:
                text = one_line(label["text"], 200)
                lines.append(f"  needs message {label['message']}: {text}")
    return lines


def _parts(files: dict[str, Any], part: str) -> dict[str, Any]:
    """Return one part of the figures of each file that has it."""
    return {name: figures[part] for name, figures in files.items() if figures[part]}


def _share_row(name: str, shares: dict[str, Any]) -> list[object]:
    return [name, shares["count"], *map(_cell, shares["percent"].values())]


def _cell(figure: float | None) -> object:
    return "-" if figure is None else figure
