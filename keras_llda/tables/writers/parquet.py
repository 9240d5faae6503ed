"""Writes Parquet, giving each column the one type that holds its cells from all frames.

Arrow writes it, since it refuses a cast that would round, where DuckDB's union by name rounds.
"""

import datetime
import itertools
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from keras_llda.common.errors import notify
from keras_llda.tables.chunking import regrouped
from keras_llda.tables.spool import Spool
from keras_llda.tables.writers.json_lines import as_text


def write_parquet(spool: Spool, stream: IO[bytes]) -> None:
    columns = [_Column(name) for name in spool.names]
    # The second pass checks the early frames against the types that later ones brought.
    for frame in itertools.chain(spool, spool):
        for column in columns:
            column.widen(frame[column.name])
    # Without this note, pandas would read integers with gaps as floats.
    nullable = pa.schema({c.name: c.type for c in columns if c.has_gaps and c.is_whole})
    example = nullable.empty_table().to_pandas().convert_dtypes()
    note = pa.Schema.from_pandas(example, preserve_index=False).metadata if nullable else None
    schema = pa.schema({column.name: column.type for column in columns}, note)
    tables = (pa.table([c.cast(frame[c.name]) for c in columns], schema=schema) for frame in spool)
    with pq.ParquetWriter(stream, schema) as writer:
        for table in regrouped(tables):
            writer.write_table(table)


class _Column:
    """The type that holds a column's cells so far, or else text."""

    def __init__(self, name: str) -> None:
        self.name, self.type = name, pa.null()
        self.has_gaps = self._has_values = self._is_mixed = False

    @property
    def is_whole(self) -> bool:
        return pa.types.is_integer(self.type) or pa.types.is_boolean(self.type)

    def widen(self, cells: pd.Series) -> None:
        if self._is_mixed:
            return
        try:
            array = _exact_array(cells)
            has_values = array.null_count < len(array)
            if not self._has_values:
                self.type = array.type
            elif has_values and array.type != self.type:
                self.type = _common_type([self.type, array.type])
                array.cast(self.type)
            pq.ParquetWriter(pa.MockOutputStream(), pa.schema({"cells": self.type})).close()
            self._has_values |= has_values
            self.has_gaps |= array.null_count > 0
        except (pa.ArrowException, OverflowError, TypeError):
            self.type, self._is_mixed = pa.large_string(), True
            notify(f"Column {self.name!r} fits no single Parquet type, so it is written as text.")

    def cast(self, cells: pd.Series) -> pa.Array:
        array = pa.array(map(as_text, cells), self.type) if self._is_mixed else _exact_array(cells)
        is_empty = array.null_count == len(array)
        return pa.nulls(len(array), self.type) if is_empty else array.cast(self.type)


def _common_type(types: list[pa.DataType]) -> pa.DataType:
    types = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in types]
    schemas = [pa.schema({"cells": kind}) for kind in types]
    common = pa.unify_schemas(schemas, promote_options="permissive").types[0]
    if max(str(kind).count("decimal") for kind in types) > str(common).count("decimal"):
        raise TypeError("Arrow rounds decimals to floats without an error.")
    return common


def _exact_array(cells: pd.Series) -> pa.Array:
    if pd.api.types.infer_dtype(cells) in ("datetime", "timedelta"):
        cells = cells.infer_objects()  # Arrow keeps nanoseconds only from a column of one type.
    if cells.dtype == object and _would_change(cells.dropna().tolist()):
        raise TypeError("Arrow changes some values to fit the first, without an error.")
    return pa.array(cells)


def _would_change(cells: list) -> bool:
    """Whether Arrow would make a day of a time, a number of True, or drop a zone or a digit."""
    types = set(map(type, cells)) - {type(None)}
    if types <= {int, float} or types <= {str, bytes}:
        return False
    if dict in types:
        records = [cell for cell in cells if isinstance(cell, dict)]
        return any(_would_change([r.get(key) for r in records]) for key in set().union(*records))
    if types & {list, tuple, np.ndarray}:
        return _would_change([x for cell in cells if isinstance(cell, list | tuple) for x in cell])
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
