"""Any request gives a valid prompt within its budget, or an error of ours."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.mutating import AWKWARD_TEXTS, fuzzing, mutated
from support.natives import WRITERS
from support.validators import validate
from support.workloads import TOOLS, WORKLOADS

import context_mode as cm
from context_mode.formats import CODECS
from context_mode.messages.counting import Counter

every_format = pytest.mark.parametrize("format", WRITERS)
workloads = st.sampled_from(list(WORKLOADS.values()))
budgets = st.sampled_from([400, 150, 900, 1500, 9000])
texts = st.lists(st.sampled_from(AWKWARD_TEXTS) | st.text(), max_size=3).map("".join)
OUR_ERRORS = (cm.InputError, cm.BudgetError, cm.SettingsError)


def check(prompt, budget):
    """A prompt fits, can be sent as JSON, and needs no mending."""
    codec = CODECS[prompt.format]
    counter = Counter()
    counted = sum(counter.message(codec.read(each)) for each in prompt.messages)
    assert counted <= prompt.tokens <= budget
    json.dumps(prompt.messages, allow_nan=False)
    again = cm.plan(prompt.messages, 10**6, format=prompt.format, mode="full")
    assert again.trimmed == 0
    assert sum(prompt.explain().parts.values()) == prompt.tokens


@every_format
@fuzzing(40)
@given(st.data(), workloads, budgets)
def test_a_damaged_body_is_fitted_or_refused(format, data, workload, budget):
    writer = WRITERS[format]
    body = data.draw(mutated(writer.body(workload(writer), "Be brief.", TOOLS)))
    before = json.dumps(body)
    with suppress(*OUR_ERRORS):
        assert isinstance(cm.fit_request(body, budget), dict)
    assert json.dumps(body) == before


@every_format
@fuzzing(40)
@given(st.data(), workloads, budgets, st.booleans())
def test_a_damaged_history_is_fitted_or_refused(format, data, workload, budget, named):
    history = data.draw(mutated(workload(WRITERS[format])))
    try:
        prompt = cm.plan(history, budget, format=format if named else None)
    except OUR_ERRORS:
        return
    check(prompt, budget)


@every_format
@fuzzing(15)
@given(st.data(), workloads, budgets)
def test_a_conversation_outlives_damaged_messages(format, data, workload, budget):
    chat = cm.Conversation(budget=budget, format=format, user="ada")
    for message in data.draw(mutated(workload(WRITERS[format]))):
        with suppress(cm.InputError):
            chat.add_messages([message])
        with suppress(cm.InputError, cm.BudgetError):
            assert chat.build_prompt().tokens <= budget
    chat.search("dates")
    with suppress(cm.BudgetError):
        check(chat.build_prompt("Go on."), budget)


@every_format
@fuzzing(15)
@given(workloads, texts, budgets)
def test_any_text_in_a_sound_history_gives_a_valid_prompt(
    format, workload, text, budget
):
    history = workload(WRITERS[format], f"{text}." if text.isspace() else text or ".")
    try:
        prompt = cm.plan(history, budget, format=format)
    except (cm.BudgetError, cm.InputError) as error:
        # Gemini takes a result that is JSON as an object, and not as text.
        assert isinstance(error, cm.BudgetError) or format == "gemini"
        return
    validate(format, prompt.messages, budget, cut=prompt.messages != history)
