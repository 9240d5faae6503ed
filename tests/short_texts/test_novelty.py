"""How unlike every topic a document is."""

import warnings

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import keras_llda
from keras_llda import TopicModel
from keras_llda.layers.novelty import Novelty
from tests.marks import first_quick
from tests.planted import NAMES, planted, texts_of

TOPICS = list(NAMES[:3]) * 400
STRANGERS = texts_of(["any"] * 50, 7, signal=1)


@pytest.fixture(scope="module")
def model():
    return TopicModel(epochs=1).fit(texts_of(TOPICS, 7, 0.8), TOPICS, verbose=False)


def test_it_is_the_share_of_ordinary_documents_with_more_affinity():
    novelty = Novelty()
    novelty.adapt(np.linspace(1, 2, 10_001))
    assert_allclose(novelty(tf.constant([0, 1.05, 1.5, 99])), [1, 0.95, 0.5, 0], atol=1e-3)
    assert novelty(tf.constant([0.2]))[0] > novelty(tf.constant([0.5]))[0] > 0.99


def test_the_threshold_has_its_rate_of_false_alarms(model):
    ordinary = model.predict(texts_of(TOPICS, 7, 0.8, seed=1))["novelty"]
    assert np.mean(ordinary > 0.95) == pytest.approx(0.05, abs=0.035)
    assert np.mean(model.predict(STRANGERS)["novelty"] > 0.95) > 0.9
    assert model.predict(["", "qqq"])["novelty"].tolist() == [1, 1]


@pytest.mark.parametrize("labels_a_class", first_quick([0, 1, 3]))
def test_the_rate_holds_where_the_training_documents_look_too_familiar(labels_a_class):
    """With so many dimensions, a model learns much of each document by heart."""
    rng = np.random.default_rng(0)
    topics = np.arange(3000) % 10
    vectors = rng.normal(size=(3000, 300)) + 0.35 * rng.normal(size=(10, 300))[topics]
    labels = [
        topic if row < 10 * labels_a_class else None for row, topic in enumerate(topics[:1000])
    ]
    with warnings.catch_warnings(action="ignore", category=keras_llda.TopicWarning):
        model = TopicModel(num_topics=10).fit(
            vectors[:1000], labels if labels_a_class else None, verbose=False
        )
    assert np.mean(model.predict(vectors[1000:])["novelty"] > 0.95) < 0.09
    assert model.plan.epochs == 1 or labels_a_class > 1


def test_it_is_saved_renamed_and_exported(model, tmp_path):
    texts = [*STRANGERS[:2], *texts_of(TOPICS[:3], seed=2), ""]
    expected = model.predict(texts)["novelty"]
    model.save(tmp_path / "model")
    loaded = keras_llda.load(tmp_path / "model").rename({"birds": "cars"})
    assert_allclose(loaded.predict(texts)["novelty"], expected, atol=1e-4)
    loaded.export(tmp_path / "served")
    served = tf.saved_model.load(tmp_path / "served")
    answer = served.signatures["serving_default"](items=tf.constant(texts)[:, None])
    assert_allclose(answer["novelty"], expected, atol=1e-4)


@pytest.mark.slow
def test_groups_in_files_get_that_of_groups_in_memory(tmp_path):
    columns = {"text": "text", "group_by": "author", "label": "label"}
    grouped = TopicModel(epochs=0).fit(planted(), **columns, verbose=False)
    new = planted(seed=1).sample(frac=1, random_state=0)
    new.to_parquet(tmp_path / "new.parquet")
    expected = grouped.predict(new)["novelty"]
    assert expected.std() > 0.1
    assert_allclose(grouped.predict(tmp_path / "new.parquet")["novelty"], expected, atol=1e-4)


def test_a_few_classes_far_apart_leave_ordinary_vectors_ordinary(rng):
    labels = rng.integers(0, 4, 600)
    vectors = 2 * rng.normal(size=(4, 60))[labels] + rng.normal(size=(600, 60))
    model = TopicModel(epochs=0, smoothing=0.125).fit(vectors[:200], labels[:200], verbose=False)
    assert (model.predict(vectors[200:])["novelty"] > 0.95).mean() < 0.2
