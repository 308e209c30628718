"""Recall from one conversation of a user to the next, in every store."""

import json
import subprocess
import sys
from datetime import timedelta

import pytest
from support.prompts import MORNING, talk, whole_text
from support.store_fixtures import PLACES
from support.stores import ReleasedStore, fill

import context_mode as cm
from context_mode.cache import cache
from context_mode.conversation.audience import APPLICATION, Audience
from context_mode.planning.past import PastIndex
from context_mode.strategies.summaries import verify

LATER = MORNING + timedelta(days=2)
COMPLAINT = "Your complaint number is CMP-88213."
QUESTION = "What was my complaint number?"


@pytest.fixture(params=["in-memory", *PLACES, "released"])
def store(request):
    if request.param == "in-memory":
        return cm.MemoryStore()
    if request.param == "released":
        return ReleasedStore()
    return cm.open_store(request.getfixturevalue(PLACES[request.param]))


def opened(store, id, user="u", **options):
    return cm.Conversation(id, store=store, user=user, tz="UTC", **options)


def complain(chat):
    chat.add_message("user", "The kettle arrived broken.", at=MORNING)
    chat.add_message("assistant", COMPLAINT, at=MORNING)
    return chat


def sees(chat, question=QUESTION):
    return whole_text(chat.build_prompt(question, now=LATER).messages)


def test_an_earlier_conversation_is_quoted_with_its_date(store):
    complain(opened(store, "a"))
    prompt = opened(store, "b").build_prompt(QUESTION, now=LATER)
    sent = whole_text(prompt.messages)
    assert f"assistant: {COMPLAINT}" in sent
    assert "[2025-03-01]" in sent
    assert "Now: 2025-03-03" in sent
    assert prompt.parts["past"] > 0


def test_nothing_crosses_users_or_leaves_a_conversation_without_one(store):
    complain(opened(store, "a"))
    complain(opened(store, "anonymous", None))
    for other in (opened(store, "b", "v"), opened(store, "c", None)):
        assert sees(other) == QUESTION
        assert other.search("complaint") == []


def test_an_id_that_passes_to_another_user_takes_nothing_along(store):
    first = opened(store, "a")
    first.add_message("user", "Any news of my complaint?", at=MORNING)
    asking = opened(store, "b")
    sees(asking)
    first.delete()
    complain(opened(store, "a", "v"))
    assert sees(asking) == QUESTION


def test_recall_past_turns_it_off(store):
    complain(opened(store, "a"))
    chat = opened(store, "b", recall_past=False)
    assert sees(chat) == QUESTION
    assert chat.search("complaint") == []


def test_search_and_the_recall_tool_name_the_conversation(store):
    complain(opened(store, "a"))
    chat = opened(store, "b")
    chat.add_message("user", "I have another complaint.")
    places = {(quote.conversation, quote.index) for quote in chat.search("complaint")}
    assert places == {(None, 0), ("a", 1)}
    answer = chat.recall({"query": "complaint number"})
    assert f"[another conversation, 2025-03-01] assistant: {COMPLAINT}" in answer


def test_a_conversation_does_not_quote_itself_as_another(store):
    first = complain(opened(store, "a"))
    second = opened(store, "b")
    second.add_message("user", "Hello again.", at=MORNING)
    assert COMPLAINT in sees(second)
    assert sees(first).count(COMPLAINT) == 1
    assert len(first.search("CMP-88213")) == 1


@pytest.mark.parametrize("filler", [0, 1200])
@pytest.mark.parametrize("removal", ["rewind", "delete"])
def test_what_is_removed_leaves_recall_at_once(store, removal, filler):
    first = complain(opened(store, "a"))
    fill(store, "u", filler)
    asking = opened(store, "b")
    assert COMPLAINT in sees(asking)
    getattr(first, removal)()
    assert "88213" not in sees(asking)
    assert asking.search("CMP-88213") == []


@pytest.mark.parametrize("removal", ["rewind()", "delete()", "redact('88213')"])
def test_so_does_what_another_process_removes(place, removal):
    complain(opened(place, "a"))
    asking = opened(place, "b")
    assert COMPLAINT in sees(asking)
    code = f"import context_mode as cm; cm.Conversation('a', store={place!r}).{removal}"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert "88213" not in sees(asking)


def test_what_is_added_later_is_found(store):
    first = complain(opened(store, "a"))
    asking = opened(store, "b")
    sees(asking)
    first.rewind()
    first.add_message("assistant", "Your complaint number is CMP-70001.", at=MORNING)
    assert "CMP-70001" in sees(asking)


