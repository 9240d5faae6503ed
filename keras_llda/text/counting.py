"""Counts the terms that `tokenize` gives, many times faster than running it on every text.

ASCII punctuation ends a word whatever stands beside it. So texts are cut there first, and only the
distinct pieces that are more than ASCII letters and digits go through `tokenize`.
"""

import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from keras_llda.common.ram import release_unused
from keras_llda.text.tokenizer import (
    HASH_MARK,
    STEM_LENGTH,
    STEM_MARK,
    as_bytes,
    as_tensor,
    hashed,
    tokenize,
)

Texts = Sequence[str | bytes] | np.ndarray
T = TypeVar("T")

_CHUNK_LENGTH, _MOST_THREADS = 2**21, 8
# Unicode normalisation can join <, = and > with a mark that follows, so they cut nothing here.
_CUTS = bytes(
    byte if byte > 127 or chr(byte).isalnum() or chr(byte) in "<=>" else ord(" ")
    for byte in bytes(range(256)).lower()
)


class TermCounts(NamedTuple):
    terms: np.ndarray  # the distinct terms, as strings
    counts: sparse.csr_array  # [texts, terms]
    noise: frozenset[str] = frozenset()  # the words that come from addresses and boilerplate
    lengths: np.ndarray | None = None  # the words of each text, whether counted or not


class _Occurrences(NamedTuple):
    terms: pa.Array  # distinct
    numbers: np.ndarray  # of the term, one an occurrence, in the texts' order
    rows: np.ndarray  # the text of each occurrence


def count_terms(texts: Texts, phrases: bool = False, known: np.ndarray | None = None) -> TermCounts:
    """Counts every term of each text, or just the `known` ones, which are then the columns.

    A known hash is spelt out in the result if a text has its word.
    """
    counted = in_threads(partial(_count_chunk, phrases), chunks(texts))
    names, parts, lengths = zip(*counted, strict=True)
    found = pa.concat_arrays(names)
    if known is None:
        numbered = found.dictionary_encode()
        columns = numbered.indices.to_numpy()
        terms = numbered.dictionary.to_numpy(zero_copy_only=False)
    else:
        columns, terms = look_up(found, known)
    by_chunk = np.split(columns, np.cumsum([len(own) for own in names])[:-1])
    moved = in_threads(partial(move_columns, width=len(terms)), parts, by_chunk)
    return TermCounts(terms, sparse.vstack(moved, format="csr"), lengths=np.concatenate(lengths))


def in_threads(function: Callable[..., T], *arguments: Sequence) -> list[T]:
    """As `map`, side by side: Arrow, NumPy and SciPy let go of the interpreter's lock."""
    if len(arguments[0]) == 1:
        return list(map(function, *arguments))
    with ThreadPoolExecutor(min(pa.cpu_count(), _MOST_THREADS)) as pool:
        results = list(pool.map(function, *arguments))
    release_unused()
    return results


