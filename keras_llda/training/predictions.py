"""Runs a model over a corpus, and returns flat arrays in the corpus's order."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from keras_llda.data import padding
from keras_llda.data.batches import batch_spec
from keras_llda.data.corpus import Corpus
from keras_llda.data.padding import Batches, Part, Rows
from keras_llda.limits import check_largest_document
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.ops.beliefs import Beliefs
from keras_llda.ops.evidence import COLUMNS, Evidence

Arrays = dict[str, np.ndarray]

# Batches this small stay in the processor's cache, whatever the number of topics.
_BELIEFS_A_BATCH = 2**20


def traced(function: Callable[..., Any], *specs: Any) -> Callable[..., Any]:
    """A concrete function cannot retrace, and spares users TensorFlow's warnings that it might."""
    return tf.function(function, autograph=False).get_concrete_function(*specs)


class Encoded(NamedTuple):
    """Items after the encoder. In a batch, each field has an axis of documents first."""

    logits: Any  # f, [items, K]
    weights: Any  # [items]
    evidence: Any  # [items, 3]


class Predictor:
    """Traces `function` once. It maps a batch's raw beliefs and its evidence to some tensors.

    A name that starts with "document" has a row a document; any other is [documents, items, ...].
    """

    def __init__(
        self, network: LogisticLDA, function: Callable[[Beliefs, Evidence], dict[str, tf.Tensor]]
    ) -> None:
        self.network, self._function = network, function
        self._encode: Any = None
        self._infer: Any = None

    def __call__(self, corpus: Corpus, items: np.ndarray | None = None) -> Arrays:
        """`items` are the only ones to keep results for. By default, all."""
        items = np.arange(len(corpus.weights)) if items is None else items
        places = np.full(len(corpus.weights), -1)
        places[items] = np.arange(len(items))
        if self._infer is None:
            self._infer = traced(
                self._apply,
                tf.TensorSpec([None, None, self.network.num_topics]),
                tf.TensorSpec([None, None]),
                tf.TensorSpec([None, None, COLUMNS]),
            )
        results: Arrays = {}
        for rows, (logits, weights, evidence) in self.documents(corpus):
            steps = np.arange(weights.shape[1])
            real = steps < rows.sizes[:, None]
            own = places[(rows.starts[:, None] + steps)[real]]
            real[real] = own >= 0
            for name, tensor in self._infer(logits, weights, evidence).items():
                by_document = name.startswith("document")
                values = tensor.numpy() if by_document else tensor.numpy()[real]
                if name not in results:
                    length = corpus.num_documents if by_document else len(items)
                    results[name] = np.empty((length, *values.shape[1:]), values.dtype)
                results[name][rows.documents if by_document else own[own >= 0]] = values
        return results

    def _apply(
        self, logits: tf.Tensor, weights: tf.Tensor, evidence: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        beliefs = self.network._infer(logits, weights)
        return self._function(beliefs, Evidence.of(logits, weights, evidence))

    def items(self, corpus: Corpus) -> Encoded:
        """Encodes each item on its own."""
        count = len(corpus.weights)
        logits = np.empty((count, self.network.num_topics), np.float32)
        evidence = np.empty((count, COLUMNS), np.float32)
        for rows, encoded in self._encoded(corpus, Rows.of_items(corpus)):
            logits[rows.starts] = encoded.logits.numpy()[:, 0]
            evidence[rows.starts] = encoded.evidence.numpy()[:, 0]
        return Encoded(logits, corpus.weights.astype(np.float32), evidence)

    @property
    def _most_cells(self) -> int:
        return self.network.encoder.most_items or padding.MOST_CELLS

    def documents(self, corpus: Corpus) -> Iterator[tuple[Rows, Encoded]]:
        """Yields batches of whole documents, each with its rows."""
        rows = Rows.of_documents(corpus)
        check_largest_document(rows.sizes.max(initial=0), self.network.num_topics)
        fits = rows.cells(corpus) <= self._most_cells
        yield from self._encoded(corpus, rows.take(fits))
        # The terms of a very large document would take far more memory than its logits.
        for document in np.flatnonzero(~fits)[:, None]:
            alone = self.items(corpus.subset(document))
            yield rows.take(document), Encoded._make(tf.constant(part[None]) for part in alone)

    def _encode_batch(self, x: dict[str, Any]) -> Encoded:
        batch = self.network._encode(x)
        evidence = Evidence.of(batch.logits, batch.weights, batch.evidence)
        return Encoded(batch.logits, batch.weights, evidence.item)

    def _encoded(self, corpus: Corpus, rows: Rows) -> Iterator[tuple[Rows, Encoded]]:
        rows = rows.take(np.argsort(rows.cells(corpus), kind="stable"))
        most_cells = min(_BELIEFS_A_BATCH // self.network.num_topics, self._most_cells)
        batches = Batches(Part.whole(corpus), rows, most_cells, False, most_cells)
        if self._encode is None:
            self._encode = traced(self._encode_batch, batch_spec(batches)[0])
        for number, (x, _) in enumerate(batches):
            own = rows.take(slice(*batches.cuts[number : number + 2]))
            yield own, self._encode(tf.nest.map_structure(tf.constant, x))
