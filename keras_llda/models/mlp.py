"""The paper's baseline: the same encoder without context."""

from typing import Any, NoReturn

import keras
import tensorflow as tf

from keras_llda.common.errors import InputError
from keras_llda.layers.base import serializable
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.objectives.base import EncodedBatch, Objective, Statistics, global_mean
from keras_llda.ops.beliefs import Beliefs, weighted_sum
from keras_llda.ops.losses import label_loss


@serializable
class ItemCrossEntropy(Objective):
    """Trains each item on its own label, or else on its document's.

    The loss is mean_dn −ln softmax(f(x_dn))[label], over the items that have either.
    """

    needs_labels = True

    def __init__(self, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.item_loss = keras.metrics.Mean(name="item_loss")

    def call(
        self, batch: EncodedBatch, prediction: Beliefs, training: bool = False
    ) -> tuple[tf.Tensor, Statistics]:
        labels = tf.broadcast_to(batch.labels[:, None], tf.shape(batch.weights))
        if batch.item_labels is not None:
            labels = tf.where(batch.item_labels >= 0, batch.item_labels, labels)
        weights = batch.weights * tf.cast(labels >= 0, tf.float32)
        losses = batch.sample_weight[:, None] * label_loss(labels, prediction.item)
        return global_mean(losses, weights, self.item_loss), {}


@serializable
class MajorityVote(LogisticLDA):
    """Classifies each item alone, and gives a document its items' majority vote.

        p_dn = softmax(f(x_dn))
        p_dk ∝ 0.1 + Σ_n w_dn [k = argmax p_dn] + half the mean of p_dnk, which breaks ties

    Its arguments and shapes are those of `LogisticLDA`. The objective is `ItemCrossEntropy`.

    Examples:
        Two doubtful items outvote a certain one.

        >>> logits = np.array([[[0.1, 0.0], [0.1, 0.0], [0.0, 9.0]]])
        >>> beliefs = MajorityVote(keras.layers.Identity(), num_topics=2)(logits)
        >>> print(beliefs["document_probabilities"].numpy().round(2))
        [[0.61 0.39]]
    """

    _has_context = _streams = False

    def __init__(
        self,
        encoder: keras.layers.Layer,
        num_topics: int,
        objective: Objective | None = None,
        **kwargs: Any,
    ) -> None:
        objective = ItemCrossEntropy() if objective is None else objective
        super().__init__(encoder, num_topics, objective, **kwargs)

    def stream(self, *args: object, **kwargs: object) -> NoReturn:
        raise InputError("The baseline gives items no context, so it has no stream. Use predict.")

    def _infer(self, logits: tf.Tensor, weights: tf.Tensor) -> Beliefs:
        calibrated = self.calibration(Beliefs(logits, logits, logits)).item
        votes = tf.one_hot(tf.argmax(calibrated, -1), self.num_topics)
        votes = weighted_sum(votes, weights)
        probabilities = weighted_sum(tf.nn.softmax(calibrated), weights)
        # Less than one vote in all, so it only breaks ties.
        confidence = tf.math.divide_no_nan(
            probabilities, 2 * tf.reduce_sum(votes, 1, keepdims=True)
        )
        return Beliefs(tf.math.log(votes + confidence + 0.1), logits, logits)
