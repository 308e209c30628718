"""Thousands of calls in one reply take no more than their share of work."""

import cProfile

import pytest
from support.natives import WRITERS

import context_mode as cm


def function_calls_to_fit(writer, count, tokens_each):
    calls = [(f"c{n}", f"write_{n}", {"path": f"{n}.py"}) for n in range(count)]
    answered = [(call, f"{call[0]} " + "word " * 60) for call in reversed(calls)]
    history = writer.user("Go.") + writer.reply(None, calls) + writer.results(answered)
    with cProfile.Profile() as profile:
        cm.fit(history, count * tokens_each, format=writer.name, scope=object())
    return sum(entry.callcount for entry in profile.getstats())


@pytest.mark.parametrize("writer", WRITERS.values(), ids=WRITERS)
@pytest.mark.parametrize("tokens_each", [75, 1000], ids=["shrunk", "whole"])
def test_results_in_reverse_order_take_linear_work(writer, tokens_each):
    function_calls_to_fit(writer, 20, tokens_each)  # loads the models
    few = function_calls_to_fit(writer, 100, tokens_each)
    # Of so many shrunk results, the first leave the cache and are shrunk twice.
    assert function_calls_to_fit(writer, 800, tokens_each) < 14 * few
