"""Trainings that must end alike under every strategy. Each takes one, and returns its results."""

import contextlib
import functools

import keras
import numpy as np
import tensorflow as tf

from keras_llda.encoders import TextEncoder, WordEncoder
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.objectives import Discriminative, Online, Variational
from keras_llda.training.optimizers import RowAdagrad
from tests import toys
from tests.toys import TOPICS, floats

QUIET = {"verbose": 0, "shuffle": False}
WORDS = ["apple", "pear", "plum", "oak", "elm", "ash", "cod", "eel"]
# Rows and width of each batch. The first is uneven, and the last leaves a replica without a row.
SHAPES = [(3, 4), (4, 2), (4, 5), (6, 3), (1, 2)]


def batch(rng, rows, width, kind):
    # The first and last row fall on different replicas, and are one document.
    ids = rng.integers(5, size=rows)
    ids[-1] = ids[0]
    items = floats(rng.normal(size=(rows, width, toys.DIMENSIONS)))
    if kind != "vectors":
        items = rng.integers(len(WORDS), size=(rows, width)).astype(np.int32)
    if kind == "texts":
        items = np.array(WORDS, dtype=object)[items] + " oak"
    x = {
        "items": items,
        "weights": floats(rng.uniform(0.5, 2, (rows, width)) * (rng.random((rows, width)) < 0.8)),
        "document_id": ids.astype(np.int32),
        "document_size": floats([20, 6, 4, 9, 3])[ids],
    }
    labels = np.array([0, 1, 2, -1, -1], np.int32)[ids]
    return x, {"labels": labels, "item_labels": rng.integers(-1, 1, (rows, width), np.int32)}


def generated(batches):
    def spec(part):
        shape = [None] * min(part.ndim, 2) + list(part.shape[2:])
        return tf.TensorSpec(shape, tf.string if part.dtype == object else part.dtype)

    specs = tf.nest.map_structure(spec, batches[0])
    return tf.data.Dataset.from_generator(lambda: iter(batches), output_signature=specs)


def batches(kind):
    rng = np.random.default_rng(0)
    return generated([batch(rng, *shape, kind) for shape in SHAPES])


@contextlib.contextmanager
def precision(policy):
    keras.config.set_dtype_policy(policy)
    try:
        yield
    finally:
        keras.config.set_dtype_policy("float32")


def build(strategy, objective, encoder, optimizer, **options):
    # The default λ of 200 would magnify the rounding of ψ, which XLA computes in another way.
    settings = {"label_weight": 5.0, "iterations": 1}
    objectives = {
        "online": lambda: Online(5, **settings),
        "variational": lambda: Variational(**settings),
        "discriminative": Discriminative,
    }
    with strategy.scope():
        keras.utils.set_random_seed(0)
        # Replicas would hide other items than one device does.
        chosen = objectives[objective]()
        model = LogisticLDA(encoder(), TOPICS, chosen, iterations=1, item_dropout=0.0)
        model.compile(optimizer(), **options)
    return model


def dense():
    return keras.layers.Dense(5, kernel_regularizer=keras.regularizers.L2(0.01))


def embedding():
    return keras.layers.Embedding(len(WORDS), TOPICS)


def words():
    return WordEncoder("\n".join(WORDS), TOPICS)


def texts():
    return TextEncoder("\n".join(WORDS), TOPICS)


def sgd():
    # Unlike Adam's, its steps show a gradient that is scaled wrongly.
    return keras.optimizers.SGD(0.3, momentum=0.5)


def adam():
    return keras.optimizers.Adam(0.01)


def row_adagrad():
    return RowAdagrad(0.1)


def state(model):
    """The weights and statistics, which every local replica must hold alike."""
    copies = [model.distribute_strategy.experimental_local_results(w.value) for w in model.weights]
    for copy in copies:
        np.testing.assert_array_equal(copy[0].numpy(), copy[-1].numpy())
    found = {f"weight {number}": copy[0].numpy() for number, copy in enumerate(copies)}
    return found | {"steps": model.optimizer.iterations.numpy()}


