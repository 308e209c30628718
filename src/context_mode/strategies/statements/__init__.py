"""One fitted model that says what each sentence of a user's message does.

The rule finder and long-term memory both act on what it says.
"""

from context_mode.strategies.statements.labels import Odds
from context_mode.strategies.statements.reading import (
    Statement,
    judge_alone,
    read,
    read_all,
    read_in_full,
)
from context_mode.strategies.statements.staging import (
    Stage,
    Stages,
    is_out_of_character,
    stage_after,
    with_stages,
)

__all__ = [
    "Odds",
    "Stage",
    "Stages",
    "Statement",
    "is_out_of_character",
    "judge_alone",
    "read",
    "read_all",
    "read_in_full",
    "stage_after",
    "with_stages",
]
