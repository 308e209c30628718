"""A list shows what a whole log would, and reads little of it."""

from random import Random

import pytest
from support.stores import ReleasedStore

import context_mode as cm
from context_mode.cli.overviews import overviews
from context_mode.conversation.outline import OUTLINE_FIELD

TURN = [{"role": "user", "content": "More"}, {"role": "assistant", "content": "OK"}]


def shown(store):
    (overview,) = overviews(store, None)
    return overview.messages, overview.title


@pytest.mark.parametrize("make_store", [cm.MemoryStore, ReleasedStore])
def test_it_follows_additions_decisions_and_rewinds(make_store):
    store = make_store()
    chat = cm.Conversation("a", store=store)
    random = Random(0)
    for step in range(300):
        said = [each["content"] for each in chat.messages if each["role"] == "user"]
        assert shown(store) == (len(chat.messages), said[0] if said else "")
        match random.randrange(8):
            case 0:
                chat.rewind(random.randint(0, len(said)))
            case 1:
                chat.pin(f"Rule {step}")
            case 2:
                chat.add_messages(TURN * 20)
            case _:
                chat.add_message("user", f"Question {step}")
    assert OUTLINE_FIELD not in str(chat.to_dict())


def test_few_events_of_a_long_log_are_read(place, monkeypatch):
    store = cm.open_store(place)
    chat = cm.Conversation("a", store=store, format="gemini")
    for text in ["My PIN is 4821", *["More"] * 99]:
        chat.add_message({"role": "user", "parts": [{"text": text}]})
    chat.redact("4821")
    starts = []
    read = store.read
    monkeypatch.setattr(
        store, "read", lambda handle, start: starts.append(start) or read(handle, start)
    )
    assert shown(store) == (100, "My PIN is [redacted]")
    assert min(starts) > 80


def test_a_log_of_an_earlier_release_is_read_whole():
    store = cm.MemoryStore()
    events = [{"kind": "message", "at": 1.0, "message": each} for each in TURN * 30]
    store.append(store.open("a", None), 0, events)
    assert shown(store) == (60, "More")
