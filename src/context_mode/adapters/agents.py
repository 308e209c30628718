"""A `call_model_input_filter` for the OpenAI Agents SDK."""

import asyncio
from contextvars import ContextVar
from typing import Any

from context_mode.adapters.adapter import Adapter
from context_mode.errors import MissingExtraError
from context_mode.formats.provider import RequestFields
from context_mode.formats.responses import ResponsesCodec
from context_mode.messages.models import CLAUDE_MARKER
from context_mode.messages.values import Payload
from context_mode.planning.lookup import RECALL_DESCRIPTION, RECALL_PARAMETERS
from context_mode.strategies.protocols import RECALL_NAME

try:
    from agents import (
        Agent,
        AgentOutputSchema,
        AgentOutputSchemaBase,
        FunctionTool,
        RunContextWrapper,
        handoff,
    )
    from agents.models import get_default_model
    from agents.run import CallModelData, ModelInputData
except ImportError as error:
    raise MissingExtraError("agents") from error

# The SDK doesn't show a tool the history. It runs tools in the task that called the
# filter, so each run sees its own value here.
_history: ContextVar[list[Any]] = ContextVar("context_mode_history")


class _AgentsCodec(ResponsesCodec):
    # The SDK drops Claude's marker from every item, and passes on OpenAI's. LiteLLM and
    # OpenRouter, through which it reaches Claude, turn that into Claude's.
    converts_markers = True


_CODEC = _AgentsCodec()


class ContextFilter(Adapter):
    """Fits each request of a run. Sessions and results keep the whole history.

    Use it as `RunConfig(call_model_input_filter=ContextFilter(budget=8000))`.
    """

    async def __call__(self, data: CallModelData[Any]) -> ModelInputData:
        given = data.model_data
        agent = data.agent
        _history.set(given.input)
        if _continues_stored_history(given.input):
            return given
        tools = await _tool_schemas(agent, data.context)
        fields = RequestFields(
            history=given.input,
            model=_model_name(agent),
            instructions=given.instructions,
            tools=[*tools, *_handoff_schemas(agent), *_output_schemas(agent)],
            max_tokens=agent.model_settings.max_tokens,
        )
        may_mark = not _asks_for_caching(agent)
        items, _ = await asyncio.to_thread(self._fit, _CODEC, fields, may_mark=may_mark)
        return ModelInputData(input=items, instructions=given.instructions)

    @property
    def recall_tool(self) -> FunctionTool:
        """A tool with which the model searches the history, or reads a result again."""

        async def recall(_: object, arguments: str) -> str:
            history = _history.get([])
            return await asyncio.to_thread(self._recall, _CODEC, history, arguments)

        return FunctionTool(
            RECALL_NAME,
            RECALL_DESCRIPTION,
            RECALL_PARAMETERS,
            recall,
            strict_json_schema=False,
        )


def _continues_stored_history(items: list[Any]) -> bool:
    """Tell whether these are only the results of calls that the server holds."""
    for number, item in enumerate(items, 1):
        message = _CODEC.read(_CODEC.accept(item, number))
        if message.role not in ("tool", "other"):
            return False
    return bool(items)


def _asks_for_caching(agent: Agent[Any]) -> bool:
    """Tell whether a gateway is told to add markers, which ours could clash with."""
    settings = agent.model_settings
    return CLAUDE_MARKER in repr([settings.extra_body, settings.extra_args])


def _model_name(agent: Agent[Any]) -> str | None:
    model = agent.model or get_default_model()
    if isinstance(model, str):
        return model
    return getattr(model, "model", None)


async def _tool_schemas(agent: Agent[Any], context: object) -> list[Payload]:
    """Return the schemas of all tools. Only the runner knows which are enabled."""
    tools = list(agent.tools)
    if agent.mcp_servers:
        tools += await agent.get_mcp_tools(RunContextWrapper(context))
    schemas = []
    for tool in tools:
        # A hosted tool has only a name.
        description = getattr(tool, "description", "")
        parameters = getattr(tool, "params_json_schema", {})
        schemas.append(_CODEC.tool(tool.name, description, parameters))
    return schemas


def _handoff_schemas(agent: Agent[Any]) -> list[Payload]:
    schemas = []
    for target in agent.handoffs:
        if isinstance(target, Agent):
            target = handoff(target)
        schema = _CODEC.tool(
            target.tool_name, target.tool_description, target.input_json_schema
        )
        schemas.append(schema)
    return schemas


def _output_schemas(agent: Agent[Any]) -> list[Payload]:
    output: Any = agent.output_type
    if output is None:
        return []
    if not isinstance(output, AgentOutputSchemaBase):
        output = AgentOutputSchema(output)
    if output.is_plain_text():
        return []
    return [_CODEC.tool(output.name(), "", output.json_schema())]
