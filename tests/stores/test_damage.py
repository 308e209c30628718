"""Whatever happens to a SQLite file's bytes, the only error is a StoreError."""

import os
import re
import sqlite3
from contextlib import closing, suppress
from random import Random

import pytest
from support.prompts import MORNING

import context_mode as cm
from context_mode.cli.overviews import overviews

ROUNDS = int(os.environ.get("DAMAGE_ROUNDS", "100"))
PAGE_BYTES = 4096


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """The bytes of a small store with every kind of row."""
    path = tmp_path_factory.mktemp("sound") / "store.db"
    with closing(cm.SQLiteStore(path)) as store:
        for id in ("first", "second"):
            chat = cm.Conversation(id, store=store, user="u", budget=900, tz="UTC")
            chat.add_message("user", "I live in Porto. I'm allergic to nuts.", id="a")
            chat.pin("Prices include tax.")
            for number in range(10):
                chat.add_message("user", f"订单 {number} 在哪里？", at=MORNING)
                chat.add_message("assistant", f"Order {number} has left.", at=MORNING)
            chat.rewind()
            chat.add_message("user", "I resigned. Forget my number.")
            chat.remember("Prefers oolong.", keywords=["tea"], expires=2e9)
            store.add_record(chat.handle, {"sent_tokens": 5})
    return path.read_bytes()


def use(path):
    """Do all that a program might, going on after each StoreError."""

    def talk(id):
        chat = cm.Conversation(id, store=store, user=None if id != "new" else "u")
        chat.add_message("user", "I have a dog. Where do I live? Where is order 3?")
        chat.build_prompt()
        chat.to_dict()
        store.records(chat.handle)
        chat.rewind()
        chat.redact("Porto")

    with suppress(cm.StoreError), closing(cm.SQLiteStore(path)) as store:
        for call in (
            lambda: list(overviews(store, None)),
            lambda: talk("first"),
            lambda: talk("new"),
            lambda: cm.Conversation("second", store=store).delete(),
            lambda: store.delete_user("u"),
        ):
            with suppress(cm.StoreError):
                call()


def damaged(sound, random):
    data = bytearray(sound)
    used = [place for place, byte in enumerate(sound) if byte]
    place = random.choice(used)
    match random.randrange(6):
        case 0:
            del data[place:]
        case 1:
            page = place - place % PAGE_BYTES
            data[page : page + PAGE_BYTES] = bytes(PAGE_BYTES)
        case 2:
            data[place : place + 40] = random.randbytes(40)
        case _:
            for place in random.sample(used, random.choice([1, 3, 10])):
                data[place] ^= 1 << random.randrange(8)
    return data


def with_a_wrong_character(sound, random):
    """Change a value so that it is mostly still JSON, which few other changes do."""
    data = bytearray(sound)
    event = random.choice(list(re.finditer(rb'\{"(kind|text|at)":[ -~]+', sound)))
    data[random.randrange(*event.span())] = random.choice(b"0123456789e-az")
    return data


@pytest.mark.parametrize("damage", [damaged, with_a_wrong_character])
def test_random_damage_gives_no_other_error(sound, tmp_path, damage):
    failures = {}
    for seed in range(ROUNDS):
        path = tmp_path / f"{seed}.db"
        path.write_bytes(damage(sound, Random(seed)))
        try:
            use(path)
        except Exception as error:
            failures[seed] = repr(error)
        path.unlink()
    assert failures == {}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("订单 3".encode(), b"\xff" * 8),
        (b'"Order 3', b"'Order 3"),
        (b'"kind":"pin"', b'"kimd":"pin"'),
        (b'"budget"', b'"budgdt"'),
        (b'"at":17', b'"at":-7'),
        (b'"keywords"', b'"keywordr"'),
    ],
)
def test_a_damaged_value_is_reported(sound, path, old, new):
    assert old in sound
    path.write_bytes(sound.replace(old, new))
    with pytest.raises(cm.StoreError, match="damaged"):
        cm.Conversation("first", store=path).build_prompt("Hello")


def test_a_lost_event_is_reported(sound, path):
    path.write_bytes(sound)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("DELETE FROM events WHERE position = 5")
    with pytest.raises(cm.StoreError, match=r"damaged.*missing"):
        cm.Conversation("first", store=path).add_message("user", "Hello")
