"""Finds each document's size and label, and checks that its rows agree on that."""

from collections import Counter

import numpy as np
import pyarrow as pa
from scipy import sparse

from keras_llda.common.errors import InputError
from keras_llda.data.fingerprints import fingerprint, fingerprint_files
from keras_llda.data.streaming.cells import cells_of, items_of
from keras_llda.data.streaming.grouping import ROW_BYTES, GroupedRows, costs_of
from keras_llda.tables.columns import Columns, label_clash
from keras_llda.tables.labels import (
    UNKNOWN,
    Cells,
    Labels,
    Name,
    check_classes,
    label_sets,
    name_key,
)

# A sample keeps a small copy of an image whose bytes are in the table.
_SMALL_IMAGE_COST = 16
_USUAL_LENGTHS = {"sentences": 128, "passages": 512}


def labels_by_role(columns: Columns) -> dict[str, str]:
    names = {"label": columns.label, "item_label": columns.item_label}
    return {role: name for role, name in names.items() if name is not None}


class Census:
    """Has an entry a document in each of its arrays. Labels are numbered as they first appear.

    Args:
        embedded: The length of the vectors that a pretrained network will give the items, or 0.
    """

    def __init__(self, rows: GroupedRows, embedded: int) -> None:
        self.rows, self.columns, self._embedded = rows, rows.columns, embedded
        count = rows.num_documents
        self.sizes = np.zeros(count, np.int32)
        self.costs = np.zeros(count)  # in a sample
        self.bulks = np.zeros(count)  # as the rows were read, if that is more
        self.filled, self.supervised = np.zeros(count, bool), np.zeros(count, bool)
        self.labels = np.full(count, UNKNOWN, np.int32)
        self.numbers: dict[str, int] = {}
        self.spellings: dict[str, Counter[Name]] = {}
        self.item_counts: Counter[int] = Counter()
        self.fingerprint = ""
        self._first_items: dict[int, tuple[int, int]] = {}
        self._pairs: list[np.ndarray] = []  # of documents and labels, if cells are lists
        for table in rows.read("Checking"):
            self._add(table)
        self.label_sets = self._label_sets()
        # The row and the document of each class's first item label.
        self.first_items = np.array(list(self._first_items.values()), np.int64).reshape(-1, 2)

    def item_labels(self, table: pa.Table) -> np.ndarray:
        cells = self._cells(table)[1]
        return cells.numbers(self.numbers) if cells else np.full(len(table), UNKNOWN)

    def _cells(self, table: pa.Table) -> list[Cells | None]:
        return self.columns.labels(cells_of(table, labels_by_role(self.columns)))

    def _add(self, table: pa.Table) -> None:
        documents, costs = table["document"].to_numpy(), self._costs(table)
        filled = table["length"].to_numpy() > 0
        np.add.at(self.sizes, documents, np.int32(1))
        np.add.at(self.costs, documents, costs)
        np.add.at(self.bulks, documents, np.maximum(costs, costs_of(table)))
        self.filled[documents[filled]] = True
        labels, item_labels = (cells and self._number(cells) for cells in self._cells(table))
        if labels is not None and (self._pairs or sparse.issparse(labels)):
            labels = self._add_pairs(documents, labels)
        elif labels is not None:
            self._add_labels(documents, labels)
        contents = filter(None, table["item"].combine_chunks().buffers())
        self.fingerprint = fingerprint(
            self.fingerprint,
            *(np.frombuffer(content, np.uint8) for content in contents),
            fingerprint_files(items_of(table, 0)[0] if self.columns.image else ()),
            *(documents, table["rank"].to_numpy(), labels, item_labels),
        )
        if item_labels is not None:
            rows = np.flatnonzero((item_labels != UNKNOWN) & filled)
            self.supervised[documents[rows]] = True
            found = np.unique(item_labels[rows], return_index=True, return_counts=True)
            for number, first, count in zip(*(array.tolist() for array in found), strict=True):
                self.item_counts[number] += count
                row = rows[first]
                self._first_items.setdefault(number, (table["row"][row].as_py(), documents[row]))

    def _costs(self, table: pa.Table) -> np.ndarray:
        vector_cost = max(4 * self._embedded / ROW_BYTES, 1) if self._embedded else 0
        if self.columns.image is not None:
            return _SMALL_IMAGE_COST * ~table["is_path"].to_numpy() + vector_cost
        if self.columns.split is not None:
            parts = np.maximum(table["length"].to_numpy() / _USUAL_LENGTHS[self.columns.split], 1)
            return parts * (1 + vector_cost)
        return costs_of(table) + vector_cost

    def _number(self, cells: Cells) -> Labels:
        self.spellings.setdefault(cells.column, Counter()).update(cells.counts())
        for name in cells.spellings:
            self.numbers.setdefault(name_key(name), len(self.numbers))
        check_classes(list(self.numbers))
        return cells.numbers(self.numbers)

    def _add_pairs(self, documents: np.ndarray, sets: Labels) -> np.ndarray:
        if not sparse.issparse(sets):
            sets = label_sets(np.arange(len(sets)), sets, (len(sets), len(self.numbers)))
        rows, labels = sets.nonzero()
        self._pairs.append(np.unique([documents[rows], labels], axis=1))
        self.supervised[documents[rows]] = True
        return self._pairs[-1]

    def _label_sets(self) -> sparse.csr_array | None:
        """The rows before the first list have put their labels in `labels`."""
        if not self._pairs:
            return None
        singles = np.stack([np.arange(len(self.labels)), self.labels])
        documents, labels = np.hstack([*self._pairs, singles])
        return label_sets(documents, labels, (len(self.labels), len(self.numbers)))

    def _add_labels(self, documents: np.ndarray, labels: np.ndarray) -> None:
        documents, labels = documents[labels != UNKNOWN], labels[labels != UNKNOWN]
        new = self.labels[documents] == UNKNOWN
        self.labels[documents[new]] = labels[new]
        self.supervised[documents] = True
        if (clashes := self.labels[documents] != labels).any():
            raise self._clash(documents[clashes.argmax()])

    def _clash(self, document: int) -> InputError:
        """Reads again to find the rows, as keeping each document's would cost more memory."""
        found: dict[str, tuple[Name, str]] = {}
        for table in self.rows.read("Checking"):
            cells = self._cells(table)[0]
            assert cells is not None
            is_own = table["document"].to_numpy() == document
            for row in np.flatnonzero(is_own & (cells.codes != UNKNOWN)):
                name = cells.spellings[cells.codes[row]]
                place = self.rows.describe(table["row"][row].as_py())
                found.setdefault(name_key(name), (name, place))
                if len(found) == 2:
                    return label_clash(table["id"][row].as_py(), *zip(*found.values(), strict=True))
        raise AssertionError("The rows are not those that were read before.")
