"""What Redis keeps on disk: whether that is enough, and rewriting it to erase text."""

import time
from typing import Any

from context_mode.errors import StoreError, StoreUnavailableError
from context_mode.stores.redis_link import RedisLink

_POLL_SECONDS = 0.02
# More would suit a larger Redis, and keep a caller waiting for longer on a stuck one.
_REWRITE_SECONDS = 60

_WAY_OUT = "To accept that, add allow_volatile=true to the URL's query."
_ON_DISK_FIELDS = ("aof_enabled", "rdb_saves", "rdb_last_load_keys_loaded")
_BUSY_FIELDS = (
    "aof_rewrite_in_progress",
    "aof_rewrite_scheduled",
    "rdb_bgsave_in_progress",
)


def check_is_durable(link: RedisLink, *, keys_expire: bool) -> None:
    """Refuse a Redis that would lose conversations in a crash, or when it is full."""
    from redis import ResponseError

    with link.client() as client:
        try:
            info = client.info("persistence", "memory")
        except ResponseError as error:
            if str(error).startswith("BUSY"):
                raise
            raise StoreError(
                f"Redis at {link.place} won't say how it keeps its data, so it may "
                f"lose some. It must be Redis 7 or later, and allow INFO. {_WAY_OUT}"
            ) from None

    # While it replays its append-only file, it says that it has none.
    if info.get("loading"):
        raise StoreUnavailableError(
            f"Redis at {link.place} is loading its data. Try again when it is done."
        )
    if not info.get("aof_enabled"):
        raise StoreError(
            f"Redis at {link.place} keeps no append-only file, so a crash would lose "
            f"conversations. Set `appendonly yes`. {_WAY_OUT}"
        )
    policy = info.get("maxmemory_policy", "")
    spares_our_keys = policy.startswith("volatile-") and not keys_expire
    if policy != "noeviction" and not spares_our_keys:
        raise StoreError(
            f"Redis at {link.place} evicts keys ({policy}), so it may drop parts of "
            f"conversations. Set `maxmemory-policy noeviction`. {_WAY_OUT}"
        )


def rewrite_files(link: RedisLink) -> None:
    """Have the append-only file and the dump written anew, and wait for both."""
    deadline = time.monotonic() + _REWRITE_SECONDS
    try:
        with link.client() as client:
            info = client.info("persistence")
            if not any(info.get(field) for field in _ON_DISK_FIELDS):
                return  # a dump would put on disk what was never there
            if info["aof_enabled"]:
                _run(client, "BGREWRITEAOF", "aof_last_bgrewrite_status", deadline)
            _run(client, "BGSAVE", "rdb_last_bgsave_status", deadline)
    except StoreError as error:
        raise StoreUnavailableError(
            "the text is erased from every key, but is still in Redis's files. Run "
            "BGREWRITEAOF and BGSAVE there. To leave that to a schedule, add "
            f"scrub=false to the URL's query. The cause: {error}"
        ) from None


def _run(client: Any, command: str, status_field: str, deadline: float) -> None:
    """Run a command that works in the background, and wait until it has finished."""
    from redis import ResponseError

    while True:
        # One that is under way may have begun before the text was erased.
        _wait_until_idle(client, deadline)
        try:
            client.execute_command(command)
            break
        except ResponseError as error:
            has_rival = "in progress" in str(error) or "is active" in str(error)
            if not has_rival:
                raise
    if _wait_until_idle(client, deadline)[status_field] != "ok":
        raise StoreError(f"{command} failed")


def _wait_until_idle(client: Any, deadline: float) -> dict[str, Any]:
    while time.monotonic() < deadline:
        info: dict[str, Any] = client.info("persistence")
        if not any(info[field] for field in _BUSY_FIELDS):
            return info
        time.sleep(_POLL_SECONDS)
    raise StoreError(f"it took over {_REWRITE_SECONDS} seconds")
