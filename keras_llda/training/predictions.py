"""Runs a model over a corpus, and returns flat arrays in the corpus's order."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from keras_llda.data import padding
from keras_llda.data.batches import batch_spec
from keras_llda.data.corpus import Corpus
from keras_llda.data.padding import Batches, Part, Rows
from keras_llda.limits import check_largest_document
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.ops.beliefs import Beliefs

Arrays = dict[str, np.ndarray]

# Batches this small stay in the processor's cache, whatever the number of topics.
_BELIEFS_A_BATCH = 2**20


def traced(function: Callable[..., Any], *specs: Any) -> Callable[..., Any]:
    """A concrete function cannot retrace, and spares users TensorFlow's warnings that it might."""
    return tf.function(function, autograph=False).get_concrete_function(*specs)


class Predictor:
    """Traces `function` once. It maps a batch's beliefs, not calibrated, to some tensors.

    A name that starts with "document" has a row a document; any other is [documents, items, ...].
    """

    def __init__(
        self, network: LogisticLDA, function: Callable[[Beliefs], dict[str, tf.Tensor]]
    ) -> None:
        self.network, self._function = network, function
        self._encode: Any = None
        self._infer: Any = None

    def __call__(self, corpus: Corpus) -> Arrays:
        if self._infer is None:
            self._infer = traced(
                lambda logits, weights: self._function(self.network._infer(logits, weights)),
                tf.TensorSpec([None, None, self.network.num_topics]),
                tf.TensorSpec([None, None]),
            )
        results: Arrays = {}
        for rows, logits, weights in self.documents(corpus):
            steps = np.arange(weights.shape[1])
            real = steps < rows.sizes[:, None]
            items = (rows.starts[:, None] + steps)[real]
            for name, tensor in self._infer(logits, weights).items():
                by_document = name.startswith("document")
                values = tensor.numpy() if by_document else tensor.numpy()[real]
                if name not in results:
                    length = corpus.num_documents if by_document else len(corpus.weights)
                    results[name] = np.empty((length, *values.shape[1:]), values.dtype)
                results[name][rows.documents if by_document else items] = values
        return results

    def item_logits(self, corpus: Corpus) -> np.ndarray:
        """Returns f, [items, topics]."""
        logits = np.empty((len(corpus.weights), self.network.num_topics), np.float32)
        for rows, encoded, _ in self._encoded(corpus, Rows.of_items(corpus)):
            logits[rows.starts] = encoded.numpy()[:, 0]
        return logits

    @property
    def _most_cells(self) -> int:
        return self.network.encoder.most_items or padding.MOST_CELLS

    def documents(self, corpus: Corpus) -> Iterator[tuple[Rows, tf.Tensor, tf.Tensor]]:
        """Yields batches of whole documents: their rows, their items' logits, and the weights."""
        rows = Rows.of_documents(corpus)
        check_largest_document(rows.sizes.max(initial=0), self.network.num_topics)
        fits = rows.cells(corpus) <= self._most_cells
        yield from self._encoded(corpus, rows.take(fits))
        # The terms of a very large document would take far more memory than its logits.
        for document in np.flatnonzero(~fits)[:, None]:
            alone = corpus.subset(document)
            logits, weights = self.item_logits(alone), alone.weights.astype(np.float32)
            yield rows.take(document), tf.constant(logits[None]), tf.constant(weights[None])

    def _encoded(self, corpus: Corpus, rows: Rows) -> Iterator[tuple[Rows, tf.Tensor, tf.Tensor]]:
        rows = rows.take(np.argsort(rows.cells(corpus), kind="stable"))
        most_cells = min(_BELIEFS_A_BATCH // self.network.num_topics, self._most_cells)
        batches = Batches(Part.whole(corpus), rows, most_cells, False, most_cells)
        if self._encode is None:
            self._encode = traced(lambda x: self.network._encode(x)[:2], batch_spec(batches)[0])
        for number, (x, _) in enumerate(batches):
            own = rows.take(slice(*batches.cuts[number : number + 2]))
            logits, weights = self._encode(tf.nest.map_structure(tf.constant, x))
            yield own, logits, weights
