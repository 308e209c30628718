"""The child of a fork can use a conversation that another thread was using."""

import os

import pytest
from support.store_workers import run_together

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")

PREAMBLE = """
import os, signal, threading
import context_mode as cm

def in_child(work):
    if os.fork() == 0:
        signal.alarm(30)
        work()
        os._exit(0)
    print(os.wait()[1], flush=True)
"""

BUSY_THREAD = """
chat = cm.Conversation("a", store=args[0] or cm.MemoryStore(), user="u")
is_over = threading.Event()

def turn():
    chat.add_message("user", "I have a dog called Rex. Where is my order?")
    chat.build_prompt()

def talk():
    while not is_over.is_set():
        turn()

thread = threading.Thread(target=talk)
thread.start()
for _ in range(8):
    in_child(turn)
is_over.set()
thread.join()
"""


def test_while_a_thread_takes_turns(place):
    assert run_together(PREAMBLE + BUSY_THREAD, [[place]])[0].split() == ["0"] * 8


def test_while_a_thread_takes_turns_in_memory():
    assert run_together(PREAMBLE + BUSY_THREAD, [[""]])[0].split() == ["0"] * 8


def test_while_a_thread_is_stuck_in_the_callers_code(path):
    code = """
is_inside, may_leave = threading.Event(), threading.Event()

def count(text):
    if threading.current_thread() is thread:
        is_inside.set()
        may_leave.wait()
    return len(text)

thread = threading.Thread(target=lambda: chat.build_prompt("Unsent"))
chat = cm.Conversation("a", store=args[0], tokenizer=count)
chat.add_message("user", "Hello")
thread.start()
is_inside.wait()
in_child(lambda: print(chat.build_prompt().messages[-1]["content"], flush=True))
may_leave.set()
"""
    assert run_together(PREAMBLE + code, [[path]])[0].split() == ["Hello", "0"]
