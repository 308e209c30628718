"""Reads a message sentence by sentence, and scores each for the digest."""

import math
import re
from collections.abc import Iterator, Sequence

from context_mode.messages.message import Entry
from context_mode.strategies.digest import tuning
from context_mode.strategies.digest.cues import (
    IDENTIFIER,
    cues_of,
    is_list_item,
    is_question,
)
from context_mode.strategies.digest.lines import Line
from context_mode.strategies.digest.model import Model, fitted_model
from context_mode.strategies.protocols import RuleTracker
from context_mode.text.identification import language_of
from context_mode.text.languages import DEFAULT_LANGUAGE
from context_mode.text.numerals import has_digit
from context_mode.text.own_words import own_words, unquoted
from context_mode.text.references import is_filler, only_urges
from context_mode.text.sentences import sentences
from context_mode.text.topics import key_terms

VALUES = frozenset({"identifier", "amount", "when", "number"})

_FINDINGS = frozenset({"identifier", "amount", "result", "decision", "promise", "next"})
_CLAUSE_END = re.compile(r"(?<=[,;] )|(?<=[，；])")
_BRIEF_BYTES = 16
_NAMING_TERMS = 2  # an answer that repeats so many of its question's can stand alone
_LEAST_TERMS = 3  # with fewer, a change doesn't say what it changes


def lines_of(
    entry: Entry, previous: Entry | None, following: Entry | None, rules: RuleTracker
) -> list[Line]:
    """Return a message's sentences with their scores, less its filler and its rules."""
    lines = unscored_lines(entry, previous, rules)
    model = fitted_model()
    for line, signs in zip(lines, signs_of(lines, following, model), strict=True):
        line.score = model.score(signs)
        if _says_nothing(line):
            line.score = -math.inf
    return lines


def signs_of(
    lines: Sequence[Line], following: Entry | None, model: Model
) -> Iterator[dict[str, float]]:
    """Yield the inputs of the model for each sentence of one message."""
    opening = ""
    is_answered = following is not None and following.role == "assistant"
    if following and is_answered and lines and "user" in lines[0].cues:
        opening = following.text[: tuning.REPLY_END]
    taken_up = key_terms(opening)
    # A reply that opens with "Noted." was told something, and had nothing to explain.
    is_acknowledged = any(map(_is_brief, sentences(opening)[:1]))
    if following and following.name:
        is_acknowledged = False  # a person says "Thanks!" to anything
    for line in lines:
        signs = {
            **dict.fromkeys(line.cues, 1.0),
            "wording": model.wording_score(line.text),
            "length": math.log(len(line.terms) + 1),
            "neighbours": math.log(len(lines)),
            "first": line is lines[0] and len(lines) > 1,
            "acknowledged": is_acknowledged,
            "taken_up": len(line.terms & taken_up) / (len(line.terms) + 1),
        }
        # A reply's figures mostly illustrate, so its signs have their own weights too.
        if "assistant" in line.cues:
            signs |= {f"reply's {name}": value for name, value in signs.items()}
        yield signs


def unscored_lines(
    entry: Entry, previous: Entry | None, rules: RuleTracker
) -> list[Line]:
    """`previous` is the message before this one, which it may answer or repeat."""
    if entry.role not in ("user", "assistant"):
        return []
    text = quotable_text(entry)
    language = language_of(text) or DEFAULT_LANGUAGE
    doubtful = rules.doubtful.get(entry.index, ())
    # Rules have a list of their own, and a retired one must not return.
    pinned = ""
    if entry.role == "user":
        said = rules.said_in(entry.index)
        pinned = "\n".join(rule for rule in said if rule not in doubtful)

    gives_rules = previous is None or not is_between_people(previous, entry)
    lines = []
    for place, sentence in _sentences_near_ends(entry, text):
        cues = cues_of(sentence, language) | _cues_of_place(entry, text, place)
        if cues >= {"assistant", "long"} and cues.isdisjoint(_FINDINGS):
            continue  # most of a long reply only explains, and judging it takes time
        if sentence in pinned or only_urges(sentence):
            continue
        if gives_rules and any(
            sentence in each or each in sentence for each in doubtful
        ):
            cues.add("doubtful")
        line = Line(entry.index, place, sentence, terms=key_terms(sentence))
        line.cues = frozenset(cues)
        lines.append(line)

    if previous is not None and entry.role == "user":
        _link_answer(entry, lines, previous)
    elif lines and previous is not None and previous.role == "user":
        _mark_reply(lines, previous)
    _link_neighbours(lines)
    return lines


def is_between_people(reply: Entry, entry: Entry) -> bool:
    """Tell whether both sides have names. People who chat give no rules to a model."""
    return bool(reply.role == "assistant" and reply.name and entry.name)


def has_identifier(entry: Entry) -> bool:
    """Tell quickly whether a message is worth reading, however old it is."""
    if entry.role == "user":
        return bool(IDENTIFIER.search(entry.own_text, 0, tuning.LONG_REQUEST))
    if entry.role != "assistant" or len(entry.text) > tuning.LONG_REPLY:
        return False
    return bool(IDENTIFIER.search(entry.text))


