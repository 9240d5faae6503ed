"""Writes Parquet, giving each column the one type that holds its cells from all frames."""

import contextlib
import datetime
import itertools
from collections.abc import Iterable
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from keras_llda.common.errors import notify
from keras_llda.tables.chunking import regrouped
from keras_llda.tables.spool import Spool
from keras_llda.tables.writers.json_lines import as_text

_TEXT = pa.large_string()
_CONVERSION_ERRORS = (pa.ArrowException, OverflowError, TypeError)


class _Column:
    """What the frames have shown of one column."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.types: dict[pa.DataType, bool] = {}  # Whether a piece of that type had a value.
        self.values = 0
        self.is_text = False

    def add(self, cells: pd.Series) -> pa.Array:
        try:
            array = _exact_array(cells)
        except _CONVERSION_ERRORS:
            array, self.is_text = pa.array(map(as_text, cells), _TEXT), True
        values = len(array) - array.null_count
        self.types[array.type] = self.types.get(array.type, False) or values > 0
        self.values += values
        return array

    def choose_field(self, spool: Spool) -> pa.Field:
        """The type that holds the cells of all frames, or else text."""
        types = [kind for kind, has_values in self.types.items() if has_values]
        types = types or list(self.types)[:1]
        if not self.is_text:
            with contextlib.suppress(*_CONVERSION_ERRORS):
                field = pa.field(self.name, _common_type(types))
                pq.ParquetWriter(pa.MockOutputStream(), pa.schema([field])).close()
                for table in spool if len(types) > 1 else ():
                    self.cells(table, field.type)  # Arrow refuses a cast that would round.
                return field
        self.is_text = True
        notify(f"Column {self.name!r} fits no single Parquet type, so it is written as text.")
        return pa.field(self.name, _TEXT)

    def cells(self, table: pa.Table, kind: pa.DataType) -> pa.Array:
        if self.name not in table.column_names or table[self.name].null_count == len(table):
            return pa.nulls(len(table), kind)
        cells = table[self.name]
        if self.is_text and cells.type != _TEXT:
            return pa.array(map(as_text, cells.to_pylist()), _TEXT)
        return cells.cast(kind)


def write_parquet(frames: Iterable[pd.DataFrame], stream: IO[bytes], spool: Spool) -> None:
    columns: dict[str, _Column] = {}
    rows = 0
    for frame in frames:
        arrays = [columns.setdefault(name, _Column(name)).add(frame[name]) for name in frame]
        spool.append(pa.table(arrays, list(frame.columns)))
        rows += len(frame)
    fields = [column.choose_field(spool) for column in columns.values()]

    # Without this note, pandas would read integers with gaps as floats.
    nullable = {
        field.name: pa.array([], field.type).to_pandas().convert_dtypes()
        for field in fields
        if columns[field.name].values < rows
        and (pa.types.is_integer(field.type) or pa.types.is_boolean(field.type))
    }
    note = pa.Schema.from_pandas(pd.DataFrame(nullable), preserve_index=False).metadata
    schema = pa.schema(fields, note if nullable else None)
    tables = (
        pa.table([columns[field.name].cells(table, field.type) for field in fields], schema=schema)
        for table in spool
    )
    with pq.ParquetWriter(stream, schema) as writer:
        for table in regrouped(tables):
            writer.write_table(table)


def _common_type(types: list[pa.DataType]) -> pa.DataType:
    if len(types) == 1:
        return types[0]
    types = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in types]
    schemas = [pa.schema({"cells": kind}) for kind in types]
    common = pa.unify_schemas(schemas, promote_options="permissive").types[0]
    if max(str(kind).count("decimal") for kind in types) > str(common).count("decimal"):
        raise TypeError("Arrow rounds decimals to floats without an error.")
    return common


def _exact_array(cells: pd.Series) -> pa.Array:
    if pd.api.types.infer_dtype(cells) in ("datetime", "timedelta"):
        cells = cells.infer_objects()  # Arrow keeps nanoseconds only from a column of one type.
    array = pa.array(cells)
    if cells.dtype == object and _would_change(cells.dropna().tolist()):
        raise TypeError("Arrow changes some values to fit the first, without an error.")
    return array


def _would_change(cells: list) -> bool:
    """Whether Arrow would make a day of a time, a number of True, or drop a zone or a digit."""
    types = set(map(type, cells)) - {type(None)}
    if types <= {int, float} or types <= {str, bytes}:
        return False
    if dict in types:
        records = [cell for cell in cells if isinstance(cell, dict)]
        keys = set().union(*records)
        return any(_would_change([record.get(key) for record in records]) for key in keys)
    if types & {list, tuple, np.ndarray}:
        lists = (cell for cell in cells if isinstance(cell, list | tuple))
        return _would_change(list(itertools.chain.from_iterable(lists)))
    values = [cell for cell in cells if pd.isna(cell) is not True]
    if any(getattr(v, "nanosecond", 0) or getattr(v, "nanoseconds", 0) for v in values):
        return True
    return len(set(map(_kind_of, values))) > 1


def _kind_of(value: object) -> str:
    if isinstance(value, datetime.datetime):
        return "local time" if value.tzinfo is None else "time with a zone"
    if isinstance(value, bool | np.bool_):
        return "truth value"
    return "day" if isinstance(value, datetime.date) else "other"
