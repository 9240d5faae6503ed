"""How unlike every topic a document is."""

import numpy as np
import tensorflow as tf

from keras_llda.layers.base import Float32Layer, serializable

_KNOTS = 201


def affinity(logits: tf.Tensor) -> tf.Tensor:
    """How far the best topic's logit stands above the average one, [documents].

    A probability would not do: it is also low for a text between two topics that the model knows.
    """
    return tf.reduce_max(logits, axis=-1) - tf.reduce_mean(logits, axis=-1)


@serializable
class Novelty(Float32Layer):
    """Turns a document's `affinity` into the share of ordinary documents that have more.

    So of new documents like the training ones, about 5% have a novelty above 0.95.
    """

    def __init__(self, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.quantiles = self.add_statistic("quantiles", (_KNOTS,), "zeros")
        self.built = True

    def adapt(self, affinities: np.ndarray) -> None:
        """Takes those of ordinary documents."""
        # The two further values keep the order of documents beyond all of these.
        padded = np.concatenate([[0], affinities, [4 * affinities.max()]])
        self.quantiles.assign(np.quantile(padded, np.linspace(0, 1, _KNOTS)))

    def call(self, affinities: tf.Tensor) -> tf.Tensor:
        lower, upper = self.quantiles[:-1], self.quantiles[1:]
        passed = (affinities[:, None] - lower) / tf.maximum(upper - lower, 1e-6)
        return 1 - tf.reduce_mean(tf.clip_by_value(passed, 0, 1), axis=1)
