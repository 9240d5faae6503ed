"""The counted start: EM around a linear encoder's closed form.

Gradient descent from random weights spends most of its time telling topics apart, and often
collapses on the way. Counting does that in a second: known rows (labelled documents and items,
names, seed words) anchor their topics, k-means finds the others, and EM refines all of them.
Where topics are discovered in groups, EM ends on single items, each in its document's context.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np
from scipy import sparse
from scipy.special import digamma, softmax
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from keras_llda.common.plan import Plan
from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.data.documents import Documents
from keras_llda.data.padding import Part
from keras_llda.data.totals import Totals
from keras_llda.encoders.clusters import k_means

Matrix: TypeAlias = np.ndarray | sparse.csr_array

_EM_ROUNDS, _EM_ROUNDS_IN_CONTEXT = 10, 6
# With weaker logits, a long document's leading topic would swallow its other items.
_ITEM_SHARPNESS, _CONCENTRATION = 2.0, 0.5
_MOST_ITEM_CELLS = 2**24
_MOST_CLUSTERED, _MOST_ROWS_FOR_SVD = 30_000, 50_000
_COSINE_SHARPNESS = 20.0
# A name or seed words weigh as much as this share of an average topic's documents.
_SEED_SHARE = 0.05
# Clusters are found more reliably in few directions.
_FEWEST_DIRECTIONS, _FEWEST_CLUSTER_DIRECTIONS = 100, 30


class Features(NamedTuple):
    """A corpus as rows of the features that an encoder's kernel multiplies."""

    documents: Matrix  # [documents, features]
    items: Callable[[np.ndarray], Matrix]  # returns the rows of some items
    covariance: np.ndarray = np.zeros((0, 0))  # of the items' vectors, if they have any
    mean: np.ndarray = np.zeros(0)  # that has been subtracted from those vectors
    vectors: np.ndarray = np.zeros((0, 0))  # standardised, [items, dimensions]


class ClosedForm(Protocol):
    """What EM needs of an encoder. `LinearEncoder` describes each member."""

    num_outputs: int
    sharpness: float

    @property
    def _reads_long_texts(self) -> bool: ...

    def features(self, corpus: Corpus) -> Features: ...

    def prepare(self, corpus: Corpus) -> Corpus: ...

    def m_step(self, sums: np.ndarray, covariance: np.ndarray, plan: Plan) -> np.ndarray: ...


