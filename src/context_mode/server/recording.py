"""Records a proxied call: for the log, the metrics, the dashboard and the store."""

import logging
import time

from context_mode.errors import StoreError
from context_mode.llm.usage import TurnRecord
from context_mode.planning.prompt import Prompt
from context_mode.server import records
from context_mode.server.exchange import Exchange
from context_mode.server.proxied import ProxySession
from context_mode.server.services import Services

logger = logging.getLogger("context_mode")


def record_exchange(services: Services, exchange: Exchange) -> None:
    """Record a call that is over. Call this on the event loop."""
    prompt = exchange.prompt
    if prompt is None or exchange.failure is not None:
        return
    session = services.proxied.session_of(prompt)
    record = TurnRecord.of(
        session.id,
        prompt,
        exchange.reply_text,
        exchange.usage,
        at=time.time(),
        build=exchange.build_seconds,
        latency=exchange.latency_seconds,
    )
    record.log()
    compacted = prompt.compactions > session.compactions
    services.report_turn("proxy", record, exchange.usage, compacted=compacted)
    session.model = exchange.model
    session.user = exchange.user
    session.compactions = prompt.compactions

    if services.config.keep_proxied:
        keeping = services.keeping_thread
        keeping.submit(_store, services, exchange, session, record, prompt)
    else:
        services.proxied.add_turn(
            session,
            record,
            prompt,
            message_count=len(exchange.history),
            request_bytes=exchange.request_bytes,
        )


def _store(
    services: Services,
    exchange: Exchange,
    session: ProxySession,
    record: TurnRecord,
    prompt: Prompt,
) -> None:
    try:
        session.id = records.store_proxied_turn(
            services.store,
            session.id,
            exchange.history,
            record,
            prompt,
            exchange.model,
            exchange.user,
        )
    except StoreError as error:
        logger.warning("a proxied turn was not kept: %s", error)
