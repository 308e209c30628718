"""The examples are model-written and model-labelled."""

import pytest

from context_mode.text.references import (
    is_filler,
    only_urges,
    refers_back,
    same_things,
    stands_alone,
)

BACK = [
    "As we discussed, the budget is tight.",
    "What was that restaurant you recommended?",
    "Where were we?",
    "Let's get back to the plan from yesterday",
    "Do you remember my cat's name?",
    "Did I mention the deadline?",
    "Send me yesterday's draft",
    "昨天说的那个方案再看一下",
    "上次你推薦的書叫什麼",
    "我們聊到哪了",
    "还记得我的订单号吗",
    "剛才那個問題",
    "按我们商量的办",
]
LEANING = [
    "继续",
    "繼續",
    "yes, do it",
    "and the second one?",
    "Why?",
    "ok",
    "Tuesday",
    "3",
    "Make it shorter",
    "?",
    "",
    "What about Paris?",
    "Is that safe?",
    "How much does it cost?",
    "Hi, go on please",
    "Let's go with option 2",
    "第二个呢",
    "那价格呢？",
    "好的，就這樣做",
    "它的地址是什么",
    "多少钱",
    "再来一个",
    "为什么",
    "Thanks!",
]
ALONE = [
    "Hello!",
    "Good morning",
    "你好",
    "早安",
    "What is the capital of Peru?",
    "Hi, can you write a poem about rain?",
    "I went to the dentist yesterday.",
    "Wash vegetables before cooking: why is it important?",
    "Tell me a joke",
    "Translate this into French: good night",
    "My laptop is slow and I want to upgrade it.",
    "What is DNS?",
    "Is it going to rain in Oslo this weekend?",
    "How long does it take to boil an egg?",
    "写一首关于春天的诗",
    "昨天我去看了牙医",
    "台北明天天氣怎麼樣",
    "怎么学吉他？",
    "知道梁朝伟吗？",
    "Explain photosynthesis",
    "睡觉之前喝牛奶好吗",
]


@pytest.mark.parametrize("text", BACK)
def test_a_reference_to_earlier_talk(text):
    assert refers_back(text)
    assert not stands_alone(text)


@pytest.mark.parametrize("text", LEANING)
def test_a_message_that_needs_the_ones_before(text):
    assert not stands_alone(text)


@pytest.mark.parametrize("text", ALONE)
def test_a_greeting_or_a_whole_request_stands_alone(text):
    assert stands_alone(text)
    assert not refers_back(text)


@pytest.mark.parametrize(
    ("text", "same"),
    [
        ("Which Kyoto temples open early?", True),
        (
            (
                "Has A-1042 shipped, or is the warehouse still closed for the winter "
                "holidays and the strike?"
            ),
            True,
        ),
        ("京都的寺廟幾點開門", True),
        ("I need a good recipe for lentil soup today", False),
        ("我想知道今天怎么做红烧肉", False),
        ("Hello", False),
    ],
)
def test_same_things(text, same):
    earlier = [
        "I need a good plan for Kyoto today.",
        "Start with the temples. Order A-1042.",
        "我想知道今天京都有哪些寺庙",
    ]
    assert same_things(text, earlier) is same


def test_further_back_one_shared_word_is_not_enough():
    earlier = ["I am going to Kyoto for the maples.", *["Nothing much."] * 10]
    assert same_things("Where are the best maples in Kyoto?", earlier)
    assert not same_things("Where do maples grow?", earlier)


@pytest.mark.parametrize(
    "sentence",
    [
        "Hi there!",
        "Thanks so much for your help!",
        "Okay, got it.",
        "Great question!",
        "You're welcome.",
        "---",
        "👍",
        "Let me know if you have any other questions.",
        "Is there anything else I can help you with today?",
        "I hope this helps!",
        "If you need anything else, feel free to ask.",
        "好的，谢谢！",
        "謝謝你的幫助",
        "嗯嗯，明白了",
        "如果还有其他问题，请随时告诉我。",
        "希望對你有幫助！",
        "还有什么可以帮您的吗？",
    ],
)
def test_filler(sentence):
    assert is_filler(sentence)


@pytest.mark.parametrize(
    "sentence",
    [
        "Thanks, my order is A-1042.",
        "No.",
        "Let me know if the Berlin flight is late.",
        "Good code needs tests.",
        "Okinawa.",
        "Hi, I'm Ana.",
        "42",
        "价格不是问题",
        "好的，订周五的",
        "不行",
        "行李丢了",
        "If you can, call Ana.",
    ],
)
def test_a_sentence_with_content_is_not_filler(sentence):
    assert not is_filler(sentence)


@pytest.mark.parametrize(
    "piece", ["\ud83d", "\x00", " ", "a", "you ", "好", "ha", "hi "], ids=ascii
)
def test_any_text_is_read(piece):
    for text in (piece * 1_000_000 + "z", piece * 38 + "z"):
        assert not (refers_back(text) or is_filler(text) or same_things("owls", [text]))
        assert stands_alone(text) in (True, False)


@pytest.mark.parametrize(
    "text", ["Looks good, go ahead", "ok继续", "好的，继续吧", "…"]
)
def test_a_text_that_only_urges(text):
    assert only_urges(text)


@pytest.mark.parametrize("text", ["The tests pass, go ahead", "继续写第三章"])
def test_an_urge_with_more_to_it(text):
    assert not only_urges(text)
