"""The words of a text as its items."""

import numpy as np
import tensorflow as tf
from scipy import sparse
from sklearn.preprocessing import normalize

from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.encoders.em import Features
from keras_llda.encoders.terms import TermEncoder
from keras_llda.layers.base import serializable, under_xla
from keras_llda.models.inputs import Defaults, Items
from keras_llda.text.rules import NGRAM_MARK


@serializable
class WordEncoder(TermEncoder):
    """Makes each distinct word of a document an item, weighted by TF-IDF, with its own logits.

    The model takes raw text, shaped [documents, 1]. Several texts in a row are read as one.

    f(word) = kernel[word]. The words' weights are ∝ (1 + ln count) · idf, and have length 5.
    A short text's pairs, stems and trigrams are items too.

    Example:
        >>> corpus = keras_llda.Corpus.from_rows(["red red wine", "red star"], labels=[0, 1])
        >>> encoder = keras_llda.encoders.WordEncoder.from_corpus(corpus, num_topics=2)
        >>> encoder.preprocess(tf.constant([["Wine, wine"]]), tf.ones([1, 1])).weights.numpy()
        array([[5.]], dtype=float32)
    """

    # More updates would let a text's commonest topic drown the few words that tell it apart.
    defaults_with_labels = Defaults(smoothing=0.5, concentration=1.0, iterations=1)
    items_are_words = True
    # The length of a document's vector of word weights. At 5, a short text's words weigh about 1
    # each, and a long text's evidence grows only with the square root of its length.
    _document_weight = 5.0

    def preprocess(self, items: tf.Tensor, weights: tf.Tensor) -> Items:
        if items.dtype != tf.string:
            return Items(items, weights)
        bags = self._weigh_texts(tf.where(weights > 0, items, ""))
        weights = self._document_weight * bags.weights.to_tensor()
        parts = tf.math.divide_no_nan(weights, tf.reduce_sum(weights, axis=1, keepdims=True))
        evidence = parts[..., None] * bags.evidence[:, None]
        words = tf.strings.regex_replace(bags.spellings.to_tensor(), f"^{NGRAM_MARK}.*", "")
        return Items(bags.ids.to_tensor(), weights, evidence, words)

    def _prepare(self, corpus: Corpus) -> Corpus:
        members, table = corpus.membership, corpus.terms
        assert table is not None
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
            label_sets=corpus.label_sets,
        )

    def features(self, corpus: Corpus) -> Features:
        documents = self._word_matrix(corpus)
        no_rows = documents[:0]  # A word has no label of its own, and is never clustered.
        return Features(normalize(documents), no_rows.__getitem__)

    def _word_matrix(self, corpus: Corpus) -> sparse.csr_array:
        """The weights of a prepared corpus, [documents, terms]."""
        shape = corpus.num_documents, len(self.terms)
        return sparse.csr_array((corpus.weights, corpus.items, corpus.offsets), shape)

    def call(self, items: tf.Tensor, weights: tf.Tensor, training: bool = False) -> tf.Tensor:
        if not self.hidden_units or under_xla():
            return super().call(items, weights, training)
        # The hidden layers run once for each distinct word of the batch.
        words, repeats = tf.unique(tf.reshape(items, [-1]))
        logits = super().call(words[None], weights, training)[0]
        return tf.gather(logits, tf.reshape(repeats, tf.shape(items)))

    def _project(self, items: tf.Tensor, weights: tf.Tensor, table: tf.Variable) -> tf.Tensor:
        return tf.gather(table, items)
