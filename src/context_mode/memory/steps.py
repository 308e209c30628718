"""The list of finished steps."""

from collections.abc import Callable, Mapping, Sequence

from context_mode.core.labels import Labels, inert
from context_mode.core.messages import Entry, calls_of


class Steps:
    def __init__(self, count: Callable[[str], int]) -> None:
        self._count = count

    def write(
        self, entries: Sequence[Entry], cut: int, moment: int, tokens: int, labels: Labels, shrunk: Mapping[int, str]
    ) -> tuple[str, list[int]]:
        """The steps in entries[:cut] in at most `tokens` tokens, and the indices of the messages drawn on."""
        lines: list[str] = []
        sources: list[int] = []
        for index in range(cut - 1, max(cut - 200, -1), -1):
            for call in reversed(calls_of(entries[index].message)):
                line = inert(f"- {call.name} {call.arguments[:120]}")
                tokens -= self._count(line) + 1
                if tokens >= 0:
                    lines.append(line)
                    sources.append(index)
        return "\n".join(reversed(lines)), sorted(set(sources))

    def truncate(self, length: int) -> None:
        """Forget what is cached for messages from `length` on."""
