"""The typed message that every format is read into, and its place in a log.

A message and each of its parts keep the `payload` that they were read from. What is
kept is sent as that payload, and what is edited is written over a copy of it.
"""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal

# "other" is an item that nobody said, such as an approval. It has no turn of its own,
# and is kept or cut with the message before it.
Role = Literal["system", "user", "assistant", "tool", "other"]

MediaKind = Literal["image", "audio", "video", "file"]


class Origin(StrEnum):
    """Whose words a text is. Only the user's own can set a rule or state a fact."""

    USER = "user"
    ASSISTANT = "assistant"
    TOOL = "tool"
    HARNESS = "harness"  # the application, or the agent framework around the model
    QUOTED = "quoted"  # a document or a search result


@dataclass(slots=True, eq=False)
class Text:
    text: str
    origin: Origin
    payload: Any = None  # None for a bare string


@dataclass(slots=True, eq=False)
class Media:
    kind: MediaKind
    data: str = ""  # base64, or a link
    detail: str | None = None
    payload: Any = None
    required: bool = False  # it stays when its message is shrunk


@dataclass(slots=True, eq=False)
class Opaque:
    """Something that is counted and passed on, but never read or shortened."""

    text: str  # what it is counted as
    payload: Any = None
    sealed: int = 0  # the characters of encrypted content that it holds beside that
    signed: bool = False  # it is thinking whose signature covers all earlier messages
    required: bool = True  # it stays when its message is shrunk
    media: tuple[Media, ...] = ()  # what it holds beside that text


Content = Text | Media | Opaque


@dataclass(slots=True, eq=False)
class Call:
    id: str  # empty in a format that has none
    name: str
    arguments: str
    payload: Any = None
    free_text: bool = False  # its arguments are not JSON
    rigid: bool = False  # its arguments have a fixed schema, so they can't be shrunk
    deferred: bool = False  # its result may come in any later turn


@dataclass(slots=True, eq=False)
class Result:
    call_id: str
    content: tuple[Content, ...]
    payload: Any = None
    name: str | None = None  # of the tool, in a format that pairs by name
    serialized: str | None = None  # what is counted in place of its texts
    final: bool = True  # otherwise more results may follow for the same call

    @property
    def text(self) -> str:
        return join_texts(self.content)


Part = Content | Call | Result


@dataclass(slots=True, eq=False)
class Report:
    """A tool's result that a harness sent as a user message."""

    call: Call  # the action that it answers, read from the text of the reply before it
    opening: str  # such as "Observation:"
    result: str
    closing: str


@dataclass(slots=True, eq=False)
class Message:
    """One message or item of a history, whatever its format.

    The role says what it does, and may differ from the payload's: Anthropic and Gemini
    send tool results as the user. With results and the user's own words, it is "user".
    """

    role: Role
    parts: tuple[Part, ...]
    payload: Any = None  # None for a message that has yet to be written
    name: str | None = None
    bound: bool = False  # it makes sense only after the message before it
    quoted: bool = False  # the application says that its words are not the user's own
    report: Report | None = None  # only a history can tell, so no codec sets it
    signed_over: int | None = None  # of a stored reply: its prompt's checksum

    @property
    def acts_as(self) -> Role:
        """Its role in the history. A report is a tool's, though sent as the user's."""
        return "tool" if self.report else self.role

    @property
    def calls(self) -> list[Call]:
        return [part for part in self.parts if type(part) is Call]

    @property
    def results(self) -> list[Result]:
        return [part for part in self.parts if type(part) is Result]

    @property
    def is_only_reasoning(self) -> bool:
        """Whether it is a piece of a reply that neither says nor calls anything."""
        if self.role != "assistant" or not self.parts:
            return False
        return all(type(part) is Opaque for part in self.parts)

    @property
    def text(self) -> str:
        """What its speaker says, without calls or reasoning."""
        if self.role == "tool":
            return "\n".join(result.text for result in self.results)
        return join_texts(self.parts)

    @property
    def own_text(self) -> str:
        """The same, without what a harness or a document put in a user's message."""
        if self.role != "user":
            return self.text
        return join_texts(tuple(filter(is_users_own, self.parts)))

    @property
    def stated_text(self) -> str:
        """The text in which the user may set a rule or state a fact of their own."""
        if self.acts_as != "user" or self.quoted:
            return ""
        return self.own_text

    @property
    def full_text(self) -> str:
        """All that can be read in it: results, then text, then calls."""
        texts = [result.text for result in self.results]
        texts.append(join_texts(self.parts))
        texts += [f"{call.name}({call.arguments})" for call in self.calls]
        return "\n".join(text for text in texts if text)


@dataclass(slots=True)
class Entry:
    """One message of a log, with what is derived from it once."""

    index: int
    message: Message
    tokens: int  # of the whole message, framing included
    at: float | None  # epoch seconds; a plain list has no times
    turn: int  # how many user messages there are, up to and including this one
    role: Role = field(init=False)
    name: str | None = field(init=False)
    text: str = field(init=False)
    own_text: str = field(init=False)

    def __post_init__(self) -> None:
        message = self.message
        self.role = message.acts_as
        self.name = message.name
        self.text = message.text
        self.own_text = self.text
        if self.role == "user" and not all(map(is_users_own, message.parts)):
            self.own_text = message.own_text

    @property
    def stated_text(self) -> str:
        """That of its message, without joining its parts again."""
        if self.message.quoted or self.message.report:
            return ""
        return self.own_text

    @property
    def is_only_text(self) -> bool:
        """Whether its tokens are those of `text` and the framing alone."""
        parts = self.message.parts
        if len(parts) == 1 and isinstance(parts[0], Result):
            parts = parts[0].content
        return not self.name and len(parts) == 1 and isinstance(parts[0], Text)


def is_users_own(part: Part) -> bool:
    return type(part) is Text and part.origin is Origin.USER


def join_texts(parts: tuple[Part, ...]) -> str:
    return "\n".join([part.text for part in parts if type(part) is Text])
