"""Whether the user now speaks as themselves, or has said that they won't.

After "Translate each line I send" or the set-up of a role play, what they type is not
about them, until they end it.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from enum import StrEnum
from functools import cache
from operator import itemgetter

from context_mode.strategies.statements import tuning
from context_mode.strategies.statements.reading import Statement
from context_mode.text import languages


class Stage(StrEnum):
    """Each but the first is also the topic of the rule that sets it up."""

    NONE = "none"
    ROLEPLAY = "roleplay"
    FEED = "feed"  # messages are material to translate, correct or rewrite


def stage_after(stage: Stage, statements: Sequence[Statement]) -> Stage:
    """Return the stage that these sentences leave."""
    for statement in statements:
        if statement.odds.lift >= tuning.LIFT:
            if statement.topic in (*Stage, "persona", "all"):
                stage = Stage.NONE
        elif statement.odds.rule >= tuning.STAGE_RULE:
            for candidate in (Stage.ROLEPLAY, Stage.FEED):
                if statement.topics[candidate] >= tuning.STAGE_TOPIC:
                    stage = candidate
    return stage


def with_stages(
    stage: Stage, statements: Sequence[Statement], *, heed_hints: bool = False
) -> Iterator[tuple[Statement, Stage]]:
    """Yield each sentence of a message with the stage that it leaves.

    With `heed_hints`, a hint of a role play is enough to start one.
    """
    for statement in statements:
        stage = stage_after(stage, [statement])
        is_hint = heed_hints and statement.odds.rule >= tuning.DOUBTFUL_RULE
        if is_hint and statement.topic == Stage.ROLEPLAY:
            stage = Stage.ROLEPLAY
        yield statement, stage


def is_out_of_character(text: str) -> bool:
    return bool(_out_of_character().search(text))


class Stages:
    """The stage of one log, as it grows or is rewound."""

    def __init__(self) -> None:
        self.changes: list[tuple[int, Stage]] = []  # with the message that made each

    @property
    def current(self) -> Stage:
        if not self.changes:
            return Stage.NONE
        return self.changes[-1][1]

    def add(self, index: int, statements: Sequence[Statement]) -> None:
        stage = stage_after(self.current, statements)
        if stage is not self.current:
            self.changes.append((index, stage))

    def truncate(self, length: int) -> None:
        del self.changes[bisect_left(self.changes, length, key=itemgetter(0)) :]


@cache
def _out_of_character() -> re.Pattern[str]:
    marks = languages.phrases("origins.out_of_character")
    return re.compile(languages.any_word_of(marks), re.IGNORECASE)
