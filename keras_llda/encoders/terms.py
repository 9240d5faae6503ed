"""What the two text encoders share: a vocabulary and TF-IDF weights."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import keras
import numpy as np
import tensorflow as tf
from scipy import sparse

from keras_llda.data.corpus import Corpus
from keras_llda.encoders.base import LinearEncoder
from keras_llda.encoders.copies import Copies
from keras_llda.encoders.counting import TermCounts, count_terms
from keras_llda.encoders.privacy import hide, private_terms
from keras_llda.encoders.tokenizer import (
    HASH_MARK,
    hashed,
    is_word,
    terms_of,
    tokenize,
    with_phrases,
)
from keras_llda.encoders.vocabulary import choose_vocabulary, most_terms, pool_terms, select_terms
from keras_llda.errors import InputError

# Texts under this many characters gain from pairs of words and from stems; longer ones do not.
_SHORT_TEXT = 300


def count_corpus_terms(
    corpus: Corpus, vocabulary: Sequence[str] | None, phrases: bool = True
) -> TermCounts:
    """Counts the candidate terms of each text: its words, and for short texts its phrases."""
    if corpus.items.dtype != object or corpus.items.ndim != 1:
        raise InputError(f"The items must be texts. Received: {corpus.items.dtype} values")
    is_short = np.median([len(text) for text in corpus.items if text] or [0]) < _SHORT_TEXT
    return count_terms(corpus.items, phrases=bool(phrases and is_short and vocabulary is None))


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
            long list. A line such as "#1234" is the hash of a word.
        num_topics: K.
        phrases: Whether the terms include pairs of words and stems.
        **kwargs: `hidden_units`, and the arguments of any layer.
    """

    first_term = 0  # its row in the kernel

    def __init__(self, terms: str, num_topics: int, phrases: bool = False, **kwargs: Any) -> None:
        vocabulary = np.array(terms.split("\n"), dtype=object)
        super().__init__(self.first_term + len(vocabulary), num_topics, **kwargs)
        self.terms = vocabulary
        self.phrases = phrases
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
        hidden_units: Sequence[int] = (),
    ) -> Self:
        """Chooses the terms from a corpus of raw texts, or takes the words in `vocabulary`.

        A chosen word that only one document has is kept as a hash.
        """
        table = count_corpus_terms(corpus, vocabulary)
        encoder = cls._from_terms(corpus, table, num_topics, vocabulary, hidden_units)
        return encoder._for_storing(corpus, table, vocabulary)

    @classmethod
    def _from_terms(
        cls,
        corpus: Corpus,
        table: TermCounts,
        num_topics: int,
        vocabulary: Sequence[str] | None,
        hidden_units: Sequence[int],
        required: Sequence[str] = (),
        **options: Any,
    ) -> Self:
        terms, idf = choose_vocabulary(
            pool_terms(corpus, table), bool(corpus.supervised.any()), vocabulary, required
        )
        if vocabulary is None:
            terms, idf = terms[: most_terms(num_topics)], idf[: most_terms(num_topics)]
        phrases = not is_word(terms).all()
        encoder = cls("\n".join(terms), num_topics, phrases, hidden_units=hidden_units, **options)
        encoder.idf.assign(idf)
        return encoder

    def _for_storing(
        self, corpus: Corpus, table: TermCounts, vocabulary: Sequence[str] | None
    ) -> Self:
        """Returns a copy that does not show the private terms of `corpus`."""
        public = list(itertools.chain.from_iterable(terms_of(vocabulary or ())))
        is_private = private_terms(self.terms, corpus, table, Copies(corpus).documents, public)
        return self._with_vocabulary(*hide(self.terms, is_private))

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

    def prepare(self, corpus: Corpus) -> Corpus:
        return self._prepare(corpus, count_terms(corpus.items, self.phrases, self.terms))

    def _prepare(self, corpus: Corpus, table: TermCounts) -> Corpus:
        raise NotImplementedError

    def _weigh(self, terms: tf.Tensor, counts: tf.Tensor, texts: tf.Tensor, n: Any) -> tf.Tensor:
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
    def _is_word(self) -> np.ndarray:
        return is_word(self.terms)

    def _weigh_table(self, table: TermCounts) -> tuple[sparse.csr_array, np.ndarray | None]:
        """Returns the weights of the known terms, [texts, terms], and each text's evidence."""
        matrix = select_terms(table, self.terms)
        found = matrix.indices, matrix.data, matrix.tocoo().row
        weights = self._weigh(*found, matrix.shape[0]).numpy()
        evidence = None if table.lengths is None else self._evidence(*found, table.lengths).numpy()
        return sparse.csr_array((weights, matrix.indices, matrix.indptr), matrix.shape), evidence

    def _weigh_texts(self, texts: tf.Tensor) -> Bags:
        """Reads each row of `texts`, [rows, texts], as one text."""
        num_rows, width = tf.unstack(tf.shape(texts, tf.int64), 2)
        words = tokenize(tf.reshape(texts, [-1]))
        lengths = tf.reduce_sum(tf.reshape(words.row_lengths(), [num_rows, width]), axis=1)
        tokens = with_phrases(words) if self.phrases else words
        ids = self._look_up(tokens.flat_values)
        keys = tokens.value_rowids() // tf.maximum(width, 1) * len(self.terms) + ids
        known = tf.where(ids >= 0)[:, 0]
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

    def _look_up(self, tokens: tf.Tensor) -> tf.Tensor:
        """Returns each token's id, or −1."""
        ids = self.lookup.lookup(tokens)
        if not self._has_hashes:
            return ids
        return tf.where(ids >= 0, ids, self.lookup.lookup(hashed(tokens)))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "terms": "\n".join(self.terms), "phrases": self.phrases}
