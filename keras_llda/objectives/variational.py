"""Mean-field training on whole documents (Section 5.1 and Appendix D)."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_llda.layers import DocumentBeliefs, ItemBeliefs, JensenRegularizer
from keras_llda.layers.base import serializable
from keras_llda.limits import check_weight
from keras_llda.objectives.base import EncodedBatch, Objective, Statistics, global_mean
from keras_llda.ops.beliefs import Beliefs, clamp, weighted_sum
from keras_llda.ops.losses import cross_entropy


@serializable
class Variational(Objective):
    """Trains each item towards p̂_dn + γ r̂_dn (Eq. 27), with its whole document as context.

    Each row of a batch must be a whole document, with or without a label.

    Args:
        concentration: α while training.
        label_weight: λ while training. It must outweigh a document's items for the label to teach.
        iterations: Rounds of belief updates in each step.
        balance: γ, the strength of the pull of topic usage towards `prior`.
        prior: The share expected for each topic. Uniform by default, as in the paper.
        usage_rate: ε of Eq. 26, the step of the running topic usage.
        unlabelled_weight: How much an item without any label counts in the loss.
    """

    def __init__(
        self,
        *,
        concentration: float = 0.5,
        label_weight: float = 200.0,
        iterations: int = 3,
        balance: float = 1.0,
        prior: Sequence[float] | None = None,
        usage_rate: float = 0.2,
        unlabelled_weight: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.document_beliefs = DocumentBeliefs(
            concentration=concentration, label_weight=label_weight, iterations=iterations
        )
        self.item_beliefs = ItemBeliefs()
        self.balance = balance
        self.prior = None if prior is None else np.asarray(prior, dtype=float)
        self.usage_rate = usage_rate
        self.unlabelled_weight = check_weight("unlabelled_weight", unlabelled_weight, zero=True)
        self.item_loss = keras.metrics.Mean(name="item_loss")
        self.balance_loss = keras.metrics.Mean(name="balance_loss")
        self.usage_divergence = keras.metrics.Mean(name="usage_divergence")

    def build(self, num_topics: int) -> None:
        self.regularizer = JensenRegularizer(
            num_topics, balance=self.balance, prior=self.prior, usage_rate=self.usage_rate
        )

    def call(
        self, batch: EncodedBatch, prediction: Beliefs, training: bool = False
    ) -> tuple[tf.Tensor, Statistics]:
        fixed = clamp(tf.stop_gradient(batch.logits), batch.item_labels)
        beliefs = self.item_beliefs(fixed, self._posterior(fixed, batch, training))

        # The prior joins f in the loss only, so f learns the evidence without it.
        log_probabilities = tf.nn.log_softmax(batch.logits + tf.math.log(self.regularizer.prior))
        labelled = batch.labels[:, None] >= 0
        if batch.item_labels is not None:
            labelled |= batch.item_labels >= 0
        weights = batch.weights * tf.where(labelled, 1.0, self.unlabelled_weight)
        loss = global_mean(cross_entropy(beliefs, log_probabilities), weights, self.item_loss)
        loss += global_mean(self.regularizer(log_probabilities), weights, self.balance_loss)
        self.usage_divergence.update_state(self.regularizer.divergence())

        topic_mass = tf.reduce_sum(weighted_sum(tf.exp(log_probabilities), weights), axis=0)
        return loss, {"topic_mass": topic_mass, "counts": weighted_sum(beliefs, batch.weights)}

    def _posterior(self, logits: tf.Tensor, batch: EncodedBatch, training: bool) -> tf.Tensor:
        """Returns α̂_d, the context of each row's items."""
        return self.document_beliefs(logits, batch.weights, labels=batch.labels)

    def after_step(self, batch: EncodedBatch, statistics: Statistics) -> None:
        self.regularizer.update(statistics["topic_mass"])

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            **self.document_beliefs.get_settings(),
            "balance": self.balance,
            "prior": None if self.prior is None else self.prior.tolist(),
            "usage_rate": self.usage_rate,
            "unlabelled_weight": self.unlabelled_weight,
        }
