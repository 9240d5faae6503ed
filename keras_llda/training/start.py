"""The weights that training starts from.

Gradient descent from random weights spends most of its time telling topics apart, and often
collapses on the way. Counting does that in a second: known rows (labelled documents and items,
seed words) anchor their topics, k-means finds the others, and EM refines all of them.
"""

import warnings
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize

from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.training.estimators import Estimator

_EM_ROUNDS = 10
_COSINE_SHARPNESS = 20.0
# Seed words weigh as much as this share of an average topic's documents.
_SEED_SHARE = 0.05
# Clusters are found more reliably in few directions.
_FEWEST_CLUSTER_DIRECTIONS = 30


class Start:
    """Estimates a kernel from any subset of a corpus's documents.

    Args:
        seed_rows: For each seeded topic, a row of features that holds its seed words.
    """

    def __init__(self, estimator: Estimator, corpus: Corpus, seed_rows: dict[int, Any]) -> None:
        self.estimator, self.corpus, self.seed_rows = estimator, corpus, seed_rows
        self._one_hot = np.eye(estimator.num_topics, dtype=np.float32)

    def kernel(
        self, documents: np.ndarray, smoothing: float, unlabelled_weight: float
    ) -> np.ndarray:
        estimator = self.estimator
        documents = documents[self.corpus.masses[documents] > 0]
        known_rows, known = self._known(documents)
        free_rows = estimator.documents[documents[self.corpus.labels[documents] == UNKNOWN]]
        if unlabelled_weight == 0 or free_rows.shape[0] == 0:
            return estimator.kernel(known_rows, known, smoothing)

        rows = estimator.stack([known_rows, free_rows])
        beliefs = self._first_guess(known_rows, known, free_rows)
        # Labels tell how large the topics are only if every topic has some.
        shares_known = known.any(axis=0).all() and not self.seed_rows
        for _ in range(_EM_ROUNDS):
            if shares_known:
                beliefs = _match_shares(beliefs, known.sum(axis=0) / known.sum())
            weights = np.vstack([known, unlabelled_weight * beliefs], dtype=np.float32)
            kernel = estimator.kernel(rows, weights, smoothing)
            beliefs = softmax(estimator.sharpness * (free_rows @ kernel), axis=1)
        return kernel

    def _known(self, documents: np.ndarray) -> tuple[Any, np.ndarray]:
        """Returns the rows whose topic is given, and their weight for each topic."""
        corpus, estimator = self.corpus, self.estimator
        labelled = documents[corpus.labels[documents] != UNKNOWN]
        items = np.flatnonzero(corpus.item_labels != UNKNOWN)
        items = items[
            np.isin(corpus.item_documents[items], documents) & (corpus.weights[items] > 0)
        ]
        item_weights = corpus.sizes[corpus.item_documents[items], None] ** -0.5
        seed_weight = max(_SEED_SHARE * len(documents) / estimator.num_topics, 1.0)
        rows = [estimator.documents[labelled], estimator.items(items), *self.seed_rows.values()]
        beliefs = [
            self._one_hot[corpus.labels[labelled]],
            self._one_hot[corpus.item_labels[items]] * item_weights,
            self._one_hot[list(self.seed_rows)] * seed_weight,
        ]
        return estimator.stack(rows), np.vstack(beliefs).astype(np.float32)

    def _first_guess(self, known_rows: Any, known: np.ndarray, free_rows: Any) -> np.ndarray:
        """Returns beliefs about the free rows, by their nearness to each topic's centre."""
        anchored = known.sum(axis=0) > 0
        rank = None if anchored.all() else max(2 * len(anchored), _FEWEST_CLUSTER_DIRECTIONS)
        points = self.estimator.embed(free_rows, rank)
        centres = np.zeros((len(anchored), points.shape[1]), dtype=np.float32)
        if anchored.any():
            centres = normalize(known.T @ self.estimator.embed(known_rows, rank))
        if not anchored.all():
            clusters = _cluster_centres(points, len(centres), self.estimator.seed)
            # New topics begin at the clusters that the known ones explain least.
            least_explained = np.argsort((clusters @ centres.T).max(axis=1), kind="stable")
            unanchored = np.flatnonzero(~anchored)[: len(clusters)]
            centres[unanchored] = clusters[least_explained[: len(unanchored)]]
        return softmax(_COSINE_SHARPNESS * points @ centres.T, axis=1)


def _cluster_centres(points: np.ndarray, count: int, seed: int) -> np.ndarray:
    with warnings.catch_warnings():
        # Too few distinct points show up later, as topics that nothing uses.
        warnings.simplefilter("ignore", ConvergenceWarning)
        clustering = KMeans(min(count, len(points)), n_init=3, random_state=seed).fit(points)
    return normalize(clustering.cluster_centers_)


def _match_shares(beliefs: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Rescales beliefs so that their mean nears `shares` (Sinkhorn's iteration)."""
    factors = np.ones(len(shares))
    for _ in range(10):
        mean = factors * ((1 / (beliefs @ factors + 1e-30)) @ beliefs) / len(beliefs)
        factors *= shares / (mean + 1e-6)
    beliefs = beliefs * factors + 1e-30
    return beliefs / beliefs.sum(axis=1, keepdims=True)
