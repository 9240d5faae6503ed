"""Training where a document may have several labels."""

import keras
import tensorflow as tf

from keras_llda.layers.base import serializable
from keras_llda.objectives.base import EncodedBatch, Objective, Statistics, global_mean
from keras_llda.ops.beliefs import Beliefs

# A label that is present counts this many times, as nearly all are absent. Calibration undoes it.
_PRESENT_WEIGHT = 3.0


@serializable
class LabelSets(Objective):
    """Trains a `MultiLabelLDA` to say of each label whether a document has it.

        loss = mean_d Σ_k −3 y_dk ln σ(z_dk) − (1 − y_dk) ln σ(−z_dk)

    The mean runs over the documents with any label. An item with a label adds the same loss, alone.

    Args:
        **kwargs: Those of any Keras layer, such as `name`.

    Shapes:
        `y` holds `labels`, which is −1 for an unknown document, and `label_sets`, [documents,
        topics]. `document_batches` makes both. Without `label_sets`, each document has one label.

    Examples:
        A label that is surely present, and one that is surely absent, cost nothing.

        >>> objective = keras_llda.objectives.LabelSets()
        >>> model = keras_llda.MultiLabelLDA(keras.layers.Identity(), 2, objective)
        >>> model.compile()
        >>> y = {"labels": np.array([0]), "label_sets": np.array([[1, 0]])}
        >>> logs = model.evaluate(np.array([[[30.0, -30.0]]]), y, verbose=0, return_dict=True)
        >>> round(logs["loss"], 3)
        0.0
    """

    needs_labels = True
    splits_documents = False  # A label may rest on a single item.
    default_learning_rate = 0.5

    def __init__(self, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.document_loss = keras.metrics.Mean(name="document_loss")
        self.item_loss = keras.metrics.Mean(name="item_loss")

    def call(
        self, batch: EncodedBatch, prediction: Beliefs, training: bool = False
    ) -> tuple[tf.Tensor, Statistics]:
        num_topics, sets = batch.logits.shape[-1], batch.label_sets
        sets = tf.one_hot(batch.labels, num_topics) if sets is None else sets
        labelled = (batch.labels >= 0) & tf.reduce_any(batch.weights > 0, axis=1)
        losses = batch.sample_weight * _losses(sets, prediction.document)
        loss = global_mean(losses, tf.cast(labelled, tf.float32), self.document_loss)
        if batch.item_labels is not None:
            known = tf.cast(batch.item_labels >= 0, tf.float32) * batch.weights
            losses = _losses(tf.one_hot(batch.item_labels, num_topics), prediction.item_alone)
            loss += global_mean(batch.sample_weight[:, None] * losses, known, self.item_loss)
        return loss, {}


def _losses(sets: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    by_label = tf.nn.weighted_cross_entropy_with_logits(sets, logits, _PRESENT_WEIGHT)
    return tf.reduce_sum(by_label, axis=-1)
