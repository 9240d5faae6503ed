"""The first pass over shards: checks every row, and finds each document's size and label."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from scipy import sparse

from keras_llda.common.errors import InputError
from keras_llda.common.progress import progress_bar
from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.data.fingerprints import fingerprint, fingerprint_files
from keras_llda.data.streaming.blocks import Block, Blocks, grown
from keras_llda.tables.columns import label_clash
from keras_llda.tables.labels import (
    Cells,
    Classes,
    Labels,
    Name,
    Spellings,
    check_classes,
    label_sets,
    name_key,
    rarest,
)
from keras_llda.tables.names import find_column
from keras_llda.text.repeats import Repeats, Thinner

_FILLS = {"sizes": 0, "costs": 0, "filled": False, "supervised": False, "labels": UNKNOWN}


class Census:
    """Has an entry a document in each of its arrays.

    Args:
        sample_size: Blocks that cost no more than this in all are kept, and not read again.
        classify: Numbers the labels, once all have been seen.
    """

    def __init__(
        self,
        blocks: Blocks,
        sample_size: int,
        classify: Callable[[Spellings], Classes],
        verbose: bool = False,
    ) -> None:
        self.blocks, self.columns, self.verbose = blocks, blocks.columns, verbose
        self.sizes, self.costs = np.zeros(0, np.int64), np.zeros(0)
        self.filled, self.supervised = np.zeros(0, bool), np.zeros(0, bool)
        self.labels = np.zeros(0, np.int32)
        self._numbers: dict[str, int] = {}  # in order of first appearance
        self._spellings: dict[str, Counter[Name]] = {}
        self._item_counts: Counter[int] = Counter()
        self._first_items: dict[int, tuple[int, int]] = {}
        self._kept: list[Block] = []
        self._pairs: list[np.ndarray] = []  # of documents and labels, if cells are lists
        self._documents: list[np.ndarray] = []  # of every row, if a column orders them
        self._order = blocks.order
        self.fingerprint = "" if self._order is None else fingerprint(self._order)

        size = 0.0
        with progress_bar("Reading", None, " rows", verbose, delay=1) as bar:
            for block in blocks.read():
                self._add(block)
                size += block.size().sum()
                self._kept = [*self._kept, block] if size <= sample_size else []
                bar.update(len(block.items))
        for name in _FILLS:
            setattr(self, name, getattr(self, name)[: blocks.num_documents])
        self.fits = self.costs.sum() <= sample_size
        if not all(block.items.size for block in self._kept):  # Before the first vector.
            self._kept = []

        self.classes = classify(self._spellings)
        renumber = np.array([*map(self.classes.numbers.get, self._numbers), UNKNOWN], np.int32)
        self.labels = renumber[self.labels]
        known = self.labels[self.filled & (self.labels != UNKNOWN)]
        self.label_sets = self._label_sets(renumber)
        if self.label_sets is not None:
            self.labels, known = rarest(self.label_sets), self.label_sets[self.filled].indices
        self.label_counts = np.bincount(known, minlength=len(self.classes.names))
        for number, count in self._item_counts.items():
            if not self.label_counts[renumber[number]]:
                self.label_counts[renumber[number]] = count
        # The row and the document of each class's first item label.
        self.first_items = np.array(list(self._first_items.values()), np.int64).reshape(-1, 2)

    def read(self, description: str, repeats: Repeats | None = None) -> Iterator[Block]:
        """Another pass. With `repeats`, surplus copies without labels have no weight."""
        total, thinner = int(self.sizes.sum()), repeats and Thinner(repeats)
        with progress_bar(description, total, " rows", self.verbose, delay=1) as bar:
            for block in self._kept or self.blocks.read():
                if thinner:
                    surplus = thinner.surplus(block.items, ~self.supervised[block.documents])
                    yield block._replace(weights=block.weights * ~surplus)
                else:
                    yield block
                bar.update(len(block.items))

    def ranks(self) -> np.ndarray | None:
        """Each row's place in its document, if a column orders them."""
        if self._order is None:
            return None
        by_document = pd.Series(self._order).groupby(np.concatenate(self._documents))
        return by_document.rank(method="first").to_numpy(np.int64) - 1

    def sets_of(self, documents: np.ndarray) -> sparse.csr_array | None:
        return None if self.label_sets is None else self.label_sets[documents]

    def represented(self, sample: Corpus) -> np.ndarray:
        """How many documents each one stands for, as a sample favours labels and rare classes."""
        kinds = _kinds(sample.labels, sample.supervised)
        everywhere = _kinds(self.labels, self.supervised)[self.filled]
        totals = np.bincount(everywhere, minlength=kinds.max() + 1)
        return np.maximum(totals[kinds] / np.bincount(kinds)[kinds], 1)

    def item_labels(self, block: Block) -> np.ndarray:
        cells = dataclasses.replace(self.columns, label=None).labels(block.frame)[1]
        return cells.numbers(self.classes.numbers) if cells else np.full(len(block.items), UNKNOWN)

    def _add(self, block: Block) -> None:
        for name, fill in _FILLS.items():
            setattr(self, name, grown(getattr(self, name), self.blocks.num_documents, fill))
        documents, costs, filled = block.documents, self.blocks.costs(block), block.lengths() > 0
        np.add.at(self.sizes, documents, 1)
        np.add.at(self.costs, documents, costs)
        self.filled[documents[filled]] = True
        labels, item_labels = (
            cells and self._number(cells) for cells in self.columns.labels(block.frame)
        )
        if self._order is not None:
            self._documents.append(documents)
        if sparse.issparse(labels):
            labels = self._add_pairs(documents, labels)
        elif labels is not None:
            self._add_labels(block, labels)
        images = fingerprint_files(block.items if self.columns.image else ())
        self.fingerprint = fingerprint(
            self.fingerprint, block.items, images, documents, labels, item_labels
        )
        if item_labels is not None:
            rows = np.flatnonzero((item_labels != UNKNOWN) & filled)
            self.supervised[documents[rows]] = True
            found = np.unique(item_labels[rows], return_index=True, return_counts=True)
            for number, first, count in zip(*found, strict=True):
                self._item_counts[number] += count
                row = rows[first]
                self._first_items.setdefault(number, (block.start + row, documents[row]))

    def _number(self, cells: Cells) -> Labels:
        self._spellings.setdefault(cells.column, Counter()).update(cells.counts())
        for name in cells.spellings:
            self._numbers.setdefault(name_key(name), len(self._numbers))
        check_classes(list(self._numbers))
        return cells.numbers(self._numbers)

    def _add_pairs(self, documents: np.ndarray, sets: sparse.csr_array) -> np.ndarray:
        rows, labels = sets.nonzero()
        self._pairs.append(np.unique([documents[rows], labels], axis=1))
        self.supervised[documents[rows]] = True
        return self._pairs[-1]

    def _label_sets(self, renumber: np.ndarray) -> sparse.csr_array | None:
        """A chunk without any list has put its labels in `labels`."""
        if not self._pairs:
            return None
        documents, labels = np.hstack(self._pairs)
        return label_sets(
            np.concatenate([documents, np.arange(len(self.labels))]),
            np.concatenate([renumber[labels], self.labels]),
            (len(self.labels), len(self.classes.names)),
        )

    def _add_labels(self, block: Block, labels: np.ndarray) -> None:
        if self._pairs:
            shape = len(labels), len(self._numbers)
            self._add_pairs(block.documents, label_sets(np.arange(len(labels)), labels, shape))
            return
        rows = np.flatnonzero(labels != UNKNOWN)
        documents, labels = block.documents[rows], labels[rows]
        new = self.labels[documents] == UNKNOWN
        self.labels[documents[new]] = labels[new]
        self.supervised[documents] = True
        if (clashes := self.labels[documents] != labels).any():
            raise self._clash(documents[clashes.argmax()])

    def _clash(self, document: int) -> InputError:
        """Reads again to find the rows, as keeping each document's would cost more memory."""
        found: dict[str, tuple[Name, str]] = {}
        for block in self.blocks.read():
            cells = self.columns.labels(block.frame)[0]
            assert cells is not None
            for row in np.flatnonzero((block.documents == document) & (cells.codes != UNKNOWN)):
                name = cells.spellings[cells.codes[row]]
                found.setdefault(name_key(name), (name, block.place(int(row))))
                if len(found) == 2:
                    ids = block.frame[find_column(block.frame, str(self.columns.group_by))]
                    return label_clash(ids.tolist()[row], *zip(*found.values(), strict=True))
        raise AssertionError("The shards gave other rows than before.")


def _kinds(labels: np.ndarray, supervised: np.ndarray) -> np.ndarray:
    """0 for a document without any label, 1 with only items' labels, and then one a class."""
    return labels - UNKNOWN + supervised
