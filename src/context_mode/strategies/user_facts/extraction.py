"""Making memories: from a user's message, or by hand."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from context_mode.strategies.statements import (
    Stage,
    Statement,
    is_out_of_character,
    judge_alone,
    read,
    tuning,
    with_stages,
)
from context_mode.strategies.statements.segmenting import (
    LONGEST_SENTENCE,
    clauses_of,
    items_of,
)
from context_mode.strategies.user_facts.expiry import expiry
from context_mode.strategies.user_facts.secrets import holds_secret
from context_mode.text.folding import folded
from context_mode.text.languages import pattern
from context_mode.text.sentences import QUESTION_MARKS, sentences
from context_mode.text.terms import terms

# Beyond so many, a message is likely pasted. The surest are kept, safety first.
_MOST_PER_MESSAGE = 20
_NOTE_SENTENCES = 5  # that are read of a memory that is added by hand

_IDENTITY_KINDS = ("name", "home", "job", "age", "background")
# These mostly have one value at a time.
_SLOTS = ("name", "home", "job", "age", "diet", "phone", "email", "address")
# The slot of a rule that is meant for all of a user's conversations.
RULE_SLOT = "rule"


@dataclass(frozen=True)
class Memory:
    """One lasting fact, in the user's words. Times are epoch seconds."""

    text: str
    keywords: tuple[str, ...] = ()  # when empty, they are derived from the text
    expires: float | None = None
    at: float = 0.0
    always: bool = False  # it loads for every message
    slot: str | None = None  # an attribute with one value at a time, such as "phone"
    conversation: str | None = None  # with `message`, its source
    message: int | None = None
    key: str = ""
    speaker: str | None = None  # the `name` of its message

    def __post_init__(self) -> None:
        # JSON gives the keywords back as a list.
        object.__setattr__(self, "keywords", tuple(self.keywords))


class Nature(NamedTuple):
    """What sort of fact a text states."""

    is_safety: bool = False
    is_identity: bool = False
    kind: str | None = None  # None if the model can't tell

    @property
    def slot(self) -> str | None:
        return self.kind if self.kind in _SLOTS else None


def states_facts(statements: Sequence[Statement]) -> bool:
    """Tell whether a message may give a memory, whatever the stage."""
    return any(map(_is_lasting, statements))


def extract(text: str, at: float, stage: Stage = Stage.NONE) -> list[Memory]:
    """Return what a user's message states about them, word for word."""
    statements = read(text)
    if any(each.odds.forget >= tuning.FORGET for each in statements):
        return []
    facts = list(filter(_is_lasting, _in_earnest(statements, stage, text)))
    surest = sorted(facts, key=_importance, reverse=True)[:_MOST_PER_MESSAGE]
    memories = {}
    for statement in sorted(surest, key=facts.index):
        words = _words_to_keep(statement)
        if words:
            memories[words] = _memory_of(words, statement, at)
    return list(memories.values())


def by_hand(
    text: str, at: float, keywords: Iterable[str] = (), expires: float | None = None
) -> Memory:
    """Make a memory of exactly this text.

    With keywords it waits for one of them, unless it keeps the user safe.
    """
    keywords = (keywords,) if isinstance(keywords, str) else tuple(keywords)
    nature = nature_of_note(text)
    always = nature.is_safety or (nature.is_identity and not keywords)
    return Memory(text, keywords, expires, at, always, nature.slot)


def nature_of_note(text: str) -> Nature:
    """Return the nature of a text that is known to be a memory."""
    opening = sentences(text[: _NOTE_SENTENCES * LONGEST_SENTENCE])[:_NOTE_SENTENCES]
    natures = [
        _nature_of(statement)
        for statement in map(judge_alone, opening)
        if statement.odds.fact >= tuning.DOUBTFUL_FACT or _is_fact(statement)
    ]
    # "Severe peanut allergy" is no sentence, but must not wait for a keyword.
    names_allergy = bool(pattern("facts.mentions_allergy").search(folded(text)))
    return Nature(
        is_safety=names_allergy or any(nature.is_safety for nature in natures),
        is_identity=any(nature.is_identity for nature in natures),
        kind=natures[0].kind if len(natures) == 1 else None,
    )


def _in_earnest(
    statements: Sequence[Statement], stage: Stage, text: str
) -> list[Statement]:
    """Return the sentences that aren't a character's speech, or lines to work on."""
    if stage is Stage.ROLEPLAY and is_out_of_character(text):
        stage = Stage.NONE
    staged = with_stages(stage, statements, heed_hints=True)
    return [statement for statement, after in staged if after is Stage.NONE]


def _is_lasting(statement: Statement) -> bool:
    return _is_fact(statement) or _is_standing_rule(statement)


def _is_standing_rule(statement: Statement) -> bool:
    """Tell whether a sentence sets or lifts a rule, for every conversation."""
    odds = statement.odds
    if max(odds.rule, odds.lift) < tuning.STANDING_RULE:
        return False
    return bool(pattern("facts.every_conversation").search(folded(statement.text)))


def _is_fact(statement: Statement) -> bool:
    odds = statement.odds
    if odds.intro >= tuning.INTRO or statement.is_one_word:
        return False
    if odds.fact >= tuning.NAME and statement.kind == "name":
        return True
    return (
        odds.fact >= tuning.FACT
        or odds.safety >= tuning.SAFETY
        or odds.passing >= tuning.PASSING
    )


def _importance(statement: Statement) -> tuple[bool, float]:
    odds = statement.odds
    return odds.safety >= tuning.SAFETY, max(odds.fact, odds.passing)


def _nature_of(statement: Statement) -> Nature:
    kinds = statement.kinds
    identity = sum(kinds[kind] for kind in _IDENTITY_KINDS)
    return Nature(
        is_safety=statement.odds.safety >= tuning.SAFETY,
        is_identity=identity >= tuning.KIND,
        kind=statement.kind if kinds[statement.kind] >= tuning.KIND else None,
    )


def _memory_of(words: str, statement: Statement, at: float) -> Memory:
    if _is_standing_rule(statement):
        return Memory(words, at=at, always=True, slot=RULE_SLOT)
    nature = _nature_of(statement)
    if statement.odds.passing > statement.odds.fact and not nature.is_safety:
        return Memory(words, expires=expiry(folded(words), at), at=at)
    always = nature.is_safety or nature.is_identity
    return Memory(words, at=at, always=always, slot=nature.slot)


def _words_to_keep(statement: Statement) -> str:
    """Return a sentence less its closing question, and less all from a secret on."""
    text = statement.text
    if holds_secret(text):
        return _before_secret(text)
    clauses = clauses_of(text)
    if len(clauses) > 1 and text.endswith(QUESTION_MARKS):
        told = text[: clauses[-2].end]
        asked = text[clauses[-1].start :]
        # A tag such as "right?" puts the fact itself in doubt, so it stays.
        if len(terms(asked)) > 1 and _is_fact(judge_alone(told)):
            return told
    return text


def _before_secret(text: str) -> str:
    kept = ""
    for start, end in clauses_of(text):
        for item in items_of(text[start:end]):
            longer = text[: text.index(item, start) + len(item)]
            if holds_secret(longer):
                return kept if kept and _is_fact(judge_alone(kept)) else ""
            kept = longer
    return ""
