import numpy as np
import pytest

from keras_llda.text.counting import count_terms
from keras_llda.text.phrases import count_phrases, find_phrases
from keras_llda.text.plurals import singulars
from keras_llda.text.rules import CURRENT_RULES, WordRules
from keras_llda.text.vocabulary import is_content


def phrases_of(texts, sources=None, rules=CURRENT_RULES):
    texts = np.array(texts, object)
    table = count_terms(texts, rules=rules)
    words = table.terms[is_content(table, np.ones(len(table.terms), bool))]
    sources = np.arange(len(texts)) if sources is None else np.array(sources)
    return find_phrases(texts, sources, table, words)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The black hole", ["black hole"]),
        ("the large hadron collider", ["large hadron collider"]),
        ("the Bank of England", ["bank of england"]),
        ("the card isn’t", []),
        ("the card's limit", ["card's limit"]),
        ("the top-up", ["top-up"]),
        ("the bread, butter. Jam (tea) — milk", []),
        ("the room 12 key", []),
        ("the <b>black</b> hole", ["black hole"]),
        ("과학자들은 대통령을 黑洞合并", []),
    ],
)
def test_a_phrase_is_whole_and_as_written(text, expected):
    assert list(phrases_of([text] * 3).values()) == expected


def test_a_phrase_needs_three_sources():
    assert not phrases_of(["the black hole"] * 4, sources=[0, 0, 0, 1])


def test_a_stop_word_is_in_no_phrase_and_joins_none():
    rules = WordRules(stop_words=frozenset({"big", "of"}))
    assert not phrases_of(["the black big hole", "the bank of england"] * 3, rules=rules)


def test_a_signature_has_no_phrases():
    signature = "the quick brown fox jumps over the lazy old dog"
    assert list(phrases_of([f"black hole {n}. {signature}" for n in range(5)])) == ["black hole"]


def test_counting():
    texts = ["Black hole, black-hole", "black", "hole in one", "", "black. Hole in a", b"\xff"]
    counts = count_phrases(texts, np.array(["hole in one", "black hole"], object), CURRENT_RULES)
    assert counts.toarray().tolist() == [[0, 2], [0, 0], [1, 0], [0, 0], [0, 0], [0, 0]]


def test_plurals():
    pairs = (
        "cards:card taxes:tax theories:theory leaves:leaf matrices:matrix analyses:analysis "
        "children:child women:woman nuclei:nucleus ciudades:ciudad journaux:journal"
    )
    expected = dict(pair.split(":") for pair in pairs.split())
    assert singulars([*expected, *expected.values()]) == expected


def test_what_only_looks_like_a_plural():
    words = "news new goods good rates rat loss los ios io means mean lives life"
    assert singulars(words.split()) == {}
