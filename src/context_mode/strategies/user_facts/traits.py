"""What is derived from a memory's text and keywords, to compare and to match it."""

import re
from dataclasses import dataclass
from functools import lru_cache

from context_mode.strategies.user_facts.extraction import Nature, nature_of_note
from context_mode.text.folding import folded
from context_mode.text.languages import word_lists
from context_mode.text.numerals import has_digit
from context_mode.text.sentences import ends
from context_mode.text.terms import terms
from context_mode.text.topics import Side, key_terms, topics_of

END_CHARACTERS = 1000  # that are read from each end of a query or a memory

# In a memory with more key terms than this, one shared term is likely to be chance.
_FEW_TERMS = 6
# These don't answer to a topic, as "I hate spicy food" does to "restaurant".
_EXACT_KINDS = ("plan", "reference", "phone", "email", "address")

_SPACES_AND_STOPS = re.compile(r"[\s.,!。]+")


@dataclass(frozen=True, slots=True)
class Traits:
    is_safety: bool
    kind: str | None
    keys: frozenset[str]  # a query needs some of these to match
    central_keys: frozenset[str]  # those that are enough alone


@lru_cache(maxsize=50_000)
def traits_of(
    text: str, keywords: tuple[str, ...], nature: Nature | None = None
) -> Traits:
    """Derive them. A `nature` that was stored spares asking the sentence model."""
    nature = nature or nature_of_note(text)
    if keywords:
        keys = frozenset(key for keyword in keywords for key in _keys_of(keyword))
        central_keys = keys
    else:
        read = ends(text, END_CHARACTERS)
        own_terms = key_terms(read)
        central_keys = _central_keys(read, own_terms, nature.kind)
        keys = own_terms | central_keys
    return Traits(nature.is_safety, nature.kind, keys, central_keys)


@lru_cache(maxsize=50_000)
def wording(text: str) -> str:
    """Return the same for two texts that differ only in case and punctuation."""
    return _SPACES_AND_STOPS.sub(" ", folded(text)).strip()


def topic_keys(text: str, side: Side) -> list[str]:
    """Return keys for a text's everyday topics, which can't equal any term."""
    return [f"topic:{name}" for name in topics_of(text, side)]


def _central_keys(
    text: str, own_terms: frozenset[str], kind: str | None
) -> frozenset[str]:
    if len(own_terms) <= _FEW_TERMS or kind is None:
        central = set(own_terms)
    else:
        central = set(filter(has_digit, own_terms))
        # A sentence mostly ends with what it is about: "… is a nurse in Leeds".
        last_terms = [term for term in terms(text) if term in own_terms]
        central.update(last_terms[-_FEW_TERMS:])
    asking_words = word_lists("facts.keywords").get(kind or "", [])
    central |= key_terms(" ".join(asking_words))
    if kind not in _EXACT_KINDS:
        central.update(topic_keys(text, "signs"))
    return frozenset(central)


def _keys_of(keyword: str) -> list[str]:
    """Return a keyword's stems, or else its first character, to look it up by."""
    read = folded(keyword).strip()
    stems = terms(read) if read.isascii() else []
    return stems or list(read[:1])
