"""Mean-field training on whole documents (Section 5.1 and Appendix D)."""

from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from keras_llda.common.limits import check_concentration, check_iterations, check_weight
from keras_llda.common.plan import Plan
from keras_llda.layers import ItemBeliefs, JensenRegularizer
from keras_llda.layers.base import serializable
from keras_llda.objectives.base import EncodedBatch, Objective, Statistics, global_mean
from keras_llda.ops.beliefs import Beliefs, clamp, mean_field, weighted_sum
from keras_llda.ops.losses import cross_entropy

# λ by default. A label must outweigh its document's items to teach them. Without a label, so large
# a λ would tie every item to the document's first guess.
_LABEL_WEIGHT_WITH_LABEL, _LABEL_WEIGHT_WITHOUT_LABEL = 200.0, 1.0
# γ by default is 1, or this without a label: then nothing else stops one topic from taking all.
_BALANCE_WITHOUT_LABEL = 10.0


@serializable
class Variational(Objective):
    """Trains each item towards its belief in the context of its whole document (Section 5.1).

        loss = mean_dn −(p̂_dn + γ r̂_dn)ᵀ ln softmax(f(x_dn) + ln prior)       Eq. 27

    The beliefs p̂_dn come from Eqs. 14, 16 and 18, with any known labels put in. r̂_dn is the
    `JensenRegularizer`'s pull towards topics that are little used. Both are held fixed in the
    gradient. It learns from all labels, a few or none.

    Args:
        concentration: α while training.
        label_weight: λ while training. It must outweigh a document's items for the label to teach.
            By default it is 200 for a document with a label, and 1 for one without.
        iterations: Rounds of belief updates in each step.
        balance: γ, the strength of the pull of topic usage towards `prior`. By default it is 1 for
            an item that has a label or whose document has, and 10 for any other.
        prior: The share expected for each topic. Uniform by default, as in the paper.
        usage_rate: ε of Eq. 26, the step of the running topic usage.
        unlabelled_weight: How much an item without any label counts in the loss.
        **kwargs: Those of any Keras layer, such as `name`.

    Shapes:
        Each row of a batch must be a whole document, as `document_batches` gives them.

    Examples:
        Without labels, it tells the documents of words 0 and 1 from those of words 2 and 3.

        >>> words = np.array([[0, 1, 1], [1, 0, 0], [2, 3, 3], [3, 2, 2]])
        >>> objective = keras_llda.objectives.Variational()
        >>> model = keras_llda.LogisticLDA(keras.layers.Embedding(4, 2), 2, objective)
        >>> model.compile(keras.optimizers.Adam(0.05))
        >>> history = model.fit(words, epochs=30, verbose=0)
        >>> topics = model.predict(words, verbose=0)["document_probabilities"].argmax(axis=-1)
        >>> print(topics == topics[0])
        [ True  True False False]
    """

    def __init__(
        self,
        *,
        concentration: float = 0.5,
        label_weight: float | None = None,
        iterations: int = 3,
        balance: float | None = None,
        prior: Sequence[float] | None = None,
        usage_rate: float = 0.2,
        unlabelled_weight: float = 1.0,
        **kwargs: object,
    ) -> None:
        super().__init__(**kwargs)
        self.concentration = check_concentration("concentration", concentration)
        if label_weight is not None:
            label_weight = check_weight("label_weight", label_weight, zero=True)
        self.label_weight = label_weight
        self.iterations = check_iterations("iterations", iterations)
        self.item_beliefs = ItemBeliefs()
        self.balance = balance
        self.prior = None if prior is None else np.asarray(prior, dtype=float)
        self.usage_rate = usage_rate
        self.unlabelled_weight = check_weight("unlabelled_weight", unlabelled_weight, zero=True)
        self.item_loss = keras.metrics.Mean(name="item_loss")
        self.balance_loss = keras.metrics.Mean(name="balance_loss")
        self.usage_divergence = keras.metrics.Mean(name="usage_divergence")

    @classmethod
    def from_plan(cls, plan: Plan, num_documents: int) -> Self:
        return cls(**cls._settings_in(plan))

    @staticmethod
    def _settings_in(plan: Plan) -> dict[str, Any]:
        return {
            "concentration": plan.concentration,
            "label_weight": plan.training_label_weight,
            "iterations": plan.iterations,
            "balance": plan.balance,
            "prior": plan.prior,
            "unlabelled_weight": plan.unlabelled_weight,
        }

    def build(self, num_topics: int) -> None:
        balance = 1.0 if self.balance is None else self.balance
        self.regularizer = JensenRegularizer(
            num_topics, balance=balance, prior=self.prior, usage_rate=self.usage_rate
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
        sample_weight = batch.sample_weight[:, None]
        item_losses = sample_weight * cross_entropy(beliefs, log_probabilities)
        balance_losses = sample_weight * self.regularizer(log_probabilities)
        if self.balance is None:
            balance_losses *= tf.where(labelled, 1.0, _BALANCE_WITHOUT_LABEL)
        loss = global_mean(item_losses, weights, self.item_loss)
        loss += global_mean(balance_losses, weights, self.balance_loss)
        self.usage_divergence.update_state(self.regularizer.divergence())

        masses = weighted_sum(tf.exp(log_probabilities), sample_weight * weights)
        topic_mass = tf.reduce_sum(masses, axis=0)
        return loss, {"topic_mass": topic_mass, "counts": weighted_sum(beliefs, batch.weights)}

    def _posterior(self, logits: tf.Tensor, batch: EncodedBatch, training: bool) -> tf.Tensor:
        """Returns α̂_d, the context of each row's items."""
        label_weight = self._label_weight(batch.labels)
        return mean_field(
            logits, batch.weights, self.concentration, label_weight, self.iterations, batch.labels
        )

    def _label_weight(self, labels: tf.Tensor) -> tf.Tensor | float:
        """λ: the one given, or else each row's, [rows, 1]."""
        if self.label_weight is not None:
            return self.label_weight
        return tf.where(labels[:, None] >= 0, _LABEL_WEIGHT_WITH_LABEL, _LABEL_WEIGHT_WITHOUT_LABEL)

    def after_step(self, batch: EncodedBatch, statistics: Statistics) -> None:
        self.regularizer.update(statistics["topic_mass"])

    def get_config(self) -> dict[str, object]:
        return {
            **super().get_config(),
            "concentration": self.concentration,
            "label_weight": self.label_weight,
            "iterations": self.iterations,
            "balance": self.balance,
            "prior": None if self.prior is None else self.prior.tolist(),
            "usage_rate": self.usage_rate,
            "unlabelled_weight": self.unlabelled_weight,
        }
