"""The process's cache of derived state."""

import pytest

from context_mode import cache as cache_module
from context_mode.cache import BYTES_PER_CHARACTER, MOST_CHARACTERS, Cache

MEGABYTE = 1_000_000 // BYTES_PER_CHARACTER  # in characters


def test_the_values_of_one_request_stay_however_large():
    cache = Cache()
    for name in ("older", "request", "history"):
        cache.put(name, name, MOST_CHARACTERS)
    assert cache.borrow("older", bool) is None
    assert cache.borrow("request", bool) == "request"
    assert cache.borrow("history", bool) == "history"


def test_the_size_is_a_setting():
    cache = Cache()
    for number in range(100):
        cache.put(number, f"value {number}", MEGABYTE)
    cache.resize(megabytes=10)
    assert sum(bool(cache.peek(number, bool)) for number in range(100)) == 10


@pytest.mark.parametrize(
    ("conversations", "least_hits"), [(100, 1.0), (110, 0.75), (125, 0.55), (200, 0.15)]
)
def test_past_its_size_the_hits_fall_gradually(conversations, least_hits):
    cache = Cache()
    cache.resize(megabytes=100)
    hits = []
    for _ in range(20):
        for number in range(conversations):
            hits.append(cache.borrow(number, bool) is not None)
            cache.put(number, f"value {number}", MEGABYTE)
    settled = hits[len(hits) // 2 :]
    assert sum(settled) / len(settled) >= least_hits


def test_idle_values_go_first(monkeypatch):
    cache = Cache()
    cache.resize(megabytes=20)
    for now, names in ((0, range(20)), (3600, range(20, 40))):
        monkeypatch.setattr(cache_module.time, "monotonic", lambda now=now: now)
        for name in names:
            cache.put(name, f"value {name}", MEGABYTE)
    assert [name for name in range(40) if cache.peek(name, bool)] == [*range(20, 40)]


def test_a_key_may_have_several_values_and_each_is_lent_once():
    cache = Cache()
    for value in ("a1", "b1", "a2"):
        cache.put(None, value, 1)
    lent = [cache.borrow(None, lambda value: value[0] == "a") for _ in range(3)]
    assert lent == ["a2", "a1", None]


def test_small_values_are_bounded_and_push_out_only_each_other():
    cache = Cache()
    cache.put("large", "the large one", MEGABYTE)
    for number in range(10_000):
        cache.put(number, f"value {number}", 1)
    assert cache.peek("large", bool)
    assert sum(bool(cache.peek(number, bool)) for number in range(10_000)) == 512
