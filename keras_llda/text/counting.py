"""Counts the terms that `tokenize` gives, many times faster than running it on every text.

Most ASCII punctuation ends a word whatever stands beside it. So texts are cut there first, and only
the distinct pieces that are more than ASCII letters and digits go through the tokeniser.
"""

import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf
from scipy import sparse

from keras_llda.common.ram import release_unused
from keras_llda.text.patterns import SIGN_OF_MARKUP
from keras_llda.text.rules import CURRENT_RULES, WordRules, is_ngram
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

# Takes a key for each pair of words. Returns the keys to keep, and each pair's place there, or −1.
FindPairs = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

_CHUNK_LENGTH, _MOST_THREADS = 2**21, 8
# Not a power of two, with which pandas would give many keys one hash.
_KEY_BASE = 2_654_435_761


class Overall(NamedTuple):
    """How widespread each term is in all the documents, of which a table's rows are a sample."""

    num_documents: int
    frequencies: np.ndarray  # in documents or in texts, as `pool_terms` counts
    holders: np.ndarray  # so many documents have it, at least


class TermCounts(NamedTuple):
    terms: np.ndarray  # the distinct terms, as strings
    counts: sparse.csr_array  # [texts, terms]
    noise: frozenset[str] = frozenset()  # the words that come from addresses and boilerplate
    lengths: np.ndarray | None = None  # the words of each text, whether counted or not
    rules: WordRules = CURRENT_RULES  # that the terms were counted under
    acronyms: frozenset[str] = frozenset()  # the short words that are mostly written in capitals
    overall: Overall | None = None


class _Occurrences(NamedTuple):
    terms: pa.Array  # distinct
    numbers: np.ndarray  # of the term, one an occurrence, in the texts' order
    rows: np.ndarray  # the text of each occurrence


class Lexicon:
    """Known terms, in the forms in which they are quickest to find."""

    def __init__(self, terms: np.ndarray) -> None:
        self.terms = terms
        halves = pc.split_pattern(pa.array(terms, pa.string()), " ")
        is_pair = np.array(pc.equal(pc.list_value_length(halves), 2)) & ~is_ngram(terms)
        self._others, self._pairs = np.flatnonzero(~is_pair), np.flatnonzero(is_pair)
        words = halves.filter(is_pair).flatten().dictionary_encode()
        self._words = words.dictionary
        self._keys = pd.Index(_keys(*words.indices.to_numpy().reshape(-1, 2).T))
        self._keys.get_indexer(self._keys[:1])  # Its table must be made before threads share it.

    def count(self, texts: Texts, phrases: bool, rules: WordRules) -> TermCounts:
        """A known hash is spelt out in the result if a text has its word."""
        words = _words_of(texts, rules)
        kinds = [words, *(_parts(parts_of, words) for parts_of in word_parts(phrases, rules))]
        others = self.terms[self._others]
        positions, spelt = look_up(pa.concat_arrays([kind.terms for kind in kinds]), others)
        columns = np.append(self._others, -1)[positions]
        if phrases:
            kinds.append(self._find_pairs(words))
            columns = np.concatenate([columns, self._pairs])
        terms = self.terms
        if spelt is not others:
            terms = terms.copy()
            terms[self._others] = spelt
        counts = move_columns(_side_by_side(kinds, len(texts)), columns, len(terms))
        lengths = np.bincount(words.rows, minlength=len(texts))
        return TermCounts(terms, counts, lengths=lengths, rules=rules)

    def _find_pairs(self, words: _Occurrences) -> _Occurrences:
        """Spares spelling out any pair."""
        numbers = pc.index_in(words.terms, self._words).fill_null(len(self._words)).to_numpy()
        keys, rows = _pair_keys(words._replace(numbers=numbers[words.numbers]))
        found = self._keys.get_indexer(keys).astype(np.int32)
        return _Occurrences(pa.nulls(len(self._keys)), found[found >= 0], rows[found >= 0])


