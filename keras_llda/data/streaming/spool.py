"""Prepared items on disk, sorted into parts that each fit in memory.

A part is a random set of documents, so training can shuffle without holding more than one.
"""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy import sparse

from keras_llda.common.ram import release_unused
from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.data.documents import Prepare
from keras_llda.data.padding import Part
from keras_llda.data.streaming.blocks import Block
from keras_llda.data.streaming.census import Census
from keras_llda.text.tokenizer import as_bytes

# A document that would fill more than this share of a part is spread over several.
_LARGEST_PIECE = 1 / 8
# With more parts, rows are sorted in rounds, so that no write is only a few rows long.
_MOST_FILES = 128
_BYTES_A_ROUND = 2**25


class Spool:
    """Reads and prepares every row once.

    Args:
        sample: Raw. The other rows may be copies of its own.
        prepare: An encoder's `prepare`.
        part_size: What the rows of a part cost.
    """

    def __init__(
        self,
        census: Census,
        sample: Corpus,
        prepare: Prepare,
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
        blocks = census.read("Preparing", sample.repeats)
        self._sort((self._table(block, sample, prepare) for block in blocks), 0, self.num_parts)
        sample.copies.drop_index()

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
        offsets = np.append(first_rows, len(table))
        weights, item_labels = table["weight"].to_numpy(), table["item_label"].to_numpy()
        if "texts" in table.column_names:
            items = table["texts"].to_numpy()
        elif "terms" not in table.column_names:
            items = _matrix(table["values"])
        else:
            ends = table["terms"].chunk(0).offsets.to_numpy()
            terms, values = _flat(table["terms"]), _flat(table["values"])
            if self._num_terms:
                items = sparse.csr_array((values, terms, ends), (len(table), self._num_terms))
            else:  # A row is a text, and its words are the items.
                items, weights, offsets = terms, values, ends[offsets].astype(np.int64)
                item_labels = np.full(len(items), UNKNOWN, np.int32)
        corpus = Corpus(
            items,
            weights,
            offsets,
            self.census.labels[documents],
            item_labels,
            rows=np.arange(len(weights)),
            label_sets=self.census.sets_of(documents),
            vectors=_matrix(table["vectors"]) if "vectors" in table.column_names else None,
        )
        return Part(corpus, documents, self.masses[documents])

    def _table(self, block: Block, sample: Corpus, prepare: Prepare) -> pa.Table:
        """Has a row for each row of the block."""
        raw, documents = self.census.blocks.corpus(block), block.documents
        rows, sources = sample.copies.sources(raw)
        self._copies.append((documents[rows].astype(np.int32), sources.astype(np.int32)))
        release_unused()
        corpus = prepare(raw)
        masses = corpus.masses
        np.add.at(self.masses, documents, masses)
        columns = {
            "piece": self._first_pieces[documents] + block.ranks % self._pieces[documents],
            "weight": masses.astype(np.float32),
            "item_label": self.census.item_labels(block).astype(np.int32),
        }
        if corpus.vectors is not None:
            columns["vectors"] = _rows(corpus.vectors)
        return pa.table(columns | self._item_columns(corpus))

    def _item_columns(self, corpus: Corpus) -> dict[str, pa.Array]:
        items, self._num_terms = corpus.items, 0
        if self.census.columns.items_are_words:
            offsets, terms, values = corpus.offsets, items, corpus.weights
        elif sparse.issparse(items):
            offsets, terms, values = items.indptr, items.indices.astype(np.int32), items.data
            self._num_terms = items.shape[1]
        elif items.dtype == object:
            return {"texts": pa.array(as_bytes(items), pa.large_binary())}
        else:
            return {"values": _rows(items)}
        return {"terms": _lists(offsets, terms), "values": _lists(offsets, values)}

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


def _rows(matrix: np.ndarray) -> pa.FixedSizeListArray:
    return pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])


def _flat(lists: pa.ChunkedArray) -> np.ndarray:
    return lists.chunk(0).flatten().to_numpy()


def _matrix(rows: pa.ChunkedArray) -> np.ndarray:
    return _flat(rows).reshape(len(rows), -1)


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
