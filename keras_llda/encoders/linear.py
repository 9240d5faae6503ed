"""What the built-in encoders share: a kernel that has a closed form."""

import itertools
from collections.abc import Sequence
from typing import Self

import keras
import numpy as np
import tensorflow as tf

from keras_llda.common.checks import check_count
from keras_llda.common.errors import InputError
from keras_llda.common.limits import MOST_DIMENSIONS, check_table
from keras_llda.common.plan import Plan
from keras_llda.data.corpus import Corpus
from keras_llda.data.documents import Documents
from keras_llda.data.graph import MOST_LINKED
from keras_llda.data.totals import Totals
from keras_llda.encoders import em
from keras_llda.encoders.base import Encoder
from keras_llda.encoders.neighbourhoods import NeighbourEM
from keras_llda.layers.base import take_topics
from keras_llda.models.inputs import ItemTensors

# A float32 weight, its best value so far and the optimiser's state.
_WEIGHT_BYTES = 12


class LinearEncoder(Encoder):
    """Logits that are linear in an item's features, plus an optional network on the same features.

    The linear part, `kernel`, can be estimated in closed form. The network's last layer starts at
    zero, so it only ever corrects that estimate.

    Args:
        num_features: The number of terms, or of a vector's entries.
        num_topics: K.
        hidden_units: The widths of the network's hidden layers. None by default.
    """

    has_closed_form = True
    # Turns a document's features times the kernel into logits as sure as its evidence warrants.
    sharpness: float

    def __init__(
        self, num_features: int, num_topics: int, hidden_units: Sequence[int] = (), **kwargs: object
    ) -> None:
        super().__init__(**{"autocast": False, **kwargs})
        self.num_outputs = check_count("num_topics", num_topics, least=2)
        self.num_features = num_features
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
        self,
        name: str,
        shape: tuple[int, ...],
        initializer: keras.Initializer | str,
        trainable: bool = True,
    ) -> keras.Variable:
        """Adds a weight that stays in float32 under mixed precision."""
        return self.add_weight(
            name=name, shape=shape, initializer=initializer, trainable=trainable, autocast=False
        )

    def features(self, corpus: Corpus) -> em.Features:
        """Describes the documents and items of a prepared corpus."""
        raise NotImplementedError

    def m_step(self, sums: np.ndarray, covariance: np.ndarray, plan: Plan) -> np.ndarray:
        """Returns the kernel, from the sum of each topic's features, [features, topics]."""
        raise NotImplementedError

    def initialize(self, documents: Documents, plan: Plan) -> None:
        estimator = self._estimator(documents)
        kernel, shares = estimator.estimate(documents.sampled, plan)
        has_others = plan.clusters == "neighbours" and len(documents.sampled) > MOST_LINKED
        if documents.is_streamed or has_others:  # One more round of EM counts the others too.
            sums = em.count(self, documents, kernel, shares, plan).sums
            kernel = self.m_step(sums, estimator.features.covariance, plan)
        self.kernel.assign(kernel)

    def _estimator(self, documents: Documents) -> NeighbourEM:
        return documents.cached(self, lambda: NeighbourEM(self, documents.sample))

    def _other_starts(self) -> list[tuple[str, float]]:
        return [("smoothing", factor) for factor in (0.25, 4)]

    def _totals(self, documents: Documents, plan: Plan) -> Totals | None:
        if self.dimensions > MOST_DIMENSIONS:
            return None
        return em.count(self, documents, self.kernel.numpy(), None, plan)

    def _copy(self) -> Self:
        copy = type(self).from_config(self.get_config())
        copy.set_weights(self.get_weights())
        return copy

    def _with_topics(self, sources: np.ndarray) -> Self:
        """Returns a copy with another number of topics, as in `take_topics`."""
        copy = type(self).from_config(self.get_config() | {"num_topics": len(sources)})
        take_topics(self, copy, sources)
        return copy

    def _untrained(self, num_topics: int) -> Self:
        """Returns a linear encoder of the same features."""
        changes = {"num_topics": num_topics, "hidden_units": []}
        copy = type(self).from_config(self.get_config() | changes)
        fixed = {weight.name: weight for weight in self.non_trainable_weights}
        for weight in copy.non_trainable_weights:
            weight.assign(fixed[weight.name])
        return copy

    def _project(self, items: ItemTensors, weights: tf.Tensor, table: tf.Variable) -> tf.Tensor:
        """Returns each item's features times `table`, [documents, items, columns]."""
        raise NotImplementedError

    def call(self, items: ItemTensors, weights: tf.Tensor, training: bool = False) -> tf.Tensor:
        logits = self._project(items, weights, self.kernel.value)
        if self.hidden_units:
            hidden = self._project(items, weights, self.hidden_kernel.value)
            logits += tf.cast(self.network(hidden), logits.dtype)
        return logits

    def get_config(self) -> dict[str, object]:
        return {
            **super().get_config(),
            "num_topics": self.num_outputs,
            "hidden_units": list(self.hidden_units),
        }


def check_linear(encoder: keras.Layer, task: str) -> LinearEncoder:
    if not isinstance(encoder, LinearEncoder):
        raise InputError(
            f"A model with your own encoder cannot {task}, as its number of outputs is fixed. "
            "Train a new one."
        )
    return encoder
