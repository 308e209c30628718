"""What a /chat request adds to a log, and how to tell a retry from a new turn."""

from dataclasses import dataclass

from context_mode.conversation.conversation import Conversation, Logged
from context_mode.messages.values import Payload
from context_mode.server.errors import APIError, malformed
from context_mode.server.schemas import ChatRequest


@dataclass(frozen=True, slots=True)
class EarlierAttempt:
    """What the log holds of a request that may be a retry."""

    has_input: bool
    answer: Payload | None = None


class ChatInput:
    """A user's message, or the results of one reply's tool calls."""

    def __init__(self, request: ChatRequest) -> None:
        self.id = request.message_id
        self.is_results = request.tool_results is not None
        self.messages: list[Payload] = [{"role": "user", "content": request.message}]
        if request.tool_results is not None:
            self.messages = [
                {
                    "role": "tool",
                    "tool_call_id": each.tool_call_id,
                    "content": each.content,
                }
                for each in request.tool_results
            ]

    @property
    def answer_id(self) -> str | None:
        """The answer has an id too, for an input that was first sent without one."""
        if self.id is None:
            return None
        return f"answer to {self.id}"

    def index_if_last(self, conversation: Conversation) -> int | None:
        """Return its place in the log, if it is there and awaits an answer."""
        end = conversation.read(-len(self.messages))
        if self._opens(end):
            return end[0].index
        return None

    def find_earlier(
        self, conversation: Conversation, waiting_at: int | None
    ) -> EarlierAttempt:
        """Look for it by its id or, with none, where it waited as the request came."""
        index = waiting_at if self.id is None else self._index_by_id(conversation)
        if index is not None:
            since = conversation.read(index)
            if self._opens(since):
                return EarlierAttempt(has_input=True, answer=_first_answer(since))
            if self.id is not None:
                message = '"message_id" belongs to another message; use a new one'
                raise APIError(409, "id_taken", message, "message_id")
        return EarlierAttempt(has_input=self.index_if_last(conversation) is not None)

    def check_results(self, conversation: Conversation) -> None:
        """Refuse results that are not one for each call of the last answer."""
        called = []
        for last in conversation.read(-1):
            called = [call.get("id") for call in last.message.get("tool_calls") or ()]
        if not called:
            message = 'no tool call awaits a result; send a "message"'
            raise APIError(409, "no_open_calls", message, "tool_results")
        answered = [message["tool_call_id"] for message in self.messages]
        if sorted(answered) != sorted(map(str, called)):
            raise malformed(
                f"it must have one result for each of the calls {called!r:.400}, "
                f"but has results for {answered!r:.400}",
                "tool_results",
            )

    def _opens(self, log: list[Logged]) -> bool:
        opening = log[: len(self.messages)]
        return [logged.message for logged in opening] == self.messages

    def _index_by_id(self, conversation: Conversation) -> int | None:
        if self.id is None or self.answer_id is None:
            return None
        index = conversation.index_of(self.id)
        if index is not None:
            return index
        answer_index = conversation.index_of(self.answer_id)
        if answer_index:
            return max(0, answer_index - len(self.messages))
        return None


def _first_answer(log: list[Logged]) -> Payload | None:
    for logged in log:
        if logged.message["role"] == "assistant":
            return logged.message
    return None
