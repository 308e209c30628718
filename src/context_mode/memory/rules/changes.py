"""How a later sentence bears on a rule. Losing a rule is worse than keeping one too long, so doubt means no."""

from dataclasses import dataclass
from enum import Enum, auto

from context_mode.memory.rules.classifier import Verdict
from context_mode.memory.rules.grammar import clauses
from context_mode.memory.rules.reading import Sentence
from context_mode.memory.rules.subject import Subject, topic_of

RECENT_TURNS = 8  # for so long, a rule can be changed in few words: "make that 200"

_RELEASES = frozenset(("lift", "allow"))
_FIRM_MARKS = frozenset(("swap", "rethink", "anymore", "rather"))
_MARKS = _RELEASES | _FIRM_MARKS | {"now"}
_NOT_MEANT = frozenset(("past", "wh", "maybe", "other", "report", "textwork", "make", "seek"))
_FOR_GOOD = frozenset(("lasting", "rule", "earlier", "anymore", "every", "whenever", "always"))
_OURS = frozenset(("report", "you", "rule", "lasting"))  # what someone else says may still bear on our rules
_ROOMY = frozenset(("weekday", "daytime", "colour"))  # topics whose values need not exclude each other
_WAIVERS = frozenset(("lift", "needless", "cease", "forbid", "rule", "earlier", "anymore"))
_RESTRICTIONS = frozenset(("not", "forbid", "cannot", "never", "only", "limit", "diet", "health", "dislike"))
_QUANTITIES = frozenset(("money", "length", "indent", "clock"))
_UNITS = frozenset(("length~", "money~", "clock~"))  # "words" and "$" are in many unrelated sentences


class Effect(Enum):
    CANCELS = auto()
    REPLACES = auto()
    AMENDS = auto()  # it frees one of several things that the rule forbids, so both stay, in order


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
    announced: bool  # a sentence of its message says that something changes

    def says_it_changes(self, recent: bool) -> bool:
        if self.verdict.is_change or (self.verdict.is_rule and (self.announced or self.cues & _FIRM_MARKS)):
            return True
        if not self.verdict.hints_at_change:
            return False
        if self.verdict.is_rule:
            return bool(self.cues & _MARKS) and "earlier" not in self.cues
        return recent and bool(self.cues & {"lift", "swap", "rethink", "anymore"}) and not self.cues & _NOT_MEANT


def may_change(sentence: Sentence, verdict: Verdict, said: list[Sentence]) -> bool:
    """Not if it asks, makes an exception, is about someone else, or says that a rule still holds."""
    cues = sentence.cues
    if (
        not (verdict.is_rule or verdict.is_doubtful or verdict.hints_at_change)
        or "once" in cues
        or ("still" in cues and "swap" not in cues)
    ):
        return False
    if sentence.tokens[-1] in ("?", "吗") and not (verdict.is_rule or verdict.is_change):
        return False
    if all(clause.mood == "other" for clause in clauses(sentence.phrases)) and not cues & _OURS:
        return False
    if cues & {"this", "today"} and not (cues & _FOR_GOOD or (verdict.is_change and cues & {"now", "lift"})):
        return False
    return "lasting" in cues or not any("once" in other.cues for other in said[:8])


def link(new: Statement, old: Subject, recent: bool) -> Link | None:
    """What the statement does to the rule, if anything."""
    found = _link(new, old, recent)
    if found and old.lists_things and old.refused & new.subject.keys and old.refused - new.subject.keys:
        return Link(Effect.AMENDS, found.strength)
    return found


def _link(new: Statement, old: Subject, recent: bool) -> Link | None:
    marked = new.says_it_changes(recent)
    sets_rule = new.verdict.is_rule or (new.verdict.is_doubtful and "lasting" in new.cues)
    if not marked and (not sets_rule or old.cues & {"allergy", "health"}):
        return None
    if "allergy" in old.cues:
        return _corrected(new, old)
    adds = "also" in new.cues and not new.cues & (_RELEASES | _FIRM_MARKS)
    if not adds and _gives_other_value(new, old, marked, recent):
        return Link(Effect.REPLACES, 1 + _likeness(new.subject.keys, old.keys))
    if _reverses(new.subject, old, marked):
        return Link(_effect(new, old), 1)
    return _named(new, old, recent) if marked and not adds else None


def _corrected(new: Statement, old: Subject) -> Link | None:
    """An allergy goes only when the user names what they were allergic to, and takes it back in so many words."""
    if not (new.verdict.is_change and new.subject.keys & old.keys) or new.cues & {"other", "also"} - old.cues:
        return None
    if "allergy" in new.cues and "rethink" in new.cues and new.cues & {"not", "rather"} and new.subject.keys - old.keys:
        return Link(Effect.REPLACES, 1)
    about_it = new.cues & {"cured", "rule", "earlier"} or ("allergy" in new.cues and new.cues & {"lift", "anymore"})
    return Link(Effect.CANCELS, 1) if about_it or ({"eat", "now"} <= new.cues and "cannot" not in new.cues) else None


