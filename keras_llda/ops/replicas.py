"""Sums, gathers and random draws that give the same however many replicas there are."""

import tensorflow as tf

_STEPS = 2**23  # of a random float32 from 0 to 1


def sum_over_replicas(value: tf.Tensor) -> tf.Tensor:
    context = tf.distribute.get_replica_context()
    if context.num_replicas_in_sync == 1:
        return value
    return context.all_reduce("SUM", tf.stop_gradient(value))


def gather_from_replicas(value: tf.Tensor) -> tf.Tensor:
    """Joins every replica's rows along axis 0."""
    context = tf.distribute.get_replica_context()
    if context.num_replicas_in_sync == 1:
        return value
    # all_gather refuses a value that comes straight from a distributed dataset.
    return context.all_gather(tf.identity(value), axis=0)


def finite_on_all_replicas(values: list[tf.Tensor]) -> tf.Tensor:
    """Whether no replica has a NaN or an infinity in `values`."""
    finite = tf.reduce_all([tf.reduce_all(tf.math.is_finite(value)) for value in values])
    return tf.equal(sum_over_replicas(tf.where(finite, 0.0, 1.0)), 0.0)


def dropout(weights: tf.Tensor, rate: float, seed: tf.Tensor) -> tf.Tensor:
    """Hides the same entries of a batch, [rows, items], however it is split or compiled."""
    context, (rows, items) = tf.distribute.get_replica_context(), tf.unstack(tf.shape(weights), 2)
    seed = tf.cast(tf.math.floormod(seed, tf.int32.max - 1), tf.int32)
    shape = [context.num_replicas_in_sync, rows, items]
    # Left to itself, XLA would choose another generator, and make other floats of its bits.
    bits = tf.random.stateless_uniform(shape, seed, None, None, tf.int32, alg="philox")
    draws = tf.cast(bits[context.replica_id_in_sync_group] % _STEPS, tf.float32) / _STEPS
    return tf.where(draws >= rate, weights / (1 - rate), 0.0)
