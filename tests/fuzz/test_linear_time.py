"""A long run of one thing takes time in proportion to its length."""

import io
import time
from contextlib import suppress
from timeit import timeit

import pytest
from support import exports
from support.natives import WRITERS
from support.prompts import prose
from support.workloads import WORKLOADS

import context_mode as cm
from context_mode.files import read_transcript
from context_mode.text.labels import escape

LENGTH = 12_000
# A pattern that backtracks over such a run takes many times longer than this.
MOST_TIMES_PROSE = 8
# Each is an opening, and what is repeated after it.
RUNS = [
    *(("", each) for each in ' \na1中.-/<[{"`*'),
    *(("", each) for each in ["a ", "1,", "a\n", "<a>", "- [ ] a\n", '{"a":']),
    ("<", " "),
    ("<a ", "b=c "),
    ("error ", "fail"),
    ("Observation:", " "),
    ("<tool_call>", " "),
    ("I am ", "very "),
]


def cpu_seconds(call, *arguments):
    """timeit pauses the collector, whose pass over a whole test run takes long."""
    return timeit(lambda: call(*arguments), timer=time.thread_time, number=1)


def converse(text):
    for workload in WORKLOADS.values():
        chat = cm.Conversation(budget=1500, user="ada")
        chat.add_messages(workload(WRITERS["chat"], text))
        with suppress(cm.BudgetError):
            chat.build_prompt("Go on.")
        chat.search(text)


@pytest.fixture(scope="module")
def prose_seconds():
    converse(prose(5))  # loads the models
    return cpu_seconds(converse, prose(LENGTH)[:LENGTH])


@pytest.mark.parametrize(("opening", "unit"), RUNS)
def test_a_long_run_takes_about_as_long_as_prose(prose_seconds, opening, unit):
    text = f"{opening}{unit * (LENGTH // len(unit))}!x"
    assert cpu_seconds(converse, text) < MOST_TIMES_PROSE * prose_seconds


def test_escaping_reads_a_long_gap_once():
    assert cpu_seconds(escape, "<" + " " * 100_000 + "x") < 0.5


def test_a_reply_in_many_pieces_is_read_as_fast_as_many_replies():
    def seconds(reply):
        block = exports.text("word " * 200)
        records = [
            exports.code_record(number, "assistant", [block], reply=reply)
            for number in range(5000)
        ]
        file = io.BytesIO(exports.as_lines(records).encode())
        return cpu_seconds(read_transcript, file)

    assert seconds(reply="one") < 3 * seconds(reply=None)
