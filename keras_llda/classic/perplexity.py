"""Perplexity by document completion: proportions from half of a text, scored on the other half."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np
from scipy import sparse
from scipy.special import softmax

from keras_llda.data.corpus import Corpus
from keras_llda.data.padding import Arrays
from keras_llda.data.splits import originals
from keras_llda.inference.running import document_logits
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.training.scorers import Scorer
from keras_llda.training.scores import Score

_CELLS_AT_A_TIME = 2**20
_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.05, 1000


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


def completion_perplexity(model: LogisticLDA, corpus: Corpus) -> float:
    """Takes an `LDA`, and a corpus that is prepared for it."""
    if not corpus.num_documents:
        return np.nan
    seen, hidden = halve(corpus.weights)
    logits = document_logits(model, dataclasses.replace(corpus, weights=seen))
    shape = corpus.num_documents, len(model.encoder.terms)
    hidden_words = sparse.csr_array((hidden, corpus.items, corpus.offsets), shape)
    return perplexity(softmax(logits, axis=1), model.encoder.topics, hidden_words)


class PerplexityScorer(Scorer):
    """Scores `LDA`, which needs no calibration."""

    least_progress = 0.005  # nats a word
    stops_by_bound = False  # the training documents' own, which needs nothing to be held out

    def __init__(self, model: LogisticLDA, whole: Corpus, seed: int = 0) -> None:
        super().__init__(model, whole, seed)
        self.fits_evidence, self._count = False, 0

    def folds(self, families: np.ndarray | None) -> list[np.ndarray]:
        filled = originals(np.flatnonzero(self.whole.masses > 1), families)
        self._count = min(int(_HELD_OUT_SHARE * len(filled)), _MOST_HELD_OUT)
        return [np.sort(np.random.default_rng(self.seed).choice(filled, self._count, False))]

    def observe_beliefs(self, corpus: Corpus, logs: Mapping[str, float]) -> Arrays:
        self._count = corpus.num_documents
        return {
            "perplexity": np.array([completion_perplexity(self.model, corpus)]),
            "bound": np.array([logs.get("bound", -np.inf)]),
        }

    def score(self, observations: Sequence[Arrays]) -> Score:
        means = {
            name: float(np.mean([seen[name] for seen in observations]))
            for name in ("perplexity", "bound")
        }
        metrics = {name: value for name, value in means.items() if np.isfinite(value)}
        return Score(np.full(self._count, np.log(means["perplexity"])), metrics)

    def stopping_loss(self, score: Score) -> float:
        return -score.metrics.get("bound", -np.inf) if self.stops_by_bound else score.loss
