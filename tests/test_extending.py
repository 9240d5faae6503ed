"""A new encoder or objective is one file, and the one line that hands it to `TopicModel`."""

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import keras_llda
from keras_llda import InputError, TopicModel
from keras_llda.encoders import Encoder
from tests.new_encoder import Centroids
from tests.new_objective import Brier
from tests.planted import planted, with_vectors

COLUMNS = {"group_by": "author", "label": "label", "verbose": False}


def test_a_new_encoder(tmp_path):
    frame, test = with_vectors(planted(), 0.4), with_vectors(planted(seed=1), 0.4, seed=1)
    model = TopicModel(encoder=Centroids, epochs=1).fit(frame, vector="vector", **COLUMNS)

    assert (model.plan.concentration, model.plan.iterations) == (0.75, 2)
    means = np.array([np.stack(own).mean(axis=0) for _, own in frame.groupby("label")["vector"]])
    np.testing.assert_allclose(model.network.encoder.centres, means, atol=0.1)
    assert model.evaluate(test)["document_accuracy"] > 0.9

    model.save(tmp_path / "model")
    pd.testing.assert_frame_equal(
        keras_llda.load(tmp_path / "model").predict(test), model.predict(test)
    )
    model.export(tmp_path / "served")
    served = tf.saved_model.load(str(tmp_path / "served"))
    answer = served.signatures["serving_default"](
        items=tf.constant(means[None, 1:2], tf.float32), mask=tf.constant([[True]])
    )
    assert answer["document_topic"].numpy().tolist() == [b"cars"]


@pytest.mark.slow
def test_an_encoder_needs_no_closed_form():
    class Layered(Encoder):
        num_outputs = 3

        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            self.dense = keras.layers.Dense(3)

        def build(self, input_shape):
            self.dense.build(input_shape)

        def call(self, items, weights, training=False):
            return self.dense(items - 100)

    frame = with_vectors(planted(), 0.4)
    model = TopicModel(encoder=Layered(), epochs=0).fit(frame, vector="vector", **COLUMNS)
    assert model.evaluate(frame)["document_accuracy"] > 0.9


@pytest.mark.slow
def test_tuning_asks_the_objective_what_it_takes():
    model = TopicModel(objective=Brier, epochs=0).tune(planted(), text="text", trials=3, **COLUMNS)
    assert (model.objective, model.balance) == (Brier, None)


def test_a_new_objective(tmp_path):
    frame, test = planted(), planted(seed=1)
    model = TopicModel(objective=Brier, start="random", epochs=4).fit(frame, text="text", **COLUMNS)

    assert model.plan.objective == "tests>Brier"
    assert model.evaluate(test)["document_accuracy"] > 0.9  # From random weights, by its loss.

    model.save(tmp_path / "model")
    further = keras_llda.load(tmp_path / "model").partial_fit(test, verbose=False)
    assert further.plan.objective == "tests>Brier"


def test_an_objective_states_its_defaults_and_needs():
    model = TopicModel(objective=Brier, epochs=0)
    assert model.fit(planted(), text="text", **COLUMNS).plan.learning_rate == 0.35
    with pytest.raises(InputError, match="needs labels for every topic"):
        model.fit(planted(), text="text", group_by="author")
    with pytest.raises(InputError, match="subclass of"):
        TopicModel(objective=int).fit(planted(), text="text", **COLUMNS)
