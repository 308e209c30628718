"""One proxied model call: fit the request, relay the reply, and learn from it."""

import logging
import time
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from functools import partial

from fastapi import Request

from context_mode.errors import BudgetError, InputError
from context_mode.llm import Endpoint, ModelError, Reply
from context_mode.llm.replies import ResponseReader
from context_mode.llm.transport import AsyncResponse
from context_mode.llm.usage import Usage
from context_mode.server import relay
from context_mode.server.apis import API
from context_mode.server.bodies import RequestBody
from context_mode.server.callers import Caller
from context_mode.server.errors import APIError
from context_mode.server.exchange import REFUSED, Exchange, Failure
from context_mode.server.fitting import (
    FittedRequest,
    ProxiedRequest,
    fit,
    read_request,
    unfitted,
)
from context_mode.server.limits import UNLIMITED, LearnedLimits, RequestLimits
from context_mode.server.recording import record_exchange
from context_mode.server.relayed_reply import RelayedReply
from context_mode.server.responses import Header, ResponseWriter
from context_mode.server.services import Services
from context_mode.server.upstreams import Upstream

logger = logging.getLogger("context_mode")

# A body up to this size is read on the event loop: in 0.2 ms, or 2 ms if it is new. A
# larger one goes to a thread, which is slower but holds up no other request.
_MOST_BYTES_READ_AT_ONCE = 256_000
# These describe the body that the caller sent, not a fitted one.
_BODY_HEADERS = (b"content-encoding", b"content-md5", b"content-digest")


@dataclass(frozen=True, slots=True)
class ProxyCall:
    """A request as it came, and where it is bound."""

    services: Services
    http: Request
    body: RequestBody
    caller: Caller
    upstream: Upstream

    def send(
        self, headers: list[Header], body: bytes
    ) -> AbstractAsyncContextManager[AsyncResponse]:
        client = self.services.clients[self.upstream]
        target = relay.upstream_target(self.http, client.endpoint)
        return client.request(self.http.method, target, headers, body)


async def pass_through(call: ProxyCall, writer: ResponseWriter) -> None:
    """Relay a request and its response, and read neither."""
    headers = relay.request_headers(call.http, call.caller)
    with relay.reporting_failures(writer, call.upstream, call.services.metrics):
        async with call.send(headers, call.body.raw) as response:
            await relay.copy_response(response, writer)


async def fit_and_relay(
    call: ProxyCall, api: API, writer: ResponseWriter, *, only_counts: bool
) -> None:
    """Relay a call to a model, or one that `only_counts` the tokens of such a call."""
    services = call.services
    turn = None
    try:
        turn = await _prepare_turn(call, api, only_counts)
    except (APIError, InputError) as error:
        if not services.config.observe:
            raise
        logger.warning("without --observe, a request would be refused: %s", error)
    except BudgetError:
        # Clients ask for the count of a text precisely to learn that it is too long.
        if not only_counts:
            raise

    if turn is None:
        await pass_through(call, writer)
        return
    with relay.reporting_failures(writer, call.upstream, services.metrics):
        if only_counts:
            await turn.relay_count(writer)
        else:
            await turn.relay_reply(writer)


async def _prepare_turn(
    call: ProxyCall, api: API, only_counts: bool
) -> "ProxyTurn | None":
    """Read and fit a request. Return None if the provider holds its history."""
    services = call.services
    plain = call.body.plain
    read = partial(read_request, api, plain, call.http, call.caller, services.config)
    if len(plain) <= _MOST_BYTES_READ_AT_ONCE:
        request = read()
    else:
        request = await services.parsing.run(len(plain), read)
    if request is None:
        return None

    learned = LearnedLimits()
    if request.match.lineage is not None:
        learned = services.limits.learned_of(request.match.lineage, request.model)
    if not request.match.continues:
        learned = learned.after_edit()
    max_tokens = request.fields.max_tokens
    limits = await services.limits.for_model(
        call.upstream, call.caller, request.model, max_tokens, request.user, learned
    )
    turn = ProxyTurn(call, request, limits)
    try:
        await turn.fit()
    except BudgetError as error:
        if not only_counts:
            await turn.record_refusal(error)
        raise
    return turn


