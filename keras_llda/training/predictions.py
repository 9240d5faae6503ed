"""Runs a model over a corpus, and returns flat arrays in the corpus's order."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from keras_llda.data.batches import document_batches
from keras_llda.data.corpus import Corpus

Arrays = dict[str, np.ndarray]


class SortedBatches:
    """A corpus in batches of similar length, which can be run many times."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self.order = np.argsort(corpus.sizes, kind="stable")
        self.dataset = document_batches(corpus.subset(self.order), batch_size=512)


class Predictor:
    """Traces `function` once. It maps a batch's `x` to a dictionary of tensors.

    A name that starts with "document" has a row a document; any other is [documents, items, ...].
    """

    def __init__(self, function: Callable[[dict[str, Any]], dict[str, tf.Tensor]]) -> None:
        self._function = function
        self._traced: Any = None

    def __call__(self, batches: SortedBatches) -> Arrays:
        if self._traced is None:
            # Calling the concrete function also spares users TensorFlow's warnings of retracing.
            traceable = tf.function(self._function, autograph=False)
            self._traced = traceable.get_concrete_function(batches.dataset.element_spec[0])
        corpus, sizes = batches.corpus, batches.corpus.sizes
        results: Arrays = {}
        for x, _ in batches.dataset:
            documents = batches.order[x["document_id"].numpy()]
            steps = np.arange(x["weights"].shape[1])
            real = steps < sizes[documents, None]
            items = (corpus.offsets[documents, None] + steps)[real]
            for name, tensor in self._traced(x).items():
                by_document = name.startswith("document")
                values = tensor.numpy() if by_document else tensor.numpy()[real]
                if name not in results:
                    length = corpus.num_documents if by_document else len(corpus.weights)
                    results[name] = np.empty((length, *values.shape[1:]), values.dtype)
                results[name][documents if by_document else items] = values
        return results
