"""The terminal's conversation: the library's, with standing rules and retries.

A standing rule is one that a user pins for every conversation of theirs. It is stored
as a memory, so `forget`, `redact` and deleting the user reach it. It is never copied
into a log, so one that is retired leaves every conversation at once. Any other program
with this store and user loads it as a memory, for every message.
"""

import time

from context_mode import Conversation, Memory, Pin
from context_mode.conversation.audience import audiences_in
from context_mode.conversation.conversation import accept_text
from context_mode.conversation.log_cache import Change
from context_mode.planning.request import Request
from context_mode.strategies.user_facts.extraction import RULE_SLOT


def _is_pinned(memory: Memory) -> bool:
    """Tell a rule that was pinned from one that was found, which is only quoted."""
    return memory.slot == RULE_SLOT and memory.message is None


class Chat(Conversation):
    """A conversation whose prompts also hold its user's standing rules, as pins."""

    # The revision for which `said_elsewhere` was worked out, and its result.
    _elsewhere: tuple[object, frozenset[int]] = (None, frozenset())

    @property
    def standing_rules(self) -> list[Pin]:
        memories = filter(_is_pinned, self._all_memories())
        return [Pin(memory.text) for memory in memories]

    def pin_everywhere(self, text: str) -> Pin:
        text = accept_text(text, "a pin")
        self._check_memory_size(text)
        rule = Memory(text, at=time.time(), always=True, slot=RULE_SLOT)
        self._users_memories().add(self.handle, rule)
        return Pin(text)

    def retract_reply(self) -> None:
        """Retract what follows the last user message, which stays as it was stored."""
        log = self._log
        log.write(lambda: Change([{"kind": "retract", "length": log.users[-1] + 1}]))

    def said_elsewhere(self) -> frozenset[int]:
        """Return the places of the messages that were stored with another audience.

        What it adds has its own, so the log is read again only after a rewind.
        """
        revision, places = self._elsewhere
        if revision is not self.revision:
            revision = self.revision
            own = (None, self._audience and self._audience.name)
            names = audiences_in(self.store.read(self.handle, 0))
            places = frozenset(n for n, name in enumerate(names) if name not in own)
            self._elsewhere = revision, places
        return places

    def _request(self, now: float | None) -> Request:
        request = super()._request(now)
        standing = [rule.text for rule in self.standing_rules]
        request.pins = list(dict.fromkeys([*standing, *request.pins]))
        return request
