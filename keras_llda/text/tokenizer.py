"""Splits texts into terms with TensorFlow ops, so that training and serving cannot differ."""

import functools
import itertools
from collections.abc import Callable, Iterable

import numpy as np
import tensorflow as tf
import tensorflow_text as tf_text

from keras_llda.distribute.forks import check_not_forked
from keras_llda.text.patterns import PATTERNS, WORD_CHARACTERS, Rewrites
from keras_llda.text.rules import CURRENT_RULES, NGRAM_MARK, WordRules

STEM_LENGTH = 5
STEM_MARK = "*"
_NGRAM_LENGTH = 3
# The words that have n-grams. A code or a number is not like another for sharing a few characters.
_SPELT_WORD = r"\PN{3,30}"
HASH_MARK = "#"
# So many that an unknown word hardly ever meets a stored one.
_HASHES = 2**40
_ALL_HASHES = 2**63 - 1
# A whole word may have punctuation after it, or on both sides.
_MARGINS = (f"[^{WORD_CHARACTERS}]+$", f"^[^{WORD_CHARACTERS}]+")

PartsOf = Callable[[tf.Tensor], tf.RaggedTensor]


def tokenize(texts: tf.Tensor, rules: WordRules = CURRENT_RULES) -> tf.RaggedTensor:
    """Returns the case-folded words of each of a vector of texts."""
    return words_in(without_markup(texts, rules), rules)


def without_markup(texts: tf.Tensor, rules: WordRules) -> tf.Tensor:
    """Leaves the prose of HTML and the like."""
    return _rewritten(_valid(texts), PATTERNS[rules.version].markup)


def words_in(prose: tf.Tensor, rules: WordRules) -> tf.RaggedTensor:
    """As `tokenize`, for texts without markup."""
    split = _split_around_whole_words if rules.whole_words else _split
    words = split(folded(prose), rules)
    if not rules.stop_words:
        return words
    is_kept = words.with_values(~_is_among(words.values, rules.stop_words))
    return tf.ragged.boolean_mask(words, is_kept)


def folded(texts: tf.Tensor) -> tf.Tensor:
    return tf_text.case_fold_utf8(_valid(texts))


def _valid(texts: tf.Tensor) -> tf.Tensor:
    """Replaces invalid bytes, which would stick to the words beside them."""
    check_not_forked()
    return tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8")


def _rewritten(texts: tf.Tensor, rewrites: Rewrites) -> tf.Tensor:
    for pattern, rewrite in rewrites:
        texts = tf.strings.regex_replace(texts, pattern, rewrite)
    return texts


def _split(texts: tf.Tensor, rules: WordRules) -> tf.RaggedTensor:
    return tf.strings.split(_rewritten(texts, PATTERNS[rules.version].words))


def _split_around_whole_words(texts: tf.Tensor, rules: WordRules) -> tf.RaggedTensor:
    """Cuts at the punctuation that no word has, and splits the pieces that are no whole words."""
    symbols = "".join(rf"\x{{{ord(symbol):x}}}" for symbol in rules.symbols)
    pieces = tf.strings.split(_rewritten(texts, ((f"[^{WORD_CHARACTERS}{symbols}]+", " "),)))
    found = pieces.values
    for margin in _MARGINS:
        trimmed = tf.strings.regex_replace(found, margin, "")
        found = tf.where(_is_among(found, rules.whole_words), found, trimmed)
    is_whole = _is_among(found, rules.whole_words)
    parts = _split(tf.where(is_whole, "", pieces.values), rules)
    words = tf.concat([_one_or_none(found, is_whole), parts], axis=1)
    return pieces.with_values(words).merge_dims(1, 2)


def _one_or_none(strings: tf.Tensor, is_kept: tf.Tensor) -> tf.RaggedTensor:
    """Returns a row for each string, which is empty unless it is kept."""
    lengths = tf.cast(is_kept, tf.int64)
    return tf.RaggedTensor.from_row_lengths(strings[is_kept], lengths, validate=False)


