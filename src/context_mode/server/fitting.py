"""Reads a proxied request in any format, and fits it to the model's limits."""

import time
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from fastapi import Request

from context_mode.conversation.conversation import MAX_ID_CHARACTERS
from context_mode.conversation.seen_history import Match, best_match
from context_mode.errors import BudgetError, InputError
from context_mode.formats.provider import RequestFields, field_at
from context_mode.llm import encode
from context_mode.messages.values import is_objects
from context_mode.planning.prompt import Prompt
from context_mode.planning.settings import Settings
from context_mode.planning.states import Mode
from context_mode.server.apis import API
from context_mode.server.callers import Caller
from context_mode.server.config import Config
from context_mode.server.errors import malformed
from context_mode.server.limits import UNLIMITED, RequestLimits
from context_mode.server.parsing import parse_request
from context_mode.server.schemas import MAX_MODEL_CHARACTERS
from context_mode.stateless import plan, plan_with, request_for

MODE_HEADER = "X-Context-Mode"

# Claude Code and Codex tell their conversations apart with these.
_SESSION_HEADERS = (
    "x-claude-code-session-id",
    "x-claude-code-agent-id",
    "session-id",
    "thread-id",
)
# This many are enough to need a compaction and a recall.
_WARM_UP_TURNS = 40
_WARM_UP_BUDGET = 500


@dataclass(frozen=True, slots=True)
class ProxiedRequest:
    """A request that has a history, checked only as far as we must read it."""

    api: API
    body: dict[str, Any]
    body_bytes: int
    fields: RequestFields
    model: str | None
    mode: Mode
    # Whose request it is, by the caller's word, so that they can be deleted.
    user: str | None
    # Work is shared only among requests with the same key, user and session.
    scope: Hashable
    match: Match  # with the history of an earlier request

    @property
    def unread_bytes(self) -> int:
        """About how much of the history has not been planned before."""
        length = len(self.fields.history)
        return self.body_bytes * (length - self.match.shared) // length


def read_request(
    api: API, plain: bytes, http: Request, caller: Caller, config: Config
) -> ProxiedRequest | None:
    """Read a request, or return None if the provider holds its history."""
    codec = api.codec
    body = parse_request(plain, codec.history_field, caller.scope)
    for name in ("tools", "functions"):
        if not is_objects(body.get(name) or []):
            raise malformed("it must be a list of objects", name)
    fields = codec.read_request(body)
    if fields is None or (api.history_is_optional and not fields.history):
        return None
    if not fields.history:
        raise malformed("it must be a list of one message or more", codec.history_field)

    user = _read_user(api, body)
    session = [http.headers.get(name) for name in _SESSION_HEADERS]
    scope = (caller.scope, hash((user, str(body.get("user")), *session)))
    model = _read_model(http.path_params.get("model", fields.model))
    return ProxiedRequest(
        api=api,
        body=body,
        body_bytes=len(plain),
        fields=fields,
        model=model or config.model,
        mode=_read_mode(http.headers.get(MODE_HEADER, config.mode)),
        user=user,
        scope=scope,
        match=best_match(fields.history, codec, scope),
    )


@dataclass(frozen=True, slots=True)
class FittedRequest:
    prompt: Prompt
    is_shortened: bool
    new_body: bytes | None  # None when the request goes on as it came
    build_seconds: float


def fit(
    request: ProxiedRequest, limits: RequestLimits, config: Config
) -> FittedRequest:
    """Fit a request. A long history takes seconds, so call this in a thread."""
    started = time.perf_counter()
    prompt = _prompt_within(request, limits, config)
    if prompt is None:
        return unfitted(request, limits, config, started)

    is_shortened = _differs(prompt, request)
    new_body = None
    if is_shortened and not config.observe:
        codec = request.api.codec
        body = codec.write_request(request.body, prompt.messages, prompt.system)
        new_body = encode(body)
    return FittedRequest(prompt, is_shortened, new_body, time.perf_counter() - started)


def unfitted(
    request: ProxiedRequest, limits: RequestLimits, config: Config, started: float
) -> FittedRequest:
    """Count a request as it came. `started` is when the work on it began."""
    prompt = _plan(replace(request, mode=Mode.FULL), limits, config, UNLIMITED)
    return FittedRequest(prompt, False, None, time.perf_counter() - started)


def warm_up(config: Config) -> None:
    """Load the tokenizer and the word lists, so that no request waits for them."""
    question = {"role": "user", "content": "Always ask: where is order 1042?"}
    answer = {"role": "assistant", "content": "Order 1042 is on its way."}
    history = [question, answer] * _WARM_UP_TURNS + [question]
    plan(history, _WARM_UP_BUDGET, model=config.model, tokenizer=config.tokenizer)


def _prompt_within(
    request: ProxiedRequest, limits: RequestLimits, config: Config
) -> Prompt | None:
    """Return the fitted prompt, or None if the upstream must judge the request."""
    if not limits.is_known:
        return None
    try:
        return limits.fit(partial(_plan, request, limits, config))
    except BudgetError:
        # A learned window may be a guess, so we refuse nothing on its word.
        if limits.is_learned or config.observe:
            return None
        raise


def _plan(
    request: ProxiedRequest, limits: RequestLimits, config: Config, budget: int
) -> Prompt:
    codec = request.api.codec
    history = request.fields.history
    asked = request_for(request.fields)
    # The budget has allowed for the reply already.
    asked.max_tokens = None
    # If the history fits, its order is between the caller and the upstream.
    asked.mend = False
    settings = Settings(
        model=request.model,
        budget=budget,
        mode=request.mode,
        margin=limits.margin,
        tokenizer=config.tokenizer,
        cache_marks=config.cache_marks,
    )
    try:
        return plan_with(codec, history, settings, asked, request.scope, is_frozen=True)
    except InputError as error:
        raise malformed(str(error), codec.history_field) from None


def _differs(prompt: Prompt, request: ProxiedRequest) -> bool:
    """Tell whether a prompt is other than the history, its system message aside."""
    history = request.fields.history
    if prompt.system is not None:
        history = history[1:]
    return prompt.messages != history


def _read_user(api: API, body: dict[str, Any]) -> str | None:
    for path in api.user_fields:
        name = field_at(body, *path.split("."))
        if isinstance(name, str) and 0 < len(name) <= MAX_ID_CHARACTERS:
            return name
    return None


def _read_model(model: object) -> str | None:
    if model is None:
        return None
    if not isinstance(model, str):
        raise malformed("it must be a string", "model")
    return model[:MAX_MODEL_CHARACTERS]


def _read_mode(name: str) -> Mode:
    try:
        return Mode(name.lower())
    except ValueError:
        problem = f"this header must be one of {', '.join(Mode)}"
        raise malformed(problem, MODE_HEADER) from None