class ProxyTurn:
    """A request that has been read. Call `fit`, and then one of the relay methods."""

    _fitted: FittedRequest

    def __init__(
        self, call: ProxyCall, request: ProxiedRequest, limits: RequestLimits
    ) -> None:
        self._services = call.services
        self._call = call
        self._request = request
        self._limits = limits
        self._is_observed = call.services.config.observe
        self._sent_at = time.perf_counter()
        self._is_recorded = False  # of the attempt under way

    async def fit(self) -> None:
        services = self._services
        work = partial(fit, self._request, self._limits, services.config)
        self._fitted = await services.planning.run(self._request.unread_bytes, work)
        services.limits.keep(self._fitted.prompt.lineage, self._limits)

    async def relay_count(self, writer: ResponseWriter) -> None:
        async with self._send() as response:
            await relay.copy_response(response, writer, self._our_headers())

    async def relay_reply(self, writer: ResponseWriter) -> None:
        try:
            if not await self._attempt(writer, may_retry=True):
                self._services.metrics.count_fault("overflow")
                await self._attempt(writer, may_retry=False)
        except ModelError as error:
            if not self._is_recorded:
                self._record(self._fitted, failure=_failure_of(error))
            raise

    async def record_refusal(self, error: BudgetError) -> None:
        config = self._services.config
        started = time.perf_counter()
        work = partial(unfitted, self._request, self._limits, config, started)
        whole = await self._services.planning.run(0, work)
        self._record(whole, failure=Failure(REFUSED, 400, str(error)))

    async def _attempt(self, writer: ResponseWriter, *, may_retry: bool) -> bool:
        """Call the upstream and relay its response, or return False to try again."""
        self._sent_at = time.perf_counter()
        self._is_recorded = False
        fitted = self._fitted
        api = self._request.api
        async with self._send() as response:
            reader = ResponseReader(
                response.status,
                response.headers,
                # This endpoint knows the caller's key, and so can hide it in errors.
                Endpoint(self._call.upstream.url, self._call.caller.key),
                asked_to_stream=bool(self._request.body.get("stream")),
                format=api.codec.name,
            )
            reply = RelayedReply(api, response, reader, writer, self._our_headers())
            await reply.read_opening()

            error = reader.opening_error()
            if error and self._learn_from(error) and may_retry and not writer.started:
                await self.fit()
                if self._fitted.new_body not in (None, fitted.new_body):
                    self._record(fitted, failure=_failure_of(error))
                    return False

            try:
                await reply.relay_answer()
            finally:
                # Clients hang up as soon as they have the last event.
                if reader.done and writer.started:
                    self._conclude(reader, fitted)
            await reply.relay_rest()
        return True

    def _send(self) -> AbstractAsyncContextManager[AsyncResponse]:
        call = self._call
        body = call.body.raw
        replaced = [b"accept-encoding"]
        if self._fitted.new_body is not None:
            body = self._fitted.new_body
            replaced += _BODY_HEADERS
        headers = relay.request_headers(call.http, call.caller, without=replaced)
        headers.append((b"accept-encoding", _readable_encodings(call.http)))
        return call.send(headers, body)

    def _learn_from(self, error: ModelError) -> bool:
        """Learn from an overflow of our prompt, and tell whether there was one."""
        if error.overflow is None or self._is_observed:
            return False
        self._limits.learn_from_overflow(error.overflow, self._fitted.prompt)
        return True

    def _conclude(self, reader: ResponseReader, fitted: FittedRequest) -> None:
        try:
            reply = reader.any_reply()
        except ModelError as error:
            self._services.metrics.count_fault(error.kind)
            if reader.opening_error() is None:
                # It came too late to try again, but not too late to learn from.
                self._learn_from(error)
            self._record(fitted, failure=_failure_of(error))
            return

        # When we only observe, the upstream has not counted our prompt.
        is_counted = fitted.new_body is not None or not fitted.is_shortened
        counted = fitted.prompt if is_counted else None
        usage = self._limits.learn_from_usage(reply.usage, counted)
        usage.warn_if_truncated(fitted.prompt, "--window")
        self._record(fitted, reply, usage)

    def _record(
        self,
        fitted: FittedRequest,
        reply: Reply | None = None,
        usage: Usage | None = None,
        failure: Failure | None = None,
    ) -> None:
        request = self._request
        exchange = Exchange(
            format=request.api.codec.name,
            model=request.model,
            user=request.user,
            scope=request.scope,
            follows=request.match.lineage,
            instructions=request.fields.instructions,
            tools=request.fields.tools,
            request_bytes=request.body_bytes,
            observed=self._is_observed,
            prompt=fitted.prompt,
            is_shortened=fitted.is_shortened,
            build_seconds=fitted.build_seconds,
            latency_seconds=time.perf_counter() - self._sent_at,
            usage=usage or Usage(),
            failure=failure,
        )
        if reply is not None:
            exchange.reply_text = reply.text

        self._is_recorded = True
        bills = self._services.totals.add(exchange, time.monotonic())
        self._services.metrics.count_bills(bills)
        record_exchange(self._services, exchange)

    def _our_headers(self) -> list[Header]:
        prompt = self._fitted.prompt
        figures = {
            "tokens-before": prompt.tokens,
            "tokens-after": prompt.tokens,
            "budget": prompt.budget,
            "state": prompt.state,
        }
        if self._fitted.is_shortened:
            figures["tokens-before"] = prompt.raw_tokens
        if prompt.budget == UNLIMITED:
            figures["budget"] = "unknown"
        if self._is_observed:
            figures["observed"] = "true"
        return [
            (relay.OUR_PREFIX + f"-{name}".encode(), str(value).encode())
            for name, value in figures.items()
        ]


def _failure_of(error: ModelError) -> Failure:
    message = error.cause
    if error.server_message:
        message += f": {error.server_message}"
    return Failure(error.kind, error.status, message)


def _readable_encodings(http: Request) -> bytes:
    """Return those of the caller's encodings that we can read too."""
    readable = []
    for offer in http.headers.get("accept-encoding", "").split(","):
        offer = offer.strip()
        if offer.lower().startswith(("gzip", "identity")):
            readable.append(offer)
    return ", ".join(readable).encode("latin-1") or b"identity"
