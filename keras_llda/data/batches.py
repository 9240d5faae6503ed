"""tf.data pipelines over a corpus: whole documents, or shuffled items."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from keras_llda.common.checks import check_seed
from keras_llda.common.errors import InputError
from keras_llda.data.corpus import Corpus
from keras_llda.data.padding import Batch, Batches, Part, Rows, ShuffledBatches

_PREFETCHED = 8


def document_batches(
    corpus: Corpus, batch_size: int = 64, *, shuffle: bool = False, seed: int = 0
) -> tf.data.Dataset:
    """Returns batches of up to `batch_size` whole documents, for any use but `Online` training.

    Without `shuffle` they come in the corpus's order, as `predict` needs. With it, for training,
    documents of similar length share a batch, in a new order each epoch. A batch that is not full
    then ends in rows of weight 0, and a document of over 131,072 items or terms comes in pieces.
    As everywhere in tf.data, the order follows from `seed` and TensorFlow's global seed together.
    """
    rows = Rows.of_documents(_checked(corpus))
    if shuffle:
        return _shuffled(corpus, rows.in_pieces(corpus), batch_size, seed)
    batches = Batches(Part.whole(corpus), rows, batch_size)
    return as_dataset(batches.__iter__, batch_spec(batches), len(batches))


def item_batches(corpus: Corpus, batch_size: int = 256, *, seed: int = 0) -> tf.data.Dataset:
    """Returns batches of shuffled items, one a row, for the `Online` objective.

    A batch that is not full ends in rows of weight 0.
    """
    return _shuffled(corpus, Rows.of_items(_checked(corpus)), batch_size, seed)


def batch_spec(batches: Batches) -> Any:
    """Returns the types and shapes of `(x, y)`, with the numbers of rows and items left open."""

    def spec(array: np.ndarray) -> tf.TensorSpec:
        shape = [None if axis < 2 else size for axis, size in enumerate(array.shape)]
        return tf.TensorSpec(shape, tf.as_dtype(array.dtype))

    return tf.nest.map_structure(spec, batches.gather(batches.rows.take(slice(0)), 1, 1))


def as_dataset(
    epoch: Callable[[], Iterator[Batch]], spec: Any, steps: int | None = None
) -> tf.data.Dataset:
    """Calls `epoch` for each pass. It gives `steps` batches, if that is known."""
    return finished(tf.data.Dataset.from_generator(epoch, output_signature=spec), steps)


def _checked(corpus: Corpus) -> Corpus:
    if not isinstance(corpus, Corpus):
        raise InputError(f"Give a Corpus, from Corpus.from_rows. Received: {type(corpus).__name__}")
    return corpus


def _shuffled(corpus: Corpus, rows: Rows, batch_size: int, seed: int) -> tf.data.Dataset:
    batches = ShuffledBatches(Part.whole(corpus), rows, batch_size)
    spec = batch_spec(batches)

    def epoch(epoch_seed: tf.Tensor) -> tf.data.Dataset:
        return tf.data.Dataset.from_generator(
            lambda number: batches.epoch(np.random.default_rng(abs(int(number)))),
            output_signature=spec,
            args=[epoch_seed],
        )

    # A count of passes kept in Python would differ between workers, which prefetch as they please.
    # TensorFlow treats a seed of 0 as no seed.
    seeds = tf.data.Dataset.random(check_seed(seed) + 1, rerandomize_each_iteration=True).take(1)
    return finished(seeds.flat_map(epoch), len(batches))


def finished(dataset: tf.data.Dataset, steps: int | None) -> tf.data.Dataset:
    """Readies batches for `fit`. There are `steps` of them, if that is known."""
    options = tf.data.Options()
    # Each worker keeps its own rows of every batch.
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.DATA
    # There is nothing to tune, and an epoch's end would wait for the tuner's ever longer sleeps.
    options.autotune.enabled = False
    if steps is not None:
        dataset = dataset.apply(tf.data.experimental.assert_cardinality(steps))
    return dataset.prefetch(_PREFETCHED).with_options(options)
