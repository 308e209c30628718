"""Cache markers: the fields that ask a provider to cache a prompt up to a block."""

from collections.abc import Container, Iterator, Sequence
from typing import Any

from context_mode.messages.models import CLAUDE_MARKER, OPENAI_MARKER
from context_mode.messages.values import Payload, characters_in

FIELDS = (CLAUDE_MARKER, OPENAI_MARKER)

# OpenAI writes four entries too, but uses one of them for the end of the prompt.
MOST_MARKERS = {CLAUDE_MARKER: 4, OPENAI_MARKER: 3}

_VALUES = {CLAUDE_MARKER: {"type": "ephemeral"}, OPENAI_MARKER: {"mode": "explicit"}}
_LEAST_SYSTEM_CHARACTERS = 4000  # about 1,024 tokens, and few models cache less
_NESTED = ("content", "output", "tool_calls", "function")


class AddedMarker(dict[str, Any]):
    """A marker of ours. Its type lets it give way to the caller's in a request body."""


def new_marker(field: str) -> AddedMarker:
    return AddedMarker(_VALUES[field])


def holders(value: object, field: str) -> Iterator[Payload]:
    """Yield the messages, blocks and tools that have a marker, in their order."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from holders(item, field)
    elif isinstance(value, dict):
        for name in _NESTED:
            if not isinstance(value.get(name, ""), str):
                yield from holders(value[name], field)
        if isinstance(value.get(field), dict):
            yield value


def marked_content(
    content: Any, mark: Payload, kinds: Sequence[str]
) -> list[Any] | None:
    """Return content with `mark` on its last block of these kinds, if it has one.

    The first kind is the one that a string is written as.
    """
    if not isinstance(content, list):
        content = [content]
    for place in reversed(range(len(content))):
        block = content[place]
        if isinstance(block, str):
            block = {"type": kinds[0], "text": block}
        if _takes_marker(block, kinds):
            return [*content[:place], block | mark, *content[place + 1 :]]
    return None


def marked_system(system: Any, history: list[Any]) -> Any:
    """Return a request's own system prompt, with a marker if ours are in the history.

    That entry outlasts a compaction. A short one, or one with a marker, stays as it is.
    """
    if not has_ours(history, CLAUDE_MARKER) or any(holders(system, CLAUDE_MARKER)):
        return system
    if characters_in(system) < _LEAST_SYSTEM_CHARACTERS:
        return system
    mark = {CLAUDE_MARKER: new_marker(CLAUDE_MARKER)}
    return marked_content(system, mark, ("text",)) or system


def has_ours(value: object, field: str) -> bool:
    return any(isinstance(each[field], AddedMarker) for each in holders(value, field))


def settle(request: list[Any]) -> None:
    """Change our markers in place, so that they are legal beside the caller's.

    `request` has the pieces of a request in the order that a provider reads them.
    """
    for field in FIELDS:
        marked = list(holders(request, field))
        ours = [holder for holder in marked if isinstance(holder[field], AddedMarker)]
        excess = max(0, len(marked) - MOST_MARKERS[field])
        _match_lifetimes([holder[field] for holder in marked])
        for holder in ours[:excess]:
            del holder[field]


def _match_lifetimes(markers: list[Payload]) -> None:
    """Anthropic refuses a marker that expires sooner than one after it."""
    lifetime = None
    for marker in reversed(markers):
        if not isinstance(marker, AddedMarker):
            lifetime = marker.get("ttl")
        elif lifetime:
            marker["ttl"] = lifetime


def _takes_marker(block: object, kinds: Container[str]) -> bool:
    if not isinstance(block, dict) or block.get("type") not in kinds:
        return False
    text = block.get("text")
    return not isinstance(text, str) or bool(text.strip())  # an empty one is refused
