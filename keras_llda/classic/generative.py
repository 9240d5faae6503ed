"""LDA's generative process (Appendix A), to make corpora whose true topics are known."""

import itertools
import math
import string
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from keras_llda.common.checks import check_count, check_number, check_seed
from keras_llda.common.errors import InputError
from keras_llda.ops import dirichlet


class SampledCorpus(NamedTuple):
    texts: list[str]
    vocabulary: list[str]  # made-up words, in the order of the columns of `topics`
    topics: np.ndarray  # β, [K, words]
    proportions: np.ndarray  # π, [documents, K]
    token_documents: np.ndarray  # these three have an entry for each word of each text
    token_words: np.ndarray
    token_topics: np.ndarray


def sample_corpus(
    num_documents: int,
    num_topics: int,
    num_words: int,
    *,
    length: float = 100.0,
    concentration: Any = 0.1,
    smoothing: float = 0.05,
    seed: int = 0,
) -> SampledCorpus:
    """Draws topics from Dir(η), proportions from Dir(α), and then each word's topic and the word.

    Args:
        num_words: The size of the vocabulary.
        length: The mean of the texts' lengths, which are Poisson.
        concentration: α, one number or one a topic.
        smoothing: η. The smaller it is, the fewer words a topic has.
        seed: Corpora with one seed share their topics, whatever their sizes.
    """
    check_count("num_documents", num_documents)
    shape = check_count("num_topics", num_topics), check_count("num_words", num_words)
    if np.shape(concentration) not in ((), shape[:1]):
        raise InputError(
            f"concentration must be one number or {num_topics}. Received: {concentration!r:.80}"
        )
    alpha = [check_number("concentration", value) for value in np.ravel(concentration).tolist()]
    seeds = tf.random.split(tf.constant([check_seed(seed), 0], tf.int64), 5)

    def draw(values: Any, size: tuple[int, int], own_seed: tf.Tensor) -> tf.Tensor:
        logs = dirichlet.sample_log(tf.constant(np.full(size, values, float)), own_seed)
        return tf.maximum(tf.exp(logs), np.finfo(float).tiny)  # A Dirichlet never gives 0.

    topics = draw(check_number("smoothing", smoothing), shape, seeds[0])
    proportions = draw(alpha, (num_documents, num_topics), seeds[1])
    lengths = tf.random.stateless_poisson([num_documents], seeds[2], check_number("length", length))
    documents = tf.repeat(tf.range(num_documents, dtype=tf.int64), lengths)
    assigned = _choose(proportions, documents, seeds[3])
    words = _choose(topics, assigned, seeds[4])

    vocabulary = _made_up_words(num_words)
    spelt = tf.RaggedTensor.from_row_lengths(tf.gather(vocabulary, words), lengths)
    texts = [text.decode() for text in tf.strings.reduce_join(spelt, 1, separator=" ").numpy()]
    arrays = (part.numpy() for part in (topics, proportions, documents, words, assigned))
    return SampledCorpus(texts, vocabulary, *arrays)


def _choose(table: tf.Tensor, rows: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """Draws a column for each of `rows`. Laid end to end, row r covers the interval [r, r + 1)."""
    width = table.shape[1]
    ends = tf.minimum(tf.cumsum(table, axis=1), 1) + tf.range(len(table), dtype=tf.float64)[:, None]
    offsets = tf.random.stateless_uniform(tf.shape(rows), seed, dtype=tf.float64)
    points = tf.cast(rows, tf.float64) + offsets
    found = tf.searchsorted(tf.reshape(ends, [-1]), points, "right", tf.int64)
    return tf.clip_by_value(found - rows * width, 0, width - 1)


def _made_up_words(count: int) -> list[str]:
    """Letters alone, and no stop word, so that every one is kept as a word."""
    letters = max(math.ceil(math.log(count + 1, 26)), 2)
    endings = itertools.product(string.ascii_lowercase, repeat=letters)
    return ["x" + "".join(ending) for ending in itertools.islice(endings, count)]
