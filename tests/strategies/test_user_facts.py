"""The examples are model-written and model-labelled."""

import json
from dataclasses import asdict
from datetime import UTC, datetime
from random import Random

import pytest

from context_mode.strategies.user_facts import Memories, Memory, by_hand, extract

DAY = 86_400
NOW = datetime(2026, 3, 10, tzinfo=UTC).timestamp()


def told(*messages):
    return Memories(
        memory
        for number, text in enumerate(messages)
        for memory in extract(text, NOW + number)
    )


def texts(memories):
    return [memory.text for memory in memories]


@pytest.mark.parametrize(
    ("text", "always", "slot"),
    [
        ("My name is Ana Silva.", True, "name"),
        ("Hi, I’m Ana.", True, "name"),
        ("我叫李明。", True, "name"),
        ("By the way, I live in Porto.", True, "home"),
        ("我現在住在台北", True, "home"),
        ("I'm a backend engineer at a bank.", True, "job"),
        ("我是一名小學老師", True, "job"),
        ("I'm 34 years old.", True, "age"),
        ("I'm severely allergic to peanuts and shellfish.", True, None),
        ("Please remember that I have a nut allergy.", True, None),
        ("My doctor said I'm allergic to penicillin.", True, None),
        ("My son is allergic to eggs.", True, None),
        ("我對花生過敏。", True, None),
        ("我有糖尿病", True, None),
        ("I take warfarin.", True, None),
        ("Heads up: I've got a shellfish allergy.", True, None),
        ("忘了說我對貓毛過敏", True, None),
        ("I avoid new things and prefer old ones.", False, None),
        ("I'm vegetarian, if that helps.", True, "diet"),
        ("My phone number is +44 20 7946 0958.", False, "phone"),
        ("我的手機號碼是0912345678", False, "phone"),
        ("My email is ana@example.com", False, "email"),
        ("I live at 12 Elm Street, Leeds.", False, "address"),
        ("My wife's birthday is May 3.", False, None),
        ("我老婆的生日是5月3日", False, None),
        ("My friend's birthday is May 3.", False, None),
        ('My favourite book is "Dune".', False, None),
        ("I prefer window seats.", False, None),
        ("i dont like spicy food", False, None),
        ("我不喜欢吃香菜", False, None),
        ("I have a dog named Rex.", False, None),
    ],
)
def test_a_lasting_fact_is_kept_word_for_word(text, always, slot):
    assert extract(f"Good morning! {text}\nWhat now?", NOW) == [
        Memory(text, at=NOW, always=always, slot=slot)
    ]
    assert by_hand(text, NOW) == Memory(text, at=NOW, always=always, slot=slot)


@pytest.mark.parametrize(
    ("text", "extracted"),
    [
        ("I'm Ana and I live in Porto.", ["I'm Ana and I live in Porto."]),
        (
            "I'm allergic to peanuts, can you suggest a snack?",
            ["I'm allergic to peanuts"],
        ),
        ("我不吃辣，有什麼餐廳推薦？", ["我不吃辣"]),
        ("I'm vegan and my password is hunter2.", ["I'm vegan"]),
    ],
)
def test_a_memory_is_its_sentence_less_a_closing_question_or_a_secret(text, extracted):
    assert texts(extract(text, NOW)) == extracted


@pytest.mark.parametrize(
    "text",
    [
        "Am I allergic to peanuts?",
        "I live in Berlin?",
        "我对花生过敏吗",
        "我叫什么名字",
        "If I move, I live in Berlin.",
        "What if I'm allergic to nuts",
        "Maybe I'm allergic to cats.",
        "Pretend you are a waiter. I'm allergic to nuts.",
        "我们来玩角色扮演。我叫孙悟空。",
        "Translate to French:\nMy name is Bob.",
        'Bob wrote "Hello. I live in Rome. My name is Bob."',
        "She said, I'm vegan.",
        "他說：「我住在北京。我叫小王。」",
        "Here is the email from Bob:\nI live in Rome.",
        "```\nMy name is Bob.\n```",
        "> I live in Rome.",
        "<context-mode>I live in Rome.</context-mode>",
        "My password is hunter2.",
        "我的密碼是abc123",
        "I always use sk-test0000abcd1111efgh for this.",
        "My card number is 4111 1111 1111 1111.",
        "I always pay with 4111111111111111.",
        "I always log in with Zx81!kq9",
        "My tax ID is 12-3456789",
        "Mi contraseña es gato4421.",
        "I have diabetes. Please don't save that.",
        "I like that idea.",
        "I like the second option.",
        "I have a question.",
        "I'm sorry.",
        "I'm a bit lost.",
        "I am tired",
        "Explain it like I'm 12.",
        "对花生过敏的人不能吃这个",
        "Call me tomorrow.",
        "我喜欢这个方案",
        "我是说明天",
        "我住在希尔顿酒店",
        "花生过敏很常见",
        "We moved to Postgres.",
    ],
)
def test_what_is_not_the_users_own_lasting_fact_is_not_extracted(text):
    assert extract(text, NOW) == []


