"""Keeps an optimizer's step the same however the gradients are split among replicas."""

import keras
import tensorflow as tf

from keras_llda.ops.replicas import finite_on_all_replicas

Gradients = list[tf.Tensor | tf.IndexedSlices | None]


def sum_repeated_rows(gradients: Gradients, optimizer: keras.optimizers.Optimizer) -> Gradients:
    """Makes sparse gradients dense, for an optimizer that would square each repeat of a row.

    How often a row is repeated depends on the replicas and on XLA. Such an optimizer, like Adam,
    updates the whole table anyway.
    """
    inner = getattr(optimizer, "inner_optimizer", optimizer)
    if isinstance(inner, keras.optimizers.SGD) or getattr(inner, "sums_repeated_rows", False):
        return gradients
    return [tf.convert_to_tensor(g) if isinstance(g, tf.IndexedSlices) else g for g in gradients]


def all_finite(gradients: Gradients) -> tf.Tensor:
    """A loss scaler's `check_finite`, by which all replicas skip a step if any overflowed.

    Keras asks only each worker's first replica, before the gradients are added up. Another
    replica's overflow would reach the weights, and workers that disagree would wait for ever.
    """
    return finite_on_all_replicas(
        [g.values if isinstance(g, tf.IndexedSlices) else g for g in gradients if g is not None]
    )
