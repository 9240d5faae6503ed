"""Perplexity by document completion: proportions from half of a text, scored on the other half."""

import dataclasses
from typing import TYPE_CHECKING

import keras
import numpy as np
from scipy import sparse

from keras_llda.data.corpus import Corpus
from keras_llda.training.predictions import Predictor

if TYPE_CHECKING:
    from keras_llda.classic.model import LDA

_CELLS_AT_A_TIME = 2**20


def halve(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Tosses a coin for each occurrence of each word, in the same way on every call."""
    seen = np.random.default_rng(0).binomial(counts.astype(np.int64), 0.5).astype(counts.dtype)
    return seen, counts - seen


def perplexity(proportions: np.ndarray, topics: np.ndarray, hidden: sparse.sparray) -> float:
    """exp(−mean ln Σ_k π_dk β_kw) over the `hidden` words, [documents, words]. NaN if none."""
    hidden, by_word, total = hidden.tocoo(), np.ascontiguousarray(topics.T), 0.0
    step = max(_CELLS_AT_A_TIME // len(topics), 1)
    for start in range(0, hidden.nnz, step):
        rows, words, counts = (v[start : start + step] for v in (*hidden.coords, hidden.data))
        total += counts @ np.log(np.einsum("nk,nk->n", proportions[rows], by_word[words]))
    count = hidden.data.sum(dtype=float)
    return float(np.exp(-total / count)) if count else np.nan


class Completion:
    """Halves a prepared corpus once, to score a model on it while that trains."""

    def __init__(self, model: "LDA", corpus: Corpus) -> None:
        seen, hidden = halve(corpus.weights)
        self.model, self._seen = model, dataclasses.replace(corpus, weights=seen)
        shape = corpus.num_documents, len(model.encoder.terms)
        self._hidden = sparse.csr_array((hidden, corpus.items, corpus.offsets), shape)
        self._predict = Predictor(
            model, lambda beliefs, _: {"document": keras.ops.softmax(beliefs.document)}
        )

    def perplexity(self) -> float:
        proportions = self._predict(self._seen)["document"]
        return perplexity(proportions, self.model.encoder.topics, self._hidden)
