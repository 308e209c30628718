"""Which sentences of a log must not be quoted: the forgotten, the lapsed and secrets.

A log and its index keep every word. They are screened only as they are about to be
shown, so forgetting takes effect at once, and can be undone.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property, lru_cache, partial
from typing import NamedTuple, Protocol

from context_mode.strategies.statements import judge_alone, tuning
from context_mode.strategies.user_facts.extraction import Memory
from context_mode.strategies.user_facts.forgetting import (
    Mark,
    fingerprint,
    hashed,
    says_not_to_keep,
)
from context_mode.strategies.user_facts.secrets import (
    asks_for_secret,
    gives_secret,
    shows_secret,
)
from context_mode.strategies.user_facts.traits import traits_of
from context_mode.text import languages
from context_mode.text.folding import folded
from context_mode.text.sentences import Span, ends, sentences
from context_mode.text.topics import key_terms

# A sentence with this share of a mark's terms repeats it. Lower hides more that only
# resembles it.
_REPEAT_SHARE = 0.75
_SHORTEST_IDENTIFIER = 5  # characters
_MARGIN = 400  # characters that are read around a passage, to see whole sentences
_MESSAGE_END = 2000  # characters that are read of each end of a neighbouring message
_TURN_MESSAGES = 50  # how far the user's message is looked for from a reply
_LONGEST_SPLIT = 400  # characters; a longer sentence never gave a memory in parts
_CACHED_SENTENCES = 4096
_CACHED_MEMORIES = 20_000

GAP = "[…]"

_SHAPES = {
    "phone": re.compile(r"(?!\d{4}-\d\d-\d\d)(?<![\d-])\d(?:[ ()-]{0,2}\d){6,}"),
    "email": re.compile(r"\w@[\w-]+\.\w"),
}


class Said(Protocol):
    """A message of a log."""

    @property
    def role(self) -> str: ...

    @property
    def text(self) -> str: ...

    @property
    def at(self) -> float | None: ...


class Disclosure(NamedTuple):
    """What an embedder or a retriever may read of a log, since it may be hosted."""

    version: object  # while it is equal, so is what `text_of` returns
    # Given a message's index, its text and a span of that, it returns what is left.
    text_of: Callable[[int, str, Span], str]


class Forgotten:
    """All that one user wants forgotten. It is false if that is nothing."""

    def __init__(self, marks: Iterable[Mark]) -> None:
        self.marks = list(marks)
        self._by_fingerprint: dict[str, list[Mark]] = defaultdict(list)
        self._by_term: dict[str, list[Mark]] = defaultdict(list)
        self._of_kinds = [mark for mark in self.marks if mark.kind]
        self._latest = max((mark.at for mark in self.marks), default=-math.inf)
        self._all_until = -math.inf
        for mark in self.marks:
            self._by_fingerprint[mark.fingerprint].append(mark)
            for term in mark.terms:
                self._by_term[term].append(mark)
            if mark.everything:
                self._all_until = max(self._all_until, mark.at)

    def __bool__(self) -> bool:
        return bool(self.marks)

    @cached_property
    def surely(self) -> "Forgotten":
        """The same without guesses, which hide nothing within a conversation."""
        return Forgotten(mark for mark in self.marks if mark.is_sure)

    def hides_memory(self, memory: Memory) -> bool:
        """Tell whether a memory itself was forgotten. A resemblance is not enough."""
        if memory.at <= self._all_until:
            return True
        marks = self._of_wording(memory.text, memory.at)
        if any(mark.is_sure for mark in marks):
            return True
        return bool(marks) and not traits_of(memory.text, memory.keywords).is_safety

    def hides_rule(self, text: str, at: float | None) -> bool:
        """Tell the same of a rule."""
        return at is not None and bool(self._of_wording(text, at))

    def hides(self, sentence: str, role: str, at: float | None) -> bool:
        """Tell whether a sentence states, or repeats, something that was forgotten."""
        if at is None or at > self._latest:
            return False
        if at <= self._all_until or self.is_repeated_by(sentence, at):
            return True
        for mark in self._of_kinds:
            if at <= mark.at and _is_of_kind(sentence, role, mark.kind or ""):
                return True
        if role == "user":
            return bool(self._of_wording(sentence, at))
        marks = self._by_fingerprint.get(fingerprint(sentence), ())
        return any(at <= mark.at for mark in marks)

    def without(self, text: str, at: float | None) -> str:
        """Return a text that we derived, less the sentences that are forgotten."""
        for sentence in sentences(text):
            if self.hides(sentence, "user", at):
                text = text.replace(sentence, "")
        return text

    def disclosure(self, log: Sequence[Said]) -> Disclosure:
        """Return what may be read of a log on behalf of its own conversation."""
        return Disclosure(self, partial(Screen(self).text, log))

    def _of_wording(self, text: str, at: float) -> list[Mark]:
        if at > self._latest:
            return []
        found: list[Mark] = []
        for piece in fingerprints_in(text):
            found += self._by_fingerprint.get(piece, ())
        return [mark for mark in found if at <= mark.at]

    def is_repeated_by(self, sentence: str, at: float) -> bool:
        """Tell whether a sentence has the terms of something forgotten since `at`."""
        if not self._by_term or at > self._latest:
            return False
        terms, identifiers = _hashed_terms(sentence)
        shared: Counter[Mark] = Counter()
        for term in terms:
            for mark in self._by_term.get(term, ()):
                if at > mark.at:
                    continue
                shared[mark] += 1
                is_most = shared[mark] >= _REPEAT_SHARE * len(mark.terms)
                if is_most or term in identifiers:
                    return True
        return False


class Screen:
    """Finds the sentences to leave out of a quote.

    With `lapsed`, the memories that have expired, it screens for another conversation.
    Then it also leaves out those, and secrets.
    """

    def __init__(
        self, forgotten: Forgotten, lapsed: dict[float, list[str]] | None = None
    ) -> None:
        self._forgotten = forgotten
        self._lapsed = lapsed  # their texts, by when they were said
        self.version = forgotten, lapsed  # it is equal for screens that hide the same

    def shown(
        self, log: Sequence[Said], index: int, text: str, span: Span
    ) -> list[Span]:
        """Return what may be quoted of a span of `text`, which is of that message."""
        said = log[index]
        user = _user_before(log, index)
        echoes: frozenset[str] = frozenset()
        if user is not None and self._is_all_withheld(log, user):
            return []
        if user is not None and user != index:
            echoes = self._withheld_terms(log[user])

        shown = []
        start = span.start
        for sentence, place in _sentences_over(text, span):
            is_echo = bool(echoes) and not echoes.isdisjoint(key_terms(sentence))
            if (
                is_echo
                or self._hides(sentence, said)
                or self._lingers(sentence, log, said)
            ):
                shown.append(Span(start, place.start))
                start = place.end
        shown.append(Span(start, span.end))
        return [each for each in shown if text[each.start : each.end].strip()]

    def text(self, log: Sequence[Said], index: int, text: str, span: Span) -> str:
        """Return the same as one text with its gaps marked, or "" if none is shown."""
        pieces = []
        covered = span.start
        for start, end in self.shown(log, index, text, span):
            if text[covered:start].strip():
                pieces.append(GAP)
            pieces.append(text[start:end])
            covered = end
        if pieces and text[covered : span.end].strip():
            pieces.append(GAP)
        return "".join(pieces)

    def _hides(self, sentence: str, said: Said) -> bool:
        if self._forgotten.hides(sentence, said.role, said.at):
            return True
        if self._lapsed is None:
            return False
        if said.role != "user":
            return shows_secret(sentence)
        return gives_secret(sentence) or self._has_lapsed(sentence, said)

    def _lingers(self, sentence: str, log: Sequence[Said], said: Said) -> bool:
        """Tell whether a reply repeats what was forgotten during its conversation.

        The model could still see those words there, so it may have used them later.
        """
        begun = log[0].at
        if self._lapsed is None or said.role == "user" or begun is None:
            return False
        return self._forgotten.is_repeated_by(sentence, begun)

    def _has_lapsed(self, sentence: str, said: Said) -> bool:
        if not self._lapsed or said.at is None:
            return False
        texts = self._lapsed.get(said.at, ())
        return any(text in sentence or sentence in text for text in texts)

    def _is_all_withheld(self, log: Sequence[Said], user: int) -> bool:
        """Tell whether nothing of a turn may cross to another conversation.

        This needs no mark, so it holds for logs that were stored without any.
        """
        if self._lapsed is None:
            return False
        text = ends(log[user].text, _MESSAGE_END)
        if user and asks_for_secret(log[user - 1].text[-_MARGIN:], text):
            return True
        if says_not_to_keep(text):
            return True
        following = _user_after(log, user)
        if following is None:
            return False
        request = log[following].text
        is_bare = len(request) < _MARGIN and len(sentences(request)) == 1
        return is_bare and says_not_to_keep(request)

    def _withheld_terms(self, said: Said) -> frozenset[str]:
        """Return the terms by which a reply would give away what the user said."""
        terms: set[str] = set()
        for sentence in sentences(ends(said.text, _MESSAGE_END)):
            if self._has_lapsed(sentence, said):
                terms.update(filter(_is_identifier, key_terms(sentence)))
            elif self._hides(sentence, said):
                terms |= key_terms(sentence)
        return frozenset(terms)


def _sentences_over(text: str, span: Span) -> Iterator[tuple[str, Span]]:
    """Yield the sentences that overlap a span, with their places."""
    end = max(0, span.start - _MARGIN)
    for sentence in sentences(text[end : span.end + _MARGIN]):
        start = text.index(sentence, end)
        end = start + len(sentence)
        if start < span.end and end > span.start:
            yield sentence, Span(start, end)


def _user_before(log: Sequence[Said], index: int) -> int | None:
    places = range(index, max(-1, index - _TURN_MESSAGES), -1)
    return next((place for place in places if log[place].role == "user"), None)


def _user_after(log: Sequence[Said], index: int) -> int | None:
    places = range(index + 1, min(len(log), index + _TURN_MESSAGES))
    return next((place for place in places if log[place].role == "user"), None)


def _is_identifier(term: str) -> bool:
    return len(term) >= _SHORTEST_IDENTIFIER and any(map(str.isdigit, term))


@lru_cache(maxsize=_CACHED_SENTENCES)
def _hashed_terms(sentence: str) -> tuple[frozenset[str], frozenset[str]]:
    """Return the hashes of a sentence's terms, and of those that are identifiers."""
    terms = key_terms(sentence)
    return hashed(terms), hashed(filter(_is_identifier, terms))


