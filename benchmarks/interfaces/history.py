"""The conversations that are timed: generated ones, or those of a file."""

import random
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, cycle, pairwise
from pydoc_data.topics import topics

from context_mode.files import read_sources
from context_mode.formats import codec_named

Message = dict[str, str]
Exchange = tuple[Message, Message]

_ASKS = {
    "en": ["Can you explain this?", "What does that mean?", "Is that right?"],
    "zh": ["为什么？", "对吗？"],
}
_TICKET_SHARE = 0.1  # of the questions, which name a ticket's number
_SENTENCE = re.compile(r"[A-Z][a-z][\w ,'()-]{30,200}\.(?= )")
_CHINESE_WORDS = 20_000
_LONGEST_MESSAGE = 3000  # characters; a longer question may not fit the budget


def exchanges_in(file: str) -> Iterator[Exchange]:
    """Yield the texts of a file's questions and replies, round and round."""
    return cycle(_recorded_exchanges(file))


def exchanges(language: str) -> Iterator[Exchange]:
    """Yield questions and replies without end, which nothing was tuned on.

    They have about 200 and 1,000 characters, or a third of that in Chinese.
    """
    rng = random.Random(0)
    sentence = _english(rng) if language == "en" else _chinese(rng)
    while True:
        ticket = f" #{rng.randrange(10**6)}"
        if rng.random() >= _TICKET_SHARE:
            ticket = ""
        question = f"{sentence()} {sentence()}{ticket} {rng.choice(_ASKS[language])}"
        reply = " ".join(sentence() for _ in range(rng.randint(2, 16)))
        yield (
            {"role": "user", "content": question},
            {"role": "assistant", "content": reply},
        )


def messages_of(said: Iterable[Exchange]) -> list[Message]:
    return [message for exchange in said for message in exchange]


def _recorded_exchanges(file: str) -> Iterator[Exchange]:
    for source in read_sources(file):
        transcript = source.read()
        messages = map(codec_named(transcript.format).read, transcript.messages)
        said = [
            {"role": message.role, "content": message.text}
            for message in messages
            if message.text.strip() and len(message.text) <= _LONGEST_MESSAGE
        ]
        for question, reply in pairwise(said):
            if question["role"] == "user" and reply["role"] == "assistant":
                yield question, reply


def _english(rng: random.Random) -> Callable[[], str]:
    """Return a source of sentences from Python's reference manual."""
    manual = " ".join(topics.values())
    sentences = _SENTENCE.findall(" ".join(manual.split()))
    return lambda: rng.choice(sentences)


def _chinese(rng: random.Random) -> Callable[[], str]:
    """Return a source of sentences of made-up words, which follow Zipf's law."""
    common_characters = [
        bytes([row, cell]).decode("gb2312")
        for row in range(0xB0, 0xD7)
        for cell in range(0xA1, 0xFF)
    ]
    words = []
    for _ in range(_CHINESE_WORDS):
        length = rng.choice([1, 2, 2, 3])
        words.append("".join(rng.choices(common_characters, k=length)))
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))

    def sentence() -> str:
        length = rng.randint(6, 24)
        return "".join(rng.choices(words, cum_weights=weights, k=length)) + "。"

    return sentence
