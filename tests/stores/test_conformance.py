"""What every store must do."""

import json
import os
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.store_fixtures import PLACES
from support.store_workers import append_many, assert_all_appended, run_together

from context_mode.errors import ConversationDeletedError, InputError
from context_mode.stores import MemoryStore, Note, Store, open_store
from context_mode.stores.base import MAX_RECORDS

ODD_TEXTS = [
    "",
    " ",
    "=",
    "a\0b",
    "\ud83d",
    "\ud83d" + "\ude00",
    "😀",
    "订单",
    "a:b*?[",
    "'; --",
    '",\\\n',
    "007",
]


@pytest.fixture(params=["in-memory", *PLACES])
def store(request):
    if request.param == "in-memory":
        store = MemoryStore()
    else:
        store = open_store(request.getfixturevalue(PLACES[request.param]))
    yield store
    store.close()


def keys(store, user):
    return [note.key for note in store.notes(user)[1]]


def test_a_store_can_key_a_weak_cache(store):
    assert isinstance(store, Store)
    assert weakref.WeakKeyDictionary({store: 1})[store] == 1


def test_a_snapshot_replaces_those_of_its_kind_that_start_in_its_stretch(place):
    store = open_store(place)
    handle = store.open("a", "u")
    other = store.open("b", "u")
    for start in (1000, 0, 500, 10_000):
        store.put_snapshot(handle, "k", start, start + 500, b"\0\xff%d" % start)
    store.put_snapshot(handle, "k:2", 500, 1000, b"another kind")
    assert store.snapshots(handle, "k") == [
        b"\0\xff0",
        b"\0\xff500",
        b"\0\xff1000",
        b"\0\xff10000",
    ]
    store.put_snapshot(handle, "k", 0, 1000, b"wide")
    assert store.snapshots(handle, "k") == [b"wide", b"\0\xff1000", b"\0\xff10000"]
    assert store.snapshots(handle, "k:2") == [b"another kind"]
    assert store.snapshots(other, "k") == []

    store.delete(handle)
    assert store.snapshots(store.open("a", "u"), "k") == []
    with pytest.raises(ConversationDeletedError):
        store.put_snapshot(handle, "k", 0, 500, b"late")


def test_open_creates_once_and_keeps_the_first_user(store):
    assert store.find("a") is None
    handle = store.open("a", "u")
    assert (handle.id, handle.user) == ("a", "u")
    assert store.open("a", "other") == store.find("a") == handle
    assert store.open("b", None).user is None
    assert store.read(handle, 0) == store.records(handle) == []


def test_the_log_is_read_from_any_position(store):
    handle = store.open("a", None)
    events = [{"n": n} for n in range(10_000)]
    assert store.append(handle, 0, events[:2])
    assert store.append(handle, 2, [])
    assert store.append(handle, 2, events[2:])
    for start in (0, 1, 9_999, 10_000):
        assert store.read(handle, start) == events[start:]
    with pytest.raises(
        ConversationDeletedError, match="had 10001 events, but now has 10000"
    ):
        store.read(handle, 10_001)


@pytest.mark.parametrize("start", [0, 2])
def test_an_append_at_the_wrong_position_changes_nothing(store, start):
    handle = store.open("a", "u")
    store.append(handle, 0, [{"n": 0}], [Note("old", {})])
    before = store.notes("u")
    assert store.append(handle, start, [{"n": 1}], [Note("new", {})], ["old"]) is False
    assert store.read(handle, 0) == [{"n": 0}]
    assert store.notes("u") == before


def test_values_come_back_exactly(store):
    def event():
        call = {
            "id": "c",
            "extra_content": {"z": 1, "a": [None, True, 1.0, 0.1, 2**70, {}, []]},
        }
        return {
            "z": None,
            "tool_calls": [call],
            "big": "a" * 1_000_000,
            **{text: text for text in ODD_TEXTS},
        }

    handle = store.open("a", "u")
    store.append(handle, 0, [event()], [Note("k", event())])
    store.add_record(handle, event())
    for value in (
        store.read(handle, 0)[0],
        store.notes("u")[1][0].value,
        store.records(handle)[0],
    ):
        assert value == event()
        # This also checks the order of keys, and 1.0 against 1.
        assert json.dumps(value) == json.dumps(event())


