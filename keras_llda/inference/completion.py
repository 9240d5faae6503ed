"""Perplexity by document completion: proportions from half of a text, scored on the other half."""

import dataclasses

import numpy as np
from scipy import sparse
from scipy.special import softmax

from keras_llda.data.corpus import Corpus
from keras_llda.inference.running import document_logits
from keras_llda.models.logistic_lda import LogisticLDA

_CELLS_AT_A_TIME = 2**20


def halve(counts: np.ndarray, coin: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Tosses a coin for each occurrence of each word."""
    seen = coin.binomial(counts.astype(np.int64), 0.5).astype(counts.dtype)
    return seen, counts - seen


def log_likelihood(proportions: np.ndarray, topics: np.ndarray, hidden: sparse.sparray) -> float:
    """Σ ln Σ_k π_dk β_kw over the `hidden` words, [documents, words]."""
    hidden, by_word, total = hidden.tocoo(), np.ascontiguousarray(topics.T), 0.0
    step = max(_CELLS_AT_A_TIME // len(topics), 1)
    for start in range(0, hidden.nnz, step):
        rows, words, counts = (v[start : start + step] for v in (*hidden.coords, hidden.data))
        total += counts @ np.log(np.einsum("nk,nk->n", proportions[rows], by_word[words]))
    return total


class Completion:
    """Scores an `LDA`. Corpora share one coin, so each word falls as if they were one."""

    def __init__(self, model: LogisticLDA) -> None:
        self._model, self._coin = model, np.random.default_rng(0)
        self._log_likelihood = self._words = 0.0

    def add(self, corpus: Corpus) -> "Completion":
        """Takes documents that are prepared for the model."""
        if corpus.num_documents:
            encoder, (seen, hidden) = self._model.encoder, halve(corpus.weights, self._coin)
            logits = document_logits(self._model, dataclasses.replace(corpus, weights=seen))
            words = encoder._word_matrix(dataclasses.replace(corpus, weights=hidden))
            self._log_likelihood += log_likelihood(softmax(logits, axis=1), encoder.topics, words)
            self._words += hidden.sum(dtype=float)
        return self

    @property
    def perplexity(self) -> float:
        """NaN if no word was hidden."""
        return float(np.exp(-self._log_likelihood / self._words)) if self._words else np.nan
