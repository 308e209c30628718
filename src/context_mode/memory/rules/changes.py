"""How a later sentence bears on a rule. Losing a rule is worse than keeping one too long, so doubt means no."""

from dataclasses import dataclass
from enum import Enum, auto

from context_mode.memory.rules.classifier import Verdict
from context_mode.memory.rules.reading import Sentence
from context_mode.memory.rules.subject import Subject

PINNED = 0.45  # the probability from which a sentence is a rule
CHANGED = 0.5  # and from which it is a change
HINTED = 0.1  # from which it is a change, if it plainly names a recent rule
RECENT_TURNS = 8

_RELEASES = frozenset(("lift", "allow"))
_SAFETY = frozenset(("allergy", "health"))
_QUANTITIES = frozenset(("money", "length", "indent"))
_SCALE = frozenset(("length~", "money~"))  # units such as "words" and "$", which many unrelated sentences have


class Effect(Enum):
    CANCELS = auto()
    REPLACES = auto()


@dataclass(frozen=True, slots=True)
class Link:
    effect: Effect
    strength: float  # 1 or more if the sentence is plainly about this rule; less if it only may be


@dataclass(frozen=True, slots=True)
class Statement:
    """A sentence that may set a rule or change one."""

    subject: Subject
    verdict: Verdict
    cues: frozenset[str]
    announced: bool  # another sentence of its message says that something changes

    @property
    def is_rule(self) -> bool:
        return self.verdict.rule >= PINNED

    def is_change(self, turns_since: int) -> bool:
        if self.verdict.change >= CHANGED or (self.is_rule and self.announced):
            return True
        hinted = self.verdict.change >= HINTED and (self.is_rule or turns_since <= RECENT_TURNS)
        return hinted and not self.cues.isdisjoint(("lift", "allow", "swap", "rethink", "anymore", "now"))


def may_change(sentence: Sentence, said: list[Sentence]) -> bool:
    """Not if it makes an exception, or says that a rule still holds."""
    if "still" in sentence.cues and "swap" not in sentence.cues:
        return False
    return "lasting" in sentence.cues or not any("once" in other.cues for other in said)


def link(new: Statement, old: Subject, turns_since: int) -> Link | None:
    """What the statement does to the rule, if anything."""
    marked = new.is_change(turns_since)
    if not (marked or new.is_rule):
        return None
    if old.cues & _SAFETY and not marked:
        return None
    adds = "also" in new.cues and not new.cues & {"swap", "allow", "lift"}
    if not adds and _gives_other_value(new, old, marked, turns_since):
        return Link(Effect.REPLACES, 1 + _likeness(new.subject.keys, old.keys))
    if _reverses(new.subject, old, marked):
        sets_rule = new.is_rule and new.verdict.rule > new.verdict.change or bool(new.subject.wanted - old.keys) and (
            not new.cues & _RELEASES and bool(new.cues & {"swap", "lasting", "use"})
        )
        return Link(Effect.REPLACES if sets_rule else Effect.CANCELS, 1)
    if marked and not adds:
        return _named(new, old, turns_since)
    return None


def _gives_other_value(new: Statement, old: Subject, marked: bool, turns_since: int) -> bool:
    """Another language, unit, tool or number, for the same things."""
    subject = new.subject
    if subject.scopes != old.scopes and not (marked and (not subject.scopes or subject.scopes & old.scopes)):
        return False
    ours, theirs = subject.keys - subject.tags, old.keys - old.tags
    if not marked:
        deliberate = bool(new.cues & {"lasting", "always", "every", "only"}) or turns_since <= RECENT_TURNS
        if not deliberate or ("when" in new.cues) != ("when" in old.cues) or ours and theirs and _likeness(ours, theirs) < 0.5:
            return False
    elif not new.is_rule and turns_since > RECENT_TURNS and len(ours - theirs) > 1:
        return False
    topics = subject.topics & old.topics
    for topic in topics:
        before, after = old.values(topic), subject.values(topic)
        if before and after and (after - before if marked else after.isdisjoint(before)):
            return True
    if subject.numbers - old.numbers and old.numbers:
        shared = subject.keys & old.keys
        if marked:
            return bool(topics & _QUANTITIES or shared) and (bool(shared - _SCALE) or len(ours - theirs) <= 2)
        return _likeness(subject.keys - _SCALE, old.keys - _SCALE) >= 0.6 and bool(shared or topics)
    return False


def _reverses(new: Subject, old: Subject, marked: bool) -> bool:
    """It forbids what the rule asked for, or asks for what it forbade."""
    if new.scopes - old.scopes or (not marked and _likeness(new.keys, old.keys) < 0.66):
        return False
    return any(
        theirs and len(ours & theirs) >= 0.6 * len(theirs) and (marked or ours == theirs)
        for ours, theirs in ((new.refused, old.wanted), (new.wanted, old.refused))
    ) and (len(new.keys - old.keys) <= 3 or bool(new.cues & {"rule", "earlier", "lasting", "anymore"}))


def _named(new: Statement, old: Subject, turns_since: int) -> Link | None:
    """A change that names the rule by its words or by its topic."""
    subject = new.subject
    shared = subject.keys & old.keys
    releases = bool(new.cues & _RELEASES)
    if not releases and shared and shared <= subject.refused & old.refused:
        return None  # "No more emojis" after "No emojis"
    if not new.cues & {"lift", "allow", "anymore", "forbid", "not", "swap"}:
        return None
    if subject.paths and old.paths and not subject.paths & old.paths and "swap" not in new.cues:
        return None
    topics = {topic for topic in subject.topics & old.topics if not subject.values(topic) or "allow" in new.cues}
    if old.cues & _SAFETY and "allergy" in old.cues and not shared:
        return None
    matched = len(shared | {key for key in subject.tags if key.rstrip("~*").partition("=")[0] in topics})
    if not matched:
        return None
    ours, theirs = matched / len(subject.keys), matched / len(old.keys)
    explicit = bool(new.cues & {"rule", "earlier"})
    sure = new.verdict.change >= CHANGED
    if turns_since <= RECENT_TURNS:
        enough = sure or max(ours, theirs) >= 0.5
    else:
        enough = (sure and explicit and ours >= 0.25) or (ours >= 0.5 and (sure or theirs >= 0.5))
    if not enough:
        return None
    fresh = subject.wanted - old.keys or subject.numbers - old.numbers
    if not releases and not fresh and not subject.refused and "anymore" not in new.cues:
        return None  # it says the same again
    sets_rule = bool(fresh) and (new.is_rule or ("swap" in new.cues and not releases))
    return Link(Effect.REPLACES if sets_rule else Effect.CANCELS, (ours + theirs) * 0.75)


def _likeness(first: set[str], second: set[str]) -> float:
    return len(first & second) / len(first | second) if first or second else 1.0
