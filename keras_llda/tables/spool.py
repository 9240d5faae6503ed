"""Keeps frames on disk as Arrow tables, and gives them back exactly.

Some cells are pickled, so this is only for the private, temporary files of one run.
"""

import contextlib
import datetime
import os
import pickle
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from keras_llda.tables.names import with_occurrence

# A type of its own, so that Arrow refuses to join it with a column of plain bytes.
_PICKLES = pa.struct({"pickled cell": pa.large_binary()})
_PLAIN = {str: pa.large_string(), bytes: pa.large_binary(), datetime.date: pa.date32()}


class Spool:
    """Frames in a nameless temporary file in `folder`. Each comes back with the columns of all."""

    def __init__(self, folder: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (`close` closes it)
        self._starts: list[int] = []
        self._places: dict[tuple[str, int], str] = {}  # Names may repeat, so these stand in.
        self.close = weakref.finalize(self, self._file.close)
        self.rows = 0

    @property
    def names(self) -> list[str]:
        return [name for name, _ in self._places]

    def append(self, frame: pd.DataFrame) -> None:
        keys = with_occurrence(map(str, frame.columns))
        places = [self._places.setdefault(key, str(len(self._places))) for key in keys]
        table = to_arrow(frame.set_axis(places, axis="columns"))
        self._starts.append(self._file.seek(0, os.SEEK_END))
        with pa.ipc.new_stream(self._file, table.schema) as writer:
            writer.write_table(table)
        self._file.flush()  # A full disk shows now.
        self.rows += len(frame)

    def __iter__(self) -> Iterator[pd.DataFrame]:
        for start in self._starts:
            self._file.seek(start)  # Another pass may be under way.
            frame = from_arrow(pa.ipc.open_stream(self._file).read_all())
            frame = frame.reindex(columns=list(self._places.values()))
            yield frame.set_axis(self.names, axis="columns")


def to_arrow(frame: pd.DataFrame) -> pa.Table:
    """The frame without its index. Two frames' types may differ, even if their dtypes do not."""
    if frame.columns.empty:
        return pa.table({"rows": pa.nulls(len(frame))}).select([])
    arrays = [_array(cells) for _, cells in frame.items()]
    fields = [
        pa.field(str(name), array.type, metadata={"dtype": pickle.dumps(dtype)})
        for (name, dtype), array in zip(frame.dtypes.items(), arrays, strict=True)
    ]
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))


def from_arrow(table: pa.Table) -> pd.DataFrame:
    """The frame that `to_arrow` was given, or those of its rows that the table still has."""
    columns = dict(enumerate(map(_series, table.columns, table.schema)))
    frame = pd.DataFrame(columns, index=pd.RangeIndex(len(table)), copy=False)
    return frame.set_axis(table.column_names, axis="columns")


def _array(cells: pd.Series) -> pa.Array:
    with contextlib.suppress(pa.ArrowException, TypeError, UnicodeError, OverflowError):
        if cells.dtype != object:
            return pa.array(cells)
        if kind := _plain_type([cell for cell in cells.tolist() if cell is not None]):
            return pa.array(cells, kind, from_pandas=False)
    pickles = pa.array(map(pickle.dumps, cells.tolist()), pa.large_binary())
    return pa.StructArray.from_arrays([pickles], type=_PICKLES)


def _plain_type(cells: list) -> pa.DataType | None:
    """The type in which Arrow holds these objects as they are, if there is one."""
    types = set(map(type, cells)) or {str}
    if types == {np.ndarray} and len({(cell.dtype, cell.ndim) for cell in cells}) == 1:
        is_vector = cells[0].ndim == 1 and cells[0].dtype.kind in "biuf"
        return pa.large_list(pa.from_numpy_dtype(cells[0].dtype)) if is_vector else None
    return _PLAIN.get(types.pop()) if len(types) == 1 else None


def _series(cells: pa.ChunkedArray, field: pa.Field) -> pd.Series:
    dtype = pickle.loads(field.metadata[b"dtype"])
    if field.type == _PICKLES:
        objects = np.fromiter(map(pickle.loads, cells.flatten()[0].to_pylist()), object)
        return pd.Series(objects, dtype=dtype)
    if hasattr(dtype, "__from_arrow__"):
        return pd.Series(dtype.__from_arrow__(cells))
    if isinstance(dtype, pd.CategoricalDtype):
        return cells.to_pandas()
    values = cells.to_pylist() if field.type == pa.date32() else cells.to_numpy()
    return pd.Series(values, dtype=dtype)
