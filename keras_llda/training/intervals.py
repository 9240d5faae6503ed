"""A document's topic proportions with their uncertainty, by Gibbs sampling (Eqs. 8 to 10)."""

from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from keras_llda.data.corpus import Corpus
from keras_llda.errors import InputError
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.ops import gibbs
from keras_llda.training.predictions import Predictor, traced

_BURN_IN, _SAMPLES = 100, 400
# Samples are held for this many documents × topics at a time.
_CELLS_AT_A_TIME = 2**15


class PosteriorSampler:
    """Runs one chain for each document, from its mean-field proportions."""

    def __init__(self, network: LogisticLDA, samples: int = _SAMPLES, seed: int = 0) -> None:
        if not network._has_context:
            raise InputError("The mlp model has no proportions, so it takes no interval.")
        self.network, self._samples, self._seed = network, samples, seed
        self._predictor = Predictor(network, lambda *_: {})
        logits = tf.TensorSpec([None, None, network.num_topics])
        self._run = traced(self._chain, logits, tf.TensorSpec([None, None]))

    def samples(self, corpus: Corpus) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yields some documents' numbers, and samples of π for them, [samples, documents, K]."""
        step = max(_CELLS_AT_A_TIME // self.network.num_topics, 1)
        for rows, (logits, weights, _) in self._predictor.documents(corpus):
            for start in range(0, len(rows.documents), step):
                some = slice(start, start + step)
                yield rows.documents[some], self._run(logits[some], weights[some]).numpy()

    def intervals(self, corpus: Corpus, mass: float) -> np.ndarray:
        """Returns the mean, the low and the high end, [3, documents, distinct topic names]."""
        columns = self.network._name_numbers()
        merge = np.eye(max(columns) + 1, dtype=np.float32)[columns]
        found = np.empty((3, corpus.num_documents, merge.shape[1]), np.float32)
        for documents, samples in self.samples(corpus):
            samples = samples @ merge
            found[0, documents] = samples.mean(axis=0)
            found[1:, documents] = np.quantile(samples, [(1 - mass) / 2, (1 + mass) / 2], axis=0)
        return found

    def _chain(self, logits: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        alone = gibbs.floored(tf.nn.softmax(logits))
        posterior = self.network._posterior(logits, weights)
        prior = self.network._prior()

        def sweep(proportions: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
            drawn = gibbs.resample_proportions(proportions, alone, weights, *prior, seed)
            return tf.ensure_shape(drawn, [None, self.network.num_topics])

        seeds = tf.random.split([self._seed, 0], _BURN_IN + self._samples)
        start = gibbs.floored(posterior / tf.reduce_sum(posterior, 1, keepdims=True))
        return tf.scan(sweep, seeds, start, parallel_iterations=1)[_BURN_IN:]
