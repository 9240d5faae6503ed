"""Counts the terms that `tokenize` gives, many times faster than running it on every text.

Most ASCII punctuation ends a word whatever stands beside it. So texts are cut there first, and only
the distinct pieces that are more than ASCII letters and digits go through the tokeniser.
"""

import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf
from scipy import sparse

from keras_llda.common.ram import release_unused
from keras_llda.text.patterns import SIGN_OF_MARKUP
from keras_llda.text.rules import CURRENT_RULES, WordRules
from keras_llda.text.tokenizer import (
    HASH_MARK,
    PartsOf,
    as_bytes,
    as_tensor,
    hashed,
    without_markup,
    word_parts,
    words_in,
)

Texts = Sequence[str | bytes] | np.ndarray
T = TypeVar("T")

_CHUNK_LENGTH, _MOST_THREADS = 2**21, 8


class TermCounts(NamedTuple):
    terms: np.ndarray  # the distinct terms, as strings
    counts: sparse.csr_array  # [texts, terms]
    noise: frozenset[str] = frozenset()  # the words that come from addresses and boilerplate
    lengths: np.ndarray | None = None  # the words of each text, whether counted or not
    rules: WordRules = CURRENT_RULES  # that the terms were counted under
    acronyms: frozenset[str] = frozenset()  # the short words that are mostly written in capitals


class _Occurrences(NamedTuple):
    terms: pa.Array  # distinct
    numbers: np.ndarray  # of the term, one an occurrence, in the texts' order
    rows: np.ndarray  # the text of each occurrence


def count_terms(
    texts: Texts,
    phrases: bool = False,
    known: np.ndarray | None = None,
    rules: WordRules = CURRENT_RULES,
) -> TermCounts:
    """Counts every term of each text, or just the `known` ones, which are then the columns.

    A known hash is spelt out in the result if a text has its word.
    """
    rules = rules if known is None else rules.for_terms(known)
    counted = in_threads(partial(_count_chunk, phrases, rules), chunks(texts))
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
    counts = sparse.vstack(moved, format="csr")
    return TermCounts(terms, counts, lengths=np.concatenate(lengths), rules=rules)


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


def _count_chunk(
    phrases: bool, rules: WordRules, texts: Texts
) -> tuple[pa.Array, sparse.csr_array, np.ndarray]:
    words = split_words(as_bytes(texts), rules)
    kinds = [words, _pairs(words)] if phrases else [words]
    kinds += [_parts(words, parts_of) for parts_of in word_parts(phrases, rules)]
    counts = sparse.hstack([_counts(kind, len(texts)) for kind in kinds], format="csr")
    lengths = np.bincount(words.rows, minlength=len(texts))
    return pa.concat_arrays([kind.terms for kind in kinds]), counts, lengths


def split_words(texts: list[bytes], rules: WordRules = CURRENT_RULES) -> _Occurrences:
    """Returns the words of the texts, in order."""
    texts = prose_of(texts, rules)
    offsets = np.cumsum([0, *map(len, texts)], dtype=np.int32)
    # Arrow splits only strings, and looks at nothing but their ASCII spaces.
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(texts).translate(_cuts(rules)))]
    split = pc.ascii_split_whitespace(pa.Array.from_buffers(pa.string(), len(texts), buffers))
    pieces = split.flatten().dictionary_encode()
    is_stop_word = pc.is_in(pieces.dictionary, pa.array(rules.stop_words, pa.string()))
    is_plain = np.array(pc.and_not(pc.ascii_is_alnum(pieces.dictionary), is_stop_word))
    others = words_in(_as_tensor(pieces.dictionary.filter(~is_plain)), rules)
    words = pa.concat_arrays(
        [pieces.dictionary.filter(is_plain), pa.array(others.flat_values.numpy(), pa.string())]
    ).dictionary_encode()

    # Each piece stands for a run of `words`.
    starts, sizes = np.cumsum(is_plain) - 1, np.ones(len(is_plain), np.int64)
    splits = others.row_splits.numpy()
    starts[~is_plain], sizes[~is_plain] = is_plain.sum() + splits[:-1], np.diff(splits)
    starts, sizes = (values[pieces.indices.to_numpy()] for values in (starts, sizes))
    positions, ends = _runs(starts, sizes)
    rows = np.repeat(np.arange(len(texts), dtype=np.int32), np.diff(ends[split.offsets.to_numpy()]))
    return _Occurrences(words.dictionary, words.indices.to_numpy()[positions], rows)


def prose_of(texts: list[bytes], rules: WordRules) -> list[bytes]:
    """As `without_markup`."""
    rows = np.flatnonzero(pc.match_substring_regex(pa.array(texts, pa.binary()), SIGN_OF_MARKUP))
    prose = np.array(texts, object)
    if len(rows):
        prose[rows] = without_markup(as_tensor(prose[rows]), rules).numpy()
    return prose.tolist()


def _cuts(rules: WordRules) -> bytes:
    """Returns a table that folds ASCII letters, and makes a space of what ends any word."""
    # Unicode normalisation can join <, = and > with a mark that follows, so they cut nothing here.
    uncut = "<=>" + rules.symbols
    return bytes(
        byte if byte > 127 or chr(byte).isalnum() or chr(byte) in uncut else ord(" ")
        for byte in bytes(range(256)).lower()
    )


def _pairs(words: _Occurrences) -> _Occurrences:
    firsts = np.flatnonzero(words.rows[:-1] == words.rows[1:])
    keys = words.numbers[firsts].astype(np.int64) << 32 | words.numbers[firsts + 1]
    pairs = pa.array(keys).dictionary_encode()
    halves = map(words.terms.take, np.divmod(pairs.dictionary.to_numpy(), 2**32))
    terms = pc.binary_join_element_wise(*halves, " ")
    return _Occurrences(terms, pairs.indices.to_numpy(), words.rows[firsts])


def _parts(words: _Occurrences, parts_of: PartsOf) -> _Occurrences:
    """Cuts each distinct word only once."""
    parts = parts_of(_as_tensor(words.terms))
    distinct, numbers = tf.unique(parts.values)
    splits = parts.row_splits.numpy()
    sizes = np.diff(splits)[words.numbers]
    positions, _ = _runs(splits[words.numbers], sizes)
    terms = pa.array(distinct.numpy(), pa.string())
    return _Occurrences(terms, numbers.numpy()[positions], np.repeat(words.rows, sizes))


def _runs(starts: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the ranges from `starts` one after another, and the offsets between them."""
    ends = np.concatenate([[0], np.cumsum(sizes)])
    return np.arange(ends[-1]) + np.repeat(starts - ends[:-1], sizes), ends


def _as_tensor(strings: pa.Array) -> tf.Tensor:
    """They may hold invalid bytes."""
    return as_tensor(strings.view(pa.binary()).to_pylist())


def _counts(found: _Occurrences, num_texts: int) -> sparse.csr_array:
    """A term that occurs twice has two entries, until `move_columns` adds them up."""
    offsets = np.searchsorted(found.rows, np.arange(num_texts + 1)).astype(np.int32)
    ones = np.ones(len(found.numbers), np.float32)
    return sparse.csr_array((ones, found.numbers, offsets), (num_texts, len(found.terms)))
