"""The regulariser that keeps all topics in use."""

from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from keras_llda.common.checks import check_count, check_number
from keras_llda.common.errors import InputError
from keras_llda.common.limits import check_weight
from keras_llda.layers.base import Float32Layer, serializable
from keras_llda.ops import losses
from keras_llda.ops.replicas import sum_over_replicas


@serializable
class JensenRegularizer(Float32Layer):
    """Keeps all topics in use: Jensen's bound on the regulariser, as a loss for each item.

        r̂ = prior · exp(g) / u       Eq. 24, held fixed in the gradient
        loss = −γ r̂ᵀ g               Eq. 27

    g is log softmax(f), and u is the variable `usage`, a running mean of softmax(f) that `update`
    moves (Eq. 26). Where it is the true mean, the mean loss has the gradient of γ KL(prior ‖ u).

    Args:
        num_topics: K.
        balance: γ, the strength of the pull towards `prior`.
        prior: The share wanted for each topic. Uniform by default, as in the paper.
        usage_rate: ε of Eq. 26, the step by which `update` moves `usage` towards a batch's.
        **kwargs: Those of any Keras layer, such as `name`.

    Shapes:
        - `log_probabilities`: g, [..., topics].
        - Output: [...].

    Examples:
        >>> regularizer = keras_llda.layers.JensenRegularizer(2, usage_rate=0.5)
        >>> probabilities = tf.constant([[0.9, 0.1]])
        >>> print(regularizer(tf.math.log(probabilities)).numpy().round(2))
        [0.33]
        >>> regularizer.update(tf.reduce_sum(probabilities, axis=0))
        >>> print(regularizer.usage.numpy().round(2))
        [0.7 0.3]
    """

    def __init__(
        self,
        num_topics: int,
        *,
        balance: float = 1.0,
        prior: Sequence[float] | np.ndarray | None = None,
        usage_rate: float = 0.2,
        **kwargs: object,
    ) -> None:
        super().__init__(**kwargs)
        self.num_topics = check_count("num_topics", num_topics)
        self.balance = check_weight("balance", balance, zero=True)
        self.usage_rate = check_number("usage_rate", usage_rate, below=1)
        shares = np.ones(num_topics) if prior is None else np.asarray(prior, dtype=float)
        if shares.shape != (num_topics,) or not (np.isfinite(shares) & (shares > 0)).all():
            raise InputError(f"prior must be {num_topics} positive shares. Received: {prior!r}")
        self.prior = (shares / shares.sum()).astype("float32")
        self.usage = self.add_statistic(
            "usage", (num_topics,), keras.initializers.Constant(self.prior)
        )
        self.built = True

    def call(self, log_probabilities: tf.Tensor) -> tf.Tensor:
        targets = losses.responsibilities(tf.exp(log_probabilities), self.usage.value, self.prior)
        return self.balance * losses.cross_entropy(targets, log_probabilities)

    def update(self, topic_mass: tf.Tensor) -> None:
        """Eq. 26, from the sum of softmax(f) over the batch's items, [topics]."""
        topic_mass = sum_over_replicas(topic_mass)
        total = tf.reduce_sum(topic_mass)
        usage = self.usage.value
        usage.assign_add(self.usage_rate * tf.math.divide_no_nan(topic_mass - total * usage, total))

    def divergence(self) -> tf.Tensor:
        """KL(prior ‖ usage): 0 when topics are used as wanted, and large after a collapse."""
        return losses.usage_divergence(self.usage.value, self.prior)

    def get_config(self) -> dict[str, object]:
        return {
            **super().get_config(),
            "num_topics": self.num_topics,
            "balance": self.balance,
            "prior": self.prior.tolist(),
            "usage_rate": self.usage_rate,
        }
