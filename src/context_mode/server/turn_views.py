"""One model call as the dashboard shows it: the prompt beside the history.

Messages are read by their codec, so the page need know no provider's format.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from context_mode.formats import codec_named
from context_mode.messages.message import Call, Entry, Media, Part, Result, Text
from context_mode.planning.draft import Section
from context_mode.planning.explain import Explanation
from context_mode.planning.prompt import Prompt
from context_mode.planning.states import Mode, State
from context_mode.server.sent_prompts import SentPrompt
from context_mode.text.labels import CLOSE, OPEN

# What stands between the quoted words of a section's line: labels, and marks of a cut.
_NOT_QUOTED = re.compile(r"\[[^\]]*\]|…|: |：|^- ")
_LEAST_QUOTED_CHARACTERS = 2


@dataclass(frozen=True, slots=True)
class Block:
    """A piece of a message: text, ours, call, result, media or opaque.

    `name` is that of the tool or, for one of ours, of the prompt's part.
    """

    kind: str
    text: str
    name: str | None = None


@dataclass(frozen=True, slots=True)
class PromptMessage:
    role: str
    blocks: list[Block]
    sources: Sequence[int] = ()  # places in the history
    edits: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class ShownPrompt:
    """`payloads` are the messages in their own format, and `system` is ours."""

    messages: list[PromptMessage]
    tools: list[str]
    payloads: list[dict[str, object]]
    system: object


@dataclass(frozen=True, slots=True)
class HistoryMessage:
    """`quoted` has the lines of our sections that quote it."""

    index: int
    turn: int
    role: str
    name: str | None
    tokens: int
    fate: str
    reason: str
    blocks: list[Block]
    quoted: list[Block] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class TurnView:
    """`prompt` is null when its text is no longer kept."""

    budget: int
    tokens: int
    mode: Mode
    state: State
    parts: dict[str, int]
    prompt: ShownPrompt | None
    history: list[HistoryMessage]
    answer: str | None


def view_of(
    format: str,
    explanation: Explanation,
    entries: Sequence[Entry],
    sent: SentPrompt | None,
    answer: str | None,
) -> TurnView:
    quoted = _quoting_lines(sent.sections if sent else [], entries)
    reader = _BlockReader([])
    history = [
        HistoryMessage(
            index=entry.index,
            turn=entry.turn,
            role=entry.role,
            name=entry.name,
            tokens=entry.tokens,
            fate=fate.fate,
            reason=fate.reason,
            blocks=reader.read(entry.message.parts),
            quoted=quoted[entry.index],
        )
        for fate, entry in zip(explanation.messages, entries, strict=False)
    ]
    return TurnView(
        budget=explanation.budget,
        tokens=explanation.tokens,
        mode=explanation.mode,
        state=explanation.state,
        parts=explanation.parts,
        prompt=_shown_prompt(format, sent) if sent else None,
        history=history,
        answer=answer,
    )


def view_of_prompt(prompt: Prompt, sent: SentPrompt, answer: str | None) -> TurnView:
    return view_of(prompt.format, prompt.explain(), prompt.entries, sent, answer)


def _shown_prompt(format: str, sent: SentPrompt) -> ShownPrompt:
    codec = codec_named(format)
    reader = _BlockReader(sent.sections)
    messages = []
    system = [Block("text", sent.instructions)] if sent.instructions else []
    for text in _texts_of_system(sent.system):
        system += reader.split(text)
    if system:
        messages.append(PromptMessage("system", system))
    for payload, origin in zip(sent.messages, sent.origins, strict=True):
        message = codec.read(payload)
        # Only a message that we edited can hold our text, whatever another claims.
        blocks = reader.read(message.parts, is_edited=bool(origin.edits))
        messages.append(
            PromptMessage(message.role, blocks, origin.sources, origin.edits)
        )
    return ShownPrompt(messages, sent.tools, sent.messages, sent.system)


def _texts_of_system(system: object) -> list[str]:
    if isinstance(system, list):
        return [block.get("text", "") for block in system]
    return [str(system)] if system else []


class _BlockReader:
    """Reads messages in their order, so that each result gets its call's name."""

    def __init__(self, sections: Sequence[Section]) -> None:
        self._sections = sections
        self._tool_names: dict[str, str] = {}

    def read(self, parts: Sequence[Part], *, is_edited: bool = False) -> list[Block]:
        blocks = []
        for part in parts:
            if isinstance(part, Text) and is_edited:
                blocks += self.split(part.text)
            else:
                blocks += self._blocks_of(part)
        return blocks

    def split(self, text: str) -> list[Block]:
        """Cut a text where each of our sections begins and ends. Nothing is dropped."""
        spans = []
        for section in self._sections:
            pattern = rf"({OPEN}\n)?{re.escape(section.text)}\n?({CLOSE}\n*)?"
            if found := re.search(pattern, text):
                spans.append((*found.span(), section.part))
        blocks = []
        done = 0
        for start, end, part in sorted(spans):
            blocks.append(Block("text", text[done:start]))
            blocks.append(Block("ours", text[max(done, start) : end], part))
            done = max(done, end)
        blocks.append(Block("text", text[done:]))
        return [block for block in blocks if block.text]

    def _blocks_of(self, part: Part) -> Iterator[Block]:
        if isinstance(part, Text):
            yield Block("text", part.text)
        elif isinstance(part, Call):
            self._tool_names[part.id] = part.name
            yield Block("call", part.arguments, part.name)
        elif isinstance(part, Result):
            name = part.name or self._tool_names.get(part.call_id)
            yield Block("result", part.text, name)
            yield from self.read(
                [each for each in part.content if type(each) is not Text]
            )
        elif isinstance(part, Media):
            yield Block("media", "", part.kind)
        else:
            yield Block("opaque", part.text)


def _quoting_lines(
    sections: Sequence[Section], entries: Sequence[Entry]
) -> defaultdict[int, list[Block]]:
    """Return, for each message that a section quotes, the lines that have its words."""
    quoted: defaultdict[int, list[Block]] = defaultdict(list)
    for section in sections:
        lines = section.text.splitlines()[1:]
        # A step's line has the call, an arrow, and then the result.
        phrases = [
            (line, _longest_phrase(half)) for line in lines for half in line.split("→")
        ]
        for index in section.sources:
            text = " ".join(entries[index].message.full_text.split())
            found = dict.fromkeys(
                line
                for line, phrase in phrases
                if len(phrase) >= _LEAST_QUOTED_CHARACTERS and phrase in text
            )
            quoted[index].append(Block("ours", "\n".join(found), section.part))
    return quoted


def _longest_phrase(line: str) -> str:
    phrases = _NOT_QUOTED.split(line)
    # The first of several is a label, such as the speaker's name.
    longest = max(phrases[1:] or phrases, key=len)
    return " ".join(longest.split()).removesuffix(")")