class EM:
    """Estimates a kernel from any subset of a prepared corpus's documents."""

    def __init__(self, encoder: ClosedForm, corpus: Corpus) -> None:
        self.encoder, self.corpus, self.features = encoder, corpus, encoder.features(corpus)
        self._directions: dict[str, np.ndarray] = {}
        self._seeds: dict[tuple[str, ...], Matrix] = {}

    def estimate(self, documents: np.ndarray, plan: Plan) -> tuple[np.ndarray, np.ndarray | None]:
        """Returns the kernel, and the shares that the unlabelled documents were held to."""
        encoder, features = self.encoder, self.features
        known_rows, known = self._known(documents, plan)
        known_sums = known_rows.T @ known
        free = self._unknown(documents, plan)
        covariance = self._covariance(documents)
        kernel, shares = encoder.m_step(known_sums, covariance, plan), None
        if plan.unlabelled_weight == 0 or len(free) == 0:
            return kernel, shares

        def maximize(free_rows: Matrix, beliefs: np.ndarray) -> np.ndarray:
            free_sums = free_rows.T @ beliefs.astype(np.float32, copy=False)
            sums = known_sums + plan.unlabelled_weight * free_sums
            return encoder.m_step(sums, covariance, plan)

        if plan.clusters == "documents":
            free_rows = features.documents[free]
            beliefs = self._first_guess(known_rows, known, free_rows, plan)
            if plan.shares == "prior":
                shares = np.array(plan.prior)
            elif plan.shares == "estimated":
                # People label a few of each class, so the labels' own shares may say nothing.
                votes = (free_rows @ kernel).argmax(axis=1)
                shares = np.bincount(votes, minlength=len(plan.prior)) + 1.0
            for _ in range(_EM_ROUNDS):
                kernel = maximize(free_rows, match_shares(beliefs, shares))
                beliefs = softmax(encoder.sharpness * (free_rows @ kernel), axis=1)
        if not plan.discovers_in_groups:
            return kernel, shares

        items = self._items_of(free)
        free_rows = features.items(items)
        if plan.clusters == "items":
            beliefs = self._first_guess(known_rows, known, free_rows, plan)
            kernel = maximize(free_rows, self._item_weights(items, plan) * beliefs)
        for _ in range(_EM_ROUNDS if plan.items_alone else _EM_ROUNDS_IN_CONTEXT):
            kernel = maximize(free_rows, self._item_beliefs(items, free_rows @ kernel, plan))
        return kernel, shares

    def e_step(self, kernel: np.ndarray, shares: np.ndarray | None, plan: Plan) -> np.ndarray:
        """Returns each topic's expected sum of rows in the whole corpus, [features, topics]."""
        known_rows, known = self._known(np.arange(self.corpus.num_documents), plan)
        free = self._unknown(np.arange(self.corpus.num_documents), plan)
        if plan.unlabelled_weight == 0 or len(free) == 0:
            return known_rows.T @ known
        if plan.discovers_in_groups:
            items = self._items_of(free)
            rows = self.features.items(items)
            beliefs = self._item_beliefs(items, rows @ kernel, plan)
        else:
            rows = self.features.documents[free]
            beliefs = softmax(self.encoder.sharpness * (rows @ kernel), axis=1)
            beliefs = match_shares(beliefs, shares)
        return known_rows.T @ known + plan.unlabelled_weight * (rows.T @ beliefs)

    def _covariance(self, documents: np.ndarray) -> np.ndarray:
        """Of those documents' vectors.

        The spread within topics is this less that of their means. With a few topics far apart,
        other documents in the first would throw that difference, and a fold's logits, far off.
        """
        covariance, is_filled = self.features.covariance, self.corpus.weights > 0
        if not covariance.size:
            return covariance
        others = self.features.vectors[is_filled & ~np.isin(self.corpus.item_documents, documents)]
        if len(others) in (0, count := is_filled.sum()):
            return covariance
        return (count * covariance - others.T @ others) / (count - len(others))

    def _items_of(self, documents: np.ndarray) -> np.ndarray:
        corpus = self.corpus
        items = np.flatnonzero(np.isin(corpus.item_documents, documents) & (corpus.weights > 0))
        return items[:: 1 + len(items) * self.encoder.num_outputs // _MOST_ITEM_CELLS]

    def _item_beliefs(self, items: np.ndarray, logits: np.ndarray, plan: Plan) -> np.ndarray:
        if plan.items_alone:
            return softmax(self.encoder.sharpness * logits, axis=1)
        beliefs = _in_context(_ITEM_SHARPNESS * logits, self.corpus.item_documents[items])
        return self._item_weights(items, plan) * beliefs

    def _item_weights(self, items: np.ndarray, plan: Plan) -> np.ndarray:
        """The items of one document repeat each other, so n of them count as √n."""
        sizes = self.corpus.sizes[self.corpus.item_documents[items], None]
        return np.ones(sizes.shape) if plan.items_alone else sizes**-0.5

    def _unknown(self, documents: np.ndarray, plan: Plan) -> np.ndarray:
        """Those of `documents` whose topics EM is to guess."""
        is_known = self.corpus.supervised if plan.items_alone else self.corpus.labels != UNKNOWN
        return documents[~is_known[documents]]

    def _known(self, documents: np.ndarray, plan: Plan) -> tuple[Matrix, np.ndarray]:
        """Returns the rows whose topic is given, and their weight for each topic."""
        corpus, num_topics = self.corpus, self.encoder.num_outputs
        labelled = documents[corpus.labels[documents] != UNKNOWN]
        items = np.flatnonzero((corpus.item_labels != UNKNOWN) & (corpus.weights > 0))
        items = items[np.isin(corpus.item_documents[items], documents)]
        seeds = plan._seed_texts
        rows = [
            self.features.documents[labelled],
            self.features.items(items),
            *([self._seed_rows(tuple(seeds.values()))] if seeds else []),
        ]
        unexplained = np.ones(corpus.num_documents, np.float32)
        if plan.items_alone:  # An item's own label counts in place of its document's.
            unexplained = normalize(corpus.membership, "l1") @ (corpus.item_labels == UNKNOWN)
        one_hot = np.eye(num_topics, dtype=np.float32)
        beliefs = [
            corpus._targets(num_topics)[labelled].toarray() * unexplained[labelled, None],
            one_hot[corpus.item_labels[items]] * self._item_weights(items, plan),
            one_hot[list(seeds)] * max(_SEED_SHARE * len(documents) / num_topics, 1.0),
        ]
        stacked = sparse.vstack(rows, format="csr") if sparse.issparse(rows[0]) else np.vstack(rows)
        return stacked, np.vstack(beliefs).astype(np.float32)

    def _seed_rows(self, texts: tuple[str, ...]) -> Matrix:
        """Reads the texts that describe topics as if they were documents."""
        if texts not in self._seeds:
            seeds, embed = Corpus.from_rows(texts), self.corpus.embed
            seeds = self.encoder.prepare(embed(seeds) if embed else seeds)
            self._seeds[texts] = self.encoder.features(seeds).documents
        return self._seeds[texts]

    def _first_guess(
        self, known_rows: Matrix, known: np.ndarray, free_rows: Matrix, plan: Plan
    ) -> np.ndarray:
        """Returns beliefs about the free rows, by their nearness to each topic's centre."""
        anchored = known.sum(axis=0) > 0
        if plan.clusters not in self._directions:
            rows = self.features.documents if plan.clusters == "documents" else free_rows
            self._directions[plan.clusters] = main_directions(rows, len(anchored), plan.seed)
        rank = None if anchored.all() else max(2 * len(anchored), _FEWEST_CLUSTER_DIRECTIONS)
        directions = self._directions[plan.clusters][:, :rank]
        points = normalize(free_rows @ directions)
        centres = np.zeros((len(anchored), points.shape[1]), dtype=np.float32)
        if anchored.any():
            centres = normalize(known.T @ normalize(known_rows @ directions))
        if not anchored.all():
            clusters = cluster_centres(points, len(centres), plan.seed)
            # New topics begin at the clusters that the known ones explain least.
            least_explained = np.argsort((clusters @ centres.T).max(axis=1), kind="stable")
            unanchored = np.flatnonzero(~anchored)[: len(clusters)]
            centres[unanchored] = clusters[least_explained[: len(unanchored)]]
        return softmax(_COSINE_SHARPNESS * points @ centres.T, axis=1)


def count(
    encoder: ClosedForm,
    documents: Documents,
    kernel: np.ndarray,
    shares: np.ndarray | None,
    plan: Plan,
) -> Totals:
    """One E step over all parts. A document counts by its label, or else by `kernel`."""

    def of_part(part: Part) -> Totals:
        em = EM(encoder, part.corpus)
        sums = em.e_step(kernel, shares, plan).astype(np.float32, copy=False)
        return Totals(sums, em.features.covariance, plan.smoothing, plan.vector_weight)

    def add(first: Totals, second: Totals) -> Totals:
        return Totals(*first).plus(Totals(*second))  # Those of other workers come as lists.

    nothing = 0 * kernel, np.zeros((0, 0)), plan.smoothing, plan.vector_weight
    counted = documents.only_labelled(plan.unlabelled_weight == 0)

    def add_up() -> Totals:
        return Totals(*counted.reduce(of_part, add, "Counting") or nothing)

    if not (documents.is_streamed and documents.is_labelled):
        return add_up()
    # Labels alone then decide the sums, so every start can use the same.
    totals = documents.cached((count, documents.held_out.tobytes(), plan.items_alone), add_up)
    return totals._replace(smoothing=plan.smoothing, vector_weight=plan.vector_weight)


def main_directions(rows: Matrix, num_topics: int, seed: int) -> np.ndarray:
    """Returns [features, directions]. Along them, near means alike (latent semantics)."""
    rows = rows[:: 1 + rows.shape[0] // _MOST_ROWS_FOR_SVD]
    rank = min(max(2 * num_topics, _FEWEST_DIRECTIONS), *rows.shape)
    return randomized_svd(rows, rank, n_iter=4, random_state=seed)[2].T


def _in_context(logits: np.ndarray, documents: np.ndarray) -> np.ndarray:
    """Eqs. 14 and 16 without λ, for items that are sorted by document and not padded."""
    _, starts, positions = np.unique(documents, return_index=True, return_inverse=True)
    beliefs = alone = softmax(logits, axis=1)
    for _ in range(3):
        context = np.exp(digamma(_CONCENTRATION + np.add.reduceat(beliefs, starts)))
        beliefs = normalize(alone * context[positions], "l1")
    return beliefs


def cluster_centres(points: np.ndarray, count: int, seed: int) -> np.ndarray:
    points = points[:: 1 + len(points) // _MOST_CLUSTERED]
    return normalize(k_means(points, count, seed, tries=3).cluster_centers_)


def match_shares(beliefs: np.ndarray, shares: np.ndarray | None) -> np.ndarray:
    """Rescales beliefs so that their mean nears `shares`, if any (Sinkhorn's iteration)."""
    if shares is None:
        return beliefs
    shares, factors = shares / shares.sum(), np.ones(len(shares))
    for _ in range(10):
        mean = factors * ((1 / (beliefs @ factors + 1e-30)) @ beliefs) / len(beliefs)
        factors *= shares / (mean + 1e-6)
    beliefs = beliefs * factors.astype(beliefs.dtype) + 1e-30
    return beliefs / beliefs.sum(axis=1, keepdims=True)
