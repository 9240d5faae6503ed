import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import entropy

from keras_llda.ops import losses
from tests import oracle
from tests.toys import floats


def test_eq_27_has_the_right_gradient_for_targets_that_do_not_sum_to_1(rng):
    logits, targets = tf.Variable(floats(rng.normal(size=4))), tf.Variable([3.0, 0.5, 0.0, 1.5])
    with tf.GradientTape() as tape:
        loss = losses.cross_entropy(targets, tf.nn.log_softmax(logits))
    by_logits, by_targets = tape.gradient(loss, [logits, targets])
    assert_allclose(loss, oracle.cross_entropy(targets.numpy(), logits.numpy()), rtol=1e-6)
    assert_allclose(by_logits, 5 * softmax(logits.numpy()) - targets.numpy(), atol=1e-6)
    assert by_targets is None


def test_label_loss_is_0_for_an_unknown_label():
    logits = np.log(floats([[1, 3], [1, 3], [1, 3]]))
    assert_allclose(losses.label_loss([0, 1, -1], logits), -np.log([0.25, 0.75, 1]), atol=1e-6)


def test_responsibilities_are_eq_24_times_items_per_topic(rng):
    alone = floats(softmax(rng.normal(size=(12, 4)), axis=1))
    result = losses.responsibilities(alone, alone.mean(axis=0), floats([0.25] * 4))
    assert_allclose(result, alone / alone.sum(axis=0) * 12 / 4, rtol=1e-5)


def test_usage_divergence_is_the_kl_from_the_prior():
    usage, prior = floats([0.7, 0.2, 0.1]), floats([0.5, 0.25, 0.25])
    assert float(losses.usage_divergence(usage, prior)) == pytest.approx(
        entropy(prior, usage), 1e-5
    )
    assert losses.usage_divergence(prior, prior) == 0


def test_a_topic_out_of_use_gives_finite_values():
    usage, prior = floats([1, 0]), floats([0.5, 0.5])
    assert np.isfinite(losses.responsibilities(prior, usage, prior)).all()
    assert 5 < losses.usage_divergence(usage, prior) < 20