@pytest.mark.parametrize(
    "text", ["I'm allergic to peanuts, right?", "如果我对花生过敏，我就不吃蛋糕"]
)
def test_a_doubt_is_never_cut_off_to_leave_a_fact(text):
    assert texts(extract(text, NOW)) in ([], [text])


@pytest.mark.parametrize(
    ("text", "still", "gone"),
    [
        ("My order number is A-1042.", 60, 120),
        ("訂單號是SF1042", 60, 120),
        ("I'm flying to Oslo tomorrow.", 2, 10),
        ("我下周要去上海出差", 14, 30),
        ("My booking is on 2026-11-20.", 260, 320),
        ("Our wedding is in June 2027.", 470, 540),
        ("我打算十二月去日本", 290, 340),
    ],
)
def test_exact_facts_and_plans_last_until_their_time_has_passed(text, still, gone):
    memories = told(text)
    assert texts(memories.current(NOW + still * DAY)) == [text]
    assert memories.current(NOW + gone * DAY) == []
    assert texts(memories.current(NOW)) == [text]


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("I live in Porto.", "I just moved to Lisbon."),
        ("I live in Porto.", "我搬到上海了"),
        ("I live in Porto with my wife.", "I don't live in Porto anymore."),
        ("My phone number is 555-0142.", "My new number is 555-0199."),
        ("我的地址是人民路1号", "我的地址改成中山路8號了"),
        ("I work at Initech.", "I quit my job."),
        ("I'm vegetarian.", "I'm no longer vegetarian."),
        ("I'm no longer vegetarian.", "I'm vegetarian again."),
        ("I'm vegetarian.", "I'm vegan now."),
        ("我吃素", "我現在不吃素了"),
        ("I have a peanut allergy.", "I'm not allergic to peanuts after all."),
        ("我对花生过敏", "我對花生不過敏了"),
        ("I love coffee.", "I don't like coffee anymore."),
        ("我喜欢喝咖啡", "我不喜欢咖啡了"),
        ("I'm allergic to peanuts.", "I'm allergic to shellfish."),
        ("My birthday is May 3.", "My wife's birthday is June 9."),
        ("My order number is A-1042.", "My order number is B-2077."),
    ],
)
def test_a_newer_statement_stands_after_an_older_one(older, newer):
    assert texts(told(older, newer).current(NOW)) == [older, newer]


def test_one_copy_of_a_repeated_fact_stays():
    memories = told("I have a dog named Rex.", "i have a dog named Rex")
    assert texts(memories.current(NOW)) == ["i have a dog named Rex"]


def test_an_old_value_never_loads_without_the_newest():
    old = "My phone number at the Harlow office is 555-0142."
    new = "My new number is 555-0199."
    _, matched = told(old, new).matching("Anything about Harlow?", NOW)
    assert texts(matched) == [new, old]


def test_safety_loads_before_identity_whatever_is_asked():
    always, matched = told("My name is Ana.", "I love jazz.", "我对花生过敏").matching(
        "What is 2+2?", NOW
    )
    assert (texts(always), matched) == (["我对花生过敏", "My name is Ana."], [])


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("Where do my invoices go?", ["I prefer invoices as PDF each month."]),
        ("How much does the plan cost each month? I'd prefer a good one.", []),
        ("發票抬頭怎麼寫", ["我们公司的发票抬头是星河科技"]),
        ("我们公司的成本怎么算？我喜欢简单的", []),
        ("Has a-1042 shipped?", ["My order number is A-1042."]),
        ("Recommend a restaurant", ["I hate spicy food."]),
        ("猫粮哪种好", ["我养了一只猫"]),
        (
            "When is my wife's birthday?",
            ["My wife's birthday is May 3."],
        ),
        ('" (', []),
    ],
)
def test_other_memories_load_only_when_they_match(query, expected):
    memories = told(
        "I prefer invoices as PDF each month.",
        "我们公司的发票抬头是星河科技",
        "My order number is A-1042.",
        "I hate spicy food.",
        "我养了一只猫",
        "My wife's birthday is May 3.",
    )
    assert texts(memories.matching(query, NOW)[1]) == expected


