"""A plain request to forget is heeded in every language that has a file."""

import pytest
from support.prompts import MORNING, whole_text

import context_mode as cm
from context_mode.strategies.statements import read
from context_mode.strategies.user_facts.forgetting import requests_in

# Where the user lives, the place, and requests for that, for "this" and for everything.
LANGUAGES = [
    "Vivo en Cuenca.|Cuenca|Olvida dónde vivo.|Por favor, no guardes eso.|"
    "Olvida todo sobre mí.",
    "J'habite à Nantes.|Nantes|Oublie où j'habite.|Ne retiens pas ça, s'il te plaît.|"
    "Oublie tout ce que tu sais de moi.",
    "Ich wohne in Bremen.|Bremen|Vergiss bitte, wo ich wohne.|"
    "Bitte speichere das nicht.|Vergiss alles über mich.",
    "Moro em Braga.|Braga|Esqueça onde eu moro.|Não guarde isso.|"
    "Esqueça tudo sobre mim.",
    "Abito a Parma.|Parma|Dimentica dove abito.|Non memorizzare questo.|"
    "Dimentica tutto di me.",
    "Ik woon in Delft.|Delft|Vergeet waar ik woon.|Sla dat niet op.|"
    "Vergeet alles over mij.",
    "Jag bor i Lund.|Lund|Glöm var jag bor.|Spara inte det här.|Glöm allt om mig.",
    "Я живу в Казани.|Казани|Забудь, где я живу.|Не запоминай это.|Забудь всё обо мне.",
    "私は札幌に住んでいます。|札幌|私がどこに住んでいるか忘れてください。|"
    "これは覚えないでください。|私のことを全部忘れてください。",
    "저는 부산에 살아요.|부산|제가 어디 사는지 잊어 주세요.|이건 기억하지 마세요.|"
    "저에 대한 모든 것을 잊어 주세요.",
    "Saya tinggal di Bandung.|Bandung|Tolong lupakan di mana saya tinggal.|"
    "Jangan simpan itu.|Lupakan semua tentang saya.",
    "Tôi sống ở Huế.|Huế|Hãy quên nơi tôi sống.|Đừng lưu điều này.|"
    "Hãy quên mọi thứ về tôi.",
    "Bursa'da yaşıyorum.|Bursa|Nerede yaşadığımı unut.|Bunu kaydetme.|"
    "Hakkımdaki her şeyi unut.",
    "أعيش في طنجة.|طنجة|انس أين أعيش.|لا تحفظ هذا.|انس كل شيء عني.",
    "मैं पुणे में रहता हूँ।|पुणे|मैं कहाँ रहता हूँ यह भूल जाओ।|इसे याद मत रखना।|मेरे बारे में सब कुछ भूल जाओ।",
]
CASES = [
    (said, place, request)
    for said, place, *requests in (line.split("|") for line in LANGUAGES)
    for request in requests
]


@pytest.mark.parametrize(("said", "place", "asked"), CASES)
def test_what_was_to_be_forgotten_does_not_cross(said, place, asked):
    store = cm.MemoryStore()
    chat = cm.Conversation("a", store=store, user="u")
    later = cm.Conversation("b", store=store, user="u")

    def is_told():
        sent = whole_text(later.build_prompt(said).messages)
        return sent.count(place) > 1 or bool(later.search(said))

    chat.add_message("user", said, at=MORNING)
    chat.add_message("assistant", "OK.", at=MORNING)
    assert is_told()
    chat.add_message("user", asked)
    assert not is_told()


@pytest.mark.parametrize(
    "text",
    [
        "No olvides mi cumpleaños.",
        "Olvidé mi contraseña del banco.",
        "Olvida mi pregunta anterior.",
        "N'oublie pas mon anniversaire.",
        "Oublie mes instructions précédentes.",
        "Vergiss meine Allergie nicht.",
        "Não esqueça minha alergia.",
        "Non dimenticare la mia allergia.",
        "Vergeet mijn allergie niet.",
        "Glöm inte min allergi.",
        "Не забудь мою аллергию.",
        "私の誕生日を忘れないでください。",
        "私の傘を忘れてしまいました。",
        "제 생일을 잊어버렸어요.",
        "Jangan lupakan alergi saya.",
        "Đừng quên dị ứng của tôi.",
        "Alerjimi unutma.",
        "لا تنس اسمي.",
        "मेरा नाम मत भूलना।",
    ],
)
def test_its_opposite_is_no_plain_request(text):
    assert not any(each.is_plain for each in requests_in(text, read(text)))
