"""Layers for the mean-field beliefs."""

from typing import TypedDict

import tensorflow as tf

from keras_llda.common.limits import check_concentration, check_iterations, check_weight
from keras_llda.layers.base import Float32Layer, serializable
from keras_llda.ops import beliefs


class BeliefSettings(TypedDict):
    concentration: float
    label_weight: float
    iterations: int


@serializable
class ItemBeliefs(Float32Layer):
    """Gives each item's topic probabilities in the context of its document (Eq. 16).

        p̂_dn = softmax(f(x_dn) + ψ(α̂_d))

    ψ is the digamma function, so ψ(α̂_d) is, but for a constant, the expected logarithm of the
    document's topic proportions.

    Args:
        as_logits: Return the beliefs before the softmax.
        **kwargs: Those of any Keras layer, such as `name`.

    Shapes:
        - `logits`: f, [documents, items, topics].
        - `posterior`: α̂, [documents, topics], as `DocumentBeliefs` returns it.
        - Output: [documents, items, topics].

    Examples:
        An item that says nothing follows its document.

        >>> logits = np.zeros((1, 1, 2))
        >>> posterior = np.array([[2.0, 1.0]])
        >>> beliefs = keras_llda.layers.ItemBeliefs()(logits, posterior)
        >>> print(beliefs.numpy().round(2))
        [[[0.73 0.27]]]
    """

    def __init__(self, *, as_logits: bool = False, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.as_logits = as_logits
        self.built = True

    def call(self, logits: tf.Tensor, posterior: tf.Tensor) -> tf.Tensor:
        in_context = beliefs.item_logits(logits, posterior)
        return in_context if self.as_logits else tf.nn.softmax(in_context)

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "as_logits": self.as_logits}


@serializable
class DocumentBeliefs(Float32Layer):
    """Infers each document's topic proportions from its items, by mean-field updates.

        p̂_dn = softmax(f(x_dn) + ψ(α̂_d))       Eq. 16
        p̂_d  = softmax(λ ψ(α̂_d))               Eq. 18, or one-hot where the label is known
        α̂_d  = α + Σ_n w_dn p̂_dn + λ p̂_d       Eq. 14

    The updates start from p̂_dn = softmax(f), and are differentiable.

    Args:
        concentration: α. The smaller it is, the more an item follows its document.
        label_weight: λ, the number of items that the document's label counts as.
        iterations: Rounds of updates.
        **kwargs: Those of any Keras layer, such as `name`.

    Shapes:
        - `logits`: f, [documents, items, topics].
        - `weights`: w, [documents, items], 0 for padding.
        - `labels`, optional: [documents], with −1 for unknown.
        - Output: the Dirichlet posterior α̂, [documents, topics].

    Examples:
        Two clear items of topic 0, in a document with the label 1.

        >>> logits = np.array([[[20.0, 0.0], [20.0, 0.0]]])
        >>> layer = keras_llda.layers.DocumentBeliefs(concentration=0.5, label_weight=1.0)
        >>> posterior = layer(logits, np.ones((1, 2)), labels=np.array([1]))
        >>> print(posterior.numpy().round(2))
        [[2.5 1.5]]
    """

    def __init__(
        self,
        *,
        concentration: float = 0.5,
        label_weight: float = 1.0,
        iterations: int = 3,
        **kwargs: object,
    ) -> None:
        super().__init__(**kwargs)
        self.concentration = check_concentration("concentration", concentration)
        self.label_weight = check_weight("label_weight", label_weight, zero=True)
        self.iterations = check_iterations("iterations", iterations)
        self.built = True

    def call(
        self, logits: tf.Tensor, weights: tf.Tensor, labels: tf.Tensor | None = None
    ) -> tf.Tensor:
        return beliefs.mean_field(
            logits, weights, self.concentration, self.label_weight, self.iterations, labels
        )

    def get_settings(self) -> BeliefSettings:
        return {
            "concentration": self.concentration,
            "label_weight": self.label_weight,
            "iterations": self.iterations,
        }

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), **self.get_settings()}
