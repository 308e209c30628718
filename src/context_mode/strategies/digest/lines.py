"""The lines that a digest is made of."""

from dataclasses import dataclass
from enum import StrEnum


class Part(StrEnum):
    """The parts of a digest, in the order in which they are written.

    Each value is the label of its heading. The statements need none.
    """

    STATEMENTS = ""
    TOPICS = "digest_topics"
    WORK = "digest_work"
    SKILLS = "digest_skills"
    OPEN = "digest_open"
    PLAN = "digest_plan"
    LIST = "digest_list"
    REQUEST = "digest_request"


@dataclass(slots=True, eq=False)
class Line:
    """A sentence or a block that a digest may quote, or a name that it may list."""

    index: int  # of its message
    place: int  # in its message
    text: str
    part: Part = Part.STATEMENTS
    is_quote: bool = True  # otherwise it is written without a speaker
    score: float = 0.0
    rank: float = 0.0  # its score, less its bulk and its age
    cues: frozenset[str] = frozenset()
    terms: frozenset[str] = frozenset()
    leans_on: "Line | None" = None  # an earlier sentence, without which it means little
    tokens: int = 0  # counted when first needed


# Lines that are shown together or not at all, such as a question and its answer.
Note = tuple[Line, ...]
