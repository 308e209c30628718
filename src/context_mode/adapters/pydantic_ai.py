"""A capability for Pydantic AI."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from context_mode.adapters.adapter import Adapter
from context_mode.errors import MissingExtraError
from context_mode.formats.chat import CHAT
from context_mode.formats.provider import RequestFields
from context_mode.messages.values import Payload
from context_mode.planning.caching import MARKED
from context_mode.planning.lookup import RECALL_DESCRIPTION, RECALL_PARAMETERS
from context_mode.planning.prompt import Prompt
from context_mode.strategies.protocols import RECALL_NAME

try:
    from anyio import to_thread
    from pydantic_ai import FunctionToolset, RunContext, Tool
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.messages import CachePoint, UserPromptPart
    from pydantic_ai.models import ModelRequestContext, ModelRequestParameters

    from context_mode.adapters.pydantic_codec import PYDANTIC
    from context_mode.adapters.pydantic_history import PartHistory
except ImportError as error:
    raise MissingExtraError("pydantic-ai") from error


class ContextCapability(Adapter, AbstractCapability[Any]):
    """Fits each request of an agent. `all_messages()` keeps the whole history.

    Use it as `Agent(model, capabilities=[ContextCapability(budget=8000)])`.
    """

    # The base is a dataclass, whose comparison would make all our instances equal.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __init__(
        self, budget: int | None = None, *, recall: bool = False, **options: Any
    ) -> None:
        super().__init__(budget, **options)
        self._toolset: FunctionToolset[Any] | None = None
        if recall:
            self._toolset = FunctionToolset([self._recall_tool()], id="context-mode")

    def get_toolset(self) -> FunctionToolset[Any] | None:
        return self._toolset

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        return await to_thread.run_sync(self._fit_request, request_context)

    def _fit_request(self, request: ModelRequestContext) -> ModelRequestContext:
        history = PartHistory(request.messages)
        instructions = [*history.system_prompts, *_instructions(request)]
        settings = {**(request.model.settings or {}), **(request.model_settings or {})}
        fields = RequestFields(
            history=history.parts,
            model=_model_name(request),
            instructions="\n\n".join(instructions),
            tools=_schemas(request.model_request_parameters),
            max_tokens=settings.get("max_tokens"),
        )
        may_mark = not _has_hour_long_cache(settings, history.parts)
        parts, prompt = self._fit(PYDANTIC, fields, may_mark=may_mark)
        if _ends_in_marked_loop(prompt) and not _cache_settings(settings):
            # A tool's result can't hold a CachePoint, but this setting marks the end.
            cached: Any = {**(request.model_settings or {}), "cache": True}
            request = replace(request, model_settings=cached)
        # A new list, since what is added to the given one goes to the stored history.
        return replace(request, messages=history.messages_of(parts, prompt.origins))

    def _recall_tool(self) -> Tool[Any]:
        def recall(ctx: RunContext[Any], /, **arguments: Any) -> str:
            return self._recall(PYDANTIC, PartHistory(ctx.messages).parts, arguments)

        return Tool.from_schema(
            recall, RECALL_NAME, RECALL_DESCRIPTION, RECALL_PARAMETERS, takes_ctx=True
        )


def _model_name(request: ModelRequestContext) -> str:
    name = request.model.model_name
    if name.startswith("fallback:"):
        # It lists several models. What follows a slash would pass for the only one.
        return name.replace("/", ":")
    return name


def _cache_settings(settings: Mapping[str, Any]) -> list[Any]:
    """Return the values of `cache`, and of its likes for single providers."""
    return [value for name, value in settings.items() if "cache" in name.split("_")]


def _has_hour_long_cache(settings: Mapping[str, Any], parts: list[Any]) -> bool:
    """Tell whether a marker of ours could come before one that lasts longer.

    Anthropic refuses that.
    """
    for value in _cache_settings(settings):
        if isinstance(value, Mapping):
            value = value.get("retention")
        if value == "1h":
            return True
    for part in parts:
        has_items = type(part) is UserPromptPart and not isinstance(part.content, str)
        if has_items and CachePoint(ttl="1h") in part.content:
            return True
    return False


def _ends_in_marked_loop(prompt: Prompt) -> bool:
    if not any(MARKED in origin.edits for origin in prompt.origins):
        return False
    return PYDANTIC.read(prompt.messages[-1]).role == "tool"


def _instructions(request: ModelRequestContext) -> list[str]:
    parameters = request.model_request_parameters
    instructions = [part.content for part in parameters.instruction_parts or ()]
    if parameters.output_mode == "prompted":
        default = request.model.profile.get("prompted_output_template")
        instructions.append(parameters.prompted_output_template or default or "")
    return instructions


def _schemas(parameters: ModelRequestParameters) -> list[Payload]:
    schemas = [
        CHAT.tool(tool.name, tool.description or "", tool.parameters_json_schema)
        for tool in parameters.declared_tool_defs.values()
    ]
    if parameters.output_object:
        schemas.append(parameters.output_object.json_schema)
    return schemas
