"""Names what else was there before the cut: pieces of work, and earlier topics."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from functools import lru_cache
from itertools import islice

from context_mode.messages.message import Entry
from context_mode.strategies.digest import tuning
from context_mode.strategies.digest.judging import quotable_text
from context_mode.strategies.digest.lines import Line, Note, Part
from context_mode.strategies.digest.outcomes import last_reply
from context_mode.strategies.digest.reader import Reader
from context_mode.strategies.digest.scope import Scope
from context_mode.strategies.tool_output.shrink.fitting import clip
from context_mode.text import languages
from context_mode.text.folding import folded
from context_mode.text.sentences import HAN, sentences
from context_mode.text.splitting import UNSPACED
from context_mode.text.terms import lexicon
from context_mode.text.topics import key_terms

_KATAKANA = r"\u30a1-\u30fc"
_WORD = re.compile(rf"[{HAN}]{{2,6}}|[{_KATAKANA}]{{2,}}|[^\W\d_{UNSPACED}]{{3,}}")
_LEAST_MENTIONS = 2
_LEAST_WORDS = 2
_CACHED_WORDS = 10_000


def pieces_of_work(scope: Scope, reader: Reader) -> Iterator[Note]:
    """Yield the request that names each draft or program, with its latest version."""
    versions = 0
    latest = 0
    for request in islice(scope.requests_before(scope.cut), tuning.PLAN_TURNS):
        reply = last_reply(scope, request.turn)
        is_work = reply is not None and len(reply.text) >= tuning.LEAST_WORK
        if reply is None or not is_work or scope.used_tools(request):
            versions = 0
            continue
        if not versions:
            latest = reply.index
        versions += 1
        revises, name = reader.memo(request.index, "work", _asked_for, request)
        if revises:
            continue
        if name and latest < scope.cut:
            label = scope.labels.word("digest_version").format(versions)
            line = Line(latest, 0, f"“{name}” ({label})", Part.WORK, is_quote=False)
            if not scope.hides(Line(request.index, 0, name)):
                yield (line,)
        versions = 0


def _asked_for(request: Entry) -> tuple[bool, str]:
    """Return whether a request revises the last piece, and any words that name one."""
    opening = quotable_text(request)[: tuning.LONGEST_SENTENCE]
    revises = bool(languages.pattern("work_items.revises").search(folded(opening)))
    for sentence in sentences(opening):
        if languages.pattern("digest.writes").search(folded(sentence)):
            return revises, clip(sentence, tuning.LONGEST_NAME)
    return revises, ""


def topics(scope: Scope, reader: Reader, quoted: Set[int]) -> Iterator[Note]:
    """Yield a few key words for each stretch of the talk, the latest first.

    A stretch needs none if half of its requests are among the `quoted` messages.
    """
    stretch: list[Entry] | None = None  # the one that the cut is in has no line yet
    for request in scope.requests_before(scope.cut + 1):
        if stretch is not None and request.index not in scope.shown:
            stretch.append(request)
        if not _opens_stretch(scope, request):
            continue
        if stretch and 2 * sum(each.index in quoted for each in stretch) < len(stretch):
            yield _topic(scope, reader, stretch[::-1])
        stretch = []


def _opens_stretch(scope: Scope, request: Entry) -> bool:
    if request.turn % tuning.TOPIC_TURNS == 1:
        return True
    before = scope.entries[request.index - 1]
    if request.at is None or before.at is None:
        return False
    return request.at - before.at >= tuning.TOPIC_PAUSE


def _topic(scope: Scope, reader: Reader, requests: Sequence[Entry]) -> Note:
    first = requests[0].index
    if scope.is_forgotten:
        words = _key_words(scope, requests)
    else:
        key = "topic", first, len(requests)
        words = reader.memo(requests[-1].index, key, _key_words, scope, requests)
    if not words:
        return ()
    return (Line(first, 0, words, Part.TOPICS, is_quote=False),)


def _key_words(scope: Scope, requests: Sequence[Entry]) -> str:
    """Return the words whose terms come up in most requests, as they were written."""
    texts = [
        quotable_text(request)[: tuning.LONGEST_SENTENCE]
        for request in requests
        if not scope.hides(Line(request.index, 0, request.own_text))
    ]
    mentions = Counter(term for text in texts for term in key_terms(text))
    text = lexicon().breaks.sub(" ", " ".join(texts))
    words = dict.fromkeys(_WORD.findall(text))
    terms_of = {word: _telling_terms(word) for word in words}

    def weight(word: str) -> float:
        terms = terms_of[word]
        return sum(mentions[term] for term in terms) / max(len(terms), 1)

    chosen: list[str] = []
    covered: set[str] = set()
    for word in sorted(terms_of, key=weight, reverse=True):
        if len(chosen) == tuning.TOPIC_WORDS or weight(word) < _LEAST_MENTIONS:
            break
        if covered.isdisjoint(terms_of[word]):
            chosen.append(word)
            covered |= terms_of[word]
    if len(chosen) < _LEAST_WORDS:
        return ""
    return ", ".join(word for word in terms_of if word in chosen)


@lru_cache(maxsize=_CACHED_WORDS)
def _telling_terms(word: str) -> frozenset[str]:
    return key_terms(word) - lexicon().weak
