"""Lets idleness act on unused conversations, so that a summariser can use the pause."""

import asyncio
import logging
import time
import uuid

from context_mode.cache import drop_texts
from context_mode.conversation.conversation import Conversation
from context_mode.errors import (
    ContextModeError,
    ConversationDeletedError,
    StoreUnavailableError,
)
from context_mode.planning.settings import Settings
from context_mode.server.proxied import is_proxied
from context_mode.server.services import Services
from context_mode.text.times import DAY

logger = logging.getLogger("context_mode")

_IDLE_THRESHOLDS = (Settings.idle_after, Settings.freeze_after)
# The first sweep looks back this far, since no server may have been running. Further
# would catch more conversations, and open more that were swept already.
_CATCH_UP_SECONDS = 7 * DAY
# A user may have been deleted by another process. With less, more of those who pause
# would wait for their history to be read again.
_LONGEST_UNUSED_SECONDS = 60 * 60


async def keep_sweeping(services: Services) -> None:
    since = time.time() - _CATCH_UP_SECONDS
    while True:
        await asyncio.sleep(services.config.sweep_every)
        await services.run(drop_texts, _LONGEST_UNUSED_SECONDS)
        now = time.time()
        try:
            await sweep(services, since, now)
        except Exception as error:
            # The next sweep covers this one's time too.
            logger.warning("the sweep stopped: %s: %s", type(error).__name__, error)
        else:
            since = now


async def sweep(services: Services, since: float, now: float) -> None:
    """Sweep the conversations that passed a threshold of idleness in this time."""
    for listing in await services.run(services.store.conversations):
        if is_proxied(listing.id):
            continue
        due_times = [listing.updated + idle for idle in _IDLE_THRESHOLDS]
        if any(since < due <= now for due in due_times):
            await services.run(_sweep_one, services, listing.id, now)


def _sweep_one(services: Services, id: str, now: float) -> None:
    store = services.store
    # The lease is left to expire, so that other workers pass this conversation by.
    lease_seconds = services.config.sweep_every / 2
    try:
        conversation = Conversation(
            id, store=store, create=False, summarizer=services.summarizer
        )
        if store.lease(conversation.handle, "sweep", uuid.uuid4().hex, lease_seconds):
            conversation.sweep(now)
    except ConversationDeletedError:
        return
    except StoreUnavailableError:
        raise
    except ContextModeError as error:
        logger.warning("the conversation %r was not swept: %s", id, error)
