import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import softmax

from keras_llda.ops import beliefs
from tests import oracle
from tests.toys import floats


@pytest.fixture
def logits(rng):
    return floats(2 * rng.normal(size=(3, 5, 4)))


@pytest.fixture
def weights(rng):
    return floats(rng.uniform(0.5, 2, (3, 5)) * (np.arange(5) < [[5], [2], [0]]))


@pytest.fixture
def posterior(rng):
    return floats(rng.uniform(0.2, 9, (3, 4)))


def test_eq_14():
    result = beliefs.document_concentration(0.5, floats([[1, 2]]), floats([[0.25, 0.75]]), 4.0)
    assert result.tolist() == [[2.5, 5.5]]


def test_eq_16(logits, posterior):
    expected = list(map(oracle.item_beliefs, logits, posterior))
    assert_allclose(tf.nn.softmax(beliefs.item_logits(logits, posterior)), expected, atol=1e-6)


def test_eq_18(posterior):
    expected = [oracle.label_belief(row, 2.5) for row in posterior]
    assert_allclose(tf.nn.softmax(beliefs.label_logits(posterior, 2.5)), expected, atol=1e-6)


def test_eq_20_by_matrix_products_equals_eq_16_item_by_item(logits, weights, posterior):
    expected = [weights[d] @ oracle.item_beliefs(logits[d], posterior[d]) for d in range(3)]
    counts = beliefs.topic_counts(tf.nn.softmax(logits), weights, posterior)
    assert_allclose(counts, expected, atol=1e-5)


def test_clamp_makes_known_labels_certain_and_leaves_the_others(posterior):
    clamped = tf.nn.softmax(beliefs.clamp(posterior, tf.constant([2, -1, 0]))).numpy()
    assert clamped[[0, 2]].tolist() == [[0, 0, 1, 0], [1, 0, 0, 0]]
    assert_allclose(clamped[1], softmax(posterior[1]), atol=1e-6)


@pytest.mark.parametrize("labels", [[-1, -1, -1], [1, -1, 3]])
@pytest.mark.parametrize("settings", [(0.5, 1.0, 0), (0.1, 0.0, 3), (2.0, 200.0, 5)])
def test_mean_field(logits, weights, settings, labels):
    expected = [oracle.mean_field(logits[d], weights[d], *settings, labels[d]) for d in range(3)]
    result = beliefs.mean_field(logits, weights, *settings, tf.constant(labels))
    assert_allclose(result, expected, rtol=1e-4)


def test_mean_field_converges_to_a_fixed_point_of_the_three_equations(logits, weights):
    posterior = beliefs.mean_field(logits, weights, 1.0, 1.0, 60)[0].numpy()
    counts = weights[0] @ oracle.item_beliefs(logits[0], posterior)
    assert_allclose(posterior, 1 + counts + oracle.label_belief(posterior, 1.0), rtol=1e-4)


def test_an_item_of_weight_2_is_that_item_twice(logits):
    once = beliefs.mean_field(logits[:1, :2], floats([[2, 1]]), 0.5, 1.0, 3)
    twice = beliefs.mean_field(logits[:1, [0, 0, 1]], floats([[1, 1, 1]]), 0.5, 1.0, 3)
    assert_allclose(once, twice, rtol=1e-5)


@given(
    seed=st.integers(0, 999),
    items=st.sampled_from([0, 1, 7, 300]),
    topics=st.sampled_from([2, 5, 100]),
    scale=st.sampled_from([0.0, 1.0, 50.0, 1e4]),
    weight=st.sampled_from([0.0, 1e-6, 1.0, 1e4]),
    concentration=st.sampled_from([1e-4, 0.5, 1e4]),
    label_weight=st.sampled_from([0.0, 1.0, 8000.0]),
)
def test_extreme_inputs_keep_beliefs_proper_and_gradients_finite(
    seed, items, topics, scale, weight, concentration, label_weight
):
    logits = tf.constant(
        floats(scale * np.random.default_rng(seed).normal(size=(2, items, topics)))
    )
    with tf.GradientTape() as tape:
        tape.watch(logits)
        posterior = beliefs.mean_field(
            logits,
            tf.fill((2, items), weight),
            concentration,
            label_weight,
            3,
            tf.constant([-1, 0]),
        )
        document = tf.nn.log_softmax(beliefs.label_logits(posterior, label_weight))
        loss = document[:, 1]
    mass = topics * concentration + items * weight + label_weight
    assert_allclose(np.sum(posterior, -1), mass, rtol=1e-4)
    assert np.min(posterior) >= np.float32(concentration)
    assert_allclose(np.exp(document).sum(-1), 1, rtol=1e-4)
    assert_allclose(np.sum(tf.nn.softmax(beliefs.item_logits(logits, posterior)), -1), 1, rtol=1e-4)
    assert np.isfinite(tape.gradient(loss, logits)).all()