def test_ids_users_keys_and_lease_names_may_be_any_text(store):
    for text in ODD_TEXTS:
        handle = store.open(text, text)
        assert store.append(handle, 0, [{"text": text}], [Note(text, {}, text)])
        assert store.lease(handle, text, text, 60)
        assert not store.lease(handle, text, text + "\0", 60)
    assert [listing.id for listing in store.conversations()] == ODD_TEXTS[::-1]
    for text in ODD_TEXTS:
        handle = store.find(text)
        assert (handle.id, handle.user) == (text, text)
        assert store.read(handle, 0) == [{"text": text}]
        (listing,) = store.conversations(text)
        assert (listing.id, listing.user) == (text, text)
        assert store.notes(text)[1] == [Note(text, {}, text)]
        store.delete(handle)
        assert keys(store, text) == []


def test_conversations_are_listed_by_their_last_append(store):
    before = time.time()
    first = store.open("a", "u")
    store.open("b", None)
    store.open("c", "u")
    store.append(first, 0, [{}, {}])
    store.open("b", None)
    listings = store.conversations()
    assert [(one.id, one.user, one.events) for one in listings] == [
        ("a", "u", 2),
        ("c", "u", 0),
        ("b", None, 0),
    ]
    assert all(before - 1 < one.updated < time.time() + 1 for one in listings)
    assert store.conversations("u") == listings[:2]
    assert store.conversations("") == []


def test_notes_are_oldest_first_and_a_replacement_is_newest(store):
    store.put_notes("u", [Note(str(n), {"n": n}) for n in range(12)])
    store.put_notes(
        "u", [Note("0", {"n": "new"}), Note("2", {})], drop=["1", "2", "missing"]
    )
    assert keys(store, "u") == [*map(str, range(3, 12)), "0", "2"]
    assert store.notes("u")[1][-2].value == {"n": "new"}
    assert keys(store, "other") == []


def test_the_version_of_notes_changes_when_they_do_and_only_then(store):
    handle = store.open("a", "u")
    version, notes = store.notes("u")
    assert notes == []
    for change in (
        lambda: store.put_notes("u", [Note("x", {})]),
        lambda: store.put_notes("u", [Note("x", {"new": 1})]),
        lambda: store.append(handle, 0, [{}], [Note("y", {}, "a"), Note("z", {})]),
        lambda: store.append(handle, 1, [{}], drop=["x"]),
        lambda: store.delete(handle),
        lambda: store.delete_user("u"),
    ):
        change()
        version, notes = store.notes("u", version)
        assert notes is not None
        store.put_notes("u", [], ["missing"])
        store.put_notes("other", [Note("x", {})])
        assert store.notes("u", version) == (version, None)


def test_an_old_version_does_not_return_after_a_user_is_deleted(store):
    store.put_notes("u", [Note("old", {})])
    version, _ = store.notes("u")
    store.delete_user("u")
    store.put_notes("u", [Note("new", {})])
    assert store.notes("u", version)[1] == [Note("new", {})]


def test_without_a_user_no_notes_are_kept(store):
    assert store.append(store.open("a", None), 0, [{}], [Note("k", {}, "a")])
    assert keys(store, "") == keys(store, "None") == []


def test_only_the_last_records_stay(store):
    handle = store.open("a", None)
    for n in range(MAX_RECORDS + 3):
        store.add_record(handle, {"n": n})
    assert store.records(handle) == [{"n": n} for n in range(3, MAX_RECORDS + 3)]


def test_a_lease_has_one_owner(store):
    handle = store.open("a", None)
    assert store.lease(handle, "summary", "one", 60)
    assert store.lease(handle, "turn", "two", 60)
    assert store.lease(store.open("b", None), "summary", "two", 60)
    store.release(handle, "summary", "two")
    store.release(handle, "unknown", "two")
    assert not store.lease(handle, "summary", "two", 60)
    store.release(handle, "summary", "one")
    assert store.lease(handle, "summary", "two", 60)


def test_a_lease_expires_unless_it_is_extended(store):
    handle = store.open("a", None)
    assert store.lease(handle, "short", "one", 0.01)
    assert store.lease(handle, "long", "one", 0.01)
    assert store.lease(handle, "long", "one", 60)
    time.sleep(0.05)
    assert store.lease(handle, "short", "two", 60)
    assert not store.lease(handle, "short", "one", 60)
    assert not store.lease(handle, "long", "two", 60)


