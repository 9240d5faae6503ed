"""Prediction for documents whose items are never in memory together.

Each round of Eqs. 16, 18 and 14 is one pass over the items' logits. Only tables with a row a
document are kept, and the result is that of `LogisticLDA` on whole documents.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from scipy import sparse

from keras_llda.limits import check_table
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.models.mlp import MajorityVote
from keras_llda.ops import beliefs as ops
from keras_llda.ops.beliefs import Beliefs

_CELLS_AT_A_TIME = 2**20
_TWO_TABLES = 8  # bytes a cell


class Items(NamedTuple):
    logits: np.ndarray  # f, [items, K]
    weights: np.ndarray
    documents: np.ndarray


def slices(count: int, num_topics: int) -> Iterator[slice]:
    step = max(_CELLS_AT_A_TIME // num_topics, 1)
    return (slice(start, start + step) for start in range(0, count, step))


class ScatteredDocuments:
    """`read` gives all items, in any order, each time that it is called."""

    def __init__(
        self, network: LogisticLDA, num_documents: int, read: Callable[[], Iterable[Items]]
    ) -> None:
        self.network, self._count, self._read = network, num_documents, read
        advice = "Split the data, keeping each document's rows together."
        check_table(advice, _TWO_TABLES, documents=num_documents, topics=network.num_topics)
        self.masses = np.zeros(num_documents, np.float32)
        for items in read():
            np.add.at(self.masses, items.documents, items.weights)
        if isinstance(network, MajorityVote):
            self._table = self._sum(lambda f, w, _: network._tally(f, w), 2 * network.num_topics)
            return

        settings, width = network.document_beliefs, network.num_topics
        counts = self._sum(lambda f, w, _: ops.weighted_sum(tf.nn.softmax(f), w), width)
        self._table = posterior = counts + np.float32(settings.concentration)
        for iteration in range(settings.iterations + 1):
            if iteration:
                del counts
                counts = self._sum(
                    lambda f, w, d: ops.topic_counts(tf.nn.softmax(f), w, posterior[d]), width
                )
            for rows in slices(num_documents, width):
                posterior[rows] = ops.add_label(
                    counts[rows], posterior[rows], settings.concentration, settings.label_weight
                )

    def beliefs(self, documents: np.ndarray, logits: np.ndarray | None = None) -> Beliefs:
        """Returns a row for each of `documents`, with the one item of `logits` or with none."""
        network, rows = self.network, tf.constant(self._table[documents])
        alone = tf.zeros([len(documents), 0, network.num_topics])
        if logits is not None:
            alone = tf.constant(logits[:, None])
        if isinstance(network, MajorityVote):
            return Beliefs(network._elect(rows), alone, alone)
        document = ops.label_logits(rows, network.document_beliefs.label_weight)
        return Beliefs(document, ops.item_logits(alone, rows), alone)

    def _sum(self, term: Callable[..., tf.Tensor], width: int) -> np.ndarray:
        """Adds up each document's `term(logits, weights, documents)`, with one item a row."""
        sums = np.zeros((self._count, width), np.float32)
        for logits, weights, documents in self._read():
            terms = term(logits[:, None], weights[:, None], documents).numpy()
            distinct, positions = np.unique(documents, return_inverse=True)
            # In float64, so that a million small terms lose nothing.
            members = np.ones(len(positions)), positions, np.arange(len(positions) + 1)
            sums[distinct] += sparse.csc_array(members) @ terms
        return sums
