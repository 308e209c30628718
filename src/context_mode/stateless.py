"""`fit`, `fit_request`, `plan` and `recall`: planning for a list that you keep."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Unpack

from context_mode.conversation.seen_history import Times, seen_history
from context_mode.errors import InputError, SettingsError
from context_mode.formats import CODECS, Codec, codec_named
from context_mode.formats.detection import format_of, format_of_request
from context_mode.formats.provider import RequestFields
from context_mode.messages.values import Payload, listed
from context_mode.options import FitOptions, RecallOptions, RequestOptions
from context_mode.planning import lookup
from context_mode.planning.planner import Planner
from context_mode.planning.prompt import Prompt
from context_mode.planning.request import Request, accept_documents, accept_tools
from context_mode.planning.settings import Settings, settings_from
from context_mode.text.times import Time, seconds

_CALL_OPTIONS = FitOptions.__optional_keys__ - Settings.__dataclass_fields__.keys()


def fit(
    history: Iterable[Any], budget: int | None = None, **options: Unpack[FitOptions]
) -> list[Any]:
    """Return a new list that fits the budget, in the format of the history."""
    settings = _settings_of(budget, options)
    prompt = _plan(history, settings, options)
    if not CODECS[prompt.format].system_apart:
        return prompt.messages
    problem = (
        f"the {prompt.format} format has the system prompt outside the list, and fit "
        "returns only the list. Use fit_request, or plan and its .system"
    )
    if settings.system or settings.rules_in == "system":
        name = "system=" if settings.system else 'rules_in="system"'
        raise SettingsError(f"fit can't take {name} here: {problem}")
    if prompt.system is not None:
        raise InputError(f"the history holds a system prompt, but {problem}")
    return prompt.messages


def plan(
    history: Iterable[Any], budget: int | None = None, **options: Unpack[FitOptions]
) -> Prompt:
    """Return the prompt for a list of dicts or SDK objects, which is left as it is."""
    return _plan(history, _settings_of(budget, options), options)


def fit_request(
    body: Mapping[str, Any],
    budget: int | None = None,
    **options: Unpack[RequestOptions],
) -> Payload:
    """Return a new request body that fits, with all its other fields as they were.

    The model, the system prompt, the tools and the output limit are read from the body.
    A request whose history is held by the provider is returned unchanged.
    """
    if not isinstance(body, Mapping):
        raise InputError(
            f"the request must be an object, not {type(body).__name__}; "
            "for a list of messages, use fit"
        )
    if "tools" in options:
        raise SettingsError(
            "fit_request reads the tools from the request: put them there"
        )
    codec = codec_named(_request_format(body, options))
    fields = codec.read_request(body)
    if fields is None:
        return dict(body)
    if not (options.get("model") or _named_model(options.get("settings"))):
        options["model"] = model_name(fields.model)
    settings = _settings_of(budget, options)
    request = _request_of(options, fields)
    times = _accept_times(options.get("times"), fields.history)
    scope = options.get("scope")
    prompt = plan_with(codec, fields.history, settings, request, scope, times)
    return codec.write_request(body, prompt.messages, prompt.system)


def recall(
    history: Iterable[Any],
    arguments: str | Mapping[str, Any],
    **options: Unpack[RecallOptions],
) -> str:
    """Return the result of a call of the recall tool.

    Pass the whole history, and the settings that `fit` gets.
    """
    chosen: dict[str, Any] = dict(options)
    scope = chosen.pop("scope", None)
    settings = settings_from(chosen.pop("settings", None), chosen)
    messages = listed(history, "the history")
    return recall_with(_chosen_codec(settings), messages, settings, arguments, scope)


def plan_with(
    codec: Codec | None,
    history: list[Any],
    settings: Settings,
    request: Request,
    scope: Hashable = None,
    times: Times = None,
    *,
    is_frozen: bool = False,
) -> Prompt:
    """Return the prompt for a history in any codec's format, or with None, its own."""
    scope = _accept_scope(scope)
    with seen_history(history, times, codec, scope, is_frozen=is_frozen) as seen:
        prompt = Planner(seen.log.index(settings), settings, request).prompt()
        prompt.lineage = seen.lineage
        return prompt


def recall_with(
    codec: Codec | None,
    history: list[Any],
    settings: Settings,
    arguments: str | Mapping[str, Any],
    scope: Hashable = None,
) -> str:
    with seen_history(history, None, codec, _accept_scope(scope)) as seen:
        return lookup.answer(seen.log.index(settings), settings, arguments)


def request_for(fields: RequestFields) -> Request:
    """Return the planner's request for what was read from a provider's."""
    request = Request(
        tools=accept_tools(fields.tools),
        instructions=fields.instructions,
        as_given=True,
    )
    # To some servers, -1 means that there is no limit.
    if isinstance(fields.max_tokens, int) and fields.max_tokens > 0:
        request.max_tokens = fields.max_tokens
    return request


def model_name(model: object) -> str | None:
    if not isinstance(model, str | None):
        raise InputError(f'"model" must be a string, not {type(model).__name__}')
    return model or None


def _plan(history: Iterable[Any], settings: Settings, options: FitOptions) -> Prompt:
    messages = listed(history, "the history")
    fields = RequestFields(messages, tools=accept_tools(options.get("tools")))
    request = _request_of(options, fields)
    times = _accept_times(options.get("times"), messages)
    codec = _chosen_codec(settings)
    return plan_with(codec, messages, settings, request, options.get("scope"), times)


def _settings_of(budget: int | None, options: Mapping[str, Any]) -> Settings:
    named = {name: options[name] for name in options if name not in _CALL_OPTIONS}
    return settings_from(options.get("settings"), named | {"budget": budget})


def _named_model(settings: Settings | None) -> str | None:
    return settings.model if settings else None


def _request_of(options: RequestOptions, fields: RequestFields) -> Request:
    request = request_for(fields)
    request.documents = accept_documents(options.get("documents"))
    request.takes_documents = options.get("documents") is not None
    request.mend = options.get("mend", True)
    if options.get("max_tokens") is not None:
        request.max_tokens = options["max_tokens"]
    if options.get("now") is not None:
        request.now = seconds(options["now"], "now")
    return request


def _chosen_codec(settings: Settings) -> Codec | None:
    return codec_named(settings.format) if settings.format else None


def _request_format(body: Mapping[str, Any], options: RequestOptions) -> str:
    settings = options.get("settings")
    chosen = options.get("format") or (settings and settings.format)
    if name := chosen or format_of_request(body):
        return name
    messages = body["messages"]
    if isinstance(messages, Sequence) and format_of(messages) == "anthropic":
        return "anthropic"
    return "chat"


def _accept_times(times: Sequence[Time | None] | None, history: list[Any]) -> Times:
    if times is None:
        return None
    if len(times) != len(history):
        raise InputError(
            f"there are {len(times)} times for {len(history)} messages; "
            "give one for each"
        )
    return [None if at is None else seconds(at, "a time") for at in times]


def _accept_scope(scope: object) -> Hashable:
    if not isinstance(scope, Hashable):
        kind = type(scope).__name__
        raise SettingsError(
            f"scope must be hashable, such as a caller's id, not {kind}"
        )
    return scope
