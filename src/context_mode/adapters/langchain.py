"""A middleware for LangChain's agents, which also serves hand-built LangGraph nodes."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

from context_mode.adapters.adapter import Adapter
from context_mode.errors import MissingExtraError
from context_mode.formats import markers
from context_mode.formats.provider import RequestFields
from context_mode.messages.editing import concatenate
from context_mode.messages.models import CLAUDE_MARKER
from context_mode.planning.lookup import RECALL_DESCRIPTION, RECALL_PARAMETERS
from context_mode.strategies.protocols import RECALL_NAME

try:
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
    from langchain.agents.structured_output import ToolStrategy
    from langchain.tools import ToolRuntime
    from langchain_core.messages import (
        BaseMessage,
        SystemMessage,
        ToolMessage,
        convert_to_messages,
    )
    from langchain_core.tools import StructuredTool
    from langchain_core.utils.function_calling import convert_to_openai_tool

    from context_mode.adapters.langchain_codec import LANGCHAIN
except ImportError as error:
    raise MissingExtraError("langchain") from error

_OPENROUTER = "openrouter.ai"

# The integrations don't agree on what to call these.
_MODEL_FIELDS = ("model_name", "model", "model_id", "deployment_name")
_OUTPUT_LIMIT_FIELDS = (
    "max_completion_tokens",
    "max_tokens",
    "max_output_tokens",
    "num_predict",
)


class ContextMiddleware(Adapter, AgentMiddleware[Any, Any, Any]):
    """Fits each request of an agent. The agent's state keeps the whole history.

    Use it as `create_agent(model, middleware=[ContextMiddleware(budget=8000)])`.
    """

    def __init__(
        self, budget: int | None = None, *, recall: bool = False, **options: Any
    ) -> None:
        super().__init__(budget, **options)
        self.tools = [self.recall_tool] if recall else []

    def wrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], ModelResponse[Any]],
    ) -> ModelResponse[Any]:
        return handler(self._fit_request(request))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        fitted = await asyncio.to_thread(self._fit_request, request)
        return await handler(fitted)

    def fit(
        self, messages: Iterable[Any], model: object = None, tools: Sequence[Any] = ()
    ) -> list[Any]:
        """Return the messages to send, for a node that calls the model itself.

        Pass the model without `bind_tools`.
        """
        fields = _request_fields(_as_messages(messages), model, {}, tools)
        fitted, _ = self._fit(LANGCHAIN, fields)
        return fitted

    @property
    def recall_tool(self) -> StructuredTool:
        """A tool with which the model searches the `messages` of the graph's state."""

        def recall(runtime: ToolRuntime[Any, Any], **arguments: Any) -> str:
            history = _as_messages(runtime.state["messages"])
            return self._recall(LANGCHAIN, history, arguments)

        return StructuredTool(
            name=RECALL_NAME,
            description=RECALL_DESCRIPTION,
            args_schema=RECALL_PARAMETERS,
            func=recall,
        )

    def _fit_request(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        tools = [*request.tools, *_output_schemas(request.response_format)]
        fields = _request_fields(
            request.messages, request.model, request.model_settings, tools
        )
        system = request.system_message
        if system:
            fields = fields._replace(instructions=system.text)
        messages, _ = self._fit(LANGCHAIN, fields)

        # Strict chat templates refuse a second system message.
        opens_with_system = messages and isinstance(messages[0], SystemMessage)
        if system and opens_with_system and messages != request.messages:
            system = _join_system_messages(system, messages.pop(0))
        _settle_markers(request, system, messages)
        return request.override(
            system_message=system,
            messages=messages,
            model_settings=_with_marker_at_end(request, messages),
        )


def _with_marker_at_end(
    request: ModelRequest[Any], messages: list[Any]
) -> dict[str, Any]:
    """Return the model's settings, with the marker that `ChatOpenAI` would drop.

    It drops Claude's from a tool message. OpenRouter takes one at the top of the body
    for one on the last block. Other gateways may refuse that.
    """
    settings = request.model_settings
    base_url = getattr(request.model, "openai_api_base", None)
    if not (messages and isinstance(messages[-1], ToolMessage) and base_url):
        return settings
    if urlsplit(base_url).hostname != _OPENROUTER:
        return settings
    if not markers.has_ours(messages[-1].content, CLAUDE_MARKER):
        return settings
    given = settings.get("extra_body") or getattr(request.model, "extra_body", None)
    marker = {CLAUDE_MARKER: markers.new_marker(CLAUDE_MARKER)}
    return settings | {"extra_body": marker | dict(given or {})}


def _settle_markers(
    request: ModelRequest[Any], system: SystemMessage | None, messages: list[Any]
) -> None:
    """Let our cache marker give way to those that the request has elsewhere."""
    tools = [getattr(tool, "extras", tool) for tool in request.tools]
    contents = [message.content for message in (system, *messages) if message]
    settings = getattr(request.model, "model_kwargs", None) or {}
    settings = settings | request.model_settings
    markers.settle([tools, contents, {CLAUDE_MARKER: settings.get(CLAUDE_MARKER)}])


def _as_messages(given: Iterable[Any]) -> list[Any]:
    messages = list(given)
    # This is far quicker than converting, which looks at each message.
    kinds = set(map(type, messages))
    if all(issubclass(kind, BaseMessage) for kind in kinds):
        return messages
    return convert_to_messages(messages)


def _request_fields(
    history: list[Any], model: object, settings: Mapping[str, Any], tools: Sequence[Any]
) -> RequestFields:
    return RequestFields(
        history=history,
        model=_find_setting(model, settings, _MODEL_FIELDS, str),
        tools=[_tool_schema(tool) for tool in tools],
        max_tokens=_find_setting(model, settings, _OUTPUT_LIMIT_FIELDS, int),
    )


def _find_setting(
    model: object, settings: Mapping[str, Any], names: Sequence[str], kind: type
) -> object:
    """Return the first value with one of these names. The request wins."""
    values = [settings.get(name) for name in names]
    values += [getattr(model, name, None) for name in names]
    return next((value for value in values if isinstance(value, kind)), None)


def _tool_schema(tool: Any) -> dict[str, Any]:
    if isinstance(tool, dict):
        return tool
    return convert_to_openai_tool(tool)


def _output_schemas(strategy: Any) -> list[Any]:
    if strategy is None:
        return []
    if not isinstance(strategy, ToolStrategy):
        strategy = ToolStrategy(strategy.schema)
    return [spec.json_schema for spec in strategy.schema_specs]


def _join_system_messages(first: SystemMessage, second: SystemMessage) -> Any:
    message = LANGCHAIN.read(first)
    parts = concatenate([message.parts, LANGCHAIN.read(second).parts])
    return LANGCHAIN.with_parts(message, parts).payload
