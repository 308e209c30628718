"""Records a proxied call: for the log, the metrics, the dashboard and the store."""

import logging
import time

from context_mode.errors import ContextModeError
from context_mode.llm.usage import TurnRecord
from context_mode.server.calls import ModelCall, position_of
from context_mode.server.exchange import REFUSED, Exchange
from context_mode.server.kept_proxied import store_call
from context_mode.server.proxied import CallText, History, ProxiedCall, ProxySession
from context_mode.server.sent_prompts import SentPrompt
from context_mode.server.services import Services

logger = logging.getLogger("context_mode")


def record_exchange(services: Services, exchange: Exchange) -> None:
    """Record a call that is over. Call this on the event loop."""
    prompt = exchange.prompt
    reply = exchange.reply_text if exchange.failure is None else None
    history = History(prompt.entries, exchange.instructions)
    scope = exchange.scope, exchange.format
    session = services.proxied.advance(scope, history, reply)
    session.model = exchange.model
    session.user = exchange.user
    record = TurnRecord.of(
        session.id,
        prompt,
        exchange.reply_text,
        exchange.usage,
        at=time.time(),
        build=exchange.build_seconds,
        latency=exchange.latency_seconds,
    )
    if exchange.failure is None:
        record.log()
        compacted = prompt.compactions > session.compactions
        services.report_turn("proxy", record, exchange.usage, compacted=compacted)
        session.compactions = prompt.compactions

    call = ProxiedCall(
        position=position_of(prompt),
        record=record,
        counted=exchange.usage.prompt_tokens,
        failure=exchange.failure,
        observed=exchange.observed,
    )
    if exchange.failure and exchange.failure.kind == REFUSED:
        session.calls.append(call)
        return
    sent = SentPrompt.of(prompt, exchange.tools, exchange.instructions)
    text = CallText(prompt, sent, exchange.reply_text)
    if services.config.keep_proxied:
        services.keeping_thread.submit(_store, services, session, exchange, call, text)
    else:
        services.proxied.add_call(session, call, text, exchange.request_bytes)


def _store(
    services: Services,
    session: ProxySession,
    exchange: Exchange,
    call: ModelCall,
    text: CallText,
) -> None:
    id = session.stored_id or session.id
    try:
        session.stored_id = store_call(services.store, id, exchange, call, text)
    except ContextModeError as error:
        logger.warning("a proxied call was not kept: %s", error)
