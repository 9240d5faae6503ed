"""Which columns of a table hold what, and their cells as items and groups."""

import dataclasses
import warnings
from typing import Any, Self

import numpy as np
import pandas as pd

from keras_llda.data.corpus import Corpus, LabelClashError
from keras_llda.data.labels import Cells, read_labels
from keras_llda.data.tables import find_column
from keras_llda.errors import InputError, TopicWarning

MOST_CHARACTERS = 10_000_000


@dataclasses.dataclass(frozen=True, kw_only=True)
class Columns:
    """The names of the columns that a model reads."""

    text: str | None = None
    vector: str | None = None
    group_by: str | None = None
    label: str | None = None
    item_label: str | None = None

    def __post_init__(self) -> None:
        if (self.text is None) == (self.vector is None):
            raise InputError("Name the column of items with either text or vector.")
        if self.item_label is not None and self.group_by is None:
            raise InputError("item_label needs group_by. Without groups, a row's label is label.")

    @property
    def names(self) -> list[str]:
        return [name for name in dataclasses.astuple(self) if name is not None]

    @property
    def items_are_words(self) -> bool:
        return self.text is not None and self.group_by is None

    def without_labels(self) -> Self:
        return dataclasses.replace(self, label=None, item_label=None)

    def labels(self, frame: pd.DataFrame) -> list[Cells | None]:
        """Returns the cells of `label` and of `item_label`."""
        return [
            None if name is None else read_labels(frame[find_column(frame, name)])
            for name in (self.label, self.item_label)
        ]

    def corpus(self, frame: pd.DataFrame, labels: Any = None, item_labels: Any = None) -> Corpus:
        """Returns the table's documents. The labels are topic numbers, one a row."""
        groups = None
        if self.group_by is not None:
            groups = _read_groups(frame[find_column(frame, self.group_by)])
        if self.text is not None:
            items = _read_texts(frame[find_column(frame, self.text)])
            present = np.ones(len(items), dtype=bool)
        else:
            items, present = _read_vectors(frame[find_column(frame, str(self.vector))])
        try:
            corpus = Corpus.from_rows(items, groups, labels, item_labels)
        except LabelClashError as clash:
            first, second = frame[find_column(frame, str(self.label))].iloc[clash.rows].tolist()
            group = frame[find_column(frame, str(self.group_by))].iloc[clash.rows].tolist()[0]
            raise InputError(
                f"The document {group!r} has two labels: {first!r} in row {clash.rows[0] + 1} and "
                f"{second!r} in row {clash.rows[1] + 1}. Give a document one label. If the column "
                "labels each row, pass it as item_label (--item-label)."
            ) from None
        return dataclasses.replace(corpus, weights=corpus.weights * present[corpus.rows])


def as_frame(table: Any) -> pd.DataFrame:
    """Takes a pandas, Polars or Arrow table, a dictionary of columns, or a list of rows."""
    if isinstance(table, str | bytes) or not hasattr(table, "__len__"):
        raise InputError(f"Give a table, such as a pandas DataFrame. Received: {table!r:.80}")
    if hasattr(table, "to_arrow"):
        table = table.to_arrow()
    if hasattr(table, "to_pandas"):
        table = table.to_pandas(integer_object_nulls=True)
    try:
        frame = table if isinstance(table, pd.DataFrame) else pd.DataFrame(table)
    except ValueError as error:
        raise InputError(f"This is not a table: {error}.") from error
    if len(frame) == 0:
        raise InputError("The table has no rows.")
    return frame


def _require_single_values(cells: pd.Series, kind: str) -> None:
    if cells.dtype == object:
        for row, cell in enumerate(cells, start=1):
            if pd.api.types.is_list_like(cell) or (kind == "a text" and isinstance(cell, bytes)):
                raise InputError(
                    f"Row {row} of column {cells.name!r} holds {type(cell).__name__}, not {kind}."
                )


def _read_texts(cells: pd.Series) -> np.ndarray:
    _require_single_values(cells, "a text")
    missing = cells.isna().tolist()
    texts = ["" if gap else str(cell) for cell, gap in zip(cells.tolist(), missing, strict=True)]
    lengths = np.array([len(text) for text in texts])
    if lengths.max() > MOST_CHARACTERS:
        raise InputError(
            f"Row {lengths.argmax() + 1} of column {cells.name!r} has {lengths.max():,} "
            f"characters, and the limit is {MOST_CHARACTERS:,}. Split the text over several rows."
        )
    return np.array(texts, dtype=object)


def _read_groups(cells: pd.Series) -> pd.Series:
    _require_single_values(cells, "an id")
    ids = [(cell.strip() or None) if isinstance(cell, str) else cell for cell in cells.tolist()]
    groups = pd.Series(ids, dtype=object)
    if missing := int(groups.isna().sum()):
        warnings.warn(
            f"{missing} row(s) have no {cells.name!r}. Each is a document of its own.",
            TopicWarning,
            stacklevel=2,
        )
    return groups


def _read_vectors(cells: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Returns [rows, dimensions], and which rows have a vector."""
    vectors: dict[int, np.ndarray] = {}
    length = 0
    for row, cell in enumerate(cells.tolist()):
        where = f"Row {row + 1} of column {cells.name!r}"
        if isinstance(cell, str):
            cell = cell.strip().strip("[]()").replace(",", " ").split()
        elif not pd.api.types.is_list_like(cell):
            cell = [] if pd.isna(cell) else [cell]
        try:
            with np.errstate(over="ignore"):
                vector = np.asarray(cell, dtype=np.float32)
        except (TypeError, ValueError) as error:
            raise InputError(f"{where} is not a list of numbers: {error!s:.80}.") from error
        if vector.ndim != 1 or not np.isfinite(vector).all():
            raise InputError(f"{where} must be a flat list of finite numbers.")
        if len(vector):
            length = length or len(vector)
            if len(vector) != length:
                raise InputError(f"{where} has {len(vector)} numbers; those above have {length}.")
            vectors[row] = vector
    if not vectors:
        raise InputError(f"Column {cells.name!r} holds no vectors.")
    items, present = np.zeros((len(cells), length), np.float32), np.zeros(len(cells), dtype=bool)
    for row, vector in vectors.items():
        items[row], present[row] = vector, True
    return items, present