def everything(objective, encoder, optimizer, strategy, folder):
    """`fit` with validation and early stopping, then `evaluate` and `predict`."""
    model = build(
        strategy, objective, encoder, optimizer, metrics=["accuracy"], steps_per_execution=2
    )
    data = batches("vectors")
    stopping = keras.callbacks.EarlyStopping(min_delta=100, restore_best_weights=True)
    history = model.fit(data, epochs=3, validation_data=data, callbacks=[stopping], **QUIET).history
    scores = model.evaluate(data, steps=3, verbose=0)
    return state(model) | history | model.predict(data, verbose=0) | {"scores": scores}


def fit(objective, encoder, optimizer, kind, strategy, folder):
    model = build(strategy, objective, encoder, optimizer, steps_per_execution=3)
    return model.fit(batches(kind), epochs=2, **QUIET).history | state(model)


def distributed_dataset(strategy, folder):
    model = build(strategy, "online", embedding, sgd, steps_per_execution=2)
    data = strategy.experimental_distribute_dataset(batches("ids").repeat())
    return model.fit(data, epochs=2, steps_per_epoch=3, **QUIET).history | state(model)


def arrays(strategy, folder):
    model = build(strategy, "online", dense, sgd, steps_per_execution=2)
    x, y = batch(np.random.default_rng(0), 11, 3, "vectors")
    history = model.fit(x, y, batch_size=5, **QUIET).history
    alone = model.train_on_batch(x, y)
    return history | state(model) | model.predict_on_batch(x) | {"alone": alone}


def overflow(strategy, folder):
    """Only the last row of the second batch overflows, so only one replica sees it."""
    rng = np.random.default_rng(0)
    data = [batch(rng, 4, 3, "vectors") for _ in range(3)]
    data[1][0]["items"][-1], data[1][0]["weights"][-1] = 1e6, 1

    def encoder():
        # It overflows in float16, but rounds nothing that float32 computes.
        guard = keras.layers.Lambda(lambda x: x + 0 * tf.cast(tf.cast(x, tf.float16), tf.float32))
        return keras.Sequential([guard, keras.layers.Dense(TOPICS)])

    model = build(strategy, "online", encoder, lambda: keras.optimizers.LossScaleOptimizer(sgd()))
    model.fit(generated(data), **QUIET)
    return state(model) | {"scale": model.optimizer.dynamic_scale.numpy()}


def resumed(strategy, folder, interrupt=True):
    def crash(epoch, logs):
        if epoch == 1:
            raise KeyboardInterrupt

    def train(*callbacks):
        model = build(strategy, "online", dense, adam)
        backup = keras.callbacks.BackupAndRestore(str(folder / "backup"))
        # Before the backup, so that the second epoch is trained and lost.
        history = model.fit(batches("vectors"), epochs=3, callbacks=[*callbacks, backup], **QUIET)
        assert history.epoch == ([1, 2] if interrupt else [0, 1, 2])
        return state(model)

    if interrupt:
        with contextlib.suppress(KeyboardInterrupt):
            train(keras.callbacks.LambdaCallback(on_epoch_end=crash))
    return train()


CASES = {
    "online": functools.partial(everything, "online", dense, sgd),
    "variational, texts": functools.partial(fit, "variational", texts, row_adagrad, "texts"),
    "discriminative, ids": functools.partial(fit, "discriminative", embedding, adam, "ids"),
    "distributed dataset": distributed_dataset,
    "arrays": arrays,
    "overflow": overflow,
    "resumed": resumed,
}


def assert_same(found, expected):
    assert set(found) == set(expected)
    for name, values in expected.items():
        np.testing.assert_allclose(
            found[name], values, rtol=1e-5, atol=1e-5, equal_nan=False, err_msg=name
        )
