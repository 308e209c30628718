"""The prompts of stored conversations, built within the server's limits."""

from dataclasses import replace
from typing import Any

from context_mode.conversation.conversation import Conversation
from context_mode.messages.values import Payload
from context_mode.planning.prompt import Prompt
from context_mode.planning.settings import Settings
from context_mode.server.config import Config
from context_mode.server.limits import RequestLimits
from context_mode.server.schemas import ChatRequest, PromptRequest


class PromptBuilder:
    """Builds the prompts of one request. Only `store_settings` writes anything.

    With `keeps_budget`, a budget that the conversation has wins over the server's.
    """

    def __init__(
        self,
        conversation: Conversation,
        config: Config,
        limits: RequestLimits,
        request: PromptRequest,
        *,
        keeps_budget: bool = False,
    ) -> None:
        self._conversation = conversation
        self._config = config
        self._limits = limits
        self._request = request
        self._keeps_budget = keeps_budget

    def build(self, now: float | None, message: object = None) -> Prompt:
        """Return the prompt for the history, or as if `message` were said next."""
        stored = self._conversation.settings

        def build_within(budget: int) -> Prompt:
            return self._conversation.build_prompt(
                message,
                now=now,
                tools=self._schemas(),
                documents=self._request.documents,
                settings=replace(stored, **self._changes(stored, budget)),
            )

        return self._limits.fit(build_within)

    def store_settings(self, prompt: Prompt) -> None:
        """Make a prompt's settings the conversation's own."""
        changes = self._changes(self._conversation.settings, prompt.budget)
        self._conversation.configure(**changes)

    def _schemas(self) -> list[Payload]:
        """Return the schemas that take room in the prompt."""
        request = self._request
        schemas = list(request.tools or ())
        if isinstance(request, ChatRequest) and request.response_format:
            schemas.append(request.response_format)
        return schemas

    def _changes(self, stored: Settings, budget: int) -> dict[str, Any]:
        limits = self._limits
        changes: dict[str, Any] = {
            "model": limits.model,
            "system": self._request.system or self._config.system or stored.system,
            "tokenizer": self._config.tokenizer or stored.tokenizer,
        }
        if limits.model != stored.model:
            changes["margin"] = limits.margin  # the stored one is another model's
        elif limits.margin is not None and limits.margin > stored.safety:
            changes["margin"] = limits.margin
        # While the model's window is unknown, the server has no budget to impose.
        may_keep = self._keeps_budget or not limits.is_known
        if limits.of_conversation.counts_low:
            may_keep = False  # the stored one is a guess that has proved wrong
        if not (may_keep and (stored.budget or stored.window)):
            changes |= {"budget": budget, "window": None}
        return changes
