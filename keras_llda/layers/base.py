"""What the package's layers share."""

import keras
import numpy as np
import tensorflow as tf

if keras.backend.backend() != "tensorflow":
    raise ImportError(
        f"keras_llda needs Keras's TensorFlow backend, not {keras.backend.backend()!r}. "
        "Set KERAS_BACKEND=tensorflow before importing Keras."
    )

serializable = keras.saving.register_keras_serializable(package="keras_llda")

Tensors = dict[str, tf.Tensor]


def under_xla() -> bool:
    """Whether the code being traced is to be compiled by XLA, as it always is on a TPU."""
    return tf.__internal__.get_enclosing_xla_context() is not None


def require(condition: tf.Tensor, message: str) -> list[tf.Operation]:
    """Stops the step unless `condition` holds everywhere. Returns the ops for others to wait on.

    XLA has no such op, so a model repeats its checks before a compiled step.
    """
    if under_xla():
        return []
    # A bare op: tf.debugging's assertions each trace a conditional.
    return [tf.raw_ops.Assert(condition=tf.reduce_all(condition), data=[message])]


def require_known_ids(ids: tf.Tensor, num_documents: int) -> list[tf.Operation]:
    known = (ids >= 0) & (ids < num_documents)
    return require(known, "A document_id must be 0 or more and below num_documents.")


class Float32Layer(keras.layers.Layer):
    """A layer that computes in float32 under mixed precision too, as beliefs and counts must."""

    def __init__(self, **kwargs: object) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})

    def add_statistic(
        self, name: str, shape: tuple[int, ...], initializer: str | keras.Initializer
    ) -> keras.Variable:
        """Adds state that every replica updates in the same way, so none is aggregated."""
        return self.add_weight(
            name=name, shape=shape, initializer=initializer, trainable=False, aggregation="none"
        )


def take_topics(old: keras.Layer, new: keras.Layer, sources: np.ndarray) -> None:
    """Fills a layer of another number of topics. Topic k gets `sources[k]`, or the mean for −1."""
    names = {weight.name for weight in new.weights}
    shared = [weight for weight in old.weights if weight.name in names]
    for source, target in zip(shared, new.weights, strict=True):
        values = source.numpy()
        for axis in np.flatnonzero(np.not_equal(source.shape, target.shape)):
            values = np.concatenate([values, values.mean(axis, keepdims=True)], axis)
            values = values.take(sources, axis)
        target.assign(values)
