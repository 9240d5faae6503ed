"""A text's terms beside its vector from a sentence encoder: each knows what the other misses."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import tensorflow as tf
from scipy import sparse

from keras_llda.common.plan import Plan
from keras_llda.data.corpus import Corpus
from keras_llda.encoders.em import Features
from keras_llda.encoders.texts import TextEncoder
from keras_llda.encoders.vectors import discriminant, standardization, standardized, vector_features
from keras_llda.layers.base import serializable

# The typical length of a vector's features, where that of a text's term weights is 1.
_VECTOR_LENGTH = 0.5
_VECTOR_WEIGHT, _VECTOR_SMOOTHING = 0.15, 0.2


@serializable
class JoinedEncoder(TextEncoder):
    """The head of a `PretrainedEncoder` for texts. The kernel's first rows are the vector's."""

    def __init__(
        self, terms: str, num_topics: int, phrases: bool = False, *, dimensions: int, **kwargs: Any
    ) -> None:
        self.dimensions, self.first_term = dimensions, dimensions + 1
        super().__init__(terms, num_topics, phrases, **kwargs)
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

    def _prepare(self, corpus: Corpus) -> Corpus:
        # A text without a known term still has its vector.
        return dataclasses.replace(super()._prepare(corpus), weights=corpus.weights)

    def features(self, corpus: Corpus) -> Features:
        assert corpus.vectors is not None
        vectors = vector_features(corpus, corpus.vectors, self.mean.value, self.scale.value)
        terms = super().features(corpus)
        return Features(
            self._join(vectors.documents, terms.documents),
            lambda items: self._join(vectors.items(items), terms.items(items)),
            vectors.covariance,
            self.vector_scale * vectors.mean,
            vectors.vectors,
        )

    def _join(self, vectors: np.ndarray, terms: sparse.csr_array) -> sparse.csr_array:
        scaled = sparse.csr_array(np.float32(self.vector_scale) * vectors)
        return sparse.hstack([scaled, terms], format="csr")

    def m_step(self, sums: np.ndarray, covariance: np.ndarray, plan: Plan) -> np.ndarray:
        """Each half of the features has its own estimate, and the two add up."""
        of_vectors, of_terms = np.split(sums, [self.first_term])
        scale = np.float32(self.vector_scale)
        slopes = discriminant(of_vectors / scale, covariance, _VECTOR_SMOOTHING) / scale
        weight = np.float32(_VECTOR_WEIGHT * plan.vector_weight)
        return np.vstack([weight * slopes, super().m_step(of_terms, covariance, plan)])

    def _project(self, items: Mapping, weights: tf.Tensor, table: tf.Variable) -> tf.Tensor:
        by_terms = super()._project(
            {**items, "terms": items["terms"] + self.first_term}, weights, table
        )
        features = standardized(items["vectors"], self.mean.value, self.scale.value)
        features = tf.where(weights[..., None] > 0, features, 0.0)
        # A gather keeps the table's gradient sparse.
        rows = tf.gather(table, np.arange(self.first_term, dtype=np.int32))
        return by_terms + self.vector_scale * tf.matmul(features, rows)

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "dimensions": self.dimensions}
