"""Asking labelled questions, to see whether their evidence is in the prompt."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from context_mode import BudgetError, Conversation, InputError, MemoryStore
from context_mode.evaluation.bm25 import Bm25Search
from context_mode.evaluation.labels import Question, without_spaces
from context_mode.evaluation.recording import Recording, all_messages, texts_of
from context_mode.evaluation.sliding_window import SlidingWindow

APPROACHES = ("context-mode", "BM25", "BM25 with neighbours", "sliding window")

_PAUSE = 30 * 60  # seconds; a longer one ends a sitting


class Asked(NamedTuple):
    conversation: str
    question: Question
    found: dict[str, bool]  # by approach: whether the prompt had all the evidence
    tokens: int  # of our prompt
    last_tokens: int  # of its last message: the question, and what was recalled for it


def ask_all(
    recording: Recording, questions: list[Question], across: bool, **options: Any
) -> Iterator[Asked]:
    """Ask each question after the last message. None sees another.

    With `across`, each sitting is a conversation of its own, and so is the question.
    The alternatives search one history either way. `options` are `Conversation`'s.
    """
    whole = recording.empty_conversation(**options)
    window = SlidingWindow(whole)
    for message, at in zip(recording.messages, recording.times, strict=True):
        whole.add_message(message, at=at)
        window.add(message)
    search = Bm25Search(whole)
    chat = _after_sittings(recording, options) if across else whole

    for question in questions:
        try:
            now = question.at or recording.times[-1]
            prompt = chat.build_prompt(question.text, now=now)
        except BudgetError as error:
            raise InputError(
                f"{recording.name}: for the question {question.text!r:.60}, {error}"
            ) from None
        window_messages, _ = window.ask(question.text)
        shown = [
            texts_of(all_messages(prompt), recording.codec),
            search.ask(question.text),
            search.ask(question.text, neighbours=True),
            texts_of(window_messages, recording.codec),
        ]
        found = {
            approach: _has_evidence(texts, question)
            for approach, texts in zip(APPROACHES, shown, strict=True)
        }
        last_tokens = window.count(prompt.messages[-1])
        yield Asked(recording.name, question, found, prompt.tokens, last_tokens)


def _after_sittings(recording: Recording, options: dict[str, Any]) -> Conversation:
    """Return a new conversation of a user who had each sitting as another."""
    options = options | {"store": MemoryStore(), "user": "user"}
    chat = recording.empty_conversation(**options)
    last_at = recording.times[0]
    for message, at in zip(recording.messages, recording.times, strict=True):
        # A slow tool does not part a result from its call.
        if at - last_at > _PAUSE and not recording.codec.read(message).results:
            chat = recording.empty_conversation(**options)
        chat.add_message(message, at=at)
        last_at = at
    return recording.empty_conversation(**options)


def _has_evidence(texts: Iterable[str], question: Question) -> bool:
    shown = without_spaces("".join(texts))
    return all(without_spaces(label.text) in shown for label in question.evidence)
