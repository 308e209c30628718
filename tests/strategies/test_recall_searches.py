"""Questions that one search by the fitted model does not answer."""

import pytest
from support.recalling import Log, assistant, count, filler, user

from context_mode.formats import CHAT
from context_mode.messages.message import Entry
from context_mode.strategies.recall.passage_index import PassageIndex


def spread(facts, language="en"):
    """Return a log in which each fact has a day of its own."""
    messages = []
    for day, fact in enumerate(facts):
        messages += [user(fact, day=day), assistant("OK."), *filler(20, language)]
    return Log(messages)


@pytest.mark.parametrize(
    ("said", "question"),
    [
        (
            "Der Leuchtturm im Hafen wurde im Jahr 1874 aus Granit gebaut.",
            "Was wurde im Hafen aus Granit gebaut?",
        ),
        (
            "Маяк в гавани построили из гранита в 1874 году.",
            "Из чего построили маяк в гавани?",
        ),
        ("ประภาคารที่ท่าเรือสร้างด้วยหินแกรนิต", "ประภาคารที่ท่าเรือสร้างด้วยอะไร"),
        ("The harbour lighthouse was built of granite.", "harbour lighthouse material"),
    ],
)
def test_a_good_match_is_enough_in_any_language_and_style(said, question):
    log = Log([*filler(100), user("Go on."), assistant(said), *filler(100)])
    assert log.rank(question).reaches_back
    assert said in log.recall(question, 100)


def test_a_better_match_gets_more_room():
    said = [assistant(f"Granite lighthouse {n} guards a harbour.") for n in range(150)]
    log = Log([*said, *filler(1500)])
    close = log.recall("granite lighthouse harbour", 1500)
    loose = log.recall("granite density porosity hardness compared", 1500)
    assert count(close) > 1000
    assert count(loose) < count(close) / 2


def test_a_second_hop_follows_what_the_first_found():
    kin = ["cousin", "nephew", "landlord", "godmother", "tutor", "niece", "barber"]
    emails = [f"My {who}'s email is box{n}@example.org." for n, who in enumerate(kin)]
    log = spread([*emails, "My landlord is a beekeeper."])
    quoted = log.recall("What is the email of the one who is a beekeeper?", 90)
    assert "My landlord is a beekeeper." in quoted
    assert "box2@example.org" in quoted


def test_each_of_several_questions_is_answered():
    trips = [f"My kayak trip down river gorge {n} took all weekend." for n in range(30)]
    log = spread(["My dentist is Dr Okafor.", *trips])
    question = "How was my weekend kayak trip down the river gorge? Who is my dentist?"
    quoted = log.recall(question, 120)
    assert "Okafor" in quoted
    assert "kayak" in quoted


def test_a_count_covers_each_sitting_before_more_of_one():
    chatter = [user(f"I went to a wedding, part {n}.", day=9) for n in range(20)]
    others = [
        user(f"I went to the wedding of {name} at a farm up in the hills.", day=day)
        for day, name in enumerate(["Ida", "Omar", "Wren"])
    ]
    log = Log([*others, *chatter, *filler(100)])
    quoted = log.recall("How many weddings did I go to?", 250)
    assert all(name in quoted for name in ("Ida", "Omar", "Wren"))


def test_a_count_quotes_sentences_when_whole_messages_would_crowd_out_some():
    aside = "The roads were busy and the car made a strange noise all the way. " * 3
    names = ["Ida", "Omar", "Wren", "Paco", "Lise"]
    log = spread([f"{aside}I went to {name}'s wedding." for name in names])
    quoted = log.recall("How many weddings did I go to?", 290)
    assert all(f"I went to {name}'s wedding." in quoted for name in names)
    assert "[…] I went" in quoted


@pytest.mark.parametrize("date", ["06.03.2025", "6 Mar", "6 marzo"])
def test_a_date_in_another_form_names_a_day(date):
    log = spread([f"I cooked dish {letter} for dinner." for letter in "ABCDEFGHIJKL"])
    quoted = log.recall(f"What did I cook on {date}?", 60)
    assert "dish F" in quoted
    assert "dish L" not in quoted


def test_quotes_displace_a_task_under_way_only_if_the_message_points_back():
    result = {"role": "tool", "tool_call_id": "1", "content": "Done."}
    log = Log([user("The lighthouse key is blue."), *filler(100), result])
    assert not log.rank("Fetch a lighthouse key.").reaches_back
    assert log.rank("What did I say earlier about the lighthouse key?").reaches_back


def friends():
    """Return a chat in which both speakers have a parrot, and Emilia is called Kate."""
    small_talk = [
        message | {"name": "Emilia" if message["role"] == "user" else "Nadia"}
        for message in filler(40)
    ]
    return Log(
        [
            user("Anyone there?", name="Emilia"),
            assistant("Hi Kate! Long time no see.", name="Nadia"),
            *small_talk,
            user("My parrot is called Pip.", name="Emilia", day=1),
            *small_talk,
            assistant("My parrot is called Ziggy.", name="Nadia", day=2),
            *small_talk,
        ]
    )


@pytest.mark.parametrize("name", ["Emilia", "Kate", "Emelia"])
def test_a_speaker_is_known_by_a_nickname_or_a_misspelt_name(name):
    assert "Pip" in friends().take(f"What is the name of {name}'s parrot?")[0].text


def test_a_nickname_goes_with_the_message_that_showed_it():
    index = PassageIndex(count)
    index.extend(friends().entries)
    assert index.speakers_named(["kate"], upto=2) == {"kate": 0}
    assert index.speakers_named(["kate"], upto=1) == {}
    index.truncate(1)
    assert index.speakers_named(["kate"], upto=9) == {}


@pytest.mark.parametrize("name", [None, "Wolfeschlegel_Steinhausen"])
def test_quotes_fill_their_room_whatever_their_labels_take(name):
    named = {"name": name} if name else {}
    log = Log([user(f"I saw bird {n}.", day=n // 30, **named) for n in range(600)])
    assert 950 <= count(log.recall("Which birds did I see?", 1000)) <= 1050


def test_a_coding_agents_briefing_is_not_quoted():
    briefing = "<system-reminder>\nContents of CLAUDE.md: Use tabs.\n</system-reminder>"
    blocks = [{"type": "text", "text": text} for text in (briefing, "Fix the tabs.")]
    index = PassageIndex(count)
    index.extend([Entry(0, CHAT.read(user(blocks)), 30, None, 1)])
    assert [said.source for said in index.said] == ["Fix the tabs."]


def log_with_chance_matches():
    walls = [
        user(f"The wall of room {n} is damp, and so is its door.") for n in range(80)
    ]
    return Log([*filler(200), *walls, *filler(200)])


def test_a_match_that_a_long_log_has_by_chance_gets_part_of_the_room():
    quotes = log_with_chance_matches().recall("Is a wall or a door in Berlin?", 1700)
    assert 0 < count(quotes) <= 650


def test_a_match_of_most_of_a_question_gets_all_the_room():
    quotes = log_with_chance_matches().recall("Which wall or door is damp?", 1700)
    assert count(quotes) > 1000