def _gives_other_value(new: Statement, old: Subject, marked: bool, recent: bool) -> bool:
    """Another language, unit, tool, name, path or number, for the same things."""
    subject = new.subject
    if subject.scopes != old.scopes and not (marked and (not subject.scopes or subject.scopes & old.scopes)):
        return False
    offhand = not recent or new.verdict.rule < 0.8 or new.cues & {"that", "past", "earlier"}
    if not marked and offhand and not new.cues & {"lasting", "always", "every", "only"}:
        return False
    topics, strangers = subject.topics & old.topics, subject.keys - subject.tags - old.keys
    if "name" in topics:
        return bool(strangers - subject.refused) and not old.refused
    if not new.verdict.is_rule and not recent and len(strangers) > 1 and not new.cues & {"lasting", "rule", "earlier"}:
        return False
    for topic in topics:
        before, after = old.values(topic), subject.values(topic)
        if topic in _ROOMY and not ((marked or "lasting" in new.cues) and subject.keys & old.keys - before):
            continue
        if before and after - before and (marked or (after.isdisjoint(before) and _same_case(subject, old, topic))):
            return True
    shared = subject.keys & old.keys
    if subject.paths & subject.wanted - old.paths and old.paths & old.wanted and marked:
        return bool(shared) or (recent and "swap" in new.cues)
    if not (old.numbers and subject.numbers - old.numbers):
        return False
    if marked:
        return bool(shared - _UNITS) or (bool(topics & _QUANTITIES) and len(strangers) <= 2)
    if recent and topics & _QUANTITIES and len(strangers) <= 1 and old.keys <= old.tags:
        return True
    return bool(shared or topics) and _likeness(subject.keys - _UNITS, old.keys - _UNITS) >= 0.6


def _same_case(new: Subject, old: Subject, topic: str) -> bool:
    """ "Tabs in Go" and "spaces in YAML" differ in more than their value, so both can hold."""
    ours, theirs = ({key for key in subject.keys if topic_of(key) != topic} for subject in (new, old))
    if ("when" in new.cues) != ("when" in old.cues) and (ours or theirs):
        return False
    if ours & new.tags and theirs & old.tags and not ours & theirs & new.tags:
        return False
    if "lasting" in new.cues:
        return True
    return not (ours and theirs) or _likeness(ours, theirs) >= 0.5


def _reverses(new: Subject, old: Subject, marked: bool) -> bool:
    """It forbids what the rule asked for, or asks for what it forbade."""
    if new.scopes - old.scopes or (len(new.keys - old.keys) > 2 and not new.cues & _FOR_GOOD):
        return False
    stops = bool(new.cues & {"lasting", "cease"})
    if not marked and (_likeness(new.keys, old.keys) < (0.5 if stops else 0.66) or new.numbers - old.numbers):
        return False
    if new.refused & old.refused and not new.wanted & old.refused:
        return False
    swapped = stops and new.wanted - old.keys and new.refused & old.wanted  # "the release branch from now on, not dev"
    return bool(swapped) or any(
        theirs and len(ours & theirs) >= (0.5 if stops else 0.6) * len(theirs) and (marked or stops or ours == theirs)
        for ours, theirs in ((new.refused, old.wanted), (new.wanted, old.refused))
    )


def _named(new: Statement, old: Subject, recent: bool) -> Link | None:
    """A change that names the rule by its words or by its topic."""
    subject = new.subject
    shared = subject.keys & old.keys
    if not new.cues & _RELEASES:
        fresh = subject.wanted - old.keys or subject.numbers - old.numbers
        if shared and shared <= subject.refused & old.refused and not subject.numbers - old.numbers:
            return None  # "No more emojis" after "No emojis"
        if not (subject.refused or "anymore" in new.cues or (fresh and new.cues & {"swap", "rethink", "now"})):
            return None
    if subject.paths and old.paths and not subject.paths & old.paths:
        return None
    topics = {topic for topic in subject.topics & old.topics if not subject.values(topic) or "allow" in new.cues}
    matched = len(shared | {key for key in subject.tags if topic_of(key) in topics})
    if not matched:
        return None
    ours, theirs = matched / len(subject.keys), matched / len(old.keys)
    if "allow" in new.cues and not new.cues & _WAIVERS:
        # "It works now, you can commit" permits nothing that a rule forbade.
        restricts = old.cues & _RESTRICTIONS or subject.tags - old.tags
        if not restricts or (theirs < 0.6 and subject.keys - subject.tags - old.keys):
            return None
    sure = new.verdict.is_change
    if recent:
        enough = sure or max(ours, theirs) >= 0.5
    elif sure and new.cues & {"rule", "earlier"}:
        enough = ours >= 0.25
    else:
        enough = ours >= 0.5 and (sure or theirs >= 0.5)
    return Link(_effect(new, old), 0.75 * (ours + theirs)) if enough else None


def _effect(new: Statement, old: Subject) -> Effect:
    """A change is a rule itself if it asks for something, and does more than let go."""
    if new.verdict.is_rule and not (new.cues & _RELEASES and new.subject.keys <= old.keys):
        only_stops = new.verdict.is_change and (
            not new.subject.wanted or (new.subject.keys <= old.keys and "lift" in new.cues)
        )
        return Effect.CANCELS if only_stops else Effect.REPLACES
    if "swap" in new.cues and "lift" not in new.cues and new.subject.wanted - old.keys:
        return Effect.REPLACES
    asks = new.subject.wanted and new.cues & {"swap", "every", "lasting", "prefer", "want"}
    return Effect.REPLACES if asks and not new.cues & _RELEASES else Effect.CANCELS


def _likeness(first: set[str], second: set[str]) -> float:
    return len(first & second) / len(first | second) if first or second else 1.0
