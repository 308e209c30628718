"""Standing rules: those that a user pins for every conversation of theirs.

Each is stored as a memory, so `forget`, `redact` and deleting the user reach it. It is
never copied into a log, so one that is retired leaves every conversation at once.
"""

from context_mode import Conversation, Memory, Pin
from context_mode.planning.request import Request

_KEYWORD = "standing-rule"


def is_standing_rule(memory: Memory) -> bool:
    return _KEYWORD in memory.keywords


class Chat(Conversation):
    """A conversation whose prompts also hold its user's standing rules, as pins."""

    @property
    def standing_rules(self) -> list[Pin]:
        memories = filter(is_standing_rule, self._all_memories())
        return [Pin(memory.text) for memory in memories]

    def pin_everywhere(self, text: str) -> Pin:
        return Pin(self.remember(text, keywords=[_KEYWORD]).text)

    def _request(self, now: float | None) -> Request:
        request = super()._request(now)
        standing = [rule.text for rule in self.standing_rules]
        request.pins = list(dict.fromkeys([*standing, *request.pins]))
        return request
