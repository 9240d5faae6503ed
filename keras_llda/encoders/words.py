"""The words of a text as its items."""

from typing import Any

import numpy as np
import tensorflow as tf

from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.encoders.counting import TermCounts
from keras_llda.encoders.terms import TermEncoder
from keras_llda.layers.base import serializable, under_xla
from keras_llda.models.inputs import Items


@serializable
class WordEncoder(TermEncoder):
    """Makes each distinct word of a document an item, weighted by TF-IDF, with its own logits.

    The model takes raw text, shaped [documents, 1]. Several texts in a row are read as one.
    """

    items_are_words = True
    # The length of a document's vector of word weights. At 5, a short text's words weigh about 1
    # each, and a long text's evidence grows only with the square root of its length.
    _document_weight = 5.0

    def preprocess(self, items: Any, weights: tf.Tensor) -> Items:
        if items.dtype != tf.string:
            return Items(items, weights)
        bags = self._weigh_texts(tf.where(weights > 0, items, ""))
        weights = self._document_weight * bags.weights.to_tensor()
        parts = tf.math.divide_no_nan(weights, tf.reduce_sum(weights, axis=1, keepdims=True))
        evidence = parts[..., None] * bags.evidence[:, None]
        return Items(bags.ids.to_tensor(), weights, evidence, bags.spellings.to_tensor())

    def _prepare(self, corpus: Corpus, table: TermCounts) -> Corpus:
        members = corpus.membership
        lengths = None if table.lengths is None else members @ table.lengths
        pooled = table._replace(counts=members @ table.counts, lengths=lengths)
        matrix, evidence = self._weigh_table(pooled)
        if evidence is not None:  # A text's words share its evidence.
            texts = matrix.tocoo().row
            evidence = (matrix.data / matrix.sum(axis=1)[texts])[:, None] * evidence[texts]
        return Corpus(
            items=matrix.indices.astype(np.int32),
            weights=self._document_weight * matrix.data,
            offsets=matrix.indptr.astype(np.int64),
            labels=corpus.labels,
            item_labels=np.full(matrix.nnz, UNKNOWN, dtype=np.int32),
            rows=np.repeat(corpus.rows[corpus.offsets[:-1]], np.diff(matrix.indptr)),
            evidence=evidence,
        )

    def call(self, items: Any, weights: tf.Tensor, training: bool = False) -> tf.Tensor:
        if not self.hidden_units or under_xla():
            return super().call(items, weights, training)
        # The hidden layers run once for each distinct word of the batch.
        words, repeats = tf.unique(tf.reshape(items, [-1]))
        logits = super().call(words[None], weights, training)[0]
        return tf.gather(logits, tf.reshape(repeats, tf.shape(items)))

    def _project(self, items: Any, weights: tf.Tensor, table: tf.Variable) -> tf.Tensor:
        return tf.gather(table, items)
