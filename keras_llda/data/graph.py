"""Links each document to its nearest neighbours, which are the context that a lone one lacks."""

import dataclasses
from typing import Self

import numpy as np
import tensorflow as tf
from scipy import sparse
from sklearn.preprocessing import normalize

# The search is exact, so its time grows with the square of this.
MOST_LINKED = 20_000
FEWEST_LINKED = 50
FEWEST_NEIGHBOURS, MOST_NEIGHBOURS = 5, 15
_ROWS_AT_A_TIME = 1024
# A document's own weight in an average, beside 1 for all its neighbours.
_OWN_WEIGHT = 0.1
# What a link counts as, beside 1 for each neighbour that its ends share.
_BARE_LINK = 0.1


@dataclasses.dataclass(frozen=True, eq=False)
class Graph:
    """Some documents of a corpus as points of unit length, and the links between them."""

    documents: np.ndarray  # their numbers in the corpus, ascending
    points: np.ndarray  # [documents, dimensions]
    links: sparse.csr_array  # symmetric, [documents, documents]

    def among(self, documents: np.ndarray) -> Self:
        """Leaves out all but those documents."""
        kept = np.flatnonzero(np.isin(self.documents, documents))
        return type(self)(self.documents[kept], self.points[kept], self.links[kept][:, kept])

    def average(self, values: np.ndarray, rounds: int = 1) -> np.ndarray:
        """Replaces each row by the mean of its neighbours' rows, so many times."""
        own = sparse.diags_array(_OWN_WEIGHT * self.links.sum(axis=1) + 1e-6)
        step = normalize(self.links + own, "l1").astype(np.float32)
        for _ in range(rounds):
            values = step @ values
        return values


def nearest_neighbours(points: np.ndarray) -> np.ndarray:
    """Returns each point's nearest others, the nearest first, [points, MOST_NEIGHBOURS]."""
    count, rows = min(MOST_NEIGHBOURS, len(points) - 1), []
    candidates = tf.constant(points)
    for start in range(0, len(points), _ROWS_AT_A_TIME):
        cosines = tf.matmul(points[start : start + _ROWS_AT_A_TIME], candidates, transpose_b=True)
        rows.append(tf.math.top_k(cosines, count + 1).indices.numpy())
    nearest = np.vstack(rows)
    # Among copies, a point need not be its own nearest.
    own_last = np.argsort(nearest == np.arange(len(points))[:, None], axis=1, kind="stable")
    return np.take_along_axis(nearest, own_last[:, :count], axis=1)


def link(nearest: np.ndarray) -> sparse.csr_array:
    """Weighs a link by its rank, and by the neighbours that its ends share.

    A link between two topics has few of those (Jarvis and Patrick, 1973).
    """
    count, width = nearest.shape
    columns, offsets = nearest.ravel(), np.arange(count + 1) * width
    by_rank = np.tile(np.arange(1, width + 1, dtype=np.float32) ** -0.5, count)
    directed = sparse.csr_array((by_rank, columns.copy(), offsets), (count, count))
    links = directed + directed.T
    around = directed.sign() + sparse.eye_array(count, dtype=np.float32)
    return sparse.csr_array(links.multiply(around @ around.T) + _BARE_LINK * links)
