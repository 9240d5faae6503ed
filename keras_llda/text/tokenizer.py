"""Splits texts into terms with TensorFlow ops, so that training and serving cannot differ."""

import itertools
from collections.abc import Iterable

import numpy as np
import tensorflow as tf
import tensorflow_text as tf_text

from keras_llda.distribute.forks import check_not_forked

# Every saved model depends on these rules. They are in RE2's syntax.
_EMOJI = r"\x{1F000}-\x{1FAFF}\x{2600}-\x{27BF}\x{231A}\x{231B}\x{23E9}-\x{23FA}\x{2B50}\x{2B55}"
_FLAG = r"[\x{1F1E6}-\x{1F1FF}]{2}"
# Skin tones, keycaps, Arabic's tatweel, and the vowel marks that Arabic and Hebrew mostly omit.
_OPTIONAL = (
    r"\x{1F3FB}-\x{1F3FF}\x{20E3}\x{640}\x{610}-\x{61A}\x{64B}-\x{65F}\x{670}\x{6D6}-\x{6ED}"
    r"\x{591}-\x{5BD}\x{5BF}\x{5C1}\x{5C2}\x{5C4}\x{5C5}\x{5C7}"
)
_SOUTHEAST_ASIAN = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
# Thai and Lao write some vowels as letters of their own, before or after their consonant.
_VOWEL_BEFORE = r"\x{E40}-\x{E44}\x{EC0}-\x{EC4}"
_VOWEL_AFTER = r"\x{E30}\x{E32}\x{E45}\x{EB0}\x{EB2}"
_RUNS = (
    r"(?:\p{Han}\p{M}*)+",
    r"\p{Hiragana}[\p{Hiragana}\x{30FC}\p{M}]*",
    r"[\p{Katakana}\x{30FC}]+",
    rf"[{_SOUTHEAST_ASIAN}]+",
)
_REWRITES = (
    (rf"[{_OPTIONAL}]+", ""),
    # Letters that are written for one another: Turkish's two i's, and alef with or without hamza.
    (r"i\x{307}|\x{131}", "i"),
    (r"[\x{623}\x{625}\x{671}]", "\u0627"),
    (rf"[^\p{{L}}\p{{M}}\p{{N}}{_EMOJI} \n]+", " "),
    ("|".join([_FLAG, f"[{_EMOJI}]", *_RUNS]), r" \0 "),
    (r"(?:^|[ \n])\p{M}+", " "),
    # Without spaces, words are mostly one or two characters: ABC → A AB B BC C.
    (r"\p{Han}\p{M}*", r"\0< \0 >\0"),
    (r" \p{Han}\p{M}*<| >\p{Han}\p{M}*( )|[<>]", r"\1"),
    # Where a character is only a sound, pairs alone: ABC → A AB BC C.
    (
        rf"[{_VOWEL_BEFORE}]?[{_SOUTHEAST_ASIAN}\p{{Hiragana}}][\p{{M}}{_VOWEL_AFTER}]*",
        r"\0 \0",
    ),
    # Korean joins endings to a root that is mostly two syllables: ABCD → AB ABCD.
    (r"(\p{Hangul}{2})\p{Hangul}+", r" \1 \0"),
)
STEM_LENGTH = 5
STEM_MARK = "*"
HASH_MARK = "#"
# So many that an unknown word hardly ever meets a stored one.
_HASHES = 2**40


def tokenize(texts: tf.Tensor, phrases: bool = False) -> tf.RaggedTensor:
    """Returns the case-folded words of each of a vector of texts.

    With `phrases`, also each pair of neighbours ("black hole") and each word's stem ("gravi*"),
    which give a short text more evidence.
    """
    check_not_forked()
    # Invalid bytes would stick to the words beside them.
    texts = tf_text.case_fold_utf8(tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8"))
    for pattern, rewrite in _REWRITES:
        texts = tf.strings.regex_replace(texts, pattern, rewrite)
    words = tf.strings.split(texts)
    return with_phrases(words) if phrases else words


def with_phrases(words: tf.RaggedTensor) -> tf.RaggedTensor:
    is_long = tf.strings.length(words, unit="UTF8_CHAR") >= STEM_LENGTH
    stems = tf.strings.substr(tf.ragged.boolean_mask(words, is_long), 0, STEM_LENGTH, "UTF8_CHAR")
    return tf.concat([words, tf.strings.ngrams(words, 2), stems + STEM_MARK], axis=1)


def hashed(words: tf.Tensor) -> tf.Tensor:
    """Returns the terms that stand for words which a model must not spell out."""
    return HASH_MARK + tf.strings.as_string(tf.strings.to_hash_bucket_fast(words, _HASHES))


def terms_of(texts: Iterable[str]) -> list[list[str]]:
    """Returns what `tokenize` does, as Python's strings."""
    tokens = tokenize(as_tensor(texts))
    terms = [term.decode() for term in tokens.flat_values.numpy()]
    return [terms[start:end] for start, end in itertools.pairwise(tokens.row_splits.numpy())]


def stems_of(word: str) -> list[str]:
    """Returns the shorter terms that `tokenize` may add for a word."""
    root = [word[:2]] if len(word) > 2 and "\uac00" <= word[0] <= "\ud7a3" else []
    return root + [word[:STEM_LENGTH] + STEM_MARK] * (len(word) >= STEM_LENGTH)


def is_word(terms: Iterable[str]) -> np.ndarray:
    """Tells plain words from the pairs and stems that `phrases` adds."""
    return np.array([" " not in term and term[-1] != STEM_MARK for term in terms], dtype=bool)


def as_bytes(texts: Iterable[str | bytes]) -> list[bytes]:
    # TensorFlow refuses the lone surrogates that a Python string may hold.
    return [text.encode(errors="replace") if isinstance(text, str) else text for text in texts]


def as_tensor(texts: Iterable[str | bytes]) -> tf.Tensor:
    return tf.constant(as_bytes(texts), tf.string)
