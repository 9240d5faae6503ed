"""The paper's "empirical loss" (Section 5.2)."""

from typing import Self

import keras
import tensorflow as tf

from keras_llda.common.checks import check_number
from keras_llda.common.plan import Plan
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
        items_alone: Train a labelled item on softmax(f), without its context, and let its label
            count in place of its document's. Use it where the context is to be learned afterwards.
        margin: What is taken from the logit of a document's label. Training then goes on where
            the label only just leads, as an SVM's does. With `one_topic`, 4 suits.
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

    def __init__(self, *, items_alone: bool = False, margin: float = 0.0, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.items_alone = items_alone
        self.margin = check_number("margin", margin, zero=True)
        self.document_loss = keras.metrics.Mean(name="document_loss")
        self.item_loss = keras.metrics.Mean(name="item_loss")

    @classmethod
    def from_plan(cls, plan: Plan, num_documents: int) -> Self:
        objective = cls()  # A subclass need not take the argument.
        objective.items_alone, objective.margin = plan.items_alone, plan.margin
        return objective

    def call(
        self, batch: EncodedBatch, prediction: Beliefs, training: bool = False
    ) -> tuple[tf.Tensor, Statistics]:
        labelled = tf.cast(batch.labels >= 0, tf.float32)
        margins = self.margin * tf.one_hot(batch.labels, prediction.document.shape[-1])
        losses = batch.sample_weight * label_loss(batch.labels, prediction.document - margins)
        if batch.item_labels is None:
            return global_mean(losses, labelled, self.document_loss), {}

        known = tf.cast(batch.item_labels >= 0, tf.float32) * batch.weights
        items = prediction.item_alone if self.items_alone else prediction.item
        item_losses = batch.sample_weight[:, None] * label_loss(batch.item_labels, items)
        if self.items_alone:
            masses = tf.reduce_sum(batch.weights, axis=1)
            losses *= 1 - tf.math.divide_no_nan(tf.reduce_sum(known, axis=1), masses)
        loss = global_mean(losses, labelled, self.document_loss)
        return loss + global_mean(item_losses, known, self.item_loss), {}

    def get_config(self) -> dict[str, object]:
        given = {"items_alone": self.items_alone, "margin": self.margin}
        return super().get_config() | {name: value for name, value in given.items() if value}
