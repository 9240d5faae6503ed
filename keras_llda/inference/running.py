"""Runs a model over a prepared corpus, a batch at a time, and gathers flat arrays."""

import weakref
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from keras_llda.common.errors import InputError
from keras_llda.common.limits import check_largest_document
from keras_llda.data import padding
from keras_llda.data.batches import batch_spec
from keras_llda.data.corpus import Corpus
from keras_llda.data.padding import Arrays, Batches, Part, Rows
from keras_llda.encoders.own import MOST_ITEMS
from keras_llda.layers.base import Tensors
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.ops.beliefs import Beliefs
from keras_llda.ops.evidence import COLUMNS, Evidence

# Batches this small stay in the processor's cache, whatever the number of topics.
_BELIEFS_A_BATCH = 2**20
_TRACES: weakref.WeakKeyDictionary[LogisticLDA, dict] = weakref.WeakKeyDictionary()


class Encoded(NamedTuple):
    """Items after the encoder. In a batch, each field has an axis of documents first."""

    logits: tf.Tensor  # f, [items, K]
    weights: tf.Tensor  # [items]
    evidence: tf.Tensor  # [items, 3]


def check_model(model: object) -> None:
    if not isinstance(model, LogisticLDA):
        raise InputError(
            f"Give a LogisticLDA, such as a TopicModel's network. Received: {type(model).__name__}"
        )


def traced(
    model: LogisticLDA, function: Callable, specs: list, *options: Hashable
) -> Callable[..., Any]:
    """Returns `function(model, *tensors, *options)` as a graph, which is kept with the model."""
    traces = _TRACES.setdefault(model, {})
    key = function, str(specs), options, model.calibration, model.context, model.novelty
    if key not in traces:
        weak = weakref.ref(model)  # or the graph would keep it alive
        bound = tf.function(lambda *given: function(weak(), *given, *options), autograph=False)
        # A concrete function spares users TensorFlow's warnings about retracing.
        traces[key] = bound.get_concrete_function(*specs)
    return traces[key]


def run(
    model: LogisticLDA,
    corpus: Corpus,
    outputs: Callable[..., Tensors],
    *options: Hashable,
    items: np.ndarray | None = None,
) -> Arrays:
    """Gathers `outputs(model, beliefs, evidence, *options)`, in the corpus's order.

    The beliefs are not calibrated. An output whose name starts with "document" has a row a
    document. Any other is [documents, items, ...], and comes back with a row an item.

    Args:
        items: The only ones to keep results for. By default, all.
    """
    items = np.arange(len(corpus.weights)) if items is None else items
    places = np.full(len(corpus.weights), -1)
    places[items] = np.arange(len(items))
    shapes = [None, None, model.num_topics], [None, None], [None, None, COLUMNS]
    infer = traced(model, _infer, [*map(tf.TensorSpec, shapes)], outputs, options)
    results: Arrays = {}
    for rows, encoded in encode_documents(model, corpus):
        steps = np.arange(encoded.weights.shape[1])
        kept = steps < rows.sizes[:, None]
        own = places[(rows.starts[:, None] + steps)[kept]]
        kept[kept] = own >= 0
        for name, tensor in infer(*encoded).items():
            by_document = name.startswith("document")
            values = tensor.numpy() if by_document else tensor.numpy()[kept]
            if name not in results:
                length = corpus.num_documents if by_document else len(items)
                results[name] = np.empty((length, *values.shape[1:]), values.dtype)
            results[name][rows.documents if by_document else own[own >= 0]] = values
    return results


def document_logits(model: LogisticLDA, corpus: Corpus) -> np.ndarray:
    """λ ψ(α̂_d) of Eq. 18, before calibration, [documents, K]."""
    return run(model, corpus, _document_logits)["document"]


def encode_singly(model: LogisticLDA, corpus: Corpus) -> Encoded:
    """Encodes each item on its own, into arrays."""
    count = len(corpus.weights)
    logits = np.empty((count, model.num_topics), np.float32)
    evidence = np.empty((count, COLUMNS), np.float32)
    for rows, encoded in _encode_rows(model, corpus, Rows.of_items(corpus)):
        logits[rows.starts] = encoded.logits.numpy()[:, 0]
        evidence[rows.starts] = encoded.evidence.numpy()[:, 0]
    return Encoded(logits, corpus.weights.astype(np.float32), evidence)


def encode_documents(model: LogisticLDA, corpus: Corpus) -> Iterator[tuple[Rows, Encoded]]:
    """Yields batches of whole documents, each with its rows."""
    rows = Rows.of_documents(corpus)
    check_largest_document(rows.sizes.max(initial=0), model.num_topics)
    fits = rows.cells(corpus) <= _most_cells(model)
    yield from _encode_rows(model, corpus, rows.take(fits))
    # The terms of a very large document would take far more memory than its logits.
    for document in np.flatnonzero(~fits)[:, None]:
        alone = encode_singly(model, corpus.subset(document))
        yield rows.take(document), Encoded._make(tf.constant(part[None]) for part in alone)


def _encode_rows(model: LogisticLDA, corpus: Corpus, rows: Rows) -> Iterator[tuple[Rows, Encoded]]:
    rows = rows.take(np.argsort(rows.cells(corpus), kind="stable"))
    most_items = _BELIEFS_A_BATCH // model.num_topics
    cells_an_item = max(rows.cells(corpus).sum() // max(rows.sizes.sum(), 1), 1)
    most_cells = min(most_items * int(cells_an_item), _most_cells(model))
    batches = Batches(Part.whole(corpus), rows, most_cells, False, most_cells)
    encode = traced(model, _encode, [batch_spec(batches)[0]])
    for number, (x, _) in enumerate(batches):
        own = rows.take(slice(*batches.cuts[number : number + 2]))
        yield own, encode(tf.nest.map_structure(tf.constant, x))


def _most_cells(model: LogisticLDA) -> int:
    return getattr(model.encoder, "most_items", MOST_ITEMS) or 2 * padding.MOST_CELLS


def _encode(model: LogisticLDA, x: Tensors) -> Encoded:
    batch = model._encode(x)
    evidence = Evidence.of(batch.logits, batch.weights, batch.evidence)
    return Encoded(batch.logits, batch.weights, evidence.item)


def _infer(
    model: LogisticLDA,
    logits: tf.Tensor,
    weights: tf.Tensor,
    evidence: tf.Tensor,
    outputs: Callable[..., Tensors],
    options: tuple,
) -> Tensors:
    beliefs = model._infer(logits, weights)
    return outputs(model, beliefs, Evidence.of(logits, weights, evidence), *options)


def _document_logits(model: LogisticLDA, beliefs: Beliefs, evidence: Evidence) -> Tensors:
    return {"document": beliefs.document}
