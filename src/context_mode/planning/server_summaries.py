"""Where a summary that the provider wrote goes, in a prompt that is cut.

The server reads nothing that comes before its latest summary. So that one opens the
prompt, or it would hide the task and our sections, and the earlier ones are left out.
"""

from collections.abc import Container, Iterable
from dataclasses import replace

from context_mode.messages.editing import Parts
from context_mode.planning.draft import Rendered
from context_mode.planning.history_index import HistoryIndex, Standing


def summaries_of(history: HistoryIndex) -> list[Standing]:
    is_summary = history.codec.is_summary
    return [
        item for item in history.standing if any(map(is_summary, item.carried.parts))
    ]


def split_off_summary(
    history: HistoryIndex, items: Iterable[Rendered], lapsed: Container[int]
) -> tuple[list[Rendered], list[Rendered]]:
    """Return the summary that stands, if one does, and the messages without any."""
    summary = []
    others = []
    for item in items:
        if not (item.standing and item.message.role == "assistant"):
            others.append(item)
            continue
        parts = item.message.parts
        own = tuple(filter(history.codec.is_summary, parts))
        rest = tuple(part for part in parts if part not in own)
        if own and item.provenance.sources[0] not in lapsed:
            summary.append(_piece(history, item, own))
        if rest:
            others.append(replace(_piece(history, item, rest), standing=False))
    return summary, others


def _piece(history: HistoryIndex, item: Rendered, parts: Parts) -> Rendered:
    if len(parts) == len(item.message.parts):
        return item
    message = history.codec.with_parts(item.message, parts)
    return item.edited(message, history.counter.message(message), "split")