def count_terms(
    texts: Texts,
    phrases: bool = False,
    known: np.ndarray | None = None,
    rules: WordRules = CURRENT_RULES,
) -> TermCounts:
    """Counts every term of each text, or just the `known` ones, as `Lexicon` does."""
    if known is not None:
        return Lexicon(known).count(texts, phrases, rules.for_terms(known))
    found, counts, lengths = term_columns(texts, rules, all_pairs if phrases else None)
    numbered = found.dictionary_encode()
    terms = numbered.dictionary.to_numpy(zero_copy_only=False)
    counts = move_columns(counts, numbered.indices.to_numpy(), len(terms))
    return TermCounts(terms, counts, lengths=lengths, rules=rules)


def term_columns(
    texts: Texts, rules: WordRules, find_pairs: FindPairs | None
) -> tuple[pa.Array, sparse.csr_array, np.ndarray]:
    """Returns the terms, an entry for each occurrence in each text, and the texts' lengths.

    Args:
        find_pairs: None leaves out the pairs of words, and the stems.
    """
    words = _words_of(texts, rules)
    kinds = [words, _pairs(find_pairs, words)] if find_pairs else [words]
    kinds += [_parts(parts_of, words) for parts_of in word_parts(bool(find_pairs), rules)]
    terms = pa.concat_arrays([kind.terms for kind in kinds])
    return terms, _side_by_side(kinds, len(texts)), np.bincount(words.rows, minlength=len(texts))


def all_pairs(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return pd.factorize(keys)[::-1]


def repeated_pairs(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ordered = np.sort(keys)
    repeated = pd.unique(ordered[1:][ordered[1:] == ordered[:-1]])
    return repeated, pd.Index(repeated).get_indexer(keys)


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
    moved = sparse.csr_array(
        (counts.data * (indices >= 0), np.maximum(indices, 0), counts.indptr.copy()),
        (counts.shape[0], width),
    )
    moved.eliminate_zeros()
    moved.sum_duplicates()
    return moved


def chunks(texts: Texts) -> list[Texts]:
    numbers = np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)) + 1) // _CHUNK_LENGTH
    cuts = [0, *(np.flatnonzero(np.diff(numbers)) + 1), len(texts)]
    return [texts[start:stop] for start, stop in itertools.pairwise(cuts)]


def _words_of(texts: Texts, rules: WordRules) -> _Occurrences:
    """As `split_words`, for any number of texts."""
    pieces = chunks(texts)
    found = in_threads(lambda piece: split_words(as_bytes(piece), rules), pieces)
    words = pa.concat_arrays([own.terms for own in found]).dictionary_encode()
    places = np.split(words.indices.to_numpy(), np.cumsum([len(own.terms) for own in found]))
    starts = np.cumsum([0, *map(len, pieces)], dtype=np.int32)
    numbers = [place[own.numbers] for own, place in zip(found, places, strict=False)]
    rows = [start + own.rows for own, start in zip(found, starts, strict=False)]
    return _Occurrences(words.dictionary, np.concatenate(numbers), np.concatenate(rows))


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


def _pairs(find: FindPairs, words: _Occurrences) -> _Occurrences:
    keys, rows = _pair_keys(words)
    kept, numbers = find(keys)
    terms = pc.binary_join_element_wise(*map(words.terms.take, np.divmod(kept, _KEY_BASE)), " ")
    return _Occurrences(terms, numbers[numbers >= 0].astype(np.int32), rows[numbers >= 0])


def _pair_keys(words: _Occurrences) -> tuple[np.ndarray, np.ndarray]:
    """Returns a key for each two neighbours, and their text."""
    is_pair = words.rows[:-1] == words.rows[1:]
    return _keys(words.numbers[:-1], words.numbers[1:])[is_pair], words.rows[1:][is_pair]


def _keys(firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    return firsts.astype(np.int64) * _KEY_BASE + seconds


def _parts(parts_of: PartsOf, words: _Occurrences) -> _Occurrences:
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


def _side_by_side(kinds: list[_Occurrences], num_texts: int) -> sparse.csr_array:
    return sparse.hstack([_counts(kind, num_texts) for kind in kinds], format="csr")


def _counts(found: _Occurrences, num_texts: int) -> sparse.csr_array:
    """A term that occurs twice has two entries, until `move_columns` adds them up."""
    offsets = np.searchsorted(found.rows, np.arange(num_texts + 1)).astype(np.int32)
    ones = np.ones(len(found.numbers), np.float32)
    return sparse.csr_array((ones, found.numbers, offsets), (num_texts, len(found.terms)))
