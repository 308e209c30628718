"""Thousands of calls in one reply take no more than their share of time."""

import time

import pytest
from support.natives import WRITERS

import context_mode as cm


def seconds_to_fit(writer, count, tokens_each):
    calls = [(f"c{n}", f"write_{n}", {"path": f"{n}.py"}) for n in range(count)]
    answered = [(call, f"{call[0]} " + "word " * 60) for call in reversed(calls)]
    history = writer.user(f"Run {count} calls in {tokens_each} tokens each.")
    history += writer.reply(None, calls) + writer.results(answered)
    started = time.process_time()
    cm.fit(history, count * tokens_each, format=writer.name)
    return time.process_time() - started


@pytest.mark.parametrize("writer", WRITERS.values(), ids=WRITERS)
@pytest.mark.parametrize("tokens_each", [75, 1000], ids=["shrunk", "whole"])
def test_results_in_reverse_order_take_linear_time(writer, tokens_each):
    few = seconds_to_fit(writer, 500, tokens_each)
    assert seconds_to_fit(writer, 4000, tokens_each) < 20 * few
