import numpy as np
import pytest

from keras_llda.analysis.topics import TopicTable
from keras_llda.text.counting import count_terms
from keras_llda.text.languages import find_acronyms, language_shares
from keras_llda.text.own_words import normalize_words
from keras_llda.text.rules import FORMAT_1_RULES
from keras_llda.text.spelling import spellings
from keras_llda.text.vocabulary import is_content

GERMAN = ["Das war ein Gift für die Katze", "Der Hut ist nicht mit dem Hund", "Man hat es gesehen"]
ENGLISH = [
    "The war of the hat is over",
    "This man was with them in the war",
    "The hat of a man and his",
]


def content(texts, phrases=False, **options):
    table = count_terms(texts, phrases, **options)._replace(acronyms=find_acronyms(texts))
    return set(table.terms[is_content(table, np.ones(len(table.terms), bool))])


def test_each_language_loses_its_own_function_words():
    assert content(GERMAN) == {"gift", "katze", "hut", "hund", "gesehen"}
    assert content(ENGLISH) == {"war", "hat", "man"}


def test_in_a_mixed_table_a_word_goes_by_most_of_its_texts():
    assert content(GERMAN + ENGLISH) == content(GERMAN) | {"war", "hat", "man"}
    assert content(5 * GERMAN + ENGLISH) == content(GERMAN)


def test_keywords_are_in_no_language():
    assert content(["net gas", "son die", "fire"]) == {"net", "gas", "son", "die", "fire"}


@pytest.mark.parametrize(
    ("texts", "nouns"),
    [
        (["the fire of the bill and the system"], "fire bill system"),
        (["die zeit ist mit dem recht", "der mensch und das jahr"], "zeit recht mensch jahr"),
        (["el estado de los que", "por el trabajo con una"], "estado trabajo"),
        (["это война и не мир", "как на что деньги"], "война мир деньги"),
        (["bank yang dan di minyak", "ini kerana ekonomi itu iaitu"], "bank minyak ekonomi"),
    ],
)
def test_a_noun_is_no_function_word_though_a_list_has_it(texts, nouns):
    assert content(texts) == set(nouns.split())
    assert not content(texts, rules=FORMAT_1_RULES)


def test_short_names_are_content_and_numbers_are_not():
    texts = ["the AI of 5G and the EU we'll see", "3D at 10am on the 21st of 2020 in the 90s"]
    assert content(texts) == {"ai", "5g", "eu", "3d"}


def test_a_function_word_that_is_mostly_in_capitals_is_a_name():
    texts = ["the US and the WHO", "the WHO of the US", "IT IS THE END", "IT IS THE END OF IT"]
    assert content(texts) == {"us", "who", "end"}


def test_languages_are_told_apart():
    english = ["The cat is over there with them", "Which of these would they have"]
    assert language_shares(count_terms(2 * GERMAN + english)) == {"de": 0.75, "en": 0.25}
    assert language_shares(count_terms(GERMAN)) == {"de": 1}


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
    assert spellings(["strasse", "und", "işik", "οδόσ", "데이", "데이터", "학교에서"], texts) == {
        "strasse": "straße",
        "işik": "ışık",
        "οδόσ": "οδός",
        "데이": "데이터",
        "학교에서": "학교",
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("我们研究足球比赛", {"研究": "研究", "研": "研究", "究足": "", "我": ""}),
        ("科学的な本を飲んだ", {"科": "科学", "本": "本", "飲": ""}),
        ("机器学习好,用机器学习,机器学习", {"器学": "机器学习"}),
        ("ดนตรีและแม่น้ำ", {"นต": "ดนตรี", "รีแล": "", "แม่น้ํา": "แม่น้ำ"}),
    ],
)
def test_characters_stand_for_their_word_or_for_none(text, expected):
    assert spellings(list(expected), [text]) == expected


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
