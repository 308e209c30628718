import pytest
from hypothesis import given
from hypothesis import strategies as st

from context_mode.text import terms as terms_module
from context_mode.text.numerals import has_digit
from context_mode.text.terms import terms, terms_and_cues


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Painting", "painted"),
        ("bought", "buying"),
        ("sister’s", "sisters"),
        ("Café", "cafe"),
        ("ＳＦ１０４２", "sf-1042"),
        ("A-1042", "a1042"),
        ("max_tokens", "tokens"),
        ("訂單號碼", "订单"),
        ("订单号是SF1042吗", "SF1042"),
        ("我在学吉他", "吉他"),
        ("주문번호", "주문"),
        ("Заказ", "заказ"),
    ],
)
def test_forms_of_one_word_share_a_term(one, other):
    assert set(terms(one)) & set(terms(other))


def test_the_commonest_words_are_not_terms():
    assert terms("What was it that I did? 是什么呢？") == []


def test_chinese_texts_do_not_overlap_by_a_single_character():
    assert not set(terms("订单")) & set(terms("简单"))
    assert terms("猫") == ["猫"]


def test_cues_are_kept_apart_from_terms():
    assert {"#me", "#stance", "#time"} <= set(
        terms_and_cues("I avoid it on Mondays and at the weekend")
    )
    assert terms("#stance") == ["stanc"]


@given(st.text(st.characters()))
def test_any_text_has_terms_that_are_not_empty(text):
    assert all(terms(text))


@pytest.mark.parametrize("character", ["a", " ", "-", "1", "好", "\ud83d", "\0", "a-"])
def test_a_very_long_run_gives_short_terms(character):
    assert all(len(term) <= 64 for term in terms(character * 200_000))


def test_terms_are_the_same_once_the_table_of_words_is_full(monkeypatch):
    monkeypatch.setattr(terms_module, "_PERMANENT_WORDS", 0)
    assert terms("zorbling zorbled") == ["zorbl", "zorbl"]
    assert "zorbling" not in terms_module._analyses


def test_thai_words_match_and_two_shared_letters_do_not():
    school = set(terms("โรงเรียน"))
    assert school <= set(terms("ฉันไปโรงเรียนทุกวัน"))
    assert school.isdisjoint(terms("โรคร้าย"))


def test_a_hindi_word_is_not_taken_for_a_value():
    assert list(map(has_digit, terms("किताब 4021"))) == [False, True]
