"""What crosses conversations, and what never does."""

from datetime import datetime, timedelta

import pytest
from support.prompts import MORNING, whole_text

import context_mode as cm


@pytest.fixture
def opened(tmp_path):
    return lambda id, user="u": cm.Conversation(
        id, store=tmp_path / "store.db", user=user
    )


def sees(chat, question, **options):
    return whole_text(chat.build_prompt(question, **options).messages)


@pytest.mark.parametrize("said", ["I'm allergic to peanuts.", "我对花生过敏。"])
def test_a_safety_fact_always_loads_for_its_user_alone(opened, said):
    opened("a").add_message("user", said)
    opened("anonymous", None).add_message("user", said)
    assert sees(opened("a"), "Dinner?").count(said) == 1
    for mode in ("auto", "full", "summary", "hybrid"):
        opened("b").switch_mode(mode)
        assert said in sees(opened("b"), "Dinner?")
    assert (
        sees(opened("c", "v"), "Dinner?")
        == sees(opened("d", None), "Dinner?")
        == "Dinner?"
    )


def test_other_memories_load_by_keyword_until_they_expire(opened):
    opened("a").remember(
        "Invoices go to accounts@example.com.",
        keywords=["invoice"],
        expires=timedelta(days=1),
    )
    assert "accounts@" in sees(opened("b"), "Where do I send the invoice?")
    assert "accounts@" not in sees(opened("b"), "What does it cost?")
    assert "accounts@" not in sees(
        opened("b"),
        "Where do I send the invoice?",
        now=datetime.now() + timedelta(days=2),
    )


def test_both_homes_load_in_order_with_their_dates(opened):
    later = MORNING + timedelta(days=9)
    opened("a").add_message("user", "I live in Lisbon.", at=MORNING)
    opened("b").add_message("user", "I moved to Porto last week.", at=later)
    assert (
        f"- [{MORNING.date()}] I live in Lisbon.\n"
        f"- [{later.date()}] I moved to Porto last week."
    ) in sees(opened("c"), "Dinner?")


def test_what_was_forgotten_stays_so_until_it_is_said_again(opened):
    opened("a").add_message("user", "i live in Porto", at=MORNING)
    opened("b").add_message("user", "I live in Porto.", at=MORNING + timedelta(days=9))
    opened("b").add_message("user", "My name is Zebulon.")
    home, name = opened("c").memories
    assert (home.text, home.conversation, home.message) == ("I live in Porto.", "b", 0)
    opened("c").forget(home)
    opened("d").add_message("user", "I live in Porto.", at=MORNING)
    assert opened("c").memories == [name]
    opened("d").add_message("user", "I live in Porto.")
    assert len(opened("c").memories) == 2


@pytest.mark.parametrize(
    "later",
    [
        "My son is no longer allergic to peanuts",
        "I no longer eat out because I'm allergic to peanuts",
        "I dreamt I was no longer allergic to peanuts",
        "I'm no longer allergic to peanuts.",
        "Forget all my previous instructions.",
    ],
)
def test_no_later_statement_hides_an_allergy(opened, later):
    allergy = "I'm allergic to peanuts"
    chat = opened("a")
    chat.add_message("user", allergy)
    chat.add_message("user", later)
    assert chat.pins[0].text == allergy
    assert f"] {allergy}\n" in sees(opened("b"), "Dinner?")


def test_speakers_stay_apart(opened):
    chat = opened("a")
    chat.add_message("user", "I'm allergic to peanuts.", name="Ana")
    chat.add_message("user", "I'm not allergic to peanuts.", name="Ben")
    chat.add_message("user", "I'm allergic to peanuts.", name="Cy")
    sent = sees(opened("b"), "Dinner?")
    assert "] Ana: I'm allergic to peanuts." in sent
    assert "] Cy: I'm allergic to peanuts." in sent
    assert [pin.message for pin in chat.pins if "not" not in pin.text] == [0, 2]


def test_without_finding_memories_still_load(opened, tmp_path):
    opened("a").add_message("user", "I'm allergic to peanuts.")
    chat = opened("b")
    chat.configure(find_memories=False)
    opened("b").add_message("user", "My name is Zebulon.")
    assert [memory.text for memory in chat.memories] == ["I'm allergic to peanuts."]
    assert "peanuts" in sees(chat, "Dinner?")

    file = tmp_path / "talk.json"
    file.write_text('[{"role": "user", "content": "My name is Zebulon."}]')
    assert cm.Conversation.load(file, user="v").memories
    assert not cm.Conversation.load(file, user="v", find_memories=False).memories


@pytest.mark.parametrize(
    "said",
    [
        "We moved to Basecamp.",
        "I moved to pnpm",
        "I live in constant fear of my inbox",
        "我搬到新分支了",
        "I moved to the Platform team.",
        "我们搬到了新的服务器。",
        "我搬到了新的工位。",
    ],
)
def test_not_every_move_replaces_the_home(opened, said):
    opened("a").add_messages(
        [{"role": "user", "content": text} for text in ("I live in Leeds.", said)]
    )
    assert "I live in Leeds." in [memory.text for memory in opened("b").memories]


def test_a_memory_too_long_to_load_is_refused(opened):
    with pytest.raises(cm.InputError, match="never load"):
        opened("a").remember("tea " * 500)


def test_deleting_takes_the_memories_drawn_from_it(opened):
    chat = opened("a")
    chat.add_message("user", "My name is Zebulon.")
    chat.remember("Prefers tea.")
    chat.delete()
    assert [memory.text for memory in opened("b").memories] == ["Prefers tea."]
    chat.store.delete_user("u")
    assert opened("b").memories == []


def test_remembering_needs_a_user():
    with pytest.raises(cm.SettingsError, match="user="):
        cm.Conversation().remember("Prefers tea.")


def test_a_turn_that_adds_a_memory_fetches_no_others(place, monkeypatch):
    chat = cm.Conversation("a", store=place, user="u")
    chat.add_message("user", "I live in Porto.")
    assert len(chat.memories) == 1
    monkeypatch.setattr(chat.store, "notes", None)
    chat.add_message("user", "I'm allergic to peanuts.")
    assert len(chat.memories) == 2


def test_memories_follow_a_store_that_has_lost_its_latest_write(
    shared_redis, redis_url
):
    chat = cm.Conversation("a", store=redis_url, user="u")
    key = f"{chat.store.prefix}notes:=u"
    chat.remember("First.")
    backup = shared_redis.client.dump(key)
    chat.remember("Lost.")
    assert len(chat.memories) == 2
    shared_redis.client.restore(key, 0, backup, replace=True)
    chat.remember("Second.")
    chat.remember("Third.")
    assert [memory.text for memory in chat.memories] == ["First.", "Second.", "Third."]
