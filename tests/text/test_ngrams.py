"""Character n-grams make a misspelt word evidence, and are never shown."""

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from keras_llda import Corpus, TopicModel
from keras_llda.encoders import TextEncoder, WordEncoder
from keras_llda.text.rules import is_ngram

THEMES = {
    "cards": "contactless declined expired replacement chip",
    "money": "transfer beneficiary deposit withdrawal balance",
}


def messages(each=40):
    rng = np.random.default_rng(0)
    rows = [
        ("my " + " ".join(rng.choice(words.split(), 3)), label)
        for label, words in THEMES.items()
        for _ in range(each)
    ]
    return pd.DataFrame(rows, columns=["text", "label"])


def corpus_of(frame, groups=None):
    return Corpus.from_rows(frame["text"], groups, frame["label"].factorize()[0])


@pytest.fixture(scope="module")
def model():
    return TopicModel(epochs=0).fit(messages(), text="text", label="label", verbose=False)


def test_a_misspelt_word_is_evidence(model):
    found = model.predict(["cnotactless", "benficiary", "chair"])
    assert found["predicted_topic"].tolist() == ["cards", "money", ""]


def test_ngrams_are_not_shown(model):
    assert [set(words) for words in model.topics()["words"]] == [
        set(words.split()) for words in THEMES.values()
    ]
    rows = model.predict_items(["chip benficiary", "benficiary"])
    assert rows["word"].tolist() == ["chip", ""]
    assert rows["predicted_topic_alone"].tolist() == ["cards", "money"]


def test_an_export_reads_them_as_training_did(model, tmp_path):
    texts = ["chip benficiary", "my depsit declined", "chair"]
    model.export(tmp_path / "export")
    served = tf.saved_model.load(tmp_path / "export").signatures["serving_default"]
    answer = served(items=tf.constant(texts)[:, None])
    expected = model.predict(texts, distribution=True).filter(like="probability_")
    assert_allclose(answer["document_probabilities"], expected, atol=1e-5)
    assert set(answer["item_word"].numpy()[0]) == {b"chip", b""}


def test_streamed_rows_have_them_too(tmp_path):
    messages(150).to_csv(tmp_path / "messages.csv", index=False)
    model = TopicModel(epochs=1, sample_size=100)
    model.fit(tmp_path / "messages.csv", text="text", label="label", verbose=False)
    assert model.predict(["benficiary"])["predicted_topic"].tolist() == ["money"]


def test_long_documents_have_none():
    frame = messages()
    long_texts = frame.assign(text=(frame["text"] + " ") * 20)
    assert not is_ngram(WordEncoder.from_corpus(corpus_of(long_texts), 2).terms).any()
    grouped = TextEncoder.from_corpus(corpus_of(frame, frame.index // 20), 2)
    assert not is_ngram(grouped.terms).any()


def test_those_of_private_words_are_not_stored():
    frame = messages()
    frame.loc[[0, 50], "text"] += [" zyxwova", " zyxwovich"]
    terms = WordEncoder.from_corpus(corpus_of(frame), 2).terms
    ngrams = {term.strip(" <>") for term in terms[is_ngram(terms)]}
    assert "dep" in ngrams
    assert all(ngram in " ".join(THEMES.values()) for ngram in ngrams)
