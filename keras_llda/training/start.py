"""The weights that training starts from.

Gradient descent from random weights spends most of its time telling topics apart, and often
collapses on the way. Counting does that in a second: known rows (labelled documents and items,
seed words) anchor their topics, k-means finds the others, and EM refines all of them.
Where topics are discovered in groups, EM ends on single items, each in its document's context.
"""

import dataclasses
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.special import digamma, softmax
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize

from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.encoders.base import LinearEncoder
from keras_llda.saving.totals import Totals
from keras_llda.training.estimators import estimator_for
from keras_llda.training.plan import Plan

_EM_ROUNDS, _EM_ROUNDS_IN_CONTEXT = 10, 6
# With weaker logits, a long document's leading topic would swallow its other items.
_ITEM_SHARPNESS, _CONCENTRATION = 2.0, 0.5
_MOST_ITEM_CELLS = 2**24
_MOST_CLUSTERED = 30_000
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

    def __init__(
        self,
        encoder: LinearEncoder,
        corpus: Corpus,
        seed_rows: dict[int, Any],
        seed: int,
        word_vectors: np.ndarray | None = None,
    ) -> None:
        self.encoder, self.corpus, self.seed_rows = encoder, corpus, seed_rows
        self.estimator = estimator_for(encoder, corpus, seed, word_vectors)
        self._one_hot = np.eye(self.estimator.num_topics, dtype=np.float32)
        self._directions: dict[str, np.ndarray] = {}

    def kernel(
        self, documents: np.ndarray, plan: Plan, parts: Iterable[Corpus] | None = None
    ) -> np.ndarray:
        """If `documents` are a sample of some `parts`, one more round of EM counts all those."""
        kernel, shares = self._estimate(documents, plan)
        if parts is None:
            return kernel
        sums = self._count(parts, kernel, shares, plan).sums
        return self.estimator.kernel(sums, self.estimator.covariance, plan)

    def totals(self, parts: Iterable[Corpus], plan: Plan) -> Totals:
        """Counts documents by their labels, or else by what the encoder now believes."""
        return self._count(parts, self.encoder.kernel.numpy(), None, plan)

    def _count(
        self, parts: Iterable[Corpus], kernel: np.ndarray, shares: np.ndarray | None, plan: Plan
    ) -> Totals:
        covariance = np.zeros_like(self.estimator.covariance)
        totals = Totals(np.zeros_like(kernel), covariance, plan.smoothing, plan.vector_weight)
        for part in parts:
            start = Start(self.encoder, part, self.seed_rows, self.estimator.seed)
            sums = start._expected_sums(kernel, shares, plan).astype(np.float32, copy=False)
            totals = totals.plus(sums, start.estimator.covariance)
        return totals

    def _estimate(self, documents: np.ndarray, plan: Plan) -> tuple[np.ndarray, np.ndarray | None]:
        """Also returns the shares that the unlabelled documents were held to."""
        corpus, estimator = self.corpus, self.estimator
        documents = documents[corpus.masses[documents] > 0]
        known_rows, known = self._known(documents)
        known_sums = known_rows.T @ known
        free = documents[corpus.labels[documents] == UNKNOWN]
        kernel, shares = estimator.kernel(known_sums, estimator.covariance, plan), None
        if plan.unlabelled_weight == 0 or len(free) == 0:
            return kernel, shares

        def maximize(free_rows: Any, beliefs: np.ndarray) -> np.ndarray:
            free_sums = free_rows.T @ beliefs.astype(np.float32, copy=False)
            sums = known_sums + plan.unlabelled_weight * free_sums
            return estimator.kernel(sums, estimator.covariance, plan)

        if plan.clusters == "documents":
            free_rows = estimator.documents[free]
            beliefs = self._first_guess(known_rows, known, free_rows, plan.clusters)
            if plan.shares == "prior":
                shares = np.array(plan.prior)
            elif plan.shares == "estimated":
                # People label a few of each class, so the labels' own shares may say nothing.
                votes = (free_rows @ kernel).argmax(axis=1)
                shares = np.bincount(votes, minlength=len(plan.prior)) + 1.0
            for _ in range(_EM_ROUNDS):
                kernel = maximize(free_rows, _match_shares(beliefs, shares))
                beliefs = softmax(estimator.sharpness * (free_rows @ kernel), axis=1)
        if not plan.discovers_in_groups:
            return kernel, shares

        items = self._items_of(free)
        free_rows = estimator.items(items)
        if plan.clusters == "items":
            beliefs = self._first_guess(known_rows, known, free_rows, plan.clusters)
            kernel = maximize(free_rows, self._item_weights(items) * beliefs)
        for _ in range(_EM_ROUNDS_IN_CONTEXT):
            kernel = maximize(free_rows, self._item_beliefs(items, free_rows @ kernel))
        return kernel, shares

    def _expected_sums(
        self, kernel: np.ndarray, shares: np.ndarray | None, plan: Plan
    ) -> np.ndarray:
        """The E step of the last round of `_estimate`, on all of this corpus."""
        known_rows, known = self._known(np.arange(self.corpus.num_documents))
        free = np.flatnonzero(self.corpus.labels == UNKNOWN)
        if plan.unlabelled_weight == 0 or len(free) == 0:
            return known_rows.T @ known
        if plan.discovers_in_groups:
            items = self._items_of(free)
            rows = self.estimator.items(items)
            beliefs = self._item_beliefs(items, rows @ kernel)
        else:
            rows = self.estimator.documents[free]
            beliefs = softmax(self.estimator.sharpness * (rows @ kernel), axis=1)
            beliefs = _match_shares(beliefs, shares)
        return known_rows.T @ known + plan.unlabelled_weight * (rows.T @ beliefs)

    def _items_of(self, documents: np.ndarray) -> np.ndarray:
        corpus = self.corpus
        items = np.flatnonzero(np.isin(corpus.item_documents, documents) & (corpus.weights > 0))
        return items[:: 1 + len(items) * self.estimator.num_topics // _MOST_ITEM_CELLS]

    def _item_beliefs(self, items: np.ndarray, logits: np.ndarray) -> np.ndarray:
        beliefs = _in_context(_ITEM_SHARPNESS * logits, self.corpus.item_documents[items])
        return self._item_weights(items) * beliefs

    def _item_weights(self, items: np.ndarray) -> np.ndarray:
        """The items of one document repeat each other, so n of them count as √n."""
        return self.corpus.sizes[self.corpus.item_documents[items], None] ** -0.5

    def _known(self, documents: np.ndarray) -> tuple[Any, np.ndarray]:
        """Returns the rows whose topic is given, and their weight for each topic."""
        corpus, estimator = self.corpus, self.estimator
        labelled = documents[corpus.labels[documents] != UNKNOWN]
        items = np.flatnonzero(corpus.item_labels != UNKNOWN)
        items = items[
            np.isin(corpus.item_documents[items], documents) & (corpus.weights[items] > 0)
        ]
        seed_weight = max(_SEED_SHARE * len(documents) / estimator.num_topics, 1.0)
        rows = [estimator.documents[labelled], estimator.items(items), *self.seed_rows.values()]
        beliefs = [
            self._one_hot[corpus.labels[labelled]],
            self._one_hot[corpus.item_labels[items]] * self._item_weights(items),
            self._one_hot[list(self.seed_rows)] * seed_weight,
        ]
        return estimator.stack(rows), np.vstack(beliefs).astype(np.float32)

    def _first_guess(
        self, known_rows: Any, known: np.ndarray, free_rows: Any, kind: str
    ) -> np.ndarray:
        """Returns beliefs about the free rows, by their nearness to each topic's centre."""
        if kind not in self._directions:
            rows = self.estimator.documents if kind == "documents" else free_rows
            self._directions[kind] = self.estimator.main_directions(rows)
        anchored = known.sum(axis=0) > 0
        rank = None if anchored.all() else max(2 * len(anchored), _FEWEST_CLUSTER_DIRECTIONS)
        directions = self._directions[kind][:, :rank]
        points = normalize(free_rows @ directions)
        centres = np.zeros((len(anchored), points.shape[1]), dtype=np.float32)
        if anchored.any():
            centres = normalize(known.T @ normalize(known_rows @ directions))
        if not anchored.all():
            clusters = cluster_centres(points, len(centres), self.estimator.seed)
            # New topics begin at the clusters that the known ones explain least.
            least_explained = np.argsort((clusters @ centres.T).max(axis=1), kind="stable")
            unanchored = np.flatnonzero(~anchored)[: len(clusters)]
            centres[unanchored] = clusters[least_explained[: len(unanchored)]]
        return softmax(_COSINE_SHARPNESS * points @ centres.T, axis=1)


class FurtherStart(Start):
    """Moves trained weights by as much as new documents change the estimate from all documents.

    The estimate does not depend on the order of documents, so no topic is forgotten.

    Args:
        earlier: The totals of the documents so far.
        shares: Of the topics among the new documents without a label.
    """

    def __init__(
        self, encoder: LinearEncoder, corpus: Corpus, earlier: Totals, shares: np.ndarray, seed: int
    ) -> None:
        super().__init__(encoder, corpus, {}, seed)
        self._earlier, self._shares, self._trained = earlier, shares, encoder.kernel.numpy()

    def kernel(
        self, documents: np.ndarray, plan: Plan, parts: Iterable[Corpus] | None = None
    ) -> np.ndarray:
        now = self.totals([self.corpus.subset(documents)] if parts is None else parts, plan)
        plan = dataclasses.replace(plan, smoothing=now.smoothing, vector_weight=now.vector_weight)
        before = self.estimator.kernel(self._earlier.sums, self._earlier.covariance, plan)
        return self._trained + self.estimator.kernel(now.sums, now.covariance, plan) - before

    def totals(self, parts: Iterable[Corpus], plan: Plan) -> Totals:
        new = self._count(parts, self._trained, self._shares, plan)
        return self._earlier.plus(new.sums, new.covariance)


def _in_context(logits: np.ndarray, documents: np.ndarray) -> np.ndarray:
    """Eqs. 14 and 16 without λ, for items that are sorted by document and not padded."""
    _, starts, positions = np.unique(documents, return_index=True, return_inverse=True)
    beliefs = alone = softmax(logits, axis=1)
    for _ in range(3):
        context = np.exp(digamma(_CONCENTRATION + np.add.reduceat(beliefs, starts)))
        beliefs = normalize(alone * context[positions], "l1")
    return beliefs


def cluster_centres(points: np.ndarray, count: int, seed: int) -> np.ndarray:
    with warnings.catch_warnings():
        # Too few distinct points show up later, as topics that nothing uses.
        warnings.simplefilter("ignore", ConvergenceWarning)
        points = points[:: 1 + len(points) // _MOST_CLUSTERED]
        clustering = KMeans(min(count, len(points)), n_init=3, random_state=seed).fit(points)
    return normalize(clustering.cluster_centers_)


def _match_shares(beliefs: np.ndarray, shares: np.ndarray | None) -> np.ndarray:
    """Rescales beliefs so that their mean nears `shares`, if any (Sinkhorn's iteration)."""
    if shares is None:
        return beliefs
    shares, factors = shares / shares.sum(), np.ones(len(shares))
    for _ in range(10):
        mean = factors * ((1 / (beliefs @ factors + 1e-30)) @ beliefs) / len(beliefs)
        factors *= shares / (mean + 1e-6)
    beliefs = beliefs * factors + 1e-30
    return beliefs / beliefs.sum(axis=1, keepdims=True)
