"""A Keras layer of the user's gets all that a built-in encoder gets."""

import pickle

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from sklearn.base import clone

import keras_llda
from keras_llda import InputError, TopicModel
from keras_llda.common.settings import Settings
from keras_llda.procedure.training_data import read_training_data
from keras_llda.tables.columns import Columns
from tests.boards import boards
from tests.planted import NAMES, few_labels, long_texts, planted, with_vectors, words_of

GROUPED = {"text": "text", "group_by": "author", "verbose": False}
TRAINING, TEST = planted((40, 40, 40)), planted(seed=1)
WORDS = [word for name in (*NAMES[:3], "any") for word in words_of(name)]


def bag_of_words(width=8):
    return keras.Sequential(
        [
            keras.Input((), dtype="string"),
            keras.layers.TextVectorization(vocabulary=WORDS, output_mode="count"),
            keras.layers.Dense(width),
        ]
    )


def on_vectors(*layers):
    return keras.Sequential([keras.Input((len(NAMES),)), *layers])


@pytest.fixture(scope="module")
def layer():
    return bag_of_words()


@pytest.fixture(scope="module")
def model(layer):
    weights = layer.get_weights()
    model = TopicModel(encoder=layer).fit(TRAINING, label="label", **GROUPED)
    np.testing.assert_equal(layer.get_weights(), weights)  # A copy was trained.
    return model


def test_it_is_accurate_calibrated_and_has_topics(model):
    scores = model.evaluate(TEST, item_label="item_label")
    assert scores["document_accuracy"] > 0.93
    assert scores["item_accuracy"] > 0.85
    assert scores["document_calibration_error"] < 0.1
    for topic in model.topics(top=5).itertuples():
        assert set(topic.words) <= set(words_of(topic.topic))
    assert "birds" in model.report(TEST)._repr_html_()


