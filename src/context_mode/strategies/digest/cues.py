"""The signs of what a sentence does: the values that it holds, and its wording."""

import re
from functools import cache
from itertools import pairwise

from context_mode.text import languages
from context_mode.text.folding import folded
from context_mode.text.sentences import QUESTION_MARKS
from context_mode.text.splitting import DEVANAGARI

# These three open with their rarest character and then look back, since the engine
# skips to a class of characters many times as fast as it tries alternatives.
IDENTIFIER = re.compile(
    r"""[0-9@/\\](?:
        (?: (?<=[A-Za-z\#]\d) | (?<=[A-Za-z][-_]\d) ) \d\d  # A104, A-104 and #104
        | (?<=\d) \d\d (?:\d\d|-\d{3})  # 10422 and 555-010
        | (?<=\w@) \w+\.\w
        | (?<=\w/) [\w.-]{1,60}[/.]\w
        | (?<=\b[A-Za-z]:[/\\]) \S  # a path on a drive, in any script
    )""",
    re.ASCII | re.VERBOSE,
)
_CODE_NAME = re.compile(
    r"""[`_.A-Z](?:
        (?<=`) [^`]+`
        | (?<=[a-z]_) [a-z]
        | (?<=[a-z]{2}\.) [a-z]{2}
        | (?<=[a-z][A-Z])
    )""",
    re.VERBOSE,
)
_PROPER_NAME = re.compile(
    r"""[^\x00-@\[-\u2fff](?:
        (?<=[a-z,][ ][A-Z]) [A-Za-z]  # a capital inside a sentence
        | (?<![A-Z]) [ ]?[A-Za-z]{2}  # Latin letters after Chinese ones
    )""",
    re.VERBOSE,
)
_AMOUNT_IN_SIGNS = r"[$€£¥￥]\s?\d|\d(?:[-/:.,]\d|\s?[%€])"
_DIGIT = re.compile(r"\d")
_LABEL = re.compile(r"\w[\w ]{1,24}(?:: |：)\S")
_LIST_MARK = re.compile(r"[-*•] |\d\d?[.)、] ?\D")
_WORD = re.compile(rf"[\w'{DEVANAGARI}]+")
# Korean has spaces, but its words take endings.
_SCRIPTS_MATCHED_IN_PART = ("han", "hangul")


class _Wording:
    """The cue words of one language, with the English ones."""

    def __init__(self, code: str) -> None:
        self._kinds: dict[str, list[str]] = {}
        for each in dict.fromkeys([languages.DEFAULT_LANGUAGE, code]):
            for kind, words in languages.setting(each, "digest.cues").items():
                for word in folded(words).split():
                    self._kinds.setdefault(word.replace("_", " "), []).append(kind)
        for month in languages.setting(code, "dates.months"):
            if code != languages.DEFAULT_LANGUAGE:
                self._kinds.setdefault(folded(month), []).append("when")

        self._phrase_openers = {each.split()[0] for each in self._kinds if " " in each}
        self._in_part = None
        if languages.setting(code, "script.name") in _SCRIPTS_MATCHED_IN_PART:
            unspaced = [word for word in self._kinds if not word.isascii()]
            self._in_part = re.compile(languages.any_of(unspaced))

    def kinds_in(self, text: str) -> set[str]:
        words = _WORD.findall(text)
        words += [
            f"{first} {second}"
            for first, second in pairwise(words)
            if first in self._phrase_openers
        ]
        if self._in_part:
            words += self._in_part.findall(text)
        known = self._kinds.keys() & words
        return {kind for word in known for kind in self._kinds[word]}


_wording = cache(_Wording)


def cues_of(sentence: str, language: str) -> set[str]:
    """Return the names of a sentence's cues. The model has a weight for each."""
    text = folded(sentence)
    cues = _wording(language).kinds_in(text)
    if value := _kind_of_value(sentence):
        cues.add(value)
    if _CODE_NAME.search(sentence):
        cues.add("code")
    if _PROPER_NAME.search(sentence):
        cues.add("name")
    if _LABEL.match(sentence):
        cues.add("label")
    if is_list_item(sentence):
        cues.add("item")
    if sentence.endswith(("!", "！")):
        cues.add("exclaims")
    if is_question(sentence):
        cues.add("question")
    elif languages.pattern("digest.command").match(text):
        cues.add("command")
    if leans_back(text):
        cues.add("leans")
    return cues


def leans_back(folded_sentence: str) -> bool:
    """Tell whether a sentence opens with a word such as "it" or "she"."""
    return bool(languages.pattern("digest.leans").match(folded_sentence))


def tells_of_change(text: str, language: str) -> bool:
    """Tell whether a text has the cue "change", sooner than `cues_of` would."""
    return "change" in _wording(language).kinds_in(folded(text))


def is_list_item(sentence: str) -> bool:
    return bool(_LIST_MARK.match(sentence))


def is_question(sentence: str) -> bool:
    endings = QUESTION_MARKS + languages.words("digest.question_endings")
    if sentence.rstrip('*_"”)）').endswith(endings):
        return True
    return bool(languages.pattern("digest.unmarked_question").match(sentence.lower()))


def _kind_of_value(sentence: str) -> str | None:
    if IDENTIFIER.search(sentence):
        return "identifier"
    if not _DIGIT.search(sentence, 2):  # an item's own number is no value
        return None
    if _amount().search(sentence):
        return "amount"
    return "number"


@cache
def _amount() -> re.Pattern[str]:
    in_words = languages.pattern_source("digest.amount")
    return re.compile(f"{_AMOUNT_IN_SIGNS}|{in_words}")