def look_up(terms: pa.Array | np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Finds each term in `known`, as it is or by its hash.

    Returns:
        Their positions, or −1; and `known`, with the hashes that were found spelt out.
    """
    terms, stored = pa.array(terms, pa.string()), pa.array(known, pa.string())
    positions = np.array(pc.index_in(terms, stored).fill_null(-1))
    if not pc.any(pc.starts_with(stored, HASH_MARK)).as_py():
        return positions, known
    is_pair = np.array(pc.match_substring(terms, " "))
    missing = np.flatnonzero((positions < 0) & ~is_pair)
    words = terms.take(missing).to_numpy(zero_copy_only=False)
    hashes = pa.array(hashed(as_tensor(words)).numpy(), pa.string())
    positions[missing] = found = np.array(pc.index_in(hashes, stored).fill_null(-1))
    spelt = known.copy()
    spelt[found[found >= 0]] = words[found >= 0]
    return positions, spelt


def move_columns(counts: sparse.csr_array, columns: np.ndarray, width: int) -> sparse.csr_array:
    """Moves column i to `columns[i]`, or drops it where that is −1."""
    indices = columns.astype(np.int32)[counts.indices]
    kept = np.flatnonzero(indices >= 0)
    offsets = np.searchsorted(kept, counts.indptr).astype(counts.indptr.dtype)
    moved = sparse.csr_array((counts.data[kept], indices[kept], offsets), (counts.shape[0], width))
    moved.sum_duplicates()
    return moved


def chunks(texts: Texts) -> list[Texts]:
    numbers = np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)) + 1) // _CHUNK_LENGTH
    cuts = [0, *(np.flatnonzero(np.diff(numbers)) + 1), len(texts)]
    return [texts[start:stop] for start, stop in itertools.pairwise(cuts)]


def _count_chunk(phrases: bool, texts: Texts) -> tuple[pa.Array, sparse.csr_array, np.ndarray]:
    words = split_words(as_bytes(texts))
    kinds = [words, _pairs(words), _stems(words)] if phrases else [words]
    counts = sparse.hstack([_counts(kind, len(texts)) for kind in kinds], format="csr")
    lengths = np.bincount(words.rows, minlength=len(texts))
    return pa.concat_arrays([kind.terms for kind in kinds]), counts, lengths


def split_words(texts: list[bytes]) -> _Occurrences:
    """Returns the words of the texts, in order."""
    offsets = np.cumsum([0, *map(len, texts)], dtype=np.int32)
    # Arrow splits only strings, and looks at nothing but their ASCII spaces.
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(texts).translate(_CUTS))]
    split = pc.ascii_split_whitespace(pa.Array.from_buffers(pa.string(), len(texts), buffers))
    pieces = split.flatten().dictionary_encode()
    is_plain = pc.ascii_is_alnum(pieces.dictionary).to_numpy(zero_copy_only=False)
    others = tokenize(as_tensor(pieces.dictionary.filter(~is_plain).view(pa.binary()).to_pylist()))
    words = pa.concat_arrays(
        [pieces.dictionary.filter(is_plain), pa.array(others.flat_values.numpy(), pa.string())]
    ).dictionary_encode()

    # Each piece stands for a run of `words`.
    starts, sizes = np.cumsum(is_plain) - 1, np.ones(len(is_plain), np.int64)
    splits = others.row_splits.numpy()
    starts[~is_plain], sizes[~is_plain] = is_plain.sum() + splits[:-1], np.diff(splits)
    starts, sizes = (values[pieces.indices.to_numpy()] for values in (starts, sizes))
    ends = np.concatenate([[0], np.cumsum(sizes)])
    positions = np.arange(ends[-1]) + np.repeat(starts - ends[:-1], sizes)
    rows = np.repeat(np.arange(len(texts), dtype=np.int32), np.diff(ends[split.offsets.to_numpy()]))
    return _Occurrences(words.dictionary, words.indices.to_numpy()[positions], rows)


def _pairs(words: _Occurrences) -> _Occurrences:
    firsts = np.flatnonzero(words.rows[:-1] == words.rows[1:])
    keys = words.numbers[firsts].astype(np.int64) << 32 | words.numbers[firsts + 1]
    pairs = pa.array(keys).dictionary_encode()
    halves = map(words.terms.take, np.divmod(pairs.dictionary.to_numpy(), 2**32))
    terms = pc.binary_join_element_wise(*halves, " ")
    return _Occurrences(terms, pairs.indices.to_numpy(), words.rows[firsts])


def _stems(words: _Occurrences) -> _Occurrences:
    is_long = pc.utf8_length(words.terms).to_numpy() >= STEM_LENGTH
    stems = pc.utf8_slice_codeunits(words.terms.filter(is_long), 0, STEM_LENGTH).dictionary_encode()
    kept = np.flatnonzero(is_long[words.numbers])
    numbers = stems.indices.to_numpy()[(np.cumsum(is_long) - 1)[words.numbers[kept]]]
    terms = pc.binary_join_element_wise(stems.dictionary, STEM_MARK, "")
    return _Occurrences(terms, numbers, words.rows[kept])


def _counts(found: _Occurrences, num_texts: int) -> sparse.csr_array:
    """A term that occurs twice has two entries, until `move_columns` adds them up."""
    offsets = np.searchsorted(found.rows, np.arange(num_texts + 1)).astype(np.int32)
    ones = np.ones(len(found.numbers), np.float32)
    return sparse.csr_array((ones, found.numbers, offsets), (num_texts, len(found.terms)))