def quotable_text(entry: Entry) -> str:
    """Return a message's text without code, quotations and what the user pasted."""
    if entry.role == "user":
        return own_words(entry.stated_text)
    return unquoted(entry.text)


def bytes_read(entry: Entry) -> int:
    """Return how much is read of a message. Bytes say about as much in any script."""
    if entry.role not in ("user", "assistant"):
        return 0
    return len(entry.own_text[: 2 * _reach(entry)].encode(errors="replace"))


def closing_question(reply: Entry) -> Line | None:
    """Return the question that ends a reply, unless the reply asks several."""
    if reply.role != "assistant":
        return None
    text = quotable_text(reply)
    said = sentences(text[-tuning.REPLY_END :])
    asked = [each for each in said if is_question(each) and not is_filler(each)]
    if len(asked) != 1 or asked[0] not in said[-2:] or is_list_item(asked[0]):
        return None
    question = asked[0]
    return Line(reply.index, text.rfind(question), question, terms=key_terms(question))


def _reach(entry: Entry) -> int:
    return tuning.USER_END if entry.role == "user" else tuning.REPLY_END


def _sentences_near_ends(entry: Entry, text: str) -> Iterator[tuple[int, str]]:
    """Yield the sentences at either end of a message, each with its place."""
    reach = _reach(entry)
    if len(text) <= 2 * reach:
        said = sentences(text)
    else:
        # The sentence at each cut is incomplete.
        said = sentences(text[:reach])[:-1] + sentences(text[-reach:])[1:]
    if entry.role == "assistant" and len(text) > tuning.LONG_REPLY:
        ends = tuning.LONG_REPLY_SENTENCES
        said[ends:-ends] = filter(IDENTIFIER.search, said[ends:-ends])

    place = 0
    for sentence in said:
        for piece in _pieces(sentence):
            place = text.find(piece, place)
            yield place, piece


def _pieces(sentence: str) -> list[str]:
    """Return a sentence whole or, if it is very long, in runs of its clauses."""
    if len(sentence) <= tuning.LONGEST_SENTENCE:
        return [sentence]
    runs = [""]
    for clause in _CLAUSE_END.split(sentence):
        if len(runs[-1]) + len(clause) > tuning.LONGEST_SENTENCE // 2:
            runs.append("")
        runs[-1] += clause
    return [run.strip() for run in runs if 0 < len(run) <= 2 * tuning.LONGEST_SENTENCE]


def _cues_of_place(entry: Entry, text: str, place: int) -> set[str]:
    cues: set[str] = {entry.role}
    is_user = entry.role == "user"
    if is_user and entry.turn == 1 and place < tuning.OPENING:
        cues.add("opening")
    elif len(text) > (tuning.LONG_REQUEST if is_user else tuning.LONG_REPLY):
        cues.add("long")
    return cues


def _link_answer(entry: Entry, lines: list[Line], reply: Entry) -> None:
    """Tie a user's short answer to the question that it answers."""
    question = closing_question(reply)
    if question is None:
        return
    if not lines and len(entry.own_text) < _BRIEF_BYTES:
        # A plain "Yes" is filler anywhere else.
        said = quotable_text(entry).strip()
        if said and is_filler(said):
            lines.append(Line(entry.index, 0, said, cues=frozenset({"user"})))
    if not lines or "question" in lines[0].cues:
        return
    answer = lines[0]
    if len(answer.text.encode(errors="replace")) <= tuning.SHORT_ANSWER:
        answer.cues |= {"answer"}
        if len(answer.terms & question.terms) < _NAMING_TERMS:
            answer.leans_on = question


def _mark_reply(lines: Sequence[Line], request: Entry) -> None:
    """Mark the sentences that only explain something, or say it back to the user."""
    asked = request.own_text[: tuning.USER_END]
    said = key_terms(asked)
    explains = any(map(is_question, sentences(asked)))
    for line in lines:
        if explains:
            line.cues |= {"explains"}
        repeated = len(line.terms & said)
        has_new_value = any(map(has_digit, line.terms - said))
        if repeated >= tuning.SAME_TERMS * len(line.terms) and not has_new_value:
            line.cues |= {"echo"}


def _link_neighbours(lines: Sequence[Line]) -> None:
    """Tie a sentence such as "It is due on Friday" to the one before it."""
    for number, line in enumerate(lines[1:]):
        is_bare = len(line.terms) < _LEAST_TERMS and not VALUES.isdisjoint(line.cues)
        if is_bare or "leans" in line.cues:
            line.leans_on = lines[number]


def _says_nothing(line: Line) -> bool:
    """Tell whether a sentence has no value, and is unlikely to matter without one."""
    if "answer" in line.cues or not VALUES.isdisjoint(line.cues):
        return False
    if not line.terms:
        return True
    if not line.cues.isdisjoint(("question", "command", "opening", "doubtful")):
        return False
    if not line.cues.isdisjoint(("you", "exclaims")):
        return line.score < tuning.LEAST_SOCIAL_SCORE
    return line.score < tuning.LEAST_VAGUE_SCORE


def _is_brief(sentence: str) -> bool:
    return len(sentence.encode(errors="replace")) < _BRIEF_BYTES or is_filler(sentence)
