"""What the two text encoders share: a vocabulary and TF-IDF weights."""

import dataclasses
import functools
import itertools
import zlib
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, Self

import keras
import numpy as np
import pandas as pd
import tensorflow as tf
from scipy import sparse
from scipy.special import softmax

from keras_llda.common.plan import Plan
from keras_llda.data.corpus import Corpus
from keras_llda.data.noise import pool_terms, without_noise
from keras_llda.data.privacy import hide, private_terms
from keras_llda.encoders.linear import LinearEncoder
from keras_llda.text.counting import Lexicon, TermCounts, look_up
from keras_llda.text.rules import VERSION, WordRules, is_ngram
from keras_llda.text.tokenizer import HASH_MARK, hashed, is_word, terms_from, terms_of, tokenize
from keras_llda.text.vocabulary import MOST_TERMS, choose_vocabulary, most_terms, select_terms

_RIDGE = 1.0
# A text without any other known term needs so many n-grams, as a few may match by chance.
_FEWEST_NGRAMS = 3


def take_terms(table: np.ndarray, num_terms: int, sources: np.ndarray) -> np.ndarray:
    """Rearranges a table's last `num_terms` rows, with zeros where `sources` is −1."""
    others, by_term = np.split(table, [len(table) - num_terms])
    taken = by_term[sources]
    taken[sources < 0] = 0
    return np.concatenate([others, taken])


class Bags(NamedTuple):
    """The distinct known terms of some texts, a row each."""

    ids: tf.RaggedTensor
    weights: tf.RaggedTensor
    spellings: tf.RaggedTensor  # as in the text, where the vocabulary has only a hash
    evidence: tf.Tensor


