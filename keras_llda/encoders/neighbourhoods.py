"""The counted start for lone documents: EM, with each one's neighbours as its context."""

import dataclasses
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax
from scipy.stats import entropy
from sklearn.preprocessing import normalize

from keras_llda.common.plan import Plan
from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.data.graph import Graph
from keras_llda.encoders import clusters
from keras_llda.encoders.em import EM, ClosedForm, Matrix, match_shares
from keras_llda.encoders.space import Neighbours, Space, as_dense

# A document's neighbours are about this share of an average topic.
_NEAR = 0.2
_COSINE_SHARPNESS, _FIRST_SPREAD = 20.0, 5
# Topics count as even if their sizes have the entropy of this share of K equal ones.
_EVEN = 0.83
# A few long texts are often much alike. As a topic, they would force two true ones together.
_LEAST_SHARE_OF_LONG_TEXTS = 0.04
_LABEL_WEIGHT, _CONCENTRATION, _CONTEXT_WEIGHT = 3.0, 0.02, 0.5
# Rounds of EM, and of averaging within each. Neighbours by terms alone are too often wrong.
_ROUNDS_WITH_VECTORS, _ROUNDS_WITH_TERMS = (4, 2), (8, 0)


class Context(NamedTuple):
    """What the neighbours of some documents believe."""

    documents: np.ndarray
    beliefs: np.ndarray  # [documents, topics]


class NeighbourEM(EM):
    """Keeps the topics' sizes, which EM on documents alone would even out."""

    def __init__(self, encoder: ClosedForm, corpus: Corpus) -> None:
        super().__init__(encoder, corpus)
        self._contexts: dict[object, Context] = {}

    def estimate(self, documents: np.ndarray, plan: Plan) -> tuple[np.ndarray, np.ndarray | None]:
        if plan.clusters != "neighbours" or plan.unlabelled_weight == 0:
            return super().estimate(documents, plan)
        linked, beliefs = self.context(documents, plan)
        known_rows, known = self._known(documents, plan)
        beliefs = _sharpened(beliefs)
        sums = known_rows.T @ known + self.features.documents[linked].T @ beliefs
        kernel = self.encoder.m_step(sums, self._covariance(documents), plan)
        return kernel, beliefs.sum(axis=0) + 0.1

    def context(self, documents: np.ndarray, plan: Plan) -> Context:
        """Finds topics in the graph of those documents."""
        key = documents.tobytes(), dataclasses.replace(plan, epochs=None)
        if key not in self._contexts:
            near = Neighbours.of(self.corpus, self.features, plan.seed)
            count = _NEAR * len(near.documents) / self.encoder.num_outputs
            graph = near.graph(count).among(documents)
            beliefs = _Run(self, graph, documents, plan).beliefs(near.space)
            self._contexts[key] = Context(graph.documents, beliefs)
        return self._contexts[key]