def test_delete_purges_what_was_extracted_from_the_conversation(store):
    handle = store.open("a", "u")
    other = store.open("b", "u")
    notes = [Note("said", {}, "a"), Note("said again", {}, "a"), Note("by hand", {})]
    store.append(handle, 0, [{"n": 1}], notes)
    store.append(other, 0, [{"n": 2}], [Note("said again", {}, "b")])
    store.delete(handle)
    assert store.find("a") is None
    assert [listing.id for listing in store.conversations()] == ["b"]
    assert keys(store, "u") == ["by hand", "said again"]
    assert store.read(other, 0) == [{"n": 2}]


@pytest.mark.parametrize("whole_user", [False, True])
def test_nothing_deleted_returns_when_the_id_is_reused(store, whole_user):
    old = store.open("a", "u")
    store.append(old, 0, [{"old": 1}])
    store.add_record(old, {})
    store.lease(old, "summary", "old", 60)
    if whole_user:
        store.delete_user("u")
    else:
        store.delete(old)
    new = store.open("a", "u")
    assert store.read(new, 0) == store.records(new) == []
    assert store.lease(new, "summary", "new", 60)
    store.put_notes("u", [Note("new", {}, "a")])
    for call in (
        lambda: store.read(old, 0),
        lambda: store.append(old, 0, [{}], [Note("old", {})]),
        lambda: store.add_record(old, {}),
        lambda: store.records(old),
        lambda: store.lease(old, "turn", "old", 60),
    ):
        with pytest.raises(ConversationDeletedError, match="'a' was deleted"):
            call()
    store.release(old, "summary", "new")
    store.delete(old)
    assert store.find("a") == new
    assert keys(store, "u") == ["new"]
    assert not store.lease(new, "summary", "old", 60)


def test_delete_user_spares_the_others(store):
    for id, user in (("a", ""), ("b", ""), ("c", "v"), ("d", None)):
        store.append(store.open(id, user), 0, [{}], [Note(id, {})])
    store.delete_user("")
    assert [listing.id for listing in store.conversations()] == ["d", "c"]
    assert (keys(store, ""), keys(store, "v")) == ([], ["c"])


def test_a_shared_store_works_on_after_one_of_its_users_closes_it(store):
    handle = store.open("a", None)
    store.close()
    assert store.append(handle, 0, [{}])


def test_eight_threads_on_one_id(store):
    def work(writer):
        won = store.lease(store.open("a", "u"), "summary", str(writer), 600)
        append_many(store, "a", writer, 25)
        return won

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(work, range(8))) == 1
    assert_all_appended(store, "a", 8, 25)


def test_eight_processes_on_one_id_of_a_new_store(place):
    code = """
store = open_store(args[0])
print(store.lease(store.open("a", "u"), "summary", args[1], 600))
append_many(store, "a", int(args[1]), 25)
"""
    got_the_lease = run_together(code, [(place, writer) for writer in range(8)])
    assert got_the_lease.count("True") == 1
    assert_all_appended(open_store(place), "a", 8, 25)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
def test_forked_children_go_on_with_the_parents_store(place):
    code = """
import os
store = open_store(args[0])
store.open("a", "u")
for writer in (1, 2):
    if os.fork() == 0:
        append_many(open_store(args[0]), "a", writer, 100)
        os._exit(0)
append_many(store, "a", 0, 100)
store.close()
print(os.wait()[1], os.wait()[1])
"""
    assert run_together(code, [[place]]) == ["0 0"]
    assert_all_appended(open_store(place), "a", 3, 100)


def test_a_value_that_is_not_json_is_refused_whole(place):
    store = open_store(place)
    handle = store.open("a", "u")
    with pytest.raises(InputError, match="only JSON"):
        store.append(handle, 0, [{}], [Note("good", {}), Note("bad", {"x": object()})])
    assert store.read(handle, 0) == keys(store, "u") == []


def test_a_rewrite_replaces_appends_and_changes_notes_all_at_once(store):
    handle = store.open("a", "u")
    store.append(handle, 0, [{"n": 0}, {"n": 1}], [Note("old", {})])
    change = ({0: {"n": "\ud83d"}}, [{"n": 2}], [Note("new", {})], ["old"])
    assert not store.rewrite(handle, 1, *change)
    assert (store.read(handle, 0), keys(store, "u")) == ([{"n": 0}, {"n": 1}], ["old"])
    assert store.rewrite(handle, 2, *change)
    assert store.read(handle, 0) == [{"n": "\ud83d"}, {"n": 1}, {"n": 2}]
    assert keys(store, "u") == ["new"]
    store.delete(handle)
    with pytest.raises(ConversationDeletedError):
        store.rewrite(handle, 3, *change)


