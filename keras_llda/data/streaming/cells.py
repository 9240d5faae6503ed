"""Rows of any format as Arrow tables of one form, and their cells back again."""

import datetime
import json
import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from keras_llda.tables.columns import Columns
from keras_llda.tables.names import find_column
from keras_llda.tables.readers.cells import typed


def encode_rows(
    frame: pd.DataFrame, columns: Columns, others: Mapping[str, str], first_row: int, folder: Path
) -> pa.Table:
    """Checks the rows. Returns each one's `item`, about its `length` in bytes, and any `id`.

    Args:
        others: Further columns to keep, by the names that they are to have.
        first_row: As for `Columns.items`, and so is `folder`.
    """
    items, weights = columns.items(frame, first_row, folder)
    if columns.vector is not None:
        sizes = items.shape[1] * (weights > 0)
        offsets = np.concatenate([[0], np.cumsum(sizes)])
        own = {"item": pa.LargeListArray.from_arrays(offsets, items[weights > 0].ravel())}
        own["length"] = 4 * sizes
    elif columns.image is not None:
        own = {"item": pa.array(map(os.fsencode, items), pa.large_binary())}
        own["is_path"] = [isinstance(item, str) for item in items]
        own["length"] = pc.binary_length(own["item"])
    else:
        own = {"item": pa.array(items, pa.large_string())}
        own["length"] = pc.utf8_length(own["item"])
    if columns.group_by is not None:
        codes, ids = columns.groups(frame, first_row)
        own["id"] = pa.array(ids, pa.large_string()).take(pa.array(codes, mask=codes < 0))
    cells = {key: _as_json(frame[find_column(frame, name)]) for key, name in others.items()}
    return pa.table(own | cells)


def items_of(table: pa.Table, dimensions: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns what `Columns.items` did."""
    cells, is_filled = table["item"].combine_chunks(), table["length"].to_numpy() > 0
    if pa.types.is_large_list(cells.type):
        vectors = np.zeros((len(table), dimensions), np.float32)
        vectors[is_filled] = cells.flatten().to_numpy().reshape(-1, dimensions)
        return vectors, is_filled.astype(np.float32)
    items = cells.to_numpy(zero_copy_only=False)
    if "is_path" not in table.column_names:
        return items, np.ones(len(items), np.float32)
    paths = np.flatnonzero(table["is_path"])
    items[paths] = [*map(os.fsdecode, items[paths])]
    return items, is_filled.astype(np.float32)


def cells_of(table: pa.Table, names: Mapping[str, str]) -> pd.DataFrame:
    """Returns the columns that were `others`, under their own names."""
    columns = {}
    for key, name in names.items():
        coded = table[key].combine_chunks().dictionary_encode()
        values = typed(json.loads(f"[{','.join(coded.dictionary.to_pylist())}]"))
        columns[name] = values.take(coded.indices.to_numpy()).reset_index(drop=True)
    return pd.DataFrame(columns, index=pd.RangeIndex(len(table)))


def _as_json(cells: pd.Series) -> pa.Array:
    """One column may hold numbers in one file, texts in the next and lists in a third."""
    codes, values = np.arange(len(cells)), cells
    if cells.dtype != object and not isinstance(cells.dtype, pd.ArrowDtype):
        codes, values = cells.factorize(use_na_sentinel=False)
    encode = json.JSONEncoder(default=_plain).encode
    return pa.array(map(encode, values.tolist()), pa.large_string()).take(codes)


def _plain(cell: object) -> object:
    if isinstance(cell, np.ndarray | np.number | np.bool_):
        return cell.tolist()
    if isinstance(cell, datetime.timedelta):
        return cell.total_seconds()
    return None if pd.isna(cell) else str(cell)
