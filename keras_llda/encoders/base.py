"""What the built-in encoders share."""

import itertools
from collections.abc import Sequence
from typing import Any, Self

import keras
import tensorflow as tf

from keras_llda.checks import check_count
from keras_llda.data.corpus import Corpus
from keras_llda.limits import check_table
from keras_llda.models.inputs import DocumentEncoder

# A float32 weight, its best value so far and the optimiser's state.
_WEIGHT_BYTES = 12


class LinearEncoder(DocumentEncoder):
    """Logits that are linear in an item's features, plus an optional network on the same features.

    The linear part, `kernel`, can be estimated in closed form. The network's last layer starts at
    zero, so it only ever corrects that estimate.

    Args:
        num_features: The number of terms, or of a vector's entries.
        num_topics: K.
        hidden_units: The widths of the network's hidden layers. None by default.
    """

    def __init__(
        self, num_features: int, num_topics: int, hidden_units: Sequence[int] = (), **kwargs: Any
    ) -> None:
        super().__init__(**{"autocast": False, **kwargs})
        self.num_outputs = check_count("num_topics", num_topics, least=2)
        self.hidden_units = tuple(check_count("hidden_units", units) for units in hidden_units)
        advice = "Use fewer topics, a smaller vocabulary or narrower hidden_units."
        check_table(advice, _WEIGHT_BYTES, features=num_features, topics=num_topics)
        for inputs, outputs in itertools.pairwise([num_features, *self.hidden_units, num_topics]):
            check_table(advice, _WEIGHT_BYTES, inputs=inputs, outputs_of_a_layer=outputs)
        # Not zero: without labels, only a difference between topics can grow.
        small = keras.initializers.RandomNormal(stddev=0.05)
        self.kernel = self._add_table("kernel", (num_features, num_topics), small)
        if self.hidden_units:
            first, *others = self.hidden_units
            self.hidden_kernel = self._add_table("hidden_kernel", (num_features, first), small)
            self.network = keras.Sequential(
                [
                    keras.Input((None, first)),
                    keras.layers.ReLU(),
                    *(keras.layers.Dense(units, activation="relu") for units in others),
                    keras.layers.Dense(num_topics, use_bias=False, kernel_initializer="zeros"),
                ]
            )
        self.built = True

    def _add_table(
        self, name: str, shape: tuple[int, ...], initializer: Any, trainable: bool = True
    ) -> keras.Variable:
        """Adds a weight that stays in float32 under mixed precision."""
        return self.add_weight(
            name=name, shape=shape, initializer=initializer, trainable=trainable, autocast=False
        )

    def prepare(self, corpus: Corpus) -> Corpus:
        """Preprocesses a corpus once, which saves doing it in every epoch."""
        return corpus

    def _copy(self) -> Self:
        copy = type(self).from_config(self.get_config())
        copy.set_weights(self.get_weights())
        return copy

    def _project(self, items: Any, weights: tf.Tensor, table: tf.Variable) -> tf.Tensor:
        """Returns each item's features times `table`, [documents, items, columns]."""
        raise NotImplementedError

    def call(self, items: Any, weights: tf.Tensor, training: bool = False) -> tf.Tensor:
        logits = self._project(items, weights, self.kernel.value)
        if self.hidden_units:
            hidden = self._project(items, weights, self.hidden_kernel.value)
            logits += tf.cast(self.network(hidden), logits.dtype)
        return logits

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "num_topics": self.num_outputs,
            "hidden_units": list(self.hidden_units),
        }
