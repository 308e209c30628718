"""Histories with questions and their evidence, from public sets and our examples."""

import json
import lzma
import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import zip_longest
from pathlib import Path
from typing import Any

import toktok

from context_mode.formats import CHAT
from context_mode.messages.message import Entry

EXAMPLES = Path(__file__).parent / "examples"
# The sets whose licences (MIT, Apache 2.0) allow fitting.
PUBLIC = (
    "longmemeval",
    "crosswoz",
    "kdconv",
    "memorycode",
)
START = datetime(2024, 1, 8, 9, tzinfo=UTC)
NAMES = {
    "en": [("Rhys", "Nadia"), ("Owen", "Bea"), ("Kofi", "Lena")],
    "zh": [("林悦", "陈朵"), ("小敏", "阿芳")],
}

Said = dict[str, Any]  # role, content, at (epoch seconds or None), and perhaps name


@dataclass
class Question:
    text: str
    # A message's index, and the words of it that are needed.
    evidence: list[tuple[int, str]]
    now: float | None = None


@dataclass
class Case:
    source: str
    messages: list[Said]
    questions: list[Question]

    def entries(self) -> list[Entry]:
        entries = []
        turn = 0
        for index, said in enumerate(self.messages):
            message = {key: value for key, value in said.items() if key != "at"}
            turn += said["role"] == "user"
            text = said["content"]
            entries.append(
                Entry(
                    index,
                    CHAT.read(message),
                    count(text) + 4,
                    said["at"],
                    turn,
                )
            )
        return entries

    def untimed(self) -> "Case":
        """As a plain list has it."""
        return replace(self, messages=[said | {"at": None} for said in self.messages])


@cache
def count(text: str) -> int:
    return int(toktok.batch_count([text], "o200k_base", 1)[0])


def public(folder: Path, name: str) -> list[Case]:
    """A set in the format that docs/training.md describes."""
    cases = []
    with lzma.open(folder / f"{name}.jsonl.xz", "rt", encoding="utf-8") as file:
        for row in map(json.loads, file):
            questions = [
                Question(
                    asked["text"],
                    [(e["message"], e["text"]) for e in asked["evidence"]],
                    _seconds(asked["at"]),
                )
                for asked in row["questions"]
            ]
            cases.append(
                Case(
                    name,
                    [said | {"at": _seconds(said["at"])} for said in row["messages"]],
                    questions,
                )
            )
    return cases


def written(sets: dict[str, list[Case]]) -> list[Case]:
    """Return the model-written cases: friends' chats, planted facts and tastes."""
    chance = random.Random(0)
    chats = {
        language: [_chat(language, names, chance) for names in NAMES[language]]
        for language in NAMES
    }
    hosts = {
        "en": sets["longmemeval"][:5],
        "zh": [*sets["crosswoz"][:2], *sets["kdconv"][:2]],
    }
    cases = [*chats["en"], *chats["zh"]]
    for language, histories in hosts.items():
        for host in [*histories, *chats[language][:2]]:
            for source in ("facts", "preferences"):
                rows = [
                    line.split(" | ")
                    for line in lines(f"{source}.txt")
                    if line.isascii() == (language == "en")
                ]
                cases.append(
                    _plant(
                        f"{source}.{language}",
                        chance.sample(rows, len(rows) * 2 // 3),
                        host,
                        chance,
                    )
                )
    return cases


def lines(name: str) -> list[str]:
    return [
        line
        for line in (EXAMPLES / name).read_text(encoding="utf-8").splitlines()
        if not line.startswith("#")
    ]


def _seconds(iso: str) -> float:
    return datetime.fromisoformat(iso).replace(tzinfo=UTC).timestamp()


def _sittings(language: str) -> Iterator[str]:
    files = [
        "\n".join(lines(path.name)).strip().split("\n\n")
        for path in sorted(EXAMPLES.glob(f"*.{language}.txt"))
    ]
    return (
        sitting for together in zip_longest(*files) for sitting in together if sitting
    )


def _chat(language: str, names: tuple[str, str], chance: random.Random) -> Case:
    speakers = dict(zip("AB", names, strict=True))
    roles = dict(zip(chance.sample("AB", 2), ("user", "assistant"), strict=True))
    messages: list[Said] = []
    evidence = defaultdict(list)
    at = START
    for sitting in _sittings(language):
        at += timedelta(days=chance.randint(3, 14))
        month = f"{at:%B}" if language == "en" else f"{at.month}月"
        date = (
            f"{at.day} {month} {at.year}" if language == "en" else f"{month}{at.day}日"
        )
        for line in sitting.format(**speakers, date=date, month=month).splitlines():
            if line.startswith("? "):
                evidence[line[2:]].append((len(messages) - 1, messages[-1]["content"]))
            else:
                at += timedelta(minutes=1)
                messages.append(
                    {
                        "role": roles[line[0]],
                        "name": speakers[line[0]],
                        "content": line[3:],
                        "at": at.timestamp(),
                    }
                )
    return Case(
        f"friends.{language}",
        messages,
        [Question(text, found) for text, found in evidence.items()],
    )


def _plant(
    source: str, rows: list[list[str]], host: Case, chance: random.Random
) -> Case:
    """Plant some rows as an exchange of their own, and the others as asides."""
    turns = [
        index for index, said in enumerate(host.messages[:-8]) if said["role"] == "user"
    ]
    places = dict(zip(chance.sample(turns, len(rows)), rows, strict=True))
    messages: list[Said] = []
    questions = []
    for index, original in enumerate(host.messages):
        said = {key: value for key, value in original.items() if key != "name"}
        if index in places:
            statement, reply, *asked = places[index]
            questions += [
                Question(text, [(len(messages), statement)]) for text in asked
            ]
            if chance.random() < 0.6 and len(said["content"]) < 400:
                said["content"] += " " + statement
            else:
                messages += [
                    said | {"content": statement},
                    said | {"role": "assistant", "content": reply},
                ]
        messages.append(said)
    return Case(source, messages, questions)