def test_it_is_saved_pickled_and_exported(model, tmp_path):
    model.save(tmp_path / "model")
    for copy in (keras_llda.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        pd.testing.assert_frame_equal(copy.predict_items(TEST), model.predict_items(TEST))
    with pytest.raises(InputError, match="set encoder to that layer again"):
        copy.fit(TRAINING, label="label", **GROUPED)

    model.export(tmp_path / "served")
    served = tf.saved_model.load(str(tmp_path / "served"))
    answer = served.signatures["serving_default"](items=tf.constant([["aacars abcars", ""]]))
    assert answer["document_topic"].numpy().tolist() == [b"cars"]


def test_a_loaded_one_trains_further(model):
    copy = pickle.loads(pickle.dumps(model)).set_params(epochs=1)
    copy.partial_fit(planted(seed=2), verbose=False)
    assert not np.array_equal(copy.network.get_weights()[0], model.network.get_weights()[0])
    assert copy.evaluate(TEST)["document_accuracy"] > 0.9


def test_it_discovers_topics(layer, tmp_path):
    model = TopicModel(encoder=layer, num_topics=3, epochs=1)
    model.fit(TRAINING, log_dir=tmp_path, **GROUPED)
    assert model.evaluate(TEST, label="label")["document_nmi"] > 0.8
    assert any(tmp_path.rglob("events.*"))


@pytest.mark.slow
def test_seed_words_and_few_labels_steer_it(layer):
    frame = few_labels(TRAINING, 1)
    frame["label"] = frame["label"].where(frame["label"] != "cars")
    model = TopicModel(encoder=layer, seed_words={"cars": words_of("cars", 3)}, epochs=0)
    model.fit(frame, label="label", **GROUPED)
    assert model.evaluate(TEST)["document_accuracy"] > 0.9


@pytest.mark.slow
def test_a_text_without_a_group_is_one_item(layer):
    frame, test = long_texts(), long_texts(seed=1)
    model = clone(TopicModel(encoder=layer, epochs=0))
    model.fit(frame["text"], frame["label"], verbose=False)
    assert model.score(test["text"], test["label"]) > 0.95
    assert len(model.predict_items(test["text"])) == len(test)


@pytest.mark.slow
def test_it_streams_and_one_seed_gives_one_model(layer, tmp_path):
    TRAINING.to_csv(tmp_path / "posts.csv", index=False)
    first, second = (
        TopicModel(encoder=layer, sample_size=200, epochs=1).fit(
            tmp_path / "posts.csv", label="label", checkpoint_dir=tmp_path / "kept", **GROUPED
        )
        for _ in range(2)
    )
    assert first.evaluate(TEST)["document_accuracy"] > 0.9
    pd.testing.assert_frame_equal(first.predict(TEST), second.predict(TEST), atol=1e-4)


@pytest.mark.slow
def test_it_trains_on_mirrored_devices(layer, strategy):
    model = TopicModel(encoder=layer, epochs=1)
    model.fit(TRAINING, label="label", strategy=strategy, **GROUPED)
    assert model.evaluate(TEST)["document_accuracy"] > 0.9


@pytest.mark.slow
def test_initialize_starts_a_mirrored_layer(strategy):
    labels = pd.factorize(TRAINING["label"])[0]
    corpus = keras_llda.Corpus.from_rows(TRAINING["text"], TRAINING["author"], labels)
    with strategy.scope():
        model = keras_llda.LogisticLDA(bag_of_words(), 3)
        with pytest.raises(InputError, match="outside the strategy's scope"):
            keras_llda.initialize(model, corpus)
    keras_llda.initialize(model, corpus)
    assert np.mean(keras_llda.predict(model, corpus).topics == corpus.labels) > 0.93


def test_token_ids_are_started_as_words():
    shuffled = np.random.default_rng(0).permutation(WORDS).tolist()
    ids = [[shuffled.index(word) for word in text.split()] for text in TRAINING["text"]]
    layer = keras.Sequential(
        [
            keras.Input((5,), dtype="int32"),
            keras.layers.Embedding(len(WORDS), 8),
            keras.layers.GlobalAveragePooling1D(),
        ]
    )
    model = TopicModel(encoder=layer, num_topics=3, epochs=0)
    frame = TRAINING.assign(ids=ids)
    model.fit(frame, vector="ids", group_by="author", verbose=False)
    assert model.evaluate(frame, label="label")["document_nmi"] > 0.8


def test_checkpoints_and_journals_tell_layers_apart():
    def fingerprint(activation):
        settings = Settings(encoder=on_vectors(keras.layers.Dense(4, activation)))
        frame, columns = with_vectors(TRAINING), Columns(vector="vector")
        return read_training_data(frame, columns, settings, None, None).fingerprint

    assert fingerprint("relu") == fingerprint("relu") != fingerprint("tanh")


def test_a_frozen_layer_starts_in_closed_form():
    frozen = on_vectors(keras.layers.Dense(12, trainable=False))
    frame, test = with_vectors(TRAINING, 0.3), with_vectors(TEST, 0.3, seed=1)
    model = TopicModel(encoder=frozen, num_topics=3, epochs=0)
    model.fit(frame, vector="vector", group_by="author", verbose=False)
    assert model.evaluate(test, label="label")["document_nmi"] > 0.8
    np.testing.assert_equal(model.network.encoder.layer.get_weights(), frozen.get_weights())


def test_a_class_that_is_not_registered_is_named_on_loading(tmp_path):
    class Halved(keras.Layer):
        def call(self, vectors):
            return vectors / 2

    frame = with_vectors(TRAINING, 0.3)
    model = TopicModel(encoder=Halved(), epochs=0)
    model.fit(frame, vector="vector", label="item_label", verbose=False).save(tmp_path / "model")
    with pytest.raises(InputError, match="needs your own Halved"):
        keras_llda.load(tmp_path / "model")
    with keras.saving.custom_object_scope({"Halved": Halved}):
        assert keras_llda.load(tmp_path / "model").score(frame) > 0.9


@pytest.mark.slow
def test_a_network_of_images_learns(tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_LLDA_CACHE", str(tmp_path / "cache"))
    keras.utils.set_random_seed(0)
    network = keras.Sequential(
        [
            keras.Input((16, 16, 3)),
            keras.layers.Rescaling(1 / 255),
            keras.layers.Conv2D(8, 3, activation="relu"),
            keras.layers.GlobalAveragePooling2D(),
        ]
    )
    model = TopicModel(encoder=network, epochs=1)
    model.fit(boards(), image="image", group_by="board", label="label", verbose=False)
    trained = model.network.encoder.backbone.network.get_weights()[0]
    assert not np.array_equal(trained, network.get_weights()[0])
    model.save(tmp_path / "model")
    assert keras_llda.load(tmp_path / "model").evaluate(boards(seed=1))["document_accuracy"] > 0.8


def test_initialize_starts_a_layer_under_plain_keras():
    labels, names = pd.factorize(TRAINING["label"])
    corpus = keras_llda.Corpus.from_rows(TRAINING["text"], TRAINING["author"], labels)
    model = keras_llda.LogisticLDA(bag_of_words(), len(names))
    with pytest.raises(InputError, match="pass its LogisticLDA"):
        keras_llda.initialize(model.encoder, corpus)
    keras_llda.initialize(model, corpus)
    keras_llda.calibrate(model, corpus.split()[1])
    found = keras_llda.predict(model, keras_llda.Corpus.from_rows(TEST["text"], TEST["author"]))
    assert np.mean(names[found.topics] == TEST.drop_duplicates("author")["label"]) > 0.93


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"encoder": 3}, "a name, a path or a Keras layer"),
        ({"encoder": keras.layers.Dense}, "or a subclass of Encoder"),
        ({"encoder": on_vectors(keras.layers.Dense(3))}, "must take a batch of these items"),
        ({"encoder": keras.layers.Lambda(lambda texts: texts)}, "no Lambda layer"),
        ({"encoder": keras.layers.Dense(3), "hidden_units": [4]}, "not a layer of yours"),
        ({"encoder": keras_llda.encoders.WordEncoder}, "takes no group_by"),
    ],
)
def test_an_unsuitable_encoder_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        TopicModel(**settings).fit(TRAINING, label="label", **GROUPED)
