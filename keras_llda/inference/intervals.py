"""A document's topic proportions with their uncertainty, by Gibbs sampling (Eqs. 8 to 10)."""

from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from keras_llda.common.errors import InputError
from keras_llda.data.corpus import Corpus
from keras_llda.inference.running import encode_documents, traced
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.ops import gibbs

_BURN_IN, _SAMPLES = 100, 400
# Samples are held for this many documents × topics at a time.
_CELLS_AT_A_TIME = 2**15


def intervals(model: LogisticLDA, corpus: Corpus, mass: float) -> np.ndarray:
    """Returns the mean, the low and the high end, [3, documents, distinct topic names]."""
    columns = model._name_numbers()
    merge = np.eye(max(columns) + 1, dtype=np.float32)[columns]
    found = np.empty((3, corpus.num_documents, merge.shape[1]), np.float32)
    for documents, samples in sample_proportions(model, corpus):
        samples = samples @ merge
        found[0, documents] = samples.mean(axis=0)
        found[1:, documents] = np.quantile(samples, [(1 - mass) / 2, (1 + mass) / 2], axis=0)
    return found


def sample_proportions(
    model: LogisticLDA, corpus: Corpus, samples: int = _SAMPLES, seed: int = 0
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields some documents' numbers, and samples of π for them, [samples, documents, K]."""
    if not model._has_context:
        raise InputError("An mlp model, or one of several labels, takes no interval.")
    specs = [tf.TensorSpec([None, None, model.num_topics]), tf.TensorSpec([None, None])]
    chain = traced(model, _chain, specs, samples, seed)
    step = max(_CELLS_AT_A_TIME // model.num_topics, 1)
    for rows, (logits, weights, _) in encode_documents(model, corpus):
        for start in range(0, len(rows.documents), step):
            some = slice(start, start + step)
            yield rows.documents[some], chain(logits[some], weights[some]).numpy()


def _chain(
    model: LogisticLDA, logits: tf.Tensor, weights: tf.Tensor, samples: int, seed: int
) -> tf.Tensor:
    """Runs one chain for each document, from its mean-field proportions."""
    logits = model._likelihoods(logits)
    alone = gibbs.floored(tf.nn.softmax(logits))
    posterior, prior = model._posterior(logits, weights), model._prior()

    def sweep(proportions: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        drawn = gibbs.resample_proportions(proportions, alone, weights, *prior, seed)
        return tf.ensure_shape(drawn, [None, model.num_topics])

    seeds = tf.random.split([seed, 0], _BURN_IN + samples)
    start = gibbs.floored(posterior / tf.reduce_sum(posterior, 1, keepdims=True))
    return tf.scan(sweep, seeds, start, parallel_iterations=1)[_BURN_IN:]
