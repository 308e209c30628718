"""A store with only the methods of `Store`, and ways to fill and inspect stores."""

from datetime import timedelta
from pathlib import Path

from support.prompts import MORNING

import context_mode as cm
from context_mode.conversation.snapshots import unpack
from context_mode.stores import Store

_CONVERSATION_MESSAGES = 100


class ReleasedStore:
    """A user's own store, which has none of the optional protocols."""

    def __init__(self):
        inner = cm.MemoryStore()
        for name in vars(Store):
            if not name.startswith("_"):
                setattr(self, name, getattr(inner, name))


def fill(store, user, messages, prefix="filler"):
    """Give a user conversations about gardens, with so many messages in all."""
    for number in range(messages // _CONVERSATION_MESSAGES):
        talk = []
        for turn in range(_CONVERSATION_MESSAGES // 2):
            talk.append({"role": "user", "content": f"Describe garden {turn}."})
            talk.append({"role": "assistant", "content": "Roses grow by the wall."})
        chat = cm.Conversation(f"{prefix}-{number}", store=store, user=user)
        chat.add_messages(talk, at=MORNING + timedelta(minutes=number + 1))


def stored_bytes(store):
    """Return all that a store's files, rows or keys hold, with snapshots unpacked."""
    if isinstance(store, cm.SQLiteStore):
        files = Path(store.path).parent.glob(f"{store.path.name}*")
        values = [file.read_bytes() for file in files]
        with store._file.reading() as db:
            values += [body for (body,) in db.execute("SELECT body FROM texts")]
    elif isinstance(store, cm.PostgresStore):
        with store._database.reading() as db:
            values = [body for (body,) in db.execute("SELECT body FROM texts", ())]
    else:
        values = _redis_values(store)
    snapshots = [unpack(value) for value in values if value.startswith(b"PK")]
    return b"\n".join(values) + repr(snapshots).encode()


def _redis_values(store):
    import redis

    values = []
    with redis.Redis.from_url(store._link.place) as client:
        for key in client.scan_iter(f"{store.prefix}*"):
            values.append(key)
            if client.type(key) == b"list":
                values += client.lrange(key, 0, -1)
            elif client.type(key) == b"hash":
                values += [*client.hkeys(key), *client.hvals(key)]
    return values