def test_the_version_follows_the_users_other_conversations(store):
    own = store.open("own", "u")
    versions = [store.conversations_version("u", "own")]

    def has_changed():
        versions.append(store.conversations_version("u", "own"))
        return versions[-1] != versions[-2]

    first = store.open("a", "u")
    assert has_changed()
    store.append(own, 0, [{}])
    store.append(store.open("stranger", "v"), 0, [{}])
    assert not has_changed()
    store.open("b", "u")
    assert has_changed()
    store.append(first, 0, [{}])
    assert has_changed()
    store.rewrite(first, 1, {0: {}}, [{}])
    assert has_changed()
    store.delete(first)
    store.append(store.open("a", "u"), 0, [{}, {}])
    assert has_changed()
    store.delete(store.find("b"))
    assert has_changed()


def with_user_snapshots(place):
    """Return a store with a snapshot of each of three conversations, and those."""
    store = open_store(place)
    handles = [store.open(id, "u") for id in "abc"]
    for number, handle in enumerate(handles):
        data = handle.id.encode()
        assert store.put_user_snapshot("u", "k", number, data, {handle: 0}, number)
    return store, handles


def test_a_users_snapshot_replaces_those_from_its_number_on(place):
    store, (first, *_) = with_user_snapshots(place)
    assert store.user_snapshots("u", "k") == [b"a", b"b", b"c"]
    assert store.user_snapshots("v", "k") == store.user_snapshots("u", "other") == []
    assert store.put_user_snapshot("u", "k", 1, b"\0\xff", {first: 0}, 3)
    assert store.user_snapshots("u", "k") == [b"a", b"\0\xff"]


def test_a_users_snapshot_that_is_out_of_date_is_refused(place):
    store, (first, _, last) = with_user_snapshots(place)
    assert not store.put_user_snapshot("u", "k", 2, b"x", {first: 0}, 2)
    store.append(first, 0, [{}])
    assert not store.put_user_snapshot("u", "k", 3, b"x", {first: 0}, 3)
    store.delete(last)
    assert not store.put_user_snapshot("u", "k", 2, b"x", {first: 1, last: 0}, 2)
    assert store.user_snapshots("u", "k") == [b"a", b"b"]


@pytest.mark.parametrize("erasure", ["delete", "rewrite", "delete_user"])
def test_snapshots_go_with_what_they_were_derived_from(place, erasure):
    store, (_, second, _) = with_user_snapshots(place)
    store.put_snapshot(second, "k", 0, 1, b"own")
    if erasure == "delete":
        store.delete(second)
    elif erasure == "rewrite":
        store.rewrite(second, 0, {}, [{}])
        assert store.snapshots(second, "k") == []
    else:
        store.delete_user("u")
    kept = [] if erasure == "delete_user" else [b"a"]
    assert store.user_snapshots("u", "k") == kept


def test_one_event_is_read_by_its_position(place):
    store = open_store(place)
    handle = store.open("a", None)
    store.append(handle, 0, [{"n": n} for n in range(3)])
    assert [store.read_event(handle, n) for n in (0, 2)] == [{"n": 0}, {"n": 2}]


def test_added_notes_come_without_the_earlier_ones(place):
    store = open_store(place)
    first, second, third, fourth = (Note(key, {}) for key in "abcd")
    store.put_notes("u", [first, second])
    known, _ = store.notes("u")
    assert store.notes_since("u", known) == (known, [])
    store.put_notes("v", [first])
    store.append(store.open("a", "u"), 0, [{}], [third], drop=["missing"])
    store.put_notes("u", [fourth])
    version, _ = store.notes("u")
    assert store.notes_since("u", known) == (version, [second, third, fourth])
    assert store.notes_since("u", "") is None


@pytest.mark.parametrize(
    "erase",
    [
        lambda store: store.put_notes("u", [], ["a"]),
        lambda store: store.put_notes("u", [Note("a", {"new": 1})]),
        lambda store: store.delete(store.open("source", "u")),
        lambda store: store.delete_user("u"),
    ],
)
def test_after_a_note_is_erased_all_must_be_read(place, erase):
    store = open_store(place)
    store.put_notes("u", [Note("a", {}, "source"), Note("b", {})])
    known, _ = store.notes("u")
    erase(store)
    assert store.notes_since("u", known) is None
    store.put_notes("u", [Note("c", {})])
    assert store.notes_since("u", known) is None
