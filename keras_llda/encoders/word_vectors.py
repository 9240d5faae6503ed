"""Reads word vectors from the text files of GloVe, word2vec and fastText."""

import codecs
import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import keras
import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

from keras_llda.common.errors import InputError
from keras_llda.encoders.terms import TermEncoder
from keras_llda.tables.formats import open_bytes, reading
from keras_llda.text.tokenizer import as_tensor, tokenize
from keras_llda.text.vocabulary import most_terms

_LINES_AT_A_TIME = 20_000

_FURTHER_WORDS = 50_000
_VECTOR_SPREAD = 0.3


def read_word_vectors(
    path: str | os.PathLike, words: Iterable[str], *, most_common: int = 0
) -> dict[str, np.ndarray]:
    """Returns the vectors that the file has for `words`, and for its own first `most_common` words.

    A line is a word and its numbers. The file may be compressed. Words are spelt as the tokeniser
    spells them; where two then coincide, the earlier line counts, as files list common words first.
    """
    path, wanted = Path(os.path.expanduser(path)), set(words)  # noqa: PTH111
    if not path.is_file():
        raise InputError(f"There is no file {path} of word vectors.")
    vectors: dict[str, np.ndarray] = {}
    with reading(path), open_bytes(path, "rb") as stream:
        lines, dimensions = _lines(stream), 0
        for start in itertools.count(0, _LINES_AT_A_TIME):
            if not (some := list(itertools.islice(lines, _LINES_AT_A_TIME))):
                break
            dimensions = dimensions or len(some[0][1].split()) - 1
            spellings = tokenize(as_tensor(line.split(None, 1)[0] for _, line in some)).to_list()
            for rank, (parts, (number, line)) in enumerate(
                zip(spellings, some, strict=True), start
            ):
                word = parts[0].decode() if len(parts) == 1 else None
                if word and word not in vectors and (word in wanted or rank < most_common):
                    vector = _vector(line, dimensions, f"{path}, line {number}")
                    vectors |= {} if vector is None else {word: vector}
    if wanted.isdisjoint(vectors):
        raise InputError(f"{path} has a vector for no word of the texts. Is it in their language?")
    return vectors


def _lines(stream: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    """Skips empty lines, and the count and length that word2vec and fastText begin with."""
    for number, line in enumerate(stream, start=1):
        line = line.removeprefix(codecs.BOM_UTF8)
        is_header = number == 1 and [part.isdigit() for part in line.split()] == [True, True]
        if line.strip() and not is_header:
            yield number, line


def _vector(line: bytes, dimensions: int, place: str) -> np.ndarray | None:
    """Returns None for an entry of several words, of which GloVe has a few."""
    _, *fields = line.split()
    try:
        vector = np.array(fields[-dimensions:], np.float32)
    except ValueError:
        vector = np.zeros(0, np.float32)
    if not 1 < dimensions == len(vector) or not np.isfinite(vector).all():
        raise InputError(
            f"{place} is not a word followed by as many numbers as the first line has. Give word "
            "vectors in a text format, not in a binary one."
        )
    return vector if len(fields) == dimensions else None


def with_word_vectors(encoder: TermEncoder, path: str, grow: bool) -> TermEncoder:
    """Returns a copy whose start uses a file's vectors, centred and of length 1.

    Args:
        grow: Whether to add the file's commonest words, which new texts may have.
    """
    found = read_word_vectors(path, encoder.terms, most_common=_FURTHER_WORDS if grow else 0)
    new = pd.Index(found).difference(encoder.terms, sort=False).to_numpy(object)
    new = new[: max(most_terms(encoder.num_outputs) - len(encoder.terms), 0)]
    encoder = encoder._with_terms(new, np.full(len(new), np.max(encoder.idf.numpy())))
    found = {word: found[word] for word in pd.Index(found).intersection(encoder.terms, sort=False)}
    rows = pd.Index(encoder.terms).get_indexer(list(found))
    values = normalize(np.array(list(found.values())))
    vectors = np.zeros((len(encoder.terms), values.shape[1]), np.float32)
    vectors[rows] = normalize(values - values.mean(axis=0))
    # The first layer begins as a random map of the vectors, so that like words begin alike.
    for table in (encoder.kernel, *([encoder.hidden_kernel] if encoder.hidden_units else [])):
        weights = table.numpy()
        mixing = keras.initializers.RandomNormal(stddev=_VECTOR_SPREAD)
        weights[rows] = vectors[rows] @ mixing((vectors.shape[1], weights.shape[1])).numpy()
        table.assign(weights)
    encoder.word_vectors = vectors
    return encoder
