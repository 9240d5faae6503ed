"""Reads Parquet's INT96 timestamps, which Spark, Hive and Impala write, without changing one.

They count the nanoseconds of any day. Arrow holds them either as nanoseconds, which wrap around
outside the years 1677 to 2262, or as microseconds, which drop three digits. So a file is opened in
both units, `coarse` and `fine`, and each column takes the one that loses nothing.
"""

import datetime
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from keras_llda.tables.writers.json_lines import as_text

# The type for each column that microseconds cannot hold. Only text keeps both range and digits.
Needs = dict[str, Literal["nanoseconds", "text"]]

_MOST_MICROSECONDS = 2**63 // 1000  # As many as can be counted in nanoseconds.
_END_OF_MICROSECONDS = len("2000-01-01T00:00:00.000000")


def find_needs(coarse: pq.ParquetFile, fine: pq.ParquetFile) -> Needs:
    """Reads only the columns with INT96, so that each has one type in all chunks."""
    fields = zip(coarse.schema_arrow, fine.schema_arrow, strict=True)
    needs: Needs = {}
    for name in [field.name for field, other in fields if field.type != other.type]:
        is_far = has_nanoseconds = False
        batches = (file.iter_batches(columns=[name], use_threads=False) for file in (coarse, fine))
        for batch, other in zip(*batches, strict=True):
            for micros, nanos in _counts(batch.to_struct_array(), other.to_struct_array()):
                is_far |= bool((abs(micros) >= _MOST_MICROSECONDS).any())
                has_nanoseconds |= bool((micros * 1000 != nanos).any())  # Both overflow alike.
        if has_nanoseconds:
            needs[name] = "text" if is_far else "nanoseconds"
    return needs


def combined(coarse: pa.Table, fine: pa.Table, needs: Needs) -> pa.Table:
    """The same rows in both units become one table, with every timestamp exact."""
    table = coarse
    for i, name in enumerate(coarse.column_names):
        if needs.get(name) == "nanoseconds":
            table = table.set_column(i, name, fine[i])
        elif needs.get(name) == "text":
            cells = map(_with_iso_times, coarse[i].to_pylist(), fine[i].to_pylist())
            table = table.set_column(i, name, pa.array(map(as_text, cells), pa.large_string()))
    return table


def _counts(coarse: pa.Array, fine: pa.Array) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields the microseconds and the nanoseconds of the timestamps, however deep they lie."""
    if coarse.type == fine.type:
        return
    if pa.types.is_struct(coarse.type):
        for fields in zip(coarse.flatten(), fine.flatten(), strict=True):
            yield from _counts(*fields)
    elif pa.types.is_nested(coarse.type):
        yield from _counts(coarse.values, fine.values)
    else:
        yield coarse.drop_null().to_numpy().view("i8"), fine.drop_null().to_numpy().view("i8")


def _with_iso_times(coarse: object, fine: Any) -> object:
    """The cell with its timestamps in ISO 8601, to the nanosecond."""
    if isinstance(coarse, dict):
        return {key: _with_iso_times(value, fine[key]) for key, value in coarse.items()}
    if isinstance(coarse, list | tuple):
        return list(map(_with_iso_times, coarse, fine))
    if not isinstance(coarse, datetime.datetime) or coarse == fine:
        return coarse
    micros = int(pd.Timestamp(coarse).as_unit("us").asm8.view("i8"))
    nanos = (fine.value - micros * 1000) % 2**64
    text = coarse.isoformat(timespec="microseconds")
    return f"{text[:_END_OF_MICROSECONDS]}{nanos:03}{text[_END_OF_MICROSECONDS:]}"
