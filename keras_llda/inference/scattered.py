"""Prediction for documents whose items are never in memory together.

Each round of Eqs. 16, 18 and 14 is one pass over the items' logits. Only tables with a row a
document are kept, and the result is that of `LogisticLDA` on whole documents.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import IO, NamedTuple

import numpy as np
import tensorflow as tf
from scipy import sparse

from keras_llda.common.limits import check_table
from keras_llda.inference.neighbours import Neighbours
from keras_llda.inference.predictions import Predictions, from_arrays, most_probable
from keras_llda.layers import LearnedContext
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.ops import beliefs as ops
from keras_llda.ops.beliefs import Beliefs
from keras_llda.ops.context import Surroundings
from keras_llda.ops.evidence import COLUMNS, Evidence
from keras_llda.ops.proportions import as_shares

_CELLS_AT_A_TIME = 2**20
_THREE_TABLES = 12  # bytes a cell


class Items(NamedTuple):
    logits: np.ndarray  # f, [items, K]
    weights: np.ndarray
    evidence: np.ndarray
    documents: np.ndarray
    rows: np.ndarray  # in the table

    @property
    def singly(self) -> tuple[np.ndarray, np.ndarray]:
        """The logits and the weights, as a batch with one item a row."""
        return self.logits[:, None], self.weights[:, None]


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
        self._logits = self._sum(lambda items: ops.weighted_sum(*items.singly))
        if not network._has_context:
            self._table = self._sum(lambda items: network._tally(*items.singly))
            return

        settings, width = network.document_beliefs, network.num_topics
        counts = self._sum(lambda items: tf.nn.softmax(items.logits) * items.weights[:, None])
        self._table = posterior = counts + np.float32(settings.concentration)
        for iteration in range(settings.iterations + 1):
            if iteration:
                del counts
                counts = self._sum(self._topic_counts)
            for rows in slices(num_documents, width):
                posterior[rows] = ops.add_label(
                    counts[rows], posterior[rows], settings.concentration, settings.label_weight
                )

    def gather_context(self, order: np.ndarray | None, scratch: IO[bytes]) -> None:
        """Call it before asking about items. `order` sorts the rows; `scratch` is a new file."""
        if (context := self.network.context) is None:
            return
        self._counts = self._sum(lambda it: context._own_beliefs(it.logits) * it.weights[:, None])
        if context.ordered:
            rows = [(items.documents, items.weights > 0) for items in self._read()]
            documents, present = map(np.concatenate, zip(*rows, strict=True))
            self._neighbours = Neighbours(documents, order, present, context.num_topics, scratch)
            for items in self._read():
                self._neighbours.store(items.rows, context._own_beliefs(items.logits).numpy())

    def proportions(self) -> np.ndarray:
        """Every document's mix of topics."""

        def counts(items: Items) -> tf.Tensor:
            return tf.constant(self.of_items(items, True).probabilities) * items.weights[:, None]

        return as_shares(self._sum(counts)).numpy()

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
        if self.network.context is not None:
            beliefs = beliefs._replace(item=self._in_context(self.network.context, items)[:, None])
        evidence = self._evidence_of(items.documents, tf.constant(items.evidence[:, None]))
        outputs = most_probable(self.network, beliefs, evidence, "items", distribution)
        arrays = {name: tensor.numpy()[:, 0] for name, tensor in outputs.items()}
        return from_arrays(arrays, self.masses[items.documents] > 0, items.weights > 0)

    def _evidence_of(self, documents: np.ndarray, by_item: tf.Tensor) -> Evidence:
        # A table's rows weigh 0 or 1, so a document's mass is its size.
        tables = self._evidence, self.masses, self._logits
        evidence, size, logits = (tf.constant(table[documents]) for table in tables)
        return Evidence(by_item, evidence, size, logits, tf.ones(by_item.shape[:2]))

    def _in_context(self, context: LearnedContext, items: Items) -> tf.Tensor:
        own = context._own_beliefs(items.logits) * items.weights[:, None]
        others = tf.nn.relu(self._counts[items.documents] - own)
        around = Surroundings(others)
        if context.ordered:
            around = self._neighbours.around(items.rows, others)
        return context._in_context(tf.constant(items.logits), around)

    def _topic_counts(self, items: Items) -> tf.Tensor:
        logits, weights = items.singly
        return ops.topic_counts(tf.nn.softmax(logits), weights, self._table[items.documents])

    def _beliefs(self, documents: np.ndarray, alone: tf.Tensor) -> Beliefs:
        network, rows = self.network, tf.constant(self._table[documents])
        if not network._has_context:
            return network._from_tally(rows, alone)
        document = ops.label_logits(rows, network.document_beliefs.label_weight)
        return Beliefs(document, ops.item_logits(alone, rows), alone)

    def _sum(self, term: Callable[[Items], tf.Tensor]) -> np.ndarray:
        """Adds up `term`, which has a row an item, for each document."""
        sums = np.zeros((0, 0), np.float32)
        for items in self._read():
            terms, documents = term(items).numpy(), items.documents
            sums = sums if sums.size else np.zeros((self._count, terms.shape[1]), np.float32)
            distinct, positions = np.unique(documents, return_inverse=True)
            # In float64, so that a million small terms lose nothing.
            members = np.ones(len(positions)), positions, np.arange(len(positions) + 1)
            sums[distinct] += sparse.csc_array(members) @ terms
        return sums
