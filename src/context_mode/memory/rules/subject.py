"""What a sentence is about, so that a change can be matched with the rule that it changes."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from context_mode.memory.rules.grammar import CLAUSE_ENDS
from context_mode.memory.rules.words import Phrase, names, tokens_of, word_list
from context_mode.memory.terms import terms

_NEGATIONS = names("not forbid cannot never rather dislike allergy")
# The words of these cues say what a rule is about. Those of the others only say that it is a rule.
_TELLING = names(
    "plain health diet textwork fiction error setup source kin other touch consult verb style language budget value"
)
_CLAUSE_ENDS = CLAUSE_ENDS | {"but", "so"}
_LINKS = frozenset(("and", "or", "nor", "、", "和", "跟", "与", "或", "或 者"))
_NUMERALS = frozenset("二两三四五六七八九十百千半")
_NUMBER_WORDS = names("two three four five six seven eight nine ten fifteen twenty thirty fifty hundred")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3})")
_VERSIONED = re.compile(r"([a-z]{2,})(\d[\d.]*)")
_PATH = re.compile(r"[a-z0-9][_./][a-z]")


@dataclass(slots=True)
class Subject:
    cues: frozenset[str]
    keys: set[str] = field(default_factory=set)  # terms, and the tags of subjects.txt in place of their words
    refused: set[str] = field(default_factory=set)  # the keys under a negation
    tags: set[str] = field(default_factory=set)  # the keys that are tags
    topics: set[str] = field(default_factory=set)
    scopes: set[str] = field(default_factory=set)
    numbers: set[str] = field(default_factory=set)
    paths: set[str] = field(default_factory=set)
    lists_things: bool = False  # as "peanuts and shrimp" does

    @property
    def wanted(self) -> set[str]:
        return self.keys - self.refused

    @property
    def handles(self) -> list[str]:
        """All that a rule can be looked up by."""
        return sorted(self.keys | {f"{topic}:" for topic in self.topics})

    def values(self, topic: str) -> set[str]:
        return {key for key in self.wanted if key.startswith(f"{topic}=")}


def subject_of(text: str) -> Subject:
    tokens = tokens_of(_THOUSANDS.sub("", text))
    cues = word_list("cues").phrases(tokens)
    subject = Subject(frozenset(tag for phrase in cues for tag in phrase.tags))
    tagged = [phrase for phrase in word_list("subjects").phrases(tokens) if phrase.tags]
    if "only" in subject.cues and ("one" in tokens or "一" in tokens):  # elsewhere it is seldom a quantity
        subject.numbers.add("1")
    subject.lists_things = any(
        link.text in _LINKS
        and not {"verb", "touch", "consult"}.intersection(item.tags)
        and _TELLING.issuperset(item.tags)
        for link, item in pairwise(cues)
    )
    start = 0
    for end, phrase in enumerate(cues, 1):
        if phrase.text in _CLAUSE_ENDS or end == len(cues):
            _read_clause(subject, tokens, cues[start:end], tagged)
            start = end
    return subject


def _read_clause(subject: Subject, tokens: list[str], cues: list[Phrase], tagged: list[Phrase]) -> None:
    """A negation covers what follows it, as in "tabs not spaces"; with nothing after it, what came before."""
    negations = (cue.start for cue in cues if not _NEGATIONS.isdisjoint(cue.tags) and "limit" not in cue.tags)
    turn = next(negations, cues[-1].end)
    before = _keys(subject, tokens, [cue for cue in cues if cue.start < turn], tagged)
    after = _keys(subject, tokens, [cue for cue in cues if cue.start >= turn], tagged)
    subject.keys |= before | after
    if turn < cues[-1].end and not any("limit" in cue.tags for cue in cues):
        subject.refused |= after or before


def _keys(subject: Subject, tokens: list[str], cues: list[Phrase], tagged: list[Phrase]) -> set[str]:
    """The keys of a stretch of tokens. Its topics, scopes, numbers and paths are noted on the way."""
    keys: set[str] = set()
    telling = {place for cue in cues if _TELLING.issuperset(cue.tags) for place in range(cue.start, cue.end)}
    telling.update(cue.start for cue in cues if tokens[cue.end : cue.end + 1] == ["/"])
    for phrase in tagged:
        if cues and cues[0].start <= phrase.start < cues[-1].end:
            telling -= set(range(phrase.start, phrase.end))
            keys.update(_note_tag(subject, tag) for tag in phrase.tags)
    words = ""
    for place in sorted(telling):
        token = tokens[place]
        if not token[0].isalnum():
            continue
        if versioned := _VERSIONED.fullmatch(token):
            token = versioned[1]
            subject.numbers.add(versioned[2])
        if token[0].isdigit() or token in _NUMBER_WORDS or token in _NUMERALS:
            subject.numbers.add(token)
            words += " "
            if token.endswith(("am", "pm")):
                keys.add(_note_tag(subject, "clock~"))
        elif _PATH.search(token) or tokens[place + 1 : place + 2] == ["/"]:
            subject.paths.add(token)
            keys.add(token)
        else:
            words += token if place - 1 in telling and not token.isascii() else f" {token}"
    return keys.union(*map(terms, words.split()))


def topic_of(key: str) -> str:
    return key.rstrip("~*").partition("=")[0]


def _note_tag(subject: Subject, tag: str) -> str:
    topic = topic_of(tag)
    key = tag if tag != topic else f"{topic}*"  # so that it differs from the word itself
    (subject.scopes if topic == "scope" else subject.topics).add(tag if topic == "scope" else topic)
    subject.tags.add(key)
    return key
