"""The paper's "empirical loss" (Section 5.2)."""

import keras
import tensorflow as tf

from keras_llda.layers.base import serializable
from keras_llda.objectives.base import EncodedBatch, Objective, Statistics, global_mean
from keras_llda.ops.beliefs import Beliefs
from keras_llda.ops.losses import label_loss


@serializable
class Discriminative(Objective):
    """Trains the model to predict labels, through its own belief updates (Section 5.2).

        loss = mean_d −ln p̂_d[label_d] + mean_dn −ln p̂_dn[label_dn]

    The means run over the labelled documents and the labelled items. The others serve as context
    only. Every topic needs labels.

    Args:
        **kwargs: Those of any Keras layer, such as `name`.

    Shapes:
        Each row of a batch must be a whole document, as `document_batches` gives them.

    Examples:
        Items that say nothing leave two topics equally likely, so the loss is ln 2.

        >>> objective = keras_llda.objectives.Discriminative()
        >>> model = keras_llda.LogisticLDA(keras.layers.Identity(), 2, objective)
        >>> model.compile()
        >>> items, labels = np.zeros((2, 3, 2)), np.array([0, -1])
        >>> logs = model.evaluate(items, labels, verbose=0, return_dict=True)
        >>> round(logs["document_loss"], 3)
        0.693
    """

    needs_labels = True
    default_item_dropout = 0.25
    default_learning_rate = 0.1

    def __init__(self, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.document_loss = keras.metrics.Mean(name="document_loss")
        self.item_loss = keras.metrics.Mean(name="item_loss")

    def call(
        self, batch: EncodedBatch, prediction: Beliefs, training: bool = False
    ) -> tuple[tf.Tensor, Statistics]:
        labelled = tf.cast(batch.labels >= 0, tf.float32)
        losses = batch.sample_weight * label_loss(batch.labels, prediction.document)
        loss = global_mean(losses, labelled, self.document_loss)
        if batch.item_labels is not None:
            labelled = tf.cast(batch.item_labels >= 0, tf.float32) * batch.weights
            losses = batch.sample_weight[:, None] * label_loss(batch.item_labels, prediction.item)
            loss += global_mean(losses, labelled, self.item_loss)
        return loss, {}
