"""A user's message as statements: its sentences, each with the model's odds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, chain, pairwise
from typing import TYPE_CHECKING

from context_mode.strategies.statements import tuning
from context_mode.strategies.statements.features import tokens_of
from context_mode.strategies.statements.labels import KINDS, TOPICS, Odds
from context_mode.strategies.statements.segmenting import (
    BLANK,
    Sentence,
    own_sentences,
    whole_sentence,
)
from context_mode.text.own_words import closing_aside
from context_mode.text.sentences import Span
from context_mode.text.topics import key_terms

if TYPE_CHECKING:
    from context_mode.strategies.statements.model import Floats

# Rules and memories both ask for the latest message. A long one is not kept.
_CACHED_MESSAGES = 8
_LONGEST_CACHED = 20_000
# A client that moves its cache marker has the message before the latest read again.
_LIKELY_CACHED = 2


@dataclass(eq=False)
class Statement:
    text: str
    start: int  # in its message
    tokens: list[str]
    odds: Odds

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def is_one_word(self) -> bool:
        """Whether it is too short to be a rule or a fact, whatever its odds."""
        return len({token for token in self.tokens if token[0].isalnum()}) < 2

    @cached_property
    def key_terms(self) -> frozenset[str]:
        return key_terms(self.text)

    @cached_property
    def scores(self) -> Floats:
        """What the linear models make of it."""
        from context_mode.strategies.statements.model import sentence_model

        return sentence_model().all_scores(self.tokens)

    @cached_property
    def topics(self) -> dict[str, float]:
        """The probability of each topic, supposing that it is a rule or a change."""
        from context_mode.strategies.statements.model import TOPIC_COLUMNS, softmax

        shares = softmax(self.scores[TOPIC_COLUMNS]).tolist()
        return dict(zip(TOPICS, shares, strict=True))

    @cached_property
    def kinds(self) -> dict[str, float]:
        """The probability of each kind, supposing that it is a fact."""
        from context_mode.strategies.statements.model import KIND_COLUMNS, softmax

        shares = softmax(self.scores[KIND_COLUMNS]).tolist()
        return dict(zip(KINDS, shares, strict=True))

    @property
    def topic(self) -> str:
        return max(self.topics, key=self.topics.__getitem__)

    @property
    def kind(self) -> str:
        return max(self.kinds, key=self.kinds.__getitem__)


def read(text: str) -> list[Statement]:
    """Return the sentences that are the user's own. The caller does not change them.

    Most messages do nothing that lasts, and for those the list is empty.
    """
    if len(text) > _LONGEST_CACHED:
        return _read([text])[0]
    return _read_recent(text)


def read_all(texts: Sequence[str]) -> list[list[Statement]]:
    """Return what `read` does for each text, in a fraction of the time."""
    if len(texts) <= _LIKELY_CACHED:
        return list(map(read, texts))
    return _read(texts)


def read_in_full(text: str) -> list[Statement]:
    """Return the user's own sentences, even if none seems to do anything that lasts."""
    return _read([text], always=True)[0]


def judge_alone(text: str) -> Statement:
    """Judge a sentence or a clause as if it were a whole message."""
    (statements,) = _judge([text], [[whole_sentence(text)]], always=True)
    return statements[0]


@lru_cache(maxsize=_CACHED_MESSAGES)
def _read_recent(text: str) -> list[Statement]:
    return _read([text])[0]


def _read(texts: Sequence[str], *, always: bool = False) -> list[list[Statement]]:
    sentences = list(map(own_sentences, texts))
    judged = _judge(texts, sentences, always=always)
    return list(map(_without_paste, texts, sentences, judged))


def _without_paste(
    text: str, sentences: list[Sentence], statements: list[Statement]
) -> list[Statement]:
    for number, statement in enumerate(statements):
        if _opens_paste(text, statement, sentences[number : number + 2]):
            # What was pasted is no context for the user's own words either.
            aside = closing_aside(text, Span(statement.end, len(text)))
            resumed = aside[0].start if aside else len(text)
            later = [each for each in sentences if each.start >= resumed]
            return _judge([text], [sentences[: number + 1] + later], always=False)[0]
    return statements


def _judge(
    texts: Sequence[str], sentences: list[list[Sentence]], *, always: bool
) -> list[list[Statement]]:
    """Judge the given sentences of each text."""
    tokens = [tokens_of(each.unquoted) for each in chain.from_iterable(sentences)]
    if not tokens:
        return [[] for _ in texts]
    # It brings NumPy, which would double the time that importing the package takes.
    from context_mode.strategies.statements.model import Scored, sentence_model

    model = sentence_model()
    scores = model.scores(tokens)
    notable = model.notable(scores)
    bounds = list(accumulate(map(len, sentences), initial=0))
    chosen = {
        number: Scored(texts[number], sentences[number], scores[first:last])
        for number, (first, last) in enumerate(pairwise(bounds))
        if always or any(notable[first:last])
    }

    judged: list[list[Statement]] = [[] for _ in texts]
    for number, all_odds in zip(chosen, model.odds([*chosen.values()]), strict=True):
        text = texts[number]
        own = zip(sentences[number], all_odds, strict=True)
        for row, ((start, end, _), odds) in enumerate(own, bounds[number]):
            statement = Statement(text[start:end], start, tokens[row], Odds(*odds))
            judged[number].append(statement)
    return judged


def _opens_paste(text: str, statement: Statement, pair: list[Sentence]) -> bool:
    """Tell whether a sentence announces someone else's text, whose end is not marked.

    `pair` is that sentence and the next.
    """
    if statement.odds.intro < tuning.INTRO or len(pair) < 2:
        return False
    sentence, following = pair
    between = text[sentence.end : following.start]
    is_fenced = any(mark in between for mark in '`~"<>')
    is_quoted = sentence.unquoted.endswith(BLANK) or following.unquoted == BLANK
    if is_fenced or is_quoted:
        return False
    return "\n" in between or ":" in sentence.unquoted or "：" in sentence.unquoted
