"""Cuts a corpus into padded batches of NumPy arrays, with few shapes and little padding."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from keras_llda.common.checks import check_count
from keras_llda.data.corpus import UNKNOWN, Corpus

Arrays = dict[str, np.ndarray]
Batch = tuple[dict[str, np.ndarray | Arrays], np.ndarray | Arrays]

# Rows are padded to one of these widths, so few shapes occur and at most a third is padding.
_WIDTHS = np.unique([int(step * 2**power) for power in range(31) for step in (1, 1.5)])
# A batch of long documents gets fewer rows, to stay within this many items or terms.
MOST_CELLS = 2**17


def cells_a_batch(num_topics: int, most_beliefs: int) -> int:
    """A training step holds a dozen copies of its beliefs."""
    return min(MOST_CELLS, most_beliefs // num_topics)


class Rows(NamedTuple):
    """Row i holds `sizes[i]` items of `documents[i]`, from the corpus's item `starts[i]` on."""

    starts: np.ndarray
    sizes: np.ndarray
    documents: np.ndarray

    @classmethod
    def of_documents(cls, corpus: Corpus) -> Self:
        return cls(corpus.offsets[:-1], corpus.sizes, np.arange(corpus.num_documents))

    @classmethod
    def of_items(cls, corpus: Corpus) -> Self:
        items = np.arange(len(corpus.weights))
        return cls(items, np.ones_like(items), corpus.item_documents)

    def take(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(values[rows] for values in self))

    def cells(self, corpus: Corpus) -> np.ndarray:
        """The items of each row, or their terms if those are more."""
        if not sparse.issparse(corpus.items):
            return self.sizes
        offsets = corpus.items.indptr
        return np.maximum(self.sizes, offsets[self.starts + self.sizes] - offsets[self.starts])

    def in_pieces(self, corpus: Corpus, most_cells: int | None = None) -> Self:
        """Cuts each row that is too large for a batch into even pieces."""
        pieces = -(-self.cells(corpus) // (most_cells or MOST_CELLS))
        pieces = np.maximum(np.minimum(pieces, self.sizes), 1)
        starts, sizes, documents, counts = (np.repeat(v, pieces) for v in (*self, pieces))
        ranks = np.arange(len(starts)) - np.repeat(np.cumsum(pieces) - pieces, pieces)
        first, last = ranks * sizes // counts, (ranks + 1) * sizes // counts
        return type(self)(starts + first, last - first, documents)


class Part(NamedTuple):
    """Some documents of a larger whole, of which a few may be only pieces."""

    corpus: Corpus
    ids: np.ndarray  # each document's number in the whole
    masses: np.ndarray  # N_d in the whole

    @classmethod
    def whole(cls, corpus: Corpus) -> Self:
        return cls(corpus, np.arange(corpus.num_documents), corpus.masses)

    def subset(self, documents: np.ndarray) -> Self:
        return type(self)(
            self.corpus.subset(documents), self.ids[documents], self.masses[documents]
        )


class Batches:
    """Batches of rows, in the order given.

    Args:
        item_labels: Whether `y` holds them. By default, if the corpus has any.
        most_cells: The items or terms that a batch may hold, unless one row has more.
    """

    def __init__(
        self,
        part: Part,
        rows: Rows,
        batch_size: int,
        item_labels: bool | None = None,
        most_cells: int | None = None,
    ) -> None:
        self.part, self.rows, self.most_cells = part, rows, most_cells or MOST_CELLS
        self.batch_size = check_count("batch_size", batch_size)
        has_any = bool((part.corpus.item_labels != UNKNOWN).any())
        self.has_item_labels = has_any if item_labels is None else item_labels
        self.widths = _width(rows.cells(part.corpus))
        self.cuts = self._cut(self.widths)

    def __len__(self) -> int:
        return len(self.cuts) - 1

    def __iter__(self) -> Iterator[Batch]:
        for start, stop in itertools.pairwise(self.cuts):
            rows = self.rows.take(slice(start, stop))
            yield self.gather(rows, _width(rows.sizes.max()), self.widths[start:stop].max())

    def _height(self, widths: np.ndarray) -> np.ndarray:
        """The number of rows that a batch of some width may have."""
        return np.clip(self.most_cells // widths, 1, self.batch_size)

    def _cut(self, widths: np.ndarray) -> list[int]:
        """Returns the positions at which batches begin and the last one ends."""
        cuts = [0]
        while cuts[-1] < len(widths):
            widest = np.maximum.accumulate(widths[cuts[-1] : cuts[-1] + self.batch_size])
            fitting = np.count_nonzero(np.arange(len(widest)) < self._height(widest))
            cuts.append(cuts[-1] + int(fitting))
        return cuts

    def gather(self, rows: Rows, item_width: int, term_width: int) -> Batch:
        """A row of the document −1 is padding."""
        corpus = self.part.corpus
        positions, real = _padded_ranges(rows.starts, rows.sizes, item_width)
        items: np.ndarray | Arrays
        if sparse.issparse(corpus.items):
            items = _packed_terms(corpus.items, rows, positions, real, term_width)
            if corpus.vectors is not None:
                items["vectors"] = _take(corpus.vectors, positions)
        else:
            items = _take(corpus.items, positions)
        x: dict[str, np.ndarray | Arrays] = {
            "items": items,
            "weights": _take(corpus.weights, positions).astype(np.float32) * real,
            "document_id": self.part.ids[rows.documents].astype(np.int32),
            "document_size": self.part.masses[rows.documents].astype(np.float32),
        }
        if corpus.evidence is not None:
            x["evidence"] = _take(corpus.evidence, positions) * real[..., None]
        labels = np.where(rows.documents < 0, UNKNOWN, corpus.labels[rows.documents])
        y = {"labels": labels.astype(np.int32)}
        if self.has_item_labels:
            item_labels = np.where(real, _take(corpus.item_labels, positions), UNKNOWN)
            y["item_labels"] = item_labels.astype(np.int32)
        if corpus.label_sets is not None:
            y["label_sets"] = corpus.label_sets[rows.documents].toarray() * (labels >= 0)[:, None]
        return x, y if len(y) > 1 else y["labels"]


class ShuffledBatches(Batches):
    """Batches of rows of like length, in random order, with one shape for each width.

    A batch that is not full ends in rows of padding, so XLA compiles each width only once.

    Args:
        replicas: The number of rows is a multiple of it.
        like: The batches of another part, whose shapes these are to share as far as they can.
    """

    def __init__(
        self,
        part: Part,
        rows: Rows,
        batch_size: int,
        item_labels: bool | None = None,
        most_cells: int | None = None,
        replicas: int = 1,
        like: Self | None = None,
    ) -> None:
        super().__init__(part, rows, batch_size, item_labels, most_cells)
        self.replicas = replicas
        if like is not None:
            self.widths = np.maximum(self.widths, np.sort(like.widths)[len(like.widths) // 5])
            self.cuts = self._cut(self.widths)
        order = np.argsort(self.widths)
        widths = self.widths[order]
        longest = np.maximum.accumulate(self.rows.sizes[order])
        self._item_widths = {
            width: _width(longest[np.searchsorted(widths, width, "right") - 1])
            for width in np.unique(widths[np.array(self.cuts[1:], int) - 1]).tolist()
        }
        # Room for more items costs little beside their terms.
        for width, usual in like.shapes if like and sparse.issparse(part.corpus.items) else ():
            if width in self._item_widths:
                self._item_widths[width] = max(self._item_widths[width], min(2 * usual, width))

    @property
    def shapes(self) -> set[tuple[int, int]]:
        return set(self._item_widths.items())

    def _cut(self, widths: np.ndarray) -> list[int]:
        return super()._cut(np.sort(widths))

    def epoch(self, rng: np.random.Generator, skip: int = 0) -> Iterator[Batch]:
        order = rng.permutation(len(self.widths))
        order = order[np.argsort(self.widths[order], kind="stable")]
        for number in rng.permutation(len(self))[skip:]:
            chosen = order[self.cuts[number] : self.cuts[number + 1]]
            width = self.widths[chosen[-1]]
            height = -(-self._height(width) // self.replicas) * self.replicas
            rows = Rows(*np.full((3, height), [[0], [0], [-1]]))
            for padded, values in zip(rows, self.rows, strict=True):
                padded[: len(chosen)] = values[chosen]
            yield self.gather(rows, self._item_widths[width], width)


def _width(cells: np.ndarray) -> Any:
    return _WIDTHS[np.searchsorted(_WIDTHS, cells)]


def _padded_ranges(
    starts: np.ndarray, sizes: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns indices, [rows, width], and which of them are real. Padding points at index 0."""
    steps = np.arange(width)
    real = steps < sizes[:, None]
    return (starts[:, None] + steps) * real, real


def _take(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Even an empty array has an index 0 for padding to point at."""
    taken = (values if len(values) else np.zeros((1, *values.shape[1:]), values.dtype)).take(
        positions, axis=0
    )
    if taken.dtype != object:
        return taken
    # TensorFlow refuses the lone surrogates that a Python string may hold.
    texts = [v.encode(errors="replace") if isinstance(v, str) else v for v in taken.flat]
    return np.array(texts, dtype=object).reshape(taken.shape)


def _packed_terms(
    matrix: sparse.csr_array, rows: Rows, items: np.ndarray, real_items: np.ndarray, width: int
) -> dict[str, np.ndarray]:
    """Packs the terms of a row's items side by side, so one long item pads no other."""
    first = matrix.indptr[rows.starts]
    positions, real = _padded_ranges(first, matrix.indptr[rows.starts + rows.sizes] - first, width)
    items = items[real_items]
    term_items = np.zeros(real.shape, np.int32)
    term_items[real] = np.repeat(
        real_items.nonzero()[1], matrix.indptr[items + 1] - matrix.indptr[items]
    )
    return {
        "terms": _take(matrix.indices, positions).astype(np.int32, copy=False),
        "term_weights": _take(matrix.data, positions).astype(np.float32, copy=False) * real,
        "term_items": term_items,
    }