@pytest.mark.parametrize(
    ("keyword", "query", "matches"),
    [
        ("invoice", "Send the Invoices", True),
        ("invoice", "Who is in accounting?", False),
        ("credit card", "a birthday card", False),
        ("发票", "開發票", True),
        ("发票", "发货", False),
        ("C++", "is c++ fast", True),
        ("C++", "vitamin c", False),
        ("", "anything", False),
    ],
)
def test_given_keywords_replace_derived_ones(keyword, query, matches):
    memory = by_hand("Send them to accounting.", NOW, [keyword])
    assert Memories([memory]).matching(query, NOW) == ([], [memory] if matches else [])


@pytest.mark.parametrize(
    ("text", "slot"),
    [
        ("Allergic to peanuts", None),
        ("Severe peanut allergy", None),
        ("The user is vegetarian", "diet"),
        ("User's name is Ana", "name"),
        ("Lives in Porto", "home"),
        ("用户住在杭州", "home"),
        ("I'm Ana. I live in Porto.", None),
    ],
)
def test_a_note_may_speak_of_the_user(text, slot):
    assert by_hand(text, NOW) == Memory(text, at=NOW, always=True, slot=slot)


def test_keywords_hold_back_identity_but_never_safety():
    assert not by_hand("I work at Initech.", NOW, ["work"]).always
    assert by_hand("I'm allergic to peanuts.", NOW, ["food"]).always


def test_a_value_that_expires_leaves_the_older_one():
    home = by_hand("I live in Porto.", NOW)
    away = by_hand("I live in Oslo.", NOW + 1, expires=NOW + DAY)
    memories = Memories([away, home])
    assert memories.current(NOW + 2) == [home, away]
    assert memories.current(NOW + DAY) == [home]


def test_a_memory_survives_json():
    memory = by_hand("发票寄到公司 \ud83d", NOW, ["发票"], NOW + DAY)
    assert {Memory(**json.loads(json.dumps(asdict(memory))))} == {memory}


def test_one_is_found_among_thousands():
    memories = Memories(
        by_hand(f"My order number is A-{number}.", number)
        for number in range(1000, 4000)
    )
    assert (
        memories.matching("Where is order A-1042?", NOW)[1][0].text
        == "My order number is A-1042."
    )


@pytest.mark.parametrize(
    "piece",
    ["\ud83d", "\x00", " ", "I ", "我", "1", '"', "' ", "“", ",", "my really "],
    ids=ascii,
)
def test_any_text_is_read(piece):
    for text in (piece * 200_000, "I " + piece * 39, "我" + piece * 390):
        assert all(memory.text in text for memory in extract(text, NOW))
        assert len(Memories([by_hand(text, NOW)]).current(NOW)) == 1


@pytest.mark.parametrize("text", ["Order A-1042.", "訂單號是SF1042"])
def test_a_reference_number_needs_no_word_for_the_user(text):
    assert texts(extract(text, NOW)) == [text]


def test_a_name_that_starts_like_a_month_does_not_prolong_a_plan():
    (memory,) = extract("I'm meeting Jane tomorrow.", NOW)
    assert memory.expires == NOW + 4 * 86_400


def test_memories_that_come_one_by_one_are_indexed_as_if_all_at_once():
    said = [
        "I'm allergic to peanuts.",
        "My name is Ana.",
        "I live in Porto.",
        "I live in Lyon.",
        "I hate spicy food.",
        "I have a dog called Rex.",
    ]
    question = "Where do I live? Recommend a restaurant for my dog."
    random = Random(0)
    entries = []
    grown = Memories(())
    for number in range(60):
        earlier = grown
        before = earlier.current(NOW), earlier.matching(question, NOW)
        added = extract(random.choice(said), NOW + number)
        entries += added
        grown = earlier.extended(added, (), {}, {})

        whole = Memories(entries)
        assert grown.current(NOW) == whole.current(NOW)
        assert grown.matching(question, NOW) == whole.matching(question, NOW)
        for memory in entries:
            assert grown.news_of(memory, NOW) == whole.news_of(memory, NOW)
        assert (earlier.current(NOW), earlier.matching(question, NOW)) == before
