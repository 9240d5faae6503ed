"""Finds the documents that are most alike, whether they have terms, vectors or both."""

import weakref
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from keras_llda.data import graph as graphs
from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.data.graph import Graph
from keras_llda.encoders.em import Features, Matrix

_TERM_DIRECTIONS = 256
# The length of the terms' part beside a vector's.
_TERM_LENGTH = 0.45
# Divided by √dimensions, the length of a constant entry. Without it, a few coordinates would lose
# their distance from the origin.
_CONSTANT = 4.0
# Choosing K, every fold and every trial of a search read the same corpus.
_FOUND: weakref.WeakKeyDictionary[Corpus, dict[object, "Neighbours"]] = weakref.WeakKeyDictionary()


def as_dense(rows: Any) -> np.ndarray:
    return rows.toarray() if sparse.issparse(rows) else rows


class Space:
    """Turns rows of an encoder's features into points of unit length.

    Terms are projected on their main directions (latent semantic analysis). Vectors are not
    centred: the mean of a skewed corpus lies inside its largest topic, which would fall apart.

    Args:
        rows: Documents' features: a standardised vector and a constant, and then terms.
        mean: What standardising has subtracted from the vectors. It is empty without any.
    """

    def __init__(self, rows: Matrix, mean: np.ndarray, seed: int) -> None:
        self._dimensions = len(mean)
        vectors, terms = self._parts(rows)
        self._spread = float(np.linalg.norm(vectors) / np.sqrt(len(vectors))) or 1.0
        # Far from the origin, all directions would be nearly the same.
        self._mean = mean * min(self._spread / (np.linalg.norm(mean) or 1.0), 1.0)
        self._directions = np.zeros((0, 0), np.float32)
        if rank := min(_TERM_DIRECTIONS, *terms.shape):
            self._directions = randomized_svd(terms, rank, n_iter=2, random_state=seed)[2].T

    def __call__(self, rows: Matrix) -> np.ndarray:
        vectors, terms = self._parts(rows)
        parts = []
        if self._dimensions:
            constant = _CONSTANT * self._spread / np.sqrt(self._dimensions)
            padded = np.pad(vectors + self._mean, [(0, 0), (0, 1)], constant_values=constant)
            parts.append(normalize(padded))
        if self._directions.size:
            parts.append(_TERM_LENGTH * normalize(terms @ self._directions))
        return normalize(np.hstack(parts, dtype=np.float32))

    def _parts(self, rows: Matrix) -> tuple[np.ndarray, Matrix]:
        vectors = rows[:, : self._dimensions]
        terms = rows[:, self._dimensions + 1 :] if self._dimensions else rows
        return as_dense(vectors), terms


class Neighbours:
    """The nearest neighbours within a bounded sample of documents, the labelled ones first."""

    def __init__(self, corpus: Corpus, features: Features, seed: int) -> None:
        order = np.random.default_rng(seed).permutation(np.flatnonzero(corpus.masses > 0))
        order = order[np.argsort(corpus.labels[order] == UNKNOWN, kind="stable")]
        self.documents = np.sort(order[: graphs.MOST_LINKED])
        rows = features.documents[self.documents]
        self.space = Space(rows, features.mean, seed)
        self.points = self.space(rows)
        self.nearest = graphs.nearest_neighbours(self.points)

    @classmethod
    def of(cls, corpus: Corpus, features: Features, seed: int) -> "Neighbours":
        """Searches a prepared corpus only once."""
        found, key = _FOUND.setdefault(corpus.raw, {}), (corpus.prepared_for, seed)
        if key not in found:
            found[key] = cls(corpus, features, seed)
        return found[key]

    def graph(self, count: float) -> Graph:
        """Links each document to about `count` others."""
        width = int(np.clip(count, graphs.FEWEST_NEIGHBOURS, graphs.MOST_NEIGHBOURS))
        return Graph(self.documents, self.points, graphs.link(self.nearest[:, :width]))
