"""Splits texts into sentences or passages with TensorFlow ops, so that an export does the same."""

from typing import NamedTuple

import tensorflow as tf
import tensorflow_text as tf_text

# Every saved model that splits depends on these rules. Bytes differ less by language than words.
PASSAGE_BYTES = 600
_LONGEST_SENTENCE = 2 * PASSAGE_BYTES
_TITLES = "Mr|Mrs|Ms|Dr|Prof|St|Jr|Sr|Gen|Sen|Rep|Gov|Col|Capt|Rev|Hon|Fig|Eq|vs|cf|al|approx"
# The library's breaker stops at every full stop, and at no blank line. It reads a copy of the
# text with these changes, none of which moves a byte.
_MASKS = (
    (r"[.?!]([A-Za-z0-9,;:/])", r"_\1"),
    (rf"(^|[^\pL\pN'’])([A-Za-z]|{_TITLES})\.", r"\1\2_"),
    (r"""([.?!])(["'])(\s)""", r"\2\1\3"),
    (r"([^\s.?!][ \t\r]*)\n([ \t\r]*\n)", r"\1!\2"),
)


class Parts(NamedTuple):
    """A row for each text. The offsets count characters, so a part is `text[start:end]`."""

    texts: tf.RaggedTensor
    starts: tf.RaggedTensor
    ends: tf.RaggedTensor


def split_texts(texts: tf.Tensor, kind: str) -> Parts:
    """Returns the "sentences" or "passages" of a vector of texts. Only spaces are left out."""
    texts = tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8")
    texts = tf.strings.regex_replace(texts, r"\s+$", "")
    cuts = _sentence_starts(texts)
    lengths = tf.strings.length(texts)
    if kind == "passages":
        cuts = _passage_starts(cuts, lengths)
    pieces = _pieces(texts, cuts, lengths)

    def characters(strings: tf.RaggedTensor) -> tf.RaggedTensor:
        return tf.strings.length(strings, unit="UTF8_CHAR")

    trimmed = tf.strings.strip(pieces)
    sizes = characters(pieces)
    sums = tf.cumsum(sizes.values, exclusive=True)
    firsts = tf.gather(cuts.row_starts(), cuts.value_rowids())
    starts = sizes.with_values(sums - tf.gather(sums, firsts))
    starts += sizes - characters(tf.strings.regex_replace(pieces, r"^[\s\v]+", ""))
    kept = tf.not_equal(trimmed, "")
    ends = starts + characters(trimmed)
    return Parts(*(tf.ragged.boolean_mask(part, kept) for part in (trimmed, starts, ends)))


def _sentence_starts(texts: tf.Tensor) -> tf.RaggedTensor:
    """In bytes. A text without punctuation is cut between words."""
    masked = texts
    for pattern, rewrite in _MASKS:
        masked = tf.strings.regex_replace(masked, pattern, rewrite)
    sentences, starts, _ = tf_text.StateBasedSentenceBreaker().break_sentences_with_offsets(masked)
    is_long = tf.strings.length(sentences.values) > _LONGEST_SENTENCE
    _, words, _ = tf_text.regex_split_with_offsets(tf.where(is_long, sentences.values, "_"), r"\s+")
    cuts = _first_of_runs(words, words.values // PASSAGE_BYTES)
    sentence = cuts.value_rowids()
    offsets = tf.gather(tf.cast(starts.values, tf.int32), sentence) + tf.cast(cuts.values, tf.int32)
    rows = tf.gather(starts.value_rowids(), sentence)
    return tf.RaggedTensor.from_value_rowids(offsets, rows, starts.nrows(), validate=False)


def _passage_starts(sentences: tf.RaggedTensor, lengths: tf.Tensor) -> tf.RaggedTensor:
    """Cuts each text into equal lengths. A sentence goes where its middle is."""
    middles = tf.cast(sentences.values + _ends(sentences, lengths), tf.float64) / 2
    lengths = tf.cast(tf.gather(lengths, sentences.value_rowids()), tf.float64)
    counts = tf.maximum(tf.round(lengths / PASSAGE_BYTES), 1)
    return _first_of_runs(sentences, tf.cast(middles * counts / lengths, tf.int64))


def _first_of_runs(values: tf.RaggedTensor, keys: tf.Tensor) -> tf.RaggedTensor:
    """Keeps the first value of each row, and each one whose key differs from the last."""
    rows = values.value_rowids()
    is_new = (keys != _previous(keys)) | (rows != _previous(rows))
    return tf.ragged.boolean_mask(values, values.with_values(is_new))


def _previous(values: tf.Tensor) -> tf.Tensor:
    return tf.pad(values, [[1, 0]], constant_values=-1)[:-1]


def _ends(starts: tf.RaggedTensor, lengths: tf.Tensor) -> tf.Tensor:
    """Each part runs up to the next one, or to the end of its text."""
    rows = starts.value_rowids()
    is_last = rows != tf.pad(rows, [[0, 1]], constant_values=-1)[1:]
    return tf.where(is_last, tf.gather(lengths, rows), tf.pad(starts.values, [[0, 1]])[1:])


def _pieces(texts: tf.Tensor, cuts: tf.RaggedTensor, lengths: tf.Tensor) -> tf.RaggedTensor:
    """Between them, they hold every byte of their texts."""
    rows = cuts.value_rowids()
    starts = tf.where(rows != _previous(rows), 0, cuts.values)
    # Of one string, as a copy of its text for each part would take quadratic memory.
    offsets = tf.gather(tf.cumsum(lengths, exclusive=True), rows) + starts
    sizes = _ends(cuts, lengths) - starts
    return cuts.with_values(tf.strings.substr(tf.strings.reduce_join(texts), offsets, sizes))
