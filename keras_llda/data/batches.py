"""tf.data pipelines over a corpus: whole documents, or shuffled items."""

from typing import Any

import numpy as np
import tensorflow as tf
from scipy import sparse

from keras_llda.checks import check_count
from keras_llda.data.corpus import UNKNOWN, Corpus

# Rows are padded to one of these widths, so few shapes occur and at most a third is padding.
_WIDTHS = np.unique([int(step * 2**power) for power in range(31) for step in (1, 1.5)])
# A batch of long documents gets fewer rows, to stay within this many items or terms.
_MOST_CELLS = 2**17


def document_batches(
    corpus: Corpus, batch_size: int = 64, *, shuffle: bool = False, seed: int = 0
) -> tf.data.Dataset:
    """Returns batches of up to `batch_size` whole documents, for any use but `Online` training.

    With `shuffle`, documents of similar length share a batch, in a new order each epoch.
    Without it they come in the corpus's order, as `predict` needs.
    """
    documents = np.arange(corpus.num_documents)
    return _batches(corpus, corpus.offsets[:-1], corpus.sizes, documents, batch_size, shuffle, seed)


def item_batches(corpus: Corpus, batch_size: int = 256, *, seed: int = 0) -> tf.data.Dataset:
    """Returns batches of shuffled items, one a row, for the `Online` objective."""
    items = np.arange(len(corpus.weights))
    sizes = np.ones_like(items)
    return _batches(corpus, items, sizes, corpus.item_documents, batch_size, True, seed)


def _batches(
    corpus: Corpus,
    starts: np.ndarray,
    sizes: np.ndarray,
    documents: np.ndarray,
    batch_size: int,
    shuffle: bool,
    seed: int,
) -> tf.data.Dataset:
    """Batches rows, where row i holds `sizes[i]` items from `starts[i]` on."""
    cells = sizes
    if sparse.issparse(corpus.items):
        cells = np.maximum(sizes, corpus.items.indptr[starts + sizes] - corpus.items.indptr[starts])
    widths = _WIDTHS[np.searchsorted(_WIDTHS, cells)]
    cuts = _cut(np.sort(widths) if shuffle else widths, check_count("batch_size", batch_size))
    row_widths, row_cuts = tf.constant(widths), tf.constant(cuts)

    def epoch(epoch_seed: tf.Tensor) -> tf.data.Dataset:
        order, batches = tf.range(len(widths)), tf.range(len(cuts) - 1)
        if shuffle:
            order = tf.random.experimental.stateless_shuffle(order, tf.stack([epoch_seed, 0]))
            order = tf.gather(order, tf.argsort(tf.gather(row_widths, order), stable=True))
            batches = tf.random.experimental.stateless_shuffle(batches, tf.stack([epoch_seed, 1]))
        return tf.data.Dataset.from_tensor_slices(batches).map(
            lambda batch: order[row_cuts[batch] : row_cuts[batch + 1]]
        )

    # TensorFlow treats a seed of 0 as no seed.
    seeds = tf.data.Dataset.random(seed + 1, rerandomize_each_iteration=True).take(1)
    return (
        seeds.flat_map(epoch)
        .map(_Gatherer(corpus, starts, sizes, documents).gather)
        .apply(tf.data.experimental.assert_cardinality(len(cuts) - 1))
        .prefetch(4)
    )


def _cut(widths: np.ndarray, batch_size: int) -> np.ndarray:
    """Returns the positions at which batches begin and the last one ends."""
    cuts = [0]
    while cuts[-1] < len(widths):
        widest = np.maximum.accumulate(widths[cuts[-1] : cuts[-1] + batch_size])
        fitting = np.count_nonzero(widest * np.arange(1, len(widest) + 1) <= _MOST_CELLS)
        cuts.append(cuts[-1] + max(int(fitting), 1))
    return np.array(cuts, dtype=np.int32)


def _padded_ranges(starts: tf.Tensor, sizes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns indices, [rows, width], and which of them are real. Padding points at index 0."""
    widths = tf.constant(_WIDTHS, tf.int64)
    steps = tf.range(widths[tf.searchsorted(widths, [tf.reduce_max(sizes)])[0]])
    real = steps < sizes[:, None]
    return tf.where(real, starts[:, None] + steps, tf.zeros([], tf.int64)), real


def _gatherable(values: np.ndarray, dtype: tf.DType | None = None) -> tf.Tensor:
    """Makes a constant that has an index 0 for padding to point at."""
    if values.dtype == object:
        # TensorFlow refuses the lone surrogates that a Python string may hold.
        texts = [v.encode(errors="replace") if isinstance(v, str) else v for v in values.flat]
        values = np.array(texts, dtype=object).reshape(values.shape)
    return tf.constant(values if len(values) else np.zeros(1, values.dtype), dtype)


class _Gatherer:
    """Builds the padded batch for some row numbers."""

    def __init__(
        self, corpus: Corpus, starts: np.ndarray, sizes: np.ndarray, documents: np.ndarray
    ) -> None:
        self.starts, self.sizes = tf.constant(starts, tf.int64), tf.constant(sizes, tf.int64)
        self.documents = tf.constant(documents, tf.int32)
        self.masses = tf.constant(corpus.masses, tf.float32)
        self.labels = tf.constant(corpus.labels, tf.int32)
        self.weights = _gatherable(corpus.weights, tf.float32)
        has_item_labels = (corpus.item_labels != UNKNOWN).any()
        self.item_labels = tf.constant(corpus.item_labels) if has_item_labels else None
        self.has_terms = sparse.issparse(corpus.items)
        if self.has_terms:
            self.term_offsets = tf.constant(corpus.items.indptr, tf.int64)
            self.terms = _gatherable(corpus.items.indices, tf.int32)
            self.term_weights = _gatherable(corpus.items.data, tf.float32)
            self.term_items = _gatherable(corpus.items.tocoo().row, tf.int64)
        else:
            self.items = _gatherable(corpus.items)

    def gather(self, rows: tf.Tensor) -> tuple[dict[str, Any], Any]:
        starts, sizes = tf.gather(self.starts, rows), tf.gather(self.sizes, rows)
        positions, real = _padded_ranges(starts, sizes)
        documents = tf.gather(self.documents, rows)
        items = self._terms(starts, sizes) if self.has_terms else tf.gather(self.items, positions)
        x = {
            "items": items,
            "weights": tf.where(real, tf.gather(self.weights, positions), 0.0),
            "document_id": documents,
            "document_size": tf.gather(self.masses, documents),
        }
        labels = tf.gather(self.labels, documents)
        if self.item_labels is None:
            return x, labels
        item_labels = tf.where(real, tf.gather(self.item_labels, positions), UNKNOWN)
        return x, {"labels": labels, "item_labels": item_labels}

    def _terms(self, starts: tf.Tensor, sizes: tf.Tensor) -> dict[str, tf.Tensor]:
        """Packs the terms of a row's items side by side, so one long item pads no other."""
        first = tf.gather(self.term_offsets, starts)
        positions, real = _padded_ranges(
            first, tf.gather(self.term_offsets, starts + sizes) - first
        )
        items = tf.cast(tf.gather(self.term_items, positions) - starts[:, None], tf.int32)
        return {
            "terms": tf.gather(self.terms, positions),
            "term_weights": tf.where(real, tf.gather(self.term_weights, positions), 0.0),
            "term_items": tf.where(real, items, 0),
        }
