"""The text of a message that recall may search and quote."""

from context_mode.messages.message import Call, Entry
from context_mode.messages.origins import split_briefing
from context_mode.messages.values import as_json
from context_mode.strategies.protocols import RECALL_NAME
from context_mode.strategies.tool_output.shrink.json_text import decoded
from context_mode.text.own_words import without_our_blocks


def indexed_text(entry: Entry) -> str:
    """Return any results that the user's words follow, what was said, and any calls."""
    if entry.role == "system":
        return ""
    if entry.role == "user":
        briefing, _ = split_briefing(entry.message.parts)
        said = entry.own_text if briefing else entry.text  # it opens every prompt
        return leading_results(entry) + without_our_blocks(said)
    said = without_our_blocks(entry.text)
    calls = [_written(call) for call in entry.message.calls if call.name != RECALL_NAME]
    if not calls:
        return said
    return "\n".join(filter(None, [said, *calls]))


def leading_results(entry: Entry) -> str:
    """Return the start of a user message's indexed text that is a tool's words."""
    if entry.role != "user" or len(entry.message.parts) == 1:
        return ""
    texts = [without_our_blocks(result.text) for result in entry.message.results]
    return "".join(f"{text}\n" for text in texts if text.strip())


def _written(call: Call) -> str:
    """Write a call without JSON's escapes, which would hide words from a search."""
    arguments = decoded(call.arguments)
    if not isinstance(arguments, dict):
        return f"{call.name}({call.arguments})"
    fields = []
    for name, value in arguments.items():
        if not isinstance(value, str):
            value = as_json(value).replace("\\n", "\n")
        fields.append(f"{name}: {value}")
    return f"{call.name}({', '.join(fields)})"
