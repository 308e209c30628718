"""Whether a message leans on what was said before it."""

import re
from collections.abc import Sequence

from context_mode.memory.terms import terms

_BACK = re.compile(r"\b(?:we discussed|you said|earlier|last time|yesterday)\b|昨天|上次|之前|[刚剛]才")
_LEANS = re.compile(r"\b(?:yes|no|ok|continue|go on|it|that|one)\b|[继繼][续續]|[这這那][个個]|好的|它")
_FILLER = re.compile(r"(?:hi|hello|thanks|thank you|ok|okay|你好|[谢謝]{2}|好的|\W)*+")


def refers_back(text: str) -> bool:
    return bool(_BACK.search(text[:400].lower()))


def stands_alone(text: str) -> bool:
    return not (refers_back(text) or (len(text) < 40 and _LEANS.search(text.lower())))


def same_things(text: str, earlier: Sequence[str]) -> bool:
    return len(set(terms(text[:400])) & {term for said in earlier[-6:] for term in terms(said[:800])}) >= 2


def is_filler(sentence: str) -> bool:
    return len(sentence) < 120 and bool(_FILLER.fullmatch(sentence.lower()))
