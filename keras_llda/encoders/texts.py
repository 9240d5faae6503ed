"""Texts as items: the posts of an author, the titles of a journal."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from keras_llda.data.corpus import Corpus
from keras_llda.encoders.counting import TermCounts
from keras_llda.encoders.terms import TermEncoder
from keras_llda.layers.base import serializable, under_xla
from keras_llda.models.inputs import Items


@serializable
class TextEncoder(TermEncoder):
    """Gives a text the sum of its terms' logits, weighted by TF-IDF.

    The model takes raw texts, shaped [documents, items] and padded with "". A text without a known
    term gets weight 0: it takes its document's topic, and adds no evidence.
    """

    def preprocess(self, items: Any, weights: tf.Tensor) -> Items:
        if isinstance(items, Mapping):
            return Items(items, weights)
        shape = tf.shape(items, tf.int64)
        terms, term_weights, _, evidence = self._weigh_texts(tf.reshape(items, [-1, 1]))
        texts, width = terms.value_rowids(), tf.maximum(shape[1], 1)
        by_document = tf.RaggedTensor.from_value_rowids(
            terms.values, texts // width, shape[0], validate=False
        )
        packed = {
            "terms": by_document.to_tensor(),
            "term_weights": by_document.with_values(term_weights.values).to_tensor(),
            "term_items": by_document.with_values(tf.cast(texts % width, tf.int32)).to_tensor(),
        }
        evidence = tf.reshape(evidence, [shape[0], shape[1], evidence.shape[-1]])
        evidence = tf.where(weights[..., None] > 0, evidence, 0.0)
        weights = tf.where(tf.reshape(terms.row_lengths(), shape) > 0, weights, 0.0)
        return Items(packed, weights, evidence)

    def _prepare(self, corpus: Corpus, table: TermCounts) -> Corpus:
        matrix, evidence = self._weigh_table(table)
        weights = corpus.weights * (np.diff(matrix.indptr) > 0)
        return dataclasses.replace(corpus, items=matrix, weights=weights, evidence=evidence)

    def _project(self, items: Any, weights: tf.Tensor, table: tf.Variable) -> tf.Tensor:
        num_rows, width = tf.shape(weights)[0], tf.shape(weights)[1]
        texts = items["term_items"] + width * tf.range(num_rows)[:, None]
        sums = _sparse_product(
            texts, items["terms"], items["term_weights"], num_rows * width, table
        )
        return tf.reshape(sums, [num_rows, width, table.shape[-1]])


def _sparse_product(
    rows: tf.Tensor, columns: tf.Tensor, values: tf.Tensor, height: tf.Tensor, table: tf.Variable
) -> tf.Tensor:
    """Multiplies a sparse matrix by `table`, whose gradient holds only the rows that were read."""
    rows, columns, values = (tf.reshape(part, [-1]) for part in (rows, columns, values))
    if under_xla():  # It has no sparse product, and fuses this into one.
        return tf.math.unsorted_segment_sum(
            tf.gather(table, columns) * values[:, None], rows, height
        )
    distinct, positions = tf.unique(columns)
    places, shape = tf.stack([rows, positions], axis=1), [height, tf.size(distinct)]
    matrix = tf.SparseTensor(tf.cast(places, tf.int64), values, tf.cast(shape, tf.int64))
    return tf.sparse.sparse_dense_matmul(matrix, tf.gather(table, distinct))