def test_conversations_in_other_formats_are_quoted(store):
    first = opened(store, "a", format="gemini")
    first.add_message({"role": "model", "parts": [{"text": COMPLAINT}]}, at=MORNING)
    assert COMPLAINT in sees(opened(store, "b"))


@pytest.mark.parametrize(
    ("question", "wanted", "unwanted"),
    [
        ("What did we talk about last time?", "sourdough", "kettle"),
        ("Where did we leave off?", "sourdough", "kettle"),
        ("我们上次聊了什么？", "sourdough", "kettle"),
        ("What did we discuss on Saturday?", "kettle", "sourdough"),
    ],
)
def test_a_recap_outlines_the_conversation_that_is_meant(question, wanted, unwanted):
    store = cm.MemoryStore()
    complain(opened(store, "a"))
    sunday = MORNING + timedelta(days=1)
    baking = opened(store, "b")
    baking.add_message("user", "Why is my sourdough flat?", at=sunday)
    baking.add_message("assistant", "Feed the starter twice a day.", at=sunday)
    opened(store, "c").add_message("user", "Hello!", at=sunday + timedelta(hours=1))
    sent = sees(opened(store, "d"), question)
    assert wanted in sent
    assert unwanted not in sent


@pytest.mark.parametrize(
    "message", ["Explain photosynthesis.", "What is 12 plus 30?", "Thanks!", "go on"]
)
def test_an_unrelated_message_gets_nothing(message):
    store = cm.MemoryStore()
    fill(store, "u", 200)
    opened(store, "a").add_message("user", "Thanks, go on.", at=MORNING)
    assert sees(opened(store, "b"), message) == message


def test_a_general_question_gets_little_unless_a_quote_answers_it():
    store = cm.MemoryStore()
    fill(store, "u", 500)
    chat = opened(store, "b")
    question = "Which {} wall is the longest?"
    general = chat.build_prompt(question.format("stone")).parts.get("past", 0)
    personal = chat.build_prompt(question.format("of my")).parts["past"]
    assert general < 200 < personal
    assert "Roses grow by the wall." in sees(chat, "Do roses grow by a wall?")


@pytest.mark.parametrize(
    "question", ["When did the Berlin Wall fall?", "Why is the wall warm?"]
)
def test_general_knowledge_in_the_past_tense_or_with_an_article_gets_little(question):
    store = cm.MemoryStore()
    fill(store, "u", 500)
    assert opened(store, "b").build_prompt(question).parts.get("past", 0) < 200


@pytest.mark.parametrize("budget", [150, 400, 2000])
def test_a_long_conversation_quotes_the_past_within_its_budget(budget):
    store = cm.MemoryStore()
    complain(opened(store, "a"))
    chat = opened(store, "b", budget=budget, model="gpt-4o")
    for number in range(200):
        chat.add_message("user", f"Describe orchid {number} in brief.", at=LATER)
        chat.add_message("assistant", "It is small and white.", at=LATER)
    prompt = chat.build_prompt(QUESTION, now=LATER)
    assert prompt.counted <= budget
    assert COMPLAINT in whole_text(prompt.messages) or budget == 150


def test_quotes_stay_the_same_through_a_tool_loop():
    store = cm.MemoryStore()
    first = complain(opened(store, "a"))
    chat = opened(store, "b")
    chat.add_message("user", QUESTION, at=LATER)
    before = chat.build_prompt().messages
    meanwhile = LATER + timedelta(seconds=5)
    first.add_message("assistant", "Another complaint number: X-1.", at=meanwhile)
    function = {"name": "look", "arguments": "{}"}
    call = {"id": "1", "type": "function", "function": function}
    chat.add_message("assistant", None, tool_calls=[call], at=meanwhile)
    chat.add_message("tool", "Nothing.", tool_call_id="1", at=meanwhile)
    assert COMPLAINT in whole_text(before)
    assert chat.build_prompt().messages[:1] == before


def test_an_audience_hears_only_what_was_said_to_it(store):
    local = Audience("local")
    first = complain(opened(store, "a", audience=local))
    first.add_message("user", "I'm allergic to peanuts.", at=MORNING)
    unrecorded = opened(store, "old")
    unrecorded.add_message("assistant", "Complaint number OLD-1.", at=MORNING)

    assert sees(opened(store, "b", audience=Audience("hosted"))) == QUESTION
    heard = sees(opened(store, "b", audience=local))
    assert COMPLAINT in heard
    assert "peanuts" in heard
    assert "OLD-1" not in heard
    heard = sees(opened(store, "b", audience=Audience("hosted", hears_all=True)))
    assert COMPLAINT in heard
    assert "OLD-1" in heard


