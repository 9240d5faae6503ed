"""A user's vocabulary, seed words and stop words are taken as they are written."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import keras_llda
from keras_llda import Corpus, InputError, TopicModel, TopicWarning
from keras_llda.cli.main import main
from keras_llda.encoders import WordEncoder
from keras_llda.text.own_words import keeping, normalize_words, skipping
from keras_llda.text.rules import CURRENT_RULES
from keras_llda.text.tokenizer import terms_of
from tests.marks import slow

THEMES = ["covid-19 x-ray t-cell vaccine", ".net node.js #dev compiler", "9/11 u.s. o'hare writer"]
WORDS = " ".join(THEMES).split()


def texts(extra=""):
    rng = np.random.default_rng(0)
    picks = (rng.choice(words.split(), 3, replace=False) for words in THEMES for _ in range(15))
    return [", ".join(words) + extra for words in picks]


def test_only_the_entries_that_would_be_split_are_kept_whole():
    rules = keeping(CURRENT_RULES, ["COVID-19", "new_york", "C++", "hello,", "a b", ":)", "@ann"])
    assert rules.whole_words == {"covid-19", ":)", "@ann"}


def test_a_whole_word_is_found_among_punctuation():
    text = "(COVID-19), 'x-ray'. The U.S. has .NET/node.js... net x-rays o'hare: #dev dev"
    expected = "covid-19 x-ray the u.s. has net node js net x rays o'hare #dev dev"
    assert terms_of([text], keeping(CURRENT_RULES, WORDS)) == [expected.split()]


@pytest.mark.parametrize("kind", ["logistic-lda", slow("gibbs-lda")])
def test_a_vocabulary_is_shown_saved_and_served_as_it_was_given(kind, tmp_path):
    model = TopicModel(num_topics=3, model=kind, vocabulary=WORDS, epochs=1)
    model.fit(texts(), verbose=False).save(tmp_path / "model")
    loaded = keras_llda.load(tmp_path / "model")
    assert {frozenset(words) for words in loaded.topics(top=4)["words"]} == {
        frozenset(words.split()) for words in THEMES
    }
    assert loaded.predict_items(["An X-ray, and a ray."])["word"].tolist() == ["x-ray"]
    loaded.export(tmp_path / "export")
    served = tf.saved_model.load(tmp_path / "export").signatures["serving_default"]
    answer = served(items=tf.constant([["Node.js for COVID-19"]]))
    assert answer["item_word"].numpy().tolist() == [[b"node.js", b"covid-19"]]


def test_a_seed_word_stays_whole():
    model = TopicModel(num_topics=3, seed_words={"health": ["Covid-19"]}, epochs=0)
    assert "covid-19" in model.fit(texts(), verbose=False).topics()["words"][0]


@pytest.mark.parametrize(
    ("stop_words", "text", "expected"),
    [
        (["Writes"], "he WRITES well", "he well"),
        (["e-mail"], "e-mail or mail", "or mail"),
        (["学习"], "学习", "学 习"),
        (["학교에서"], "학교에서", "학교"),
    ],
)
def test_stop_words_are_skipped(stop_words, text, expected):
    assert terms_of([text], skipping(CURRENT_RULES, stop_words)) == [expected.split()]


def test_a_stop_word_is_no_evidence_even_by_its_letters(tmp_path):
    model = TopicModel(num_topics=3, stop_words=["writes", "vaccine"], epochs=0)
    model.fit(texts(" writes"), verbose=False).save(tmp_path / "model")
    loaded = keras_llda.load(tmp_path / "model").partial_fit(texts(" writes"), verbose=False)
    assert not {"writes", "vaccine"} & set(loaded.topics()["words"].sum())
    rows = loaded.predict(["covid compiler", "covid writes compiler", "writes"], distribution=True)
    probabilities = rows.filter(like="probability_").to_numpy()
    assert_allclose(probabilities[0], probabilities[1])
    assert rows["predicted_topic"].isna().tolist() == [False, False, True]


def test_plain_keras_takes_stop_words():
    corpus = Corpus.from_rows(texts())
    assert "vaccine" in WordEncoder.from_corpus(corpus, 3).terms
    assert "vaccine" not in WordEncoder.from_corpus(corpus, 3, stop_words=["Vaccine"]).terms


def test_the_flag_takes_words_and_files(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "posts.csv").write_text("\n".join(["text", *(f'"{text}"' for text in texts())]))
    (tmp_path / "skip.txt").write_text("vaccine\nwriter\n")
    train = "train posts.csv --text text --num-topics 3 --epochs 0 --output model --stop-words"
    assert main([*train.split(), "absent.txt"]) != 0
    assert "Cannot read the stop words absent.txt" in capsys.readouterr().err
    assert main([*train.split(), "skip.txt", "net,dev"]) == 0
    assert keras_llda.load("model").stop_words == ["vaccine", "writer", "net", "dev"]


@pytest.mark.parametrize(
    ("stop_words", "items", "message"),
    [("english", ["a b"], "takes a list of words"), (["a"], np.eye(4), "need a column of text")],
)
def test_stop_words_that_cannot_apply_are_refused(stop_words, items, message):
    with pytest.raises(InputError, match=message):
        TopicModel(stop_words=stop_words).fit(items)


def test_an_entry_of_several_words_is_split_with_a_warning():
    with pytest.warns(TopicWarning, match="New York"):
        assert normalize_words(["New York", "", "Oslo"], "vocabulary") == ["new", "york", "oslo"]
