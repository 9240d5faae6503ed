"""LDA's parameters, as the encoder whose logits are f = ln β."""

from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from keras_llda.data.corpus import Corpus
from keras_llda.encoders.terms import count_corpus_terms
from keras_llda.encoders.words import WordEncoder
from keras_llda.errors import InputError
from keras_llda.layers.base import serializable
from keras_llda.limits import check_concentration

SMOOTHING = 0.1
CONCENTRATION = 0.1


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
        smoothing: float = SMOOTHING,
    ) -> Self:
        """Chooses the words from a corpus of raw texts, or takes those in `vocabulary`."""
        corpus = Corpus.from_rows(corpus.items, corpus.item_documents)  # LDA reads no labels.
        table = count_corpus_terms(corpus, vocabulary, phrases=False)
        encoder = cls._from_terms(corpus, table, num_topics, vocabulary, (), smoothing=smoothing)
        return encoder._for_storing(corpus, table, vocabulary)

    @property
    def _term_tables(self) -> list[keras.Variable]:
        return [*super()._term_tables, self.counts]

    @property
    def topics(self) -> np.ndarray:
        """β, the posterior mean, [K, words], with the words in the order of `terms`."""
        return self._topics().numpy().T

    def set_parameters(self, counts: Any, concentration: Any) -> None:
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

    def _weigh(self, terms: tf.Tensor, counts: tf.Tensor, texts: tf.Tensor, n: Any) -> tf.Tensor:
        return tf.cast(counts, tf.float32)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "smoothing": self.smoothing}
