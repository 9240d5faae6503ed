"""Which columns of a table hold what, and their cells as items and groups."""

import contextlib
import dataclasses
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import pandas as pd
import pyarrow as pa

from keras_llda.common.errors import InputError, MissingColumnError, notify
from keras_llda.tables.hugging_face import from_hugging_face
from keras_llda.tables.ids import read_ids
from keras_llda.tables.images import unwrapped
from keras_llda.tables.labels import Cells, read_label_lists, read_labels
from keras_llda.tables.names import find_column
from keras_llda.tables.order import read_order
from keras_llda.tables.readers.cells import exact_dtype
from keras_llda.tables.shards import Shards
from keras_llda.tables.sources import Source, default_columns, is_dataset

MOST_CHARACTERS = 10_000_000
# A part of a table has the joined texts and the order under these names, as a column of the
# user's may have several roles.
TEXTS, RANKS = "\0texts", "\0ranks"
ITEM_ROLES = ("text", "image", "vector")
ROLES = (*ITEM_ROLES, "group_by", "order_by", "label", "item_label")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Columns:
    """The names of the columns that a model reads."""

    text: str | Sequence[str] | None = None  # Several are read as one text.
    image: str | None = None
    vector: str | None = None
    group_by: str | None = None
    order_by: str | None = None
    label: str | None = None
    item_label: str | None = None
    label_separator: str | None = None  # between the labels of one cell
    split: str | None = None  # A text is a document, and its "sentences" or "passages" the items.
    whole_texts: bool = False  # A text is one item even without groups, as for a sentence encoder.

    def __post_init__(self) -> None:
        if pd.api.types.is_list_like(self.text, allow_sets=False):
            object.__setattr__(self, "text", _one_or_several(self.text))
        if [self.text, self.image, self.vector].count(None) != 2:
            raise InputError("Name the column of items with either text, image or vector.")
        if self.item_label is not None and self.group_by is None:
            raise InputError("item_label needs group_by. Without groups, a row's label is label.")
        if self.order_by is not None and self.group_by is None:
            raise InputError("order_by (--order-by) orders the rows of a group. Give group_by too.")
        if self.split is not None and (self.text is None or self.group_by is not None):
            raise InputError(
                "split (--split) makes each text a group of its parts. It needs a column of text, "
                "and no group_by."
            )
        separator = self.label_separator
        if separator is not None and not (separator and isinstance(separator, str)):
            raise InputError(f"label_separator must be a text such as ';'. Received: {separator!r}")

    @classmethod
    def of(cls, table: object, **names: Any) -> Self:
        """A folder of images or texts names its own columns, unless `names` name the items."""
        roles = {role: name for role, name in names.items() if name is not None}
        if isinstance(table, str | os.PathLike) and roles.keys().isdisjoint(ITEM_ROLES):
            roles = default_columns(table) | roles
        if "label_separator" in roles and "label" not in roles:
            raise InputError("label_separator (--label-separator) needs a column of labels.")
        return cls(**roles)

    @property
    def names(self) -> list[str]:
        others = [getattr(self, role) for role in ROLES if role != "text"]
        return self.text_names + [name for name in others if name is not None]

    @property
    def text_names(self) -> list[str]:
        if isinstance(self.text, tuple):
            return list(self.text)
        return [] if self.text is None else [cast(str, self.text)]

    @property
    def items_are_words(self) -> bool:
        return self.text is not None and not (self.has_groups or self.whole_texts)

    @property
    def has_groups(self) -> bool:
        """Whether a document is several rows, or several parts of a text."""
        return self.group_by is not None or self.split is not None

    @property
    def is_ordered(self) -> bool:
        return self.order_by is not None or self.split is not None

    def without_labels(self) -> Self:
        return dataclasses.replace(self, label=None, item_label=None)

    def shards(self, paths: Source, **reading: Any) -> Shards:
        """Opens files to train on. `reading` holds further arguments of `Shards`."""
        return self._open(paths, self.label, self.item_label, **reading)

    def shards_to_predict(self, paths: Source, *wanted: str | None, **reading: Any) -> Shards:
        """Opens files for a trained model. They need its label columns only if `wanted`."""
        with self._explaining_missing_columns():
            return self._open(paths, *wanted, hints=self.names, remembered=True, **reading)

    def check_to_predict(self, frame: pd.DataFrame) -> None:
        with self._explaining_missing_columns():
            for name in self.without_labels().names:
                find_column(frame, name)

    @contextlib.contextmanager
    def _explaining_missing_columns(self) -> Iterator[None]:
        try:
            yield
        except MissingColumnError as error:
            needed = " and ".join(map(repr, self.without_labels().names))
            advice = f"The model was trained on {needed}, so give your columns those names."
            if self.group_by is not None:
                advice += f" With an empty {self.group_by!r}, each row is read alone."
            raise InputError(f"{error} {advice}") from None

    def _open(self, paths: Source, *wanted: str | None, **reading: Any) -> Shards:
        optional = [name for name in wanted if name is not None]
        numeric = [] if self.vector is None else [self.vector]
        needed = self.without_labels().names
        return Shards(paths, needed, optional=optional, numeric=numeric, **reading)

    def labels(self, frame: pd.DataFrame) -> list[Cells | None]:
        """Returns the cells of `label` and of `item_label`."""
        labels = item_labels = None
        if self.label is not None:
            labels = read_label_lists(frame[find_column(frame, self.label)], self.label_separator)
        if self.item_label is not None:
            item_labels = read_labels(frame[find_column(frame, self.item_label)])
        return [labels, item_labels]

    def order(self, frame: pd.DataFrame) -> np.ndarray | None:
        """Returns numbers that sort the rows. It needs all rows, to tell days from months."""
        if self.order_by is None:
            return None
        return read_order(frame[RANKS if RANKS in frame else find_column(frame, self.order_by)])

    def items(
        self, frame: pd.DataFrame, first_row: int = 0, folder: Path | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns each row's item and its weight. Messages count rows from `first_row` + 1.

        An image's relative path is looked for in `folder`, and then in the working folder.
        """
        if self.image is not None:
            images = _read_images(frame[find_column(frame, self.image)], first_row, folder)
            return images, images.astype(bool).astype(np.float32)
        if self.text is None:
            return _read_vectors(frame[find_column(frame, str(self.vector))], first_row)
        return self.texts(frame, first_row), np.ones(len(frame), np.float32)

    def texts(self, frame: pd.DataFrame, first_row: int = 0) -> np.ndarray:
        """Returns each row's text. Several columns are joined by a blank line, but not if empty."""
        names = [TEXTS] if TEXTS in frame else [find_column(frame, n) for n in self.text_names]
        columns = [_read_texts(frame[name], first_row) for name in names]
        if len(columns) == 1:
            return columns[0]
        texts = ["\n\n".join(filter(str.strip, cells)) for cells in zip(*columns, strict=True)]
        return np.array(texts, dtype=object)

    def without_texts(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame.drop(columns=[find_column(frame, name) for name in self.text_names])

    def groups(self, frame: pd.DataFrame, first_row: int = 0) -> tuple[np.ndarray, list[str]]:
        """Returns each row's index into the distinct ids, or −1 if it has none, and those ids."""
        cells = frame[find_column(frame, str(self.group_by))]
        _require_single_values(cells, "an id", first_row)
        return read_ids(cells)

    def note_ungrouped(self, count: int) -> None:
        if count:
            notify(f"{count} row(s) have no {self.group_by!r}. Each is a document of its own.")

    def no_vectors(self) -> InputError:
        return InputError(f"Column {self.vector!r} holds no vectors.")


def _one_or_several(given: Any) -> str | tuple[str, ...]:
    """One name in a list is that name, so that both make the same model and checkpoints."""
    names = tuple(given)
    if not names or len(set(map(repr, names))) < len(names):
        raise InputError(f"text (--text) takes columns' names, each once. Received: {given!r:.80}")
    return names[0] if len(names) == 1 else names


def label_clash(group: object, labels: Sequence[object], places: Sequence[str]) -> InputError:
    return InputError(
        f"The document {group!r} has two labels: {labels[0]!r} in {places[0]} and {labels[1]!r} in "
        f"{places[1]}. Give a document one label. If the column labels each row, pass it as "
        "item_label (--item-label). For several labels a document, give lists or label_separator."
    )


def as_source(table: Any, open_files: Callable[[Source], Shards | None]) -> pd.DataFrame | Shards:
    """Takes what `as_frame` does, or a source of `Shards`."""
    if isinstance(table, str | os.PathLike) or is_dataset(table):
        return open_files(table)
    return table if isinstance(table, Shards) else as_frame(table)


def as_frame(table: Any) -> pd.DataFrame:
    """Takes a pandas, Polars, Arrow or Hugging Face table, a dictionary of columns, or rows."""
    if isinstance(table, Shards):
        return table.frame()
    table = from_hugging_face(table)
    if hasattr(table, "collect_schema") and hasattr(table, "collect"):  # Polars's LazyFrame
        table = table.collect()
    if isinstance(table, str | bytes) or not hasattr(table, "__len__"):
        raise InputError(f"Give a table, a list of texts or a path. Received: {table!r:.80}")
    if hasattr(table, "to_arrow"):
        table = table.to_arrow()
    if isinstance(table, pa.Table | pa.RecordBatch):
        table = table.to_pandas(types_mapper=exact_dtype, integer_object_nulls=True)
    elif hasattr(table, "to_pandas"):
        table = table.to_pandas(integer_object_nulls=True)
    try:
        frame = table if isinstance(table, pd.DataFrame) else _exact_frame(table)
    except ValueError as error:
        raise InputError(f"This is not a table: {error}.") from error
    if len(frame) == 0:
        raise InputError("The table has no rows.")
    return frame


def _exact_frame(table: object) -> pd.DataFrame:
    """pandas would turn whole numbers with a gap into floats, which rounds long ids."""
    frame = pd.DataFrame(table, dtype=object)
    inferred = frame.infer_objects()
    for name in inferred.select_dtypes(float):
        if pd.api.types.infer_dtype(frame[name]) == "integer":
            inferred[name] = frame[name]
    return inferred


def _require_single_values(cells: pd.Series, kind: str, first_row: int) -> None:
    if cells.dtype == object or isinstance(cells.dtype, pd.ArrowDtype):
        for row, cell in enumerate(cells, start=first_row + 1):
            if pd.api.types.is_list_like(cell) or (kind == "a text" and isinstance(cell, bytes)):
                raise InputError(
                    f"Row {row} of column {cells.name!r} holds {type(cell).__name__}, not {kind}."
                )


def _read_texts(cells: pd.Series, first_row: int) -> np.ndarray:
    _require_single_values(cells, "a text", first_row)
    if not isinstance(cells.dtype, pd.StringDtype):
        written = list(map(str, cells.tolist()))
        cells = pd.Series(written, cells.index, object, cells.name).mask(cells.isna().to_numpy())
    texts = cells.to_numpy(object, na_value="")
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    if lengths.max() > MOST_CHARACTERS:
        raise InputError(
            f"Row {first_row + lengths.argmax() + 1} of column {cells.name!r} has "
            f"{lengths.max():,} characters, and the limit is {MOST_CHARACTERS:,}. Split the text "
            "over several rows."
        )
    return texts


def _read_images(cells: pd.Series, first_row: int, folder: Path | None) -> np.ndarray:
    """Returns paths and bytes, with "" for a gap. No file is opened."""
    images = np.full(len(cells), "", object)
    for row, cell in enumerate(map(unwrapped, cells.tolist())):
        if isinstance(cell, bytes):
            images[row] = cell  # A copy of a `SmallImage` would lose its vector.
        elif isinstance(cell, bytearray | memoryview):
            images[row] = bytes(cell)
        elif isinstance(cell, str | os.PathLike):
            name = os.fspath(cell).strip()
            if name and folder and os.path.isfile(folder / name):  # noqa: PTH113 (never raises)
                name = str(folder / name)
            images[row] = name
        elif pd.api.types.is_list_like(cell) or not pd.isna(cell):
            raise InputError(
                f"Row {first_row + row + 1} of column {cells.name!r} holds {type(cell).__name__}, "
                "not the path or the bytes of an image."
            )
    return images


def _read_vectors(cells: pd.Series, first_row: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns [rows, dimensions], and a weight of 1 for the rows that have a vector."""
    vectors: dict[int, np.ndarray] = {}
    length = 0
    for row, cell in enumerate(cells.tolist()):
        where = f"Row {first_row + row + 1} of column {cells.name!r}"
        if isinstance(cell, str):
            # If there are commas, spaces do not separate: "0,5 0,5" is not four numbers.
            text = cell.strip().strip("[]()").strip().removesuffix(",")
            cell = text.split("," if "," in text else None)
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
    items = np.zeros((len(cells), length), np.float32)
    weights = np.zeros(len(cells), np.float32)
    for row, vector in vectors.items():
        items[row] = vector
        weights[row] = 1
    return items, weights
