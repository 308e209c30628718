"""A stored conversation, read as far as recall across conversations needs it."""

from context_mode.conversation.audience import PROXIED, Audience
from context_mode.conversation.damage import reading_stored, stored_time
from context_mode.conversation.redaction import has_redaction
from context_mode.errors import ConversationDeletedError
from context_mode.formats import CHAT, ProviderCodec, codec_named
from context_mode.planning.past import PastLog, PastMessage
from context_mode.stores.base import Event, Handle, Listing, Store

_CHARACTERS_PER_MESSAGE = 400  # about what its objects and its postings take


class StoredLog(PastLog):
    def __init__(self, handle: Handle, audience: Audience | None) -> None:
        super().__init__(handle.id)
        self.handle = handle
        self.listing: Listing | None = None  # as of the latest read
        self.events = 0
        self.redactions = 0
        self.characters = 0
        self.is_erased = False
        # The messages that the audience may hear, rewound ones too, by their events.
        self.heard: dict[int, PastMessage] = {}
        self.waiting: list[PastMessage] = []  # those of them that may not be indexed
        self._audience = audience
        self._codec: ProviderCodec = CHAT

    def catch_up(self, store: Store, listing: Listing) -> bool:
        """Read the new events. False means that the earlier ones no longer hold."""
        try:
            events = store.read(self.handle, self.events)
        except ConversationDeletedError:
            return False
        with reading_stored("the conversation", self.id):
            if self.events and has_redaction(events):
                return False
            for event in events:
                self._apply(event)
                self.events += 1
        self.listing = listing
        return True

    def erase(self) -> None:
        self.is_erased = True
        self.messages.clear()

    def wait_again(self) -> None:
        """Offer all the messages anew, for another index."""
        self.waiting = list(self.heard.values())

    def take_waiting(self) -> list[PastMessage]:
        waiting = self.waiting
        self.waiting = []
        return [each for each in waiting if each.number is None and each.is_live]

    def _apply(self, event: Event) -> None:
        match event["kind"]:
            case "message":
                self._add(event)
            case "retract":
                del self.messages[event["length"] :]
            case "redact":
                self.redactions += 1
            case "settings" if "format" in event["values"]:
                self._codec = codec_named(event["values"]["format"])

    def _add(self, event: Event) -> None:
        message = self._codec.read(event["message"])
        message.quoted = event.get("quoted", False)
        place = len(self.messages)
        past = PastMessage(self, place, self.events, message, stored_time(event["at"]))
        self.messages.append(past)
        self.characters += _CHARACTERS_PER_MESSAGE + self._codec.size_of(
            message.payload
        )
        if self._may_cross(event.get("audience")):
            self.heard[self.events] = past
            self.waiting.append(past)

    def _may_cross(self, said_to: str | None) -> bool:
        if said_to == PROXIED.name:
            return False
        return self._audience is None or self._audience.hears(said_to)
