"""Sorts items and documents into families of copies and near copies.

Each row has some marks, such as a text's runs of words. It is compared only with the earlier rows
that were first to have many of its marks, so the time grows with the number of rows.
"""

import dataclasses
import functools
import hashlib
import zlib
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import NearestNeighbors

from keras_llda.common.ram import release_unused
from keras_llda.text.counting import Texts, chunks, in_threads, split_words
from keras_llda.text.tokenizer import as_bytes

if TYPE_CHECKING:
    from keras_llda.data.corpus import Corpus

NONE = -1
# Near copies share this much of their marks, by weight. A row with less of them is not compared.
_LEAST_SHARED, _LEAST_VOTES = 0.55, 0.15
# Two short texts may be alike by chance, so below this many marks they must be the same.
_FEWEST_RUNS, _MOST_RUNS = 9, 96
# A long footer makes no copies. Families that are as large are for `repeats` to find.
_BOILERPLATE_TEXTS, _BOILERPLATE_SHARE = 30, 0.02
# So many words that no other text has, such as a name and an id, are taken for a template's gaps.
_MOST_GAPS = 3
_BASE = np.uint64(0x9E3779B97F4A7C15)
# A vector's marks are the sides of some random planes that it lies on.
_BANDS, _PLANES = 4, (16, 32, 64)
_CELLS_AT_A_TIME = 2**22
# Near vectors are this many times nearer than a vector's tenth neighbour usually is.
_NEARER, _NEIGHBOUR, _PROBES = 5, 10, 100
# An item that so many unrelated documents have, such as "Yes, please", new ones will have too.
_STOCK_ITEM = 5

Marks = tuple[np.ndarray, np.ndarray]  # rows, and a hash for each


class Copies:
    """The families of a raw corpus. Each is named after its first item or document.

    Documents are of one family if most of their items are.

    Args:
        known: Families that were found in another way, one an item, with `NONE` for no family.
    """

    def __init__(self, corpus: "Corpus", known: np.ndarray | None = None) -> None:
        self._item_documents, self._are_texts = corpus.item_documents, corpus.has_texts
        # A shallow copy, as `corpus` caches this object, and a cycle would keep both in memory.
        self._corpus = dataclasses.replace(corpus)
        links, present = self._finder.links, corpus.weights > 0
        if known is not None:
            rows = np.flatnonzero(known != NONE)
            links = np.hstack([links, [rows, rows[_firsts(known[rows])]]])
        self.items = _families(links[:, present[links].all(axis=0)], len(present))
        self.documents = self.items
        if corpus.num_documents != len(present):
            marks = self._item_documents[present], self.items[present]
            by_items = _Index(marks, corpus.num_documents)
            self.documents = _families(by_items.alike(by_items.rows), corpus.num_documents)

    def sources(self, other: "Corpus") -> tuple[np.ndarray, np.ndarray]:
        """Returns the items of `other` that are copies, and for each a document of ours with it."""
        items, sources = self._finder.find(self._contents(other))
        items, firsts = np.unique(items, return_index=True)
        return items, self._item_documents[sources[firsts]]

    def drop_index(self) -> None:
        """Frees what only `sources` needs, which is most of the memory. `sources` rebuilds it."""
        self.__dict__.pop("_finder", None)
        release_unused()

    def seen_without(self, held_out: np.ndarray) -> np.ndarray:
        """Marks the items that have a copy outside the documents `held_out`.

        Holding out the documents of those copies too would chain most documents together.
        """
        documents = self._item_documents
        is_trained = ~np.isin(documents, held_out)
        pairs = self.items[is_trained], self.documents[documents[is_trained]]
        holders = sparse.csr_array((np.ones(len(pairs[0]), bool), pairs), (len(documents),) * 2)
        counts = np.diff(holders.indptr)[self.items]
        return (counts > 0) & (counts < _STOCK_ITEM)

    @functools.cached_property
    def _finder(self) -> "_Texts | _Vectors":
        return (_Texts if self._are_texts else _Vectors)(self._contents(self._corpus))

    def _contents(self, corpus: "Corpus") -> np.ndarray:
        if self._are_texts:
            return corpus.items
        if corpus.vectors is not None:
            return corpus.vectors
        rows = corpus.items.reshape(len(corpus.items), -1)
        if rows.dtype != object:
            return rows.astype(np.float32, copy=False)
        # Cells that only a user's encoder can read are copies if they are the same.
        digests = b"".join(hashlib.sha256(repr(row.tolist()).encode()).digest() for row in rows)
        return np.frombuffer(digests, np.uint8).reshape(len(rows), -1).astype(np.float32)


