"""Requests for a recap, and news, in each language that has a file."""

import pytest

import context_mode as cm
from context_mode.planning import recap
from context_mode.strategies.statements import read
from context_mode.strategies.user_facts.news import news_in

# A request for a recap, news of a job, and news of a home.
SAID = {
    "ar": ("عن ماذا تحدثنا في المرة الماضية؟", "استقلت اليوم.", "انتقلنا إلى دبي."),
    "de": (
        "Worüber haben wir letztes Mal gesprochen?",
        "Ich habe heute gekündigt.",
        "Wir sind nach Köln gezogen.",
    ),
    "es": ("¿De qué hablamos la última vez?", "Hoy renuncié.", "Me mudé a Lima."),
    "fr": (
        "De quoi a-t-on parlé la dernière fois ?",
        "J’ai démissionné.",
        "On a déménagé à Lyon.",
    ),
    "hi": (
        "पिछली बार हमने क्या बात की थी?",
        "मैंने नौकरी छोड़ दी।",
        "हम पुणे शिफ्ट हो गए।",
    ),
    "id": (
        "Apa yang kita bicarakan terakhir kali?",
        "Saya mengundurkan diri.",
        "Kami baru pindah ke Bali.",
    ),
    "it": (
        "Di cosa abbiamo parlato l'ultima volta?",
        "Mi sono licenziata.",
        "Ci siamo trasferiti a Roma.",
    ),
    "ja": ("前回は何を話しましたか？", "会社を辞めました。", "大阪に引っ越しました。"),
    "ko": ("지난번에 무슨 얘기 했지?", "오늘 퇴사했어요.", "부산으로 이사했어요."),
    "nl": (
        "Waar hadden we het de vorige keer over?",
        "Ik heb ontslag genomen.",
        "We zijn naar Gent verhuisd.",
    ),
    "pt": (
        "Sobre o que falamos da última vez?",
        "Pedi demissão hoje.",
        "Eu me mudei para Recife.",
    ),
    "ru": ("О чём мы говорили в прошлый раз?", "Я уволилась.", "Мы переехали в Омск."),
    "sv": (
        "Vad pratade vi om förra gången?",
        "Jag har sagt upp mig.",
        "Vi har flyttat till Lund.",
    ),
    "tr": ("Geçen sefer ne konuşmuştuk?", "Bugün istifa ettim.", "İzmir'e taşındık."),
    "vi": (
        "Lần trước chúng ta đã nói về gì?",
        "Tôi đã nghỉ việc.",
        "Tôi vừa chuyển đến Huế.",
    ),
}


def told(question, *conversations, **settings):
    """Return the prompt for a question, after a conversation for each text."""
    store = cm.MemoryStore()
    for number, text in enumerate(conversations):
        chat = cm.Conversation(id=str(number), user="ana", store=store, budget=2000)
        chat.add_message("user", text)
        chat.add_message("assistant", "OK.")
    chat = cm.Conversation(id="new", user="ana", store=store, budget=2000, **settings)
    return chat.build_prompt(question).messages[-1]["content"]


@pytest.mark.parametrize("code", SAID)
def test_a_recap_quotes_the_last_conversation(code):
    question = SAID[code][0]
    assert recap.is_all_that_is_asked(question)
    prompt = told(question, "The kettle leaks.", "The sourdough is flat.")
    assert "sourdough" in prompt
    assert "kettle" not in prompt


@pytest.mark.parametrize(
    "question",
    ["¿Qué hablamos de Kioto la última vez?", "Вчера мы говорили о Киото, помнишь?"],
)
def test_a_recap_that_names_a_topic_is_searched_for_too(question):
    assert recap.is_asked_for(question)
    assert not recap.is_all_that_is_asked(question)


@pytest.mark.parametrize(
    "question", ["¿Cuándo nevó en Lima por última vez?", "Wie war das Wetter gestern?"]
)
def test_another_question_about_the_past_is_no_recap(question):
    assert not recap.is_asked_for(question)


@pytest.mark.parametrize("code", SAID)
def test_news_of_a_job_and_of_a_home(code):
    _, job, home = SAID[code]
    assert news_in(job, read(job)) == [(job, {"job"})]
    assert news_in(home, read(home)) == [(home, {"home"})]


def test_a_job_that_is_one_word_of_a_memory_brings_its_news():
    said = ["I'm a vegetarian nurse.", "handed in my notice! starting at Birch Labs"]
    prompt = told("What is 17 times 23?", *said, recall_past=False)
    assert all(text in prompt for text in said)