@lru_cache(maxsize=_CACHED_SENTENCES)
def _is_of_kind(sentence: str, role: str, kind: str) -> bool:
    if kind in _SHAPES:
        return bool(_SHAPES[kind].search(sentence))
    if role != "user":
        return False
    statement = judge_alone(sentence)
    is_fact = statement.odds.fact >= tuning.DOUBTFUL_FACT
    return is_fact and statement.kinds[kind] >= tuning.KIND


@lru_cache(maxsize=_CACHED_MEMORIES)
def fingerprints_in(sentence: str) -> frozenset[str]:
    """Return the fingerprints of a sentence, and of each run of its clauses.

    A memory may be a part of its sentence, and a mark may hold nothing else of it.
    """
    if len(sentence) > _LONGEST_SPLIT:
        return frozenset([fingerprint(sentence)])
    starts = {0}
    stops = {len(sentence)}
    for mark in _clause_break().finditer(sentence):
        starts.add(mark.end())
        stops.update([mark.start(), mark.end()])
    pieces = {
        sentence[start:stop].strip()
        for start in starts
        for stop in stops
        if start < stop
    }
    return frozenset(fingerprint(piece) for piece in pieces if folded(piece).strip())


@cache
def _clause_break() -> re.Pattern[str]:
    joiners = languages.any_word_of(languages.phrases("forgetting.clause_words"))
    return re.compile(rf"[,;:.!?，；：。！？、—–()]|\s-\s|{joiners}", re.IGNORECASE)