def _firsts(values: np.ndarray) -> np.ndarray:
    """Returns the first position of each entry's value."""
    _, firsts, codes = np.unique(values, return_index=True, return_inverse=True)
    return firsts[codes]


def _families(links: np.ndarray, count: int) -> np.ndarray:
    graph = sparse.coo_array((np.ones(links.shape[1], bool), tuple(links)), (count, count))
    return _firsts(connected_components(graph, directed=False)[1])


class _Index:
    """Knows the first row with each mark. A mark weighs more the rarer it is.

    Args:
        most_rows: A mark that more rows have weighs nothing.
    """

    def __init__(self, marks: Marks, count: int, most_rows: float = np.inf) -> None:
        rows, hashes = marks
        codes, distinct = pd.factorize(hashes)
        self._hashes = pd.Index(distinct)
        held = _table(rows, codes, (count, len(distinct)))
        frequencies = np.bincount(held.indices, minlength=len(distinct))
        # A mark that one row has is no rarer than one that a copy shares with it.
        rarities = np.log((count + 2) / np.maximum(frequencies, 2))
        self._weights = (rarities * (frequencies <= most_rows)).astype(np.float32)
        self._rarest = np.log((count + 2) / 2)
        firsts = np.full(len(distinct), count)
        np.minimum.at(firsts, codes, rows)
        self._firsts = _table(np.arange(len(distinct)), firsts, (len(distinct), count))
        self.rows = self._shares(held, np.zeros(count))

    def read(self, marks: Marks, count: int) -> sparse.csr_array:
        """Returns other rows in the form of `rows`."""
        rows, hashes = marks
        codes = self._hashes.get_indexer(hashes)
        held = _table(rows[codes >= 0], codes[codes >= 0], (count, len(self._hashes)))
        return self._shares(held, np.bincount(rows[codes < 0], minlength=count))

    def _shares(self, held: sparse.csr_array, unknown: np.ndarray) -> sparse.csr_array:
        """Gives each mark its share of its row's weight."""
        totals = held @ self._weights + self._rarest * unknown + 1e-9
        held.data = self._weights[held.indices] / np.repeat(totals, np.diff(held.indptr))
        return held.astype(np.float32)

    def candidates(self, rows: sparse.csr_array, least_votes: float) -> np.ndarray:
        """Returns pairs, [2, pairs], of one of `rows` and one of ours."""
        votes = (rows @ self._firsts).tocoo()
        pairs = np.stack(votes.coords)[:, votes.data >= least_votes]
        return pairs[:, pairs[0] != pairs[1]] if rows is self.rows else pairs

    def alike(self, rows: sparse.csr_array) -> np.ndarray:
        """Returns the candidates that share enough, by the geometric mean of their two shares."""
        pairs = self.candidates(rows, _LEAST_VOTES)
        shared = (rows[pairs[0]] * self.rows[pairs[1]]).sqrt().sum(axis=1)
        return pairs[:, shared >= _LEAST_SHARED]


