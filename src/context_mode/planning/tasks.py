"""Which requests an agent is working on, when the user has spoken again since."""

from collections.abc import Sequence

from context_mode.messages.message import Entry
from context_mode.messages.pairing import CallPairing
from context_mode.planning import shares
from context_mode.text.references import is_nudge, only_urges

# The user message that set a task, and then those that may have changed it.
Task = tuple[int, ...]


class Tasks:
    """The task that each turn serves. Most chats never ask, so it is found late."""

    def __init__(self, users: Sequence[int], pairing: CallPairing) -> None:
        self._users = users
        self._pairing = pairing
        self._found: list[Task] = []  # for each user message; empty until it is found

    def of_turn(self, turn: int, entries: Sequence[Entry]) -> Task:
        """Go back to a turn whose task is known, and follow it from there."""
        found = self._found
        found += [()] * (turn - len(found))
        known = turn - 1
        while not found[known]:
            said = entries[self._users[known]]
            after_work = self._pairing.has_results(0, said.index)
            if known and (after_work or _is_urging(said)):
                known -= 1
            else:
                found[known] = (said.index,)
        for later in range(known + 1, turn):
            said = entries[self._users[later]]
            found[later] = _next_task(found[later - 1], said, entries, self._pairing)
        return found[turn - 1]

    def truncate(self, turns: int) -> None:
        del self._found[turns:]


def _next_task(
    task: Task, said: Entry, entries: Sequence[Entry], pairing: CallPairing
) -> Task:
    """Return the task after a user message.

    Work with tools goes on through a nudge and through an interruption. A long brief
    also outlasts a few short messages, such as a harness's complaint about a reply:
    keeping it in doubt only costs tokens.
    """
    if _is_urging(said):
        return task  # it may approve a plan, before any tool was run
    if not pairing.has_results(task[0] + 1, said.index):
        return (said.index,)
    if is_nudge(said.own_text):
        return task

    first, *later = task
    later = [user for user in later if entries[user].own_text != said.own_text]
    later.append(said.index)
    if pairing.in_loop(said.index - 1):
        return (first, *later[-shares.MOST_REMARKS :])
    if _is_remark(said, entries[first]) and len(later) <= shares.MOST_REMARKS:
        return (first, *later)
    return (said.index,)


def _is_urging(said: Entry) -> bool:
    return bool(said.own_text) and only_urges(said.own_text)


def _is_remark(said: Entry, request: Entry) -> bool:
    is_brief = request.tokens >= shares.LEAST_BRIEF_TOKENS
    return is_brief and said.tokens <= shares.REMARK * request.tokens
