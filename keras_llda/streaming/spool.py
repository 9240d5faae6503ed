"""Prepared items on disk, sorted into parts that each fit in memory.

A part is a random set of documents, so training can shuffle without holding more than one.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy import sparse

from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.data.padding import Part
from keras_llda.streaming.census import Census

# A document that would fill more than this share of a part is spread over several.
_LARGEST_PIECE = 1 / 8
# With more parts, rows are sorted in rounds, so that no write is only a few rows long.
_MOST_FILES = 128
_BYTES_A_ROUND = 2**25


class Spool:
    """Reads and prepares every row once.

    Args:
        prepare: An encoder's `prepare`.
        part_size: What the rows of a part cost.
    """

    def __init__(
        self,
        census: Census,
        prepare: Callable[[Corpus], Corpus],
        folder: Path,
        part_size: float,
        seed: int,
    ) -> None:
        self.census, self.folder = census, folder
        pieces = np.minimum(np.ceil(census.costs / (_LARGEST_PIECE * part_size)), census.sizes)
        self._pieces = pieces.astype(np.int64)
        self._first_pieces = np.cumsum(self._pieces) - self._pieces
        costs = np.repeat(census.costs / pieces, self._pieces)
        order = np.random.default_rng(seed).permutation(len(costs))
        self._parts = np.empty(len(costs), np.int64)
        starts = np.cumsum(costs[order]) - costs[order]
        self._parts[order] = np.unique(starts // part_size, return_inverse=True)[1]
        self.num_parts = int(self._parts.max()) + 1

        self.masses = np.zeros(len(census.sizes))
        # For each row that copies one of the sample: its document, and that one's in the sample.
        self._copies: list[tuple[np.ndarray, np.ndarray]] = []
        self._sort(self._tables(prepare), 0, self.num_parts)

    def copies_of(self, sampled: np.ndarray) -> np.ndarray:
        """Marks the documents most of whose rows copy those documents of the sample."""
        rows = np.zeros(len(self.masses), np.int64)
        for documents, sources in self._copies:
            np.add.at(rows, documents[np.isin(sources, sampled)], 1)
        return 2 * rows > self.census.sizes

    def part(self, number: int) -> Part:
        with pa.ipc.open_stream(pa.OSFile(str(self._file(number, 1)))) as reader:
            table = reader.read_all().sort_by("piece").combine_chunks()
        pieces, first_rows = np.unique(table["piece"].to_numpy(), return_index=True)
        documents = np.searchsorted(self._first_pieces, pieces, "right") - 1
        terms, values = (table[name].chunk(0) for name in ("terms", "values"))
        ends = values.offsets.to_numpy()
        terms, values = terms.flatten().to_numpy(), values.flatten().to_numpy()
        weights, item_labels = table["weight"].to_numpy(), table["item_label"].to_numpy()
        offsets = np.append(first_rows, len(table))
        if self.census.columns.items_are_words:
            items, weights, offsets = terms, values, ends[offsets].astype(np.int64)
            item_labels = np.full(len(items), UNKNOWN, np.int32)
        elif self._num_terms:
            items = sparse.csr_array((values, terms, ends), (len(table), self._num_terms))
        else:
            items = values.reshape(len(table), -1)
        labels = self.census.labels[documents]
        vectors = None
        if "vectors" in table.column_names:
            vectors = table["vectors"].chunk(0).flatten().to_numpy().reshape(len(table), -1)
        rows = np.arange(len(weights))
        corpus = Corpus(items, weights, offsets, labels, item_labels, rows, vectors)
        return Part(corpus, documents, self.masses[documents])

    def _tables(self, prepare: Callable[[Corpus], Corpus]) -> Iterator[pa.Table]:
        """Yields a row for each row of the input."""
        for block in self.census.read("Preparing"):
            raw, documents = self.census.blocks.corpus(block), block.documents
            if self.census.copies:
                rows, sources = self.census.copies.sources(raw)
                self._copies.append((documents[rows].astype(np.int32), sources.astype(np.int32)))
            corpus = prepare(raw)
            items, masses = corpus.items, corpus.masses
            np.add.at(self.masses, documents, masses)
            self._num_terms = items.shape[1] if sparse.issparse(items) else 0
            if self.census.columns.items_are_words:
                terms, values = (
                    _lists(corpus.offsets, items),
                    _lists(corpus.offsets, corpus.weights),
                )
            elif self._num_terms:
                terms = _lists(items.indptr, items.indices.astype(np.int32))
                values = _lists(items.indptr, items.data)
            else:
                terms = _lists(0 * corpus.offsets, np.zeros(0, np.int32))
                values = _lists(items.shape[1] * corpus.offsets, items.ravel())
            columns = {
                "piece": self._first_pieces[documents] + block.ranks % self._pieces[documents],
                "weight": masses.astype(np.float32),
                "item_label": self.census.item_labels(block).astype(np.int32),
            }
            if corpus.vectors is not None:
                width = corpus.vectors.shape[1]
                columns["vectors"] = pa.FixedSizeListArray.from_arrays(
                    corpus.vectors.ravel(), width
                )
            yield pa.table({**columns, "terms": terms, "values": values})

    def _file(self, first: int, count: int) -> Path:
        return self.folder / f"{first}+{count}.arrow"

    def _sort(self, tables: Iterable[pa.Table], first: int, count: int) -> None:
        """Deals rows of the parts `first` to `first + count − 1` into their files."""
        step = -(-count // _MOST_FILES)
        ranges = [
            (part, min(step, first + count - part)) for part in range(first, first + count, step)
        ]
        with contextlib.ExitStack() as stack:
            writers: list[pa.ipc.RecordBatchStreamWriter] = []
            for table in tables:
                for own in ranges[len(writers) :]:
                    file = stack.enter_context(pa.OSFile(str(self._file(*own)), "wb"))
                    writers.append(stack.enter_context(pa.ipc.new_stream(file, table.schema)))
                files = (self._parts[table["piece"].to_numpy()] - first) // step
                table, sizes = table.take(np.argsort(files, kind="stable")), np.bincount(files)
                for writer, size, end in zip(writers, sizes, np.cumsum(sizes), strict=False):
                    writer.write_table(table.slice(end - size, size))
        for own in ranges:
            if own[1] > 1:
                self._sort(_read_in_rounds(self._file(*own)), *own)
                self._file(*own).unlink()


def _lists(offsets: np.ndarray, values: np.ndarray) -> pa.ListArray:
    return pa.ListArray.from_arrays(offsets.astype(np.int32), values)


def _read_in_rounds(path: Path) -> Iterator[pa.Table]:
    batches, size = [], 0
    with pa.ipc.open_stream(pa.OSFile(str(path))) as reader:
        for batch in reader:
            batches.append(batch)
            size += batch.nbytes
            if size > _BYTES_A_ROUND:
                yield pa.Table.from_batches(batches)
                batches, size = [], 0
    if batches:
        yield pa.Table.from_batches(batches)
