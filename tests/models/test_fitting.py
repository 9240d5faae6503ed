"""The model as a Keras user meets it: compile, fit, evaluate, callbacks and saving."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score

from keras_llda.common.errors import InputError
from keras_llda.data.batches import document_batches, item_batches
from keras_llda.data.corpus import Corpus
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.objectives import Discriminative, Online, Variational
from tests import toys
from tests.marks import first_quick, slow
from tests.toys import DIMENSIONS, TOPICS, assert_same_weights, floats

QUIET = {"verbose": 0, "shuffle": False}


def topics(model, items):
    return np.argmax(model(items)["document_probabilities"], axis=1)


@pytest.mark.parametrize("name", first_quick(toys.OBJECTIVES))
def test_fit_on_arrays_learns_and_resumes_exactly_from_a_saved_file(rng, tmp_path, name):
    items, labels = toys.planted_vectors(rng, noise=0.4)
    x, some_labels = toys.with_ids(items), np.where(np.arange(24) < 18, labels, -1)
    # Wider than the number of topics, and not built: the head appears during the first step.
    encoder = keras.layers.Dense(8, activation="tanh")
    # Keras does not save the state of a dropout layer's random numbers.
    settings = {"iterations": 1, "concentration": 0.3, "item_dropout": 0.0}
    model = LogisticLDA(encoder, TOPICS, toys.objective(name, 24), **settings)
    rate = keras.optimizers.schedules.ExponentialDecay(0.05, 10, 0.9)
    model.compile(keras.optimizers.Adam(rate), metrics=["accuracy"])
    history = model.fit(x, some_labels, batch_size=8, epochs=6, **QUIET).history

    assert history["accuracy"][-1] == 1
    assert history["loss"][-1] < history["loss"][0]
    assert topics(model, items).tolist() == labels.tolist()
    assert float(model.optimizer.learning_rate) == pytest.approx(0.05 * 0.9**1.8)

    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert loaded.objective.get_config() == model.objective.get_config()
    assert_same_weights(loaded.optimizer.variables, model.optimizer.variables, atol=0)
    assert_same_weights(loaded(items).values(), model(items).values(), atol=0)
    histories = [m.fit(x, some_labels, batch_size=8, **QUIET).history for m in (model, loaded)]
    assert histories[0] == histories[1]
    assert_same_weights(loaded.get_weights(), model.get_weights())


@pytest.mark.parametrize("name", [slow("online"), "variational"])
def test_planted_topics_are_recovered_without_labels(rng, name):
    truth = np.arange(90) % TOPICS
    # Each topic owns 8 words, and a fifth of a document's words are drawn from all 24.
    words = 8 * truth[:, None] + rng.integers(8, size=(90, 15))
    words = np.where(rng.random(words.shape) < 0.2, rng.integers(24, size=words.shape), words)
    corpus = Corpus.from_rows(words.ravel(), np.repeat(np.arange(90), 15))
    settings = {"label_weight": 1.0, "balance": 2.0, "iterations": 1}
    if name == "online":
        objective, batches = Online(90, **settings), item_batches(corpus, 128)
    else:
        objective, batches = Variational(**settings), document_batches(corpus, 10, shuffle=True)
    model = LogisticLDA(keras.layers.Embedding(24, TOPICS), TOPICS, objective)
    model.compile(keras.optimizers.Adam(0.05))
    model.fit(batches.repeat(30), **QUIET)

    assert adjusted_rand_score(truth, topics(model, words)) == 1
    word_topics = model.encoder.embeddings.numpy().argmax(axis=1)
    # This allows one misplaced word in 24.
    assert adjusted_rand_score(np.arange(24) // 8, word_topics) > 0.85


@pytest.mark.parametrize("name", [slow("online"), "variational"])
def test_the_defaults_do_not_collapse_without_labels(rng, name):
    truth = np.arange(200) % 5
    vectors = floats(2 * np.eye(12)[truth.repeat(10)] + rng.normal(0.5, 0.7, size=(2000, 12)))
    corpus = Corpus.from_rows(vectors, np.arange(2000) // 10)
    if name == "online":
        objective, batches = Online(200), item_batches(corpus)
    else:
        objective, batches = None, document_batches(corpus, 25, shuffle=True)
    model = LogisticLDA(keras.layers.Dense(64, activation="relu"), 5, objective)
    model.compile()
    model.fit(batches.repeat(75), **QUIET)

    found = topics(model, vectors.reshape(200, 10, 12))
    assert np.bincount(found).max() < 100
    assert adjusted_rand_score(truth, found) > 0.6


def test_item_labels_alone_train_a_convolutional_encoder_from_a_dataset(rng):
    item_labels = rng.integers(2, size=(16, 3))
    images = floats(item_labels[..., None, None, None] - 0.5 + rng.normal(0, 0.2, (16, 3, 4, 4, 1)))
    encoder = keras.Sequential([keras.layers.Conv2D(4, 2), keras.layers.GlobalAveragePooling2D()])
    model = LogisticLDA(encoder, 2, Discriminative(), iterations=0)
    model.compile(keras.optimizers.Adam(0.1))
    batches = tf.data.Dataset.from_tensor_slices((images, {"item_labels": item_labels})).batch(8)
    model.fit(batches.repeat(10), **QUIET)
    assert (np.argmax(model(images)["item_probabilities"], axis=-1) == item_labels).all()


def test_early_stopping_and_checkpoints_keep_the_best_epoch_with_its_statistics(rng, tmp_path):
    items, labels = toys.planted_vectors(rng)
    model = toys.linear_model(np.zeros((DIMENSIONS, TOPICS)), toys.objective("online", 24))
    model.compile(keras.optimizers.SGD(0.5))
    epochs = []
    callbacks = [
        keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: epochs.append(model.get_weights())),
        keras.callbacks.EarlyStopping(patience=2, restore_best_weights=True),
        keras.callbacks.ModelCheckpoint(tmp_path / "best.keras", save_best_only=True),
    ]
    # The validation labels are wrong, so the first epoch is the best.
    wrong = (items, (labels + 1) % TOPICS)
    x = toys.with_ids(items)
    model.fit(x, labels, validation_data=wrong, epochs=9, callbacks=callbacks, **QUIET)

    assert len(epochs) == 3
    assert_same_weights(model.get_weights(), epochs[0], atol=0)
    assert_same_weights(keras.saving.load_model(tmp_path / "best.keras").get_weights(), epochs[0])
    assert_allclose(model.objective.memory.counts.numpy().sum(axis=1), 5 * (1 - 0.8**5), rtol=1e-5)


def test_evaluate_skips_unknown_labels_in_metrics_and_weighs_a_short_batch_less(rng):
    items, labels = toys.planted_vectors(rng, documents=5, noise=0)
    model = toys.linear_model(3 * np.eye(DIMENSIONS, TOPICS), Discriminative(), iterations=0)
    model.compile(metrics=["accuracy"], run_eagerly=True)
    labels[4] = 0
    probabilities = model(items)["document_probabilities"].numpy()[np.arange(5), labels]
    logs = model.evaluate(items, labels, batch_size=4, verbose=0, return_dict=True)
    assert logs["accuracy"] == pytest.approx(4 / 5)
    assert logs["loss"] == pytest.approx(-np.log(probabilities).mean(), rel=1e-5)
    labels[:3] = -1
    assert model.evaluate(items, labels, verbose=0, return_dict=True)["accuracy"] == 1 / 2


def test_metrics_count_a_topic_with_the_labels_name_as_right():
    model = toys.linear_model(np.eye(3), topic_names=["b", "a", "b"])
    model.compile(metrics=["accuracy"])
    logs = model.test_step((floats(5 * np.eye(3)[[0, 2, 1, 1], None]), [2, 0, 1, 2]))
    assert logs["accuracy"] == 3 / 4


def test_the_encoders_penalties_join_the_loss_once_a_step(rng):
    items, labels = toys.planted_vectors(rng)
    encoder = keras.layers.Dense(TOPICS, kernel_regularizer=keras.regularizers.L2(0.1))
    model = LogisticLDA(encoder, TOPICS, Discriminative())
    model.compile()
    for _ in range(2):
        logs = model.test_step((items, labels))
    penalty = 0.1 * np.square(encoder.kernel.numpy()).sum()
    assert_allclose(logs["loss"] - logs["document_loss"], penalty, rtol=1e-5)


@pytest.mark.parametrize("name", first_quick(toys.OBJECTIVES))
def test_mixed_bfloat16_keeps_beliefs_and_statistics_in_float32(rng, tmp_path, name):
    items, labels = toys.planted_vectors(rng, noise=0.3)
    keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        model = LogisticLDA(keras.layers.Dense(8), TOPICS, toys.objective(name, 24), iterations=1)
        model.compile(keras.optimizers.SGD(0.5))
        model.fit(toys.with_ids(items), labels, batch_size=8, epochs=3, **QUIET)
        model.save(tmp_path / "model.keras")
    finally:
        keras.config.set_dtype_policy("float32")
    outputs = model(items)
    assert model.encoder.compute_dtype == "bfloat16"
    assert {value.dtype for value in outputs.values()} == {tf.float32}
    assert {weight.dtype for weight in model.weights} == {"float32"}
    assert topics(model, items).tolist() == labels.tolist()
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert_same_weights(loaded(items).values(), outputs.values(), atol=0)


@pytest.mark.slow
def test_xla_takes_the_same_step(rng):
    items, labels = toys.planted_vectors(rng, documents=4)
    x = toys.with_ids(items) | {"weights": floats(rng.integers(2, size=(4, 5)))}
    kernel = rng.normal(size=(DIMENSIONS, TOPICS))
    eager, compiled = (toys.linear_model(kernel, toys.objective("online", 4)) for _ in range(2))
    eager.compile("sgd", run_eagerly=True)
    compiled.compile("sgd", jit_compile=True)
    for model in (eager, compiled):
        model.train_on_batch(x, labels)
    assert_same_weights(compiled.get_weights(), eager.get_weights(), atol=1e-5)


def test_one_seed_gives_one_model(rng):
    items, labels = toys.planted_vectors(rng)
    corpus = Corpus.from_rows(items.reshape(-1, DIMENSIONS), np.arange(120) // 5, labels.repeat(5))

    def train(seed):
        keras.utils.set_random_seed(seed)
        model = LogisticLDA(keras.layers.Dense(5), TOPICS, Online(24), item_dropout=0.3)
        model.compile("sgd", run_eagerly=True)
        model.fit(item_batches(corpus, 64, seed=seed), **QUIET)
        return model.get_weights()

    first = train(0)
    assert_same_weights(train(0), first, atol=0)
    assert not np.allclose(train(1)[0], first[0])


def test_padding_does_not_reach_the_encoders_gradients_or_statistics(rng):
    items, labels = toys.planted_vectors(rng, documents=3, items=2)
    padded = np.concatenate([items, np.full_like(items, np.nan)], axis=1)
    results = []
    for x in (items, {"items": padded, "weights": floats([[1, 1, 0, 0]] * 3)}):
        keras.utils.set_random_seed(0)
        encoder = keras.Sequential([keras.layers.Dense(5), keras.layers.BatchNormalization()])
        model = LogisticLDA(encoder, TOPICS)
        model.compile(keras.optimizers.SGD(0.1))
        model.train_step((x, labels))
        results.append(model.get_weights())
    assert_same_weights(*results, atol=1e-5)


def test_a_model_saved_before_its_first_batch_loads_and_trains(rng, tmp_path):
    items, labels = toys.planted_vectors(rng)
    model = LogisticLDA(keras.layers.Dense(8), TOPICS)
    model.compile("sgd")
    with pytest.warns(UserWarning, match="not yet been built"):
        model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert np.isfinite(loaded.train_step((items, labels))["loss"])
    assert loaded.head.kernel.shape == (8, TOPICS)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"num_topics": 1}, "num_topics must"),
        ({"topic_names": ["a"]}, "topic_names must"),
        ({"item_dropout": 1.0}, "item_dropout must"),
        ({"label_weight": 0.0}, "label_weight must"),
        ({"objective": "online"}, "objective must"),
        ({"encoder": "words"}, "encoder must"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        LogisticLDA(**{"encoder": keras.layers.Dense(2), "num_topics": 2, **settings})


ITEMS = np.ones((2, 5, DIMENSIONS), np.float32)


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        (({"item": ITEMS},), "must hold 'items'"),
        ((ITEMS, {"label": [0, 1]}), "y may hold"),
        ((ITEMS[:, 0, 0],), "items must be shaped"),
        ((ITEMS[..., None],), "one vector an item"),
        ((ITEMS, [0, 1], [1.0, 1.0, 1.0]), "sample_weight must be shaped"),
        ((ITEMS, np.eye(TOPICS)[:2]), "labels must be shaped"),
        ((ITEMS, np.array(["a", "b"])), "labels must be numbers"),
        ((ITEMS, {"item_labels": [0, 1]}), "item_labels must be shaped"),
        (({"items": ITEMS, "weights": np.ones((5, 2))},), "weights must be shaped"),
        (({"items": ITEMS, "weights": -np.ones((2, 5))},), "weight must"),
        ((ITEMS, [0, TOPICS]), "below num_topics"),
        ((ITEMS, [0, -5]), "-1 for unknown"),
        ((ITEMS, [0.7, 1.9]), "labels must be whole"),
    ],
)
def test_a_bad_batch_is_explained(batch, message):
    model = LogisticLDA(keras.layers.Dense(TOPICS), TOPICS)
    model.compile()
    with pytest.raises((InputError, tf.errors.InvalidArgumentError), match=message):
        model.train_step(batch)


def test_fit_stops_at_a_label_out_of_range():
    model = LogisticLDA(keras.layers.Dense(TOPICS), TOPICS, Discriminative(), iterations=0)
    model.compile("sgd")
    with pytest.raises(tf.errors.InvalidArgumentError, match="below num_topics"):
        model.fit(ITEMS, np.array([[0], [TOPICS]]), **QUIET)


def test_compile_refuses_a_loss():
    with pytest.raises(InputError, match="no loss"):
        LogisticLDA(keras.layers.Dense(2), 2).compile(loss="mse")
