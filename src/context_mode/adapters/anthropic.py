"""A client of the `anthropic` SDK whose requests are fitted to the budget."""

from collections.abc import Iterable
from functools import cached_property, partial
from typing import Any, TypeVar

from context_mode.adapters.adapter import RecallArguments
from context_mode.errors import InputError, MissingExtraError
from context_mode.formats.anthropic import ANTHROPIC
from context_mode.messages.values import listed

try:
    import anthropic
    from anyio import to_thread

    from context_mode.adapters.clients import Arguments, ClientWrapper
except ImportError as error:
    raise MissingExtraError("anthropic") from error

# The clients for the other clouds are subclasses of the first of each.
SyncClient = (
    anthropic.Anthropic
    | anthropic.AnthropicBedrock
    | anthropic.AnthropicBedrockMantle
    | anthropic.AnthropicVertex
)
AsyncClient = (
    anthropic.AsyncAnthropic
    | anthropic.AsyncAnthropicBedrock
    | anthropic.AsyncAnthropicBedrockMantle
    | anthropic.AsyncAnthropicVertex
)
Client = TypeVar("Client", bound=SyncClient | AsyncClient)

_FITTED_PATHS = ("/v1/messages", "/v1/messages/count_tokens")


def wrap(client: Client, budget: int | None = None, **options: Any) -> Client:
    """Return a copy of the client that fits every history that it sends.

    Its `context_mode` attribute is the `ClientAdapter`.
    """
    return ClientAdapter(budget, **options).wrap(client)


class ClientAdapter(ClientWrapper):
    def wrap(self, client: Client) -> Client:
        """Return a copy of the client that fits every history that it sends."""
        if not isinstance(client, SyncClient | AsyncClient):
            kind = type(client).__name__
            raise InputError(
                f"wrap takes an Anthropic or AsyncAnthropic client, not {kind}"
            )
        return self._managed_copy(client, self._subclass)

    def recall(self, messages: Iterable[Any], arguments: RecallArguments) -> str:
        """Return the result of a call of the recall tool, from all the messages."""
        return self._recall(ANTHROPIC, listed(messages, "messages"), arguments)

    def _subclass(self, base: Any) -> type:
        """Return a client class that fits a request in `post`.

        Every way to call ends there, once the SDK has made schemas of the tools and of
        the reply's type.
        """
        fit = self._fit_request

        class Unthreaded(base):  # type: ignore[misc]
            @cached_property
            def beta(self) -> Any:
                """By default its `tool_runner` leaves the history to the server."""
                beta = super().beta
                if runner := getattr(beta.messages, "tool_runner", None):
                    beta.messages.tool_runner = partial(runner, thread=False)
                return beta

        class Managed(Unthreaded):
            def post(self, path: str, **request: Any) -> Any:
                if path in _FITTED_PATHS:
                    request = fit(request)
                return super().post(path, **request)

        class AsyncManaged(Unthreaded):
            async def post(self, path: str, **request: Any) -> Any:
                if path in _FITTED_PATHS:
                    request = await to_thread.run_sync(fit, request)
                return await super().post(path, **request)

        return AsyncManaged if issubclass(base, AsyncClient) else Managed

    def _fit_request(self, request: Arguments) -> Arguments:
        """Return the keyword arguments of `post`, with the body fitted."""
        body = request.get("body")
        if not isinstance(body, dict):
            return request
        options = request.get("options", {})
        arguments = body | {"extra_body": options.get("extra_json")}
        fitted = self._fit_arguments(ANTHROPIC, arguments)
        options = options | {"extra_json": fitted.pop("extra_body")}
        return request | {"body": fitted, "options": options}
