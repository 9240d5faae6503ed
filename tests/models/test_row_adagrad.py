import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from keras_llda import InputError, LogisticLDA
from keras_llda.objectives import Discriminative
from keras_llda.training.optimizers import RowAdagrad
from tests.toys import assert_same_weights

WORDS, LABELS = np.array([[0, 1, 1], [2, 3, 1], [3, 3, 2]]), np.array([0, 1, 1])


def compiled(optimizer, encoder=None, **options):
    keras.utils.set_random_seed(0)
    encoder = keras.layers.Embedding(5, 3) if encoder is None else encoder
    model = LogisticLDA(encoder, 2, Discriminative(), iterations=0, item_dropout=0.0)
    model.compile(optimizer, **options)
    return model


@pytest.mark.parametrize("sparse", [False, True])
def test_two_steps_follow_the_formula(sparse):
    dense = np.array([[3.0, 4.0], [0, 0], [0.01, 0]], np.float32)
    slices = tf.IndexedSlices(tf.constant([[1.0, 4], [0.01, 0], [2, 0]]), tf.constant([0, 2, 0]))
    table, optimizer = keras.Variable(np.zeros((3, 2), np.float32)), RowAdagrad()
    expected, squares = 0, 0
    for _ in range(2):
        optimizer.apply([slices if sparse else tf.constant(dense)], [table])
        squares += np.mean(dense**2, axis=1, keepdims=True)
        expected -= 0.1 * dense / np.sqrt(squares + 0.01**2)
    assert_allclose(table.numpy(), expected, rtol=1e-5)


def test_its_variables_keep_the_order_and_shapes_that_checkpoints_hold():
    optimizer = RowAdagrad(keras.optimizers.schedules.ExponentialDecay(0.1, 10, 0.5))
    weights = [keras.Variable(np.zeros(shape, np.float32)) for shape in ((5, 3), (3,))]
    optimizer.build(weights)
    optimizer.build(weights)
    assert [tuple(variable.shape) for variable in optimizer.variables] == [(), (5, 1), (3,)]


@pytest.mark.parametrize("rate", [0.3, keras.optimizers.schedules.ExponentialDecay(0.3, 2, 0.5)])
def test_a_saved_model_trains_on_from_its_state(tmp_path, rate):
    model = compiled(RowAdagrad(rate, damping=0.02, weight_decay=0.01), run_eagerly=True)
    model.fit(WORDS, LABELS, epochs=2, verbose=0)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")

    assert keras.saving.get_registered_name(type(loaded.optimizer)) == "keras_llda>RowAdagrad"
    assert loaded.optimizer.get_config() == model.optimizer.get_config()
    assert loaded.optimizer.damping == 0.02
    assert_same_weights(loaded.optimizer.variables, model.optimizer.variables, atol=0)
    for each in (model, loaded):
        each.fit(WORDS, LABELS, shuffle=False, verbose=0)
    assert_same_weights(loaded.get_weights(), model.get_weights(), atol=0)


class Table(keras.layers.Layer):
    """Looks up each item's words and adds them, so a row may recur in a sparse gradient."""

    def __init__(self, sparse):
        super().__init__()
        self.sparse = sparse
        self.table = self.add_weight(shape=(5, 2))

    def call(self, words):
        if self.sparse:
            return tf.reduce_sum(tf.gather(self.table.value, words), axis=1)
        return tf.reduce_sum(tf.one_hot(words, 5), axis=1) @ self.table.value


@pytest.mark.parametrize(
    "options",
    [
        {"clipnorm": 0.01},
        {"global_clipnorm": 0.01},
        {"clipvalue": 0.01},
        {"gradient_accumulation_steps": 2},
        {"use_ema": True},
        {"loss_scale_factor": 8.0},
    ],
    ids=lambda options: next(iter(options)),
)
def test_keras_options_treat_a_sparse_gradient_as_a_dense_one(options):
    tables = []
    for sparse in (True, False):
        keras.utils.set_random_seed(0)
        model = compiled(RowAdagrad(**options), Table(sparse), run_eagerly=True)
        before = model.encoder.table.numpy()
        model.fit(WORDS[:, None], LABELS, epochs=2, shuffle=False, verbose=0)
        tables.append(model.encoder.table.numpy())
        assert not np.allclose(tables[-1], before)
    assert_allclose(*tables, atol=1e-6)


def test_damping_must_be_above_zero():
    with pytest.raises(InputError, match="damping must"):
        RowAdagrad(damping=0)
