import numpy as np
import pytest

from keras_llda.analysis.topics import TopicTable
from keras_llda.text.counting import count_terms
from keras_llda.text.spelling import spellings
from keras_llda.text.vocabulary import is_content, normalize_words

GERMAN = ["Das war ein Gift für die Katze", "Der Hut ist nicht mit dem Hund", "Man hat es gesehen"]
ENGLISH = [
    "The war of the hat is over",
    "This man was with them in the war",
    "The hat of a man and his",
]


def content(texts, phrases=False):
    table = count_terms(texts, phrases)
    return set(table.terms[is_content(table, np.ones(len(table.terms), bool))])


def test_each_language_loses_its_own_function_words():
    assert content(GERMAN) == {"gift", "katze", "hut", "hund", "gesehen"}
    assert content(ENGLISH) == {"war", "hat", "man"}


def test_in_a_mixed_table_a_word_goes_by_most_of_its_texts():
    assert content(GERMAN + ENGLISH) == content(GERMAN) | {"war", "hat", "man"}
    assert content(5 * GERMAN + ENGLISH) == content(GERMAN)


def test_keywords_are_in_no_language():
    assert content(["net gas", "son die", "fire"]) == {"net", "gas", "son", "die", "fire"}


def test_the_stem_of_a_function_word_goes_with_it():
    assert content(["the story about the storm"], True) == {"story", "storm", "story*", "storm*"}


@pytest.mark.filterwarnings("error")
def test_one_chinese_or_korean_word_is_no_cause_for_a_warning():
    assert normalize_words(["学习", "학교에서"], "vocabulary") == [
        "学",
        "学习",
        "习",
        "학교",
        "학교에서",
    ]


def test_terms_are_spelt_as_the_texts_spell_them():
    texts = ["Straße und Straße", "STRASSE ışık", "οδός", "데이터 학교 학교에서"]
    assert spellings(["strasse", "und", "işik", "οδόσ", "데이", "학교"], texts) == {
        "strasse": "straße",
        "işik": "ışık",
        "οδόσ": "οδός",
        "데이": "데이터",
        "학교": "학교",
    }


def test_a_pair_of_characters_grows_into_its_word():
    texts = ["用机器学习吧", "机器学习好", "看机器学习", "学习英语", "学习数学", "ภาษาไทย"]
    assert spellings(["器学", "学习"], texts) == {"器学": "机器学习", "学习": "学习"}


def test_a_topic_shows_a_word_once():
    words = ["器", "器学", "机器", "猫", "gpu", "other"]
    counts = np.array([[9, 0], [8, 0], [7, 0], [6, 0], [5, 0], [0, 30]], np.float32)
    spelt = {"器": "器", "器学": "机器学习", "机器": "机器", "猫": "猫"}
    table = TopicTable([0, 1], [0, 1], [0, 0], [1, 1], [["x"], ["y"]], words, counts, spelt)
    assert table.records(3)[0]["words"] == ["机器学习", "猫", "gpu"]
    assert (table + table).spellings == spelt


def test_windows_on_one_phrase_are_shown_once():
    spelt = {
        "球队": "足球队赢得了比",
        "得了": "队赢得了比赛",
        "器学": "机器学习",
        "度学": "深度学习",
    }
    words, counts = [*spelt, "other"], np.array([[9, 0], [8, 0], [7, 0], [6, 0], [0, 30]], "f")
    table = TopicTable([0, 1], [0, 1], [0, 0], [1, 1], [["x"], ["y"]], words, counts, spelt)
    assert table.records()[0]["words"] == ["足球队赢得了比", "机器学习", "深度学习"]
