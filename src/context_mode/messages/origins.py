"""Telling whose words a text is, from the structure around it."""

import re
from collections.abc import Sequence

from context_mode.messages.message import Origin, Part, Role, Text

_BY_ROLE: dict[Role, Origin] = {
    "system": Origin.HARNESS,
    "user": Origin.USER,
    "assistant": Origin.ASSISTANT,
    "tool": Origin.TOOL,
    "other": Origin.HARNESS,
}

# Coding agents send these as the user, each in a text block of its own.
_HARNESS_TAG = re.compile(
    r"\s*+<(system-reminder|environment_context|session_context|user_instructions)>"
    r"|# AGENTS\.md instructions[^\n]*+\s*+<(INSTRUCTIONS)>"
)
# Such a block tells the model of the project: its instruction files, or its folder.
_OF_PROJECT = re.compile(
    r"(CLAUDE|AGENTS)\.md|<(environment_context|session_context|user_instructions)>"
)


def origin_of(text: str, role: Role) -> Origin:
    if role == "user" and _is_harness_block(text):
        return Origin.HARNESS
    return _BY_ROLE[role]


def role_with_results(parts: tuple[Part, ...]) -> Role:
    """Return the role of a user message that holds tool results.

    It opens a turn only if the user also says something in it.
    """
    for part in parts:
        if isinstance(part, Text) and part.origin is Origin.USER and part.text.strip():
            return "user"
    return "tool"


def split_briefing(parts: Sequence[Part]) -> tuple[tuple[Part, ...], tuple[Part, ...]]:
    """Return a coding agent's briefing in an opening message, and the other parts.

    That is a second system prompt, which it sends once, as the user.
    """
    blocks = [
        part
        for part in parts
        if isinstance(part, Text) and part.origin is Origin.HARNESS
    ]
    if not any(_OF_PROJECT.search(block.text) for block in blocks):
        return (), tuple(parts)
    return tuple(blocks), tuple(part for part in parts if part not in blocks)


def _is_harness_block(text: str) -> bool:
    opening = _HARNESS_TAG.match(text)
    if opening is None:
        return False
    _, closing, after = text.partition(f"</{opening[1] or opening[2]}>")
    return bool(closing) and not after.strip()
