"""The language files, and that a new language is only one more of them."""

import ast
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import context_mode
from context_mode.text import languages
from context_mode.text.identification import language_of
from context_mode.text.labels import Labels
from context_mode.text.sentences import HAN
from context_mode.text.terms import terms

PACKAGE = Path(context_mode.__file__).parent
ENGLISH = languages.languages()["en"]

LABELLED = "ar de en es fr hi id ja ko pt ru tr vi zh"

FINNISH = """
[script]
name = "latin"

[labels]
recall = "Lainauksia aiemmista vuoroista"

[terms]
stemmer = "finnish"
stop = "mikä on minun ja ei se että"

[dates]
months = { "heinäkuuta" = 7 }
"""
USES_FINNISH = """
from context_mode.text.dates import days_named
from context_mode.text.identification import language_of
from context_mode.text.labels import Labels
from context_mode.text.terms import terms

assert language_of("Mikä on minun kissani nimi?") == "fi"
assert language_of("What is the name of my cat?") == "en"
assert Labels("fi").word("recall") == "Lainauksia aiemmista vuoroista"
assert Labels("fi").word("digest") == "Where things stand"
assert "talo" in terms("se ei ole minun talossa")
assert days_named("14. heinakuuta", 20_000) == days_named("14 july", 20_000)
"""


@pytest.mark.parametrize(
    "language", languages.languages().values(), ids=lambda x: x.code
)
def test_a_file_has_only_known_labels_and_cues(language):
    assert language.get("labels", {}).keys() <= ENGLISH.get("labels").keys()
    assert language.get("terms.cues", {}).keys() <= ENGLISH.get("terms.cues").keys()


@pytest.mark.parametrize("code", LABELLED.split())
def test_a_language_has_every_label(code):
    labels = languages.languages()[code].get("labels")
    assert labels.keys() == ENGLISH.get("labels").keys()
    assert len(labels["weekdays"].split()) == 7
    for key, english in ENGLISH.get("labels").items():
        assert labels[key].count("{}") == english.count("{}")


@pytest.mark.parametrize(
    ("said", "asked"),
    [
        ("Ayer compramos unas sillas en el mercado", "¿Qué es lo que quería comprar?"),
        ("Nous avons visité les châteaux", "Quel est le château ?"),
        ("Die Häuser sind nicht verkauft", "Was ist mit dem Haus?"),
        ("Eu comprei os limões para a festa", "O que é que você comprou?"),
        ("Я купила красивые книги", "Где моя книга?"),
        ("Bu kitapları çok sevdim", "Bu kitap ne kadar?"),
        ("Saya sudah membaca bukunya", "Apa buku yang saya baca?"),
        ("मैंने नई किताबें खरीदीं", "मेरी किताब कहाँ है?"),
        ("اشتريت الكتب من السوق", "أين كتب أخي؟"),
        ("어제 도서관에서 공부했어요", "도서관은 어디예요?"),
        ("昨日は図書館で勉強しました", "図書館はどこですか"),
        ("Tôi đã mua sách ở chợ", "toi de sach o dau"),
    ],
)
def test_forms_of_a_word_match(said, asked):
    assert set(terms(said)) & set(terms(asked))


def test_another_languages_stop_words_are_terms_in_english():
    assert terms("My son will die of a ton of it") == ["son", "die", "ton"]


def test_a_language_without_a_file_has_english_labels():
    assert Labels("xx").word("steps_empty") == "empty result"


def test_a_key_that_no_file_has_is_an_error():
    with pytest.raises(KeyError, match=r"no language file has terms\.stopp"):
        languages.words("terms.stopp")


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("Hello there", "en"),
        ("帮我看看 this pull request", "zh"),
        ("What does 好 mean in this old poem?", "en"),
        ("1 + 1", None),
        ("東京の天気を教えて", "ja"),
        ("¿Cuál es la capital de Perú?", "es"),
        ("Qual é a capital do Peru? Não sei.", "pt"),
        ("Какая столица у Перу?", "ru"),
        ("Puoi spiegarmi come funziona la fotosintesi in una frase?", "it"),
        ("Привіт, як справи?", "und"),
        ("لطفا به من کمک کنید", "und"),
    ],
)
def test_the_language_of_a_text(text, code):
    assert language_of(text) == code


def test_one_more_file_adds_a_language(tmp_path):
    copy = shutil.copytree(PACKAGE, tmp_path / "context_mode")
    (copy / "text/languages/fi.toml").write_text(FINNISH, encoding="utf-8")
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    run = subprocess.run(
        [sys.executable, "-c", USES_FINNISH], env=environment, capture_output=True
    )
    assert run.returncode == 0, run.stderr.decode()


def test_importing_reads_no_language_file():
    program = (
        "import context_mode.text.languages as files;"
        "print(files.languages.cache_info().misses)"
    )
    run = subprocess.run([sys.executable, "-c", program], capture_output=True)
    assert run.stdout.split() == [b"0"]


def strings_in_code(path):
    """Yield a module's string constants, less its docstrings."""
    nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        is_string = isinstance(node, ast.Constant) and isinstance(node.value, str)
        if is_string and node not in docstrings:
            yield node.value


@pytest.mark.parametrize(
    "folder",
    [
        "text",
        "strategies/digest",
        "strategies/recall",
        "strategies/rules",
        "strategies/statements",
        "strategies/summaries",
        "strategies/user_facts",
    ],
)
def test_no_module_has_chinese_words_in_its_code(folder):
    assert not [
        (path.name, text)
        for path in (PACKAGE / folder).rglob("*.py")
        for text in strings_in_code(path)
        if text != HAN and re.search(f"[{HAN}]", text)
    ]