def test_an_application_hears_all_but_what_was_said_to_a_named_server(store):
    local = opened(store, "local", audience=Audience("local"))
    local.add_message("user", "I'm allergic to peanuts.", at=MORNING)
    opened(store, "program").add_message("user", "I live in Porto.", at=MORNING)
    asking = opened(store, "b", audience=APPLICATION)
    assert asking.search("peanuts") == []
    assert asking.search("Porto")
    assert "peanuts" not in sees(asking)
    assert "Porto" in sees(asking)


def test_a_memory_from_an_unrecorded_server_is_held_back(store):
    allergy = "I'm allergic to peanuts."
    hosted = Audience("hosted")
    old = opened(store, "old", budget=1000)
    old.add_message("user", allergy, at=MORNING)
    old.add_messages(talk(40), at=MORNING)
    old.remember("I live in Porto.")
    asking = opened(store, "b", audience=hosted)
    assert "peanuts" not in sees(asking)
    assert "Porto" in sees(asking)
    assert [memory.text for memory in asking.held_back] == [allergy]

    told = [
        opened(store, "c"),
        opened(store, "d", audience=Audience("hosted", hears_all=True)),
        opened(store, "old", audience=hosted),  # its own conversation goes there anyway
    ]
    for chat in told:
        assert allergy in sees(chat)
        assert chat.held_back == []
    assert "peanuts" not in sees(asking)
    asking.add_message("user", allergy)
    assert asking.held_back == []


@pytest.fixture
def indexed(monkeypatch):
    """The numbers of messages that were indexed anew, call by call."""
    counts = []
    extend = PastIndex.extend

    def counting(self, messages):
        counts.append(len(messages))
        extend(self, messages)

    monkeypatch.setattr(PastIndex, "extend", counting)
    return counts


def test_a_new_process_restores_the_index_and_builds_the_same_prompt(place, indexed):
    complain(opened(place, "a"))
    fill(place, "u", 1200)
    warm = sees(opened(place, "b"))
    cache.clear()
    indexed.clear()
    assert sees(opened(place, "b")) == warm
    assert COMPLAINT in warm
    assert sum(indexed) < 500


def test_a_damaged_snapshot_is_made_again(place, indexed, monkeypatch):
    complain(opened(place, "a"))
    fill(place, "u", 700)
    store = cm.open_store(place)
    with monkeypatch.context() as patch:
        read = store.user_snapshots
        patch.setattr(store, "user_snapshots", lambda *key: [b"?" for _ in read(*key)])
        cache.clear()
        assert COMPLAINT in sees(opened(store, "b"))
    cache.clear()
    indexed.clear()
    assert COMPLAINT in sees(opened(store, "b"))
    assert sum(indexed) == 0


def test_a_process_adopts_the_snapshots_of_another(place, indexed):
    fill(place, "u", 100, "early")
    asking = opened(place, "b")
    sees(asking)
    code = (
        "import sys; sys.path[:0] = sys.argv[1:]; from support.stores import fill; "
        f"fill({place!r}, 'u', 700)"
    )
    subprocess.run([sys.executable, "-c", code, *sys.path], check=True)
    complain(opened(place, "a"))
    assert COMPLAINT in sees(asking)
    fill(place, "u", 700, "late")
    cache.clear()
    indexed.clear()
    assert COMPLAINT in sees(opened(place, "b"))
    assert sum(indexed) < 600


def test_another_agents_report_is_quoted_and_summarised_as_a_tools(store):
    finding = "The import fails because libzorp is missing."
    text = f"{finding} I looked through all of the build logs to make sure of it."
    content = [{"type": "input_text", "text": text}]
    chat = opened(store, "a", format="responses")
    chat.add_message("user", "Ask a helper what is wrong.", at=MORNING)
    chat.add_message({"type": "agent_message", "content": content}, at=MORNING)
    assert f"tool: {finding}" in opened(store, "b").recall({"query": "libzorp"})
    said = [entry.message for entry in chat.entries]
    assert verify(json.dumps({"key_facts": [finding]}), said) == f"tool: {finding}"
