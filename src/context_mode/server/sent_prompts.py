"""A prompt as it was sent, and the small form in which it is stored.

That form refers to the log for each message that went unchanged, so its size follows
what we edited and added, and not the history.
"""

import json
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from context_mode.messages.message import Entry, Media
from context_mode.messages.values import Payload
from context_mode.planning.draft import Provenance, Section
from context_mode.planning.prompt import Prompt
from context_mode.server.borrowed import Piece, to_pieces
from context_mode.stores.base import Event

_LONGEST_COPIED = 200  # characters of an attachment, such as a link


@dataclass(frozen=True, slots=True)
class SentPrompt:
    messages: list[Payload]
    origins: list[Provenance]
    sections: list[Section]
    tools: list[str]  # their names
    # In a format that sends the system prompt apart: the caller's, and then ours.
    instructions: str | None
    system: Any

    @classmethod
    def of(
        cls,
        prompt: Prompt,
        tools: Sequence[Payload] = (),
        instructions: str | None = None,
    ) -> Self:
        # A section in the system prompt goes without its last line break.
        sections = [each._replace(text=each.text.strip()) for each in prompt.sections]
        return cls(
            messages=prompt.messages,
            origins=prompt.origins,
            sections=sections,
            tools=[name for tool in tools for name in _names_in(tool)],
            instructions=instructions,
            system=prompt.system,
        )

    def pack(self, log: list[Entry]) -> Event:
        """Return the form to store, given the log that it will be read beside."""
        # Marks take the place of sections, which are stored once, and of attachments,
        # which the log has. No text can pass for a mark, since their key is random.
        key = uuid.uuid4().hex
        marks = {section.text: uuid.uuid4().hex for section in self.sections}
        items = self._items(log)
        for mark, data in _attachments(items, log, key).items():
            marks[data] = mark
        sections = [
            {
                "part": section.part,
                "pieces": to_pieces(section.text, section.borrowed),
                "tokens": section.tokens,
                "sources": sorted(section.sources),
                "mark": marks[section.text],
            }
            for section in self.sections
        ]
        return {
            "key": key,
            "items": _replaced(items, marks),
            "sections": sections,
            "tools": self.tools,
            "instructions": self.instructions,
            "system": _replaced(self.system, marks),
        }

    @classmethod
    def unpack(
        cls, packed: Event, log: list[Entry], join: Callable[[list[Piece]], str]
    ) -> Self:
        """Undo `pack`. `join` makes a section's text of its pieces."""
        sections = []
        texts = _attachments(packed["items"], log, packed["key"])
        for each in packed["sections"]:
            text = join(each["pieces"])
            sources = frozenset(each["sources"])
            sections.append(Section(each["part"], text, each["tokens"], sources))
            texts[each["mark"]] = text

        messages = []
        origins = []
        for item in _replaced(packed["items"], texts):
            if "message" in item:
                messages.append(item["message"])
                origins.append(Provenance(tuple(item["sources"]), tuple(item["edits"])))
                continue
            for entry in log[item["start"] : item["end"]]:
                messages.append(entry.message.payload)
                origins.append(Provenance((entry.index,)))
        system = _replaced(packed["system"], texts)
        return cls(
            messages, origins, sections, packed["tools"], packed["instructions"], system
        )

    def _items(self, log: list[Entry]) -> list[Event]:
        """Return each edited message, and a range for each run of unchanged ones."""
        items: list[Event] = []
        for message, origin in zip(self.messages, self.origins, strict=True):
            sources = origin.sources
            if len(sources) != 1 or log[sources[0]].message.payload != message:
                edits = origin.edits
                items.append({"message": message, "sources": sources, "edits": edits})
            elif items and items[-1].get("end") == sources[0]:
                items[-1]["end"] += 1
            else:
                items.append({"start": sources[0], "end": sources[0] + 1})
        return items


def _attachments(items: list[Event], log: list[Entry], key: str) -> dict[str, str]:
    """Return, by its mark, the data of each attachment of the edited messages."""
    attachments = {}
    for item in items:
        for source in item.get("sources", ()):
            message = log[source].message
            in_results = [part for result in message.results for part in result.content]
            for place, part in enumerate([*message.parts, *in_results]):
                if isinstance(part, Media) and len(part.data) > _LONGEST_COPIED:
                    attachments[f"{key}:{source}:{place};"] = part.data
    return attachments


def _replaced(value: Any, replacements: Mapping[str, str]) -> Any:
    """Return a JSON value with texts replaced in all of its strings."""
    written = json.dumps(value)
    for old, new in replacements.items():
        written = written.replace(json.dumps(old)[1:-1], json.dumps(new)[1:-1])
    return json.loads(written)


def _names_in(tool: Payload) -> Iterator[str]:
    """Yield the names in a tool's declaration, whatever its format."""
    schemas = tool.get("functionDeclarations") or tool.get("function_declarations")
    if not isinstance(schemas, list):
        schemas = [tool.get("function") or tool.get("custom") or tool]
    for schema in schemas:
        if isinstance(schema, dict) and schema:
            # A provider's own tool has only a type or, at Gemini, only a key.
            yield str(schema.get("name") or schema.get("type") or next(iter(schema)))
