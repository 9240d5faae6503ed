"""What `train_step` asks of an objective."""

from typing import NamedTuple

import keras
import tensorflow as tf

from keras_llda.layers.base import Float32Layer
from keras_llda.ops.beliefs import Beliefs
from keras_llda.ops.replicas import sum_over_replicas

Statistics = dict[str, tf.Tensor]


class EncodedBatch(NamedTuple):
    """A batch after the encoder. Each row holds a document, or some of its items."""

    logits: tf.Tensor  # f, [rows, N, K]
    weights: tf.Tensor  # 0 for padding, [rows, N]
    labels: tf.Tensor  # −1 for unknown, [rows]
    item_labels: tf.Tensor | None  # [rows, N]
    document_ids: tf.Tensor | None  # [rows]
    document_sizes: tf.Tensor | None  # N_d, [rows]
    evidence: tf.Tensor | None = None  # of texts, [rows, N, 3]


class Objective(Float32Layer):
    """A layer that owns a loss, its metrics, and any statistics that it needs."""

    needs_labels = False

    def build(self, num_topics: int) -> None:
        """Creates the statistics. The model calls it, as it knows the number of topics."""

    def get_build_config(self) -> None:
        """A loaded objective is built by its model, like a new one."""

    def check_documents(self, ids: tf.Tensor | None, sizes: tf.Tensor | None) -> None:
        """Checks a training batch's `document_id` and `document_size`, if they are needed."""

    def call(
        self, batch: EncodedBatch, prediction: Beliefs, training: bool = False
    ) -> tuple[tf.Tensor, Statistics]:
        """Returns this replica's share of the loss, and what `after_step` needs from the batch.

        `prediction` is what the model says without labels. It costs nothing if it goes unused.
        """
        raise NotImplementedError

    def after_step(self, batch: EncodedBatch, statistics: Statistics) -> None:
        """Updates the statistics, once the gradients have been applied."""


def global_mean(losses: tf.Tensor, weights: tf.Tensor, metric: keras.metrics.Mean) -> tf.Tensor:
    """Returns this replica's share of a weighted mean over all replicas, and logs it."""
    total, weight = tf.reduce_sum(losses * weights), tf.reduce_sum(weights)
    metric.update_state(tf.math.divide_no_nan(total, weight), sample_weight=weight)
    return tf.math.divide_no_nan(total, sum_over_replicas(weight))
