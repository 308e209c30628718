"""To whom something was said, so that it is not repeated to anyone else."""

from collections.abc import Iterable
from typing import NamedTuple

from context_mode.stores.base import Event

# What is stored as the audience of a program or an import that names none. Where the
# field is missing, nobody knows: it may have been said to a local model.
UNNAMED = ""


class Audience(NamedTuple):
    """The receiver of a conversation's prompts, such as one model server.

    Messages are stored with its name. Its prompts quote from other conversations only
    what was said to it, unless it `hears_all`.
    """

    name: str
    hears_all: bool = False

    def hears(self, name: str | None) -> bool:
        """Tell whether it may be told what was said to `name`, or to nobody known."""
        return self.hears_all or name == self.name


def name_of(audience: Audience | None) -> str:
    """Return the name that is stored with what is said to it."""
    return audience.name if audience else UNNAMED


def audiences_in(events: Iterable[Event]) -> list[str | None]:
    """Return to whom each message of a log was said, if that was named."""
    names: list[str | None] = []
    for event in events:
        if event["kind"] == "message":
            names.append(event.get("audience") or None)
        elif event["kind"] == "retract":
            del names[event["length"] :]
    return names


class _Application(Audience):
    def hears(self, name: str | None) -> bool:
        return name in (UNNAMED, None)


# One that may share a store with the terminal. It hears all that names no audience.
APPLICATION: Audience = _Application(UNNAMED)

# What passes through the proxy is told to nobody else, since any caller may give any
# user's name.
PROXIED = Audience("proxied")
PROXIED_PREFIX = "proxied-"  # of the ids of those conversations
