import numpy as np
import pytest
from numpy.testing import assert_allclose

from keras_llda.common.errors import InputError
from keras_llda.text import vocabulary
from keras_llda.text.counting import count_terms
from keras_llda.text.vocabulary import choose_vocabulary, select_terms

TEXTS = ["the red fox 42 news", "the red hen 42 news", "a hen and owl news", "fox fox red news"]


def chosen(texts, labelled, words=None, phrases=False):
    return choose_vocabulary(count_terms(texts, phrases), labelled, words).terms.tolist()


def test_with_labels_every_word_is_kept_by_frequency_then_alphabet():
    terms, idf = choose_vocabulary(count_terms(TEXTS), labelled=True)
    assert terms.tolist() == ["news", "red", "42", "fox", "hen", "the", "a", "and", "owl"]
    assert_allclose(idf, 1 + np.log(5 / np.array([5, 4, 3, 3, 3, 3, 2, 2, 2])), rtol=1e-6)
    assert chosen(TEXTS[::-1], labelled=True) == terms.tolist()


def test_a_pair_of_words_must_occur_twice():
    pairs = [term for term in chosen(TEXTS, labelled=True, phrases=True) if " " in term]
    assert pairs == ["42 news", "the red"]


def test_without_labels_rare_common_and_empty_words_go():
    assert chosen(TEXTS, labelled=False) == ["fox", "hen"]


def test_english_stop_words_stay_in_another_language():
    assert chosen(["un bill", "un bill", "une loi", "une loi"], False) == [
        "bill",
        "loi",
        "un",
        "une",
    ]


def test_a_tiny_corpus_keeps_what_it_has():
    assert chosen(["one", "two"], labelled=False) == ["one", "two"]


def test_the_most_frequent_terms_survive_the_limit(monkeypatch):
    monkeypatch.setattr(vocabulary, "MOST_TERMS", 2)
    assert chosen(TEXTS, labelled=True) == ["news", "red"]


def test_the_users_words_are_folded_and_override_the_rules():
    assert chosen(TEXTS, labelled=False, words=["OWL", "The", "absent"]) == ["the", "owl"]


@pytest.mark.parametrize(
    ("texts", "words", "message"), [(["", "?"], None, "no words"), (TEXTS, ["absent"], "No word")]
)
def test_an_empty_vocabulary_is_an_error(texts, words, message):
    with pytest.raises(InputError, match=message):
        chosen(texts, True, words)


def test_select_terms_orders_the_columns():
    counts = select_terms(count_terms(["a b b", "c"]), np.array(["b", "z", "a"], dtype=object))
    assert counts.toarray().tolist() == [[2, 0, 1], [0, 0, 0]]
