import numpy as np
import tensorflow as tf

from keras_llda.ops.replicas import dropout

SEED, ONES = tf.constant([7, 1], tf.int64), tf.ones([8, 50])


def test_dropout_hides_its_share_and_keeps_the_mass():
    found = dropout(ONES, 0.5, SEED).numpy()
    assert set(found.ravel()) == {0, 2}
    assert 0.4 < np.mean(found == 0) < 0.6


def test_it_hides_the_same_under_xla():
    compiled = tf.function(dropout, jit_compile=True)
    np.testing.assert_array_equal(compiled(ONES, 0.5, SEED), dropout(ONES, 0.5, SEED))


def test_and_on_replicas(strategy):
    halves = strategy.run(tf.function(lambda: dropout(ONES[:4], 0.5, SEED)))
    np.testing.assert_array_equal(strategy.gather(halves, axis=0), dropout(ONES, 0.5, SEED))
