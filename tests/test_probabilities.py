"""A probability follows the evidence, and one text has one probability."""

import string

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from keras_llda import TopicModel
from tests.planted import long_texts, planted, with_vectors, words_of

CARS = " ".join(words_of("cars", 6))
STRAY = "aacars " + " ".join(letter * 7 for letter in string.ascii_lowercase[:9])


@pytest.fixture(scope="module")
def of_words():
    frame = long_texts((60,) * 3)
    return TopicModel(epochs=1).fit(frame, text="text", label="label", verbose=False)


@pytest.fixture(scope="module")
def of_groups():
    columns = {"text": "text", "group_by": "author", "label": "label"}
    return TopicModel(epochs=1).fit(planted(), **columns, verbose=False)


@pytest.fixture(scope="module")
def of_discovered():
    return TopicModel(num_topics=3, epochs=0).fit(long_texts((60,) * 3)["text"], verbose=False)


@pytest.fixture(params=["of_words", "of_groups", "of_discovered"])
def model(request):
    return request.getfixturevalue(request.param)


def table(*texts):
    return pd.DataFrame({"author": range(len(texts)), "text": texts})


def test_one_known_word_among_unknown_ones_keeps_its_topic_and_is_doubted(model):
    found = model.predict(table(CARS, STRAY))
    assert found["predicted_topic"].nunique() == 1
    sure, doubted = found["predicted_probability"]
    assert sure > 0.9
    assert doubted < 0.5
    items = model.predict_items(table(STRAY))
    assert items["predicted_probability"].max() < 0.5


def test_exports_and_files_answer_as_tables_do(model, tmp_path):
    frame = table(CARS, STRAY, "aacars", "unseen")
    expected = model.predict(frame, distribution=True).filter(like="probability_")
    frame.to_csv(tmp_path / "new.csv", index=False)
    from_file = model.predict(tmp_path / "new.csv", distribution=True)
    assert_allclose(from_file[expected.columns], expected, atol=1e-5)

    model.export(tmp_path / "export")
    served, items = tf.saved_model.load(tmp_path / "export"), tf.constant(frame[["text"]])
    answer = served.signatures["serving_default"](items=items)
    assert_allclose(answer["document_probabilities"], expected, atol=1e-5)
    state = {"counts": tf.zeros([4, 3]), "document_size": tf.zeros([4])}
    streamed = served.signatures["stream"](items=items, **state)
    assert streamed["document_probabilities"][0].numpy().max() > 0.6
    assert streamed["document_probabilities"][1].numpy().max() < 0.5
    assert streamed["item_probabilities"][1].numpy().max() < 0.5


@pytest.mark.parametrize("length", [2, 4])
def test_texts_that_are_cut_short_are_still_calibrated(of_words, length):
    frame = long_texts((500,) * 3, seed=1)
    frame["text"] = frame["text"].str.split().str[:length].str.join(" ")
    scores = of_words.evaluate(frame)
    assert scores["document_accuracy"] < 0.9
    assert scores["document_calibration_error"] < 0.08


def test_a_text_without_evidence_favours_no_class_however_large():
    frame = long_texts((190, 10))
    model = TopicModel(epochs=0).fit(frame, text="text", label="label", verbose=False)
    assert_allclose(model.predict(["", "unseen"])["predicted_probability"], 0.5, atol=0.01)


@pytest.mark.parametrize("label", ["item_label", None])
def test_a_lone_vector_has_one_probability_that_tells_sure_from_unsure(label):
    frame = with_vectors(planted((40,) * 8, items=1), noise=0.15)
    model = TopicModel(num_topics=8, epochs=0)
    model.fit(frame, vector="vector", label=label, verbose=False)
    new = pd.DataFrame({"vector": list(100 + np.array([np.eye(8)[0], np.full(8, 1 / 8)]))})
    documents = model.predict(new, distribution=True)
    items = model.predict_items(new, distribution=True)
    shared = documents.columns[~documents.columns.str.startswith(("proportion_", "novelty"))]
    pd.testing.assert_frame_equal(items[shared], documents[shared])
    assert_allclose(
        documents.filter(like="proportion_"), items.filter(like="probability_"), atol=1e-6
    )
    sure, unsure = documents["predicted_probability"]
    assert sure > 0.95
    assert unsure < 0.6


def test_a_group_of_one_item_has_that_items_probability(of_groups, tmp_path):
    frame = planted((5,) * 3, items=1, seed=1)
    frame.to_csv(tmp_path / "new.csv", index=False)
    expected = of_groups.predict(frame)["predicted_probability"]
    for source in (frame, tmp_path / "new.csv"):
        found = of_groups.predict_items(source)["predicted_probability"]
        assert_allclose(found, expected, atol=1e-5)