class _Run:
    """EM in one graph."""

    def __init__(self, em: EM, graph: Graph, documents: np.ndarray, plan: Plan) -> None:
        self.em, self.graph, self.plan = em, graph, plan
        self.known_rows, self.known = em._known(documents, plan)
        self.covariance = em._covariance(documents)
        self.labels = em.corpus.labels[graph.documents]
        self.one_hot = np.eye(em.encoder.num_outputs, dtype=np.float32)

    def beliefs(self, space: Space) -> np.ndarray:
        anchored = self.known.sum(axis=0) > 0
        given = np.array(self.plan.prior) if self.plan.shares == "prior" else None
        if not anchored.any():
            return self._refined(self._spread(self.one_hot[self._clusters(given)], 2), given)
        centres = normalize(self.known.T @ space(self.known_rows))
        if not anchored.all():
            centres = self._with_clusters(centres, anchored)
        guess = softmax(_COSINE_SHARPNESS * self.graph.points @ centres.T, axis=1)
        beliefs = self._spread(match_shares(guess, given), _FIRST_SPREAD)
        if given is not None or not anchored.all():
            return self._refined(beliefs, given)
        # People label a few of each class, so the labels' own shares may say nothing.
        votes = np.bincount(beliefs.argmax(axis=1), minlength=len(anchored))
        if _are_even(votes):
            return self._refined(beliefs, votes + votes.mean())
        counts = np.bincount(self.labels[self.labels != UNKNOWN], minlength=len(anchored))
        if _swallows(votes, counts):
            return self._refined(beliefs, counts)
        return beliefs  # EM would hand parts of a large topic to the small ones.

    def _clusters(self, shares: np.ndarray | None = None) -> np.ndarray:
        """Numbers them from the largest, or in the order of size that `shares` have."""
        least = _LEAST_SHARE_OF_LONG_TEXTS if self.em.encoder._reads_long_texts else 0.0
        topics = clusters.partition(self.graph, len(self.one_hot), self.plan.seed, least)
        by_size = np.argsort(-np.bincount(topics, minlength=len(self.one_hot)), kind="stable")
        numbers = np.arange(len(by_size)) if shares is None else np.argsort(-shares, kind="stable")
        return numbers[np.argsort(by_size)][topics]

    def _with_clusters(self, centres: np.ndarray, anchored: np.ndarray) -> np.ndarray:
        """New topics begin at the clusters that no anchor claims."""
        points = self.graph.points
        found = normalize(self.one_hot[self._clusters()].T @ points)
        _, claimed = linear_sum_assignment(centres[anchored] @ found.T, maximize=True)
        # A word or a few texts are less like any text than a cluster's centre is.
        count = max(len(points) // (2 * len(centres)), 1)
        nearest = np.argsort(-centres[anchored] @ points.T, axis=1)[:, :count]
        centres[anchored] = normalize(centres[anchored] + [points[own].mean(0) for own in nearest])
        centres[~anchored] = np.delete(found, claimed, axis=0)
        return centres

    def _refined(self, beliefs: np.ndarray, shares: np.ndarray | None) -> np.ndarray:
        """Without `shares` to hold the topics to, EM learns them."""
        encoder, features = self.em.encoder, self.em.features
        known_sums = _LABEL_WEIGHT * (self.known_rows.T @ self.known)
        rows = _Blocks(features.documents[self.graph.documents], len(features.mean))
        rounds, averages = _ROUNDS_WITH_VECTORS if len(features.mean) else _ROUNDS_WITH_TERMS
        for _ in range(rounds):
            beliefs = _sharpened(beliefs) if shares is None else match_shares(beliefs, shares)
            kernel = encoder.m_step(known_sums + rows.sums(beliefs), self.covariance, self.plan)
            # Eq. 16, with the neighbourhood as the document.
            context = _CONTEXT_WEIGHT * np.log(_CONCENTRATION + self.graph.average(beliefs))
            logits = encoder.sharpness * rows.times(kernel) + context
            if shares is None:
                logits += np.log(beliefs.mean(axis=0) + 1e-9)
            beliefs = self._spread(match_shares(softmax(logits, axis=1), shares), averages)
        return beliefs

    def _spread(self, beliefs: np.ndarray, rounds: int) -> np.ndarray:
        """Averages beliefs over the graph, and keeps the labels."""
        is_labelled = self.labels != UNKNOWN
        for _ in range(rounds):
            beliefs = self.graph.average(beliefs.astype(np.float32))
            beliefs[is_labelled] = self.one_hot[self.labels[is_labelled]]
        return beliefs


class _Blocks:
    """Rows whose first columns are dense, as those multiply far faster apart."""

    def __init__(self, rows: Matrix, width: int) -> None:
        self.first, self.rest = as_dense(rows[:, :width]), rows[:, width:]

    def times(self, kernel: np.ndarray) -> np.ndarray:
        first, rest = np.split(kernel, [self.first.shape[1]])
        return self.first @ first + self.rest @ rest

    def sums(self, beliefs: np.ndarray) -> np.ndarray:
        beliefs = beliefs.astype(np.float32)
        return np.vstack([self.first.T @ beliefs, self.rest.T @ beliefs])


def _are_even(sizes: np.ndarray) -> bool:
    return bool(np.exp(entropy(sizes)) >= _EVEN * len(sizes))


def _swallows(votes: np.ndarray, counts: np.ndarray) -> bool:
    """Whether the class with most of the skewed label `counts` has an even larger share of votes.

    The mean of many texts is more like any other text than the mean of a few is.
    """
    if not counts.all() or _are_even(counts):
        return False
    return bool(votes[counts.argmax()] / votes.sum() > counts.max() / counts.sum())


def _sharpened(beliefs: np.ndarray) -> np.ndarray:
    """The faint beliefs of a large topic's many documents would outweigh a small topic's own."""
    return normalize(beliefs**2, "l1")
