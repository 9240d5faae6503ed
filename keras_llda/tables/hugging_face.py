"""Takes the tables of Hugging Face's `datasets`, which is never imported here."""

import sys
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from keras_llda.common.errors import InputError
from keras_llda.tables.names import listed


def is_hugging_face(table: object, *classes: str) -> bool:
    """Whether it is of one of these classes. There is none until the user imports the library."""
    library = sys.modules.get("datasets")
    return isinstance(table, tuple(getattr(library, name, ()) for name in classes))


def from_hugging_face(table: Any) -> Any:
    """A `Dataset` as an Arrow table, with names for its class numbers. Other tables pass."""
    if is_hugging_face(table, "DatasetDict", "IterableDatasetDict"):
        raise InputError(
            f"Choose one of the dataset's splits, as in dataset['train']: {listed(list(table))}."
        )
    if is_hugging_face(table, "IterableDataset"):
        raise InputError("Load the dataset without streaming, or give the path of its files.")
    if not is_hugging_face(table, "Dataset"):
        return table
    if table.format["type"] == "custom":
        raise InputError("The dataset's transform would be ignored. Apply it with dataset.map.")
    rows = table.with_format("arrow")[:]  # Unlike `data`, it follows selections and shuffles.
    names = rows.column_names
    return pa.table([_named(rows[name], table.features[name]) for name in names], names)


def _named(cells: pa.ChunkedArray, feature: Any) -> pa.ChunkedArray:
    if is_hugging_face(feature, "ClassLabel"):
        known = pc.if_else(pc.less(cells, 0), None, cells)
        return pa.array(feature.names, pa.string()).take(known)
    if is_hugging_face(getattr(feature, "feature", None), "ClassLabel"):  # Several a row.
        rows, names = cells.to_pylist(), feature.feature.names
        lists = [row and [names[i] for i in row if i is not None and i >= 0] for row in rows]
        return pa.array(lists, pa.list_(pa.string()))
    return cells
