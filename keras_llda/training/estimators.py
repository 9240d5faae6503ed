"""Closed-form estimates of a linear encoder's kernel, from beliefs about whole documents."""

import dataclasses
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.special import softmax
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from keras_llda.data.corpus import Corpus
from keras_llda.encoders import VectorEncoder
from keras_llda.encoders.base import LinearEncoder
from keras_llda.encoders.joined import JoinedEncoder
from keras_llda.training.plan import Plan

_MOST_ROWS_FOR_SVD = 50_000
_FEWEST_DIRECTIONS = 100
_LEAST_VARIANCE = 0.01
_JOINED_WEIGHT, _JOINED_SMOOTHING = 0.15, 0.2
_WORD_VECTOR_SHARPNESS, _RIDGE = 1.0, 1.0


class Estimator:
    """Describes documents and items as rows of features, and fits a kernel to labelled rows."""

    documents: Any  # [documents, features]
    # Turns `rows @ kernel` into logits about as sure as a document's evidence warrants.
    sharpness: float
    covariance = np.zeros((0, 0))  # of the items' vectors, if they have any

    def __init__(self, num_topics: int, seed: int) -> None:
        self.num_topics, self.seed = num_topics, seed

    def items(self, indices: np.ndarray) -> Any:
        """Returns the rows of some items."""
        raise NotImplementedError

    def stack(self, parts: list[Any]) -> Any:
        raise NotImplementedError

    def kernel(self, sums: np.ndarray, covariance: np.ndarray, plan: Plan) -> np.ndarray:
        """Returns [features, topics], from the sum of each topic's rows, which has that shape."""
        raise NotImplementedError

    def main_directions(self, rows: Any) -> np.ndarray:
        """Returns [features, directions]. Along them, near means alike (latent semantics)."""
        rows = rows[:: 1 + rows.shape[0] // _MOST_ROWS_FOR_SVD]
        rank = min(max(2 * self.num_topics, _FEWEST_DIRECTIONS), *rows.shape)
        return randomized_svd(rows, rank, n_iter=4, random_state=self.seed)[2].T


class TermEstimator(Estimator):
    """Naive Bayes on TF-IDF weights: f = ln β, the case in which Logistic LDA is LDA."""

    sharpness = 4.0

    def __init__(self, corpus: Corpus, num_terms: int, num_topics: int, seed: int) -> None:
        super().__init__(num_topics, seed)
        if sparse.issparse(corpus.items):
            self._items = corpus.items
            documents = corpus.membership @ corpus.items
            # A term repeated across a document's texts says less each time.
            documents.data = np.sqrt(documents.data)
        else:
            shape = (corpus.num_documents, num_terms)
            documents = sparse.csr_array((corpus.weights, corpus.items, corpus.offsets), shape)
            self._items = documents[:0]
        self.documents = normalize(documents)

    def items(self, indices: np.ndarray) -> sparse.csr_array:
        return self._items[indices]

    def stack(self, parts: list[Any]) -> sparse.csr_array:
        return sparse.vstack(parts, format="csr")

    def kernel(self, sums: np.ndarray, covariance: np.ndarray, plan: Plan) -> np.ndarray:
        seen = np.count_nonzero(sums.any(axis=1))
        # Each topic is scaled to a mean of 1, so smoothing favours neither small nor large ones.
        counts = sums * (seen / np.maximum(sums.sum(axis=0), 1e-12))
        # In place, as these are the largest tables of a training.
        counts += np.float32(plan.smoothing) * self._prior(counts, plan)
        logits = np.log(counts, out=counts)
        logits -= logits.mean(axis=1, keepdims=True)
        # Terms are not independent, and at full strength they would leave context no say.
        logits *= 0.5
        return logits

    def _prior(self, counts: np.ndarray, plan: Plan) -> Any:
        """How smoothing is shared among the topics, with a mean of 1."""
        return 1


class VectorEstimator(Estimator):
    """Linear discriminant analysis, with the covariance shrunk towards a sphere."""

    sharpness = 2.0

    def __init__(self, corpus: Corpus, features: np.ndarray, num_topics: int, seed: int) -> None:
        super().__init__(num_topics, seed)
        self._items = features
        self.documents = normalize(corpus.membership, "l1") @ self._items
        vectors = features[corpus.weights > 0, :-1]
        self.covariance = (vectors.T @ vectors).astype(float) / len(vectors)

    def items(self, indices: np.ndarray) -> np.ndarray:
        return self._items[indices]

    def stack(self, parts: list[Any]) -> np.ndarray:
        return np.vstack(parts)

    def kernel(self, sums: np.ndarray, covariance: np.ndarray, plan: Plan) -> np.ndarray:
        masses = sums[-1] + 1e-9  # The last feature is a constant.
        means = sums[:-1] / masses
        between = (means * masses / masses.sum()) @ means.T
        # Means from a few documents overstate the spread between topics: keep what is positive.
        values, axes = linalg.eigh(covariance - between)
        values = np.maximum(values, 0)
        values += plan.smoothing * max(values.mean(), _LEAST_VARIANCE)
        slopes = axes @ ((axes.T @ means) / values[:, None])
        kernel = np.vstack([slopes, -0.5 * (slopes * means).sum(axis=0)])
        return (0.5 * (kernel - kernel.mean(axis=1, keepdims=True))).astype(np.float32)


class WordVectorEstimator(TermEstimator):
    """Smooths a term's counts towards the topics of the words whose vectors are like its own."""

    def __init__(self, corpus: Corpus, vectors: np.ndarray, num_topics: int, seed: int) -> None:
        super().__init__(corpus, len(vectors), num_topics, seed)
        self._rows = np.flatnonzero(vectors.any(axis=1))
        self._vectors = vectors[self._rows]

    def _prior(self, counts: np.ndarray, plan: Plan) -> np.ndarray:
        """Ridge regression of the plain estimate on the vectors. Rare words count for little."""
        own = counts[self._rows] + np.float32(plan.smoothing)
        logits = np.log(own) - np.log(own).mean(axis=1, keepdims=True)
        weighted = self._vectors * (1 - np.float32(plan.smoothing) / own.mean(axis=1))[:, None]
        gram = weighted.T @ self._vectors + _RIDGE * np.eye(weighted.shape[1], dtype=np.float32)
        predicted = self._vectors @ np.linalg.solve(gram, weighted.T @ logits)
        prior = np.ones_like(counts)
        sharpness = _WORD_VECTOR_SHARPNESS * plan.vector_weight
        prior[self._rows] = self.num_topics * softmax(sharpness * predicted, axis=1)
        return prior


class JoinedEstimator(Estimator):
    """Each half of the features has its own estimate, and the two add up."""

    sharpness = TermEstimator.sharpness

    def __init__(self, corpus: Corpus, encoder: JoinedEncoder, seed: int) -> None:
        super().__init__(encoder.num_outputs, seed)
        features = encoder.features(corpus.vectors).numpy()
        self._vectors = VectorEstimator(corpus, features, self.num_topics, seed)
        self._terms = TermEstimator(corpus, len(encoder.terms), self.num_topics, seed)
        self._scale, self._first_term = np.float32(encoder.vector_scale), encoder.first_term
        self.covariance = self._vectors.covariance
        self.documents = self._join(self._vectors.documents, self._terms.documents)

    def _join(self, vectors: np.ndarray, terms: sparse.csr_array) -> sparse.csr_array:
        return sparse.hstack([sparse.csr_array(self._scale * vectors), terms], format="csr")

    def items(self, indices: np.ndarray) -> sparse.csr_array:
        return self._join(self._vectors.items(indices), self._terms.items(indices))

    def stack(self, parts: list[Any]) -> sparse.csr_array:
        return self._terms.stack(parts)

    def kernel(self, sums: np.ndarray, covariance: np.ndarray, plan: Plan) -> np.ndarray:
        of_vectors, of_terms = np.split(sums, [self._first_term])
        shrunk = dataclasses.replace(plan, smoothing=_JOINED_SMOOTHING)
        slopes = self._vectors.kernel(of_vectors / self._scale, covariance, shrunk) / self._scale
        weight = np.float32(_JOINED_WEIGHT * plan.vector_weight)
        return np.vstack([weight * slopes, self._terms.kernel(of_terms, covariance, plan)])


def estimator_for(
    encoder: LinearEncoder, corpus: Corpus, seed: int, word_vectors: np.ndarray | None
) -> Estimator:
    if isinstance(encoder, JoinedEncoder):
        return JoinedEstimator(corpus, encoder, seed)
    if isinstance(encoder, VectorEncoder):
        features = encoder.features(corpus.items).numpy()
        return VectorEstimator(corpus, features, encoder.num_outputs, seed)
    if word_vectors is not None:
        return WordVectorEstimator(corpus, word_vectors, encoder.num_outputs, seed)
    return TermEstimator(corpus, len(encoder.terms), encoder.num_outputs, seed)