def _table(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    places = rows.astype(np.int32, copy=False), columns.astype(np.int32)
    table = sparse.csr_array((np.ones(len(rows), np.float32), places), shape)
    table.data[:] = 1
    return table


class _Texts:
    """Copies have the same words, in any order. Near copies share most runs of up to three."""

    def __init__(self, texts: Texts) -> None:
        words = in_threads(_words, chunks(texts))
        counts = pd.Series(np.concatenate([hashes for _, hashes, _ in words])).value_counts()
        self._recurring = counts.index[counts > 1]
        bags, runs = self._marks(words)
        boilerplate = max(_BOILERPLATE_TEXTS, _BOILERPLATE_SHARE * len(texts))
        self._indexes = _Index(bags, len(texts)), _Index(runs, len(texts), boilerplate)
        self.links = np.hstack([index.alike(index.rows) for index in self._indexes])

    def find(self, texts: Texts) -> np.ndarray:
        pairs = zip(self._indexes, self._marks(map(_words, chunks(texts))), strict=True)
        return np.hstack([index.alike(index.read(marks, len(texts))) for index, marks in pairs])

    def _marks(self, chunks: Iterable[tuple[np.ndarray, np.ndarray, int]]) -> tuple[Marks, Marks]:
        """Returns one mark for all of a text's words, and the marks of its runs."""
        parts, start = [], 0
        for rows, words, count in chunks:
            is_own = self._recurring.get_indexer(words) < 0
            own, lengths = np.bincount(rows, is_own)[rows], np.bincount(rows)[rows]
            is_gap = is_own & (own <= _MOST_GAPS) & (2 * own < lengths)
            rows, words = rows[~is_gap], words[~is_gap]
            filled, firsts = np.unique(rows, return_index=True)
            run_rows, runs = _runs(rows, words)
            parts.append((start + filled, np.add.reduceat(words, firsts), start + run_rows, runs))
            start += count
        filled, bags, rows, runs = map(np.concatenate, zip(*parts, strict=True))
        return (filled, bags), (rows, runs)


def _words(texts: Texts) -> tuple[np.ndarray, np.ndarray, int]:
    """Returns each word's text and its hash, and the number of texts."""
    terms, numbers, rows = split_words(as_bytes(texts))
    hashes = pd.util.hash_array(terms.to_numpy(zero_copy_only=False), categorize=False)
    return rows, hashes[numbers], len(texts)


def _runs(rows: np.ndarray, words: np.ndarray) -> Marks:
    pairs = words[:-1] * _BASE + words[1:]
    triples = pairs[:-1] * _BASE + words[2:]
    is_pair, is_triple = rows[:-1] == rows[1:], rows[:-2] == rows[2:]
    runs = np.concatenate([words, pairs[is_pair], triples[is_triple]])
    rows = np.concatenate([rows, rows[:-1][is_pair], rows[:-2][is_triple]])
    counts = np.bincount(rows)[rows]
    # A long text keeps its smallest hashes, which its copies keep too.
    kept = (counts >= _FEWEST_RUNS) & (runs / 2.0**64 * counts < _MOST_RUNS)
    return rows[kept], runs[kept]


class _Vectors:
    """Near copies are far nearer to each other than vectors are to their neighbours."""

    def __init__(self, vectors: np.ndarray) -> None:
        self._vectors, self._mean = vectors, vectors.mean(axis=0)
        shape = vectors.shape[1], _BANDS * max(_PLANES)
        self._planes = np.random.default_rng(0).standard_normal(shape, np.float32)
        self._radius = _neighbour_distance(vectors - self._mean) / _NEARER
        self._index = _Index(self._marks(vectors), len(vectors))
        self.links = self._near(vectors, self._index.rows)

    def find(self, vectors: np.ndarray) -> np.ndarray:
        return self._near(vectors, self._index.read(self._marks(vectors), len(vectors)))

    def _marks(self, vectors: np.ndarray) -> Marks:
        """Few planes suit vectors that are spread out, and many those that are crowded."""
        parts = np.array_split(vectors, 1 + len(vectors) * _BANDS * 64 // _CELLS_AT_A_TIME)
        sides = [np.packbits((part - self._mean) @ self._planes > 0, axis=1) for part in parts]
        bands = np.concatenate(sides).view(np.uint64)
        marks = np.hstack([bands >> np.uint64(64 - planes) for planes in _PLANES])
        marks = marks * _BASE + np.arange(marks.shape[1], dtype=np.uint64)
        marks = np.column_stack([marks, _row_hashes(vectors)])
        return np.repeat(np.arange(len(vectors)), marks.shape[1]), marks.ravel()

    def _near(self, vectors: np.ndarray, rows: sparse.csr_array) -> np.ndarray:
        pairs = self._index.candidates(rows, 0)
        parts = np.array_split(pairs, 1 + pairs.shape[1] * vectors.shape[1] // _CELLS_AT_A_TIME, 1)
        distances = [np.linalg.norm(vectors[a] - self._vectors[b], axis=1) for a, b in parts]
        return pairs[:, np.concatenate(distances) <= self._radius]


def _row_hashes(vectors: np.ndarray) -> np.ndarray:
    return np.fromiter((zlib.crc32(row.tobytes()) for row in vectors), np.uint64, len(vectors))


def _neighbour_distance(vectors: np.ndarray) -> float:
    """0 where there are too few distinct vectors to tell."""
    distinct = vectors[np.unique(_row_hashes(vectors), return_index=True)[1]]
    if len(distinct) <= _NEIGHBOUR:
        return 0.0
    search = NearestNeighbors(n_neighbors=_NEIGHBOUR + 1, algorithm="brute").fit(distinct)
    return float(np.median(search.kneighbors(distinct[:_PROBES])[0][:, -1]))
