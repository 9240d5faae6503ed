"""A text's terms beside its vector from a sentence encoder: each knows what the other misses."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import tensorflow as tf

from keras_llda.data.corpus import Corpus
from keras_llda.encoders.counting import TermCounts
from keras_llda.encoders.texts import TextEncoder
from keras_llda.encoders.vectors import standardization, standardized
from keras_llda.layers.base import serializable

# The typical length of a vector's features, where that of a text's term weights is 1.
_VECTOR_LENGTH = 0.5


@serializable
class JoinedEncoder(TextEncoder):
    """The head of a `PretrainedEncoder` for texts. The kernel's first rows are the vector's."""

    def __init__(
        self, terms: str, num_topics: int, *args: Any, dimensions: int, **kwargs: Any
    ) -> None:
        self.dimensions, self.first_term = dimensions, dimensions + 1
        super().__init__(terms, num_topics, *args, **kwargs)
        self.vector_scale = _VECTOR_LENGTH / dimensions**0.5
        self.mean = self._add_table("mean", (dimensions,), "zeros", trainable=False)
        self.scale = self._add_table("scale", (dimensions,), "ones", trainable=False)

    @classmethod
    def _from_terms(cls, corpus: Corpus, *args: Any, **kwargs: Any) -> Self:
        assert corpus.vectors is not None
        encoder = super()._from_terms(corpus, *args, dimensions=corpus.vectors.shape[1], **kwargs)
        mean, scale = standardization(corpus.vectors[corpus.weights > 0])
        encoder.mean.assign(mean)
        encoder.scale.assign(scale)
        return encoder

    def features(self, vectors: Any) -> tf.Tensor:
        return standardized(vectors, self.mean.value, self.scale.value)

    def _prepare(self, corpus: Corpus, table: TermCounts) -> Corpus:
        # A text without a known term still has its vector.
        matrix, evidence = self._weigh_table(table)
        return dataclasses.replace(corpus, items=matrix, evidence=evidence)

    def _project(self, items: Mapping, weights: tf.Tensor, table: tf.Variable) -> tf.Tensor:
        by_terms = super()._project(
            {**items, "terms": items["terms"] + self.first_term}, weights, table
        )
        features = tf.where(weights[..., None] > 0, self.features(items["vectors"]), 0.0)
        # A gather keeps the table's gradient sparse.
        rows = tf.gather(table, np.arange(self.first_term, dtype=np.int32))
        return by_terms + self.vector_scale * tf.matmul(features, rows)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "dimensions": self.dimensions}