class TermEncoder(LinearEncoder):
    """A linear encoder with a row of logits for each term. Make one with `from_corpus`.

    Args:
        terms: The vocabulary, one term a line. Keras handles one long string far faster than a
            long list. A line such as "#1234" is the hash of a word, and one that begins with a
            space is a character n-gram.
        num_topics: K.
        phrases: Whether the terms include pairs of words and stems.
        rules: The version of the tokeniser's rules. By default, the latest.
        whole_words: Case-folded words that are not split at their punctuation.
        stop_words: Case-folded words that are skipped.
        **kwargs: `hidden_units`, and the arguments of any layer.
    """

    terms: np.ndarray
    phrases: bool
    sharpness = 4.0
    first_term = 0  # its row in the kernel
    # [terms, dimensions], with 0 where a term has none. Only the start uses them.
    word_vectors: np.ndarray | None = None

    def __init__(
        self,
        terms: str,
        num_topics: int,
        phrases: bool = False,
        *,
        rules: int = VERSION,
        whole_words: Collection[str] = (),
        stop_words: Collection[str] = (),
        **kwargs: Any,
    ) -> None:
        vocabulary = np.array(terms.split("\n"), dtype=object)
        super().__init__(self.first_term + len(vocabulary), num_topics, **kwargs)
        self.terms = vocabulary
        self.phrases = phrases
        own_words = {"whole_words": frozenset(whole_words), "stop_words": frozenset(stop_words)}
        self.word_rules = WordRules(rules, None, **own_words).for_terms(vocabulary)
        self.has_sparse_gradients = not self.hidden_units
        self._vocabulary_hash = zlib.crc32(terms.encode()) + self.items_are_words
        self._has_hashes = HASH_MARK in terms
        self.item_spec = tf.TensorSpec([], tf.string)
        with tf.init_scope():
            self.lookup = tf.lookup.StaticHashTable(
                tf.lookup.KeyValueTensorInitializer(
                    vocabulary, tf.range(len(vocabulary), dtype=tf.int64), tf.string, tf.int64
                ),
                default_value=-1,
            )
        self.idf = self._add_table("idf", (len(vocabulary),), "ones", trainable=False)

    @classmethod
    def from_corpus(
        cls,
        corpus: Corpus,
        num_topics: int,
        *,
        vocabulary: Sequence[str] | None = None,
        stop_words: Sequence[str] | None = None,
        hidden_units: Sequence[int] = (),
    ) -> Self:
        """Chooses the terms from a corpus of raw texts, or takes the words in `vocabulary`.

        `stop_words` and the words of addresses and boilerplate are left out. A word that only one
        document has is kept as a hash.
        """
        corpus = without_noise(corpus.raw._skipping(stop_words), vocabulary)
        encoder = cls._from_terms(corpus, num_topics, vocabulary, hidden_units=hidden_units)
        return encoder._for_storing(corpus, vocabulary)

    @classmethod
    def _from_terms(
        cls,
        corpus: Corpus,
        num_topics: int,
        vocabulary: Sequence[str] | None = None,
        required: Sequence[str] = (),
        **options: Any,
    ) -> Self:
        """Takes a corpus from `without_noise`. The words `required` stay if they occur."""
        is_labelled = bool(corpus.supervised.any())
        table = pool_terms(corpus)
        terms, idf = choose_vocabulary(table, is_labelled, vocabulary, required)
        if vocabulary is None:
            terms, idf = terms[: most_terms(num_topics)], idf[: most_terms(num_topics)]
        phrases = not is_word(terms).all()
        encoder = cls("\n".join(terms), num_topics, phrases, **table.rules.get_config(), **options)
        encoder.idf.assign(idf)
        return encoder

    def _for_storing(self, corpus: Corpus, vocabulary: Collection[str] | None = None) -> Self:
        """Returns a copy that does not show the private terms of `corpus`."""
        public = list(itertools.chain.from_iterable(terms_of(vocabulary or ())))
        return self._with_vocabulary(*hide(self.terms, private_terms(self.terms, corpus, public)))

    def m_step(self, sums: np.ndarray, covariance: np.ndarray, plan: Plan) -> np.ndarray:
        """Naive Bayes on TF-IDF weights: f = ln β, the case in which Logistic LDA is LDA."""
        seen = np.count_nonzero(sums.any(axis=1))
        # Each topic is scaled to a mean of 1, so smoothing favours neither small nor large ones.
        counts = sums * (seen / np.maximum(sums.sum(axis=0), 1e-12))
        # In place, as these are the largest tables of a training.
        counts += np.float32(plan.smoothing) * self._smoothing_shares(counts, plan)
        logits = np.log(counts, out=counts)
        logits -= logits.mean(axis=1, keepdims=True)
        # Terms are not independent, and at full strength they would leave context no say.
        logits *= 0.5
        return logits

    def _smoothing_shares(self, counts: np.ndarray, plan: Plan) -> np.ndarray | int:
        """Smooths a term towards the topics of the words whose vectors are like its own.

        That is a ridge regression of the plain estimate on the vectors, in which rare words count
        for little. The shares have a mean of 1.
        """
        if self.word_vectors is None:
            return 1
        rows = np.flatnonzero(self.word_vectors.any(axis=1))
        vectors, smoothing = self.word_vectors[rows], np.float32(plan.smoothing)
        own = counts[rows] + smoothing
        logits = np.log(own) - np.log(own).mean(axis=1, keepdims=True)
        weighted = vectors * (1 - smoothing / own.mean(axis=1))[:, None]
        gram = weighted.T @ vectors + _RIDGE * np.eye(vectors.shape[1], dtype=np.float32)
        predicted = vectors @ np.linalg.solve(gram, weighted.T @ logits)
        shares = np.ones_like(counts)
        shares[rows] = self.num_outputs * softmax(plan.vector_weight * predicted, axis=1)
        return shares

    def _other_starts(self) -> list[tuple[str, float]]:
        has_vectors = self.dimensions or self.word_vectors is not None
        weights = (0.4, 2.5) if has_vectors else ()
        return super()._other_starts() + [("vector_weight", weight) for weight in weights]

    def _grown(self, corpus: Corpus) -> Self:
        assert corpus.terms is not None
        # A hashed word that the new documents have is judged anew, and hidden again if it is rare.
        _, spelt = look_up(corpus.terms.terms, self.terms)
        terms, idf = choose_vocabulary(pool_terms(corpus), bool(corpus.supervised.any()))
        most = 2 * min(MOST_TERMS, most_terms(self.num_outputs))
        new = np.flatnonzero(~pd.Index(terms).isin(spelt))[: max(most - len(spelt), 0)]
        spelt_out = self._with_vocabulary(spelt, np.arange(len(spelt)))
        return spelt_out._with_terms(terms[new], idf[new])

    def _with_terms(self, terms: np.ndarray, idf: np.ndarray) -> Self:
        """Returns a copy with further terms, which lean towards no topic."""
        sources = np.concatenate([np.arange(len(self.terms)), np.full(len(terms), -1)])
        copy = self._with_vocabulary(np.concatenate([self.terms, terms]), sources)
        copy.idf.assign(np.concatenate([self.idf.numpy(), idf]))
        return copy

    def _with_vocabulary(self, terms: np.ndarray, sources: np.ndarray) -> Self:
        """Returns a copy whose term i has the weights of our term `sources[i]`, or none for −1."""
        copy = type(self).from_config(self.get_config() | {"terms": "\n".join(terms)})
        for old, new in zip(self.weights, copy.weights, strict=True):
            has_terms = any(old is table for table in self._term_tables)
            new.assign(take_terms(old.numpy(), len(self.terms), sources) if has_terms else old)
        return copy

    @property
    def _term_tables(self) -> list[keras.Variable]:
        """The weights whose last rows are the terms'."""
        return [self.idf, self.kernel, *([self.hidden_kernel] if self.hidden_units else [])]

    def _read(self, corpus: Corpus) -> Corpus:
        if corpus.terms is not None and corpus.terms.rules.covers(self.word_rules):
            return corpus
        terms = self._lexicon.count(corpus.items, self.phrases, self.word_rules)
        return dataclasses.replace(corpus, terms=terms)

    def _weigh(
        self, terms: tf.Tensor, counts: tf.Tensor, texts: tf.Tensor, n: int | tf.Tensor
    ) -> tf.Tensor:
        """(1 + ln count) · idf, scaled to unit length within each of the `n` texts."""
        weights = (1 + tf.math.log(counts)) * tf.gather(self.idf.value, terms)
        lengths = tf.sqrt(tf.math.unsorted_segment_sum(tf.square(weights), texts, n))
        return weights / tf.gather(lengths, texts)

    def _evidence(
        self, terms: tf.Tensor, counts: tf.Tensor, texts: tf.Tensor, lengths: tf.Tensor
    ) -> tf.Tensor:
        """Returns the three sums of `ops.evidence`, for texts of `lengths` words."""
        rarities = tf.gather(self.idf.value, terms) / tf.reduce_max(self.idf.value)
        words = counts * tf.cast(tf.gather(self._is_word, terms), tf.float32)
        by_term = tf.stack([rarities, words * rarities, -words], axis=1)
        sums = tf.math.unsorted_segment_sum(by_term, texts, tf.size(lengths))
        return sums + tf.cast(lengths, tf.float32)[:, None] * [0, 0, 1]

    @functools.cached_property
    def _lexicon(self) -> Lexicon:
        return Lexicon(self.terms)

    @functools.cached_property
    def _is_word(self) -> np.ndarray:
        return is_word(self.terms)

    @functools.cached_property
    def _worth(self) -> np.ndarray:
        """What each term adds towards `_FEWEST_NGRAMS`."""
        return np.where(is_ngram(self.terms), 1, _FEWEST_NGRAMS).astype(np.int32)

    def _weigh_table(self, table: TermCounts | None) -> tuple[sparse.csr_array, np.ndarray | None]:
        """Returns the weights of the known terms, [texts, terms], and each text's evidence."""
        assert table is not None
        matrix = select_terms(table, self.terms)
        if self.word_rules.ngrams:
            matrix.data *= np.repeat(matrix @ self._worth >= _FEWEST_NGRAMS, np.diff(matrix.indptr))
            matrix.eliminate_zeros()
        found = matrix.indices, matrix.data, matrix.tocoo().row
        weights = self._weigh(*found, matrix.shape[0]).numpy()
        weighted = sparse.csr_array((weights, matrix.indices, matrix.indptr), matrix.shape)
        if table.lengths is None:
            return weighted, None
        # As `_evidence`, without a row for each occurrence.
        rarities = self.idf.numpy() / self.idf.numpy().max()
        words = self._is_word.astype(np.float32)
        sums = matrix.sign() @ rarities, matrix @ (words * rarities), table.lengths - matrix @ words
        return weighted, np.stack(sums, axis=1, dtype=np.float32)

    def _weigh_texts(self, texts: tf.Tensor) -> Bags:
        """Reads each row of `texts`, [rows, texts], as one text."""
        num_rows, width = tf.unstack(tf.shape(texts, tf.int64), 2)
        words = tokenize(tf.reshape(texts, [-1]), self.word_rules)
        lengths = tf.reduce_sum(tf.reshape(words.row_lengths(), [num_rows, width]), axis=1)
        tokens = terms_from(words, self.phrases, self.word_rules)
        ids = self._look_up(tokens.flat_values)
        token_rows = tokens.value_rowids() // tf.maximum(width, 1)
        known = tf.where(self._is_evidence(ids, token_rows, num_rows))[:, 0]
        keys = token_rows * len(self.terms) + ids
        keys, positions, counts = tf.unique_with_counts(tf.gather(keys, known))
        firsts = tf.math.unsorted_segment_min(known, positions, tf.size(keys))
        rows, terms = keys // len(self.terms), tf.cast(keys % len(self.terms), tf.int32)
        found = terms, tf.cast(counts, tf.float32), rows
        ragged = tf.RaggedTensor.from_value_rowids(terms, rows, num_rows, validate=False)
        return Bags(
            ragged,
            ragged.with_values(self._weigh(*found, num_rows)),
            ragged.with_values(tf.gather(tokens.flat_values, firsts)),
            self._evidence(*found, lengths),
        )

    def _is_evidence(self, ids: tf.Tensor, rows: tf.Tensor, num_rows: tf.Tensor) -> tf.Tensor:
        """Marks the known tokens, unless their row has only a few n-grams."""
        if not self.word_rules.ngrams:
            return ids >= 0
        worth = tf.where(ids >= 0, tf.gather(self._worth, tf.maximum(ids, 0)), 0)
        is_enough = tf.math.unsorted_segment_sum(worth, rows, num_rows) >= _FEWEST_NGRAMS
        return (ids >= 0) & tf.gather(is_enough, rows)

    def _look_up(self, tokens: tf.Tensor) -> tf.Tensor:
        """Returns each token's id, or −1."""
        ids = self.lookup.lookup(tokens)
        if not self._has_hashes:
            return ids
        return tf.where(ids >= 0, ids, self.lookup.lookup(hashed(tokens)))

    def get_config(self) -> dict[str, object]:
        return {
            **super().get_config(),
            "terms": "\n".join(self.terms),
            "phrases": self.phrases,
            **self.word_rules.get_config(),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """An encoder that was saved without naming its rules has the first ones."""
        return super().from_config({"rules": 1} | config)
