"""LDA's parameters, as the encoder whose logits are f = ln β."""

from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
import pandas as pd
import tensorflow as tf
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import softmax
from sklearn.preprocessing import normalize

from keras_llda.common.errors import InputError
from keras_llda.common.limits import check_concentration
from keras_llda.common.plan import Plan
from keras_llda.data.corpus import Corpus
from keras_llda.data.documents import Documents
from keras_llda.data.noise import without_noise
from keras_llda.encoders.em import cluster_centres, main_directions
from keras_llda.encoders.words import WordEncoder
from keras_llda.layers.base import serializable

SMOOTHING = 0.1
CONCENTRATION = 0.1
_COSINE_SHARPNESS = 10.0


def add_counts(layer: keras.Layer, name: str, shape: tuple[int, ...]) -> keras.Variable:
    """In float64, as float32 stops counting at 17 million."""
    options = {"trainable": False, "autocast": False, "aggregation": "none"}
    return layer.add_weight(shape, "zeros", "float64", name=name, **options)


@serializable
class CountEncoder(WordEncoder):
    """Makes each distinct word of a text an item, weighted by its count. Use `from_corpus`.

    Args:
        smoothing: η, the Dirichlet prior on each topic's words.

    Attributes:
        counts: How often each word is expected to have had each topic, [words, K], in float64.
        concentration: α, [K], in float64.
    """

    _document_weight = 1.0

    def __init__(
        self, terms: str, num_topics: int, *args: Any, smoothing: float = SMOOTHING, **kwargs: Any
    ) -> None:
        super().__init__(terms, num_topics, *args, **kwargs)
        if self.hidden_units or self.phrases:
            raise InputError("LDA counts single words, so it takes no hidden_units or phrases.")
        self.smoothing = check_concentration("smoothing", smoothing)
        self.kernel.trainable = False
        self.counts = add_counts(self, "counts", self.kernel.shape)
        self.concentration = add_counts(self, "concentration", (num_topics,))
        # Nearly uniform, as in Hoffman, Blei and Bach (2010).
        noise = keras.initializers.RandomUniform(0.8, 1.2)(self.kernel.shape)
        self.set_parameters(noise, CONCENTRATION)

    @classmethod
    def from_corpus(  # type: ignore[override]
        cls,
        corpus: Corpus,
        num_topics: int,
        *,
        vocabulary: Sequence[str] | None = None,
        stop_words: Sequence[str] | None = None,
        smoothing: float = SMOOTHING,
    ) -> Self:
        """Chooses the words from a corpus of raw texts, or takes those in `vocabulary`."""
        corpus = Corpus.from_rows(
            corpus.raw.items, corpus.raw.item_documents
        )  # LDA reads no labels.
        corpus = without_noise(corpus._skipping(stop_words), vocabulary, phrases=False)
        encoder = cls._from_terms(corpus, num_topics, vocabulary, smoothing=smoothing)
        return encoder._for_storing(corpus, vocabulary)

    def initialize(self, documents: Documents, plan: Plan) -> None:
        """Clusters like documents. Each shares its words among the clusters near it."""
        corpus = documents.sample.subset(documents.sampled)
        shape = corpus.num_documents, len(self.terms)
        counts = sparse.csr_array((corpus.weights, corpus.items, corpus.offsets), shape)
        rows = counts.copy()
        rows.data = (1 + np.log(rows.data)) * self.idf.numpy()[rows.indices]
        rows = normalize(rows)
        points = normalize(rows @ main_directions(rows, self.num_outputs, plan.seed))
        centres = np.zeros((self.num_outputs, points.shape[1]), np.float32)
        found = cluster_centres(points, len(centres), plan.seed)
        centres[: len(found)] = found
        counts = counts.T @ softmax(_COSINE_SHARPNESS * points @ centres.T, axis=1)
        counts *= documents.masses.sum() / documents.sample.masses.sum()
        self.set_parameters(counts, self.concentration.numpy())

    def _totals(self, documents: Documents, plan: Plan) -> None:
        """LDA is not trained further."""

    def _word_counts(self, words: list[str]) -> np.ndarray:
        return self.counts.numpy()[pd.Index(self.terms).get_indexer(words)].astype(np.float32)

    @property
    def _term_tables(self) -> list[keras.Variable]:
        return [*super()._term_tables, self.counts]

    @property
    def topics(self) -> np.ndarray:
        """β, the posterior mean, [K, words], with the words in the order of `terms`."""
        return self._topics().numpy().T

    def set_parameters(self, counts: ArrayLike, concentration: ArrayLike) -> None:
        """Sets `counts`, [words, K], and α, one number or one a topic."""
        self.counts.assign(np.asarray(counts, float))
        self.concentration.assign(np.full(self.num_outputs, concentration, float))
        self._refresh()

    def _topics(self) -> tf.Tensor:
        posterior = self.counts.value + self.smoothing
        return posterior / tf.reduce_sum(posterior, axis=0)

    def _refresh(self) -> None:
        """Makes the logits follow the counts."""
        self.kernel.assign(tf.cast(tf.math.log(self._topics()), tf.float32))

    def _weigh(
        self, terms: tf.Tensor, counts: tf.Tensor, texts: tf.Tensor, n: int | tf.Tensor
    ) -> tf.Tensor:
        return tf.cast(counts, tf.float32)

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "smoothing": self.smoothing}
