"""What `train_step` asks of an objective."""

from typing import NamedTuple, Self

import keras
import tensorflow as tf

from keras_llda.common.plan import Plan
from keras_llda.layers.base import Float32Layer
from keras_llda.ops.beliefs import Beliefs
from keras_llda.ops.replicas import sum_over_replicas

Statistics = dict[str, tf.Tensor]


class EncodedBatch(NamedTuple):
    """A batch after the encoder. Each row holds a document, or some of its items.

    Attributes:
        logits: f, [rows, items, topics].
        weights: [rows, items], 0 for padding.
        labels: [rows], with −1 for unknown.
        item_labels: [rows, items], if the batch has any.
        document_ids: [rows], if the batch has them.
        document_sizes: N_d, [rows], likewise.
        sample_weight: What multiplies each row's loss, its class's weight included, [rows].
        evidence: How much the encoder knows of each text, [rows, items, 3].
        label_sets: [rows, topics], 1 for each of a document's labels, if it may have several.
    """

    logits: tf.Tensor
    weights: tf.Tensor
    labels: tf.Tensor
    item_labels: tf.Tensor | None
    document_ids: tf.Tensor | None
    document_sizes: tf.Tensor | None
    sample_weight: tf.Tensor
    evidence: tf.Tensor | None = None
    label_sets: tf.Tensor | None = None


class Objective(Float32Layer):
    """A layer that owns a loss, its metrics, its statistics, and what it asks of a training.

    A subclass needs only `call(batch, prediction, training)`. It gets an `EncodedBatch`, and the
    model's beliefs as logits: `prediction.document`, [rows, topics], and `prediction.item` and
    `prediction.item_alone`, [rows, items, topics]. It returns the loss, and a dictionary of
    tensors for `after_step`, which updates any state that is not learned by gradients. To save a
    model with it, register it with `keras.saving.register_keras_serializable`.

    Attributes:
        needs_labels: Whether it learns from labelled documents alone.
        reads_items: Whether a row of its training batches is one item, not a whole document.
        reads_neighbours: Whether its `memory` is to hold the beliefs of each document's neighbours.
        splits_documents: Whether a document too large for a batch may come in pieces.
        stores_counts: Whether it keeps a table of [documents, topics].
        beliefs_a_batch: The most items × topics in one of its batches.
        default_item_dropout: The share of items to hide, in documents of several.
        default_learning_rate: For `RowAdagrad`, from a counted start.

    Examples:
        The Brier score of the documents that have a label.

        >>> class Brier(keras_llda.objectives.Objective):
        ...     needs_labels = True
        ...
        ...     def call(self, batch, prediction, training=False):
        ...         probabilities = tf.nn.softmax(prediction.document)
        ...         targets = tf.one_hot(batch.labels, probabilities.shape[-1])
        ...         losses = tf.reduce_sum((probabilities - targets) ** 2, axis=-1)
        ...         losses *= batch.sample_weight
        ...         labelled = tf.cast(batch.labels >= 0, tf.float32)
        ...         return keras_llda.objectives.global_mean(losses, labelled), {}
        >>> model = keras_llda.LogisticLDA(keras.layers.Identity(), 2, Brier())
        >>> model.compile()
        >>> model.evaluate(np.zeros((2, 3, 2)), np.array([0, -1]), verbose=0)
        0.5
    """

    needs_labels = False
    reads_items = False
    reads_neighbours = False
    splits_documents = True
    stores_counts = False
    beliefs_a_batch = 2**24
    default_item_dropout = 0.0
    default_learning_rate = 0.2

    @classmethod
    def from_plan(cls, plan: Plan, num_documents: int) -> Self:
        """Makes the objective that `TopicModel` trains with."""
        return cls()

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


def global_mean(
    losses: tf.Tensor, weights: tf.Tensor, metric: keras.metrics.Mean | None = None
) -> tf.Tensor:
    """Returns this replica's share of Σ weights · losses / Σ weights over all replicas.

    With one device, that is the weighted mean, or 0 if no loss has a weight. `metric` logs it.
    """
    total, weight = tf.reduce_sum(losses * weights), tf.reduce_sum(weights)
    if metric is not None:
        metric.update_state(tf.math.divide_no_nan(total, weight), sample_weight=weight)
    return tf.math.divide_no_nan(total, sum_over_replicas(weight))
