"""Layers for the mean-field beliefs."""

from typing import Any

import tensorflow as tf

from keras_llda.layers.base import Float32Layer, serializable
from keras_llda.limits import check_concentration, check_iterations, check_weight
from keras_llda.ops import beliefs


@serializable
class ItemBeliefs(Float32Layer):
    """An item's topic in context: p̂_dn = softmax(f(x_dn) + ψ(α̂_d)), Eq. 16.

    Call it on `logits`, [documents, items, topics], and on the `posterior` α̂, [documents, topics].

    Args:
        as_logits: Return the beliefs before the softmax.
    """

    def __init__(self, *, as_logits: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.as_logits = as_logits
        self.built = True

    def call(self, logits: tf.Tensor, posterior: tf.Tensor) -> tf.Tensor:
        in_context = beliefs.item_logits(logits, posterior)
        return in_context if self.as_logits else tf.nn.softmax(in_context)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "as_logits": self.as_logits}


@serializable
class DocumentBeliefs(Float32Layer):
    """A document's topic proportions, by repeating Eqs. 16, 18 and 14.

    Call it on `logits`, [documents, items, topics], the items' `weights`, [documents, items], and
    optionally `labels`, [documents], with −1 for unknown. It returns the Dirichlet posterior
    α̂_d = α + Σ_n p̂_dn + λ p̂_d, [documents, topics].

    Args:
        concentration: α. The smaller it is, the more an item follows its document.
        label_weight: λ, the number of items that the document's label counts as.
        iterations: Rounds of updates.
    """

    def __init__(
        self,
        *,
        concentration: float = 0.5,
        label_weight: float = 1.0,
        iterations: int = 3,
        **kwargs: Any,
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

    def get_settings(self) -> dict[str, Any]:
        return {
            "concentration": self.concentration,
            "label_weight": self.label_weight,
            "iterations": self.iterations,
        }

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self.get_settings()}
