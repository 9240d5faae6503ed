"""Reads Parquet a few pages at a time, however large its row groups."""

import contextlib
import functools
import json
from collections.abc import Collection, Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from keras_llda.tables.chunking import piece_bytes, regrouped
from keras_llda.tables.formats import reading, unpacked
from keras_llda.tables.readers import int96
from keras_llda.tables.readers.cells import exact_dtype

_MOST_BATCH_ROWS = 4096
_NULLABLE = {
    pa.bool_(): pd.BooleanDtype(),
    pa.uint64(): pd.UInt64Dtype(),
    **dict.fromkeys((pa.int8(), pa.int16(), pa.int32(), pa.int64()), pd.Int64Dtype()),
    **dict.fromkeys((pa.uint8(), pa.uint16(), pa.uint32()), pd.Int64Dtype()),
}

_Files = tuple[pq.ParquetFile, pq.ParquetFile]  # with INT96 in microseconds, and in nanoseconds


class ParquetReader:
    """A Parquet file.

    Its metadata cannot tell how large given rows are once decoded. So the first pass reads every
    column to place the ends of the chunks, and later passes read only those that are asked for.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lengths: list[int] | None = None
        self._int96: int96.Needs | None = None
        with self._open() as (file, _):
            schema, self._rows = file.schema_arrow, file.metadata.num_rows
            self._pandas = schema.pandas_metadata or {}
        # An index that pandas saved under a name is one of the user's columns.
        index = self._pandas.get("index_columns", [])
        self._ranges = {
            str(level["name"]): range(level["start"], level["stop"], level["step"])
            for level in index
            if isinstance(level, dict) and level["name"] not in (None, *schema.names)
        }
        self._ranges = {name: ids for name, ids in self._ranges.items() if len(ids) == self._rows}
        stored = [name for name in schema.names if not (name in index and _is_unnamed(name))]
        self._stored = sorted(stored, key=lambda name: name not in index)

    def names(self, wanted: Collection[str]) -> list[str] | None:
        return [*self._ranges, *self._stored] if self._rows else None

    def frames(self, only: list[str] | None) -> Iterator[pd.DataFrame]:
        names = [name for name in self._stored if only is None or name in only]
        metadata: dict = self._pandas | {"index_columns": [], "column_indexes": []}
        lengths = []
        start = 0
        with self._open() as files:
            if self._int96 is None:
                self._int96 = int96.find_needs(*files)
            for table in self._tables(files, names):
                rows = len(table)
                positions = table.schema.get_all_field_indices  # Names may repeat.
                table = table.select([i for name in dict.fromkeys(names) for i in positions(name)])
                if self._pandas and names:
                    table = _with_zones(table, self._pandas)
                    table = table.replace_schema_metadata({"pandas": json.dumps(metadata)})
                frame = pd.DataFrame(index=pd.RangeIndex(rows))
                if names:
                    frame = table.to_pandas(types_mapper=_dtype, integer_object_nulls=True)
                    frame.columns = table.column_names
                for name, ids in self._ranges.items():
                    frame.insert(0, name, pd.array(ids[start : start + rows], dtype="Int64"))
                yield frame
                lengths.append(rows)
                start += rows
        self._lengths = lengths

    @contextlib.contextmanager
    def _open(self) -> Iterator[_Files]:
        with (
            reading(self._path, pa.ArrowException, ValueError),
            unpacked(self._path) as path,
            path.open("rb") as stream,
        ):
            # By default Arrow loads a row group's whole column before it decodes a row.
            open_file = functools.partial(pq.ParquetFile, pre_buffer=False, buffer_size=2**16)
            file = open_file(stream, coerce_int96_timestamp_unit="us")
            yield file, open_file(stream, metadata=file.metadata, coerce_int96_timestamp_unit="ns")

    def _tables(self, files: _Files, names: list[str]) -> Iterator[pa.Table]:
        if self._lengths is None:
            yield from regrouped(self._exact_batches(files, None))
            return
        batches = self._exact_batches(files, names or self._stored[:1])
        rest: list[pa.Table] = []
        for length in self._lengths:
            rows = sum(map(len, rest))
            while rows < length:
                rest.append(next(batches))
                rows += len(rest[-1])
            table = pa.concat_tables(rest)
            yield table.slice(0, length)
            rest = [table.slice(length)]

    def _exact_batches(self, files: _Files, names: list[str] | None) -> Iterator[pa.Table]:
        coarse, fine = (_batches(file, names) for file in files)
        for table in coarse:
            yield int96.combined(table, next(fine), self._int96) if self._int96 else table


def _dtype(kind: pa.DataType) -> pd.api.extensions.ExtensionDtype | None:
    return _NULLABLE.get(kind) or exact_dtype(kind)


def _with_zones(table: pa.Table, pandas_metadata: dict) -> pa.Table:
    """Restores the time zones that pandas noted. Arrow would do it in nanoseconds, and overflow."""
    zones = {
        column.get("field_name"): column["metadata"]["timezone"]
        for column in pandas_metadata.get("columns", [])
        if column["pandas_type"] == "datetimetz" and column["metadata"]
    }
    for i, field in enumerate(table.schema):
        if field.name in zones and pa.types.is_timestamp(field.type):
            kind = pa.timestamp(field.type.unit, zones[field.name])
            table = table.set_column(i, field.name, table[i].cast(kind))
    return table


def _is_unnamed(name: str) -> bool:
    return name.startswith("__index_level_")


def _batches(file: pq.ParquetFile, names: list[str] | None) -> Iterator[pa.Table]:
    for group in range(file.num_row_groups):
        metadata = file.metadata.row_group(group)
        if not metadata.num_rows:
            continue
        # Repeated texts take far more room decoded than stored, which the first rows reveal.
        head = next(file.iter_batches(8, [group], names, use_threads=False))
        row_bytes = max(metadata.total_byte_size / metadata.num_rows, head.nbytes / len(head), 1)
        rows = max(1, min(_MOST_BATCH_ROWS, int(piece_bytes() / row_bytes)))
        for batch in file.iter_batches(rows, [group], names, use_threads=False):
            yield pa.Table.from_batches([batch])
