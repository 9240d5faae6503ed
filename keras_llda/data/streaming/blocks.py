"""Reads shards as items, and numbers the documents whose rows are scattered over them."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from keras_llda.common.errors import InputError
from keras_llda.data.corpus import UNKNOWN, Corpus, Embed
from keras_llda.tables.columns import Columns
from keras_llda.tables.ids import note_alike
from keras_llda.tables.readers.cells import joined
from keras_llda.tables.shards import Shards

# A row costs 1, or one for each of this many characters or bytes if that is more.
_ROW_BYTES = 1024
# A sample keeps a small copy of an image whose bytes are in the table.
_SMALL_IMAGE_COST = 16


class Block(NamedTuple):
    """Consecutive rows of one file. If texts are split, a row is repeated for each of its parts."""

    frame: pd.DataFrame
    path: Path
    first_row: int  # in the file
    start: int  # among all rows
    items: np.ndarray
    weights: np.ndarray
    documents: np.ndarray  # numbered in order of first appearance
    ranks: np.ndarray  # the number of earlier rows in the same document
    spans: np.ndarray | None = None  # of parts in their texts

    def place(self, row: int) -> str:
        return f"row {self.first_row + self.frame.index[row] + 1} of {self.path}"

    def in_parts(self, kind: str, start: int) -> "Block":
        """`start` is the number of parts in earlier blocks."""
        parts = Corpus.from_rows(self.items).in_parts(kind)
        return self._replace(
            frame=self.frame.iloc[parts.rows],
            start=start,
            items=parts.items,
            weights=self.weights[parts.rows],
            documents=self.documents[parts.rows],
            ranks=np.arange(len(parts.rows)) - parts.offsets[parts.rows],
            spans=parts.spans,
        )

    def lengths(self) -> np.ndarray:
        """About how many bytes each item has."""
        if self.items.dtype == object:
            return np.fromiter(map(len, self.items), np.int64, len(self.items))
        return self.items[0].nbytes * (self.weights > 0)

    def size(self) -> np.ndarray:
        """What each row costs as it was read."""
        return np.maximum(self.lengths() / _ROW_BYTES, 1)

    def corpus(self) -> Corpus:
        """Makes each row a document."""
        count = len(self.weights)
        unknown, rows = np.full(count, UNKNOWN, np.int32), np.arange(count + 1)
        numbers = self.start + rows[:-1]
        return Corpus(self.items, self.weights, rows, unknown, unknown, numbers, spans=self.spans)


def grown(values: np.ndarray, size: int, fill: float = 0) -> np.ndarray:
    """Returns `values` with room for `size` entries. It grows by half, so rarely."""
    if len(values) >= size:
        return values
    return np.pad(values, (0, max(size - len(values), len(values) // 2)), constant_values=fill)


class Blocks:
    """Can be read many times, and gives a document the same number each time.

    Args:
        embed: Gives items their vectors, if a pretrained network reads them.
        dimensions: The length that a column's vectors must have. By default, that of the first.
    """

    def __init__(
        self, shards: Shards, columns: Columns, embed: Embed | None = None, dimensions: int = 0
    ) -> None:
        self.embed = embed
        self.shards, self.columns, self.dimensions = shards, columns, dimensions
        self.num_documents = 0
        self._numbers: dict[str | int, int] = {}

    def read(self, all_columns: bool = False) -> Iterator[Block]:
        is_first_pass, start, ungrouped = not self.num_documents, 0, 0
        sizes, num_items = np.zeros(0, np.int64), 0
        for frame, path, first_row in self.shards.chunks(
            None if all_columns else self.columns.names
        ):
            documents, ranks = start + np.arange(len(frame)), np.zeros(len(frame), np.int64)
            try:
                items, weights = self.columns.items(frame, first_row, path.parent)
                items = self._with_dimensions(items, weights, first_row)
                if self.columns.group_by is not None:
                    codes, ids = self.columns.groups(frame, first_row)
                    ungrouped += int((codes < 0).sum())
                    documents = self._number(codes, ids, start)
                    sizes = grown(sizes, len(self._numbers))
                    ranks = sizes[documents] + pd.Series(documents).groupby(documents).cumcount()
                    np.add.at(sizes, documents, 1)
            except InputError as error:
                raise InputError(f"{path}: {error}") from error
            self.num_documents = max(self.num_documents, int(documents.max()) + 1)
            block = Block(frame, path, first_row, start, items, weights, documents, np.array(ranks))
            block = block.in_parts(self.columns.split, num_items) if self.columns.split else block
            yield block
            start, num_items = start + len(frame), num_items + len(block.items)
        if self.columns.vector is not None and not self.dimensions:
            raise self.columns.no_vectors()
        if is_first_pass:
            self.columns.note_ungrouped(ungrouped)
            note_alike([key for key in self._numbers if isinstance(key, str)])

    @cached_property
    def order(self) -> np.ndarray | None:
        """Numbers that sort all rows, if a column orders them."""
        if self.columns.order_by is None:
            return None
        chunks = self.shards.chunks([self.columns.order_by])
        return self.columns.order(joined([chunk.frame for chunk in chunks]))

    def corpus(
        self, block: Block, rows: np.ndarray | None = None, split: str | None = None
    ) -> Corpus:
        """Returns the block's rows, or some of them, as documents of one item or of their parts."""
        corpus = block.corpus() if rows is None else block.corpus().subset(rows)
        corpus = corpus.in_parts(split) if split else corpus
        return (
            self.embed(corpus, lambda row: block.place(row - block.start)) if self.embed else corpus
        )

    def costs(self, block: Block) -> np.ndarray:
        """What each row costs in a sample."""
        if self.columns.image is not None:
            return (
                np.array([_SMALL_IMAGE_COST * isinstance(i, bytes) for i in block.items])
                + self._vector_cost
            )
        return block.size() + self._vector_cost

    @property
    def _vector_cost(self) -> float:
        return max(4 * self.embed.dimensions / _ROW_BYTES, 1) if self.embed else 0

    def _number(self, codes: np.ndarray, ids: list[str], start: int) -> np.ndarray:
        # A row without an id is known by its position, which no id can equal.
        codes, distinct = pd.factorize(
            np.where(codes < 0, -1 - start - np.arange(len(codes)), codes)
        )
        keys = (code if code < 0 else ids[code] for code in distinct.tolist())
        return np.array([self._numbers.setdefault(key, len(self._numbers)) for key in keys])[codes]

    def _with_dimensions(
        self, items: np.ndarray, weights: np.ndarray, first_row: int
    ) -> np.ndarray:
        if items.ndim == 2 and items.size:
            self.dimensions = self.dimensions or items.shape[1]
            if items.shape[1] != self.dimensions:
                raise InputError(
                    f"Row {first_row + weights.argmax() + 1} of column {self.columns.vector!r} has "
                    f"{items.shape[1]} numbers, where vectors of {self.dimensions} are needed."
                )
        # A chunk without any vector does not know their length.
        return items if items.size else np.zeros((len(items), self.dimensions), np.float32)