def _is_among(strings: tf.Tensor, words: frozenset[str]) -> tf.Tensor:
    """Searches sorted hashes, as a lookup table would need a layer to own it."""
    hashes, known = tf.strings.to_hash_bucket_fast(strings, _ALL_HASHES), _sorted_hashes(words)
    return tf.searchsorted(known, hashes, "right") > tf.searchsorted(known, hashes, "left")


@functools.lru_cache(maxsize=8)
def _sorted_hashes(words: frozenset[str]) -> np.ndarray:
    with tf.init_scope():
        return np.sort(tf.strings.to_hash_bucket_fast(as_tensor(words), _ALL_HASHES).numpy())


def terms_from(words: tf.RaggedTensor, phrases: bool, rules: WordRules) -> tf.RaggedTensor:
    """Returns each text's words, and then the terms that give a short text more evidence.

    With `phrases`, those are its pairs of neighbours ("black hole") and its words' stems.
    """
    kinds = [words, tf.strings.ngrams(words, 2)] if phrases else [words]
    for parts_of in word_parts(phrases, rules):
        kinds.append(words.with_values(parts_of(words.values)).merge_dims(1, 2))
    return tf.concat(kinds, axis=1)


def word_parts(phrases: bool, rules: WordRules) -> list[PartsOf]:
    """Returns the functions that cut words into shorter terms."""
    return [parts_of for parts_of, wanted in ((stems, phrases), (ngrams, rules.ngrams)) if wanted]


def stems(words: tf.Tensor) -> tf.RaggedTensor:
    """Returns a row for each word: "gravi*" for "gravity", and nothing for a short one."""
    is_long = tf.strings.length(words, unit="UTF8_CHAR") >= STEM_LENGTH
    starts = tf.strings.substr(words, 0, STEM_LENGTH, "UTF8_CHAR")
    return _one_or_none(starts + STEM_MARK, is_long)


def ngrams(words: tf.Tensor) -> tf.RaggedTensor:
    """Returns a row for each word: <ca, car, ard and rd> for "card", each after `NGRAM_MARK`."""
    bounded = tf.where(tf.strings.regex_full_match(words, _SPELT_WORD), "<" + words + ">", "")
    characters = tf.strings.unicode_split(bounded, "UTF-8")
    return NGRAM_MARK + tf.strings.ngrams(characters, _NGRAM_LENGTH, separator="")


def hashed(words: tf.Tensor) -> tf.Tensor:
    """Returns the terms that stand for words which a model must not spell out."""
    return HASH_MARK + tf.strings.as_string(tf.strings.to_hash_bucket_fast(words, _HASHES))


def terms_of(texts: Iterable[str], rules: WordRules = CURRENT_RULES) -> list[list[str]]:
    """Returns what `tokenize` does, as Python's strings."""
    tokens = tokenize(as_tensor(texts), rules)
    terms = [term.decode() for term in tokens.flat_values.numpy()]
    return [terms[start:end] for start, end in itertools.pairwise(tokens.row_splits.numpy())]


def ngrams_of(words: Iterable[str]) -> set[str]:
    """Returns the n-grams that any of the words has."""
    return {term.decode() for term in tf.unique(ngrams(as_tensor(words)).values).y.numpy()}


def stems_of(word: str) -> list[str]:
    """Returns the shorter terms that `tokenize` may add for a word."""
    root = [word[:2]] if len(word) > 2 and "\uac00" <= word[0] <= "\ud7a3" else []
    return root + [word[:STEM_LENGTH] + STEM_MARK] * (len(word) >= STEM_LENGTH)


def is_word(terms: Iterable[str]) -> np.ndarray:
    """Tells plain words from pairs, stems and n-grams."""
    return np.array([" " not in term and term[STEM_LENGTH:] != STEM_MARK for term in terms], bool)


def as_bytes(texts: Iterable[str | bytes]) -> list[bytes]:
    # TensorFlow refuses the lone surrogates that a Python string may hold.
    return [text.encode(errors="replace") if isinstance(text, str) else text for text in texts]


def as_tensor(texts: Iterable[str | bytes]) -> tf.Tensor:
    return tf.constant(as_bytes(texts), tf.string)
