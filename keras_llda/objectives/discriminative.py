"""The paper's "empirical loss" (Section 5.2)."""

from typing import Any

import keras
import tensorflow as tf

from keras_llda.layers.base import serializable
from keras_llda.objectives.base import EncodedBatch, Objective, Statistics, global_mean
from keras_llda.ops.beliefs import Beliefs
from keras_llda.ops.losses import label_loss


@serializable
class Discriminative(Objective):
    """Minimises −ln p̂_d[label], differentiated through the model's own belief updates.

    Each row of a batch must be a whole document. Labelled items add −ln p̂_dn[label]. Documents
    and items without a label serve as context only.
    """

    needs_labels = True

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.document_loss = keras.metrics.Mean(name="document_loss")
        self.item_loss = keras.metrics.Mean(name="item_loss")

    def call(
        self, batch: EncodedBatch, prediction: Beliefs, training: bool = False
    ) -> tuple[tf.Tensor, Statistics]:
        labelled = tf.cast(batch.labels >= 0, tf.float32)
        losses = label_loss(batch.labels, prediction.document)
        loss = global_mean(losses, labelled, self.document_loss)
        if batch.item_labels is not None:
            labelled = tf.cast(batch.item_labels >= 0, tf.float32) * batch.weights
            losses = label_loss(batch.item_labels, prediction.item)
            loss += global_mean(losses, labelled, self.item_loss)
        return loss, {}
