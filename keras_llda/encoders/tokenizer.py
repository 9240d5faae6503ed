"""Splits texts into terms with TensorFlow ops, so that training and serving cannot differ."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
import tensorflow_text as tf_text
from scipy import sparse

_EMOJI = r"\x{1F300}-\x{1FAFF}\x{2600}-\x{27BF}"
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\x{30FC}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_REWRITES = (
    (rf"[^\p{{L}}\p{{M}}\p{{N}}{_EMOJI} \n]+", " "),
    (rf"[{_EMOJI}]|[{_UNSPACED}]+", r" \0 "),
    # Scripts without spaces become overlapping pairs of characters: ABC → A AB BC C.
    (rf"[{_UNSPACED}]\p{{M}}*", r"\0 \0"),
)
_STEM_LENGTH = 5
_STEM_MARK = "*"
_CHUNK_ROWS = 4096


class TermCounts(NamedTuple):
    terms: np.ndarray  # the distinct terms, as strings
    counts: sparse.csr_array  # [texts, terms]


def tokenize(texts: tf.Tensor, phrases: bool = False) -> tf.RaggedTensor:
    """Returns the case-folded words of each of a vector of texts.

    With `phrases`, also each pair of neighbours ("black hole") and each word's stem ("gravi*"),
    which give a short text more evidence.
    """
    # Invalid bytes would stick to the words beside them.
    texts = tf_text.case_fold_utf8(tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8"))
    for pattern, rewrite in _REWRITES:
        texts = tf.strings.regex_replace(texts, pattern, rewrite)
    words = tf.strings.split(texts)
    if not phrases:
        return words
    is_long = tf.strings.length(words, unit="UTF8_CHAR") >= _STEM_LENGTH
    stems = tf.strings.substr(tf.ragged.boolean_mask(words, is_long), 0, _STEM_LENGTH, "UTF8_CHAR")
    return tf.concat([words, tf.strings.ngrams(words, 2), stems + _STEM_MARK], axis=1)


def is_word(terms: Iterable[str]) -> np.ndarray:
    """Tells plain words from the pairs and stems that `phrases` adds."""
    return np.array([" " not in term and term[-1] != _STEM_MARK for term in terms], dtype=bool)


def as_tensor(texts: Iterable[str | bytes]) -> tf.Tensor:
    # TensorFlow refuses the lone surrogates that a Python string may hold.
    encoded = [text.encode(errors="replace") if isinstance(text, str) else text for text in texts]
    return tf.constant(encoded, tf.string)


def count_terms(texts: np.ndarray, phrases: bool = False, known: Any = None) -> TermCounts:
    """Tokenises each text once, and counts every term in it, or those in the table `known`."""
    numbers: dict[bytes, int] = {}
    chunks = []
    for start in range(0, len(texts), _CHUNK_ROWS):
        terms = tokenize(as_tensor(texts[start : start + _CHUNK_ROWS]), phrases)
        if known is not None:
            terms = tf.ragged.boolean_mask(terms, known.lookup(terms) >= 0)
        distinct, positions = tf.unique(terms.flat_values)
        ids = np.array([numbers.setdefault(t, len(numbers)) for t in distinct.numpy()], np.int32)
        chunk = sparse.csr_array(
            (
                np.ones(len(positions), np.float32),
                ids[positions.numpy()],
                terms.row_splits.numpy().astype(np.int32),
            ),
            shape=(int(terms.nrows()), len(numbers)),
        )
        chunk.sum_duplicates()
        chunks.append(chunk)
    for chunk in chunks:
        chunk.resize((chunk.shape[0], len(numbers)))
    names = np.array([term.decode() for term in numbers], dtype=object)
    return TermCounts(names, sparse.vstack(chunks, format="csr"))
