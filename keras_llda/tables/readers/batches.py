"""Turns Arrow's batches into frames, for all formats that come as Arrow."""

import abc
from collections.abc import Collection, Iterable, Iterator

import pandas as pd
import pandas.core.arrays.arrow.extension_types  # Or else periods would be read as numbers.
import pyarrow as pa

from keras_llda.tables.chunking import regrouped
from keras_llda.tables.readers.cells import exact_dtype

_NULLABLE = {
    pa.bool_(): pd.BooleanDtype(),
    pa.uint64(): pd.UInt64Dtype(),
    **dict.fromkeys((pa.int8(), pa.int16(), pa.int32(), pa.int64()), pd.Int64Dtype()),
    **dict.fromkeys((pa.uint8(), pa.uint16(), pa.uint32()), pd.Int64Dtype()),
}
_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


class BatchReader(abc.ABC):
    """Reads only the columns that are asked for.

    Args:
        rows: Their number. Unless pandas wrote the schema, it only matters whether there are any.
    """

    def __init__(self, schema: pa.Schema, rows: int) -> None:
        # An index that pandas saved under a name is one of the user's columns.
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        self._ranges: dict[str, range] = {}
        for level in index:
            if isinstance(level, dict) and level["name"] not in (None, *schema.names):
                ids = range(level["start"], level["stop"], level["step"])
                self._ranges |= {str(level["name"]): ids} if len(ids) == rows else {}
        stored = [n for n in schema.names if not (n in index and n.startswith("__index_level_"))]
        self._stored = sorted(stored, key=lambda name: name not in index)
        self._has_rows = rows > 0

    @abc.abstractmethod
    def batches(self, names: list[str]) -> Iterator[pa.RecordBatch]:
        """Yields at least these columns. There is at least one name, and none repeats."""

    def names(self, wanted: Collection[str]) -> list[str] | None:
        return [*self._ranges, *self._stored] if self._has_rows else None

    def frames(self, only: list[str] | None) -> Iterator[pd.DataFrame]:
        asked = set(self._stored if only is None else only)
        names = [name for name in dict.fromkeys(self._stored) if name in asked] or self._stored[:1]
        start = 0
        for frame in frames_of(self.batches(names), names):
            for name, ids in self._ranges.items():
                frame.insert(0, name, pd.array(ids[start : start + len(frame)], dtype="Int64"))
            start += len(frame)
            yield frame


def frames_of(batches: Iterable[pa.RecordBatch], names: list[str]) -> Iterator[pd.DataFrame]:
    """Chunks with the columns of these names, whose types do not depend on their gaps."""
    for table in regrouped(map(_without_views, batches)):
        table = table.select([i for n in names for i in table.schema.get_all_field_indices(n)])
        # By position, since Arrow finds a column's dtype by its name, and names may repeat.
        numbered = table.rename_columns(list(map(str, range(table.num_columns))))
        frame = numbered.to_pandas(
            types_mapper=lambda kind: _NULLABLE.get(kind) or exact_dtype(kind),
            integer_object_nulls=True,
            ignore_metadata=True,
        )
        yield frame.set_axis(table.column_names, axis="columns")


def _without_views(batch: pa.RecordBatch) -> pa.Table:
    """Polars writes texts as views, and any slice of those has the size of the whole."""
    table = pa.Table.from_batches([batch])
    schema = pa.schema(map(_plain, table.schema))
    return table if schema == table.schema else table.cast(schema)


def _plain(field: pa.Field) -> pa.Field:
    kind = field.type
    if pa.types.is_struct(kind):
        kind = pa.struct(map(_plain, kind))
    elif pa.types.is_large_list(kind):
        kind = pa.large_list(_plain(kind.value_field))
    elif pa.types.is_dictionary(kind) and kind.value_type == pa.string_view():
        kind = pa.dictionary(kind.index_type, pa.large_string(), kind.ordered)
    return field.with_type(_VIEWS.get(kind, kind))
