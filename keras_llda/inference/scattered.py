"""Prediction for documents whose items are never in memory together.

Each round of Eqs. 16, 18 and 14 is one pass over the items' logits. Only tables with a row a
document are kept, and the result is that of `LogisticLDA` on whole documents.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from scipy import sparse

from keras_llda.common.limits import check_table
from keras_llda.inference.predictions import Predictions, from_arrays, most_probable
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.models.mlp import MajorityVote
from keras_llda.ops import beliefs as ops
from keras_llda.ops.beliefs import Beliefs
from keras_llda.ops.evidence import COLUMNS, Evidence

_CELLS_AT_A_TIME = 2**20
_THREE_TABLES = 12  # bytes a cell


class Items(NamedTuple):
    logits: np.ndarray  # f, [items, K]
    weights: np.ndarray
    evidence: np.ndarray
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
        check_table(advice, _THREE_TABLES, documents=num_documents, topics=network.num_topics)
        self.masses = np.zeros(num_documents, np.float32)
        self._evidence = np.zeros((num_documents, COLUMNS), np.float32)
        for items in read():
            np.add.at(self.masses, items.documents, items.weights)
            np.add.at(self._evidence, items.documents, items.evidence)
        self._logits = self._sum(lambda f, w, _: ops.weighted_sum(f, w), network.num_topics)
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

    def of_documents(self, documents: np.ndarray, distribution: bool) -> Predictions:
        no_logits = tf.zeros([len(documents), 0, self.network.num_topics])
        beliefs = self._beliefs(documents, no_logits)
        evidence = self._evidence_of(documents, tf.zeros([len(documents), 0, COLUMNS]))
        outputs = most_probable(self.network, beliefs, evidence, "documents", distribution)
        arrays = {name: tensor.numpy() for name, tensor in outputs.items()}
        return from_arrays(arrays, self.masses[documents] > 0)

    def of_items(self, items: Items, distribution: bool) -> Predictions:
        """Each item is in its document's context."""
        beliefs = self._beliefs(items.documents, tf.constant(items.logits[:, None]))
        evidence = self._evidence_of(items.documents, tf.constant(items.evidence[:, None]))
        outputs = most_probable(self.network, beliefs, evidence, "items", distribution)
        arrays = {name: tensor.numpy()[:, 0] for name, tensor in outputs.items()}
        return from_arrays(arrays, self.masses[items.documents] > 0, items.weights > 0)

    def _evidence_of(self, documents: np.ndarray, by_item: tf.Tensor) -> Evidence:
        # A table's rows weigh 0 or 1, so a document's mass is its size.
        tables = self._evidence, self.masses, self._logits
        return Evidence(by_item, *(tf.constant(table[documents]) for table in tables))

    def _beliefs(self, documents: np.ndarray, alone: tf.Tensor) -> Beliefs:
        network, rows = self.network, tf.constant(self._table[documents])
        if isinstance(network, MajorityVote):
            return Beliefs(network._elect(rows), alone, alone)
        document = ops.label_logits(rows, network.document_beliefs.label_weight)
        return Beliefs(document, ops.item_logits(alone, rows), alone)

    def _sum(self, term: Callable[..., tf.Tensor], width: int) -> np.ndarray:
        """Adds up each document's `term(logits, weights, documents)`, with one item a row."""
        sums = np.zeros((self._count, width), np.float32)
        for logits, weights, _, documents in self._read():
            terms = term(logits[:, None], weights[:, None], documents).numpy()
            distinct, positions = np.unique(documents, return_inverse=True)
            # In float64, so that a million small terms lose nothing.
            members = np.ones(len(positions)), positions, np.arange(len(positions) + 1)
            sums[distinct] += sparse.csc_array(members) @ terms
        return sums
